# The operator's image.
image:
  repository: gpuwarden
  # When the tag is empty, the chart's appVersion is used.
  tag: ""
  pullPolicy: IfNotPresent
# Secrets in the release's namespace for pulling that image, as in [{name: registry-login}].
imagePullSecrets: []

# The chart creates a GPUPolicy named `default` from these values. Apart from `enabled` and
# `excludedNamespaces`, they are the fields of a GPUPolicy's spec, which docs/fields.md lists.
policy:
  # Create the policy. With no policy, gpuwarden watches only the GPUWorkloads that you apply.
  enabled: true
  # Namespaces that the policy never covers, whatever policy.namespaceSelector says. The release's
  # namespace and the probe's are always left out too.
  excludedNamespaces:
    - kube-system
    - kube-public
    - kube-node-lease
    - gpu-operator
    - nvidia-gpu-operator
  idle:
    # For a workload whose GPUs do no work: Annotate only warns, and Reclaim warns and then stops it.
    action: Annotate
  deadlocked:
    # For a workload that hangs: Annotate only warns, Restart replaces its pods, and Reclaim stops it.
    action: Annotate
  starved:
    # For a workload whose GPUs wait for input: Annotate only warns, and Rescale gives it more CPU.
    action: Annotate
  oversized:
    # For a workload that uses only some of its GPUs: Annotate only warns, and Rescale shrinks it.
    action: Annotate

# Several releases can divide a cluster by namespace. Each release is then called a shard, and is
# installed in a namespace of its own. See docs/install.md.
shard:
  # A label selector for the namespaces that this release watches. When empty, it watches them all.
  namespaceSelector: {}
  # Leave the name empty in the first release, which installs the CRDs, the users' roles, the probe
  # and the dashboard. Give each further release a name, which ends the names of its cluster-scoped
  # objects: with `b`, its policy is `default-b`.
  name: ""

# Kinds of workload that gpuwarden does not know, each of which is stopped by setting one field or
# annotation. See docs/kinds.md.
#   - apiVersion: example.org/v1
#     kind: Study
#     plural: studies # by default, the kind in lower case with an s
#     suspend: {field: spec.paused} # or {annotation: example.org/stop}, or scale: {field: spec.replicas}
#     class: Batch # or Serving, Interactive
#     finishedConditions: [Succeeded, Failed]
customKinds: []

# Judge workloads and report on them, but change none. The chart then gives the operator no
# permission to change a workload.
dryRun: false
# The time between sweeps. In one sweep, the operator reads new metrics and judges every workload.
interval: 30s
# This release takes at most `actions` actions in any `window` of time. Further actions wait.
budget:
  actions: 10
  window: 10m
# The most CPU cores that Rescale gives to one container of a starved workload.
maxCPU: 32
# The format of the operator's log: json or text.
logFormat: json

# The price of one GPU-hour. Each key is words from a GPU's model name, and "*" matches any other
# GPU. With no prices, figures are in GPU-hours only.
#   {H100: 3.5, "A100 80GB": 2, "*": 1}
prices: {}
# The currency of `prices`. It is only a label, and nothing is converted.
currency: USD
# The peak dense TFLOP/s of a GPU, by model and precision, from which model FLOP/s utilization (MFU)
# is computed. These add to the built-in peaks, or replace them.
#   {H100 PCIe: {bf16: 756, fp8: 1513}}
peaks: {}

# How to reach the Prometheus that has dcgm-exporter's metrics. Each Secret that is named here must
# be in the release's namespace, and is mounted as a file.
prometheus:
  # The server's URL. When it is empty, the operator looks for the one Service that has DCGM series.
  url: ""
  # How long the operator waits for the answer to one query.
  timeout: 20s
  # How long a new sample takes to reach the server. When this is empty, the operator measures the
  # lag, which works for up to 5m.
  lag: ""
  # The labels that mark this cluster's series in a store that several share, as in {cluster: east}.
  labels: {}
  # HTTP headers to send with each query, as in {X-Scope-OrgID: ml}. Put no credentials here.
  headers: {}
  # Set this to google, aws or azure to sign in to that cloud's managed Prometheus with the pod's
  # workload identity.
  auth: ""
  # Send the pod's own service account token to the server. Use this only for a server that you
  # trust with the operator's permissions, such as OpenShift's.
  serviceAccountToken: false
  # An existing ClusterRole to bind to the service account, if the server checks for one. OpenShift's
  # checks for cluster-monitoring-view.
  clusterRole: ""
  # A Secret, and the key in it, that holds a bearer token for the server.
  tokenSecret: {name: "", key: token}
  # The user name for basic authentication, which also needs passwordSecret.
  username: ""
  # A Secret, and the key in it, that holds the password for basic authentication.
  passwordSecret: {name: "", key: password}
  # A Secret, and the key in it, that holds the CA that signed the server's certificate.
  caSecret: {name: "", key: ca.crt}
  # A ConfigMap that holds the server's CA, as OpenShift provides one. Use it in place of caSecret.
  caConfigMap: {name: "", key: ca.crt}
  # A Secret with the keys tls.crt and tls.key, for a server that asks for a client certificate.
  clientCertSecret: {name: ""}

