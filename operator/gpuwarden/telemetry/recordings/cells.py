"""Reads numbers and times as tools and spreadsheets write them. Raises ValueError with a cause."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from gpuwarden.telemetry.recordings.bounds import LONGEST_CELL

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
CTIME = re.compile(
    rf"[A-Z][a-z]{{2}} ({'|'.join(_MONTHS)}) +(\d\d?) (\d\d:\d\d:\d\d) (?:[A-Z]{{3,5}} )?(\d{{4}})"
)
"""As nvidia-smi and `date` write it."""
_DAY = 86400
_TIME_OF_DAY = "a time of day"
_COMPACT = re.compile(r"(20\d\d)-?([01]\d)-?([0-3]\d)[ T_-]?([0-2]\d)-?([0-5]\d)-?([0-5]\d)")
_ABSENT = re.compile(r"|[-\u2013\u2014\ufffd?]+|\[.*\]|#?n/?a|n\.a\.|nan|null|none|nil|err!", re.I)
_NUMBER = re.compile(r"([-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*([A-Za-z%]*)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
# Thin spaces, an apostrophe, and a no-break space that was not saved as Unicode.
_OTHER_SPACE = re.compile(r"(?<=\d)[\u2009\u2019\u202f\ufffd](?=\d{3}|[A-Za-z%])")
_FRACTION = re.compile(r"[-+]?\d*([.,])\d+")
_CLOCK = re.compile(r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)\s*([ap]m)?", re.I)
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d{1,2})[/.-](\d{1,2})[ Tt_]+(\d{1,2})(:.*)")
# With points, the day always comes first. With slashes, it may be the month.
_DAY_FIRST = re.compile(r"(\d{1,2})\.(\d{1,2})\.(\d{4}) +(\d{1,2})(:\d\d:.*)")


def is_absent(cell: str) -> bool:
    return _ABSENT.fullmatch(cell) is not None


def _match_number(cell: str) -> re.Match[str] | None:
    cell = cell if cell.isascii() else _OTHER_SPACE.sub(" ", cell)
    # The pattern takes quadratic time on a long run of blanks.
    return _NUMBER.fullmatch(cell) if len(cell) <= LONGEST_CELL else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells use for fractions, if any of them leaves no doubt."""
    numbers = (match[1].strip() for cell in cells if (match := _match_number(cell)))
    marks = {
        fraction[1]
        for digits in numbers
        if (fraction := _FRACTION.fullmatch(digits)) and not _GROUPED.fullmatch(digits)
    }
    return marks.pop() if len(marks) == 1 else None


def read_number(cell: str, decimal: str | None) -> tuple[float, str]:
    """Return the value and its unit. `decimal` is the file's mark for fractions, where known."""
    match = _match_number(cell.lstrip("'"))
    if not match:
        raise ValueError("is not a number")
    digits = match[1].strip()
    if grouped := _GROUPED.fullmatch(digits):
        lone_mark = grouped[1] if _FRACTION.fullmatch(digits) else None
        if lone_mark == "," and decimal is None:
            raise ValueError("may hold a decimal comma or a thousands mark; use a decimal point")
        if lone_mark != (decimal or "."):
            digits = digits.replace(grouped[1], "")
    try:
        return float(digits.replace(",", ".")), match[2]
    except ValueError:
        raise ValueError("is not a number") from None


def read_time(cell: str, unit: str, decimal: str | None) -> tuple[str, float]:
    """Return the form that the time has, and its seconds. `unit` is the header's."""
    if len(cell) > LONGEST_CELL:
        raise ValueError("is not a time")
    if compact := _COMPACT.fullmatch(cell):
        cell = "{}-{}-{} {}:{}:{}".format(*compact.groups())
    if ":" not in cell:
        return "a number", _count_of_seconds(*read_number(cell, decimal), unit)
    if clock := _CLOCK.fullmatch(cell):
        hour = int(clock[1])
        if clock[4]:
            hour = hour % 12 + 12 * (clock[4].lower() == "pm")
        return _TIME_OF_DAY, hour * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if parts := _YEAR_FIRST.fullmatch(cell):
        cell = "{}-{:0>2}-{:0>2}T{:0>2}{}".format(*parts.groups())
    elif parts := _DAY_FIRST.fullmatch(cell):
        cell = "{2}-{1:0>2}-{0:0>2}T{3:0>2}{4}".format(*parts.groups())
    elif ctime := CTIME.fullmatch(cell):
        month, day, time, year = ctime.groups()
        cell = f"{year}-{_MONTHS.index(month) + 1:02}-{day:0>2}T{time}"
    try:
        moment = datetime.fromisoformat(cell.upper().removesuffix(" UTC"))
    except ValueError:
        raise ValueError(
            "is not a time that can be read. Write the year first, as in 2030-01-31 18:00:00, "
            "or ignore the times and give the time between samples, as in --interval 5s"
        ) from None
    return "a date and time", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _count_of_seconds(count: float, own_unit: str, header_unit: str) -> float:
    if (own_unit and own_unit not in TIME_UNITS) or not abs(count) < 1e20:
        raise ValueError("is not a number of seconds")
    if (unit := own_unit or header_unit) in TIME_UNITS and unit != "s":
        return count * TIME_UNITS[unit]
    # The size of a Unix time shows its unit.
    while abs(count) > 1e11:
        count /= 1000
    return count


class TimeReader:
    """Turns each row's time into seconds. It is stateful because a time of day wraps."""

    def __init__(self, decimal: str | None, sample: Iterable[str]) -> None:
        self._decimal = decimal
        self._previous: float | None = None
        self._was_whole = False
        # The first row may be a torn one, so the form is that of the majority.
        forms = Counter[str]()
        for cell in sample:
            with suppress(ValueError):
                forms[read_time(cell, "", decimal)[0]] += 1
        self._form = max(forms, key=forms.__getitem__, default=None)

    def read(self, cell: str, unit: str) -> float:
        form, seconds = read_time(cell, unit, self._decimal)
        if self._form not in (None, form):
            raise ValueError(f"is {form}, but other rows have {self._form}")
        if form == _TIME_OF_DAY and self._previous is not None:
            seconds += _DAY * round((self._previous - seconds) / _DAY)
        # After 990, the cell 1.020 is no step back to the start.
        is_grouped = self._was_whole and self._decimal is None and _GROUPED.fullmatch(cell)
        if is_grouped and _FRACTION.fullmatch(cell) and seconds < (self._previous or 0):
            raise ValueError("may hold a thousands mark; write the times without one")
        self._form, self._previous, self._was_whole = form, seconds, cell.isdecimal()
        return seconds
