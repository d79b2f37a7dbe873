"""The `gpuwarden` command."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from gpuwarden.cli import options
from gpuwarden.cli.backtest import backtest
from gpuwarden.cli.cleanup import cleanup
from gpuwarden.cli.command import Command, Group
from gpuwarden.cli.crds import crds
from gpuwarden.cli.demo import demo
from gpuwarden.cli.diagnose import diagnose
from gpuwarden.cli.doctor import doctor
from gpuwarden.cli.explain import explain
from gpuwarden.cli.history import history
from gpuwarden.cli.notify import notify
from gpuwarden.cli.output import say
from gpuwarden.cli.pause import pause, resume
from gpuwarden.cli.replay import replay
from gpuwarden.cli.report import report
from gpuwarden.cli.restore import restore
from gpuwarden.cli.run import run
from gpuwarden.cli.snooze import snooze
from gpuwarden.cli.status import status
from gpuwarden.errors import GpuwardenError

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Try it, with nothing installed in a cluster": (demo, report, backtest, replay),
    "See what gpuwarden found and did": (status, explain, diagnose, history),
    "Put off, halt or undo its actions": (snooze, restore, pause, resume),
    "Set up and run the operator": (run, doctor, notify, crds, cleanup),
}
for heading, commands in _COMMANDS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=heading)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"gpuwarden {version('gpuwarden')}")
        raise typer.Exit


@app.callback()
def root(
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find idle, starved and deadlocked GPU jobs on Kubernetes, and get the GPUs back.

    Run `gpuwarden COMMAND --help` to see the flags of one command.

    Example: gpuwarden status -A
    """


def main() -> None:
    try:
        app(prog_name="gpuwarden")
    except GpuwardenError as error:
        say(f"error: {error}", stderr=True)
        sys.exit(error.exit_code)
