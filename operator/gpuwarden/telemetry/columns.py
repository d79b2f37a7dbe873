"""Range answers as columns: one value for each step, None where there was no sample."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import cast

from gpuwarden.telemetry.answers import Labels, Points
from gpuwarden.telemetry.prometheus import TOO_LARGE, Prometheus, TelemetryError
from gpuwarden.telemetry.scope import SHORT_QUERY, Filter

Column = list[float | None]
Series = tuple[Labels, Column]
Answers = Mapping[str, Iterable[Series]]
# Azure's and Amazon's stores refuse a query that spans over 32 days.
_LONGEST_RANGE = 30 * 86400
_LONG_QUERY = 500_000


def windows(since: int, until: int) -> Iterator[tuple[int, int]]:
    """The length and the end of each part of a range, oldest first, for a range selector."""
    ends = range(until, since, -_LONGEST_RANGE)[::-1]
    return ((min(end - since, _LONGEST_RANGE), end) for end in ends)


def read_filtered(
    prometheus: Prometheus, build: Callable[[str], str], series_filter: Filter, times: range
) -> list[Series]:
    """One long query costs far less than many short ones, but some stores refuse it."""

    def read(queries: Iterable[str]) -> list[Series]:
        return [series for query in queries for series in read_columns(prometheus, query, times)]

    longest = _LONG_QUERY if prometheus.takes_long_queries else SHORT_QUERY
    queries = list(series_filter.queries(build, prometheus.matchers, longest))
    try:
        return read(queries)
    except TelemetryError:
        if max(map(len, queries)) <= SHORT_QUERY:
            raise
    found = read(series_filter.queries(build, prometheus.matchers))
    prometheus.takes_long_queries = False
    return found


def read_columns(prometheus: Prometheus, query: str, times: range) -> list[Series]:
    """A query that the server finds too large is asked in halves, so a series may come twice."""
    most = max(_LONGEST_RANGE // times.step, 1)
    parts = (times[start : start + most] for start in range(0, len(times), most))
    places: dict[float, int] = {float(at): place for place, at in enumerate(times)}
    return [
        (labels, _column(points, places))
        for part in parts
        for labels, points in _read(prometheus, query, part)
    ]


def _read(prometheus: Prometheus, query: str, part: range) -> list[tuple[Labels, Points]]:
    try:
        return prometheus.query_range(query, part[0], part[-1], part.step)
    except TelemetryError as error:
        if error.reason != TOO_LARGE or len(part) == 1:
            raise
    half = len(part) // 2
    return _read(prometheus, query, part[:half]) + _read(prometheus, query, part[half:])


def _column(points: Points, places: Mapping[float, int]) -> Column:
    values = points[1::2]
    # Most series have every step, and those are quicker to check whole.
    is_whole = len(values) == len(places) and points[0] in places and points[-2] in places
    if is_whole and sum(values) < math.inf and min(values) >= 0:
        return cast(Column, values)
    column: Column = [None] * len(places)
    for at, value in zip(points[::2], values, strict=False):
        # A caching front end may move steps onto a grid of its own.
        if (place := places.get(at)) is not None and 0 <= value < math.inf:
            column[place] = value
    return column


def scaled(column: Column, factor: float, most: float = math.inf) -> Column:
    if factor == 1:
        return column
    return [value and min(value * factor, most) for value in column]


def highest(known: Column | None, other: Column) -> Column:
    """So that a duplicate never hides work, or adds any."""
    if known is None:
        return other
    return [
        b if a is None or (b is not None and b > a) else a
        for a, b in zip(known, other, strict=True)
    ]
