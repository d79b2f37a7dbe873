# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpuinspections.gpuwarden.io
spec:
  group: gpuwarden.io
  scope: Namespaced
  names:
    kind: GPUInspection
    plural: gpuinspections
    singular: gpuinspection
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pod
      type: string
      jsonPath: .spec.pod
      priority: 0
    - name: Node
      type: string
      jsonPath: .spec.node
      priority: 0
    - name: State
      type: string
      jsonPath: .status.state
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: A GPUInspection asks the node probe to inspect the processes of one pod. Only the
          operator writes its spec, and only the probe on the pod's node writes its status.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The pod that the probe is asked to inspect.
            properties:
              workload:
                description: The name of the GPUWorkload that watches the pod.
                type: string
              pod:
                description: The name of the pod to inspect. It must be in the same namespace as this
                  GPUInspection.
                type: string
              podUID:
                description: The UID of the pod to inspect.
                type: string
              node:
                description: The node that the pod runs on. Only the probe on that node may write the
                  status.
                type: string
              continuous:
                description: If true, the probe inspects the pod again and again. The operator sets this
                  while none of the workload's GPUs works.
                type: boolean
              request:
                description: An ID for a one-off request. Each new value makes the probe inspect the pod
                  once, and also find where the job's CPU time goes.
                type: string
            required:
            - workload
            - pod
            - podUID
            - node
            type: object
          status:
            description: What the probe saw in the pod's processes.
            properties:
              at:
                description: When the latest inspection ended. While the result stays the same, the probe
                  updates this only at each heartbeat.
                format: date-time
                type: string
              request:
                description: The latest value of `spec.request` that the probe has answered.
                type: string
              state:
                enum: &id001
                - progressing
                - hung
                - unknown
                type: string
                description: Whether the pod's processes are progressing or hung, or unknown if the probe
                  cannot tell.
              reason:
                description: The cause of the state as one CamelCase word, such as Deadlock or FileIO.
                type: string
              message:
                description: What the probe saw in the pod's processes, as a sentence.
                type: string
              worldSize:
                type: integer
                description: The number of ranks in the whole job, if the processes' environment variables
                  give it.
              groups:
                description: The pod's ranks, with those that have the same stack in one group.
                items:
                  properties:
                    pids:
                      description: The IDs, on the node, of the processes that have this stack.
                      items:
                        type: integer
                      type: array
                    ranks:
                      description: The ranks of the processes in this group, if their environment variables
                        give them.
                      items:
                        type: integer
                      type: array
                    state:
                      enum: *id001
                      type: string
                      description: Whether the processes in this group are progressing or hung, or unknown
                        if the probe cannot tell.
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
                      description: The kind of wait in which the processes in this group are blocked.
                    call:
                      type: string
                      description: The library call in which the processes wait, such as all_reduce.
                    activity:
                      type: string
                      description: The sign of progress that the processes show, such as the rate at which
                        they write files.
                    frame:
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
                      required: &id002
                      - file
                      - line
                      - function
                      type: object
                      description: The innermost stack frame that is in the job's own code and not in
                        a library.
                    stack:
                      description: The Python stack of the main thread, with the innermost frame first.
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
                        required: *id002
                        type: object
                      type: array
                    suspect:
                      description: True if this group stands out among the pod's ranks as the one that
                        the others may be waiting for.
                      type: boolean
                    behind:
                      description: The ranks that NCCL reports as lagging behind the others, or as missing.
                      items:
                        type: integer
                      type: array
                  required:
                  - pids
                  - state
                  type: object
                type: array
              hotspots:
                description: The lines of code that used the most CPU time, in the inspection that answered
                  `spec.request`.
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
                      description: The share of the job's CPU time that was spent on this line, from 0
                        to 1.
                      type: number
                  required:
                  - file
                  - line
                  - function
                  - share
                  type: object
                type: array
            required:
            - at
            - state
            - reason
            - message
            type: object
