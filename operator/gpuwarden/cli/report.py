from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.cli import options, past, price_options
from gpuwarden.cli import prometheus_options as prometheus
from gpuwarden.cli.backtest import read_offline_policies
from gpuwarden.cli.output import say
from gpuwarden.cli.result_file import choose_format, render_json, write_result
from gpuwarden.errors import InputError

if TYPE_CHECKING:
    from gpuwarden.kube.client import KubeApi
    from gpuwarden.report.document import Report
    from gpuwarden.report.offline_policies import OfflinePolicies

_USUAL_STEP = 60


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"
    HTML = "html"


def report(
    invocation: typer.Context,
    since: past.Since = "7d",
    until: past.Until = None,
    group_by: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="Add up the workloads by the value of this label, such as team. A workload that "
            "lacks the label takes its namespace's. Write namespace:LABEL or workload:LABEL to "
            "look in only one place.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="VALUE",
            help="Cover only the workloads whose --group-by label has this value, so that the "
            "report shows nothing of other teams.",
        ),
    ] = None,
    compare: Annotated[
        bool,
        typer.Option(
            help="Compare waste with the period of the same length just before. This is on by "
            "default, and doubles the history that is read.",
            show_default=False,
        ),
    ] = True,
    savings_horizon: past.SavingsHorizon = "24h",
    step: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="The time between the GPU readings that are judged, up to 1h. The default is 1m, "
            "or less for a short period.",
        ),
    ] = None,
    policy: past.PolicyFile = None,
    output: Annotated[
        Format | None,
        typer.Option(
            "--output",
            "-o",
            help="The format of the report. The default is text, or what --file ends in.",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the report to this .html, .csv or .json file."),
    ] = None,
    prices: price_options.Prices = None,
    currency: price_options.Currency = "USD",
    peaks: price_options.Peaks = None,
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
    """Show who wasted GPU time and money, what gpuwarden saved, and whether waste is falling.

    The figures come from Prometheus, and nothing is changed. The rules come from --policy, or else
    from the cluster. Savings need the cluster's record of actions, and money needs --price.

    Example: gpuwarden report --prometheus-url http://localhost:9090 --group-by team
    --price H100=3.50 --file report.html
    """
    from gpuwarden.report.build import build_report
    from gpuwarden.report.label_groups import GroupBy
    from gpuwarden.report.period_totals import ReportOptions

    form = choose_format(Format, output, file)
    catalog = price_options.read_catalog(invocation.params)
    # An empty value, as from an unset variable, must not give one team every team's figures.
    if group is not None and not (group and group_by):
        raise InputError("--group needs a value and a label, as in --group-by team --group speech")
    label = None if group_by is None else GroupBy.parse(group_by)
    wanted = ReportOptions(label, group, compare, past.read_horizon(savings_horizon))
    api = past.named_cluster(kubeconfig, context)
    written = read_offline_policies(policy, api) if policy else None
    with past.reading_history(invocation.params, _USUAL_STEP) as (history, progress):
        offline_policies, notes = (
            (written, []) if written else _from_cluster(api, namespace, for_one_group=bool(group))
        )
        result = build_report(history, offline_policies, catalog, progress, wanted)
    result.notes += notes
    if form is Format.TEXT:
        from gpuwarden.cli.report_text import print_report

        print_report(result)
    else:
        write_result(_render(result, form), file)
        if file and result.scope and not result.gpu_hours.paid:
            say(f"It is empty, since no workload of {result.scope} held a GPU. Check that name.")


def _from_cluster(
    api: "KubeApi | None", namespace: str | None, for_one_group: bool = False
) -> tuple["OfflinePolicies", list[str]]:
    """With no `api`, the usual cluster, if there is one."""
    from gpuwarden.kube.client import ApiError, connect
    from gpuwarden.kube.resources import POLICIES, WORKLOADS
    from gpuwarden.report.known_objects import KnownObjects, describe_cluster
    from gpuwarden.report.offline_policies import OfflinePolicies

    try:
        api = api or connect(None, None)
    except InputError:
        return OfflinePolicies([]), []
    source, objects = describe_cluster(api), KnownObjects((), api)
    try:
        bodies = [*api.items(POLICIES.path()), *api.items(WORKLOADS.path(namespace))]
        offline_policies = OfflinePolicies(bodies, objects, is_strict=False)
    except (ApiError, InputError) as error:
        is_unreachable = isinstance(error, ApiError) and not error.status
        # The cause may name another group's policy or workload.
        cause = "" if for_one_group else f": {error}"
        return OfflinePolicies([], None if is_unreachable else objects), [
            f"The built-in rules apply, since those of {source} cannot be read{cause}."
        ]
    return offline_policies, [f"Rules and models are those that {source} has now."]


def _render(result: "Report", form: Format) -> str:
    from gpuwarden.report.page import render_page
    from gpuwarden.report.table import render_csv

    if form is Format.JSON:
        return render_json(result)
    return render_csv(result) if form is Format.CSV else render_page(result)
