"""Learns which of the names that a metric may have are in the store, so that only those are read.

A store compiles a query's filter for each name in it, and a filter may list thousands of GPUs.
"""

from collections.abc import Collection

from gpuwarden.telemetry import queries
from gpuwarden.telemetry.columns import windows
from gpuwarden.telemetry.prometheus import TOO_LARGE, Prometheus, TelemetryError

# How far before its time a query looks, with the coarser grid of the slow-paced figures.
_LOOKBACK = 420
_NAMES_A_QUERY = 30


class StoredNames:
    def __init__(self, prometheus: Prometheus) -> None:
        self._prometheus = prometheus
        self._found: frozenset[str] = frozenset()

    def during(self, times: range) -> Collection[str]:
        """Keys of queries.SELECTORS. One that is absent is looked for again in every read."""
        # A name with series is cheapest to find in a short range, and is then never asked again.
        if not self._found:
            self._look(_LOOKBACK, times[-1])
        for window, end in windows(times[0] - times.step - _LOOKBACK, times[-1]):
            self._look(window, end)
        return self._found

    def _look(self, window: int, end: int) -> None:
        absent = [key for key in queries.SELECTORS if key not in self._found]
        for start in range(0, len(absent), _NAMES_A_QUERY):
            keys = absent[start : start + _NAMES_A_QUERY]
            query = queries.stored_query(keys, window, self._prometheus.matchers)
            try:
                answer = self._prometheus.query(query, end)
                self._found |= {it["metric"].get(queries.NAME_LABEL, "") for it in answer}
            except TelemetryError as error:
                if error.reason != TOO_LARGE:
                    raise
                self._found |= set(keys)
