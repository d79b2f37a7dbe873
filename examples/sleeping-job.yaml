# The quick start's Job. It holds one GPU and never uses it, and its timers are cut to minutes.
# The sandbox annotation has the simulated pod do the same; a real cluster ignores it.
apiVersion: batch/v1
kind: Job
metadata:
  name: sleeper
  annotations:
    gpuwarden.io/startupGrace: 1m
    gpuwarden.io/idle.after: 2m
    gpuwarden.io/notice: 1m
spec:
  template:
    metadata:
      annotations:
        sandbox.gpuwarden.io/behavior: idle
    spec:
      restartPolicy: Never
      # `sleep` ignores SIGTERM as a container's first process.
      terminationGracePeriodSeconds: 1
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "86400"]
          resources: {limits: {nvidia.com/gpu: 1}}
