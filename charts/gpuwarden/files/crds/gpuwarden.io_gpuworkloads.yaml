# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpuworkloads.gpuwarden.io
spec:
  group: gpuwarden.io
  scope: Namespaced
  names:
    kind: GPUWorkload
    plural: gpuworkloads
    shortNames:
    - gpuw
    singular: gpuworkload
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Verdict
      type: string
      jsonPath: .status.verdict
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 0
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: GPUs
      type: integer
      jsonPath: .status.gpus
      priority: 0
    - name: Target
      type: string
      jsonPath: .status.target
      priority: 0
    - name: Since
      type: date
      jsonPath: .status.since
      priority: 0
    - name: Next
      type: string
      jsonPath: .status.pendingAction.action
      priority: 0
    - name: Due
      type: string
      jsonPath: .status.pendingAction.notBefore
      priority: 1
    - name: Kernel
      type: number
      jsonPath: .status.usage.kernel
      priority: 1
    - name: MFU
      type: number
      jsonPath: .status.usage.mfu
      priority: 1
    - name: Policy
      type: string
      jsonPath: .status.policy
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: A GPUWorkload tells gpuwarden to watch one workload, and what to do if it wastes
          GPUs. Its status holds the verdict. gpuwarden creates one for each workload that a GPUPolicy
          matches.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The workload to watch, and its own rules. A rule field that is not set here comes
              from the workload's annotations, then from its GPUPolicy, and then from the defaults.
            properties:
              startupGrace:
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h, d)'
                  rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                description: How long a pod may take to start after it gets its GPUs. gpuwarden takes
                  no action in that time. The default is 15m.
              notice:
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h, d)'
                  rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                description: How long gpuwarden waits between warning the workload's owner and acting.
                  The default is 10m.
              allowDataLoss:
                type: boolean
                description: Whether gpuwarden may stop a bare pod, or stop or shrink an Interactive workload
                  such as a notebook. Doing so loses what is in its memory. The default is false.
              allowRedeploy:
                type: boolean
                description: Whether gpuwarden may shrink a KServe InferenceService or raise its CPU limit.
                  Either writes an annotation, which makes KServe replace all of the pods unless it is
                  configured to ignore that annotation. The default is false.
              idle:
                properties:
                  after:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long all of the workload's GPUs must do nothing before it is Idle.
                      The default is 30m.
                  action:
                    enum:
                    - Ignore
                    - Annotate
                    - Reclaim
                    type: string
                    description: What to do with an Idle workload. Ignore sends no warning, Annotate only
                      warns, and Reclaim warns and then stops the workload. The default is Annotate.
                  when:
                    enum:
                    - Always
                    - OnDemand
                    type: string
                    description: When to reclaim an Idle workload. Always does so as soon as its notice
                      ends. OnDemand waits until a pending pod or a queued job could start in its place.
                      The default is Always, or OnDemand for an Interactive workload.
                  allowScaleToZero:
                    type: boolean
                    description: Whether Reclaim may remove the last replica of a Serving workload. gpuwarden
                      cannot wake a server that has none. The default is true if the action is set in
                      a GPUWorkload or an annotation, and false if it comes from a policy.
                  restoreOnLoad:
                    type: boolean
                    description: Whether a Serving workload that was shrunk for being Idle gets its replicas
                      back when requests queue up or its remaining GPUs become busy. The default is true.
                type: object
                description: The rule for an Idle workload, which is one whose GPUs all do nothing.
              deadlocked:
                properties:
                  after:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long the workload's GPUs must read busy without doing any work before
                      it is Deadlocked. Keep it longer than the job's longest checkpoint. The default
                      is 20m.
                  action:
                    enum:
                    - Ignore
                    - Annotate
                    - Restart
                    - Reclaim
                    type: string
                    description: What to do with a Deadlocked workload. Ignore sends no warning, and Annotate
                      only warns. After a warning, Restart replaces its pods, and Reclaim stops it. The
                      default is Annotate.
                  maxRestarts:
                    minimum: 0
                    type: integer
                    description: How many times gpuwarden restarts a Deadlocked workload. At the next
                      deadlock it reclaims the workload instead. The default is 3.
                  afterConfirmed:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: A shorter wait that replaces `deadlocked.after` when the node probes
                      find the processes of every pod hung. It applies only if an administrator has set
                      the Helm value probe.inspect.enabled. The default is 3m.
                  afterProgressStops:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: A shorter wait that replaces `deadlocked.after` when the workload's progress
                      counter has stopped and its pods' disk and network are quiet. Do not set it if checkpoints
                      go to NFS, Lustre or other storage that the kubelet's metrics do not show. By default
                      a counter never shortens the wait.
                  allowSingleGPU:
                    type: boolean
                    description: Whether to act on a workload with one GPU when only that GPU's readings
                      show a deadlock. A healthy simulation that fits in the GPU's cache can read the
                      same. The default is false, so such a workload is stopped only if its progress counter
                      has stopped or requests are waiting.
                type: object
                description: The rule for a Deadlocked workload, which is one whose GPUs read busy but
                  do no work.
              starved:
                properties:
                  after:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long the workload's GPUs must spend most of their time waiting, between
                      bursts of work, before it is Starved. The default is 15m.
                  action:
                    enum:
                    - Ignore
                    - Annotate
                    - Rescale
                    type: string
                    description: What to do with a Starved workload. Ignore sends no warning, and Annotate
                      only warns. Rescale doubles its pods' CPU limit in place, if a lack of CPU is the
                      cause. The default is Annotate.
                type: object
                description: The rule for a Starved workload, which is one whose GPUs spend most of their
                  time waiting for input.
              oversized:
                properties:
                  after:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long some of the workload's GPUs must do nothing, while others work,
                      before it is Oversized. The default is 1h.
                  action:
                    enum:
                    - Ignore
                    - Annotate
                    - Rescale
                    type: string
                    description: What to do with an Oversized workload. Ignore sends no warning, Annotate
                      only warns, and Rescale removes the idle replicas. The default is Annotate.
                  minReplicas:
                    minimum: 1
                    type: integer
                    description: The fewest replicas that Rescale leaves an Oversized workload. The default
                      is 1.
                  restoreOnLoad:
                    type: boolean
                    description: Whether a Serving workload that was shrunk for being Oversized gets its
                      replicas back when requests queue up or its remaining GPUs become busy. The default
                      is true.
                type: object
                description: The rule for an Oversized workload, which is one that uses only some of its
                  GPUs.
              progress:
                properties:
                  metric:
                    maxLength: 200
                    pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                    type: string
                    description: The name of a Prometheus metric that the workload's pods export, and
                      that changes while they make progress, such as train_tokens_total. It must be a
                      name, not a PromQL query. vLLM, SGLang, TGI and gpuwarden-client need no setting.
                  unit:
                    enum:
                    - Tokens
                    - Samples
                    - Steps
                    type: string
                    description: What `progress.metric` counts. The default is Tokens.
                  queueMetric:
                    maxLength: 200
                    pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                    type: string
                    description: The name of a Prometheus gauge that counts the requests waiting at a
                      Serving workload. vLLM, SGLang and TGI need no setting.
                type: object
                description: The workload's own Prometheus metrics. While its progress counter moves,
                  the workload is never Idle or Deadlocked.
              model:
                properties:
                  parameters:
                    maximum: 1000000000000000
                    minimum: 1
                    type: integer
                    description: The number of model parameters that a token passes through. For a mixture
                      of experts, count only the active ones. Set either this or `flopsPerUnit`.
                  mode:
                    enum:
                    - Training
                    - Inference
                    type: string
                    description: Whether the model is being trained or served. A token costs 6 FLOPs for
                      each parameter in Training, and 2 in Inference. The default is Inference for a Serving
                      workload, and Training for any other.
                  precision:
                    enum:
                    - fp64
                    - fp32
                    - tf32
                    - fp16
                    - bf16
                    - fp8
                    - fp4
                    - int8
                    type: string
                    description: The number format of the model's matrix products. It selects the GPU's
                      peak FLOP/s, which MFU is measured against. The default is bf16, or fp16 on a GPU
                      with no bf16 figure.
                  layers:
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                    description: The number of transformer layers in the model. To count the FLOPs of
                      attention in training, set it together with `heads`, `headDimension` and `sequenceLength`.
                  heads:
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                    description: The number of attention heads in each layer. Set it together with `layers`,
                      `headDimension` and `sequenceLength`.
                  headDimension:
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                    description: The size of one attention head, such as 128. Set it together with `layers`,
                      `heads` and `sequenceLength`.
                  sequenceLength:
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                    description: The number of tokens in one training sequence. Set it together with `layers`,
                      `heads` and `headDimension`.
                  flopsPerUnit:
                    minimum: 1
                    type: number
                    x-kubernetes-validations:
                    - message: must be at most 1e30
                      rule: self <= 1e30
                    description: The FLOPs that one token, sample or step of `progress.metric` costs.
                      Set either this or `parameters`. A counter of samples or steps needs this one.
                type: object
                description: The size of the model, from which gpuwarden works out MFU (model FLOPs utilization).
                  If a GPUWorkload sets it, the whole of the policy's `model` is ignored.
                x-kubernetes-validations:
                - message: give either parameters or flopsPerUnit
                  rule: has(self.parameters) != has(self.flopsPerUnit)
                - message: give all of layers, heads, headDimension and sequenceLength, or none
                  rule: has(self.layers) == has(self.heads) && has(self.layers) == has(self.headDimension)
                    && has(self.layers) == has(self.sequenceLength)
              class:
                enum:
                - Batch
                - Serving
                - Interactive
                type: string
                description: 'The class of the workload, which decides what pauses are normal for it and
                  what a stop would cost. By default it follows from the kind: a Job is Batch, a Deployment
                  is Serving and a Notebook is Interactive.'
              targetRef:
                properties:
                  apiVersion:
                    description: The API version of the workload to watch, such as batch/v1.
                    maxLength: 253
                    minLength: 1
                    type: string
                  kind:
                    description: 'The kind of the workload to watch: Job, Deployment, StatefulSet, Pod,
                      or another top owner of GPU pods.'
                    maxLength: 63
                    pattern: ^[A-Za-z][A-Za-z0-9]*$
                    type: string
                  name:
                    description: The name of the workload to watch. It must be in the same namespace as
                      this GPUWorkload.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
                description: The workload to watch, which is the top owner of the GPU pods, such as a
                  Job. It is required, and cannot be changed.
                x-kubernetes-validations:
                - message: targetRef cannot change; create another GPUWorkload instead
                  rule: self == oldSelf
            type: object
          status:
            description: The workload's verdict, the evidence for it, and what gpuwarden has done about
              it.
            properties:
              verdict:
                enum: &id003
                - Working
                - Idle
                - Deadlocked
                - Starved
                - Oversized
                - Waiting
                - Starting
                - Stopped
                - Finished
                - Scheduled
                - Unknown
                type: string
                description: What the workload is doing with its GPUs. Idle, Deadlocked, Starved and Oversized
                  are waste, and only those lead to a warning or an action.
              reason:
                description: The cause of the verdict as one CamelCase word, such as NoActivity or CPUThrottled.
                type: string
              message:
                description: Why the workload has its verdict, and what happens next.
                type: string
              since:
                format: date-time
                type: string
                description: When the behaviour that led to the verdict began.
              phase:
                enum:
                - Watching
                - Warned
                - Held
                - Acting
                - Reclaimed
                - Rescaled
                - Snoozed
                type: string
                description: What gpuwarden is doing about the verdict. Watching means that nothing is
                  planned, Warned that the owner has been told, Held that something blocks the action,
                  and Acting that the action is under way. Reclaimed and Rescaled mean that a change is
                  in force, and Snoozed that the owner has asked for time.
              target:
                type: string
                description: The workload that is watched, as KIND/NAME, such as Job/train.
              targetUID:
                type: string
                description: The UID of the watched workload. If the workload is deleted and created again,
                  this status starts afresh.
              gpus:
                description: The number of GPUs that the workload's pods hold.
                type: integer
              evidence:
                properties:
                  at:
                    description: When the GPU readings were taken.
                    format: date-time
                    type: string
                  gpus:
                    description: The readings of up to 16 GPUs. GPUs that the verdict points at come first.
                    items:
                      properties:
                        pod:
                          description: The name of the pod that holds the GPU.
                          type: string
                        node:
                          type: string
                          description: The name of the node that the GPU is in.
                        rank:
                          type: integer
                          description: 'The pod''s number within its workload: its rank, completion index
                            or ordinal.'
                        gpu:
                          description: The GPU's index on its node, or INDEX/INSTANCE for a MIG slice.
                          type: string
                        state:
                          enum:
                          - working
                          - spinning
                          - quiet
                          - unseen
                          type: string
                          description: What the GPU was doing. A spinning GPU reads busy but moves no
                            memory, a quiet one runs nothing, and an unseen one has no usable metrics.
                        suspect:
                          description: True if the verdict points at this GPU, for example because it
                            is unused or behaves unlike the other ranks.
                          type: boolean
                        utilPercent:
                          type: number
                          description: The percentage of time in which the GPU ran a kernel.
                        memoryActivityPercent:
                          type: number
                          description: The percentage of time in which the GPU's memory was being read
                            or written.
                        memoryUsedMiB:
                          type: number
                          description: The GPU memory in use, in MiB.
                        powerWatts:
                          type: number
                          description: The power that the GPU drew, in watts.
                      required:
                      - pod
                      - gpu
                      - state
                      type: object
                    type: array
                required:
                - at
                - gpus
                type: object
                description: The GPU readings from when the verdict or its reason last changed.
              usage:
                properties:
                  window:
                    description: The length of time that the usage figures cover.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d)'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                  gpus:
                    description: The average number of GPUs that the workload held. A MIG slice or a share
                      of a GPU counts as a fraction.
                    type: number
                  unseen:
                    description: The share of the workload's GPU time that had no usable metrics, from
                      0 to 1. That time is left out of the other ratios.
                    type: number
                  allocation:
                    type: number
                    description: The share of the workload's GPU time in which its containers were running,
                      from 0 to 1.
                  kernel:
                    type: number
                    description: The share of the workload's GPU time in which a kernel was running, from
                      0 to 1. This is the utilization that nvidia-smi shows.
                  mfu:
                    type: number
                    description: 'Model FLOPs utilization: the FLOP/s that went into the model, divided
                      by the GPUs'' dense peak, from 0 to 1.'
                  mfuMissing:
                    type: string
                    description: Why gpuwarden cannot work out the workload's MFU.
                  ofu:
                    type: number
                    description: An estimate of the GPUs' efficiency that needs nothing from the job,
                      from 0 to 1. It is tensor activity multiplied by the ratio of the SM clock to the
                      GPU's rated clock. It is not MFU, because recomputation raises it.
                  sm:
                    type: number
                    description: The average share of the GPUs' streaming multiprocessors that had work,
                      from 0 to 1.
                  tensor:
                    type: number
                    description: The share of cycles in which the GPUs' tensor cores were active, from
                      0 to 1. It is not MFU.
                  memoryBandwidth:
                    type: number
                    description: The share of cycles in which the GPUs' memory was read or written, from
                      0 to 1.
                  peakMemory:
                    type: number
                    description: The largest share of its memory that any one GPU used, from 0 to 1.
                  unit:
                    type: string
                    description: What the workload's progress counter counts, such as Tokens.
                  unitsPerSecond:
                    type: number
                    description: The tokens, samples or steps that all of the workload's pods together
                      complete in a second.
                  unitsPerGpuHour:
                    type: number
                    description: The tokens, samples or steps that the workload completes in one GPU-hour.
                  bestUnitsPerGpuHour:
                    type: number
                    description: The highest `unitsPerGpuHour` that the workload has kept up for two usage
                      windows in a row.
                  unitsPerCost:
                    type: number
                    description: The tokens, samples or steps that the workload completes for one unit
                      of `currency`.
                  costPerHour:
                    type: number
                    description: What the workload's GPUs cost in an hour. It is present only if an administrator
                      has set prices.
                  currency:
                    type: string
                    description: The currency of `costPerHour` and `unitsPerCost`, such as USD.
                required:
                - window
                - gpus
                - unseen
                type: object
                description: How well the workload uses its GPUs. It is refreshed every 20 sweeps, which
                  is 10 minutes by default. A figure that was not measured is absent.
              advice:
                items:
                  properties:
                    name:
                      enum:
                      - FewSMsActive
                      - LowMFU
                      - LowOFU
                      - MFUAboveOFU
                      - MemoryBound
                      - TensorCoresUnused
                      - CommunicationBound
                      - HostOverhead
                      - InputStarved
                      - ThroughputDropped
                      - LittleHeadroom
                      - FitsMIGSlice
                      - Straggler
                      - Throttled
                      - SharesBusyGPU
                      type: string
                      description: The name of the inefficiency that gpuwarden noticed. Advice never leads
                        to an action.
                    message:
                      description: The figures behind the advice, and what to try.
                      type: string
                  required:
                  - name
                  - message
                  type: object
                type: array
                description: Suggestions that might make the workload faster or cheaper.
              timeline:
                properties:
                  end:
                    description: The time of the timeline's last column.
                    format: date-time
                    type: string
                  column:
                    description: The length of time that each column of the timeline covers.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d)'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                  utilPercent:
                    description: The GPUs' average utilization in each column, in percent. Values are
                      separated by spaces, oldest first, and `-` means no data.
                    type: string
                  powerWatts:
                    description: The GPUs' average power in each column, in watts. Values are separated
                      by spaces, oldest first, and `-` means no data.
                    type: string
                  memoryActivityPercent:
                    description: The GPUs' average memory activity in each column, in percent. Values
                      are separated by spaces, oldest first, and `-` means no data.
                    type: string
                  verdicts:
                    description: 'The verdict in each column, as one character: I for Idle, D for Deadlocked,
                      S for Starved, O for Oversized, `?` for Unknown and `.` for any other.'
                    type: string
                required:
                - end
                - column
                - utilPercent
                - powerWatts
                - memoryActivityPercent
                - verdicts
                type: object
                description: The workload's recent readings and verdicts, in up to 60 columns. `gpuwarden
                  explain` draws them.
              nodes:
                items:
                  properties:
                    name:
                      description: The name of the node.
                      type: string
                    health:
                      enum: &id001
                      - Healthy
                      - Failed
                      - Unknown
                      - Pending
                      type: string
                      description: The health of the node's GPUs, as its probe reports it. It is Unknown
                        if the probe has stopped reporting.
                    reason:
                      description: The cause of the node's health, as one CamelCase word.
                      type: string
                    message:
                      description: What the probe found when it checked the node's GPUs.
                      type: string
                    tainted:
                      description: True if gpuwarden has tainted the node to keep new pods off it.
                      type: boolean
                  required:
                  - name
                  - health
                  - reason
                  - message
                  - tainted
                  type: object
                type: array
                description: The GPU health of up to 16 of the workload's nodes, with the worst first.
                  Only nodes that run the probe are listed.
              nodeCheck:
                properties:
                  requestedAt:
                    description: When the operator asked the probes on the suspect GPUs' nodes for a check.
                    format: date-time
                    type: string
                  result:
                    enum: *id001
                    type: string
                    description: The result of the node check. It is Failed if any of the workload's nodes
                      has failed, and Pending until the probes answer.
                  message:
                    description: The result of the node check, as a sentence.
                    type: string
                required:
                - requestedAt
                - result
                - message
                type: object
                description: The check of the workload's nodes that gpuwarden asked for at the latest
                  Deadlocked verdict. It tells a bad job from a bad GPU.
              diagnosis:
                properties:
                  state:
                    enum: &id002
                    - progressing
                    - hung
                    - unknown
                    type: string
                    description: The state of the workload's processes. It is progressing if any pod makes
                      progress, hung if every pod is hung, and otherwise unknown.
                  message:
                    description: What the workload's ranks are doing, or why that is not known.
                    type: string
                  suspects:
                    description: Up to 8 of the ranks that the other ranks are waiting for.
                    items:
                      properties:
                        pod:
                          description: The name of the pod in which the suspect rank runs.
                          type: string
                        rank:
                          type: integer
                          description: The number of the suspect rank, if its environment variables give
                            one.
                        file:
                          type: string
                          description: The file of the job's own code in which the suspect rank waits.
                        line:
                          type: integer
                          description: The number of the line at which the suspect rank waits.
                        function:
                          type: string
                          description: The name of the function in which the suspect rank waits.
                      required:
                      - pod
                      type: object
                    type: array
                  groups:
                    description: Up to 8 groups of ranks that are at the same place in the code, with
                      the smallest group first.
                    items:
                      properties:
                        count:
                          description: The number of ranks in this group.
                          type: integer
                        ranks:
                          type: string
                          description: The ranks in this group, such as 0-1,3-63. The middle of a long
                            list is left out.
                        state:
                          enum: *id002
                          type: string
                          description: Whether the ranks in this group are progressing or hung, or unknown
                            if the probes cannot tell.
                        wait:
                          enum:
                          - collective
                          - device-sync
                          - lock
                          - queue
                          - loader
                          - sleep
                          - storage
                          type: string
                          description: The kind of wait in which the ranks in this group are blocked.
                        call:
                          type: string
                          description: The library call in which the ranks in this group wait, such as
                            all_reduce.
                        file:
                          type: string
                          description: The file of the job's own code that the ranks in this group are
                            in.
                        line:
                          type: integer
                          description: The number of the line that the ranks in this group are at.
                        function:
                          type: string
                          description: The name of the function that the ranks in this group are in.
                      required:
                      - count
                      - state
                      type: object
                    type: array
                  hotspots:
                    description: Up to 5 lines of code that use the most CPU time. They are measured for
                      a Starved workload, and when you run `gpuwarden diagnose`.
                    items:
                      properties:
                        file:
                          description: The path of the Python source file.
                          type: string
                        line:
                          description: The line number in the source file.
                          type: integer
                        function:
                          description: The name of the function that contains the line.
                          type: string
                        share:
                          description: The share of the job's CPU time that was spent on this line, from
                            0 to 1.
                          type: number
                      required:
                      - file
                      - line
                      - function
                      - share
                      type: object
                    type: array
                required:
                - state
                - message
                type: object
                description: What the node probes see in the workload's processes while they inspect them.
                  It is kept after the workload is stopped.
              inspectionEnabled:
                type: boolean
                description: True if the operator can ask the node probes to inspect the workload's processes.
              policy:
                type: string
                description: The name of the GPUPolicy that gives the workload its rules.
              rules:
                description: The rules that are in force for the workload, and where each value came from.
                items:
                  properties:
                    field:
                      description: The path of the rule field under `spec`, such as idle.after.
                      type: string
                    value:
                      description: The value of the rule field that is in force.
                      type: string
                    source:
                      description: Where the value came from. The owner's sources are Workload (this GPUWorkload),
                        GPUWorkload/NAME (that of its CronJob), Annotation and Annotation/CronJob/NAME.
                        The others are GPUPolicy/NAME, Limit/NAME (that policy's limits overruled the
                        owner), InvalidAnnotation (a value that protects the workload until an annotation
                        is corrected) and BuiltIn (the default).
                      type: string
                  required:
                  - field
                  - value
                  - source
                  type: object
                type: array
              lastWorkedAt:
                format: date-time
                type: string
                description: When the workload last worked before its latest Idle or Deadlocked verdict.
              warnedAt:
                format: date-time
                type: string
                description: When the owner was warned about the present verdict.
              pendingAction:
                properties:
                  action:
                    enum: &id004
                    - Ignore
                    - Annotate
                    - Reclaim
                    - Rescale
                    - Restart
                    type: string
                    description: The action that gpuwarden will take, unless the workload goes back to
                      work or is snoozed.
                  notBefore:
                    description: The earliest time at which gpuwarden will take the action.
                    format: date-time
                    type: string
                required:
                - action
                - notBefore
                type: object
                description: The action that the warning announced, and when it is due.
              notice:
                properties:
                  verdict:
                    enum: *id003
                    type: string
                    description: The verdict that the owner was warned about.
                  action:
                    enum: *id004
                    type: string
                    description: The action that the warning announced. It is Annotate if the warning
                      announced none, or if the action has been withdrawn.
                  deliveredAt:
                    description: When the warning was delivered. The notice period starts then.
                    format: date-time
                    type: string
                  notBefore:
                    format: date-time
                    type: string
                    description: The earliest time at which gpuwarden will take the announced action.
                  dryRun:
                    description: True if the warning was given in a dry run. Such a warning does not count
                      once the dry run ends.
                    type: boolean
                  suspendedAt:
                    format: date-time
                    type: string
                    description: When the notice period was suspended, because Prometheus could not be
                      read or a temporary hold applied. After five minutes of suspension, the action needs
                      a new warning.
                required:
                - verdict
                - action
                - deliveredAt
                type: object
                description: The operator's record of the warning about the present verdict. Unlike `warnedAt`
                  and `pendingAction`, it is kept while Prometheus cannot be read.
              hold:
                properties:
                  reason:
                    description: Why the action is held back, as one CamelCase word, such as PodDisruptionBudget
                      or Paused.
                    type: string
                  message:
                    description: Why the action is held back, and what would let it go ahead.
                    type: string
                required:
                - reason
                - message
                type: object
                description: What keeps the action from going ahead. It is present while the phase is
                  Held.
              reported:
                items:
                  type: string
                type: array
                description: The holds and other lasting problems that an Event has already reported.
                  The operator keeps this list so that it reports each only once.
              snoozeRequest:
                properties:
                  duration:
                    description: The duration that the annotation gpuwarden.io/snooze-until gives, such
                      as 4h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d)'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                  seenAt:
                    description: When gpuwarden first saw that duration in the snooze annotation. The
                      snooze counts from this time.
                    format: date-time
                    type: string
                required:
                - duration
                - seenAt
                type: object
                description: The operator's record of a snooze annotation that gives a duration, such
                  as 4h, instead of a time.
              snoozedSince:
                format: date-time
                type: string
                description: When the present snooze began.
              snoozeUsed:
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h, d)'
                  rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                description: The total length of the workload's earlier snoozes. It counts towards a policy's
                  `limits.maxSnooze`.
              restarts:
                description: How many times gpuwarden has restarted the workload since it was created
                  or last restored.
                type: integer
              longestPause:
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h, d)'
                  rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                description: The longest time without work after which the workload has worked again or
                  been restored. gpuwarden waits at least twice this long before it calls the workload
                  Idle or Deadlocked. It is present only once it lengthens a wait.
              clocks:
                properties:
                  at:
                    description: The time of the latest samples that the timers have counted.
                    format: date-time
                    type: string
                  pods:
                    description: A hash of the pods and progress metrics that the timers cover. If a restarted
                      operator finds different ones, it cannot rule out recent work, so it starts the
                      timers from zero.
                    type: string
                  generation:
                    description: The `metadata.generation` of the target. It tells a restarted operator
                      whether the target was scaled in the meantime.
                    type: integer
                  workedAt:
                    format: date-time
                    type: string
                    description: When any of the workload's pods last worked, including pods that have
                      since gone.
                  progressedAt:
                    format: date-time
                    type: string
                    description: When the workload's progress counter last moved.
                  counterSeenAt:
                    format: date-time
                    type: string
                    description: When the workload's progress counter was last found in Prometheus.
                  longestPauseSeconds:
                    description: The longest time without work after which the workload has worked again,
                      in seconds.
                    type: integer
                  longestUnexplainedSeconds:
                    type: integer
                    description: The longest time with no sign of progress of any kind after which the
                      workload has worked again, in seconds. Inspection waits twice this long before it
                      calls the workload hung.
                  pause:
                    properties:
                      since:
                        description: When the timer started.
                        format: date-time
                        type: string
                      seconds:
                        description: The seconds that the timer has counted. Time with no usable metrics
                          is left out.
                        type: integer
                      busySeconds:
                        description: How many of the timer's seconds the pods' CPU, disk or network was
                          busy for.
                        type: integer
                      secondsSinceBusy:
                        type: integer
                        description: The seconds since the pods' CPU, disk or network was last busy.
                    required: &id005
                    - since
                    - seconds
                    type: object
                    description: The timer that runs while none of the workload's GPUs works.
                  idle:
                    properties:
                      since:
                        description: When the timer started.
                        format: date-time
                        type: string
                      seconds:
                        description: The seconds that the timer has counted. Time with no usable metrics
                          is left out.
                        type: integer
                      busySeconds:
                        description: How many of the timer's seconds the pods' CPU, disk or network was
                          busy for.
                        type: integer
                      secondsSinceBusy:
                        type: integer
                        description: The seconds since the pods' CPU, disk or network was last busy.
                    required: *id005
                    type: object
                    description: The timer that runs while all GPUs do nothing. It leads to the verdict
                      Idle.
                  stall:
                    properties:
                      since:
                        description: When the timer started.
                        format: date-time
                        type: string
                      seconds:
                        description: The seconds that the timer has counted. Time with no usable metrics
                          is left out.
                        type: integer
                      busySeconds:
                        description: How many of the timer's seconds the pods' CPU, disk or network was
                          busy for.
                        type: integer
                      secondsSinceBusy:
                        type: integer
                        description: The seconds since the pods' CPU, disk or network was last busy.
                    required: *id005
                    type: object
                    description: The timer that runs while GPUs read busy and none works. It leads to
                      the verdict Deadlocked.
                  nearlyIdle:
                    properties:
                      since:
                        description: When the timer started.
                        format: date-time
                        type: string
                      seconds:
                        description: The seconds that the timer has counted. Time with no usable metrics
                          is left out.
                        type: integer
                      busySeconds:
                        description: How many of the timer's seconds the pods' CPU, disk or network was
                          busy for.
                        type: integer
                      secondsSinceBusy:
                        type: integer
                        description: The seconds since the pods' CPU, disk or network was last busy.
                    required: *id005
                    type: object
                    description: The timer that runs while kernels run for 1% of the time or less. It
                      leads to the verdict Idle with the reason NearlyIdle. Its `busySeconds` is the time
                      in which kernels ran.
                  unusedSince:
                    format: date-time
                    type: string
                    description: When one of the workload's GPUs began to go unused while others worked.
                      It leads to the verdict Oversized.
                required:
                - at
                - pods
                - generation
                type: object
                description: The state of the timers that lead to verdicts, from which a restarted operator
                  carries on. It is refreshed together with `usage`.
              validUntil:
                format: date-time
                type: string
                description: While the workload holds GPUs, a running operator rewrites this status before
                  this time. If the time has passed, the status is out of date.
              history:
                description: The last 10 actions that gpuwarden took on the workload, oldest first.
                items:
                  properties:
                    at:
                      description: When gpuwarden took the action.
                      format: date-time
                      type: string
                    action:
                      enum: *id004
                      type: string
                      description: The action that was taken. Reclaim stops the workload, Rescale removes
                        idle pods or raises its CPU limit, and Restart replaces its pods.
                    verdict:
                      enum: *id003
                      type: string
                      description: The verdict that led to the action.
                    reason:
                      type: string
                      description: The cause of the verdict that led to the action, such as NoActivity.
                    policy:
                      type: string
                      description: The name of the GPUPolicy that gave the workload its rules.
                    message:
                      description: The change that gpuwarden made to the workload, such as the field that
                        it set.
                      type: string
                    outcome:
                      enum:
                      - InProgress
                      - Stuck
                      - Done
                      - Restored
                      - Reverted
                      - Expired
                      - DryRun
                      type: string
                      description: How the action stands. Stuck means that the pods did not go or come
                        back in time. Restored means that the action was undone, and Reverted that a GitOps
                        tool undid it. Expired means that the pods that got more CPU have gone, and DryRun
                        that nothing was changed.
                    pause:
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                          d)'
                        rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                      description: How long the workload had done no work when the action was taken.
                    gpus:
                      description: The number of GPUs that the action set out to free. It is 0 for a Restart
                        or a higher CPU limit, because the workload keeps its GPUs.
                      type: integer
                    podsLeft:
                      type: integer
                      description: The number of GPU pods that remain once the action is complete.
                    gpusFreed:
                      description: The number of GPUs that the action has freed. It is 0 until the pods
                        have gone.
                      type: integer
                    completedAt:
                      format: date-time
                      type: string
                      description: When the operator saw that the action was complete.
                    restoredAt:
                      format: date-time
                      type: string
                      description: When the operator saw that the action had been undone.
                    restoredOnLoad:
                      type: boolean
                      description: True if gpuwarden undid the action by itself, because the server's
                        load had come back.
                    wasBusy:
                      type: boolean
                      description: True if the replicas that stayed were already busy when the server
                        was shrunk. In that case only waiting requests bring the other replicas back.
                    resumedAt:
                      format: date-time
                      type: string
                      description: When a Restart started the workload again. The Restart is complete
                        once the pods are back.
                    evidence:
                      type: string
                      description: The name of the ConfigMap that holds the GPU readings and the ends
                        of the logs from before the latest stop.
                    evidenceMissing:
                      type: string
                      description: Why the ConfigMap with the evidence could not be written.
                  required:
                  - at
                  - action
                  - verdict
                  - message
                  - outcome
                  type: object
                maxItems: 10
                type: array
              conditions:
                description: The workload's conditions. TargetResolved says whether the target was found,
                  and TelemetryAvailable whether its GPUs can be seen. Stalled says whether they read
                  busy while none works, and RulesApplied whether the owner's rules are used as written.
                items:
                  properties:
                    type:
                      description: The name of the condition. A GPUWorkload has TargetResolved, TelemetryAvailable,
                        Stalled and RulesApplied. A GPUPolicy has Valid.
                      type: string
                    status:
                      description: Whether the condition is True, False or Unknown.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause of the condition's status, as one CamelCase word.
                      type: string
                    message:
                      description: The cause of the condition's status, as a sentence.
                      type: string
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` of the object when the condition was set.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        x-kubernetes-validations:
        - rule: has(self.spec) && has(self.spec.targetRef)
          message: 'spec.targetRef is required: name a Job, Deployment, StatefulSet, Pod or other owner
            of GPU pods, as in {apiVersion: batch/v1, kind: Job, name: train}'
