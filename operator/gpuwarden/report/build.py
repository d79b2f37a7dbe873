"""Makes a report of one period, beside the period before it."""

from collections.abc import Iterator

from gpuwarden.api.model import Json
from gpuwarden.api.times import describe_duration, describe_time
from gpuwarden.errors import GpuwardenError, InputError
from gpuwarden.report.actions import read_actions
from gpuwarden.report.document import Previous, Report, SchedulerQueue
from gpuwarden.report.figures import hours
from gpuwarden.report.history_replay import Progress
from gpuwarden.report.known_objects import KnownActions
from gpuwarden.report.label_groups import group_notes, why_no_groups
from gpuwarden.report.notes import price_notes, queue_notes
from gpuwarden.report.offline_policies import OfflinePolicies
from gpuwarden.report.period_totals import PeriodTotals, ReportOptions
from gpuwarden.report.trend import MOST_MISSING
from gpuwarden.telemetry.history.queued_jobs import queue_waits
from gpuwarden.telemetry.history.source import History
from gpuwarden.telemetry.prometheus import TelemetryError
from gpuwarden.usage.catalog import Catalog

_USUAL = ReportOptions()


def build_report(
    history: History,
    offline_policies: OfflinePolicies,
    catalog: Catalog,
    progress: Progress,
    options: ReportOptions = _USUAL,
) -> Report:
    known = offline_policies.objects.actions(history.namespace)
    totals = PeriodTotals(history, offline_policies, catalog, options, known)
    if options.group_by and history.pods and not totals.groups.of:
        raise InputError(why_no_groups(options.group_by, offline_policies.objects))
    earlier, not_compared = _history_before(history) if options.compare else (None, None)
    totals.read(lambda share: progress(share / 2 if earlier else share))
    if earlier and (not_compared := _why_too_blank(totals, "this period")):
        earlier = None
    figures, queues = _with_queues(totals)
    report = Report(
        **figures,
        namespace=history.namespace,
        step_seconds=history.step,
        currency=catalog.currency,
        # The operator's counters do not tell namespaces apart.
        actions=read_actions(history.prometheus, history.since, history.until)
        if totals.is_whole_cluster
        else None,
        periods=totals.periods.written(),
        workloads=totals.writer.workloads(totals.ledgers, totals.groups.of),
        queues=queues,
        notes=[
            *_history_notes(totals, offline_policies),
            *_figure_notes(totals),
            *_savings_notes(totals, known),
            *queue_notes(queues, history.knows_queue),
        ],
        group_by=str(options.group_by) if options.group_by else None,
        group=options.group,
        savings_horizon_seconds=options.savings_horizon,
        not_compared=not_compared,
    )
    if known.stored is not None:
        report.actions_taken = [
            it.written(
                totals.groups.of.get(it.workload) if it.workload else None, catalog.has_prices
            )
            for it in sorted(totals.actions, key=lambda it: -it.record.time)
        ]
    if earlier:
        known = known if _has_all_actions(known, earlier) else KnownActions(None)
        try:
            # At the same step: a longer one would find less waste, and so show a change.
            totals = PeriodTotals(earlier, offline_policies, catalog, options, known)
            totals.read(lambda share: progress((1 + share) / 2))
            report.not_compared = _why_too_blank(totals, "the period before")
            report.previous = None if report.not_compared else Previous(**_with_queues(totals)[0])
        except (InputError, TelemetryError) as error:
            # The cause may name another group's policy.
            report.not_compared = _unreadable(None if options.group else error)
    return report


def _history_before(history: History) -> tuple[History | None, str | None]:
    """Or else why there is none. Part of a week is no match for a whole one, since weekends
    differ. This reads only which series there were."""
    times = history.times
    until, span = times[0] - times.step, len(times) * times.step
    before = f"the {describe_duration(span)} before"
    try:
        earlier = History(
            history.prometheus, max(until - span, 0), until, lambda _: times.step, history.namespace
        )
    except TelemetryError as error:
        return None, _unreadable(error)
    except GpuwardenError:
        return None, f"Prometheus has no GPU samples from {before}. That may be past its retention."
    if (found := earlier.until - earlier.since) < (1 - MOST_MISSING) * span:
        return None, (
            f"Prometheus has GPU samples for only {describe_duration(found)} of {before}. "
            "The rest may be past its retention."
        )
    if earlier.step != history.step:
        return None, f"GPUs were sampled less often in {before}, so the figures would not match."
    return earlier, None


