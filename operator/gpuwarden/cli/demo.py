import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Group
from rich.live import Live
from rich.table import Table

from gpuwarden.cli.fleet import HEADINGS, Workload
from gpuwarden.cli.output import console, plain, print_table, say, table
from gpuwarden.cli.run import read_settings, run
from gpuwarden.errors import GpuwardenError, InputError

if TYPE_CHECKING:
    from gpuwarden.sandbox.processes import Processes
    from gpuwarden.sandbox.sandbox import Sandbox
    from gpuwarden.sandbox.week import Week

_GIVE_UP_AFTER = 240
_PRICE = "H100=3.50"
_REPORT = "gpuwarden-report.html"
_WEEK_REPORT = "gpuwarden-simulated-week.html"
_WEEK_BACKTEST = "gpuwarden-simulated-backtest.html"
# By the names of the parameters of `run`.
_STORY_SETTINGS = {"interval": "2s", "budget": 100, "prices": [_PRICE]}
_PANEL = "The operator's flags. Each needs --keep, and skips the example jobs"
_NEXT_STEPS = """
To get the report by team, and what a policy would have saved, from your own Prometheus:
  gpuwarden report --prometheus-url URL --group-by team --file report.html
  gpuwarden backtest --prometheus-url URL --file backtest.html
To try both on the simulated week, run the demo with --keep."""


def _flag(name: str, help: str, **more: Any) -> Any:
    """With no variable, since settings for a real operator must not reach the sandbox's."""
    return typer.Option(name, help=help, rich_help_panel=_PANEL, **more)


def demo(
    invocation: typer.Context,
    keep: Annotated[
        bool,
        typer.Option("--keep", help="Keep the cluster running for kubectl until you press Ctrl-C."),
    ] = False,
    skip_story: Annotated[
        bool,
        typer.Option(
            "--skip-story",
            help="Start with an empty cluster, and run no example jobs. It needs --keep.",
        ),
    ] = False,
    interval: Annotated[
        str | None,
        _flag(
            "--interval", "How often to judge the workloads. The default is 2s.", metavar="DURATION"
        ),
    ] = None,
    dry_run: Annotated[
        bool, _flag("--dry-run", "Judge workloads and warn about them, but change none.")
    ] = False,
    budget: Annotated[
        int | None,
        _flag(
            "--budget",
            "The most actions to take in one --budget-window. The default is 100.",
            min=0,
            max=1000,
        ),
    ] = None,
    budget_window: Annotated[
        str | None,
        _flag(
            "--budget-window",
            "The time over which --budget counts actions. The default is 10m.",
            metavar="DURATION",
        ),
    ] = None,
    max_cpu: Annotated[
        int | None,
        _flag(
            "--max-cpu",
            "The highest CPU limit, in cores, that the Rescale action gives a container whose GPUs "
            "wait for its CPU.",
            min=1,
        ),
    ] = None,
    inspect: Annotated[
        bool, _flag("--inspect", "Have simulated probes tell a hung job from one that is saving.")
    ] = False,
    notifications: Annotated[
        Path | None,
        _flag(
            "--notifications",
            "A YAML file of notification routes. Their webhooks get real posts.",
            metavar="FILE",
        ),
    ] = None,
    prices: Annotated[
        list[str] | None,
        _flag(
            "--price",
            "The price of one GPU for one hour, as in H100=3.50. You can repeat this flag.",
            metavar="[MODEL=]PRICE",
        ),
    ] = None,
    currency: Annotated[
        str | None,
        _flag("--currency", "The currency of the --price values, such as EUR. It is only a label."),
    ] = None,
) -> None:
    """Watch gpuwarden work on a real control plane with simulated GPUs. Needs no Docker or GPU.

    It ends by writing two reports in this folder: one of the demo, and one of a simulated week.

    Example: gpuwarden demo --keep
    """
    if sys.platform == "win32":
        raise GpuwardenError("the sandbox needs Linux. On Windows, run it in WSL")
    chosen = _chosen_settings(invocation.params)
    # The story waits for actions that other settings could hold for good.
    is_rehearsal = skip_story or bool(chosen)
    flags = _operator_flags(invocation, _STORY_SETTINGS | {"inspect": not is_rehearsal} | chosen)
    if is_rehearsal and not keep:
        raise InputError(
            "--skip-story and the operator's flags are for trying your own manifests. Add --keep"
        )
    from gpuwarden.sandbox.processes import Processes
    from gpuwarden.sandbox.sandbox import sandbox

    # SIGINT too: a shell starts its background jobs with that ignored.
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.default_int_handler)
    say("Starting etcd, Kubernetes, Prometheus and two simulated nodes of 8 GPUs...")
    with sandbox() as box, ExitStack() as stack:
        box.start_operator(*flags)
        if is_rehearsal:
            box.wait_for_operator()
            say(f"The cluster is empty, and its operator runs with: {shlex.join(flags)}")
            _stay(box, "kubectl apply -f FILE   # your policies and jobs", "gpuwarden status -A")
            return
        say("The demo's rules wait seconds; the built-in ones wait 15 to 60 minutes.\n")
        began = time.time()
        _play(box)
        _write_report(box, began)
        week = _show_week(stack.enter_context(closing(Processes())), box.programs)
        if not keep:
            say(_NEXT_STEPS)
            return
        _stay(
            box,
            "gpuwarden explain gang",
            "gpuwarden diagnose saver",
            f"gpuwarden report --prometheus-url {box.prometheus_url} --since 5m --price {_PRICE}",
            "# The simulated week: its report by team, and what a policy would have saved",
            shlex.join(["gpuwarden", *week.report(_WEEK_REPORT)]),
            shlex.join(["gpuwarden", *week.backtest(_WEEK_BACKTEST)]),
            "# Free the GPUs for your own manifests",
            "kubectl delete jobs,deployments,gpuw --all",
        )


