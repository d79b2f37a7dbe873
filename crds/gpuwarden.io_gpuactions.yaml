# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpuactions.gpuwarden.io
spec:
  group: gpuwarden.io
  scope: Namespaced
  names:
    kind: GPUAction
    plural: gpuactions
    singular: gpuaction
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Target
      type: string
      jsonPath: .spec.target
      priority: 0
    - name: Action
      type: string
      jsonPath: .spec.action
      priority: 0
    - name: Verdict
      type: string
      jsonPath: .spec.verdict
      priority: 0
    - name: GPUs
      type: integer
      jsonPath: .spec.gpus
      priority: 0
    - name: Outcome
      type: string
      jsonPath: .spec.outcome
      priority: 0
    - name: Age
      type: date
      jsonPath: .spec.time
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: A GPUAction records one action that gpuwarden took. Only the operator writes it,
          and it is kept for 14 days. `gpuwarden history` lists these records.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What gpuwarden did to which workload, why, and how the action stands.
            properties:
              time:
                description: When gpuwarden took the action.
                format: date-time
                type: string
              target:
                description: The workload that the action was taken on, as KIND/NAME, such as Job/train.
                type: string
              targetUID:
                description: The UID of the workload that the action was taken on.
                type: string
              action:
                enum:
                - Ignore
                - Annotate
                - Reclaim
                - Rescale
                - Restart
                type: string
                description: The action that was taken. Reclaim stops the workload, Rescale removes idle
                  pods or raises its CPU limit, and Restart replaces its pods.
              verdict:
                enum:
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
                description: The verdict that led to the action.
              reason:
                type: string
                description: The cause of the verdict that led to the action, such as NoActivity.
              change:
                description: The change that gpuwarden made to the workload, such as the field that it
                  set.
                type: string
              gpus:
                description: The number of GPUs that the action set out to free. It is 0 for a Restart
                  or a higher CPU limit, because the workload keeps its GPUs.
                type: integer
              policy:
                type: string
                description: The name of the GPUPolicy that gave the workload its rules.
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
                description: How the action stands. Stuck means that the pods did not go or come back
                  in time. Restored means that the action was undone, and Reverted that a GitOps tool
                  undid it. Expired means that the pods that got more CPU have gone, and DryRun that nothing
                  was changed.
              completedAt:
                format: date-time
                type: string
                description: When the operator saw that the action was complete. The GPUs count as freed
                  from this time.
              restoredAt:
                format: date-time
                type: string
                description: When the operator saw that the action had been undone.
              endedAt:
                format: date-time
                type: string
                description: When the operator saw that the workload, or the record of how to undo the
                  action, had been deleted.
              evidence:
                properties:
                  message:
                    description: The finding that led to the action, as a sentence.
                    type: string
                  gpus:
                    description: The last readings of up to four GPUs. GPUs that the verdict points at
                      come first.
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
                  logs:
                    description: The ends of up to two containers' logs. Suspect pods come first.
                    items:
                      properties:
                        container:
                          description: The pod and container that the log came from, as POD_CONTAINER.
                          type: string
                        text:
                          description: The last 2 KiB of the container's log.
                          type: string
                      required:
                      - container
                      - text
                      type: object
                    type: array
                required:
                - message
                type: object
                description: An excerpt of the readings and logs from before the action. The full evidence
                  is in a ConfigMap that is deleted with the workload.
            required:
            - time
            - target
            - targetUID
            - action
            - verdict
            - change
            - outcome
            type: object
