"""Notes and sentences that several outputs share."""

from collections.abc import Iterable, Sequence

from gpuwarden.api.terms import Action
from gpuwarden.api.times import describe_duration, format_duration
from gpuwarden.report.backtest_document import PastFinding
from gpuwarden.report.document import Actions, Report, SchedulerQueue
from gpuwarden.usage.catalog import Catalog


def price_notes(catalog: Catalog, models: Iterable[str]) -> list[str]:
    unpriced = sorted(
        model or "an unnamed model" for model in models if catalog.price(model) is None
    )
    if not (catalog.has_prices and unpriced):
        return []
    return [f"No price matches {', '.join(unpriced)}, so costs leave those GPUs out."]


def queue_notes(queues: Sequence[SchedulerQueue], has_queue_time: bool) -> list[str]:
    notes = []
    if gpu_hours := sum(queue.gpu_hours or 0 for queue in queues):
        notes.append(f"Jobs waited {gpu_hours:,.1f} GPU-hours in Kueue's queues.")
        if has_queue_time:
            notes[0] += (
                " The cluster's queue time includes that, and counts a pod that Kueue gates twice. "
                "Namespaces, workloads and the longest wait count only pods."
            )
    for scheduler in sorted({queue.scheduler for queue in queues if queue.gpu_hours is None}):
        hours = sum(q.job_hours for q in queues if q.scheduler == scheduler and q.gpu_hours is None)
        notes.append(
            f"Jobs waited {hours:,.1f} hours in all in {scheduler}'s queues that do not say how "
            "many GPUs were asked for. Queue time leaves that out."
        )
    return notes


def describe_horizon(seconds: int) -> str:
    return "24h" if seconds == 86400 else format_duration(seconds)


def savings_rule(horizon: int) -> str:
    return (
        "An action saves GPU time from when its GPUs were freed until the workload was restored or "
        f"deleted, or the period ended. It counts for at most {describe_horizon(horizon)}, since "
        "the owner might have noticed by then. --savings-horizon changes that limit."
    )


def why_no_trend(report: Report) -> str:
    if report.previous:
        return "No GPU time was seen in one of the two periods."
    return report.not_compared or "The period before was not read, because of --no-compare."


def describe_outcome(finding: PastFinding) -> str:
    if finding.acted_at and finding.back_to_work_at:
        later = describe_duration(finding.back_to_work_at - finding.acted_at)
        return f"{finding.action}, but it went back to work {later} later"
    if finding.acted_at:
        return finding.action
    if finding.held:
        return f"a warning; {finding.action} held by {finding.held}"
    if finding.action is Action.ANNOTATE:
        return "a warning"
    if finding.until:
        return f"a warning; it ended before {finding.action} was due"
    return f"a warning; {finding.action} to come"


def describe_restores(actions: Actions) -> str:
    """The rate comes with the two numbers that give it."""
    restores, restorable = actions.restores, actions.restorable
    if restores > restorable:
        return f"Owners restored {restores:,}, counting actions from before this period."
    if not restorable:
        return "None was of a kind that can be restored." if actions.taken else ""
    share = f"{restores / restorable:.0%}"
    if restorable == actions.taken:
        return f"Owners restored {restores:,} of them ({share})."
    return (
        f"Owners restored {restores:,} of the {restorable:,} that can be restored ({share}). "
        "A restart cannot be."
    )
