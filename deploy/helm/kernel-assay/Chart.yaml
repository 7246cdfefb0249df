apiVersion: v2
name: kernel-assay
description: Audits generated GPU kernels, with a coordinator and pools of GPU workers
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
