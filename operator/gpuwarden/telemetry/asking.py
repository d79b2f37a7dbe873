"""Sends the queries of one piece of time, several at once."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain

from gpuwarden.telemetry.columns import Series, read_filtered
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.queries import GPU_METRICS, HOST_METRICS, gpu_query, host_query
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
    stored: Collection[str]

    def signals(
        self, signals: Iterable[str], statistic: str, filters: Filters, names_pods: bool = False
    ) -> dict[str, Iterator[Series]]:
        def ask(signal: str, name: str) -> Iterator[Series]:
            build = partial(gpu_query, signal, name, statistic, self.times.step, names_pods)
            return self.series(build, filters if name in self.stored else ())

        return {it: chain(*(ask(it, name) for name in GPU_METRICS[it])) for it in signals}

    def hosts(
        self, filters: Filters, figures: Iterable[str] = HOST_METRICS
    ) -> dict[str, Iterator[Series]]:
        def ask(figure: str) -> Iterator[Series]:
            useful = [it for it in filters if f"{figure}/{it.label}" in self.stored]
            return self.series(partial(host_query, figure), useful)

        return {figure: ask(figure) for figure in figures}

    def series(self, build: Callable[[str], str], filters: Filters) -> Iterator[Series]:
        read = partial(read_filtered, self.prometheus, build, times=self.times)
        return _drain([self.pool.submit(read, series_filter) for series_filter in filters])


def _drain(answers: list[Future[list[Series]]]) -> Iterator[Series]:
    """Lets go of each answer once it is read, since labels are most of a piece's memory."""
    while answers:
        yield from answers.pop(0).result()
