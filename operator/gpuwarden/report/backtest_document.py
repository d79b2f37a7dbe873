"""What a backtest says. Its JSON is public, and every other format is drawn from it."""

from gpuwarden.api.model import Model, Timestamp
from gpuwarden.api.terms import Action, Verdict


class PastFinding(Model):
    namespace: str
    kind: str | None
    name: str
    verdict: Verdict
    reason: str
    message: str
    since: Timestamp
    at: Timestamp
    until: Timestamp | None
    pods: list[str]
    gpus: list[str]
    policy: str | None
    action: Action
    held: str | None
    acted_at: Timestamp | None
    stopped: bool
    back_to_work_at: Timestamp | None
    gpu_hours_freed: float
    cost_freed: float | None
    gpu_hours_saved: float
    """The part of `gpu_hours_freed` that lies within the savings horizon."""
    cost_saved: float | None


class Totals(Model):
    flagged: int
    stopped: int
    went_back_to_work: int
    gpu_hours_freed: float
    cost_freed: float | None
    gpu_hours_saved: float
    cost_saved: float | None


class PolicyTotals(Totals):
    name: str | None
    """None for the workloads that only a GPUWorkload covers."""
    workloads: int


class Run(Totals):
    after: str | None
    """The value that was tried, or None for the policy's own."""
    policies: list[PolicyTotals]
    findings: list[PastFinding]

    @property
    def wrong_stops(self) -> list[PastFinding]:
        """Soonest back to work first."""
        wrong = (finding for finding in self.findings if finding.back_to_work_at is not None)
        return sorted(wrong, key=lambda it: (it.back_to_work_at or 0) - (it.acted_at or 0))


class Backtest(Model):
    namespace: str | None
    """The only one that it covers."""
    since: Timestamp
    until: Timestamp
    step_seconds: int
    currency: str
    savings_horizon_seconds: int
    workloads: int
    varied: Verdict | None
    runs: list[Run]
    notes: list[str]

    @property
    def scope(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else ""
