"""The `gpuwarden-probe` command."""

import errno
import json
import logging
import os
import platform
import re
import signal
import sys
from contextlib import suppress
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuwarden_probe import output
from gpuwarden_probe.errors import ProbeError, UsageError
from gpuwarden_probe.help import Command
from gpuwarden_probe.results import Result, overall

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TERM = rf"([0-9]{{1,6}}(?:\.[0-9]{{1,6}})?)({'|'.join(_UNITS)})"
_LONGEST = 3650 * 86400
_LONGEST_SOCKET_PATH = 107
# From the gravest down.
_EXIT_CODES = {Result.FAIL: 1, Result.COULD_NOT_RUN: 3, Result.WARN: 4}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Threshold(StrEnum):
    WARN = Result.WARN
    COULD_NOT_RUN = Result.COULD_NOT_RUN
    FAIL = Result.FAIL


def _option(flag: str, help: str, *short: str, **more: Any) -> Any:
    variable = f"GPUWARDEN_PROBE_{flag.partition('/')[0].upper().replace('-', '_')}"
    return typer.Option(f"--{flag}", *short, envvar=variable, show_envvar=False, help=help, **more)


def _duration(flag: str, help: str) -> Any:
    return _option(flag, help, metavar="DURATION")


def _seconds(flag: str, text: str) -> float:
    seconds = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_TERM, text))
    if not re.fullmatch(f"(?:{_TERM})+", text) or not 0 < seconds <= _LONGEST:
        raise UsageError(f"--{flag} must be a duration such as 30s, 5m or 1d, not {text!r}")
    return seconds


def _window(flag: str, text: str) -> float:
    with suppress(UsageError):
        if 1 <= (seconds := _seconds(flag, text)) <= _UNITS["h"]:
            return seconds
    raise UsageError(f"--{flag} must be a duration from 1s to 1h, such as 10s, not {text!r}")


# These never show the value, which may be a secret that was given in place of its file.


def _check_kubeconfig(given: Path | None) -> None:
    if files := given or os.environ.get("KUBECONFIG"):
        try:
            (given or Path(str(files).partition(os.pathsep)[0])).stat()
        except OSError as error:
            raise UsageError(
                f"{'--kubeconfig' if given else 'KUBECONFIG'} cannot be read: {error.strerror}. "
                "Give the file's path, not what is in it"
            ) from None


def _check_state_file(path: Path | None) -> None:
    """It need not exist yet."""
    try:
        if path and path.is_dir():
            raise UsageError(f"--state-file cannot be used: {os.strerror(errno.EISDIR)}")
    except OSError as error:
        raise UsageError(f"--state-file cannot be used: {error.strerror}") from None


def _check_socket(path: Path | None) -> None:
    """The kubelet may create it later."""
    if path and not (str(path).isprintable() and len(bytes(path)) <= _LONGEST_SOCKET_PATH):
        raise UsageError(
            f"--pod-resources-socket must be a path of at most {_LONGEST_SOCKET_PATH} bytes, "
            "in UTF-8"
        )


Timeout = Annotated[
    str, _duration("timeout", "How long one check may take before its result is could-not-run.")
]
Cuda = Annotated[
    bool,
    _option(
        "cuda/--no-cuda", "Whether to run test kernels on the GPUs that nothing else is using."
    ),
]
ExpectGpus = Annotated[
    int | None,
    _option("expect-gpus", "Fail if the machine has fewer GPUs than this.", metavar="N", min=1),
]


@app.command(cls=Command)
def check(
    form: Annotated[
        Format,
        _option("output", "The format in which to print the result.", "-o", metavar="text|json"),
    ] = Format.TEXT,
    cuda: Cuda = True,
    expect_gpus: ExpectGpus = None,
    fail_on: Annotated[
        Threshold,
        _option(
            "fail-on",
            "The mildest result that makes the exit code other than 0.",
            metavar="warn|could-not-run|fail",
        ),
    ] = Threshold.COULD_NOT_RUN,
    window: Annotated[
        str,
        _duration(
            "window", "How long to watch for the driver's Xid errors and for rising error counters."
        ),
    ] = "2s",
    timeout: Timeout = "30s",
) -> None:
    """Check the health of this machine's GPUs once.

    The exit code is 0 if they pass, 1 if a check fails, 2 for bad usage, 3 if a check could not
    run, and 4 for a warning with --fail-on warn.

    Example: gpuwarden-probe check --expect-gpus 8
    """
    from gpuwarden_probe.once import check_once

    times = _seconds("window", window), _seconds("timeout", timeout)
    gpus, findings = check_once(*times, cuda, expect_gpus)
    if form is Format.JSON:
        output.print_json(gpus, findings)
    else:
        output.print_table(findings)
    graver = list(_EXIT_CODES)[: list(_EXIT_CODES).index(Result(fail_on)) + 1]
    if (result := overall(findings)) in graver:
        raise typer.Exit(_EXIT_CODES[result])


