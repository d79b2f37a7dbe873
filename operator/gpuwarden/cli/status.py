from contextlib import suppress
from typing import TYPE_CHECKING

from gpuwarden.api.terms import WASTE
from gpuwarden.cli import options, pause
from gpuwarden.cli.figures import MEASURES, percent
from gpuwarden.cli.fleet import HEADINGS, Workload
from gpuwarden.cli.fleet_usage import as_json, by_namespace, of_cluster
from gpuwarden.cli.output import Format, OutputOption, print_json, print_table, say
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.usage.gpu_seconds import GpuSeconds

if TYPE_CHECKING:
    from gpuwarden.kube.client import KubeApi

_DISPENSABLE = ("MFU", "KERNEL", "REASON", "FOR", "PHASE")


def status(
    all_namespaces: options.AllNamespaces = False,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """List the watched workloads with their verdicts, and how well they use their GPUs.

    Example: gpuwarden status -A
    """
    from gpuwarden.cli.staleness import warn_if_stale
    from gpuwarden.disruption.pausing import read_pauses
    from gpuwarden.kube.client import ApiError, connect
    from gpuwarden.kube.resources import WORKLOADS
    from gpuwarden.plan.pauses import describe

    api = connect(kubeconfig, context, namespace)
    scope = None if all_namespaces else api.namespace
    fleet = [Workload.read(body) for body in api.items(WORKLOADS.path(scope))]
    warn_if_stale(api, [workload.status for workload in fleet])
    try:
        pauses = read_pauses(api).in_force(SYSTEM_CLOCK.now(), scope)
    except ApiError:
        pauses = None  # a tenant sees a pause in each held workload's message
    namespaces = by_namespace(fleet)
    cluster = of_cluster(api, namespaces) if all_namespaces else None
    if output is Format.JSON:
        print_json(
            {
                "workloads": [workload.to_json() for workload in fleet],
                "namespaces": [
                    {"name": name, **as_json(seconds)} for name, seconds in namespaces.items()
                ],
                "cluster": as_json(cluster) if cluster else None,
                "pauses": pauses and list(map(pause.as_json, pauses)),
            }
        )
        return
    for spec in pauses or ():
        say(describe(spec), "bold yellow")
    if not fleet:
        place = f"namespace {scope}" if scope else "any namespace"
        say(f"No GPUWorkloads in {place}. {_why_none(api, scope)}")
        return
    if all_namespaces:
        print_table(
            ("NAMESPACE", *HEADINGS),
            [(workload.namespace, *workload.row()) for workload in fleet],
            _DISPENSABLE,
        )
    else:
        print_table(HEADINGS, [workload.row() for workload in fleet], _DISPENSABLE)
    _print_usage(namespaces | ({"(cluster)": cluster} if cluster else {}))
    held = sum(workload.status.gpus for workload in fleet)
    flagged = sum(workload.status.gpus for workload in fleet if workload.status.verdict in WASTE)
    say(f"\n{held} GPUs held, {flagged} of them by flagged workloads.")
    if advised := sum(bool(workload.status.advice) for workload in fleet):
        say(f"There is advice for {advised} workload(s); `gpuwarden explain NAME` gives it.")


def _why_none(api: "KubeApi", scope: str | None) -> str:
    from gpuwarden.kube.client import ApiError
    from gpuwarden.kube.resources import POLICIES

    with suppress(ApiError):  # a tenant may not list policies
        if not list(api.items(POLICIES.path())):
            return (
                "The cluster has no GPUPolicy, so a workload is watched only if its owner asks. "
                "To watch every GPU workload, apply a GPUPolicy or set the Helm value "
                "policy.enabled=true."
            )
    if scope:
        return "Try -A."
    return (
        "One appears for each workload that has GPU pods and matches a GPUPolicy. If you expected "
        "some, check that the operator is running, and run `gpuwarden doctor`."
    )


def _print_usage(scopes: dict[str, GpuSeconds]) -> None:
    if scopes:
        say()
        print_table(
            ("", "GPUS", *MEASURES.values()),
            [
                (
                    name,
                    f"{round(seconds.paid, 1):g}",
                    *(percent(seconds.ratios()[key]) for key in MEASURES),
                )
                for name, seconds in scopes.items()
            ],
        )
