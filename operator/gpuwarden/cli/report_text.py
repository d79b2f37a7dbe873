"""A report on the terminal."""

from gpuwarden.api.times import describe_duration
from gpuwarden.cli.figures import amount, minute, money, percent
from gpuwarden.cli.output import print_table, say
from gpuwarden.cli.past import heading
from gpuwarden.cli.trace import sparkline
from gpuwarden.report.document import Figures, GroupFigures, Report
from gpuwarden.report.notes import describe_restores, savings_rule, why_no_trend
from gpuwarden.report.trend import find_trend, waste_share

_LISTED = 10
_BAR = 20
_CHART_WIDTH = 50


def print_report(report: Report) -> None:
    say(f"GPU use {heading(report)}\n", "bold")
    _print_funnel(report)
    _print_waste(report)
    _print_trend(report)
    _print_groups(report)
    _print_namespaces(report)
    _print_wasters(report)
    _print_savings(report)
    if report.notes:
        say()
    for note in report.notes:
        say(f"Note: {note}")


def _print_funnel(report: Report) -> None:
    hours, used, activity = report.gpu_hours, report.utilization, report.activity
    mfu = f"MFU {percent(used.mfu)}, on {amount(hours.measured)} measured"
    stages = (
        ("Paid", hours.paid, f"{money(report.cost.paid)} {report.currency}" if report.cost else ""),
        ("Unseen", hours.unseen, "no metrics; in no other figure"),
        ("Allocated", hours.allocated, f"allocation {percent(used.allocation)}"),
        ("Busy", hours.busy, f"kernel {percent(used.kernel)}"),
        ("Useful", hours.useful, "needs progress and model" if used.mfu is None else mfu),
    )
    print_table(
        ("", "GPU-HOURS", "", ""),
        [
            (
                name,
                amount(value),
                sparkline([1] * round(_BAR * (value or 0) / (hours.paid or 1)), 1),
                words,
            )
            for name, value, words in stages
        ],
    )
    say(
        f"\nOFU {percent(activity.ofu)}, SMs {percent(activity.sm)}, tensor cores "
        f"{percent(activity.tensor)}, memory bandwidth {percent(activity.memory_bandwidth)}, "
        f"peak memory {percent(activity.peak_memory)}"
    )


