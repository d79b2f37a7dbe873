import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from gpuwarden.api.model import Json
from gpuwarden.api.pause import LONGEST_REASON, PauseSpec
from gpuwarden.cli import options
from gpuwarden.cli.output import Format, OutputOption, print_json, say
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import GpuwardenError, InputError


def pause(
    all_namespaces: options.AllNamespaces = False,
    duration: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="DURATION",
            help="How long the pause lasts, such as 2h. By default it lasts until you run "
            "`gpuwarden resume`.",
        ),
    ] = None,
    reason: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Why actions are paused. The owners of the affected workloads see this text.",
        ),
    ] = None,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Halt all of gpuwarden's actions in one namespace, or in all.

    The operator still judges workloads and warns their owners. Workloads that it has stopped stay
    stopped.

    Example: gpuwarden pause -A --for 2h --reason "storage outage"
    """
    from gpuwarden.cache.lookup import require_namespace
    from gpuwarden.disruption import pausing
    from gpuwarden.kube.client import connect
    from gpuwarden.plan.pauses import describe

    seconds = None if duration is None else options.seconds("--for", duration, least="1s")
    if len(reason or "") > LONGEST_REASON:
        raise InputError(f"--reason may have at most {LONGEST_REASON} characters")
    api = connect(kubeconfig, context, namespace)
    scope = options.scope(all_namespaces, namespace, api.namespace)
    require_namespace(api, scope)
    until = seconds and math.ceil(SYSTEM_CLOCK.now() + seconds)
    spec = PauseSpec(namespace=scope, until=until, reason=" ".join((reason or "").split()) or None)
    with _explaining_refusals("pause"):
        in_force = pausing.pause(api, spec)
    if in_force != spec:
        say(
            "note: a longer pause is in force, and stays. To shorten it, resume first.", stderr=True
        )
    if output is Format.JSON:
        print_json(as_json(in_force))
        return
    say(describe(in_force))
    if scope:
        say("Other namespaces are not paused. To pause them too: gpuwarden pause -A")
    say(f"To end it: gpuwarden resume {f'-n {scope}' if scope else '-A'}")


def resume(
    all_namespaces: options.AllNamespaces = False,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """End a pause, so that gpuwarden may act again.

    With -A, it ends every pause. Each action that was held then gets a new warning and a full
    notice period.

    Example: gpuwarden resume -A
    """
    from gpuwarden.disruption import pausing
    from gpuwarden.kube.client import connect
    from gpuwarden.plan.pauses import describe

    api, now = connect(kubeconfig, context, namespace), SYSTEM_CLOCK.now()
    scope = options.scope(all_namespaces, namespace, api.namespace)
    with _explaining_refusals("resume"):
        ended = pausing.resume(api, scope, now)
        left = pausing.read_pauses(api).in_force(now, scope)
    if output is Format.JSON:
        print_json({"resumed": list(map(as_json, ended)), "pauses": list(map(as_json, left))})
    elif ended:
        for spec in ended:
            say(f"Ended the pause in {spec.scope}.")
        if not left:
            say("Each held action now gets a whole new notice.")
    elif not left:
        say(f"No pause is in force in {f'namespace {scope}' if scope else 'any namespace'}.")
    if left:
        raise GpuwardenError(f"{describe(left[0])} To end that: gpuwarden resume -A")


def as_json(spec: PauseSpec) -> Json:
    return spec.model_dump(mode="json", by_alias=True)


@contextmanager
def _explaining_refusals(verb: str) -> Iterator[None]:
    from gpuwarden.kube.client import ApiError

    try:
        yield
    except ApiError as error:
        if error.status == 403:
            raise GpuwardenError(
                f"only administrators may {verb}: it takes the ClusterRole gpuwarden-on-call, "
                "bound across the cluster. To spare one workload, use gpuwarden snooze"
            ) from None
        if error.status == 404:
            raise GpuwardenError(
                "this cluster has no GPUPause CRD, so its gpuwarden is older than this command. "
                "Upgrade it, or set the Helm value budget.actions=0"
            ) from None
        raise