def _chosen_settings(given: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in given.items()
        if name in signature(run).parameters and value is not False and value not in (None, (), [])
    }


def _operator_flags(invocation: typer.Context, settings: dict[str, Any]) -> list[str]:
    """They are checked as `run` will check them, before any server is fetched or started."""
    defaults = {name: known.default for name, known in signature(run).parameters.items()}
    routes = read_settings(defaults | settings).routes
    # The operator runs in the sandbox's own folder.
    if any(route.url_file and not route.url_file.is_absolute() for route in routes):
        raise InputError("--notifications: in the sandbox, each urlFile must be an absolute path")
    flags = []
    for option in (option for option in invocation.command.params if option.name in settings):
        flag, value = option.opts[0], settings[str(option.name)]
        if option.name == "notifications":
            value = Path(value).absolute()
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is not False:
                flags.append(flag if item is True else f"{flag}={item}")
    return flags


def _play(box: "Sandbox") -> None:
    from gpuwarden.kube.resources import WORKLOADS
    from gpuwarden.sandbox.story import Story

    story, began, out = Story(box), time.monotonic(), console()
    with Live(console=out, auto_refresh=False, transient=True) as live:
        while True:
            box.processes.check_alive()
            fleet = [Workload.read(body) for body in box.api.items(WORKLOADS.path())]
            elapsed = time.monotonic() - began
            for name, words in story.advance(
                {workload.name: workload.status for workload in fleet}
            ):
                out.print(_scene(elapsed, name, words, out.is_terminal))
            if not story.remaining:
                break
            if elapsed > _GIVE_UP_AFTER:
                raise GpuwardenError(f"the demo stalled, waiting for {story.remaining[0]}")
            live.update(
                Group("", table(HEADINGS, [workload.row() for workload in fleet])), refresh=True
            )
            time.sleep(0.3)
    say()
    print_table(HEADINGS, [workload.row() for workload in fleet])


def _write_report(box: "Sandbox", began: float) -> None:
    from gpuwarden.telemetry.access import Access
    from gpuwarden.telemetry.prometheus import Prometheus

    prometheus = Prometheus(box.prometheus_url, Access(timeout=5))
    # Offset, since the report ends on a whole second.
    scraped = "gpuwarden_restores_total offset 1s > 0"
    box.processes.wait_for("the operator's metrics", lambda: prometheus.query(scraped))
    seconds = time.time() - began
    history = ("--prometheus-url", box.prometheus_url, "--since", f"{seconds:.0f}s", "--step", "1s")
    command = box.command("report", *history, "--price", _PRICE, "--file", _REPORT)
    _write_page(command, f"\nWrote {_REPORT}: where this minute's simulated GPU time went.")


def _show_week(processes: "Processes", programs: Path) -> "Week":
    """After the example jobs, whose rules of a few seconds need the CPU."""
    from gpuwarden.sandbox.teams import TEAMS
    from gpuwarden.sandbox.week import GPUS, load_week

    say(f"Simulating a week of {GPUS} GPUs and {len(TEAMS)} teams...")
    week = load_week(processes, programs, time.time())
    _write_page(
        [sys.executable, "-m", "gpuwarden", *week.report(_WEEK_REPORT)],
        f"Wrote {_WEEK_REPORT}: that simulated week, by team.",
    )
    return week


def _write_page(command: Sequence[str | Path], success: str) -> None:
    from gpuwarden.sandbox.processes import clean_environment

    result = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
    failure = f"The report could not be written. {result.stderr.strip()}"
    say(failure if result.returncode else success)


def _scene(elapsed: float, name: str, words: str, wrap: bool) -> object:
    lead = f"{elapsed:3.0f}s  {name:<11}"
    if not wrap:
        return plain(lead + words)
    hanging = Table.grid()
    hanging.add_column(no_wrap=True, min_width=len(lead))
    hanging.add_row(plain(lead, "bold"), plain(words))
    return hanging


def _stay(box: "Sandbox", *commands: str) -> None:
    folders = f"{box.programs}:{Path(sys.executable).parent}"
    lines = (
        "\nThe cluster stays up until Ctrl-C. In another terminal:",
        f"  export KUBECONFIG={shlex.quote(str(box.kubeconfig))}",
        f'  export PATH={shlex.quote(folders)}:"$PATH"',
        *(f"  {command}" for command in commands),
        f"Prometheus: {box.prometheus_url}",
        f"Operator log: {box.processes.log_of('operator')}",
    )
    print(*lines, sep="\n", flush=True)
    try:
        while True:
            box.processes.check_alive()
            time.sleep(1)
    except KeyboardInterrupt:
        say()
