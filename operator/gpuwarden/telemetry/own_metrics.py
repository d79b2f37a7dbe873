"""Reads the metrics that workloads name. Any tenant can name one, so none may fail the others."""

from collections.abc import Collection, Sequence
from functools import partial

from gpuwarden.clock import Clock
from gpuwarden.telemetry.columns import Series, read_filtered
from gpuwarden.telemetry.prometheus import Prometheus, TelemetryError
from gpuwarden.telemetry.queries import progress_query
from gpuwarden.telemetry.scope import Filters

# With the longest names, these stay within VictoriaMetrics' 16 KiB for a query.
_NAMES_A_QUERY = 12
_LEFT_OUT_FOR = 600


class OwnMetrics:
    def __init__(self, prometheus: Prometheus, clock: Clock) -> None:
        self._prometheus = prometheus
        self._clock = clock
        self._refused_until: dict[str, float] = {}

    def read(
        self, names: Collection[str], filters: Filters, times: range
    ) -> tuple[list[Series], set[str]]:
        """Return their series, and the names that Prometheus refuses."""
        now = self._clock.monotonic()
        self._refused_until = {name: end for name, end in self._refused_until.items() if end > now}
        asked, found = sorted(set(names) - self._refused_until.keys()), []
        for start in range(0, len(asked), _NAMES_A_QUERY):
            group = asked[start : start + _NAMES_A_QUERY]
            try:
                found += self._ask(group, filters, times)
            except TelemetryError:
                found += (
                    series for name in group for series in self._ask_alone(name, filters, times)
                )
        return found, self._refused_until.keys() & names

    def _ask_alone(self, name: str, filters: Filters, times: range) -> list[Series]:
        try:
            return self._ask([name], filters, times)
        except TelemetryError:
            # This raises if Prometheus fails for everyone, and the name is not to blame.
            self._prometheus.now()
            self._refused_until[name] = self._clock.monotonic() + _LEFT_OUT_FOR
            return []

    def _ask(self, names: Sequence[str], filters: Filters, times: range) -> list[Series]:
        read = partial(read_filtered, self._prometheus, partial(progress_query, names))
        return [series for part in filters for series in read(part, times)]
