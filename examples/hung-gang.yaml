# A gang: one Job whose four pods train together, one rank in each. After 20 seconds rank 2 stops,
# and the other three spin while they wait for it. gpuwarden restarts all four, and they work again.
# The timers are cut to seconds. The sandbox annotations script the simulated pods; a real cluster
# ignores them, so there the pods only sleep, and are Idle.
apiVersion: batch/v1
kind: Job
metadata: {name: ddp}
spec:
  # Each pod's index is its rank.
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      annotations:
        sandbox.gpuwarden.io/behavior: >-
          working 20s, spinning | working 20s, spinning | working 20s, idle | working 20s, spinning
        sandbox.gpuwarden.io/behavior-after-restart: working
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
metadata: {name: ddp}
spec:
  targetRef: {apiVersion: batch/v1, kind: Job, name: ddp}
  startupGrace: 10s
  notice: 30s
  # For a real job, set `after` above the time of its longest checkpoint.
  deadlocked: {after: 30s, action: Restart, maxRestarts: 2}
