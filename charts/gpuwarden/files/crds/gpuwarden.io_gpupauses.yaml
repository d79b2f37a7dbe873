# Generated from the models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupauses.gpuwarden.io
spec:
  group: gpuwarden.io
  scope: Cluster
  names:
    kind: GPUPause
    plural: gpupauses
    singular: gpupause
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Namespace
      type: string
      jsonPath: .spec.namespace
      priority: 0
    - name: Until
      type: string
      jsonPath: .spec.until
      priority: 0
    - name: Reason
      type: string
      jsonPath: .spec.reason
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: A GPUPause keeps gpuwarden from taking any action in one namespace, or in all. `gpuwarden
          pause` creates one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Where actions are paused, for how long, and why.
            properties:
              namespace:
                maxLength: 63
                minLength: 1
                type: string
                description: The namespace in which gpuwarden takes no action. If it is not set, the pause
                  covers all namespaces.
              until:
                format: date-time
                type: string
                description: When the pause ends. Each held action then gets a new warning and a full
                  notice period. If it is not set, the pause lasts until someone ends it.
              reason:
                maxLength: 200
                type: string
                description: Why actions are paused. The owners of the affected workloads see this text.
            type: object
