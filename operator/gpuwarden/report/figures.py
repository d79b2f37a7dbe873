"""Adds workloads' ledgers up into the rows of a report."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypeVar

from gpuwarden.api.model import Json
from gpuwarden.api.terms import WASTE
from gpuwarden.report.document import GroupFigures, NamespaceFigures, WorkloadFigures
from gpuwarden.report.grouping import Workload
from gpuwarden.report.ledger import Ledger
from gpuwarden.report.savings import total_savings
from gpuwarden.usage.catalog import Catalog
from gpuwarden.usage.flops import TOKENS
from gpuwarden.usage.gpu_seconds import GpuSeconds, ratio
from gpuwarden.usage.namespace_usage import total
from gpuwarden.usage.window import rounded

_HOUR = 3600
_Row = TypeVar("_Row", NamespaceFigures, GroupFigures, WorkloadFigures)


def hours(seconds: float) -> float:
    return round(seconds / _HOUR, 4)


class FigureWriter:
    def __init__(self, catalog: Catalog, knows_queue: bool, knows_actions: bool = False) -> None:
        self._has_prices = catalog.has_prices
        self._knows_queue = knows_queue
        self._knows_actions = knows_actions

    def namespaces(self, ledgers: dict[Workload, Ledger]) -> list[NamespaceFigures]:
        grouped: dict[str, list[Ledger]] = defaultdict(list)
        for workload, ledger in ledgers.items():
            grouped[workload.namespace].append(ledger)
        rows = [NamespaceFigures(name=name, **self.figures(own)) for name, own in grouped.items()]
        return _most_wasteful_first(rows, ledgers.values())

    def groups(
        self, ledgers: dict[Workload, Ledger], groups: Mapping[Workload, str]
    ) -> list[GroupFigures]:
        grouped: dict[str | None, list[Ledger]] = defaultdict(list)
        for workload, ledger in ledgers.items():
            grouped[groups.get(workload)].append(ledger)
        rows = [GroupFigures(name=name, **self.figures(own)) for name, own in grouped.items()]
        return _most_wasteful_first(rows, ledgers.values())

    def workloads(
        self, ledgers: dict[Workload, Ledger], groups: Mapping[Workload, str]
    ) -> list[WorkloadFigures]:
        rows = [self._workload(it, ledger, groups.get(it)) for it, ledger in ledgers.items()]
        return _most_wasteful_first(rows, ledgers.values())

    def _workload(self, workload: Workload, ledger: Ledger, group: str | None) -> WorkloadFigures:
        gpu_seconds = ledger.gpu_seconds.priced_as_seen()
        return WorkloadFigures(
            **self.figures([ledger]),
            namespace=workload.namespace,
            kind=workload.kind,
            name=workload.name,
            group=group,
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
            "gpu_hours": hours(sum(ledger.queued_seconds for ledger in ledgers)),
            "longest_seconds": max((ledger.longest_wait for ledger in ledgers), default=0),
        }
        actions = [action for ledger in ledgers for action in ledger.actions]
        return {
            "utilization": ratios,
            "activity": ratios,
            "gpu_hours": {
                **{stage: hours(getattr(gpu_seconds, stage)) for stage in stages},
                "useful": hours(gpu_seconds.useful) if gpu_seconds.measured else None,
                "wasted": hours(sum(waste.values())),
                "unallocated": hours(max(vacant, 0.0)),
            },
            "waste": {verdict: hours(seconds) for verdict, seconds in waste.items()},
            "cost": _cost(gpu_seconds, ledgers, vacant) if self._has_prices else None,
            "unpriced_gpu_hours": hours(gpu_seconds.unpriced) if self._has_prices else None,
            "queue": queue if self._knows_queue else None,
            "savings": total_savings(actions, self._has_prices) if self._knows_actions else None,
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
        return -(money or 0), -row.gpu_hours.wasted, -row.gpu_hours.paid, row.name or ""

    return sorted(rows, key=rank)
