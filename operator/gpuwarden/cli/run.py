import logging
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuwarden.cli import price_options
from gpuwarden.cli import prometheus_options as prometheus
from gpuwarden.cli.options import seconds
from gpuwarden.errors import InputError

if TYPE_CHECKING:
    from gpuwarden.controller.settings import Settings


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def _option(name: str, help: str, *short: str, **more: Any) -> Any:
    variable = f"GPUWARDEN_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", *short, envvar=variable, show_envvar=False, help=help, **more)


def run(
    invocation: typer.Context,
    interval: Annotated[
        str,
        _option(
            "interval",
            "The time between sweeps. In each sweep, the operator judges every workload.",
            metavar="DURATION",
        ),
    ] = "30s",
    dry_run: Annotated[
        bool, _option("dry-run", "Judge workloads and write their status, but change none of them.")
    ] = False,
    budget: Annotated[
        int,
        _option(
            "budget",
            "The most actions that the operator may take in one --budget-window, from 0 to 1000.",
            min=0,
            max=1000,
        ),
    ] = 10,
    budget_window: Annotated[
        str,
        _option(
            "budget-window",
            "The period over which actions count towards --budget.",
            metavar="DURATION",
        ),
    ] = "10m",
    max_cpu: Annotated[
        int,
        _option(
            "max-cpu",
            "The highest CPU limit, in cores, that the Rescale action gives a starved "
            "container. A policy's limits.maxCPU overrides it.",
            min=1,
        ),
    ] = 32,
    taint_unhealthy_nodes: Annotated[
        bool,
        _option(
            "taint-unhealthy-nodes",
            "Taint each node whose GPUs fail the node probe's checks, so that new pods keep off "
            "it.",
        ),
    ] = False,
    max_tainted_nodes: Annotated[
        str,
        _option(
            "max-tainted-nodes",
            "The most nodes that --taint-unhealthy-nodes may taint, as a count or a percentage "
            "of the GPU nodes.",
            metavar="N|N%",
        ),
    ] = "10%",
    probe_timeout: Annotated[
        str,
        _option(
            "probe-timeout",
            "How long a node's probe may be silent before the node's GPU health counts as Unknown.",
            metavar="DURATION",
        ),
    ] = "5m",
    inspect: Annotated[
        bool,
        _option(
            "inspect",
            "Ask the node probes to inspect a workload's processes when its GPUs stop working. "
            "The probes need their own --inspect flag too.",
        ),
    ] = False,
    notifications: Annotated[
        Path | None,
        _option(
            "notifications",
            "A YAML file that says which notifications go to which webhooks or Slack channels.",
        ),
    ] = None,
    custom_kinds: Annotated[
        Path | None,
        _option(
            "custom-kinds",
            "A YAML file that describes more kinds of workload under customKinds, as the Helm "
            "chart's values do.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        _option(
            "port",
            "Serve /metrics, /healthz and /readyz on this port. By default nothing listens.",
            metavar="PORT",
            min=1,
            max=65535,
        ),
    ] = None,
    address: Annotated[
        str,
        _option(
            "address",
            "The IP address on which --port listens. By default it listens on all addresses.",
            metavar="ADDRESS",
        ),
    ] = "",
    leader_elect: Annotated[
        bool,
        _option(
            "leader-elect",
            "Elect a leader with a Lease, so that only one of several replicas acts.",
        ),
    ] = False,
    namespace_selector: Annotated[
        str,
        _option(
            "namespace-selector",
            "Watch only the namespaces that match this label selector, such as shard=a. By "
            "default all are watched.",
            metavar="SELECTOR",
        ),
    ] = "",
    log_format: Annotated[
        LogFormat, _option("log-format", "The format of the operator's log lines.")
    ] = LogFormat.TEXT,
    namespace: Annotated[
        str | None,
        _option(
            "namespace",
            "The namespace in which the operator keeps its action log and its Lease. It does "
            "not limit which workloads are watched. By default it is the namespace of the "
            "operator's pod, or of the kubeconfig context.",
            "-n",
            metavar="NAME",
        ),
    ] = None,
    context: Annotated[
        str | None,
        _option(
            "context",
            "The kubeconfig context to use. By default it is the current context.",
            metavar="NAME",
        ),
    ] = None,
    kubeconfig: Annotated[
        Path | None,
        _option(
            "kubeconfig", "The kubeconfig file to use. By default it is found as kubectl finds it."
        ),
    ] = None,
    prices: price_options.Prices = None,
    currency: price_options.Currency = "USD",
    peaks: price_options.Peaks = None,
    url: prometheus.Url = None,
    timeout: prometheus.Timeout = "20s",
    lag: Annotated[
        str | None,
        _option(
            "prometheus-lag",
            "How long samples take to reach Prometheus. By default the operator measures this "
            "delay, up to 5m.",
            metavar="DURATION",
            rich_help_panel="Prometheus",
        ),
    ] = None,
    auth: prometheus.Auth = None,
    token_file: prometheus.TokenFile = None,
    username: prometheus.Username = None,
    password_file: prometheus.PasswordFile = None,
    ca_file: prometheus.CaFile = None,
    cert_file: prometheus.CertFile = None,
    key_file: prometheus.KeyFile = None,
    headers: prometheus.Headers = None,
    labels: prometheus.Labels = None,
) -> None:
    """Run the operator until it is interrupted.

    You can also set each flag as an environment variable. For example, --dry-run is
    GPUWARDEN_DRY_RUN.

    Example: gpuwarden run --prometheus-url http://localhost:9090 --dry-run
    """
    # As a container's first process, it would otherwise ignore SIGTERM while it starts.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from gpuwarden.controller.manager.operator import run_operator
    from gpuwarden.controller.observe.source import Source
    from gpuwarden.kube.client import connect_as_operator

    settings = read_settings(invocation.params)
    access = prometheus.read_access(invocation.params)
    _set_up_logging(log_format)
    api = connect_as_operator(kubeconfig, context, namespace)
    run_operator(api, Source(api, url, access, settings.step), settings)


