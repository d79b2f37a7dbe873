"""Sends the queries of one piece of time, several at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain

from gpuwarden.telemetry.columns import Series, read_filtered
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.queries import HOST_METRICS, gpu_query, host_query
from gpuwarden.telemetry.scope import Filters

_QUERIES_AT_ONCE = 3


@contextmanager
def query_pool() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(_QUERIES_AT_ONCE)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Asker:
    """Each method sends its queries at once. Reading its result waits for the answers."""

    prometheus: Prometheus
    pool: ThreadPoolExecutor
    times: range

    def signals(
        self,
        signals: Iterable[str],
        statistic: str,
        filters: Filters,
        names_pods: bool = False,
        for_other_names: Filters | None = None,
    ) -> dict[str, Iterator[Series]]:
        """A name that has no series is cheapest to ask for with the shortest filter."""

        def ask(signal: str, usual: bool) -> Iterator[Series]:
            build = partial(gpu_query, signal, statistic, self.times.step, names_pods, usual)
            return self.series(build, filters if usual else for_other_names or filters)

        return {signal: chain(ask(signal, True), ask(signal, False)) for signal in signals}

    def hosts(
        self, filters: Filters, figures: Iterable[str] = HOST_METRICS
    ) -> dict[str, Iterator[Series]]:
        return {figure: self.series(partial(host_query, figure), filters) for figure in figures}

    def series(self, build: Callable[[str], str], filters: Filters) -> Iterator[Series]:
        read = partial(read_filtered, self.prometheus, build, times=self.times)
        return _drain([self.pool.submit(read, series_filter) for series_filter in filters])


def _drain(answers: list[Future[list[Series]]]) -> Iterator[Series]:
    """Lets go of each answer once it is read, since labels are most of a piece's memory."""
    while answers:
        yield from answers.pop(0).result()
