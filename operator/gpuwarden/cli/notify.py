from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwarden.api.model import Json
from gpuwarden.cli.output import Format, OutputOption, print_json, print_table
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import InputError
from gpuwarden.paths import require_file

if TYPE_CHECKING:
    from gpuwarden.controller.publish.notifications.routes import Route
    from gpuwarden.report.document import Report

_AT_ONCE = 16
_Sender = Callable[["Route"], str | None]
"""Posts to a route, and returns why that failed."""


def notify(
    test: Annotated[
        bool,
        typer.Option("--test", help="Post a sample warning to each route. No workload is touched."),
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Post a summary of the report in this file, which `gpuwarden report --file "
            "report.json` writes.",
        ),
    ] = None,
    notifications: Annotated[
        Path | None,
        typer.Option(
            envvar="GPUWARDEN_NOTIFICATIONS",
            metavar="FILE",
            help="The YAML file of routes. A route names a webhook and what it gets. In the "
            "operator's pod, the default is the operator's own file.",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--route",
            metavar="NAME",
            help="Post only to the route with this name. You can repeat this flag. The default is "
            "every route.",
        ),
    ] = None,
    namespace_selector: Annotated[
        str | None,
        typer.Option(
            metavar="SELECTOR",
            help="With --report, count only the namespaces with these labels, as in pool=east.",
        ),
    ] = None,
    output: OutputOption = Format.TEXT,
) -> None:
    """Post a test message or a report to the notification routes, and say which accepted it.

    Example: gpuwarden notify --test --notifications routes.yaml
    """
    from gpuwarden.controller.publish.notifications import read_routes

    routes = read_routes(notifications)
    if test == bool(report):
        raise InputError("give either --test, which posts a sample, or --report FILE")
    if namespace_selector and not report:
        raise InputError("--namespace-selector needs --report")
    if report:
        require_file("--report", report)
    if notifications is None:
        raise InputError(
            "give --notifications FILE, or run this in the operator's pod with kubectl exec"
        )
    if not routes:
        raise InputError(
            f"{notifications} has no routes. Add one there, or to the Helm value "
            "notifications.routes"
        )
    chosen = _choose(routes, names or ())
    send = _report_sender(report, chosen, namespace_selector) if report else _send_sample
    problems = _post_to_all(chosen, send)
    _print(chosen, problems, output)
    if any(problems.values()):
        raise typer.Exit(1)


def _choose(routes: Sequence["Route"], names: Sequence[str]) -> dict[int, "Route"]:
    """By each route's position in the file."""
    known = sorted({route.name for route in routes if route.name})
    for name in (name for name in names if name not in known):
        choice = f"Choose from: {', '.join(known)}" if known else "Give one a `name` in the file"
        raise InputError(f"--route: no route has the name {name[:63]!r}. {choice}")
    return {at: route for at, route in enumerate(routes) if not names or route.name in names}


def _send_sample(route: "Route") -> str | None:
    from gpuwarden.controller.publish.news import sample_notification
    from gpuwarden.controller.publish.notifications.webhook import post

    failure = post(route, sample_notification(SYSTEM_CLOCK.now()), SYSTEM_CLOCK)
    return failure.problem if failure else None


def _report_sender(path: Path, routes: Mapping[int, "Route"], selector: str | None) -> _Sender:
    from gpuwarden.cli.report_summary import report_news
    from gpuwarden.controller.publish.notifications.outbox import post_with_retries

    report = _read_report(path)
    needs_labels = selector or any(route.selects_by_labels for route in routes.values())
    labels = _namespace_labels(selector) if needs_labels else {}
    earlier = report.previous.namespaces if report.previous else []
    names = {row.name for row in (*report.namespaces, *earlier)}

    def send(route: "Route") -> str | None:
        covered = None
        if selector or not route.covers_everything:
            # A deleted namespace has no labels left to say whose it was.
            known = names & labels.keys() if selector or route.selects_by_labels else names
            covered = {name for name in known if route.covers(name, labels.get(name, {}))}
        news = report_news(report, covered, SYSTEM_CLOCK.now())
        return post_with_retries(route, news, SYSTEM_CLOCK)

    return send


def _read_report(path: Path) -> "Report":
    from pydantic import ValidationError

    from gpuwarden.report.document import Report

    try:
        return Report.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"--report: {path} cannot be read: {error.strerror}") from None
    except ValidationError:
        raise InputError(
            f"--report: {path} is not a report in JSON. Write one with: "
            "gpuwarden report --file report.json"
        ) from None


def _namespace_labels(selector: str | None) -> dict[str, Mapping[str, str]]:
    from gpuwarden.kube.client import connect
    from gpuwarden.kube.resources import NAMESPACES

    found = connect(None, None).items(NAMESPACES.path(), labelSelector=selector or "")
    return {body["metadata"]["name"]: body["metadata"].get("labels") or {} for body in found}


def _post_to_all(routes: Mapping[int, "Route"], send: _Sender) -> dict[int, str | None]:
    """Routes that share a webhook take turns, at its pace."""
    problems: dict[int, str | None] = {}

    def post_to(address: str) -> None:
        wait = 0.0
        for position, route in routes.items():
            if route.address == address:
                SYSTEM_CLOCK.sleep(wait)
                problems[position] = send(route)
                wait = min(route.seconds_between_posts, 1)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(post_to, {route.address for route in routes.values()}))
    return problems


def _print(
    routes: Mapping[int, "Route"], problems: Mapping[int, str | None], output: Format
) -> None:
    from gpuwarden.controller.publish.notifications.routes import route_name

    if output is Format.JSON:
        results: list[Json] = [
            {
                "route": position,
                "name": route.name,
                "format": route.format,
                "namespaces": route.namespaces,
                "taken": problems[position] is None,
                "problem": problems[position],
            }
            for position, route in routes.items()
        ]
        print_json({"routes": results})
        return
    rows = [
        (
            route_name(position, route),
            route.format,
            ",".join(route.namespaces) + " (by labels)" * route.selects_by_labels,
            f"failed: {problems[position]}" if problems[position] else "taken",
        )
        for position, route in routes.items()
    ]
    print_table(("ROUTE", "FORMAT", "NAMESPACES", "RESULT"), rows)
