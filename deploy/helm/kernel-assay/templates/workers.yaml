{{- $part := list . "worker" }}
{{- range $name, $_ := .Values.pools }}
{{- $pool := include "assay.pool" (list $ $name) | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-worker-{{ $name }}
  labels: {{- include "assay.labels" $part | nindent 4 }}
spec:
  {{- if not $pool.autoscaling.enabled }}
  replicas: {{ int $pool.replicas }}
  {{- end }}
  # A new pod would wait for ever for the card that the old one holds.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 25% }
  progressDeadlineSeconds: {{ add (int $pool.drainSeconds) 1800 }}
  selector:
    matchLabels:
      {{- include "assay.selector" $part | nindent 6 }}
      kernel-assay/pool: {{ quote $name }}
  template:
    metadata:
      labels:
        {{- include "assay.labels" $part | nindent 8 }}
        kernel-assay/pool: {{ quote $name }}
    spec:
      {{- include "assay.pod" (list $ 10002) | nindent 6 }}
      terminationGracePeriodSeconds: {{ int $pool.drainSeconds }}
      {{- with $pool.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson $pool.nodeSelector }}
      affinity: {{ toJson $pool.affinity }}
      tolerations: {{ toJson $pool.tolerations }}
      containers:
        - name: worker
          {{- include "assay.container" $part | nindent 10 }}
          args:
            - worker
            - --server={{ include "assay.coordinator" $ }}:7420
            - --tls-ca=/etc/assay/ca.crt
            - --token-file=/etc/assay/worker.token
            - --http=0.0.0.0:7422
            - --device={{ $pool.device }}
            - --jobs={{ int $pool.jobs }}
            {{- range $pool.flags }}
            - {{ quote . }}
            {{- end }}
          ports:
            - { name: http, containerPort: 7422 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $pool.resources }}
          volumeMounts:
            - { name: secrets, mountPath: /etc/assay, readOnly: true }
            - { name: scratch, mountPath: /scratch }
            - { name: tmp, mountPath: /tmp }
      volumes:
        {{- include "assay.secrets" (list $ (list "ca.crt") "worker.token") | nindent 8 }}
        - { name: scratch, emptyDir: { sizeLimit: {{ quote $pool.scratch }} } }
        - { name: tmp, emptyDir: { sizeLimit: 1Gi } }
{{- end }}
