"""The options with which commands reach Prometheus."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpuwarden.cli.options import repeated, seconds
from gpuwarden.telemetry.access import Access, Cloud


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(
        f"--prometheus-{name}",
        envvar=f"GPUWARDEN_PROMETHEUS_{name.upper().replace('-', '_')}",
        show_envvar=False,
        metavar=metavar,
        help=help,
        rich_help_panel="Prometheus",
    )


Url = Annotated[
    str | None,
    _option(
        "url",
        "URL",
        "The URL of the Prometheus that scrapes dcgm-exporter. By default gpuwarden looks "
        "for the one Service in the cluster that has those metrics.",
    ),
]
NamedUrl = Annotated[
    str | None,
    _option("url", "URL", "The URL of the Prometheus that scrapes dcgm-exporter. It is required."),
]
Timeout = Annotated[
    str, _option("timeout", "DURATION", "How long to wait for Prometheus to answer one query.")
]
Auth = Annotated[
    Cloud | None,
    _option(
        "auth",
        "google|aws|azure",
        "Sign requests to a managed Prometheus with this cloud's credentials.",
    ),
]
TokenFile = Annotated[
    Path | None, _option("token-file", "FILE", "A file that holds a bearer token for Prometheus.")
]
Username = Annotated[
    str | None, _option("username", "NAME", "The user name for basic authentication to Prometheus.")
]
PasswordFile = Annotated[
    Path | None,
    _option(
        "password-file",
        "FILE",
        "A file that holds the password for basic authentication to Prometheus.",
    ),
]
CaFile = Annotated[
    Path | None,
    _option(
        "ca-file",
        "FILE",
        "A PEM file with the certificate authority that signed Prometheus's certificate.",
    ),
]
CertFile = Annotated[
    Path | None,
    _option("cert-file", "FILE", "A PEM file with a client certificate to present to Prometheus."),
]
KeyFile = Annotated[
    Path | None,
    _option(
        "key-file",
        "FILE",
        "A PEM file with the private key of the certificate in --prometheus-cert-file.",
    ),
]
Headers = Annotated[
    list[str] | None,
    typer.Option(
        "--prometheus-header",
        metavar="'NAME: VALUE'",
        help="An HTTP header to send to Prometheus, such as 'X-Scope-OrgID: team'. You can "
        "repeat this flag.",
        rich_help_panel="Prometheus",
    ),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--prometheus-label",
        metavar="NAME=VALUE",
        help="Read only the series with this label, such as cluster=prod. Use it when one "
        "Prometheus holds several clusters. You can repeat this flag.",
        rich_help_panel="Prometheus",
    ),
]


def read_access(given: dict[str, Any]) -> Access:
    """`given` is a command's parsed parameters."""

    def file(name: str) -> Path | None:
        return Path(given[name]) if given[name] else None

    return Access(
        timeout=seconds("--prometheus-timeout", given["timeout"], least="100ms"),
        auth=Cloud(given["auth"]) if given["auth"] else None,
        username=given["username"],
        headers=repeated(given["headers"], "GPUWARDEN_PROMETHEUS_HEADER"),
        labels=repeated(given["labels"], "GPUWARDEN_PROMETHEUS_LABEL"),
        token_file=file("token_file"),
        password_file=file("password_file"),
        ca_file=file("ca_file"),
        cert_file=file("cert_file"),
        key_file=file("key_file"),
    )
