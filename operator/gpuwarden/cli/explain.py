from contextlib import suppress
from typing import TYPE_CHECKING

from gpuwarden.api.pods import PodState
from gpuwarden.api.status import Usage, WorkloadStatus
from gpuwarden.api.terms import WASTE, Phase
from gpuwarden.api.text import clipped
from gpuwarden.api.times import describe_duration, format_time
from gpuwarden.cli import options
from gpuwarden.cli.figures import MEASURES, amount, money, percent
from gpuwarden.cli.fleet import Workload
from gpuwarden.cli.output import Format, OutputOption, print_json, print_table, say
from gpuwarden.cli.readings import print_readings
from gpuwarden.cli.trace import print_trace
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import GpuwardenError

if TYPE_CHECKING:
    from gpuwarden.kube.client import KubeApi

_SHOWN_PODS, _LONGEST_CAUSE = 5, 400


def explain(
    name: options.Name,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show one workload's verdict and evidence, and why gpuwarden did or did not act.

    Example: gpuwarden explain job/train -n ml
    """
    from gpuwarden.cache.lookup import find_workload
    from gpuwarden.cli.staleness import warn_if_stale
    from gpuwarden.kube.client import connect

    api = connect(kubeconfig, context, namespace)
    workload = Workload.read(find_workload(api, name))
    warn_if_stale(api, [workload.status])
    if output is Format.JSON:
        print_json(workload.to_json())
        return
    status = workload.status
    target = f" ({status.target})" if status.target else ""
    age = f" for {describe_duration(SYSTEM_CLOCK.now() - status.since)}" if status.since else ""
    say(f"{workload.namespace}/{workload.name}{target}: {status.verdict}{age}", "bold")
    say(status.message)
    say(f"\n{status.phase}: {_why(workload)}")
    for condition in status.conditions:
        if (condition.type, condition.status) == ("RulesApplied", "False"):
            say(condition.message)
    _print_waiting_pods(api, name)
    _print_diagnosis(workload)
    if status.timeline:
        say(f"\nTimeline up to {format_time(status.timeline.end)}", "bold")
        print_trace(status.timeline)
    if status.usage:
        _print_usage(status.usage)
    if status.advice:
        say("\nAdvice", "bold")
        for advice in status.advice:
            say(f"{advice.name}: {advice.message}")
    if status.evidence:
        print_readings(f"Readings at {format_time(status.evidence.at)}", status.evidence.gpus)
    _print_nodes(status)
    _print_history(workload)
    if status.rules:
        say("\nRules", "bold")
        print_table(
            ("FIELD", "VALUE", "FROM"), [(r.field, r.value, r.source) for r in status.rules]
        )


def _why(workload: Workload) -> str:
    status = workload.status
    action_field = f"{status.verdict.lower()}.action"
    if status.hold:
        return f"no action is taken while {status.hold.reason} applies."
    if status.pending_action:
        return f"{workload.next}, unless it goes back to work or is snoozed."
    if status.phase is Phase.WARNED:
        return f"{action_field} is Annotate, so the warning is all that happens."
    if status.phase is Phase.WATCHING and status.verdict in WASTE:
        return f"{action_field} is Ignore."
    return {
        Phase.WATCHING: f"no rule acts on the verdict {status.verdict}.",
        Phase.SNOOZED: "no warning or action comes until the snooze ends.",
        Phase.ACTING: "waiting for the change to take effect.",
    }.get(status.phase, "the change is in force.")


def _print_waiting_pods(api: "KubeApi", name: str) -> None:
    """Status does not keep their reasons, so they are read afresh, where the user may."""
    from gpuwarden.cache.lookup import find_target
    from gpuwarden.cache.waiting_pods import read_waiting_pods

    with suppress(GpuwardenError):
        pods = find_target(api, name)[1]
        names = sorted(pod.name for pod in pods if pod.active and pod.state is not PodState.RUNNING)
        if waiting := list(read_waiting_pods(api, names[:_SHOWN_PODS])):
            say("\nPods that are not running", "bold")
            for pod in waiting:
                detail = f". {clipped(pod.message, _LONGEST_CAUSE)}" if pod.message else ""
                say(f"{pod.name}: {pod.reason}{detail}")
            if len(names) > _SHOWN_PODS:
                say(f"There are {len(names) - _SHOWN_PODS} more.")


def _print_diagnosis(workload: Workload) -> None:
    if (diagnosis := workload.status.diagnosis) is None:
        return
    say(f"\nInside its pods: {diagnosis.state}", "bold")
    if diagnosis.message not in workload.status.message:
        say(diagnosis.message)
    rows = [
        (g.ranks or f"({g.count})", g.call or g.wait, g.function, g.file and f"{g.file}:{g.line}")
        for g in diagnosis.groups
    ]
    if rows:
        print_table(("RANKS", "WAIT IN", "FUNCTION", "LINE"), rows)
    say(f"For its stacks and logs: gpuwarden diagnose -n {workload.namespace} {workload.name}")


def _print_usage(usage: Usage) -> None:
    say(f"\nUsage over {usage.window}", "bold")
    print_table(list(MEASURES.values()), [[percent(getattr(usage, name)) for name in MEASURES]])
    if usage.unit:
        rates = [
            f"{amount(usage.units_per_second)} a second",
            f"{amount(usage.units_per_gpu_hour)} a GPU-hour",
        ]
        if usage.units_per_cost is not None:
            rates.append(f"{amount(usage.units_per_cost)} for 1 {usage.currency}")
        say(f"{usage.unit}: {', '.join(rates)}.")
    if usage.cost_per_hour is not None:
        say(f"Its GPUs cost {money(usage.cost_per_hour)} {usage.currency} an hour.")
    if usage.mfu_missing:
        say(f"No MFU: {usage.mfu_missing}")


def _print_nodes(status: WorkloadStatus) -> None:
    if status.nodes:
        say("\nNodes", "bold")
        print_table(
            ("NODE", "GPU HEALTH", "TAINTED", "FINDINGS"),
            [(n.name, n.health, "yes" if n.tainted else "no", n.message) for n in status.nodes],
        )
    if (check := status.node_check) and check.message not in status.message:
        say(f"\nAt the deadlock of {format_time(check.requested_at)}: {check.message}")


def _print_history(workload: Workload) -> None:
    history = workload.status.history
    if not history:
        return
    say("\nActions", "bold")
    print_table(
        ("AT", "ACTION", "FOR", "OUTCOME", "FREED", "CHANGE"),
        [
            (format_time(e.at), e.action, e.verdict, e.outcome, e.gpus_freed, e.message)
            for e in history
        ],
    )
    if saved := next((entry.evidence for entry in reversed(history) if entry.evidence), None):
        say(
            f"Logs from before the stop: kubectl describe configmap {saved} -n {workload.namespace}"
        )
