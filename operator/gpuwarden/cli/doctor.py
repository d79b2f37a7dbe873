from dataclasses import asdict
from typing import Annotated

import typer

from gpuwarden.cli import options
from gpuwarden.cli import prometheus_options as prometheus
from gpuwarden.cli.output import Format, OutputOption, print_json, print_table


def doctor(
    invocation: typer.Context,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            envvar="GPUWARDEN_DRY_RUN",
            help="Check only the permissions that `gpuwarden run --dry-run` needs.",
        ),
    ] = False,
    output: OutputOption = Format.TEXT,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
    url: prometheus.Url = None,
    timeout: prometheus.Timeout = "20s",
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
    """Check the cluster, Prometheus and permissions, and say how to fix each problem.

    It changes nothing, and exits with 1 if a check fails. It checks the permissions of whoever runs
    it, so run it in the operator's pod to check the operator's.

    Example: gpuwarden doctor --prometheus-url http://localhost:9090
    """
    from gpuwarden.controller.manager.doctor.examine import STEP, examine
    from gpuwarden.controller.observe.source import Source
    from gpuwarden.kube.client import connect_as_operator

    api = connect_as_operator(kubeconfig, context, namespace)
    source = Source(api, url, prometheus.read_access(invocation.params), STEP)
    checks = list(examine(api, source, dry_run))
    if output is Format.JSON:
        print_json({"checks": [asdict(check) for check in checks]})
    else:
        print_table(("CHECK", "RESULT", "DETAIL"), [(c.name, c.result, c.message) for c in checks])
    if any(check.result == "fail" for check in checks):
        raise typer.Exit(1)
