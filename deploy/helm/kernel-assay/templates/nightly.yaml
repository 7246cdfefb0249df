{{- with .Values.nightly }}
{{- if .enabled }}
{{- if not .volume }}{{ fail "nightly.volume must say where the kernels are" }}{{ end }}
{{- $part := list $ "nightly" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $.Release.Name }}-nightly
  labels: {{- include "assay.labels" $part | nindent 4 }}
spec:
  schedule: {{ quote .schedule }}
  timeZone: {{ quote .timeZone }}
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ int .deadlineSeconds }}
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{ type: DisruptionTarget, status: "True" }]
          # A regression, or bad input: another try would say the same.
          - action: FailJob
            onExitCodes: { operator: In, values: [1, 2] }
      template:
        metadata:
          labels: {{- include "assay.labels" $part | nindent 12 }}
        spec:
          {{- include "assay.pod" (list $ 10001) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: nightly
              {{- include "assay.container" (list $ "coordinator") | nindent 14 }}
              command:
                - bash
                - -c
                - | {{- $.Files.Get "files/nightly.sh" | trim | nindent 18 }}
                - nightly
              args: {{ concat (list (printf "/kernels/%s" .path)) .submitFlags (list "--") .diffFlags | toJson }}
              env:
                - { name: SERVER, value: "{{ include "assay.coordinator" $ }}:7420" }
                - { name: SECRETS, value: /etc/assay }
                - { name: SYSTEM, value: {{ required "nightly.system must name the generator" .system | quote }} }
                - name: JOB
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
              resources: {{ toJson .resources }}
              volumeMounts:
                - { name: kernels, mountPath: /kernels, readOnly: true }
                - { name: secrets, mountPath: /etc/assay, readOnly: true }
                - { name: tmp, mountPath: /tmp }
          volumes:
            {{- include "assay.secrets" (list $ (list "ca.crt") "nightly.token") | nindent 12 }}
            - { name: tmp, emptyDir: {} }
            {{- /* Or the kubelet would give every file in it to the pod's group. */}}
            {{- $volume := merge (dict "name" "kernels") (deepCopy .volume) }}
            {{- with $volume.persistentVolumeClaim }}{{ $_ := set . "readOnly" true }}{{ end }}
            - {{ toJson $volume }}
{{- end }}
{{- end }}
