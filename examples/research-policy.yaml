# Reclaims idle GPUs in every namespace labelled team=research, but only when a waiting pod needs
# them. Tenants may lengthen the timers and snooze, within bounds, and may not opt out.
apiVersion: gpuwarden.io/v1alpha1
kind: GPUPolicy
metadata: {name: research}
spec:
  namespaceSelector: {matchLabels: {team: research}}
  priority: 10
  idle: {after: 1h, action: Reclaim, when: OnDemand}
  deadlocked: {action: Restart}
  limits:
    allowOptOut: false
    maxTimeToAction: 24h
    maxSnooze: 72h
    maxCPU: "32"
    progressMetrics: [train_tokens_total]