def read_settings(given: dict[str, Any]) -> "Settings":
    """`given` is the command's parsed parameters."""
    from gpuwarden.controller.manager.custom_kinds import read_custom_kinds
    from gpuwarden.controller.publish.notifications import read_routes
    from gpuwarden.controller.settings import Settings
    from gpuwarden.plan.guards import Budget
    from gpuwarden.plan.node_health import TaintCap

    try:
        taint_cap = TaintCap.parse(given["max_tainted_nodes"])
    except ValueError as error:
        raise InputError(f"--max-tainted-nodes {error}") from None
    window = seconds("--budget-window", given["budget_window"], least="1s")
    routes_file = Path(given["notifications"]) if given["notifications"] else None
    return Settings(
        interval=seconds("--interval", given["interval"], least="100ms"),
        budget=Budget(given["budget"], window),
        max_cpu=given["max_cpu"],
        dry_run=given["dry_run"],
        routes=read_routes(routes_file),
        routes_file=routes_file,
        port=given["port"],
        address=given["address"],
        leader_elect=given["leader_elect"],
        namespace_selector=given["namespace_selector"].strip() or None,
        catalog=price_options.read_catalog(given),
        probe_timeout=seconds("--probe-timeout", given["probe_timeout"], least="1s"),
        taint_cap=taint_cap if given["taint_unhealthy_nodes"] else None,
        inspect=given["inspect"],
        lag=seconds("--prometheus-lag", given["lag"]) if given["lag"] else None,
        custom_kinds=read_custom_kinds(Path(given["custom_kinds"]))
        if given["custom_kinds"]
        else (),
    )


def _set_up_logging(log_format: LogFormat) -> None:
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    if log_format is LogFormat.JSON:
        renamed = {"levelname": "level", "name": "logger"}
        fields = "%(levelname)s %(name)s %(message)s"
        handler.setFormatter(JsonFormatter(fields, rename_fields=renamed, timestamp="time"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("gpuwarden").setLevel(logging.INFO)
    # Its retry notices repeat whole queries, and the failure is reported anyway.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    # It warns of choices made on purpose, and prints a traceback when a CRD is removed.
    logging.getLogger("kopf._core.reactor").setLevel(logging.CRITICAL)
    # Its watches, stopped in the middle of a listing, do not close cleanly. Nothing is lost.
    logging.getLogger("asyncio").addFilter(
        lambda record: "closing of asynchronous generator" not in record.getMessage()
    )
