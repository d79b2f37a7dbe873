# The source of gpuwarden/values.schema.json. generate.py closes each object that lists its
# properties, and adds the fields of a GPUPolicy to `policy`.
definitions:
  - &text {type: string}
  - &flag {type: boolean}
  - &duration
    type: string
    pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
    # Longer than zero.
    allOf: [{pattern: '[1-9]'}]
  - &texts {type: array, items: *text}
  - &labels {type: object, additionalProperties: *text}
  - &objects {type: array, items: {type: object}}
  - &secret {properties: {name: *text, key: {type: string, minLength: 1}}}
  - &switch {properties: {enabled: *flag}}
  - &monitor {properties: {enabled: *flag, labels: *labels}}
  - &image
    properties:
      repository: {type: string, minLength: 1}
      tag: *text
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  - &pullSecrets {type: array, items: {properties: {name: *text}}}
  - &model {pattern: '^[^=:\n]*[^=:\s][^=:\n]*$'}
  # --set gives a fraction as a string.
  - &price {type: [number, string], minimum: 0, pattern: '^[0-9]+(\.[0-9]+)?$'}
  - &peak {type: [number, string], exclusiveMinimum: 0, pattern: '^([1-9][0-9]*(\.[0-9]+)?|0\.[0-9]*[1-9]0*)$'}
  # These go into a selector's text, where a comma or a bracket would change its meaning.
  - &labelKey {type: string, pattern: '^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$'}
  - &labelValue {type: string, pattern: '^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$'}
  - &optionalName {type: string, maxLength: 63, pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'}
  - &name {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
  - &resources {properties: {requests: {type: object}, limits: {type: object}}}

properties:
  # Helm passes this to a chart that is another's dependency.
  global: {type: object}
  image: *image
  imagePullSecrets: *pullSecrets
  policy:
    properties: {enabled: *flag, excludedNamespaces: *texts}
  shard:
    properties:
      name: *optionalName
      namespaceSelector: &selector
        properties:
          matchLabels: {type: object, propertyNames: *labelKey, additionalProperties: *labelValue}
          matchExpressions:
            type: array
            items:
              required: [key, operator]
              properties:
                key: *labelKey
                operator: {enum: [In, NotIn, Exists, DoesNotExist]}
                values: {type: array, items: *labelValue}
  # templates/custom-kinds-check.yaml checks the rest, where it can give the reason in words.
  customKinds:
    type: array
    items:
      required: [apiVersion, kind]
      properties:
        apiVersion: *text
        kind: *text
        plural: *text
        class: {enum: [Batch, Serving, Interactive]}
        suspend:
          properties:
            field: *text
            annotation: *text
            value: {type: [boolean, string]}
            resumeValue: {type: [boolean, string]}
        scale: {required: [field], properties: {field: *text}}
        finishedConditions: *texts
        copiesAnnotations: *flag
  dryRun: *flag
  interval: *duration
  budget:
    properties:
      actions: {type: integer, minimum: 0, maximum: 1000}
      window: *duration
  maxCPU: {type: integer, minimum: 1}
  logFormat: {enum: [json, text]}
  prices: {type: object, propertyNames: *model, additionalProperties: *price}
  currency: {type: string, minLength: 1}
  peaks:
    type: object
    propertyNames: *model
    additionalProperties:
      type: object
      propertyNames: {enum: [fp64, fp32, tf32, fp16, bf16, fp8, fp4, int8]}
      additionalProperties: *peak
  prometheus:
    properties:
      url: {type: string, pattern: '^(https?://.+)?$'}
      timeout: *duration
      lag: {anyOf: [*duration, {const: ""}]}
      labels: *labels
      headers: {type: object, additionalProperties: {type: [string, integer]}}
      auth: {enum: ["", google, aws, azure]}
      serviceAccountToken: *flag
      clusterRole: *text
      tokenSecret: *secret
      username: *text
      passwordSecret: *secret
      caSecret: *secret
      caConfigMap: *secret
      clientCertSecret: {properties: {name: *text}}
  notifications:
    properties:
      routes:
        type: array
        items:
          properties:
            name: *name
            namespaces: *texts
            namespaceSelector: *selector
            events:
              type: array
              items:
                enum: [
                  Idle, Deadlocked, Starved, Oversized,
                  Held, Unknown, NodeCheck, RulesOverruled, SnoozeUnreadable, NotResumed,
                  LongHostWork,
                  InvalidAnnotation,
                  Acting, Reclaimed, Rescaled, Restarted, Stuck, Restored, Reverted, Expired,
                ]
            mention: *labelKey
            requireDelivery: *flag
            minInterval: *duration
            digest:
              required: [at]
              properties:
                at: {type: string, pattern: '^([01]?[0-9]|2[0-3]):[0-5][0-9]$'}
                timeZone: {type: string, minLength: 1}
            format: {enum: [Json, Slack]}
            url: {type: string, pattern: '^https?://.+$'}
            urlSecret: {<<: *secret, required: [name, key]}
  # templates/weekly-report.yaml checks the routes' names, where it can list the right ones.
  weeklyReport:
    properties:
      enabled: *flag
      routes: {type: array, items: *text, uniqueItems: true}
      schedule: {type: string, pattern: '^(@[a-z]+|\S+( +\S+){4})$'}
      timeZone: {type: string, minLength: 1}
      extraArgs: *texts
      groupBy: {type: string, pattern: '^(((namespace|workload):)?([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$'}
      serviceAccount: {properties: {annotations: *labels}}
      resources: *resources
  crds: *switch
  admissionPolicy: *switch
  rbac: {properties: {aggregate: *flag}}
  serviceAccount: {properties: {annotations: *labels}}
  serviceMonitor: *monitor
  prometheusRule: *monitor
  clientMonitor: *monitor
  dashboard:
    properties: {enabled: *flag, namespace: *text, labels: *labels, annotations: *labels}
  networkPolicy:
    properties: {enabled: *flag, from: *objects, egress: *objects}
  replicas: {type: integer, minimum: 0}
  resources: *resources
  priorityClassName: *text
  nodeSelector: *labels
  tolerations: *objects
  affinity: {type: object}
  podLabels: *labels
  podAnnotations: *labels
  probe:
    properties:
      enabled: *flag
      image: *image
      imagePullSecrets: *pullSecrets
      namespace:
        properties:
          name: *optionalName
          create: *flag
      interval: *duration
      timeout: *duration
      heartbeat: *duration
      silentAfter: *duration
      expectGPUs: {type: integer, minimum: 0}
      cuda: {properties: {enabled: *flag, interval: *duration}}
      taint:
        properties:
          enabled: *flag
          maxNodes: {type: [integer, string], minimum: 1, pattern: '^([1-9][0-9]*|([1-9][0-9]?|100)%)$'}
      # templates/probe/daemonset.yaml keeps `window` from 1s to 1h. No pattern can add up 59m61s.
      inspect: {properties: {enabled: *flag, window: *duration, ras: *flag}}
      podResourcesDir: {type: string, pattern: '^(/.+)?$'}
      runtimeClassName: *text
      privileged: *flag
      securityContextConstraints: *text
      pauseForDriverUpgrades: *flag
      env: *labels
      volumes: *objects
      volumeMounts: *objects
      resources: *resources
      priorityClassName: *text
      nodeSelector: *labels
      tolerations: *objects
      affinity: {type: object}
      podLabels: *labels
      podAnnotations: *labels
