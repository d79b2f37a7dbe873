"""What the operator's actions saved, and how much of that another workload used.

A GPUAction says when, and Prometheus says which GPUs. A GPU that Prometheus did not see the
workload give up saves nothing, whatever the record says.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from gpuwarden.api.action import ActionRecord
from gpuwarden.api.terms import Action, Outcome
from gpuwarden.cache.actions import StoredAction
from gpuwarden.report.document import Savings, SavingsEnd, TakenAction
from gpuwarden.report.grouping import Workload
from gpuwarden.report.history_replay import Present
from gpuwarden.telemetry.history.series_index import PodName
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, Reading, Step
from gpuwarden.usage.catalog import Catalog

# A pod's series and its request outlive it by some scrapes.
_SERIES_LINGER = 3 * SLOWEST_SAMPLING

_Holding = tuple[str, str]
"""A pod's UID and one of its devices."""


@dataclass
class _FreedGpu:
    device: str
    part: float
    price: float | None
    start: float
    end: float
    reused_seconds: float = 0.0

    @property
    def gpu_seconds(self) -> float:
        return max(self.end - self.start, 0.0) * self.part


class FollowedAction:
    def __init__(
        self, stored: StoredAction, workload: Workload | None, horizon: float, until: float
    ) -> None:
        self.namespace, self.record, self.workload = stored.namespace, stored.record, workload
        self.start = self.record.completed_at or until
        ends = (
            (self.record.restored_at, SavingsEnd.RESTORED),
            (self.record.ended_at, SavingsEnd.DELETED),
            (self.start + horizon, SavingsEnd.HORIZON),
            (until, SavingsEnd.PERIOD_END),
        )
        self.end, self.ended_by = min((at, why) for at, why in ends if at is not None)
        self.freed: list[_FreedGpu] = []
        self.held: dict[_Holding, Reading] = {}
        """What the workload held at the action, and has not been seen to give up."""
        self.count_before = 0
        self.pods_before: frozenset[str] = frozenset()
        """Every pod in the cluster at the action that was on one of those devices."""

    @property
    def should_save(self) -> bool:
        record = self.record
        frees = record.action is not Action.RESTART and record.outcome is not Outcome.DRY_RUN
        return frees and record.gpus > 0 and self.start < self.end

    def written(self, group: str | None, has_prices: bool) -> TakenAction:
        record = self.record
        kind, _, name = record.target.partition("/")
        ends = [gpu.end for gpu in self.freed]
        ended_by = SavingsEnd.FREED_AGAIN if any(end < self.end for end in ends) else self.ended_by
        return TakenAction(
            time=record.time,
            namespace=self.namespace,
            kind=kind,
            name=name,
            group=group,
            action=record.action,
            verdict=record.verdict,
            policy=record.policy,
            outcome=record.outcome,
            message=record.evidence.message if record.evidence else None,
            gpus=record.gpus,
            savings=total_savings([self], has_prices),
            counted_until=max(ends, default=None),
            ended_by=ended_by if ends else None,
        )


def total_savings(actions: Collection[FollowedAction], has_prices: bool) -> Savings:
    gpus = [gpu for action in actions for gpu in action.freed]
    unpriced = sum(gpu.gpu_seconds for gpu in gpus if gpu.price is None)
    cost = sum(gpu.gpu_seconds * (gpu.price or 0) for gpu in gpus)
    reused = sum(min(gpu.reused_seconds * gpu.part, gpu.gpu_seconds) for gpu in gpus)
    return Savings(
        actions=sum(action.record.outcome is not Outcome.DRY_RUN for action in actions),
        gpu_hours=round(sum(gpu.gpu_seconds for gpu in gpus) / 3600, 4),
        cost=round(cost, 4) if has_prices and (cost or not unpriced) else None,
        unpriced_gpu_hours=round(unpriced / 3600, 4) if has_prices else None,
        reused_gpu_hours=round(reused / 3600, 4),
    )


