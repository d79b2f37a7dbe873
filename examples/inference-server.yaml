# A server with every action switched on, at the built-in times.
apiVersion: apps/v1
kind: Deployment
metadata: {name: llm}
spec:
  replicas: 2
  selector: {matchLabels: {app: llm}}
  template:
    metadata:
      labels: {app: llm}
      annotations:
        sandbox.gpuwarden.io/behavior: serving | idle
    spec:
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "86400"]
          resources: {limits: {nvidia.com/gpu: 1, cpu: 4}}
---
apiVersion: gpuwarden.io/v1alpha1
kind: GPUWorkload
metadata: {name: llm}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: llm}
  idle: {action: Reclaim, allowScaleToZero: false}
  deadlocked: {action: Restart}
  starved: {action: Rescale}
  oversized: {action: Rescale, minReplicas: 1}
