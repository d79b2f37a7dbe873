{{- $names := list }}
{{- range $index, $route := .Values.notifications.routes }}
{{- if eq (empty $route.url) (empty $route.urlSecret) }}
{{- fail (printf "give notifications.routes[%d] one of url and urlSecret" $index) }}
{{- end }}
{{- if and $route.requireDelivery (hasKey $route "events") (not (regexMatch "Idle|Deadlocked|Starved|Oversized" (join " " $route.events))) }}
{{- fail (printf "notifications.routes[%d] has requireDelivery, so its events need one of Idle, Deadlocked, Starved and Oversized" $index) }}
{{- end }}
{{- with $route.name }}
{{- if has . $names }}
{{- fail (printf "two of notifications.routes have the name %q. Give each its own" .) }}
{{- end }}
{{- $names = append $names . }}
{{- end }}
{{- end -}}
# Present even with no routes, so that the first one needs no new pods.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuwarden-notifications
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpuwarden.labels" . | nindent 4 }}
data:
  notifications.yaml: | {{- include "gpuwarden.routesFile" .Values.notifications.routes | nindent 4 }}
