import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api.model import Json
from gpuwarden.cli import options
from gpuwarden.cli.output import Format, OutputOption, print_json, print_table, say, say_whole
from gpuwarden.clock import SYSTEM_CLOCK

if TYPE_CHECKING:
    from gpuwarden.disruption.cleanup import Cleanup
    from gpuwarden.workloads.kinds.base import Target


def cleanup(
    all_namespaces: options.AllNamespaces = False,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="List the warnings that would be removed, and change nothing."
        ),
    ] = False,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Remove gpuwarden's warnings after an uninstall, and list the workloads that are still
    stopped.

    It restores nothing. For each stopped or rescaled workload, it prints the command that does.

    Example: gpuwarden cleanup -A --dry-run
    """
    from gpuwarden.disruption.cleanup import Cleanup
    from gpuwarden.kube.client import connect

    api = connect(kubeconfig, context, namespace)
    done = Cleanup(api, options.scope(all_namespaces, namespace, api.namespace), dry_run)
    done.run(SYSTEM_CLOCK.now())
    flags = {"--context": context, "--kubeconfig": kubeconfig}
    cluster = [str(word) for flag, value in flags.items() if value for word in (flag, value)]
    result = _as_json(done, dry_run, cluster)
    if output is Format.JSON:
        print_json(result)
    else:
        _print(result, "any namespace" if all_namespaces else f"namespace {api.namespace}")
    if done.errors:
        raise typer.Exit(1)


def _as_json(done: "Cleanup", dry_run: bool, cluster_flags: list[str]) -> Json:
    from gpuwarden.cache.owners import Reference

    def place(target: "Target") -> Json:
        return {"namespace": target.namespace, "target": str(target)}

    def command(target: "Target") -> str:
        name = Reference(*target.resource.group_kind, target.name).argument(done.kinds)
        return shlex.join(["gpuwarden", "restore", name, "-n", target.namespace, *cluster_flags])

    return {
        "dryRun": dry_run,
        "cleaned": list(map(place, done.cleaned)),
        "skipped": list(map(place, done.skipped)),
        "inForce": [
            place(target)
            | {"changes": [str(entry.change) for entry in entries], "command": command(target)}
            for target, entries in done.in_force
        ],
        "errors": done.errors,
    }


def _print(result: Json, scope: str) -> None:
    cleaned, skipped, in_force = (result[key] for key in ("cleaned", "skipped", "inForce"))
    if cleaned:
        verb = "Would remove" if result["dryRun"] else "Removed"
        say(f"{verb} the warning from {len(cleaned)} object(s):", "bold")
        _print_targets(cleaned)
    else:
        say(f"No warning was {'found to remove' if result['dryRun'] else 'removed'} in {scope}.")
    if skipped:
        say("\nThese keep the warning, since their controller would redeploy them:", "bold")
        _print_targets(skipped)
    if in_force:
        say(f"\n{len(in_force)} workload(s) still have a change in force:", "bold")
    else:
        say(f"\nNo change by gpuwarden was found in force in {scope}.")
    for entry in in_force:
        say(f"{entry['target']}: {', '.join(entry['changes'])}")
        say_whole(f"  {entry['command']}")
    for error in result["errors"]:
        say(f"error: {error}", stderr=True)


def _print_targets(entries: list[Json]) -> None:
    print_table(
        ("NAMESPACE", "OBJECT"), [(entry["namespace"], entry["target"]) for entry in entries]
    )
