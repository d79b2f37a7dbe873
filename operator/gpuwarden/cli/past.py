"""What `backtest` and `report` share: a range of history, and a progress bar over it."""

import gc
import math
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuwarden.api.times import (
    DURATION_PATTERN,
    LONGEST_DURATION,
    describe_duration,
    format_duration,
    format_time,
    parse_time,
)
from gpuwarden.cli.figures import minute
from gpuwarden.cli.options import seconds
from gpuwarden.cli.output import console
from gpuwarden.cli.prometheus_options import read_access
from gpuwarden.errors import InputError

if TYPE_CHECKING:
    from gpuwarden.kube.client import KubeApi
    from gpuwarden.report.backtest_document import Backtest
    from gpuwarden.report.document import Report
    from gpuwarden.telemetry.history.source import History

Since = Annotated[
    str,
    typer.Option(
        metavar="WHEN",
        help="The start of the period. Give a duration before its end, such as 7d, a date, or a "
        "time such as 2026-01-31T18:00:00Z.",
    ),
]
Until = Annotated[
    str | None,
    typer.Option(
        metavar="WHEN",
        help="The end of the period. Give a duration before now, such as 1d, a date, or a time "
        "such as 2026-01-31T18:00:00Z. The default is now.",
    ),
]
PolicyFile = Annotated[
    Path | None,
    typer.Option(
        "--policy",
        metavar="FILE",
        help="A YAML file with the GPUPolicies and GPUWorkloads whose rules judge the workloads.",
    ),
]
SavingsHorizon = Annotated[
    str,
    typer.Option(
        metavar="DURATION",
        help="The longest time for which a stop counts as saving GPUs. Set it to how long waste "
        "usually lasts before its owner notices.",
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        help="Cover only the workloads of this namespace. The default is every namespace.",
        rich_help_panel="Cluster",
    ),
]

CLUSTER_NOT_NEEDED = "No label or owner was needed from the cluster, so it was not read."
_LONGEST_STEP = 3600
_FEWEST_STEPS = 100
MOST_STEPS = 25_000_000


def named_cluster(kubeconfig: Path | None, context: str | None) -> "KubeApi | None":
    """Sends no request, so a bad flag is refused before any history is read."""
    if not (kubeconfig or context):
        return None
    from gpuwarden.kube.client import connect

    return connect(kubeconfig, context)


def heading(result: "Backtest | Report") -> str:
    scope = f"in {result.scope} " if result.scope else ""
    span = f"{minute(result.since)} to {minute(result.until)} UTC"
    return f"{scope}from {span}, in steps of {describe_duration(result.step_seconds)}"


def read_horizon(text: str) -> int:
    return round(seconds("--savings-horizon", text, least="1m"))


def read_range(since: str, until: str | None) -> tuple[int, int]:
    """A duration in --since counts back from --until."""
    now = time.time()
    end = min(_moment("--until", until, now), now) if until else now
    start = _moment("--since", since, end)
    if end - start > LONGEST_DURATION + 1:
        raise InputError(
            f"--since may lie at most {format_duration(LONGEST_DURATION)} before the end of the "
            "range. Give a later time"
        )
    if not 0 <= start <= end - 1:
        raise InputError(
            f"--since must lie before the end of the range, {format_time(max(end, 0))}, "
            "and after 1970"
        )
    return int(start), int(end)


def _moment(option: str, text: str, now: float) -> float:
    if re.fullmatch(DURATION_PATTERN, text):
        return now - seconds(option, text)
    try:
        return parse_time(text)
    except ValueError:
        raise InputError(
            f"{option}: {text!r} is neither a duration such as 7d, nor a time such as 2030-01-31 "
            "or 2030-01-31T18:00:00Z"
        ) from None


def _read_step(text: str | None, usual: int, span: int) -> int:
    step = (
        round(seconds("--step", text, "1s")) if text else max(min(usual, span // _FEWEST_STEPS), 1)
    )
    if step > _LONGEST_STEP:
        raise InputError("--step must be at most 1h")
    if span > step * MOST_STEPS:
        raise InputError(
            f"that range has over {MOST_STEPS:,} steps. Shorten --since, or give a --step of at "
            f"least {format_duration(math.ceil(span / MOST_STEPS))}"
        )
    return step


@contextmanager
def reading_history(
    given: dict[str, Any], usual_step: int
) -> Iterator[tuple["History", Callable[[float], None]]]:
    """`given` is a command's parsed parameters."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    from gpuwarden.telemetry.history.source import History
    from gpuwarden.telemetry.prometheus import Prometheus

    if not given["url"]:
        raise InputError("set --prometheus-url, such as http://localhost:9090 after a port-forward")
    since, until = read_range(given["since"], given["until"])
    step_for = partial(_read_step, given["step"], usual_step)
    step_for(until - since)  # so that a bad one is refused before anything is read
    prometheus = Prometheus(given["url"], read_access(given))
    # Answers are millions of small lists, and looking for cycles among them doubles the time.
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console(True), transient=True, disable=not sys.stderr.isatty())
    try:
        with bar:
            task = bar.add_task("Reading history", total=None)
            history = History(prometheus, since, until, step_for, given["namespace"] or None)
            yield history, lambda share: bar.update(task, total=1, completed=share)
    finally:
        gc.set_threshold(*thresholds)
