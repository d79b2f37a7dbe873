"""What a policy would have flagged and stopped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpuwarden.api.model import Json
from gpuwarden.api.rules import Rules
from gpuwarden.api.terms import Verdict
from gpuwarden.api.times import format_duration
from gpuwarden.report.action_simulator import ActionSimulator, Episode
from gpuwarden.report.backtest_document import Backtest, PastFinding, PolicyTotals, Run
from gpuwarden.report.document import SAVINGS_HORIZON
from gpuwarden.report.grouping import Workload
from gpuwarden.report.history_replay import HistoryReplay, Progress
from gpuwarden.report.notes import price_notes
from gpuwarden.report.offline_policies import OfflinePolicies
from gpuwarden.telemetry.history.source import History
from gpuwarden.usage.catalog import Catalog
from gpuwarden.usage.meter import Meter

_CANNOT_KNOW = (
    "History does not show PodDisruptionBudgets, snoozes, autoscalers or queues. Those, the action "
    "budget and idle.when: OnDemand could each have held an action that is listed."
)
_NONE_COVERED = (
    "The policy covers none of the {} workload(s) in this history, so it has not been tested. "
    "Check its selectors and targets."
)


def run_backtest(
    history: History,
    offline_policies: OfflinePolicies,
    catalog: Catalog,
    varied: Verdict,
    afters: Sequence[float],
    progress: Progress,
    horizon: int = SAVINGS_HORIZON,
) -> Backtest:
    replay, meter = HistoryReplay(history, offline_policies), Meter(catalog, history.step)
    tried: Sequence[float | None] = afters or [None]

    def rules_with(workload: Workload, after: float | None) -> Rules:
        rules = offline_policies.rules_for(workload)
        return rules if after is None else replace(rules, after={**rules.after, varied: after})

    def slowest_rules(workload: Workload) -> Rules | None:
        return (
            rules_with(workload, max(afters, default=None))
            if offline_policies.covers(workload)
            else None
        )

    judged: set[Workload] = set()
    models: set[str] = set()
    unpriced: set[Workload] = set()
    simulators: dict[Workload, list[ActionSimulator]] = {}
    for moment, present, gone in replay.steps(slowest_rules, False, progress):
        if not history.namespace:
            models.update(moment.step.boards.values())
        for workload in gone:
            for simulator in simulators[workload]:
                simulator.leave(moment.step.at)
            if not any(simulator.episodes for simulator in simulators[workload]):
                del simulators[workload]
        for workload, active in present.items():
            if not active.is_current:
                continue
            if workload not in simulators:
                judged.add(workload)
                simulators[workload] = [
                    ActionSimulator(workload, rules_with(workload, after), meter, horizon)
                    for after in tried
                ]
            for simulator in simulators[workload]:
                simulator.observe(active.timeline, active.pods)
            # The first has the shortest `after`, and so is the first to find anything.
            if catalog.has_prices and simulators[workload][0].episodes:
                held = {gpu.reading.model for _, gpu in active.timeline.gpus()}
                models |= held
                if any(catalog.price(model) is None for model in held):
                    unpriced.add(workload)
    policies = {workload: offline_policies.policy_name(workload) for workload in judged}
    runs = [
        _run(
            after,
            [(name, e) for name, own in simulators.items() for e in own[n].episodes],
            policies,
            catalog,
            unpriced,
        )
        for n, after in enumerate(tried)
    ]
    unmatched = [_NONE_COVERED.format(len(set(replay.owners.values())))] * bool(
        history.pods and not judged
    )
    return Backtest(
        namespace=history.namespace,
        since=history.since,
        until=history.until,
        step_seconds=history.step,
        currency=catalog.currency,
        savings_horizon_seconds=horizon,
        workloads=len(judged),
        varied=varied if afters else None,
        runs=runs,
        notes=[*unmatched, *replay.notes, *price_notes(catalog, models), _CANNOT_KNOW],
    )


def _run(
    after: float | None,
    episodes: list[tuple[Workload, Episode]],
    policies: Mapping[Workload, str | None],
    catalog: Catalog,
    unpriced: set[Workload],
) -> Run:
    """`policies` has every workload that was judged, and `unpriced` those that had a GPU with
    no price."""

    def money(amount: float, lacks_price: bool) -> float | None:
        return round(amount, 2) if catalog.has_prices and (amount or not lacks_price) else None

    def amounts(own: list[tuple[Workload, Episode]]) -> Json:
        lacks_price = any(workload in unpriced and it.freed_seconds for workload, it in own)
        return {
            "gpu_hours_freed": round(sum(it.freed_seconds for _, it in own) / 3600, 4),
            "cost_freed": money(sum(it.freed_cost for _, it in own), lacks_price),
            "gpu_hours_saved": round(sum(it.saved_seconds for _, it in own) / 3600, 4),
            "cost_saved": money(sum(it.saved_cost for _, it in own), lacks_price),
        }

    def totals(own: list[tuple[Workload, Episode]]) -> Json:
        return amounts(own) | {
            "flagged": len(own),
            "stopped": sum(it.stopped for _, it in own),
            "went_back_to_work": sum(it.back_to_work_at is not None for _, it in own),
        }

    def finding(workload: Workload, episode: Episode) -> PastFinding:
        own = amounts([(workload, episode)])
        if workload in unpriced and not episode.freed_cost:
            own |= {"cost_freed": None, "cost_saved": None}
        return PastFinding(
            namespace=workload.namespace,
            kind=workload.kind,
            name=workload.name,
            **vars(episode.finding),
            policy=policies[workload],
            action=episode.action,
            held=episode.held,
            acted_at=episode.acted_at,
            stopped=episode.stopped,
            back_to_work_at=episode.back_to_work_at,
            **own,
        )

    episodes.sort(key=lambda pair: (pair[1].finding.at, str(pair[0])))
    by_policy = [
        PolicyTotals(
            name=name,
            workloads=count,
            **totals([pair for pair in episodes if policies[pair[0]] == name]),
        )
        for name, count in Counter(policies.values()).items()
    ]
    return Run(
        after=None if after is None else format_duration(after),
        **totals(episodes),
        policies=sorted(by_policy, key=lambda it: (-it.gpu_hours_saved, it.name or "")),
        findings=[finding(*pair) for pair in episodes],
    )
