{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- /* A rule with no peers would let everyone in, so an empty list makes no rule. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "assay.coordinator" $ }}
  labels: {{- include "assay.labels" (list $ "coordinator") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "assay.selector" (list $ "coordinator") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 7420 }]
      from:
        {{- range list "worker" "nightly" }}
        - podSelector:
            matchLabels: {{- include "assay.selector" (list $ .) | nindent 14 }}
        {{- end }}
    {{- with .clients }}
    - ports: [{ port: 7420 }, { port: 7421 }]
      from: {{ toJson . }}
    {{- end }}
    {{- with .monitoring }}
    - ports: [{ port: 7421 }]
      from: {{ toJson . }}
    {{- end }}
{{- range $component := list "worker" "nightly" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "assay.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "assay.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if and (eq $component "worker") $.Values.networkPolicy.monitoring }}
  ingress:
    - ports: [{ port: 7422 }]
      from: {{ toJson $.Values.networkPolicy.monitoring }}
  {{- end }}
  egress:
    - ports: [{ port: 7420 }]
      to:
        - podSelector:
            matchLabels: {{- include "assay.selector" (list $ "coordinator") | nindent 14 }}
    {{- with $.Values.networkPolicy.dns }}
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
      to: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
