{{/* The operator's settings. As variables they also reach `kubectl exec ... gpuwarden doctor`, `report` and `notify`. */}}
{{- define "gpuwarden.env" -}}
{{- $p := .Values.prometheus }}
{{- $auth := dig "auth" "" $p }}
{{- $caConfigMap := dig "caConfigMap" "name" "" $p }}
{{- if and $caConfigMap $p.caSecret.name }}
{{- fail "set only one of prometheus.caSecret.name and prometheus.caConfigMap.name" }}
{{- end }}
{{- if gt (len (compact (list $auth $p.serviceAccountToken $p.tokenSecret.name $p.username))) 1 }}
{{- fail "set only one of prometheus.auth, prometheus.serviceAccountToken, prometheus.tokenSecret.name and prometheus.username" }}
{{- end }}
{{- if ne (empty $p.username) (empty $p.passwordSecret.name) }}
{{- fail "basic auth needs both prometheus.username and prometheus.passwordSecret.name" }}
{{- end }}
{{- if and (not $p.url) (or $auth $p.serviceAccountToken $p.tokenSecret.name $p.username $p.clientCertSecret.name $p.headers) }}
{{- fail "set prometheus.url too, so that credentials and headers go only to a server that you named" }}
{{- end }}
{{- $headers := list }}
{{- range $name, $value := $p.headers }}
{{- $headers = append $headers (printf "%s: %s" $name (kindIs "string" $value | ternary $value (toJson $value))) }}
{{- end }}
{{- $labels := list }}
{{- range $name, $value := $p.labels }}
{{- $labels = append $labels (printf "%s=%s" $name $value) }}
{{- end }}
{{- $prices := list }}
{{- range $model, $price := .Values.prices }}
{{- $prices = append $prices (printf "%s=%v" $model $price) }}
{{- end }}
{{- $peaks := list }}
{{- range $model, $byPrecision := .Values.peaks }}
{{- range $precision, $peak := $byPrecision }}
{{- $peaks = append $peaks (printf "%s:%s=%v" $model $precision $peak) }}
{{- end }}
{{- end }}
{{- $env := dict
  "PRICE" (join "\n" $prices)
  "CURRENCY" .Values.currency
  "PEAK" (join "\n" $peaks)
  "DRY_RUN" (toString .Values.dryRun)
  "NOTIFICATIONS" "/etc/gpuwarden/notifications.yaml"
  "PROMETHEUS_URL" $p.url
  "PROMETHEUS_AUTH" $auth
  "PROMETHEUS_TIMEOUT" $p.timeout
  "PROMETHEUS_LAG" $p.lag
  "PROMETHEUS_USERNAME" $p.username
  "PROMETHEUS_HEADER" (join "\n" $headers)
  "PROMETHEUS_LABEL" (join "\n" $labels) }}
{{- if .Values.customKinds }}
{{- $_ := set $env "CUSTOM_KINDS" "/etc/gpuwarden/custom-kinds.yaml" }}
{{- end }}
{{- if $caConfigMap }}
{{- $_ := set $env "PROMETHEUS_CA_FILE" "/etc/gpuwarden/prometheus-ca" }}
{{- end }}
{{- if $p.serviceAccountToken }}
{{- $_ := set $env "PROMETHEUS_TOKEN_FILE" "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- end }}
{{- range $file, $_ := include "gpuwarden.prometheusFiles" . | fromYaml }}
{{- $_ := set $env (printf "PROMETHEUS_%s_FILE" (upper $file)) (printf "/etc/gpuwarden/prometheus-%s" $file) }}
{{- end }}
{{- range $name, $value := $env }}
{{- if $value }}
- name: GPUWARDEN_{{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The Secret and key behind each --prometheus-*-file that is set. */}}
{{- define "gpuwarden.prometheusFiles" -}}
{{- $p := .Values.prometheus }}
{{- range $file, $secret := dict
  "token" $p.tokenSecret
  "password" $p.passwordSecret
  "ca" $p.caSecret
  "cert" (dict "name" $p.clientCertSecret.name "key" "tls.crt")
  "key" (dict "name" $p.clientCertSecret.name "key" "tls.key") }}
{{- if $secret.name }}
{{ $file }}: {{ toJson $secret }}
{{- end }}
{{- end }}
{{- end }}

{{/* Those files and the CA's ConfigMap, as sources of a projected volume. */}}
{{- define "gpuwarden.prometheusSources" -}}
{{- range $file, $secret := include "gpuwarden.prometheusFiles" . | fromYaml }}
- secret:
    name: {{ quote $secret.name }}
    items: [{key: {{ quote $secret.key }}, path: prometheus-{{ $file }}}]
{{- end }}
{{- with dig "caConfigMap" "name" "" .Values.prometheus }}
- configMap:
    name: {{ quote . }}
    items: [{key: {{ dig "caConfigMap" "key" "ca.crt" $.Values.prometheus | quote }}, path: prometheus-ca}]
{{- end }}
{{- end }}

{{/* The sources of the operator's volume at /etc/gpuwarden. */}}
{{- define "gpuwarden.files" -}}
{{- include "gpuwarden.prometheusSources" . }}
- configMap: {name: gpuwarden-notifications}
{{- if .Values.customKinds }}
- downwardAPI:
    items:
      - path: custom-kinds.yaml
        fieldRef: {fieldPath: "metadata.annotations['gpuwarden.io/custom-kinds']"}
{{- end }}
{{- include "gpuwarden.webhookSources" .Values.notifications.routes }}
{{- end }}

{{/* Takes a list of routes, and gives the file that `--notifications` reads. */}}
{{- define "gpuwarden.routesFile" -}}
routes:{{ if not . }} []{{ end }}
{{- range . }}
{{- $written := omit . "urlSecret" }}
{{- with .urlSecret }}
{{- $_ := set $written "urlFile" (printf "/etc/gpuwarden/%s" (include "gpuwarden.webhookFile" .)) }}
{{- end }}
  - {{ toJson $written }}
{{- end }}
{{- end }}

{{/* Takes a list of routes, and gives their Secrets as sources of a projected volume. */}}
{{- define "gpuwarden.webhookSources" -}}
{{- $webhooks := dict }}
{{- range . }}
{{- with .urlSecret }}
{{- $_ := set $webhooks (include "gpuwarden.webhookFile" .) . }}
{{- end }}
{{- end }}
{{- range $file, $secret := $webhooks }}
- secret:
    name: {{ quote $secret.name }}
    items: [{key: {{ quote $secret.key }}, path: {{ $file }}}]
{{- end }}
{{- end }}

{{/* Named by its Secret and not by its route's place, so that a running pod that reloads reordered routes reads the right URL. */}}
{{- define "gpuwarden.webhookFile" -}}
webhook-{{ printf "%s/%s" .name .key | sha256sum | trunc 16 }}
{{- end }}
