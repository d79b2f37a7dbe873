# A Job that carries its own rules, so it needs no GPUWorkload and no fixed name. Submit it with
# `kubectl create -f`. The timers are cut to seconds, and the sandbox annotation scripts the
# simulated pod; a real cluster ignores it.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: sweep-
  annotations:
    gpuwarden.io/startupGrace: 10s
    gpuwarden.io/notice: 30s
    gpuwarden.io/idle.after: 20s
    gpuwarden.io/idle.action: Reclaim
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
