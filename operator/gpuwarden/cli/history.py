import csv
import sys
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api.action import KEPT_FOR, ActionRecord
from gpuwarden.api.model import Json
from gpuwarden.api.terms import Action, Outcome, Verdict
from gpuwarden.api.text import csv_cell
from gpuwarden.api.times import format_time
from gpuwarden.cli import options
from gpuwarden.cli.output import print_json, print_table, say, say_whole
from gpuwarden.cli.readings import print_readings
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import GpuwardenError

if TYPE_CHECKING:
    from gpuwarden.cache.actions import StoredAction
    from gpuwarden.kube.client import KubeApi

_KEYS = (
    *("time", "namespace", "target", "action", "verdict", "reason", "gpus", "policy"),
    *("outcome", "restoredAt", "gpuHoursFreed"),
)
_KEPT = "kept"
_HEADINGS = {
    "time": "TIME",
    "namespace": "NAMESPACE",
    "target": "TARGET",
    "action": "ACTION",
    "verdict": "VERDICT",
    "reason": "REASON",
    "gpus": "GPUS",
    "policy": "POLICY",
    "outcome": "OUTCOME",
    "gpuHoursFreed": "FREED",
}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def history(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="List only the actions on this workload, such as job/train, and show their "
            "evidence.",
        ),
    ] = None,
    all_namespaces: options.AllNamespaces = False,
    since: Annotated[
        str,
        typer.Option(
            metavar="WHEN",
            help="List the actions since this moment. Give a duration before now, such as 12h, or "
            "a time, such as 2026-01-31T18:00:00Z.",
        ),
    ] = "14d",
    output: Annotated[
        Format, typer.Option("--output", "-o", help="The format in which to print the result.")
    ] = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """List the actions that gpuwarden took in the last 14 days.

    The list includes actions on workloads that have since been deleted.

    Example: gpuwarden history -A --since 12h
    """
    from gpuwarden.cache.lookup import require_namespace
    from gpuwarden.kube.client import connect

    now = SYSTEM_CLOCK.now()
    start = options.moment("--since", since, now)
    api = connect(kubeconfig, context, namespace)
    scope = options.scope(all_namespaces, namespace, api.namespace)
    require_namespace(api, scope)
    actions = _read(api, scope, start)
    if name:
        actions = _named(api, actions, name)
    rows = [_as_json(action, now) for action in actions]
    if start < now - KEPT_FOR:
        say("note: actions are kept for 14 days.", stderr=True)
    if output is Format.JSON:
        print_json({"actions": rows})
    elif output is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([_KEYS, *([csv_cell(row[key]) for key in _KEYS] for row in rows)])
    elif not rows:
        place = f"namespace {scope}" if scope else "any namespace"
        subject = f" on anything named {name}" if name else ""
        say(f"No action{subject} is recorded in {place} since {format_time(max(start, 0))}.")
        if name and "/" not in name:
            say("If it has been deleted, give its own kind and name, as in job/train.")
    else:
        _print_rows(rows, with_namespace=scope is None)
        for action in actions if name else ():
            _print_evidence(action)
        if not name:
            latest = f"{rows[-1]['target'].lower()} -n {rows[-1]['namespace']}"
            say_whole(f"To see the evidence for one: gpuwarden history {latest}")


def _read(api: "KubeApi", scope: str | None, since: float) -> list["StoredAction"]:
    from gpuwarden.cache.actions import read_actions
    from gpuwarden.kube.client import ApiError

    try:
        return sorted(read_actions(api, scope, since), key=lambda action: action.record.time)
    except ApiError as error:
        if error.status == 403:
            place = f"namespace {scope}" if scope else "every namespace"
            raise GpuwardenError(
                f"you may not read the history of {place}. That takes the role view there. "
                "Name a namespace of your own with -n"
            ) from None
        if error.status == 404:
            raise GpuwardenError(
                "this cluster has no GPUAction CRD, so it keeps no history. Upgrade gpuwarden there"
            ) from None
        raise


def _named(api: "KubeApi", actions: list["StoredAction"], name: str) -> list["StoredAction"]:
    """It takes the names that `explain` does, as far as they outlive the workload."""
    from gpuwarden.cache.lookup import find_workload
    from gpuwarden.cache.published_kinds import read_kinds

    word, _, bare = name.rpartition("/")
    kinds = {known.resource.kind for known in read_kinds(api).called(word)}

    def has_name(record: ActionRecord) -> bool:
        kind, _, own = record.target.partition("/")
        pods = {gpu.pod for gpu in record.evidence.gpus} if record.evidence else set()
        is_pod = bare in pods and (not word or "Pod" in kinds)
        return is_pod or (bare == own and (not word or kind in kinds))

    targets = {(it.namespace, it.record.target) for it in actions if has_name(it.record)}
    if not targets:
        with suppress(GpuwardenError):
            reference = find_workload(api, name)["spec"]["targetRef"]
            targets = {(api.namespace, f"{reference['kind']}/{reference['name']}")}
    return [action for action in actions if (action.namespace, action.record.target) in targets]


def _as_json(action: "StoredAction", now: float) -> Json:
    record = action.record
    stored = record.model_dump(mode="json", by_alias=True) | {
        "namespace": action.namespace,
        "gpuHoursFreed": round(record.gpu_hours_freed(now), 3),
        "evidence": record.evidence and record.evidence.to_json(),
    }
    return {key: stored[key] for key in (*_KEYS, "change", "evidence")}


def _print_rows(rows: list[Json], with_namespace: bool) -> None:
    keys = [key for key in _HEADINGS if with_namespace or key != "namespace"]
    shown = [row | _gpu_cells(row) for row in rows]
    print_table(
        [_HEADINGS[key] for key in keys],
        [["-" if row[key] is None else row[key] for key in keys] for row in shown],
        dispensable=("POLICY", "REASON", "FREED", "VERDICT"),
    )
    real = [row for row in rows if row["outcome"] != Outcome.DRY_RUN]
    freed = sum(row["gpuHoursFreed"] for row in real)
    undone = sum(row["restoredAt"] is not None for row in real)
    skipped = f" A dry run skipped {len(rows) - len(real)} more." * (len(rows) > len(real))
    say(f"\n{len(real)} action(s) freed {freed:.1f} GPU-hours, and {undone} were undone.{skipped}")
    if any(row["gpus"] == _KEPT for row in shown):
        say(f"GPUS is {_KEPT!r} for a Restart or a higher CPU limit, since that frees none.")


def _gpu_cells(row: Json) -> Json:
    if row["action"] == Action.RESTART or row["verdict"] == Verdict.STARVED:
        return {"gpus": _KEPT, "gpuHoursFreed": None}
    return {"gpuHoursFreed": f"{row['gpuHoursFreed']:.1f}h"}


def _print_evidence(action: "StoredAction") -> None:
    record = action.record
    rehearsal = " (dry run)" * (record.outcome is Outcome.DRY_RUN)
    say(f"\n{record.action} of {record.target} at {format_time(record.time)}{rehearsal}", "bold")
    if record.evidence is None:
        say("No evidence was kept.")
        return
    say(record.evidence.message)
    if record.evidence.gpus:
        print_readings("The last readings", record.evidence.gpus)
    for tail in record.evidence.logs:
        say(f"\nThe end of the log of {tail.container}:", "bold")
        say_whole(tail.text.expandtabs().rstrip())
