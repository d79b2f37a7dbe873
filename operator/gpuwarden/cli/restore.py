from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api import names
from gpuwarden.api.model import Json
from gpuwarden.api.times import format_duration, format_time
from gpuwarden.cli import options
from gpuwarden.cli.output import Format, OutputOption, print_json, say
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import GpuwardenError, InputError

if TYPE_CHECKING:
    from gpuwarden.disruption.restoring import Restored
    from gpuwarden.kube.client import KubeApi


def restore(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="The workload, given as KIND/NAME (such as job/train), as the name of its "
            "GPUWorkload, or as the name of one of its pods.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help="Undo every action since this moment, instead of naming one workload. Give a "
            "duration before now, such as 1h, or a time, such as 2026-01-31T18:00:00Z.",
        ),
    ] = None,
    all_namespaces: options.AllNamespaces = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be restored, and change nothing.")
    ] = False,
    wait: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="Wait this long for the named workload's pods to come back, and fail if none "
            "does. With 0, do not wait.",
        ),
    ] = "0",
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Undo what gpuwarden did to one workload, or to all of them since a given time.

    It reads the undo record on the workload itself, so it works while the operator is down.

    Example: gpuwarden restore job/train -n ml --wait 2m
    """
    from gpuwarden.kube.client import connect

    patience = options.seconds("--wait", wait)
    if (name is None) == (since is None):
        raise InputError("give either a NAME such as job/train, or --since, as in -A --since 1h")
    if name is not None and all_namespaces:
        raise InputError("-A goes with --since. For one workload, give its namespace with -n")
    if patience and (since is not None or dry_run):
        raise InputError("--wait goes with a NAME, and not with --since or --dry-run")
    start = 0 if since is None else options.moment("--since", since, SYSTEM_CLOCK.now())
    api = connect(kubeconfig, context, namespace)
    if name is None:
        scope = options.scope(all_namespaces, namespace, api.namespace)
        _restore_all(api, scope, int(start), dry_run, output)
    else:
        _restore_named(api, name, dry_run, patience, output)


def _restore_named(
    api: "KubeApi", name: str, dry_run: bool, patience: float, output: Format
) -> None:
    from gpuwarden.cache.lookup import find_target
    from gpuwarden.disruption import restoring, undo

    target, pods = find_target(api, name)
    if target.deleting:
        raise GpuwardenError(f"{target} is being deleted, which cannot be undone")
    done = restoring.restore(api, target, SYSTEM_CLOCK.now(), dry_run)
    if output is Format.JSON:
        print_json(_as_json(done) | {"dryRun": dry_run})
    elif done.changes or done.is_requested:
        say(_describe(done, str(target), dry_run))
    else:
        say(f"Nothing to restore: no change by gpuwarden is in force on {target}.")
    if not (patience and (done.changes or done.is_requested)):
        return
    deadline, before = SYSTEM_CLOCK.monotonic() + patience, sum(pod.active for pod in pods)
    see = f"See: kubectl describe {target.kind.word} {target.name} -n {target.namespace}"

    def is_answered() -> bool:
        return names.RESTORE_ANNOTATION not in find_target(api, name)[0].annotations

    def is_back() -> bool:
        return sum(pod.active for pod in find_target(api, name)[1]) > before

    if done.is_requested and not _comes_true(is_answered, deadline):
        raise GpuwardenError(f"no operator has answered. Ask an administrator to restore {target}")
    if done.is_requested and undo.recorded_entries(find_target(api, name)[0]):
        raise GpuwardenError(f"the operator could not restore {target}. {see}")
    has_stopped = any(entry.change.pods_left is not None for entry in undo.recorded_entries(target))
    if has_stopped and not _comes_true(is_back, deadline):
        raise GpuwardenError(
            f"no pod of {target} has come back in {format_duration(patience)}. "
            f"It may be waiting in a queue. {see}"
        )


def _restore_all(
    api: "KubeApi", scope: str | None, since: float, dry_run: bool, output: Format
) -> None:
    from gpuwarden.cache.lookup import require_namespace
    from gpuwarden.disruption.restoring import restore_since
    from gpuwarden.disruption.survey import Survey

    require_namespace(api, scope)
    survey, done = Survey(api, scope), []
    for restored in restore_since(api, survey, since, SYSTEM_CLOCK.now(), dry_run):
        done.append(restored)
        if output is Format.TEXT:
            say(_describe(restored, f"{restored.target} in {restored.target.namespace}", dry_run))
    if output is Format.JSON:
        workloads = list(map(_as_json, done))
        print_json({"dryRun": dry_run, "workloads": workloads, "errors": survey.errors})
    else:
        if not (done or survey.errors):
            place = f"namespace {scope}" if scope else "any namespace"
            say(f"No change since {format_time(max(since, 0))} is in force in {place}.")
        for error in survey.errors:
            say(f"error: {error}", stderr=True)
    if survey.errors:
        raise typer.Exit(1)


def _as_json(done: "Restored") -> Json:
    place = {"namespace": done.target.namespace, "target": str(done.target)}
    return place | {"restored": done.changes, "requested": done.is_requested}


def _describe(done: "Restored", subject: str, dry_run: bool) -> str:
    if done.is_requested:
        return (
            f"{'Would ask' if dry_run else 'Asked'} the operator to restore {subject}, since that "
            "takes a right which you lack. It does so in its next sweep."
        )
    changes = ", ".join(done.changes) or "nothing was left to undo"
    return f"{'Would restore' if dry_run else 'Restored'} {subject}: {changes}."


def _comes_true(condition: Callable[[], bool], deadline: float) -> bool:
    while not (holds := condition()) and SYSTEM_CLOCK.monotonic() < deadline:
        SYSTEM_CLOCK.sleep(1)
    return holds
