{{- $probe := .Values.probe }}
{{- if and $probe.taint.enabled (not $probe.enabled) }}
{{- fail "probe.taint.enabled needs probe.enabled. To remove the probe, switch the taint off first, so that the operator lifts it" }}
{{- end }}
{{- $inspects := include "gpuwarden.inspects" . }}
{{- $ras := dig "inspect" "ras" true $probe }}
{{- if and $inspects (not $probe.enabled) (not (include "gpuwarden.shard.suffix" .)) }}
{{- fail "probe.inspect.enabled needs probe.enabled" }}
{{- end }}
{{- $window := dig "inspect" "window" "10s" $probe }}
{{- $seconds := include "gpuwarden.seconds" $window | float64 }}
{{- if or (lt $seconds 1.0) (gt $seconds 3600.0) }}
{{- fail (printf "probe.inspect.window must be from 1s to 1h, such as 10s, not %s" $window) }}
{{- end }}
{{- if $probe.enabled }}
{{- range $name := list "heartbeat" "interval" "timeout" }}
{{- if lt (include "gpuwarden.seconds" $probe.silentAfter | float64) (get $probe $name | include "gpuwarden.seconds" | mulf 2) }}
{{- fail (printf "probe.silentAfter must be at least twice probe.%s, or a working probe would count as silent" $name) }}
{{- end }}
{{- end }}
{{- $namespace := include "gpuwarden.probe.namespace" . }}
{{- if and $probe.namespace.create (ne $namespace .Release.Namespace) }}
{{- if or (eq $namespace "default") (hasPrefix "kube-" $namespace) }}
{{- fail (printf "set probe.namespace.create=false to use %s, or the chart would relabel it and delete it with the probe" $namespace) }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    {{- include "gpuwarden.probe.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "gpuwarden.probe.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "gpuwarden.probe.selector" . | nindent 6 }}
  updateStrategy:
    # With the default of one, a single broken node would stall a rollout.
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {{- merge (include "gpuwarden.probe.labels" . | fromYaml) $probe.podLabels | toYaml | nindent 8 }}
      {{- with $probe.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: gpuwarden-probe
      # A Service of this name would add GPUWARDEN_PROBE_PORT=tcp://...
      enableServiceLinks: false
      # The driver lists only the processes in its caller's PID namespace.
      hostPID: true
      securityContext:
        # Only root may open the kubelet's socket.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: probe
          image: "{{ $probe.image.repository }}:{{ $probe.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ $probe.image.pullPolicy }}
          args:
            - watch
            - --port=8080
            - --interval={{ $probe.interval }}
            - --heartbeat={{ $probe.heartbeat }}
            - {{ $probe.cuda.enabled | ternary "--cuda" "--no-cuda" }}
            - --cuda-interval={{ $probe.cuda.interval }}
            - --state-file=/run/gpuwarden-probe/state.json
            {{- if $probe.podResourcesDir }}
            - --pod-resources-socket=/var/lib/kubelet/pod-resources/kubelet.sock
            {{- end }}
            {{- if $inspects }}
            - --inspect
            - --inspect-window={{ $window }}
            - {{ $ras | ternary "--inspect-ras" "--no-inspect-ras" }}
            {{- end }}
          # As variables these also reach `kubectl exec ... gpuwarden-probe check`.
          env:
            - name: GPUWARDEN_PROBE_NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # That check cannot know which GPUs pods hold, so it stays passive.
            - {name: GPUWARDEN_PROBE_CUDA, value: "false"}
            - {name: GPUWARDEN_PROBE_TIMEOUT, value: {{ quote $probe.timeout }}}
            {{- with $probe.expectGPUs }}
            - {name: GPUWARDEN_PROBE_EXPECT_GPUS, value: {{ quote . }}}
            {{- end }}
            {{- range $name, $value := $probe.env }}
            {{- if $value }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          # The port opens once the condition has been written.
          readinessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 5
          resources: {{- toYaml $probe.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if $probe.privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              {{- if $inspects }}
              add:
                # To read other processes' memory, and their files in /proc and in their images.
                - SYS_PTRACE
                - DAC_READ_SEARCH
                {{- if $ras }}
                # RAS listens only on the loopback of its pod's network namespace.
                - SYS_ADMIN
                {{- end }}
            # The runtime's profile lets a process read only those under that same profile.
            appArmorProfile: {type: Unconfined}
              {{- end }}
            {{- end }}
          volumeMounts:
            - {name: state, mountPath: /run/gpuwarden-probe}
            {{- if $probe.podResourcesDir }}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            {{- end }}
            {{- range $probe.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # Faults are remembered across pods, and forgotten with the reboot that clears them.
        - name: state
          hostPath: {path: /run/gpuwarden-probe, type: DirectoryOrCreate}
        {{- with $probe.podResourcesDir }}
        # The folder, since the kubelet makes a new socket each time it starts.
        - name: pod-resources
          hostPath: {path: {{ quote . }}, type: Directory}
        {{- end }}
        {{- range $probe.volumes }}
        - {{ toJson . }}
        {{- end }}
      {{- /* Not in values.yaml, where Helm would merge a user's selector with it. */}}
      {{- $nodes := deepCopy ($probe.nodeSelector | default dict) }}
      {{- if not (or $nodes $probe.affinity) }}
      {{- $_ := set $nodes "nvidia.com/gpu.present" "true" }}
      {{- end }}
      {{- if dig "pauseForDriverUpgrades" false $probe }}
      {{- $_ := set $nodes "nvidia.com/gpu.deploy.client" "true" }}
      {{- end }}
      {{- with $nodes }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- if not $probe.affinity }}
      # The way to stop the probe on one node, since it tolerates a drain.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: gpuwarden.io/probe, operator: NotIn, values: [paused]}]
      {{- end }}
      {{- range $field := list "runtimeClassName" "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
      {{- with get $probe $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