def match_actions(
    stored: Iterable[StoredAction], owners: Mapping[PodName, Workload], times: range, horizon: float
) -> list[FollowedAction]:
    """Those that were taken in the period, each with its workload in the history, if it has one."""
    namesakes: dict[tuple[str, str], set[Workload]] = defaultdict(set)
    for workload in owners.values():
        namesakes[workload.namespace, workload.name].add(workload)

    def workload_of(namespace: str, record: ActionRecord) -> Workload | None:
        """The history may have guessed the kind and the name, but never a pod."""
        kind, _, name = record.target.partition("/")
        named = sorted(namesakes.get((namespace, name), ()), key=lambda it: it.kind or "")
        pods = [(namespace, gpu.pod) for gpu in record.evidence.gpus] if record.evidence else []
        exact = (it for it in named if it.kind == kind)
        return next(iter([*exact, *(owners[pod] for pod in pods if pod in owners), *named]), None)

    return [
        FollowedAction(it, workload_of(it.namespace, it.record), horizon, times[-1])
        for it in stored
        if times[0] - times.step < it.record.time <= times[-1]
    ]


class SavingsMeter:
    """Follows the GPUs of each action through the steps."""

    def __init__(self, actions: Iterable[FollowedAction], catalog: Catalog, step: int) -> None:
        saving = (action for action in actions if action.should_save)
        self._to_come = sorted(saving, key=lambda action: -action.record.time)
        self._open: list[FollowedAction] = []
        self._last_freed: dict[str, _FreedGpu] = {}
        self._catalog, self._step = catalog, step

    def observe(self, step: Step, present: Mapping[Workload, Present]) -> None:
        next_at = step.at + self._step
        if not (self._open or (self._to_come and self._to_come[-1].record.time < next_at)):
            return
        holders: dict[str, set[str]] = defaultdict(set)
        for uid, sample in step.pods.items():
            for device in sample.gpus:
                holders[device].add(uid)
        for action in self._open:
            self._follow(action, _holdings(action, present), holders, step.at)
        self._open = [it for it in self._open if step.at < max(it.end, self._last_look(it))]
        while self._to_come and self._to_come[-1].record.time < next_at:
            self._open.append(action := self._to_come.pop())
            action.held = _holdings(action, present)
            action.count_before = len(action.held)
            action.pods_before = frozenset(uid for _, it in action.held for uid in holders[it])

    def _last_look(self, action: FollowedAction) -> float:
        return action.start + _SERIES_LINGER + 2 * self._step

    def _follow(
        self,
        action: FollowedAction,
        held: Mapping[_Holding, Reading],
        holders: Mapping[str, set[str]],
        at: float,
    ) -> None:
        if at <= self._last_look(action):
            given_up = sorted(action.held.keys() - held.keys())
            for holding in given_up[: action.record.gpus - len(action.freed)]:
                self._free(action, holding[1], action.held.pop(holding))
        elif len(held) >= action.count_before and at + _SERIES_LINGER < action.end:
            # It has its GPUs again, and no operator was there to record that.
            action.end, action.ended_by = at - self._step, SavingsEnd.RESTORED
        own = {uid for uid, _ in held}
        for gpu in action.freed:
            gpu.end = min(gpu.end, action.end)
            if holders.get(gpu.device, set()) - own - action.pods_before:
                gpu.reused_seconds += max(min(at, gpu.end) - max(at - self._step, gpu.start), 0)

    def _free(self, action: FollowedAction, device: str, reading: Reading) -> None:
        price = self._catalog.price(reading.model)
        gpu = _FreedGpu(device, reading.part, price, action.start, action.end)
        action.freed.append(gpu)
        if not reading.shared:
            # An hour of one GPU is saved once, even if its next holder is stopped too.
            if earlier := self._last_freed.get(device):
                earlier.end = min(earlier.end, gpu.start)
            self._last_freed[device] = gpu


def _holdings(
    action: FollowedAction, present: Mapping[Workload, Present]
) -> dict[_Holding, Reading]:
    if action.workload is None or (active := present.get(action.workload)) is None:
        return {}
    pods = active.timeline.pods
    return {(uid, key): gpu.reading for uid in pods for key, gpu in pods[uid].gpus.items()}
