# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupolicies.gpuwarden.io
spec:
  group: gpuwarden.io
  scope: Cluster
  names:
    kind: GPUPolicy
    plural: gpupolicies
    shortNames:
    - gpup
    singular: gpupolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Valid
      type: string
      jsonPath: .status.conditions[?(@.type=="Valid")].status
      priority: 0
    - name: Workloads
      type: integer
      jsonPath: .status.workloads
      priority: 0
    - name: Priority
      type: integer
      jsonPath: .spec.priority
      priority: 0
    - name: Idle
      type: string
      jsonPath: .spec.idle.action
      priority: 0
    - name: Deadlocked
      type: string
      jsonPath: .spec.deadlocked.action
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Dry run
      type: boolean
      jsonPath: .spec.dryRun
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: A GPUPolicy tells gpuwarden to watch every GPU workload that it matches. It gives
          those workloads their rules, and can limit what their owners may change.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The workloads that the policy covers, the rules that it gives them, and the limits
              on what their owners may change.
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
                    x-kubernetes-validations: &id001
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long all of the workload's GPUs must do nothing before it is Idle.
                      The default is 30m.
                  action:
                    enum: &id002
                    - Ignore
                    - Annotate
                    - Reclaim
                    type: string
                    description: What to do with an Idle workload. Ignore sends no warning, Annotate only
                      warns, and Reclaim warns and then stops the workload. The default is Annotate.
                  when:
                    enum: &id003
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
                    x-kubernetes-validations: &id004
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long the workload's GPUs must read busy without doing any work before
                      it is Deadlocked. Keep it longer than the job's longest checkpoint. The default
                      is 20m.
                  action:
                    enum: &id005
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
                    x-kubernetes-validations: &id006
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
                    x-kubernetes-validations: &id007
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
                    x-kubernetes-validations: &id008
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long the workload's GPUs must spend most of their time waiting, between
                      bursts of work, before it is Starved. The default is 15m.
                  action:
                    enum: &id009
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
                    x-kubernetes-validations: &id010
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: How long some of the workload's GPUs must do nothing, while others work,
                      before it is Oversized. The default is 1h.
                  action:
                    enum: &id011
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
                    enum: &id012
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
                    enum: &id013
                    - Training
                    - Inference
                    type: string
                    description: Whether the model is being trained or served. A token costs 6 FLOPs for
                      each parameter in Training, and 2 in Inference. The default is Inference for a Serving
                      workload, and Training for any other.
                  precision:
                    enum: &id014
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
                    x-kubernetes-validations: &id015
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
              byClass:
                properties:
                  batch:
                    properties:
                      startupGrace:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations: &id016
                        - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m,
                            h, d)'
                          rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        description: How long a pod may take to start after it gets its GPUs. gpuwarden
                          takes no action in that time. The default is 15m.
                      notice:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations: &id017
                        - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m,
                            h, d)'
                          rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        description: How long gpuwarden waits between warning the workload's owner and
                          acting. The default is 10m.
                      allowDataLoss:
                        type: boolean
                        description: Whether gpuwarden may stop a bare pod, or stop or shrink an Interactive
                          workload such as a notebook. Doing so loses what is in its memory. The default
                          is false.
                      allowRedeploy:
                        type: boolean
                        description: Whether gpuwarden may shrink a KServe InferenceService or raise its
                          CPU limit. Either writes an annotation, which makes KServe replace all of the
                          pods unless it is configured to ignore that annotation. The default is false.
                      idle:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id001
                            description: How long all of the workload's GPUs must do nothing before it
                              is Idle. The default is 30m.
                          action:
                            enum: *id002
                            type: string
                            description: What to do with an Idle workload. Ignore sends no warning, Annotate
                              only warns, and Reclaim warns and then stops the workload. The default is
                              Annotate.
                          when:
                            enum: *id003
                            type: string
                            description: When to reclaim an Idle workload. Always does so as soon as its
                              notice ends. OnDemand waits until a pending pod or a queued job could start
                              in its place. The default is Always, or OnDemand for an Interactive workload.
                          allowScaleToZero:
                            type: boolean
                            description: Whether Reclaim may remove the last replica of a Serving workload.
                              gpuwarden cannot wake a server that has none. The default is true if the
                              action is set in a GPUWorkload or an annotation, and false if it comes from
                              a policy.
                          restoreOnLoad:
                            type: boolean
                            description: Whether a Serving workload that was shrunk for being Idle gets
                              its replicas back when requests queue up or its remaining GPUs become busy.
                              The default is true.
                        type: object
                        description: The rule for an Idle workload, which is one whose GPUs all do nothing.
                      deadlocked:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id004
                            description: How long the workload's GPUs must read busy without doing any
                              work before it is Deadlocked. Keep it longer than the job's longest checkpoint.
                              The default is 20m.
                          action:
                            enum: *id005
                            type: string
                            description: What to do with a Deadlocked workload. Ignore sends no warning,
                              and Annotate only warns. After a warning, Restart replaces its pods, and
                              Reclaim stops it. The default is Annotate.
                          maxRestarts:
                            minimum: 0
                            type: integer
                            description: How many times gpuwarden restarts a Deadlocked workload. At the
                              next deadlock it reclaims the workload instead. The default is 3.
                          afterConfirmed:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id006
                            description: A shorter wait that replaces `deadlocked.after` when the node
                              probes find the processes of every pod hung. It applies only if an administrator
                              has set the Helm value probe.inspect.enabled. The default is 3m.
                          afterProgressStops:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id007
                            description: A shorter wait that replaces `deadlocked.after` when the workload's
                              progress counter has stopped and its pods' disk and network are quiet. Do
                              not set it if checkpoints go to NFS, Lustre or other storage that the kubelet's
                              metrics do not show. By default a counter never shortens the wait.
                          allowSingleGPU:
                            type: boolean
                            description: Whether to act on a workload with one GPU when only that GPU's
                              readings show a deadlock. A healthy simulation that fits in the GPU's cache
                              can read the same. The default is false, so such a workload is stopped only
                              if its progress counter has stopped or requests are waiting.
                        type: object
                        description: The rule for a Deadlocked workload, which is one whose GPUs read
                          busy but do no work.
                      starved:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id008
                            description: How long the workload's GPUs must spend most of their time waiting,
                              between bursts of work, before it is Starved. The default is 15m.
                          action:
                            enum: *id009
                            type: string
                            description: What to do with a Starved workload. Ignore sends no warning,
                              and Annotate only warns. Rescale doubles its pods' CPU limit in place, if
                              a lack of CPU is the cause. The default is Annotate.
                        type: object
                        description: The rule for a Starved workload, which is one whose GPUs spend most
                          of their time waiting for input.
                      oversized:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id010
                            description: How long some of the workload's GPUs must do nothing, while others
                              work, before it is Oversized. The default is 1h.
                          action:
                            enum: *id011
                            type: string
                            description: What to do with an Oversized workload. Ignore sends no warning,
                              Annotate only warns, and Rescale removes the idle replicas. The default
                              is Annotate.
                          minReplicas:
                            minimum: 1
                            type: integer
                            description: The fewest replicas that Rescale leaves an Oversized workload.
                              The default is 1.
                          restoreOnLoad:
                            type: boolean
                            description: Whether a Serving workload that was shrunk for being Oversized
                              gets its replicas back when requests queue up or its remaining GPUs become
                              busy. The default is true.
                        type: object
                        description: The rule for an Oversized workload, which is one that uses only some
                          of its GPUs.
                      progress:
                        properties:
                          metric:
                            maxLength: 200
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                            description: The name of a Prometheus metric that the workload's pods export,
                              and that changes while they make progress, such as train_tokens_total. It
                              must be a name, not a PromQL query. vLLM, SGLang, TGI and gpuwarden-client
                              need no setting.
                          unit:
                            enum: *id012
                            type: string
                            description: What `progress.metric` counts. The default is Tokens.
                          queueMetric:
                            maxLength: 200
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                            description: The name of a Prometheus gauge that counts the requests waiting
                              at a Serving workload. vLLM, SGLang and TGI need no setting.
                        type: object
                        description: The workload's own Prometheus metrics. While its progress counter
                          moves, the workload is never Idle or Deadlocked.
                      model:
                        properties:
                          parameters:
                            maximum: 1000000000000000
                            minimum: 1
                            type: integer
                            description: The number of model parameters that a token passes through. For
                              a mixture of experts, count only the active ones. Set either this or `flopsPerUnit`.
                          mode:
                            enum: *id013
                            type: string
                            description: Whether the model is being trained or served. A token costs 6
                              FLOPs for each parameter in Training, and 2 in Inference. The default is
                              Inference for a Serving workload, and Training for any other.
                          precision:
                            enum: *id014
                            type: string
                            description: The number format of the model's matrix products. It selects
                              the GPU's peak FLOP/s, which MFU is measured against. The default is bf16,
                              or fp16 on a GPU with no bf16 figure.
                          layers:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of transformer layers in the model. To count the FLOPs
                              of attention in training, set it together with `heads`, `headDimension`
                              and `sequenceLength`.
                          heads:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of attention heads in each layer. Set it together
                              with `layers`, `headDimension` and `sequenceLength`.
                          headDimension:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The size of one attention head, such as 128. Set it together
                              with `layers`, `heads` and `sequenceLength`.
                          sequenceLength:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of tokens in one training sequence. Set it together
                              with `layers`, `heads` and `headDimension`.
                          flopsPerUnit:
                            minimum: 1
                            type: number
                            x-kubernetes-validations: *id015
                            description: The FLOPs that one token, sample or step of `progress.metric`
                              costs. Set either this or `parameters`. A counter of samples or steps needs
                              this one.
                        type: object
                        description: The size of the model, from which gpuwarden works out MFU (model
                          FLOPs utilization). If a GPUWorkload sets it, the whole of the policy's `model`
                          is ignored.
                        x-kubernetes-validations: &id018
                        - message: give either parameters or flopsPerUnit
                          rule: has(self.parameters) != has(self.flopsPerUnit)
                        - message: give all of layers, heads, headDimension and sequenceLength, or none
                          rule: has(self.layers) == has(self.heads) && has(self.layers) == has(self.headDimension)
                            && has(self.layers) == has(self.sequenceLength)
                    type: object
                    description: The rules for Batch workloads, such as Jobs and bare pods. They override
                      the policy's general rules.
                  serving:
                    properties:
                      startupGrace:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations: *id016
                        description: How long a pod may take to start after it gets its GPUs. gpuwarden
                          takes no action in that time. The default is 15m.
                      notice:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations: *id017
                        description: How long gpuwarden waits between warning the workload's owner and
                          acting. The default is 10m.
                      allowDataLoss:
                        type: boolean
                        description: Whether gpuwarden may stop a bare pod, or stop or shrink an Interactive
                          workload such as a notebook. Doing so loses what is in its memory. The default
                          is false.
                      allowRedeploy:
                        type: boolean
                        description: Whether gpuwarden may shrink a KServe InferenceService or raise its
                          CPU limit. Either writes an annotation, which makes KServe replace all of the
                          pods unless it is configured to ignore that annotation. The default is false.
                      idle:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id001
                            description: How long all of the workload's GPUs must do nothing before it
                              is Idle. The default is 30m.
                          action:
                            enum: *id002
                            type: string
                            description: What to do with an Idle workload. Ignore sends no warning, Annotate
                              only warns, and Reclaim warns and then stops the workload. The default is
                              Annotate.
                          when:
                            enum: *id003
                            type: string
                            description: When to reclaim an Idle workload. Always does so as soon as its
                              notice ends. OnDemand waits until a pending pod or a queued job could start
                              in its place. The default is Always, or OnDemand for an Interactive workload.
                          allowScaleToZero:
                            type: boolean
                            description: Whether Reclaim may remove the last replica of a Serving workload.
                              gpuwarden cannot wake a server that has none. The default is true if the
                              action is set in a GPUWorkload or an annotation, and false if it comes from
                              a policy.
                          restoreOnLoad:
                            type: boolean
                            description: Whether a Serving workload that was shrunk for being Idle gets
                              its replicas back when requests queue up or its remaining GPUs become busy.
                              The default is true.
                        type: object
                        description: The rule for an Idle workload, which is one whose GPUs all do nothing.
                      deadlocked:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id004
                            description: How long the workload's GPUs must read busy without doing any
                              work before it is Deadlocked. Keep it longer than the job's longest checkpoint.
                              The default is 20m.
                          action:
                            enum: *id005
                            type: string
                            description: What to do with a Deadlocked workload. Ignore sends no warning,
                              and Annotate only warns. After a warning, Restart replaces its pods, and
                              Reclaim stops it. The default is Annotate.
                          maxRestarts:
                            minimum: 0
                            type: integer
                            description: How many times gpuwarden restarts a Deadlocked workload. At the
                              next deadlock it reclaims the workload instead. The default is 3.
                          afterConfirmed:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id006
                            description: A shorter wait that replaces `deadlocked.after` when the node
                              probes find the processes of every pod hung. It applies only if an administrator
                              has set the Helm value probe.inspect.enabled. The default is 3m.
                          afterProgressStops:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id007
                            description: A shorter wait that replaces `deadlocked.after` when the workload's
                              progress counter has stopped and its pods' disk and network are quiet. Do
                              not set it if checkpoints go to NFS, Lustre or other storage that the kubelet's
                              metrics do not show. By default a counter never shortens the wait.
                          allowSingleGPU:
                            type: boolean
                            description: Whether to act on a workload with one GPU when only that GPU's
                              readings show a deadlock. A healthy simulation that fits in the GPU's cache
                              can read the same. The default is false, so such a workload is stopped only
                              if its progress counter has stopped or requests are waiting.
                        type: object
                        description: The rule for a Deadlocked workload, which is one whose GPUs read
                          busy but do no work.
                      starved:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id008
                            description: How long the workload's GPUs must spend most of their time waiting,
                              between bursts of work, before it is Starved. The default is 15m.
                          action:
                            enum: *id009
                            type: string
                            description: What to do with a Starved workload. Ignore sends no warning,
                              and Annotate only warns. Rescale doubles its pods' CPU limit in place, if
                              a lack of CPU is the cause. The default is Annotate.
                        type: object
                        description: The rule for a Starved workload, which is one whose GPUs spend most
                          of their time waiting for input.
                      oversized:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id010
                            description: How long some of the workload's GPUs must do nothing, while others
                              work, before it is Oversized. The default is 1h.
                          action:
                            enum: *id011
                            type: string
                            description: What to do with an Oversized workload. Ignore sends no warning,
                              Annotate only warns, and Rescale removes the idle replicas. The default
                              is Annotate.
                          minReplicas:
                            minimum: 1
                            type: integer
                            description: The fewest replicas that Rescale leaves an Oversized workload.
                              The default is 1.
                          restoreOnLoad:
                            type: boolean
                            description: Whether a Serving workload that was shrunk for being Oversized
                              gets its replicas back when requests queue up or its remaining GPUs become
                              busy. The default is true.
                        type: object
                        description: The rule for an Oversized workload, which is one that uses only some
                          of its GPUs.
                      progress:
                        properties:
                          metric:
                            maxLength: 200
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                            description: The name of a Prometheus metric that the workload's pods export,
                              and that changes while they make progress, such as train_tokens_total. It
                              must be a name, not a PromQL query. vLLM, SGLang, TGI and gpuwarden-client
                              need no setting.
                          unit:
                            enum: *id012
                            type: string
                            description: What `progress.metric` counts. The default is Tokens.
                          queueMetric:
                            maxLength: 200
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                            description: The name of a Prometheus gauge that counts the requests waiting
                              at a Serving workload. vLLM, SGLang and TGI need no setting.
                        type: object
                        description: The workload's own Prometheus metrics. While its progress counter
                          moves, the workload is never Idle or Deadlocked.
                      model:
                        properties:
                          parameters:
                            maximum: 1000000000000000
                            minimum: 1
                            type: integer
                            description: The number of model parameters that a token passes through. For
                              a mixture of experts, count only the active ones. Set either this or `flopsPerUnit`.
                          mode:
                            enum: *id013
                            type: string
                            description: Whether the model is being trained or served. A token costs 6
                              FLOPs for each parameter in Training, and 2 in Inference. The default is
                              Inference for a Serving workload, and Training for any other.
                          precision:
                            enum: *id014
                            type: string
                            description: The number format of the model's matrix products. It selects
                              the GPU's peak FLOP/s, which MFU is measured against. The default is bf16,
                              or fp16 on a GPU with no bf16 figure.
                          layers:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of transformer layers in the model. To count the FLOPs
                              of attention in training, set it together with `heads`, `headDimension`
                              and `sequenceLength`.
                          heads:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of attention heads in each layer. Set it together
                              with `layers`, `headDimension` and `sequenceLength`.
                          headDimension:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The size of one attention head, such as 128. Set it together
                              with `layers`, `heads` and `sequenceLength`.
                          sequenceLength:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of tokens in one training sequence. Set it together
                              with `layers`, `heads` and `headDimension`.
                          flopsPerUnit:
                            minimum: 1
                            type: number
                            x-kubernetes-validations: *id015
                            description: The FLOPs that one token, sample or step of `progress.metric`
                              costs. Set either this or `parameters`. A counter of samples or steps needs
                              this one.
                        type: object
                        description: The size of the model, from which gpuwarden works out MFU (model
                          FLOPs utilization). If a GPUWorkload sets it, the whole of the policy's `model`
                          is ignored.
                        x-kubernetes-validations: *id018
                    type: object
                    description: The rules for Serving workloads, such as Deployments. They override the
                      policy's general rules.
                  interactive:
                    properties:
                      startupGrace:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations: *id016
                        description: How long a pod may take to start after it gets its GPUs. gpuwarden
                          takes no action in that time. The default is 15m.
                      notice:
                        maxLength: 32
                        type: string
                        x-kubernetes-validations: *id017
                        description: How long gpuwarden waits between warning the workload's owner and
                          acting. The default is 10m.
                      allowDataLoss:
                        type: boolean
                        description: Whether gpuwarden may stop a bare pod, or stop or shrink an Interactive
                          workload such as a notebook. Doing so loses what is in its memory. The default
                          is false.
                      allowRedeploy:
                        type: boolean
                        description: Whether gpuwarden may shrink a KServe InferenceService or raise its
                          CPU limit. Either writes an annotation, which makes KServe replace all of the
                          pods unless it is configured to ignore that annotation. The default is false.
                      idle:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id001
                            description: How long all of the workload's GPUs must do nothing before it
                              is Idle. The default is 30m.
                          action:
                            enum: *id002
                            type: string
                            description: What to do with an Idle workload. Ignore sends no warning, Annotate
                              only warns, and Reclaim warns and then stops the workload. The default is
                              Annotate.
                          when:
                            enum: *id003
                            type: string
                            description: When to reclaim an Idle workload. Always does so as soon as its
                              notice ends. OnDemand waits until a pending pod or a queued job could start
                              in its place. The default is Always, or OnDemand for an Interactive workload.
                          allowScaleToZero:
                            type: boolean
                            description: Whether Reclaim may remove the last replica of a Serving workload.
                              gpuwarden cannot wake a server that has none. The default is true if the
                              action is set in a GPUWorkload or an annotation, and false if it comes from
                              a policy.
                          restoreOnLoad:
                            type: boolean
                            description: Whether a Serving workload that was shrunk for being Idle gets
                              its replicas back when requests queue up or its remaining GPUs become busy.
                              The default is true.
                        type: object
                        description: The rule for an Idle workload, which is one whose GPUs all do nothing.
                      deadlocked:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id004
                            description: How long the workload's GPUs must read busy without doing any
                              work before it is Deadlocked. Keep it longer than the job's longest checkpoint.
                              The default is 20m.
                          action:
                            enum: *id005
                            type: string
                            description: What to do with a Deadlocked workload. Ignore sends no warning,
                              and Annotate only warns. After a warning, Restart replaces its pods, and
                              Reclaim stops it. The default is Annotate.
                          maxRestarts:
                            minimum: 0
                            type: integer
                            description: How many times gpuwarden restarts a Deadlocked workload. At the
                              next deadlock it reclaims the workload instead. The default is 3.
                          afterConfirmed:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id006
                            description: A shorter wait that replaces `deadlocked.after` when the node
                              probes find the processes of every pod hung. It applies only if an administrator
                              has set the Helm value probe.inspect.enabled. The default is 3m.
                          afterProgressStops:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id007
                            description: A shorter wait that replaces `deadlocked.after` when the workload's
                              progress counter has stopped and its pods' disk and network are quiet. Do
                              not set it if checkpoints go to NFS, Lustre or other storage that the kubelet's
                              metrics do not show. By default a counter never shortens the wait.
                          allowSingleGPU:
                            type: boolean
                            description: Whether to act on a workload with one GPU when only that GPU's
                              readings show a deadlock. A healthy simulation that fits in the GPU's cache
                              can read the same. The default is false, so such a workload is stopped only
                              if its progress counter has stopped or requests are waiting.
                        type: object
                        description: The rule for a Deadlocked workload, which is one whose GPUs read
                          busy but do no work.
                      starved:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id008
                            description: How long the workload's GPUs must spend most of their time waiting,
                              between bursts of work, before it is Starved. The default is 15m.
                          action:
                            enum: *id009
                            type: string
                            description: What to do with a Starved workload. Ignore sends no warning,
                              and Annotate only warns. Rescale doubles its pods' CPU limit in place, if
                              a lack of CPU is the cause. The default is Annotate.
                        type: object
                        description: The rule for a Starved workload, which is one whose GPUs spend most
                          of their time waiting for input.
                      oversized:
                        properties:
                          after:
                            maxLength: 32
                            type: string
                            x-kubernetes-validations: *id010
                            description: How long some of the workload's GPUs must do nothing, while others
                              work, before it is Oversized. The default is 1h.
                          action:
                            enum: *id011
                            type: string
                            description: What to do with an Oversized workload. Ignore sends no warning,
                              Annotate only warns, and Rescale removes the idle replicas. The default
                              is Annotate.
                          minReplicas:
                            minimum: 1
                            type: integer
                            description: The fewest replicas that Rescale leaves an Oversized workload.
                              The default is 1.
                          restoreOnLoad:
                            type: boolean
                            description: Whether a Serving workload that was shrunk for being Oversized
                              gets its replicas back when requests queue up or its remaining GPUs become
                              busy. The default is true.
                        type: object
                        description: The rule for an Oversized workload, which is one that uses only some
                          of its GPUs.
                      progress:
                        properties:
                          metric:
                            maxLength: 200
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                            description: The name of a Prometheus metric that the workload's pods export,
                              and that changes while they make progress, such as train_tokens_total. It
                              must be a name, not a PromQL query. vLLM, SGLang, TGI and gpuwarden-client
                              need no setting.
                          unit:
                            enum: *id012
                            type: string
                            description: What `progress.metric` counts. The default is Tokens.
                          queueMetric:
                            maxLength: 200
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                            description: The name of a Prometheus gauge that counts the requests waiting
                              at a Serving workload. vLLM, SGLang and TGI need no setting.
                        type: object
                        description: The workload's own Prometheus metrics. While its progress counter
                          moves, the workload is never Idle or Deadlocked.
                      model:
                        properties:
                          parameters:
                            maximum: 1000000000000000
                            minimum: 1
                            type: integer
                            description: The number of model parameters that a token passes through. For
                              a mixture of experts, count only the active ones. Set either this or `flopsPerUnit`.
                          mode:
                            enum: *id013
                            type: string
                            description: Whether the model is being trained or served. A token costs 6
                              FLOPs for each parameter in Training, and 2 in Inference. The default is
                              Inference for a Serving workload, and Training for any other.
                          precision:
                            enum: *id014
                            type: string
                            description: The number format of the model's matrix products. It selects
                              the GPU's peak FLOP/s, which MFU is measured against. The default is bf16,
                              or fp16 on a GPU with no bf16 figure.
                          layers:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of transformer layers in the model. To count the FLOPs
                              of attention in training, set it together with `heads`, `headDimension`
                              and `sequenceLength`.
                          heads:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of attention heads in each layer. Set it together
                              with `layers`, `headDimension` and `sequenceLength`.
                          headDimension:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The size of one attention head, such as 128. Set it together
                              with `layers`, `heads` and `sequenceLength`.
                          sequenceLength:
                            maximum: 1000000000
                            minimum: 1
                            type: integer
                            description: The number of tokens in one training sequence. Set it together
                              with `layers`, `heads` and `headDimension`.
                          flopsPerUnit:
                            minimum: 1
                            type: number
                            x-kubernetes-validations: *id015
                            description: The FLOPs that one token, sample or step of `progress.metric`
                              costs. Set either this or `parameters`. A counter of samples or steps needs
                              this one.
                        type: object
                        description: The size of the model, from which gpuwarden works out MFU (model
                          FLOPs utilization). If a GPUWorkload sets it, the whole of the policy's `model`
                          is ignored.
                        x-kubernetes-validations: *id018
                    type: object
                    description: The rules for Interactive workloads, such as notebooks. They override
                      the policy's general rules.
                type: object
                description: 'Rules for one class of workload: Batch, Serving or Interactive. Each class
                  takes every rule field except `class`, and overrides the policy''s general rules field
                  by field.'
              namespaceSelector:
                properties:
                  matchLabels:
                    additionalProperties: &id019
                      type: string
                    type: object
                    description: Labels that an object must all have, with these values, to be selected.
                  matchExpressions:
                    items:
                      properties:
                        key:
                          description: The name of the label to test.
                          maxLength: 317
                          type: string
                        operator:
                          description: How to test the label. In and NotIn compare it with `values`. Exists
                            and DoesNotExist test only whether it is present.
                          enum: &id020
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 1000
                          type: array
                          description: The values to compare the label with. In and NotIn need at least
                            one, and the other operators take none.
                      required: &id021
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations: &id022
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                          > 0)
                    maxItems: 64
                    type: array
                    description: Tests of labels that an object must all pass to be selected.
                type: object
                description: Selects the namespaces that the policy covers, by their labels. If it is
                  not set, the policy covers all namespaces.
              workloadSelector:
                properties:
                  matchLabels:
                    additionalProperties: *id019
                    type: object
                    description: Labels that an object must all have, with these values, to be selected.
                  matchExpressions:
                    items:
                      properties:
                        key:
                          description: The name of the label to test.
                          maxLength: 317
                          type: string
                        operator:
                          description: How to test the label. In and NotIn compare it with `values`. Exists
                            and DoesNotExist test only whether it is present.
                          enum: *id020
                          type: string
                        values:
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 1000
                          type: array
                          description: The values to compare the label with. In and NotIn need at least
                            one, and the other operators take none.
                      required: *id021
                      type: object
                      x-kubernetes-validations: *id022
                    maxItems: 64
                    type: array
                    description: Tests of labels that an object must all pass to be selected.
                type: object
                description: Selects the workloads that the policy covers, by the labels of the Job, Deployment
                  or other top owner, and not those of its pods. If it is not set, the policy covers all
                  workloads.
              priority:
                type: integer
                description: Decides between policies that match the same workload. The highest priority
                  wins, and in a tie the first name in alphabetical order does. The default is 0.
              dryRun:
                type: boolean
                description: Set it to true to try the policy out. Its workloads are judged and get warning
                  Events, but none is changed, whatever its own rules say.
              limits:
                properties:
                  allowOptOut:
                    type: boolean
                    description: Whether a workload's owner may choose rules that weaken the policy's
                      action. If it is false, such rules are overruled. The default is true.
                  maxTimeToAction:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d), above zero'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                        && self.matches('[1-9]')
                    description: The most that `startupGrace`, a rule's `after` and `notice` may add up
                      to. Longer values are shortened to fit. By default there is no limit.
                  maxSnooze:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d)'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                    description: The longest time for which one workload may be snoozed, with all of its
                      snoozes added up. By default there is no limit.
                  maxBusy:
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h,
                        d)'
                      rule: self.matches('^(?:0|(?:([0-9]{1,6}(?:[.][0-9]{1,6})?)(d|h|ms|m|s|us|ns))+)$')
                    description: How long a job may stop its Idle and Deadlocked timers by reporting `gpuwarden_job_busy`,
                      counted from when its GPUs last worked. The default is 1h. It is never more than
                      half of `maxTimeToAction`.
                  maxCPU:
                    anyOf:
                    - type: integer
                    - type: string
                    maximum: 999999
                    minimum: 0
                    pattern: ^([0-9]{1,6}([.][0-9]{1,3})?|[0-9]{1,9}m)$
                    x-kubernetes-int-or-string: true
                    description: The highest CPU limit that the Rescale action gives a container, such
                      as 32 or 1500m. The default is the operator's --max-cpu.
                  progressMetrics:
                    items:
                      maxLength: 200
                      pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                      type: string
                    maxItems: 256
                    type: array
                    description: The only metric names that a workload's owner may set under `progress`,
                      and the only counters of gpuwarden-client that count as progress. If it is not set,
                      any name is allowed, or none if `allowOptOut` is false.
                type: object
                description: Limits on what workloads' owners may set. They bind every GPUWorkload and
                  rule annotation in the policy's namespaces, whatever `workloadSelector` says.
            type: object
          status:
            description: Whether the policy is valid, and how many workloads take their rules from it.
            properties:
              workloads:
                type: integer
                description: The number of workloads that take their rules from this policy. It is not
                  kept if several Helm releases divide the cluster.
              conditions:
                description: The policy's conditions. Valid says whether the operator can use the policy.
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
