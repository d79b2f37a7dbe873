{{- /* After --reuse-values from an older release, `weeklyReport` has only the keys that were set. */}}
{{- $report := .Values.weeklyReport | default dict }}
{{- if $report.enabled }}
{{- if not .Values.prometheus.url }}
{{- fail "weeklyReport.enabled needs prometheus.url, since only the operator looks for a Prometheus by itself" }}
{{- end }}
{{- $named := dict }}
{{- range .Values.notifications.routes }}
{{- if .name }}
{{- $_ := set $named .name . }}
{{- end }}
{{- end }}
{{- $choice := "No route has a name yet: give one a `name` in notifications.routes" }}
{{- if $named }}
{{- $choice = printf "Choose from: %s" (keys $named | sortAlpha | join ", ") }}
{{- end }}
{{- if not $report.routes }}
{{- fail (printf "weeklyReport.routes must name at least one of notifications.routes. %s" $choice) }}
{{- end }}
{{- $routes := list }}
{{- range $report.routes }}
{{- if not (hasKey $named .) }}
{{- fail (printf "weeklyReport.routes has %q, which is not the name of any of notifications.routes. %s" . $choice) }}
{{- end }}
{{- $routes = append $routes (get $named .) }}
{{- end }}
{{- /* A name of their own keeps these pods out of the operator's Service. */}}
{{- $selector := dict "app.kubernetes.io/name" "gpuwarden-report" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (deepCopy $selector) (include "gpuwarden.labels" . | fromYaml) }}
{{- $metadata := dict "namespace" .Release.Namespace "name" "gpuwarden-report" "labels" $labels }}
{{- /* No shard.name has a colon, so no other release can have this name. */}}
{{- $role := printf "gpuwarden%s:report" (include "gpuwarden.shard.suffix" .) }}
{{- $container := dict
  "image" (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion))
  "imagePullPolicy" .Values.image.pullPolicy
  "resources" ($report.resources | default .Values.resources)
  "securityContext" (dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL"))) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
  {{- with ($report.serviceAccount).annotations | default (.Values.serviceAccount).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- dict "name" $role "labels" $labels | toYaml | nindent 2 }}
rules: {{- (.Files.Get "files/permissions.yaml" | fromYaml).report | toYaml | nindent 2 }}
{{- $bindings := dict $role $role }}
{{- with dig "clusterRole" "" .Values.prometheus }}
{{- $_ := set $bindings (printf "%s.%s" $role .) . }}
{{- end }}
{{- range $name, $bound := $bindings }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- dict "name" $name "labels" $labels | toYaml | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $bound }}}
subjects:
  - {kind: ServiceAccount, name: gpuwarden-report, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
# Only the chosen routes, so that the pod mounts no other route's Secret.
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  notifications.yaml: | {{- include "gpuwarden.routesFile" $routes | nindent 4 }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  schedule: {{ $report.schedule | default "0 8 * * 1" | quote }}
  timeZone: {{ $report.timeZone | default "Etc/UTC" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
    spec:
      # A run that hangs must not block the next week's.
      activeDeadlineSeconds: 43200
      backoffLimit: 2
      # `send` retries by itself, and a new pod would post again to the routes that took the report.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: send, operator: NotIn, values: [0]}
      template:
        metadata:
          labels: {{- merge (deepCopy $labels) .Values.podLabels | toYaml | nindent 12 }}
          {{- with .Values.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          serviceAccountName: gpuwarden-report
          restartPolicy: Never
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            - name: report
              {{- toYaml $container | nindent 14 }}
              terminationMessagePolicy: FallbackToLogsOnError
              args:
                - report
                - --since=7d
                {{- with $report.groupBy }}
                - --group-by={{ . }}
                {{- end }}
                {{- range $report.extraArgs }}
                - {{ quote . }}
                {{- end }}
                - --output=json
                - --file=/report/report.json
              env:
                {{- /* The operator's timeout is for a sweep's short queries. */}}
                {{- range include "gpuwarden.env" . | fromYamlArray }}
                {{- if not (regexMatch "_(DRY_RUN|NOTIFICATIONS|CUSTOM_KINDS|LAG|TIMEOUT)$" .name) }}
                - {{ toJson . }}
                {{- end }}
                {{- end }}
              volumeMounts:
                - {name: report, mountPath: /report}
                - {name: prometheus, mountPath: /etc/gpuwarden, readOnly: true}
          containers:
            - name: send
              {{- toYaml $container | nindent 14 }}
              terminationMessagePolicy: FallbackToLogsOnError
              args:
                - notify
                - --notifications=/etc/gpuwarden/notifications.yaml
                - --report=/report/report.json
                {{- with include "gpuwarden.shard.selector" . }}
                - {{ print "--namespace-selector=" . | quote }}
                {{- end }}
              volumeMounts:
                - {name: report, mountPath: /report, readOnly: true}
                - {name: routes, mountPath: /etc/gpuwarden, readOnly: true}
          volumes:
            - {name: report, emptyDir: {}}
            - name: prometheus
              projected:
                sources: {{ include "gpuwarden.prometheusSources" . | fromYamlArray | toJson }}
            - name: routes
              projected:
                sources:
                  - configMap: {name: gpuwarden-report}
                  {{- include "gpuwarden.webhookSources" $routes | trim | nindent 18 }}
          {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
          {{- with get $.Values $field }}
          {{ $field }}: {{ toJson . }}
          {{- end }}
          {{- end }}
{{- if .Values.networkPolicy.enabled }}
---
# Nothing may reach these pods, and they may reach what the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