notifications:
  # The webhooks that gpuwarden posts its warnings and actions to. Each route needs `url` or
  # `urlSecret`, and by default gets every event of every namespace. A change of routes replaces the
  # operator's pods only if it adds or removes a Secret. See docs/notifications.md.
  #   - name: research # by which weeklyReport.routes and the logs know the route
  #     urlSecret: {name: research-slack, key: url}
  #     format: Slack # or Json
  #     namespaces: [research-*]
  #     namespaceSelector: {matchLabels: {team: research}}
  #     events: [Idle, Deadlocked, Reclaimed]
  #     mention: example.org/owner # the label or annotation that names a workload's owner
  #     requireDelivery: true # no action until this webhook has accepted the warning
  #     minInterval: 1s # the least time between two posts
  #     digest: {at: "09:00", timeZone: Europe/Berlin} # a daily summary of actions
  routes: []

# A CronJob that runs `gpuwarden report` over the last seven days, and posts a summary of it to
# notification routes. It needs prometheus.url. See docs/notifications.md.
weeklyReport:
  enabled: false
  # The names of the entries of notifications.routes that get the report. A route that is limited
  # to some namespaces gets only the figures of those namespaces.
  routes: []
  # When to send the report, in cron's format. This default is Mondays at 08:00.
  schedule: "0 8 * * 1"
  # The time zone of that schedule, such as Europe/Berlin.
  timeZone: Etc/UTC
  # The label of workloads or namespaces that names their team, such as `team`. When this is empty,
  # the report lists namespaces.
  groupBy: ""
  # More arguments for `gpuwarden report`, as in ["--step=5m"] for a large cluster.
  extraArgs: []
  serviceAccount:
    # Annotations on the report's own service account, gpuwarden-report. When this is empty, the
    # account gets the operator's serviceAccount.annotations.
    annotations: {}
  # The requests and limits of the report's containers. When this is empty, they get the operator's.
  resources: {}

crds:
  # Install and upgrade gpuwarden's CRDs. They stay after an uninstall. A release that has a
  # shard.name never installs them.
  enabled: true
admissionPolicy:
  # Install admission policies. They refuse a GPUWorkload from someone who may not change its target,
  # and make kubectl warn when a GPUPolicy's limits overrule what a GPUWorkload sets.
  enabled: true
rbac:
  # Add rights on GPUWorkloads to Kubernetes' built-in view, edit and admin roles.
  aggregate: true
serviceAccount:
  # Annotations on the operator's service account, such as those that a cloud's workload identity
  # needs. See docs/platforms.md.
  annotations: {}

serviceMonitor:
  # Have Prometheus scrape the operator and the probes. This needs prometheus-operator.
  enabled: false
  # The labels by which your Prometheus selects its ServiceMonitors and PodMonitors.
  labels: {}
prometheusRule:
  # Install alerts on gpuwarden's own health. This needs prometheus-operator.
  enabled: false
  # The labels by which your Prometheus selects its PrometheusRules.
  labels: {}
clientMonitor:
  # Have Prometheus scrape gpuwarden-client, in every pod that has a port named `gpuwarden`. This
  # needs prometheus-operator. See docs/client.md.
  enabled: false
  # Labels for the client's PodMonitor, which also gets serviceMonitor.labels.
  labels: {}

dashboard:
  # Create a ConfigMap with the Grafana dashboard, for the sidecar of Grafana's chart to load.
  enabled: false
  # The namespace of the dashboard's ConfigMap; by default, the release's. Give Grafana's namespace
  # if its sidecar watches no other.
  namespace: ""
  # The labels by which Grafana's sidecar finds dashboards.
  labels:
    grafana_dashboard: "1"
  # Annotations on the dashboard's ConfigMap, as in {grafana_folder: GPUs}.
  annotations: {}

networkPolicy:
  # Create NetworkPolicies that let traffic reach only the metrics ports of gpuwarden's pods.
  enabled: false
  # The NetworkPolicy peers that may reach the metrics ports. When this is empty, anyone may.
  from: []
  # Egress rules for the operator and the weekly report. When this is empty, egress is not limited.
  # Otherwise, allow DNS, the API server, Prometheus and your webhooks.
  egress: []