def _process_id(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise UsageError(f"a PID is a number such as 4242, not {text!r}. Try `pgrep -f train.py`")
    if not Path("/proc", text).exists():
        raise UsageError(f"no process has the PID {text}. In a container, share the host's PIDs")
    return int(text)


@app.command(cls=Command)
def inspect(
    pids: Annotated[
        list[str],
        typer.Argument(
            metavar="PID", help="The process ID of the job's launcher, or of each of its ranks."
        ),
    ],
    window: Annotated[
        str,
        _duration(
            "window",
            "How long to watch the processes, from 1s to 1h. Make it longer than one step of "
            "the job.",
        ),
    ] = "10s",
    form: Annotated[
        Format,
        _option("output", "The format in which to print the result.", "-o", metavar="text|json"),
    ] = Format.TEXT,
    profile: Annotated[
        bool,
        _option("profile", "Also find the lines of code on which the job spends its CPU time."),
    ] = False,
    ras: Annotated[
        bool, _option("ras/--no-ras", "Whether to ask NCCL's RAS status service which ranks lag.")
    ] = True,
) -> None:
    """Tell whether a job is progressing or hung, and where it waits.

    It watches the given processes and their descendants, and never pauses them. It needs no GPU.
    The exit code is 0 whatever it finds, and 2 for bad usage.

    Example: sudo gpuwarden-probe inspect $(pgrep -f torchrun)
    """
    if platform.system() != "Linux":
        raise ProbeError("inspect reads /proc, so it works only on Linux")
    from gpuwarden_probe.inspection.inspect import inspect as look
    from gpuwarden_probe.inspection.terminal import print_report

    seconds, process_ids = _window("window", window), [_process_id(pid) for pid in pids]
    if form is Format.TEXT:
        typer.echo(f"Watching the job's processes for {seconds:g}s...", err=True)
    report = look(process_ids, seconds, ras=ras, profile=profile)
    if form is Format.JSON:
        print(json.dumps(report.to_json(), indent=2))
    else:
        print_report(report)


@app.command(cls=Command)
def watch(
    node: Annotated[
        str, _option("node", "The name of this machine's Node in Kubernetes.", metavar="NAME")
    ],
    interval: Annotated[
        str,
        _duration(
            "interval", "The time between rounds of the checks that only read from the driver."
        ),
    ] = "30s",
    heartbeat: Annotated[
        str, _duration("heartbeat", "How often to report to the Node while nothing changes.")
    ] = "2m",
    cuda: Cuda = True,
    cuda_interval: Annotated[
        str, _duration("cuda-interval", "The time between runs of the test kernels.")
    ] = "24h",
    timeout: Timeout = "30s",
    expect_gpus: ExpectGpus = None,
    state_file: Annotated[
        Path | None,
        _option(
            "state-file",
            "A file in which to keep GPU faults, so that a restart of the probe does not forget "
            "them.",
            metavar="FILE",
        ),
    ] = None,
    pod_resources_socket: Annotated[
        Path | None,
        _option(
            "pod-resources-socket",
            "The kubelet's pod-resources socket, which tells the probe which GPUs are free to "
            "test. Without it, none is tested while the node has a GPU pod.",
            metavar="FILE",
        ),
    ] = None,
    port: Annotated[
        int | None,
        _option(
            "port",
            "Serve Prometheus metrics on this port. By default nothing listens.",
            metavar="PORT",
            min=1,
            max=65535,
        ),
    ] = None,
    inspect_pods: Annotated[
        bool,
        _option(
            "inspect", "Inspect the processes of this node's pods when the operator asks for that."
        ),
    ] = False,
    inspect_window: Annotated[
        str,
        _duration(
            "inspect-window", "How long one inspection watches a pod's processes, from 1s to 1h."
        ),
    ] = "10s",
    inspect_ras: Annotated[
        bool,
        _option(
            "inspect-ras/--no-inspect-ras",
            "Whether an inspection asks NCCL's RAS status service in the pod which ranks lag.",
        ),
    ] = True,
    kubeconfig: Annotated[
        Path | None,
        _option(
            "kubeconfig",
            "The kubeconfig file to use when the probe runs outside a pod.",
            metavar="FILE",
        ),
    ] = None,
) -> None:
    """Keep checking the GPUs, and report their health on the Node.

    It sets the Node's GPUHealthy condition, and runs until it is interrupted. The Helm chart runs
    it as a DaemonSet.

    Example: gpuwarden-probe watch --node gpu-a --kubeconfig ~/.kube/config
    """
    from gpuwarden_probe.node.api import KubeApi
    from gpuwarden_probe.node.credentials import find_credentials
    from gpuwarden_probe.node.pod_inspector import InspectSettings
    from gpuwarden_probe.watch import Settings, Watch

    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]{0,252}", node):
        raise UsageError("--node must be a name from `kubectl get nodes`")
    _check_state_file(state_file)
    _check_socket(pod_resources_socket)
    beat = _seconds("heartbeat", heartbeat)
    looks = InspectSettings(_window("inspect-window", inspect_window), beat, inspect_ras)
    settings = Settings(
        node=node,
        interval=_seconds("interval", interval),
        heartbeat=beat,
        timeout=_seconds("timeout", timeout),
        cuda_interval=_seconds("cuda-interval", cuda_interval) if cuda else None,
        expected_gpus=expect_gpus,
        state_file=state_file,
        pod_resources=pod_resources_socket,
        port=port,
        inspect=looks if inspect_pods else None,
    )
    _check_kubeconfig(kubeconfig)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    Watch(KubeApi(find_credentials(kubeconfig)), settings).run()


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuwarden-probe {version('gpuwarden')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Check the health of this node's GPUs, and inspect the jobs that use them.

    You can also set each flag as an environment variable. For example, --timeout is
    GPUWARDEN_PROBE_TIMEOUT.

    Example: gpuwarden-probe check
    """


def main() -> None:
    # As a container's first process, it would otherwise ignore SIGTERM.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="gpuwarden-probe")
    except ProbeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