def _why_too_blank(totals: PeriodTotals, period: str) -> str | None:
    """A pod that came and went while nothing was scraped does not even count as unseen."""
    times = totals.history.times
    if totals.blank_seconds <= MOST_MISSING * len(times) * times.step:
        return None
    return (
        f"Prometheus has no GPU samples for {describe_duration(totals.blank_seconds)} of {period}."
    )


def _unreadable(error: GpuwardenError | None) -> str:
    return f"The period before could not be read{f': {error}' if error else ''}."


def _has_all_actions(known: KnownActions, history: History) -> bool:
    return known.kept_since <= history.since + MOST_MISSING * (history.until - history.since)


def _with_queues(totals: PeriodTotals) -> tuple[Json, list[SchedulerQueue]]:
    history, figures = totals.history, totals.figures()
    if totals.options.group:  # a queue's series do not say whose jobs waited
        return figures, []
    queues = [
        SchedulerQueue(
            scheduler=wait.scheduler,
            name=wait.name,
            job_hours=hours(wait.job_seconds),
            gpu_hours=None if wait.gpu_seconds is None else hours(wait.gpu_seconds),
        )
        for wait in queue_waits(history.prometheus, history.times, history.namespace)
    ]
    if figures["queue"]:
        in_queues = sum(queue.gpu_hours or 0 for queue in queues)
        figures["queue"]["gpu_hours"] = round(figures["queue"]["gpu_hours"] + in_queues, 4)
    return figures, queues


def _history_notes(totals: PeriodTotals, offline_policies: OfflinePolicies) -> Iterator[str]:
    options = totals.options
    if options.group_by:
        yield from group_notes(options.group_by, totals.groups, options.group)
    if not options.group:
        yield from totals.replay.notes
        return
    # The replay's own notes count and name every group's workloads.
    yield from totals.history.notes
    if guessed := sum(workload.kind is None for workload in totals.ledgers):
        yield f"{guessed} workload(s) were guessed from their pods' names."
    if undecided := sum(map(offline_policies.is_undecided, totals.ledgers)):
        yield (
            f"{undecided} workload(s) are left out of every policy, since a label that a policy "
            "selects by is not known for them."
        )
    if offline_policies.objects.problem:
        yield "Some labels and owners could not be read from the cluster."


def _figure_notes(totals: PeriodTotals) -> Iterator[str]:
    meter = totals.meter
    yield from price_notes(
        meter.catalog, meter.unpriced if totals.is_whole_cluster else meter.unpriced_in_pods
    )
    if wrong := [
        name
        for name, ledger in totals.ledgers.items()
        if ledger.gpu_seconds.useful > ledger.gpu_seconds.measured
    ]:
        yield (
            f"The MFU of {len(wrong)} workload(s), such as {wrong[0]}, would pass 100% and is left "
            "out. Check spec.model, any --peak, and that each pod's counter counts only its own "
            "work."
        )


def _savings_notes(totals: PeriodTotals, known: KnownActions) -> Iterator[str]:
    if known.problem:
        yield known.problem
    if not _has_all_actions(known, totals.history):
        yield (
            "The cluster keeps each GPUAction for 14 days, so the actions and savings from before "
            f"{describe_time(known.kept_since)} are missing."
        )
    if unseen := [it for it in totals.actions if it.should_save and not it.freed]:
        yield (
            f"{len(unseen)} action(s), such as that on {unseen[0].record.target} in "
            f"{unseen[0].namespace}, count as saving nothing, since Prometheus does not show "
            "their GPUs being freed."
        )
