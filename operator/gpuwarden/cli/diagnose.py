import json
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api.pods import GpuPod, PodState
from gpuwarden.cli import options
from gpuwarden.cli.fleet import Workload
from gpuwarden.cli.output import Format, OutputOption, plain, print_json, say
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import GpuwardenError
from gpuwarden.paths import require_writable

if TYPE_CHECKING:
    from gpuwarden.api.inspection import Inspection
    from gpuwarden.kube.client import KubeApi

_NO_INSPECTION = (
    "Inspection is off, so no stacks are known. With it, gpuwarden would name the rank and the "
    "line that the job waits in, and tell a hang from a checkpoint. An administrator can turn it "
    "on with the Helm values probe.enabled and probe.inspect.enabled."
)


def diagnose(
    name: options.Name,
    wait: Annotated[
        str,
        typer.Option(
            "--wait",
            metavar="DURATION",
            help="How long to wait for the node probes to inspect the pods. With 0, show the "
            "latest inspection and ask for no new one.",
        ),
    ] = "90s",
    file: Annotated[
        Path | None,
        typer.Option(
            "--file",
            help="Also save the result to this file, for example to attach it to a ticket.",
        ),
    ] = None,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show a workload's stacks, known failures in its logs, and the health of its nodes.

    The stacks need inspection, which an administrator turns on with the Helm values probe.enabled
    and probe.inspect.enabled.

    Example: gpuwarden diagnose job/train --file train.txt
    """
    from gpuwarden.cache.diagnosis import read_logs
    from gpuwarden.cache.lookup import find_target, find_workload
    from gpuwarden.cli.diagnosis import Findings
    from gpuwarden.cli.staleness import warn_if_stale
    from gpuwarden.kube.client import connect

    seconds = options.seconds("--wait", wait)
    if file:
        require_writable(file)
    api = connect(kubeconfig, context, namespace)
    workload, notes, pods = Workload.read(find_workload(api, name)), list[str](), list[GpuPod]()
    warn_if_stale(api, [workload.status])
    try:
        pods = find_target(api, name)[1]
    except GpuwardenError as error:
        notes.append(f"Its pods could not be listed: {error}.")
    inspections = _inspect(api, workload, pods, seconds, notes)
    with suppress(GpuwardenError):  # the verdict may have changed meanwhile
        workload = Workload.read(find_workload(api, name))
    findings = Findings.of(workload, inspections, notes)
    findings.logs = read_logs(api, pods, findings.suspect_pods)
    lines = list(findings.lines())
    if output is Format.JSON:
        print_json(findings.to_json())
    else:
        for line, style in lines:
            say(line, style)
    if file:
        text = "\n".join(plain(line).plain for line, _ in lines)
        _save(file, json.dumps(findings.to_json(), indent=2) if output is Format.JSON else text)


def _inspect(
    api: "KubeApi", workload: Workload, pods: list[GpuPod], wait: float, notes: list[str]
) -> "list[Inspection]":
    """Whatever keeps it from a fresh look goes into `notes`."""
    from gpuwarden.cache.diagnosis import await_answers, read_inspections, request_look
    from gpuwarden.kube.client import ApiError

    running = [pod for pod in pods if pod.state is PodState.RUNNING and pod.active]
    if not workload.status.inspection_enabled:
        notes.append(_NO_INSPECTION)
        return []
    if not running:
        notes.append("None of its GPU pods is running, so there is nothing to look inside.")
        return []
    try:
        known = read_inspections(api, workload.name)
    except ApiError as error:
        notes.append(f"Its stacks could not be read: {error}.")
        return []
    if not wait:
        return known
    try:
        request = request_look(api, workload.name, math.floor(SYSTEM_CLOCK.now()))
    except ApiError as error:
        notes.append(f"A fresh look could not be asked for: {error}.")
        return known
    say(f"Waiting for the probes to look inside {len(running)} pod(s)...", stderr=True)
    if late := await_answers(api, workload.name, request, running, wait, SYSTEM_CLOCK):
        notes.append(
            f"No fresh answer came for {len(late)} of {len(running)} pods, such as {late[0]}. "
            "Check that the operator runs and that the probe runs on their nodes, or raise --wait."
        )
    return read_inspections(api, workload.name)


def _save(file: Path, text: str) -> None:
    try:
        file.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise GpuwardenError(f"{file} cannot be written: {error.strerror}") from None
    say(
        f"Wrote {file}. It holds stacks and log lines, so read it before you share it.", stderr=True
    )
