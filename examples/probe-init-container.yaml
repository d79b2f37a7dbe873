# A Job that checks its GPUs before it trains on them. If one fails, or cannot be checked, so does
# the pod, and the init container's log says why. It meets the `restricted` Pod Security level.
apiVersion: batch/v1
kind: Job
metadata: {name: checked}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: gpuwarden-probe
          # Built from probes/Dockerfile. Put your registry in front.
          image: gpuwarden-probe:0.2.0
          args: [check, --expect-gpus=2]
          # The same number as below. The kubelet hands these GPUs on, so the pod holds two in all.
          resources: {limits: {nvidia.com/gpu: 2}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "86400"]
          resources: {limits: {nvidia.com/gpu: 2}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: gpuwarden.io/v1alpha1
kind: GPUWorkload
metadata: {name: checked}
spec:
  targetRef: {apiVersion: batch/v1, kind: Job, name: checked}
