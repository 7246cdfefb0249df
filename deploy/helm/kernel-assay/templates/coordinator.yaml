{{- $name := include "assay.coordinator" . }}
{{- $part := list . "coordinator" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "assay.labels" $part | nindent 4 }}
  annotations: {{ toJson .Values.coordinator.service.annotations }}
spec:
  type: {{ .Values.coordinator.service.type }}
  selector: {{- include "assay.selector" $part | nindent 4 }}
  ports:
    - { name: grpc, port: 7420, targetPort: grpc, appProtocol: tls }
    - { name: https, port: 7421, targetPort: https, appProtocol: https }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "assay.labels" $part | nindent 4 }}
spec:
  # The database has one writer.
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "assay.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "assay.labels" $part | nindent 8 }}
    spec:
      {{- include "assay.pod" (list . 10001) | nindent 6 }}
      nodeSelector: {{ toJson .Values.coordinator.nodeSelector }}
      tolerations: {{ toJson .Values.coordinator.tolerations }}
      containers:
        - name: coordinator
          {{- include "assay.container" $part | nindent 10 }}
          args:
            - coordinator
            - --db=/var/lib/assay/assay.db
            - --listen=0.0.0.0:7420
            - --http=0.0.0.0:7421
            - --tls-cert=/etc/assay/tls.crt
            - --tls-key=/etc/assay/tls.key
            - --tokens=/etc/assay/tokens.txt
            {{- range .Values.coordinator.flags }}
            - {{ quote . }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7420 }
            - { name: https, containerPort: 7421 }
          # A large database may have to be migrated first.
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 900
          readinessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
            failureThreshold: 12
          resources: {{ toJson .Values.coordinator.resources }}
          volumeMounts:
            - { name: database, mountPath: /var/lib/assay }
            - { name: secrets, mountPath: /etc/assay, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        {{- include "assay.secrets" (list . (list "tls.crt" "tls.key") "tokens.txt") | nindent 8 }}
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.coordinator.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.coordinator.storage.size }}
