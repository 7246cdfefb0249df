{{/* Each of these takes (list $ COMPONENT). */}}

{{- define "assay.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "assay.labels" -}}
{{ include "assay.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "assay.container" -}}
{{- $ := first . -}}
image: {{ printf "%s:%s" (get $.Values.images (last .)) ($.Values.images.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.images.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* (list $ USER_ID) */}}
{{- define "assay.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with (first .).Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/* (list $ KEYS_OF_THE_TLS_SECRET KEY_OF_THE_TOKENS_SECRET) */}}
{{- define "assay.secrets" -}}
- name: secrets
  projected:
    defaultMode: 0440
    sources:
      - secret:
          name: {{ (first .).Values.secrets.tls | quote }}
          items:
            {{- range index . 1 }}
            - { key: {{ . }}, path: {{ . }} }
            {{- end }}
      - secret:
          name: {{ (first .).Values.secrets.tokens | quote }}
          items:
            - { key: {{ last . }}, path: {{ last . }} }
{{- end }}

{{/* The name of the coordinator's Service, which its certificate must have. */}}
{{- define "assay.coordinator" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,39}$" .Release.Name) }}
{{- fail "the release's name must start with a letter, have no dot, and be at most 40 characters long" }}
{{- end -}}
{{ .Release.Name }}-coordinator
{{- end }}

{{/* (list $ NAME): a pool's settings. Its own keys replace the common ones whole, but for autoscaling. */}}
{{- define "assay.pool" -}}
{{- $pool := deepCopy (first .).Values.workers }}
{{- range $key, $value := get (first .).Values.pools (last .) }}
{{- if eq $key "autoscaling" }}
{{- range $inner, $setting := $value }}{{ $_ := set $pool.autoscaling $inner $setting }}{{ end }}
{{- else }}
{{- $_ := set $pool $key $value }}
{{- end }}
{{- end }}
{{- toYaml $pool }}
{{- end }}
