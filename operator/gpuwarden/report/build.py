"""Adds history up into a report."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from gpuwarden.api.model import Json
from gpuwarden.api.rules import Rules
from gpuwarden.api.terms import WASTE, Action
from gpuwarden.report.actions import read_actions
from gpuwarden.report.document import NamespaceFigures, Report, SchedulerQueue, WorkloadFigures
from gpuwarden.report.grouping import Workload
from gpuwarden.report.history_replay import HistoryReplay, Progress
from gpuwarden.report.ledger import Ledger
from gpuwarden.report.notes import price_notes, queue_notes
from gpuwarden.report.offline_policies import OfflinePolicies
from gpuwarden.report.periods import Periods
from gpuwarden.telemetry.history.queued_jobs import queue_waits
from gpuwarden.telemetry.history.series_index import PodName
from gpuwarden.telemetry.history.source import History
from gpuwarden.usage.catalog import Catalog
from gpuwarden.usage.flops import TOKENS
from gpuwarden.usage.gpu_seconds import GpuSeconds, ratio
from gpuwarden.usage.meter import Meter
from gpuwarden.usage.namespace_usage import total
from gpuwarden.usage.window import rounded

_HOUR = 3600
_Row = TypeVar("_Row", NamespaceFigures, WorkloadFigures)


def build_report(
    history: History, offline_policies: OfflinePolicies, catalog: Catalog, progress: Progress
) -> Report:
    replay, meter, periods = (
        HistoryReplay(history, offline_policies),
        Meter(catalog, history.step),
        Periods(history.times),
    )
    ledgers: dict[Workload, Ledger] = defaultdict(Ledger)
    unallocated, waits = GpuSeconds(), Counter[PodName]()

    def rules_for(workload: Workload) -> Rules:
        """Waste costs the same whether or not a rule ignores it."""
        return replace(
            offline_policies.rules_for(workload), action=dict.fromkeys(WASTE, Action.ANNOTATE)
        )

    for moment, present, gone in replay.steps(rules_for, True, progress):
        at, all_gpu_seconds = moment.step.at, []
        for workload in gone:
            ledgers[workload].leave()
        for workload, active in present.items():
            all_gpu_seconds.append(
                gpu_seconds := meter.allocated(
                    active.timeline.all_pods.values(), active.timeline.rules
                )
            )
            if waste := ledgers[workload].observe(active.timeline, active.pods, gpu_seconds):
                periods.add_waste(at, waste)
        held = total(all_gpu_seconds)
        free = meter.unallocated(moment.step, held, moment.boards)
        if history.namespace:  # the meter still had to see the GPUs, for their usual price
            free = GpuSeconds()
        unallocated = unallocated.plus(free)
        periods.add(at, held.plus(free))
        waits = Counter({name: waits[name] + history.step for name in moment.waiting})
        for name, request in moment.waiting.items():
            ledger = ledgers[replay.owners[name]]
            ledger.queued_seconds += request.gpus * request.part * history.step
            ledger.longest_wait = max(ledger.longest_wait, waits[name])
    # The operator's counters do not tell namespaces apart.
    actions = (
        None
        if history.namespace
        else read_actions(history.prometheus, history.since, history.until)
    )
    writer = _Writer(catalog, history.knows_queue)
    figures, queues = writer.figures(ledgers.values(), unallocated), _scheduler_queues(history)
    if figures["queue"]:
        in_queues = sum(queue.gpu_hours or 0 for queue in queues)
        figures["queue"]["gpu_hours"] = round(figures["queue"]["gpu_hours"] + in_queues, 4)
    return Report(
        **figures,
        namespace=history.namespace,
        since=history.times[0] - history.step,
        until=history.times[-1],
        step_seconds=history.step,
        currency=catalog.currency,
        actions=actions,
        periods=periods.written(),
        namespaces=writer.namespaces(ledgers),
        workloads=writer.workloads(ledgers),
        queues=queues,
        notes=[
            *replay.notes,
            *_notes(ledgers, meter, history.namespace),
            *queue_notes(queues, history.knows_queue),
        ],
    )


def _scheduler_queues(history: History) -> list[SchedulerQueue]:
    return [
        SchedulerQueue(
            scheduler=wait.scheduler,
            name=wait.name,
            job_hours=_hours(wait.job_seconds),
            gpu_hours=None if wait.gpu_seconds is None else _hours(wait.gpu_seconds),
        )
        for wait in queue_waits(history.prometheus, history.times, history.namespace)
    ]


def _notes(ledgers: dict[Workload, Ledger], meter: Meter, namespace: str | None) -> list[str]:
    notes = price_notes(meter.catalog, meter.unpriced_in_pods if namespace else meter.unpriced)
    if wrong := [
        name
        for name, ledger in ledgers.items()
        if ledger.gpu_seconds.useful > ledger.gpu_seconds.measured
    ]:
        notes.append(
            f"The MFU of {len(wrong)} workload(s), such as {wrong[0]}, would pass 100% and is left "
            "out. Check spec.model, any --peak, and that each pod's counter counts only its own "
            "work."
        )
    return notes


def _hours(seconds: float) -> float:
    return round(seconds / _HOUR, 4)


class _Writer:
    def __init__(self, catalog: Catalog, knows_queue: bool) -> None:
        self._has_prices = catalog.has_prices
        self._knows_queue = knows_queue

    def namespaces(self, ledgers: dict[Workload, Ledger]) -> list[NamespaceFigures]:
        grouped: dict[str, list[Ledger]] = defaultdict(list)
        for workload, ledger in ledgers.items():
            grouped[workload.namespace].append(ledger)
        rows = [NamespaceFigures(name=name, **self.figures(own)) for name, own in grouped.items()]
        return _most_wasteful_first(rows, ledgers.values())

    def workloads(self, ledgers: dict[Workload, Ledger]) -> list[WorkloadFigures]:
        rows = list(map(self._workload, ledgers, ledgers.values()))
        return _most_wasteful_first(rows, ledgers.values())

    def _workload(self, workload: Workload, ledger: Ledger) -> WorkloadFigures:
        gpu_seconds = ledger.gpu_seconds.priced_as_seen()
        return WorkloadFigures(
            **self.figures([ledger]),
            namespace=workload.namespace,
            kind=workload.kind,
            name=workload.name,
            gpus=round(ledger.most_gpus, 3),
            cause=ledger.cause,
            unit=(ledger.unit or TOKENS) if gpu_seconds.counted_seconds else None,
            units=gpu_seconds.units if gpu_seconds.counted_seconds else None,
            units_per_gpu_hour=rounded(ratio(gpu_seconds.units * _HOUR, gpu_seconds.counted_time)),
            units_per_cost=None
            if gpu_seconds.unpriced
            else rounded(ratio(gpu_seconds.units, gpu_seconds.counted_cost)),
        )

    def figures(self, ledgers: Collection[Ledger], unallocated: GpuSeconds = GpuSeconds()) -> Json:  # noqa: B008
        gpu_seconds = total(
            [unallocated, *(ledger.gpu_seconds.credible().priced_as_seen() for ledger in ledgers)]
        )
        ratios = {name: share and round(share, 4) for name, share in gpu_seconds.ratios().items()}
        waste = {verdict: sum(ledger.waste[verdict] for ledger in ledgers) for verdict in WASTE}
        stages = ("paid", "unseen", "allocated", "busy", "measured")
        # A pod that never started is its workload's waste, and must not count again here.
        vacant = gpu_seconds.paid - gpu_seconds.unseen - gpu_seconds.allocated
        vacant -= sum(ledger.unstarted_waste for ledger in ledgers)
        queue = {
            "gpu_hours": _hours(sum(ledger.queued_seconds for ledger in ledgers)),
            "longest_seconds": max((ledger.longest_wait for ledger in ledgers), default=0),
        }
        return {
            "utilization": ratios,
            "activity": ratios,
            "gpu_hours": {
                **{stage: _hours(getattr(gpu_seconds, stage)) for stage in stages},
                "useful": _hours(gpu_seconds.useful) if gpu_seconds.measured else None,
                "wasted": _hours(sum(waste.values())),
                "unallocated": _hours(max(vacant, 0.0)),
            },
            "waste": {verdict: _hours(seconds) for verdict, seconds in waste.items()},
            "cost": _cost(gpu_seconds, ledgers, vacant) if self._has_prices else None,
            "unpriced_gpu_hours": _hours(gpu_seconds.unpriced) if self._has_prices else None,
            "queue": queue if self._knows_queue else None,
        }


def _cost(gpu_seconds: GpuSeconds, ledgers: Collection[Ledger], vacant: float) -> Json | None:
    def known(money: float, seconds: float, unpriced: float) -> float | None:
        """Less than a second is what rounding leaves."""
        return None if unpriced >= 1 and seconds - unpriced < 1 else round(max(money, 0.0), 4)

    if (paid := known(gpu_seconds.cost, gpu_seconds.paid, gpu_seconds.unpriced)) is None:
        return None
    vacant_cost = gpu_seconds.cost - gpu_seconds.unseen_cost - gpu_seconds.allocated_cost
    vacant_unpriced = (
        gpu_seconds.unpriced - gpu_seconds.unseen_unpriced - gpu_seconds.allocated_unpriced
    )
    return {
        "paid": paid,
        "unallocated": known(
            vacant_cost - sum(ledger.unstarted_cost for ledger in ledgers),
            vacant,
            vacant_unpriced - sum(ledger.unstarted_unpriced for ledger in ledgers),
        ),
        "wasted": known(
            sum(ledger.wasted_cost for ledger in ledgers),
            sum(sum(ledger.waste.values()) for ledger in ledgers),
            sum(ledger.wasted_unpriced for ledger in ledgers),
        ),
    }


def _most_wasteful_first(rows: list[_Row], ledgers: Collection[Ledger]) -> list[_Row]:
    """By cost only if all waste has one, or that without would rank as free."""
    by_cost = not any(ledger.wasted_unpriced for ledger in ledgers)

    def rank(row: _Row) -> tuple[float, float, float, str]:
        money = row.cost.wasted if by_cost and row.cost else None
        return -(money or 0), -row.gpu_hours.wasted, -row.gpu_hours.paid, row.name

    return sorted(rows, key=rank)
