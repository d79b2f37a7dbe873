"""Reads one period of history into a ledger for each workload."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from gpuwarden.api.model import Json
from gpuwarden.api.rules import Rules
from gpuwarden.api.terms import WASTE, Action
from gpuwarden.report.document import SAVINGS_HORIZON
from gpuwarden.report.figures import FigureWriter
from gpuwarden.report.grouping import Workload
from gpuwarden.report.history_replay import HistoryReplay, Progress
from gpuwarden.report.known_objects import KnownActions
from gpuwarden.report.label_groups import GroupBy, Groups, find_groups
from gpuwarden.report.ledger import Ledger
from gpuwarden.report.offline_policies import OfflinePolicies
from gpuwarden.report.periods import Periods
from gpuwarden.report.savings import SavingsMeter, match_actions, total_savings
from gpuwarden.telemetry.history.series_index import PodName
from gpuwarden.telemetry.history.source import History
from gpuwarden.usage.catalog import Catalog
from gpuwarden.usage.gpu_seconds import GpuSeconds
from gpuwarden.usage.meter import Meter
from gpuwarden.usage.namespace_usage import total


@dataclass(frozen=True)
class ReportOptions:
    group_by: GroupBy | None = None
    group: str | None = None
    """The only value of that label to cover."""
    compare: bool = True
    savings_horizon: int = SAVINGS_HORIZON


class PeriodTotals:
    def __init__(
        self,
        history: History,
        offline_policies: OfflinePolicies,
        catalog: Catalog,
        options: ReportOptions,
        known: KnownActions,
    ) -> None:
        self.history, self.options, self._policies = history, options, offline_policies
        self.is_whole_cluster = not (history.namespace or options.group)
        self.replay = HistoryReplay(history, offline_policies)
        self.meter, self.periods = Meter(catalog, history.step), Periods(history.times)
        self.groups = Groups({}, set())
        if options.group_by:
            self.groups = find_groups(
                options.group_by, self.replay.owners, offline_policies.objects, history.kube_state
            )
        matched = match_actions(
            known.stored or (), self.replay.owners, history.times, options.savings_horizon
        )
        self.actions = [action for action in matched if self._covers(action.workload)]
        self.ledgers: dict[Workload, Ledger] = defaultdict(Ledger)
        self.writer = FigureWriter(catalog, history.knows_queue, known.stored is not None)
        self.blank_seconds = 0
        """The time in which no GPU at all reported."""
        self._unallocated = GpuSeconds()

    def read(self, progress: Progress) -> None:
        ledgers, meter, step = self.ledgers, self.meter, self.history.step
        savings, waits = SavingsMeter(self.actions, meter.catalog, step), Counter[PodName]()
        for moment, present, gone in self.replay.steps(self._rules_for, True, progress):
            at, all_gpu_seconds = moment.step.at, []
            for workload in gone:
                ledgers[workload].leave()
            for workload, active in present.items():
                gpu_seconds = meter.allocated(
                    active.timeline.all_pods.values(), active.timeline.rules
                )
                all_gpu_seconds.append(gpu_seconds)
                if waste := ledgers[workload].observe(active.timeline, active.pods, gpu_seconds):
                    self.periods.add_waste(at, waste)
            self.blank_seconds += 0 if moment.step.boards else step
            savings.observe(moment.step, present)
            held = total(all_gpu_seconds)
            free = meter.unallocated(moment.step, held, moment.boards)
            if not self.is_whole_cluster:  # the meter still had to see them, for their usual price
                free = GpuSeconds()
            self._unallocated = self._unallocated.plus(free)
            self.periods.add(at, held.plus(free))
            waits = Counter({name: waits[name] + step for name in moment.waiting})
            for name, request in moment.waiting.items():
                if self._covers(owner := self.replay.owners[name]):
                    ledger = ledgers[owner]
                    ledger.queued_seconds += request.gpus * request.part * step
                    ledger.longest_wait = max(ledger.longest_wait, waits[name])
        for action in self.actions:
            if action.workload:
                ledgers[action.workload].actions.append(action)

    def figures(self) -> Json:
        """What a report and the period before it have in common."""
        writer, times = self.writer, self.history.times
        figures = writer.figures(self.ledgers.values(), self._unallocated)
        if figures["savings"]:  # an action whose workload was never seen is in no ledger
            figures["savings"] = total_savings(self.actions, self.meter.catalog.has_prices)
        return figures | {
            "since": times[0] - times.step,
            "until": times[-1],
            "namespaces": writer.namespaces(self.ledgers),
            "groups": writer.groups(self.ledgers, self.groups.of) if self.options.group_by else [],
        }

    def _covers(self, workload: Workload | None) -> bool:
        only = self.options.group
        return only is None or (workload is not None and self.groups.of.get(workload) == only)

    def _rules_for(self, workload: Workload) -> Rules | None:
        """Waste costs the same whether or not a rule ignores it."""
        if not self._covers(workload):
            return None
        rules = self._policies.rules_for(workload)
        return replace(rules, action=dict.fromkeys(WASTE, Action.ANNOTATE))
