# A Job that trains for 20 seconds and then sits on its GPUs. The timers are cut to seconds, and
# the sandbox annotation scripts the simulated pod; a real cluster ignores it.
apiVersion: batch/v1
kind: Job
metadata: {name: finetune}
spec:
  template:
    metadata:
      annotations:
        sandbox.gpuwarden.io/behavior: working 20s, idle
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "86400"]
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: gpuwarden.io/v1alpha1
kind: GPUWorkload
metadata: {name: finetune}
spec:
  targetRef: {apiVersion: batch/v1, kind: Job, name: finetune}
  startupGrace: 10s
  notice: 30s
  idle: {after: 20s, action: Reclaim}
