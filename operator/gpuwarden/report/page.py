"""A report or a backtest as one HTML page, with no script and nothing to fetch."""

from base64 import b64encode
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined

from gpuwarden.api.terms import WASTE
from gpuwarden.api.times import format_duration
from gpuwarden.report.backtest_document import Backtest
from gpuwarden.report.charts import fleet_chart, stack, waste_chart
from gpuwarden.report.document import Report
from gpuwarden.report.notes import (
    describe_horizon,
    describe_outcome,
    describe_restores,
    savings_rule,
    why_no_trend,
)
from gpuwarden.report.trend import find_trend, waste_share

_ABSENT = "\N{EN DASH}"
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
# Below this many GPU-hours in all, the parts read better as minutes.
_FEW_HOURS = 3


def render_page(report: Report) -> str:
    return _render(
        "page.html",
        report,
        in_minutes=0 < report.gpu_hours.paid < _FEW_HOURS,
        subject="GPU report",
        report=report,
        in_money=bool(report.cost and report.cost.wasted and not report.unpriced_gpu_hours),
        verdicts=WASTE,
        waste_chart=waste_chart(report),
        fleet_chart=fleet_chart(report),
        describe_restores=describe_restores,
        find_trend=find_trend,
        savings_rule=savings_rule,
        waste_share=waste_share,
        why_no_trend=why_no_trend,
    )


def render_backtest_page(backtest: Backtest) -> str:
    return _render(
        "backtest.html",
        backtest,
        in_minutes=backtest.until - backtest.since < 3600,
        subject="GPU policy backtest",
        backtest=backtest,
        priced=any(run.cost_saved is not None for run in backtest.runs),
        describe_outcome=describe_outcome,
    )


def _render(template: str, period: Report | Backtest, in_minutes: bool, **values: object) -> str:
    pages = Environment(
        loader=PackageLoader("gpuwarden.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "number": _number,
        "brief": _brief,
        "percent": _percent,
        "share": lambda part, whole: _percent(part / whole if whole else None),
        "gpu_time": lambda hours: _number(hours * 60 if in_minutes else hours),
        "money": partial(_money, currency=period.currency),
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        "duration": _duration,
        "hours_or_days": describe_horizon,
        "moment": partial(_moment, seconds=period.until - period.since < 3600),
    }
    unit = "GPU-minutes" if in_minutes else "GPU-hours"
    pages.globals |= {"period": period, "unit": unit, "absent": _ABSENT, "stack": stack, **values}
    style = pages.get_template("page.css").render()
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    return pages.get_template(template).render(style=style, style_hash=style_hash)


def _number(value: float) -> str:
    if 0 < value < 0.01:
        return "<0.01"
    if value >= 100:
        return f"{value:,.0f}"
    return f"{max(0, value):.{1 if value >= 1 else 2}f}".rstrip("0").rstrip(".")


def _brief(value: float) -> str:
    """Three significant digits, as in 1.25M."""
    rounded = float(f"{value:.3g}")
    for suffix, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3)):
        if rounded >= size:
            return f"{rounded / size:,g}{suffix}"
    return _number(value)


def _percent(ratio: float | None) -> str:
    if ratio is None:
        return _ABSENT
    return "<1%" if 1e-9 < ratio < 0.005 else f"{max(0, ratio):.0%}"


def _money(amount: float | None, brief: bool = False, *, currency: str) -> str:
    if amount is None:
        return _ABSENT
    if brief and amount >= 1_000_000:
        digits = _brief(amount)
    elif amount >= 100 or amount <= 0:
        digits = _number(amount)
    else:
        digits = f"{max(amount, 0.01):.2f}"
    below = "<" if 0 < amount < 0.005 else ""
    if symbol := _SYMBOLS.get(currency):
        return f"{below}{symbol}{digits}"
    return f"{below}{digits}\N{NO-BREAK SPACE}{currency}"


def _duration(seconds: float) -> str:
    """To the minute past an hour, and to the hour past a day."""
    grain = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return format_duration(round(seconds / grain) * grain)


def _moment(at: float, *, seconds: bool) -> str:
    moment = datetime.fromtimestamp(at, UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M}" + (f":{moment:%S}" if seconds else "")