def _print_waste(report: Report) -> None:
    kinds = ", ".join(f"{kind} {amount(hours)}" for kind, hours in report.waste.items() if hours)
    wasted_cost = report.cost.wasted if report.cost else None
    cost = "" if wasted_cost is None else f", {money(wasted_cost)} {report.currency}"
    say(
        f"\nWasted: {amount(report.gpu_hours.wasted)} GPU-hours{cost}{kinds and f' ({kinds})'}",
        "bold",
    )
    if report.cost and report.unpriced_gpu_hours:
        say(f"Costs leave out {amount(report.unpriced_gpu_hours)} GPU-hours that have no price.")
    wasted = [sum(period.waste.values()) for period in report.periods]
    if most := max(wasted, default=0):
        each = -(-len(wasted) // _CHART_WIDTH)
        peaks = [max(wasted[at : at + each]) for at in range(0, len(wasted), each)]
        say(f"{sparkline(peaks, most)}  up to {amount(most)} GPUs")
    if queue := report.queue:
        longest = describe_duration(queue.longest_seconds)
        say(f"Queued: {amount(queue.gpu_hours)} GPU-hours; the longest wait was {longest}")
    if done := report.actions:
        say(
            f"gpuwarden flagged {amount(done.flagged_gpu_hours)} GPU-hours and freed "
            f"{amount(done.freed_gpu_hours)}, in {done.taken} action(s). "
            f"{describe_restores(done)}".strip()
        )


def _print_trend(report: Report) -> None:
    if trend := find_trend(report, report.previous):
        say(f"{trend.words} {trend.caveat}".strip())
    elif report.previous or report.not_compared:
        say(f"Not compared with the period before. {why_no_trend(report)}")


def _print_groups(report: Report) -> None:
    if not report.groups or report.group:
        return

    def change(group: GroupFigures) -> str:
        trend = find_trend(group, report.earlier(group))
        return f"{trend.points} points{', partly unseen' * bool(trend.caveat)}" if trend else "-"

    say()
    costs, compared = _cost_headings(report, f"{report.currency} WASTED"), bool(report.previous)
    print_table(
        (
            report.group_label.upper(),
            "GPU-HOURS",
            "WASTED",
            *costs,
            "SHARE",
            *["CHANGE"] * compared,
        ),
        [
            (
                group.name or "(no label)",
                *map(amount, (group.gpu_hours.paid, group.gpu_hours.wasted)),
                *_cost_cells(group)[: len(costs)],
                percent(waste_share(group)),
                *[change(group)] * compared,
            )
            for group in report.groups[:_LISTED]
        ],
    )
    _print_rest(len(report.groups))


def _print_savings(report: Report) -> None:
    if not (report.savings and report.actions_taken):
        return
    savings, actions = report.savings, report.actions_taken
    priced = savings.cost is not None
    cost = f", {money(savings.cost)} {report.currency}" * priced
    say(
        f"\nSaved: {amount(savings.gpu_hours)} GPU-hours{cost}, by {savings.actions} action(s). "
        f"Other workloads used {amount(savings.reused_gpu_hours)} of those hours.",
        "bold",
    )
    say(f"{savings_rule(report.savings_horizon_seconds)}\n")
    print_table(
        ("TIME", "WORKLOAD", "ACTION", "OUTCOME", "SAVED", *[report.currency] * priced),
        [
            (
                minute(action.time)[5:],
                f"{action.namespace}/{action.name}",
                action.action,
                action.outcome,
                amount(action.savings.gpu_hours),
                *[money(action.savings.cost)] * priced,
            )
            for action in actions[:_LISTED]
        ],
    )
    _print_rest(len(actions), "json")


def _print_namespaces(report: Report) -> None:
    if not report.namespaces:
        return
    say()
    costs = _cost_headings(report, f"{report.currency} WASTED")
    print_table(
        ("NAMESPACE", "GPU-HOURS", "UNSEEN", "KERNEL", "MFU", "WASTED", *costs),
        [
            (
                namespace.name,
                *map(amount, (namespace.gpu_hours.paid, namespace.gpu_hours.unseen)),
                *map(percent, (namespace.utilization.kernel, namespace.utilization.mfu)),
                amount(namespace.gpu_hours.wasted),
                *_cost_cells(namespace)[: len(costs)],
            )
            for namespace in report.namespaces[:_LISTED]
        ],
    )
    _print_rest(len(report.namespaces))


def _print_wasters(report: Report) -> None:
    if not (wasters := [workload for workload in report.workloads if workload.gpu_hours.wasted]):
        return
    say()
    costs = _cost_headings(report, report.currency)
    print_table(
        ("WORKLOAD", "WASTED", *costs, "CAUSE"),
        [
            (
                f"{workload.namespace}/{workload.name}",
                amount(workload.gpu_hours.wasted),
                *_cost_cells(workload)[: len(costs)],
                workload.cause,
            )
            for workload in wasters[:_LISTED]
        ],
    )
    _print_rest(len(wasters))


def _cost_headings(report: Report, wasted: str) -> list[str]:
    return [wasted, *["UNPRICED"] * bool(report.unpriced_gpu_hours)] if report.cost else []


def _cost_cells(row: Figures) -> list[str]:
    return [money(row.cost.wasted if row.cost else None), amount(row.unpriced_gpu_hours)]


def _print_rest(count: int, form: str = "csv") -> None:
    if count > _LISTED:
        say(f"And {count - _LISTED} more; -o {form} has them all.")
