"""Durations and timestamps: text on the wire, seconds in code."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_UNIT_SECONDS = {"d": 86400, "h": 3600, "ms": 1e-3, "m": 60, "s": 1, "us": 1e-6, "ns": 1e-9}
_TERM = rf"([0-9]{{1,6}}(?:[.][0-9]{{1,6}})?)({'|'.join(_UNIT_SECONDS)})"
# Also compiled by the API server, so it must stay valid RE2.
DURATION_PATTERN = rf"^(?:0|(?:{_TERM})+)$"
DURATION_HELP = "a duration such as 90s, 30m, 1h30m or 2d (units: ms, s, m, h, d)"
LONGEST_DURATION = 3650 * 86400
LATEST_TIME = 253402300799  # the last second of the year 9999


def parse_duration(text: str) -> float:
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError(f"{text[:40]!r} is not {DURATION_HELP}")
    seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_TERM, text))
    if seconds > LONGEST_DURATION:
        raise ValueError(f"{text[:40]!r} is longer than the longest duration, 3650d")
    return seconds


def format_duration(seconds: float) -> str:
    """Never negative, as after a clock is set back, and above zero if `seconds` is."""
    if 0 < seconds < 1:
        return f"{max(round(seconds * 1000), 1)}ms"
    left, text = round(max(seconds, 0)), ""
    for unit in "dhms":
        count, left = divmod(left, int(_UNIT_SECONDS[unit]))
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def parse_time(text: str) -> float:
    """Read an RFC 3339 time. One with no zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a time such as 2030-01-31T18:00:00Z") from None
    # The last microsecond of 9999, a common way to say "for ever", rounds up to the year 10000.
    return min(seconds, LATEST_TIME)


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat().replace("+00:00", "Z")


@lru_cache(4096)
def describe_time(seconds: float, with_seconds: bool = False) -> str:
    """For a person, as in "14:05 UTC on 31 Jan"."""
    moment = datetime.fromtimestamp(int(seconds), UTC)
    return f"{moment:%H:%M}{f':{moment:%S}' * with_seconds} UTC on {moment.day} {moment:%b}"


def describe_duration(seconds: float) -> str:
    """For a person: rounded down, to minutes from 10m on and to hours from a day on."""
    unit = 3600 if seconds >= 86400 else 60 if seconds >= 600 else 1
    return format_duration(max(seconds, 0) // unit * unit)
