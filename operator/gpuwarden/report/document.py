"""What a report says. Its JSON is public, and every other format is drawn from it.

Ratios run from 0 to 1. None always means "not measured", never zero.
"""

from enum import StrEnum

from pydantic import Field

from gpuwarden.api.model import Model, Timestamp
from gpuwarden.api.terms import Action, Outcome, Verdict

SAVINGS_HORIZON = 86400
"""The longest that an action counts as saving, since its owner might have noticed by then."""


class Utilization(Model):
    allocation: float | None
    """Time running application code, over the paid time that was seen."""
    kernel: float | None
    """Time with a kernel running, over the same."""
    mfu: float | None
    """Model FLOPs over peak FLOPs, in the time of `GpuHours.measured`."""


class Activity(Model):
    ofu: float | None = None
    """Tensor activity at the clock of the rated peak: an estimate of efficiency."""
    sm: float | None
    tensor: float | None
    memory_bandwidth: float | None
    peak_memory: float | None


class GpuHours(Model):
    paid: float
    """For a namespace or a workload, what it held. For the cluster, free GPUs too."""
    unseen: float
    """The part of `paid` with no usable metrics. It is in none of the figures below."""
    allocated: float
    busy: float
    measured: float
    """The part of `allocated` in which a progress counter and a model gave an MFU."""
    useful: float | None
    """The hours at peak FLOP/s that would have done the measured work."""
    wasted: float
    """The seen time in spells of waste. Only that of unstarted pods lies outside `allocated`."""
    unallocated: float
    """Seen, and in neither `allocated` nor `wasted`."""


class Cost(Model):
    """Of the GPUs that have a price. None where all of that time was on GPUs without one."""

    paid: float
    unallocated: float | None
    """That of `GpuHours.unallocated`, so none of it is in `wasted`."""
    wasted: float | None


class Queue(Model):
    gpu_hours: float
    """GPUs asked for, times the time that their pods waited for a node.

    The cluster's also has the `gpu_hours` of its `queues`.
    """
    longest_seconds: float
    """That of a pod."""


class SchedulerQueue(Model):
    """The waiting in one of Kueue's or Volcano's queues, by the scheduler's own metrics."""

    scheduler: str
    name: str
    job_hours: float
    """Of all its jobs, with GPUs or without."""
    gpu_hours: float | None


class Savings(Model):
    """The GPU time that actions freed, while their workloads would plausibly have kept it."""

    actions: int
    """Without those that a dry run skipped."""
    gpu_hours: float
    cost: float | None
    """Of the GPUs that have a price. None without prices, or if none of them has one."""
    unpriced_gpu_hours: float | None
    reused_gpu_hours: float
    """The part of `gpu_hours` in which another workload held those same GPUs."""


class SavingsEnd(StrEnum):
    RESTORED = "Restored"
    DELETED = "Deleted"
    HORIZON = "Horizon"
    PERIOD_END = "PeriodEnd"
    FREED_AGAIN = "FreedAgain"
    """A later action freed some of the same GPUs, and has their savings from then on."""


class TakenAction(Model):
    time: Timestamp
    namespace: str
    kind: str
    name: str
    group: str | None
    action: Action
    verdict: Verdict
    policy: str | None
    outcome: Outcome
    """As it stands now, which may be after the period."""
    message: str | None
    gpus: int
    savings: Savings
    counted_until: Timestamp | None
    ended_by: SavingsEnd | None
    """Why its savings end at `counted_until`. Both are None if it saved nothing."""


class Figures(Model):
    utilization: Utilization
    activity: Activity
    gpu_hours: GpuHours
    waste: dict[Verdict, float]
    """`gpu_hours.wasted`, by verdict."""
    cost: Cost | None
    """None without prices, or if none of its GPUs has one."""
    unpriced_gpu_hours: float | None = None
    """The part of `gpu_hours.paid` that `cost` leaves out. None without prices."""
    queue: Queue | None
    """None without kube-state-metrics."""
    savings: Savings | None = None
    """None where the GPUActions cannot be read."""


class NamespaceFigures(Figures):
    name: str


class GroupFigures(Figures):
    name: str | None
    """The value of the label. None for the workloads that lack it."""


class WorkloadFigures(Figures):
    namespace: str
    kind: str | None
    """None where the workload was guessed from its pods' names."""
    name: str
    group: str | None = None
    gpus: float
    """The most that it held at once."""
    cause: str | None
    """The judge's words on its longest spell of waste."""
    unit: str | None
    units: float | None
    """Tokens, samples or steps done."""
    units_per_gpu_hour: float | None
    units_per_cost: float | None


class Period(Model):
    """Average numbers of GPUs over one stretch of time."""

    start: Timestamp
    end: Timestamp
    paid: float
    unseen: float
    allocated: float
    busy: float
    waste: dict[Verdict, float]


class Actions(Model):
    """What the operator really did, by its own metrics."""

    flagged_gpu_hours: float
    freed_gpu_hours: float
    taken: int
    restorable: int
    """Those other than Restart, which leaves nothing to restore."""
    restores: int
    restore_rate: float | None
    """`restores` over `restorable`."""


class Previous(Figures):
    """The period of the same length just before the report's, judged by the same rules."""

    since: Timestamp
    until: Timestamp
    namespaces: list[NamespaceFigures]
    groups: list[GroupFigures]


class Report(Figures):
    namespace: str | None = None
    """The only one that it covers. It then has no free GPUs and no `actions`."""
    since: Timestamp
    until: Timestamp
    step_seconds: int
    currency: str
    actions: Actions | None
    """None where Prometheus does not scrape the operator."""
    periods: list[Period]
    """Up to 200, oldest first."""
    namespaces: list[NamespaceFigures]
    """Most wasteful first, as are the workloads."""
    workloads: list[WorkloadFigures]
    queues: list[SchedulerQueue] = Field(default_factory=list)
    """Those in which a job waited, longest first."""
    notes: list[str]
    """What had to be guessed, and what could not be seen."""
    group_by: str | None = None
    group: str | None = None
    """The only one that it covers, with the same effect as `namespace`."""
    groups: list[GroupFigures] = Field(default_factory=list)
    savings_horizon_seconds: int = SAVINGS_HORIZON
    actions_taken: list[TakenAction] | None = None
    """Newest first. None where the GPUActions cannot be read."""
    previous: Previous | None = None
    not_compared: str | None = None
    """Why there is no `previous`, unless none was asked for."""

    @property
    def group_label(self) -> str:
        return (self.group_by or "").rpartition(":")[2]

    @property
    def scope(self) -> str:
        """As in "team speech in namespace ml". Empty for the whole cluster."""
        parts = (
            self.group and f"{self.group_label} {self.group}",
            self.namespace and f"namespace {self.namespace}",
        )
        return " in ".join(filter(None, parts))

    def earlier(self, row: NamespaceFigures | GroupFigures) -> Figures | None:
        """The same namespace or group in the period before."""
        if self.previous is None:
            return None
        rows = self.previous.groups if isinstance(row, GroupFigures) else self.previous.namespaces
        return next((other for other in rows if other.name == row.name), None)
