from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api import names
from gpuwarden.api.terms import Verdict
from gpuwarden.cli import options, past, price_options
from gpuwarden.cli import prometheus_options as prometheus
from gpuwarden.cli.documents import read_documents
from gpuwarden.cli.figures import amount, minute, money
from gpuwarden.cli.options import seconds
from gpuwarden.cli.output import print_table, say
from gpuwarden.cli.result_file import choose_format, render_json, write_result
from gpuwarden.errors import InputError
from gpuwarden.paths import require_file
from gpuwarden.telemetry.samples import LONGEST_STEP

if TYPE_CHECKING:
    from gpuwarden.kube.client import KubeApi
    from gpuwarden.report.backtest_document import Backtest, Run
    from gpuwarden.report.offline_policies import OfflinePolicies

_LISTED = 30
MOST_COMPARED = 50
_RECLAIMING = {"idle": {"action": "Reclaim"}, "deadlocked": {"action": "Reclaim"}}
_NO_POLICY = "With no --policy, the built-in times apply, and Idle and Deadlocked are reclaimed."


class Varied(StrEnum):
    IDLE = "idle"
    DEADLOCKED = "deadlocked"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"


def backtest(
    invocation: typer.Context,
    since: past.Since = "7d",
    until: past.Until = None,
    policy: past.PolicyFile = None,
    after: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DURATIONS",
            help="Compare several values for how long waste must last before it is flagged, as in "
            "15m,30m,1h. They replace the policy's idle.after, or with --vary deadlocked its "
            "deadlocked.after.",
        ),
    ] = None,
    vary: Annotated[
        Varied,
        typer.Option(help="Whether the --after values are tried on idle or on hung workloads."),
    ] = Varied.IDLE,
    savings_horizon: past.SavingsHorizon = "24h",
    step: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="The time between the GPU readings that are judged, up to 1h. The default is 15s, "
            "or the scrape interval if that is longer.",
        ),
    ] = None,
    output: Annotated[
        Format | None,
        typer.Option(
            "--output",
            "-o",
            help="The format of the result. The default is text, or what --file ends in.",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the result to this .html or .json file."),
    ] = None,
    prices: price_options.Prices = None,
    currency: price_options.Currency = "USD",
    namespace: past.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
    url: prometheus.NamedUrl = None,
    timeout: prometheus.Timeout = "2m",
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
    """Show what a policy would have saved, and which jobs it would have stopped wrongly.

    It needs only Prometheus and changes nothing. With no --policy, it tests a policy that reclaims
    idle and hung workloads after the built-in times. It reads labels from a cluster only if you
    give --context or --kubeconfig.

    Example: gpuwarden backtest --prometheus-url http://localhost:9090 --after 15m,30m,1h
    --file backtest.html
    """
    from gpuwarden.report.backtest import run_backtest
    from gpuwarden.report.page import render_backtest_page

    form, horizon = choose_format(Format, output, file), past.read_horizon(savings_horizon)
    texts = [text.strip() for entry in after or () for text in entry.split(",")]
    afters = sorted({seconds("--after", text, least="1s") for text in texts})
    if len(afters) > MOST_COMPARED:
        raise InputError(f"--after takes at most {MOST_COMPARED} values. Compare fewer in one run")
    api = past.named_cluster(kubeconfig, context)
    offline_policies, catalog = (
        read_offline_policies(policy, api),
        price_options.read_catalog(invocation.params),
    )
    with past.reading_history(invocation.params, LONGEST_STEP) as (history, progress):
        result = run_backtest(
            history, offline_policies, catalog, Verdict(vary.title()), afters, progress, horizon
        )
    if api and not offline_policies.objects.has_asked_cluster:
        result.notes.append(past.CLUSTER_NOT_NEEDED)
    if policy is None:
        result.notes.insert(0, _NO_POLICY)
    if form is Format.TEXT:
        _print(result, catalog.has_prices)
    else:
        write_result((render_json if form is Format.JSON else render_backtest_page)(result), file)


def read_offline_policies(path: Path | None, api: "KubeApi | None" = None) -> "OfflinePolicies":
    from gpuwarden.report.known_objects import KnownObjects
    from gpuwarden.report.offline_policies import OfflinePolicies

    if path is None:
        reclaiming = {
            "kind": names.POLICY_KIND,
            "metadata": {"name": "built-in"},
            "spec": _RECLAIMING,
        }
        return OfflinePolicies([reclaiming], KnownObjects((), api))
    require_file("--policy", path)
    resources, others = read_documents(path, names.POLICY_KIND)
    try:
        return OfflinePolicies(resources, KnownObjects(others, api))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _print(result: "Backtest", priced: bool) -> None:
    from gpuwarden.report.notes import describe_horizon

    say(f"{result.workloads} workloads {past.heading(result)}\n", "bold")
    headings = ["FLAGGED", "STOPPED", "WENT BACK TO WORK", "GPU-HOURS FREED"]
    rows = [
        [run.flagged, run.stopped, run.went_back_to_work, amount(run.gpu_hours_freed)]
        + [money(run.cost_freed)] * priced
        for run in result.runs
    ]
    if result.varied:
        headings.insert(0, f"{result.varied.upper()} AFTER")
        rows = [[run.after, *row] for run, row in zip(result.runs, rows, strict=True)]
    print_table(headings + [result.currency] * priced, rows)
    horizon = describe_horizon(result.savings_horizon_seconds)
    if any(run.gpu_hours_saved < run.gpu_hours_freed for run in result.runs):
        say(f"\nSaved, if each stop counts for at most {horizon}:")
        for run in result.runs:
            cost = "" if run.cost_saved is None else f", {money(run.cost_saved)} {result.currency}"
            tried = f", with {run.after}" if run.after else ""
            say(f"  {amount(run.gpu_hours_saved)} GPU-hours{cost}{tried}")
    _print_findings(result.runs[0])
    say()
    for note in result.notes:
        say(f"Note: {note}")


def _print_findings(run: "Run") -> None:
    from gpuwarden.report.notes import describe_outcome

    if not run.findings:
        return
    # Wrong stops first: they are what decides whether the policy is safe.
    ranked = sorted(run.findings, key=lambda f: (f.back_to_work_at is None, -f.gpu_hours_freed))
    say(f"\nFindings{f' with after: {run.after}' if run.after else ''}", "bold")
    print_table(
        ("WORKLOAD", "VERDICT", "AT", "FREED", "WHAT WOULD HAVE HAPPENED"),
        [
            (
                f"{f.namespace}/{f.name}",
                f.verdict,
                minute(f.at)[5:],
                amount(f.gpu_hours_freed),
                describe_outcome(f),
            )
            for f in ranked[:_LISTED]
        ],
    )
    if len(ranked) > _LISTED:
        say(f"And {len(ranked) - _LISTED} more; -o json has them all.")
