"""Learns which of the names that a metric may have are in the store, so that only those are read.

A store compiles a query's filter for each name in it, and a filter may list thousands of GPUs.
"""

from collections.abc import Collection

from gpuwarden.clock import Clock
from gpuwarden.telemetry import queries
from gpuwarden.telemetry.columns import windows
from gpuwarden.telemetry.prometheus import TOO_LARGE, Prometheus, TelemetryError

# How far before its time a query looks, with the coarser grid of the slow-paced figures.
_LOOKBACK = 420
_NAMES_A_QUERY = 30
_FIRST_GPUS = 'gpu=~"0|",'
# A start reads one range for batch after batch. Samples can come late, so it is searched again.
_STANDS_FOR = 10


class StoredNames:
    def __init__(self, prometheus: Prometheus, clock: Clock) -> None:
        self._clock = clock
        self._prometheus = prometheus
        self._found: frozenset[str] = frozenset()
        self._searched, self._stands_until = range(0), 0.0

    def during(self, times: range) -> Collection[str]:
        """Keys of queries.SELECTORS. One that is absent is looked for again in each new range."""
        since, until = times[0] - times.step - _LOOKBACK, times[-1]
        now, searched = self._clock.monotonic(), self._searched
        if now < self._stands_until and since in searched and until in searched:
            return self._found
        # A name is cheapest to find among few samples, and is then never asked again.
        if not self._found:
            self._look(_LOOKBACK, until, _FIRST_GPUS)
        for window, end in windows(since, until):
            self._look(window, end)
        if now < self._stands_until and since <= searched.stop and searched.start <= until:
            self._searched = range(min(since, searched.start), max(until + 1, searched.stop))
        else:
            self._searched, self._stands_until = range(since, until + 1), now + _STANDS_FOR
        return self._found

    def _look(self, window: int, end: int, matchers: str = "") -> None:
        absent = [key for key in queries.SELECTORS if key not in self._found]
        for start in range(0, len(absent), _NAMES_A_QUERY):
            keys = absent[start : start + _NAMES_A_QUERY]
            query = queries.stored_query(keys, window, self._prometheus.matchers + matchers)
            try:
                answer = self._prometheus.query(query, end)
                self._found |= {it["metric"].get(queries.NAME_LABEL, "") for it in answer}
            except TelemetryError as error:
                if error.reason != TOO_LARGE:
                    raise
                self._found |= set(keys)
