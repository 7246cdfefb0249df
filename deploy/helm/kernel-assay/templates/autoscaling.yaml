{{- range $name, $_ := .Values.pools }}
{{- with (include "assay.pool" (list $ $name) | fromYaml).autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail (printf "the pool %s has more minReplicas than maxReplicas" $name) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- include "assay.labels" (list $ "worker") | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $.Release.Name }}-worker-{{ $name }}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  cooldownPeriod: {{ int .cooldownSeconds }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $.Values.prometheus.url }}
        # Running jobs count, so that the last worker stays. While a pod is replaced it has two series.
        query: sum(max by (state) (assay_jobs{namespace="{{ $.Release.Namespace }}",service="{{ include "assay.coordinator" $ }}"}))
        threshold: {{ int .jobsPerWorker | quote }}
        # A coordinator that is away is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
{{- end }}
{{- end }}
