"""Turns a report into the notification that a route gets."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from gpuwarden.api.model import Json, Model
from gpuwarden.api.times import describe_time, format_time
from gpuwarden.cli.figures import amount, money, percent
from gpuwarden.controller.publish.news import general_news
from gpuwarden.report.document import Figures, GroupFigures, NamespaceFigures, Report

_LISTED = 5


class Totals(Model):
    """A cost is None unless every GPU has a price, since a part would pass for the whole."""

    gpu_hours: float
    cost: float | None
    wasted_gpu_hours: float
    wasted_cost: float | None
    actions: int | None
    """None where the GPUActions could not be read, as are the figures below."""
    saved_gpu_hours: float | None
    saved_cost: float | None
    reused_gpu_hours: float | None

    @property
    def wasted_share(self) -> float:
        return self.wasted_gpu_hours / self.gpu_hours if self.gpu_hours else 0


def report_news(report: Report, namespaces: Collection[str] | None, now: float) -> Json:
    """With `namespaces`, it holds no name or figure from any other."""

    def totals_of(whole: Figures, rows: Sequence[NamespaceFigures]) -> Totals:
        if namespaces is None:
            return _add_up(whole, [whole])
        return _add_up(whole, [row for row in rows if row.name in namespaces])

    totals, earlier = totals_of(report, report.namespaces), report.previous
    before = totals_of(earlier, earlier.namespaces) if earlier else None
    # A group may reach into namespaces that the route does not cover.
    is_grouped = bool(report.groups) and namespaces is None
    own = [row for row in report.namespaces if namespaces is None or row.name in namespaces]
    rows: Sequence[NamespaceFigures | GroupFigures] = report.groups if is_grouped else own
    summary = {
        "from": format_time(report.since),
        "to": format_time(report.until),
        "currency": report.currency,
        "totals": _written(totals),
        "previous": _written(before),
        "groupBy": report.group_label if is_grouped else "namespace",
        "top": [_row(report, row) for row in rows if row.gpu_hours.wasted][:_LISTED],
    }
    scope = report.scope or ("this route's namespaces" if namespaces is not None else "the cluster")
    period = f"From {describe_time(report.since)} to {describe_time(report.until)}"
    sentences = (
        f"{period}, {scope} {_waste(totals, before, report.currency)}",
        *_savings(totals, report.currency),
        *_unseen([report] if namespaces is None else own),
    )
    return general_news("Report", " ".join(sentences), now) | {"report": summary}


def _row(report: Report, row: NamespaceFigures | GroupFigures) -> Json:
    totals, earlier = _add_up(row, [row]), report.earlier(row)
    before = _add_up(earlier, [earlier]) if earlier else None
    name = row.name or f"(no {report.group_label})"
    return {
        "name": row.name,
        "message": f"{name} {_waste(totals, before, report.currency, is_brief=True)}",
        "totals": _written(totals),
        "previous": _written(before),
    }


def _written(totals: Totals | None) -> Json | None:
    return totals.model_dump(by_alias=True) if totals else None


def _add_up(whole: Figures, parts: Sequence[Figures]) -> Totals:
    def total(values: Iterable[float | None], is_known: bool = True) -> float | None:
        return round(sum(value or 0 for value in values), 2) if is_known else None

    costs = [part.cost for part in parts if part.cost]
    is_priced = bool(costs) and not any(part.unpriced_gpu_hours for part in parts)
    savings, has_savings = [part.savings for part in parts if part.savings], bool(whole.savings)
    return Totals(
        gpu_hours=round(sum(part.gpu_hours.paid for part in parts), 2),
        cost=total((cost.paid for cost in costs), is_priced),
        wasted_gpu_hours=round(sum(part.gpu_hours.wasted for part in parts), 2),
        wasted_cost=total((cost.wasted for cost in costs), is_priced),
        actions=sum(saved.actions for saved in savings) if has_savings else None,
        saved_gpu_hours=total((saved.gpu_hours for saved in savings), has_savings),
        saved_cost=total((saved.cost for saved in savings), has_savings and is_priced),
        reused_gpu_hours=total((saved.reused_gpu_hours for saved in savings), has_savings),
    )


def _worth(gpu_hours: float | None, cost: float | None, currency: str) -> str:
    return f"{amount(gpu_hours)} GPU-hours" if cost is None else f"{money(cost)} {currency}"


def _waste(totals: Totals, before: Totals | None, currency: str, is_brief: bool = False) -> str:
    if not totals.gpu_hours:
        return "held no GPUs."
    wasted = _worth(totals.wasted_gpu_hours, totals.wasted_cost, currency)
    whole = "" if is_brief else f" of {_worth(totals.gpu_hours, totals.cost, currency)}"
    text = f"wasted {wasted}{whole} ({percent(totals.wasted_share)} of the GPU time)"
    if before is None or not before.gpu_hours:
        return f"{text}." if is_brief else f"{text}. There is no earlier period to compare with."
    # Both periods in one unit, though only one of them may have a price for every GPU.
    if totals.wasted_cost is None or before.wasted_cost is None:
        change = totals.wasted_gpu_hours - before.wasted_gpu_hours
        earlier = _worth(before.wasted_gpu_hours, None, currency)
    else:
        change = totals.wasted_cost - before.wasted_cost
        earlier = _worth(None, before.wasted_cost, currency)
    direction = "down from" if change < 0 else "up from" if change else "the same as"
    ending = "" if is_brief else " in the period before"
    return f"{text}, {direction} {earlier} ({percent(before.wasted_share)}){ending}."


def _savings(totals: Totals, currency: str) -> Iterator[str]:
    if totals.actions is None:
        yield "Savings are not known, since the record of actions could not be read."
    elif not totals.actions:
        yield "gpuwarden took no action."
    else:
        saved = _worth(totals.saved_gpu_hours, totals.saved_cost, currency)
        yield f"{totals.actions} action{'s' * (totals.actions != 1)} saved {saved}."
    if totals.saved_gpu_hours:
        reused = (totals.reused_gpu_hours or 0) / totals.saved_gpu_hours
        yield f"Other workloads used {percent(reused)} of the freed time."


def _unseen(parts: Sequence[Figures]) -> Iterator[str]:
    """An outage of metrics must not pass for less waste."""
    paid = sum(part.gpu_hours.paid for part in parts)
    if paid and (unseen := sum(part.gpu_hours.unseen for part in parts) / paid) >= 0.01:
        yield f"{percent(unseen)} of the GPU time had no usable metrics, so its waste is not known."
