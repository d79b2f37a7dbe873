import contextlib
import math
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api.names import SNOOZE_ANNOTATION
from gpuwarden.api.status import WorkloadStatus
from gpuwarden.api.terms import Phase
from gpuwarden.api.times import format_time
from gpuwarden.cli import options
from gpuwarden.cli.fleet import Workload
from gpuwarden.cli.output import Format, OutputOption, print_json, say
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import GpuwardenError
from gpuwarden.plan.snooze import restore_command

if TYPE_CHECKING:
    from gpuwarden.api.pods import GpuPod
    from gpuwarden.workloads.kinds.base import Target


def snooze(
    name: options.Name,
    duration: Annotated[
        str,
        typer.Option(
            "--for", metavar="DURATION", help="How long the snooze lasts. Give 0 to end a snooze."
        ),
    ] = "4h",
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Keep gpuwarden from warning about or acting on one workload for a while.

    Example: gpuwarden snooze job/train -n ml --for 8h
    """
    from gpuwarden.cache.lookup import cron_job_path, find_target, find_workload, names_target
    from gpuwarden.kube.client import connect
    from gpuwarden.kube.resources import PODS, WORKLOADS

    seconds = options.seconds("--for", duration)
    until = format_time(math.ceil(SYSTEM_CLOCK.now() + seconds)) if seconds else None
    api = connect(kubeconfig, context, namespace)

    patch = {"metadata": {"annotations": {SNOOZE_ANNOTATION: until}}}

    def annotate_workload() -> None:
        api.patch(
            WORKLOADS.path(api.namespace, find_workload(api, name)["metadata"]["name"]), patch
        )

    def annotate_target(target: "Target", pods: "list[GpuPod]") -> None:
        api.patch(target.path, patch)
        # An owner may have put it on a pod by hand.
        for pod in (pod for pod in pods if SNOOZE_ANNOTATION in pod.annotations and not until):
            api.patch(PODS.path(pod.namespace, pod.name), patch)

    # Both, since a rollback can drop the target's annotations and a GPUWorkload can be replaced.
    subject = name
    if path := cron_job_path(api, name):
        api.patch(path, patch)
        with contextlib.suppress(GpuwardenError):
            annotate_workload()
    elif names_target(api, name) and _takes_snooze((found := find_target(api, name))[0], until):
        subject = str(found[0])
        annotate_target(*found)
        with contextlib.suppress(GpuwardenError):
            annotate_workload()
    else:
        annotate_workload()
        with contextlib.suppress(GpuwardenError):
            if _takes_snooze((found := find_target(api, name))[0], until):
                annotate_target(*found)
    if output is Format.JSON:
        print_json({"namespace": api.namespace, "name": name, "snoozeUntil": until})
    else:
        say(f"{subject} is snoozed until {until}." if until else f"{subject} is no longer snoozed.")
    if until:
        with contextlib.suppress(GpuwardenError):
            status = Workload.read(find_workload(api, name)).status
            _mention_limit(status)
            if status.phase is Phase.RECLAIMED:
                restore = restore_command(api.namespace, name)
                say(f"It has been reclaimed already. To undo that: {restore}", stderr=True)


def _takes_snooze(target: "Target", until: str | None) -> bool:
    """Ending a snooze only removes the annotation, and must reach every copy of it."""
    from gpuwarden.disruption.cleanup import annotating_redeploys

    return until is None or (target.is_top and not annotating_redeploys(target))


def _mention_limit(status: WorkloadStatus) -> None:
    for rule in status.rules:
        if rule.field == "limits.maxSnooze":
            say(
                f"A policy allows it {rule.value} of snoozing in all, and earlier snoozes used "
                f"{status.snooze_used or '0s'}. The snooze ends early if that runs out.",
                stderr=True,
            )
