"""Options that several commands share."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gpuwarden.api.times import parse_duration, parse_time
from gpuwarden.errors import InputError

_PANEL = "Cluster"

Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="The namespace to use. By default it is the namespace of the kubeconfig context.",
        rich_help_panel=_PANEL,
    ),
]
AllNamespaces = Annotated[
    bool,
    typer.Option("--all-namespaces", "-A", help="Cover all namespaces.", rich_help_panel=_PANEL),
]
Context = Annotated[
    str | None,
    typer.Option(
        "--context",
        metavar="NAME",
        help="The kubeconfig context to use. By default it is the current context.",
        rich_help_panel=_PANEL,
    ),
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        help="The kubeconfig file to use. By default it is found as kubectl finds it.",
        rich_help_panel=_PANEL,
    ),
]
Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="The workload, given as KIND/NAME (such as job/train), as the name of its "
        "GPUWorkload, or as the name of one of its pods.",
    ),
]


def scope(all_namespaces: bool, given: str | None, current: str) -> str | None:
    """The one namespace that a command covers, or None for all."""
    if all_namespaces and given:
        raise InputError("give -n or -A, not both")
    return None if all_namespaces else given or current


def moment(option: str, text: str, now: float) -> float:
    """A time, or a duration before now."""
    with suppress(ValueError):
        return now - parse_duration(text)
    try:
        at = parse_time(text)
    except ValueError:
        raise InputError(
            f"{option}: {text[:40]!r} is not a duration such as 12h, or a time such as "
            "2030-01-31T18:00:00Z"
        ) from None
    if at > now:
        raise InputError(f"{option} is in the future. A time with no zone is taken as UTC")
    return at


def seconds(option: str, text: str, least: str = "0s") -> float:
    try:
        value = parse_duration(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if value < parse_duration(least):
        raise InputError(f"{option} must be at least {least}")
    return value


def repeated(given: Sequence[str] | None, variable: str) -> list[str]:
    """A variable has one value to a line. The parser would split it at every blank."""
    if given:
        return list(given)
    require_utf8(variable, text := os.environ.get(variable, ""))
    return list(filter(None, map(str.strip, text.splitlines())))


def require_utf8(option: str, text: str) -> None:
    try:
        text.encode()
    except UnicodeError:
        raise InputError(f"{option} is not valid UTF-8. Check the terminal's encoding") from None
