"""The operator's own metrics."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from gpuwarden.api.status import HistoryEntry, NodeHealth, WorkloadStatus
from gpuwarden.api.terms import WASTE, Action, Health, Outcome, Verdict
from gpuwarden.clock import Clock
from gpuwarden.controller.publish.usage_metrics import UsageMetrics

_POSSIBLE_ACTIONS = (
    (Action.RECLAIM, Verdict.IDLE),
    (Action.RECLAIM, Verdict.DEADLOCKED),
    (Action.RESTART, Verdict.DEADLOCKED),
    (Action.RESCALE, Verdict.STARVED),
    (Action.RESCALE, Verdict.OVERSIZED),
)


class Metrics:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.usage = UsageMetrics()
        self.registry.register(self.usage)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"gpuwarden_{name}", meaning, labels, registry=self.registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"gpuwarden_{name}", meaning, labels, registry=self.registry)

        self.leader = gauge("leader", "1 on the replica that sweeps.")
        self.notifications = counter("notifications", "Notifications, by result.", "result")
        self._last_sweep = gauge("last_sweep_timestamp_seconds", "When the last sweep ended.")
        self._sweeps = counter("sweeps", "Sweeps, by result.", "result")
        self._duration = Histogram(
            "gpuwarden_sweep_duration_seconds",
            "How long sweeps take.",
            buckets=(0.1, 0.3, 1, 3, 10, 30, 100, 300),
            registry=self.registry,
        )
        self._workloads = gauge("workloads", "Workloads, by verdict.", "verdict")
        self._gpus = gauge("gpus", "GPUs held, by their workload's verdict.", "verdict")
        self._held = gauge("held_workloads", "Workloads whose action is held.", "reason")
        self._unknown = gauge("unknown_workloads", "Workloads that cannot be judged.", "reason")
        self.awaiting_history = gauge(
            "awaiting_history_workloads", "Workloads whose history is still being read."
        )
        self.lag = gauge("prometheus_lag_seconds", "How late samples reach Prometheus.")
        self.pauses = gauge("pauses", "Pauses that are in force.")
        self._stuck = gauge("stuck_actions", "Actions that have not taken effect in time.")
        self._nodes = gauge("nodes", "Nodes with a probe, by health.", "health")
        self._tainted = gauge("tainted_nodes", "Nodes that gpuwarden has tainted.")
        self._actions = counter("actions", "Actions taken.", "action", "verdict")
        self._restores = counter("restores", "Actions that an owner undid.")
        self._flagged = counter("flagged_gpu_seconds", "GPU time held while flagged.", "verdict")
        self._freed = counter("freed_gpu_seconds", "GPU time given up by actions still in force.")
        self._observed_at: float | None = None
        for result in ("ok", "telemetry_error", "error"):
            self._sweeps.labels(result)
        for result in ("sent", "failed", "dropped"):
            self.notifications.labels(result)
        # increase() misses the first rise of a counter that was not there before it.
        for action, verdict in _POSSIBLE_ACTIONS:
            self._actions.labels(action, verdict)

    def observe_sweep(self, result: str, seconds: float) -> None:
        self._sweeps.labels(result).inc()
        self._duration.observe(seconds)
        if result != "error":
            self._last_sweep.set(self._clock.now())

    def observe_fleet(self, fleet: Sequence[WorkloadStatus]) -> None:
        now = self._clock.monotonic()
        elapsed, self._observed_at = now - (self._observed_at or now), now
        for verdict in Verdict:
            gpus = [status.gpus for status in fleet if status.verdict is verdict]
            self._workloads.labels(verdict).set(len(gpus))
            self._gpus.labels(verdict).set(sum(gpus))
            if verdict in WASTE:
                self._flagged.labels(verdict).inc(sum(gpus) * elapsed)
        self._held.clear()
        for hold in (status.hold for status in fleet if status.hold):
            self._held.labels(hold.reason).inc()
        self._unknown.clear()
        for status in (status for status in fleet if status.verdict is Verdict.UNKNOWN):
            self._unknown.labels(status.reason).inc()
        entries = [entry for status in fleet for entry in status.history]
        self._stuck.set(sum(entry.outcome is Outcome.STUCK for entry in entries))
        self._freed.inc(elapsed * sum(e.gpus_freed for e in entries if e.outcome is Outcome.DONE))

    def observe_nodes(self, nodes: Sequence[NodeHealth]) -> None:
        for health in (Health.HEALTHY, Health.FAILED, Health.UNKNOWN):
            self._nodes.labels(health).set(sum(node.health is health for node in nodes))
        self._tainted.set(sum(node.tainted for node in nodes))

    def observe_entry(self, entry: HistoryEntry, is_new: bool) -> None:
        if is_new:
            self._actions.labels(entry.action, entry.verdict).inc()
        if entry.outcome is Outcome.RESTORED and not entry.restored_on_load:
            self._restores.inc()

    def stand_by(self) -> None:
        """Only the leader reports the fleet, so that sums over replicas are right."""
        for gauge in (self._workloads, self._gpus, self._held, self._unknown, self._nodes):
            gauge.clear()
        self._stuck.set(0)
        self.pauses.set(0)
        self.awaiting_history.set(0)
        self._tainted.set(0)
        self._observed_at = self.usage.fleet = None