# The number of operator pods. One is the leader and does the work, and the others stand by.
replicas: 2
# The requests and limits of each operator pod.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
# The PriorityClass of the operator's and the weekly report's pods.
priorityClassName: ""
# The labels of the nodes on which the operator and the weekly report may run.
nodeSelector: {}
# Tolerations for the operator and the weekly report. The operator always tolerates the taint
# gpuwarden.io/gpu-unhealthy too, since only it can lift that taint.
tolerations: []
# The affinity of the operator's and the weekly report's pods.
affinity: {}
# More labels for the operator's and the weekly report's pods.
podLabels: {}
# More annotations for the operator's and the weekly report's pods.
podAnnotations: {}

# The probe is a DaemonSet that checks each node's GPUs, and writes the node condition GPUHealthy.
# See docs/probe.md.
probe:
  enabled: false
  # The probe's image.
  image:
    repository: gpuwarden-probe
    # When the tag is empty, the chart's appVersion is used.
    tag: ""
    pullPolicy: IfNotPresent
  # Secrets in the probe's namespace for pulling its image.
  imagePullSecrets: []
  # The probe has a namespace of its own because it needs hostPID and hostPath, which the operator's
  # namespace then need not allow.
  namespace:
    # The namespace that the probe runs in. When this is empty, it runs in the release's.
    name: gpuwarden-probe
    # Create the probe's namespace, at the `privileged` Pod Security level. It is then deleted with
    # the probe.
    create: true

  # The time between passive checks, which only read the GPUs' state from the driver.
  interval: 30s
  # How long the probe waits for one passive check.
  timeout: 30s
  # How often the probe writes its result again when nothing has changed.
  heartbeat: 2m
  # When a probe has written nothing for this long, its node's GPU health becomes Unknown.
  silentAfter: 5m
  # A node with fewer GPUs than this fails the check, and 0 turns that off. Set it only if every
  # node that the probe runs on has this many.
  expectGPUs: 0
  cuda:
    # Also run active checks, which run CUDA kernels. They use only a GPU that nothing else holds.
    enabled: true
    # The time between two active checks of a GPU.
    interval: 24h
  taint:
    # Have the operator put the taint gpuwarden.io/gpu-unhealthy:NoSchedule on a node while its GPUs
    # fail the checks.
    enabled: false
    # The most nodes that are tainted at once: a count, or a percentage of the GPU nodes, rounded up.
    maxNodes: 10%
  inspect:
    # Have the probe look at the processes of a workload whose GPUs do no work, to tell a hang from a
    # checkpoint. This gives the probe the power of root on its node: read docs/inspection.md first.
    enabled: false
    # How long the probe watches a pod's processes in one inspection, from 1s to 1h.
    window: 10s
    # During an inspection, also ask NCCL's status service (RAS) inside each pod. This gives the
    # probe the capability SYS_ADMIN.
    ras: true

  # The host's folder with the kubelet's pod-resources socket, which says which pod holds which GPU.
  # When this is empty, the probe takes any GPU pod on a node to hold all of that node's GPUs.
  podResourcesDir: /var/lib/kubelet/pod-resources
  # The RuntimeClass that gives the probe the NVIDIA driver and every GPU, without allocating any.
  # docs/platforms.md has the values for clusters that lack it.
  runtimeClassName: nvidia
  # Run the probe as a privileged container, which some platforms need. See docs/platforms.md.
  privileged: false
  # On OpenShift, the SecurityContextConstraints that the probe may use. It needs `privileged`.
  securityContextConstraints: ""
  # Let the GPU Operator stop the probe during a driver upgrade. This needs GPU Operator 26.7 or
  # later: with an earlier one, the probe would run on no node.
  pauseForDriverUpgrades: false
  # Environment variables for the probe. To leave one out, give it an empty value.
  env:
    NVIDIA_VISIBLE_DEVICES: all
    NVIDIA_DRIVER_CAPABILITIES: compute,utility
  # More volumes for the probe's pods, such as a driver folder on the host.
  volumes: []
  # Where the probe's container mounts probe.volumes.
  volumeMounts: []

  # The requests and limits of each probe. The memory limit is high because the CUDA checks briefly
  # need far more than the passive ones.
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 2Gi}
  # The PriorityClass of the probe's pods.
  priorityClassName: ""
  # The labels of the nodes that get a probe. When this and probe.affinity are both empty, the probe
  # runs on the nodes labelled nvidia.com/gpu.present=true.
  nodeSelector: {}
  # The affinity of the probe's pods, for a choice of nodes that probe.nodeSelector cannot express.
  affinity: {}
  # By default the probe tolerates every taint, so that it also checks tainted nodes.
  tolerations:
    - operator: Exists
  # More labels for the probe's pods.
  podLabels: {}
  # More annotations for the probe's pods.
  podAnnotations: {}
