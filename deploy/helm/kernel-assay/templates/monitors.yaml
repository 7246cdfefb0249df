{{- if .Values.prometheus.monitors }}
{{- $coordinator := include "assay.coordinator" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $coordinator }}
  labels: {{ merge (dict) .Values.prometheus.labels (include "assay.labels" (list . "coordinator") | fromYaml) | toJson }}
spec:
  selector:
    matchLabels: {{- include "assay.selector" (list . "coordinator") | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      tlsConfig:
        serverName: {{ $coordinator }}
        ca:
          secret: { name: {{ quote .Values.secrets.tls }}, key: ca.crt }
      authorization:
        credentials: { name: {{ quote .Values.secrets.tokens }}, key: prometheus.token }
      # The alert rules go by the jobs' names.
      relabelings:
        - { action: replace, targetLabel: job, replacement: assay-coordinator }
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{ merge (dict) .Values.prometheus.labels (include "assay.labels" (list . "worker") | fromYaml) | toJson }}
spec:
  selector:
    matchLabels: {{- include "assay.selector" (list . "worker") | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - { action: replace, targetLabel: job, replacement: assay-worker }
{{- end }}
