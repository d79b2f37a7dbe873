"""Reads steps from Prometheus, with a number of queries that the workloads do not change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from gpuwarden.api.pods import GpuPod
from gpuwarden.clock import SYSTEM_CLOCK, Clock
from gpuwarden.telemetry import queries
from gpuwarden.telemetry.asking import Asker, query_pool
from gpuwarden.telemetry.assembly import Asked, assemble
from gpuwarden.telemetry.attribution import PodIndex
from gpuwarden.telemetry.devices import DeviceMerger
from gpuwarden.telemetry.extras import ExtrasTable
from gpuwarden.telemetry.own_metrics import OwnMetrics
from gpuwarden.telemetry.prometheus import Prometheus, TelemetryError
from gpuwarden.telemetry.samples import BUILT_IN_METRICS, SURVEYED, Lows, Means, Step
from gpuwarden.telemetry.scope import EVERYTHING, NOTHING, Filter, Filters, Scope
from gpuwarden.telemetry.shares import sharer
from gpuwarden.telemetry.stored_names import StoredNames
from gpuwarden.telemetry.survey import InQuestion, Surveyed, lows_by_pod

MAX_CLOCK_SKEW = 30.0
# A long range is read in pieces, to bound the memory of both ends.
_READINGS_PER_PIECE = 80_000
_STEPS_PER_PIECE = 2000
# Labels are most of an answer, so only these signals say who holds a GPU.
_NAMING_PODS = ("util", "engine", "power")
_MEMORY_ACTIVITY = ("memory_util", "dram")
_FIRST_GPUS = (Filter("gpu", ("0",)),)
_UNSEEN = Lows(0, 0, 0)


def pieces(first: int, last: int, step: int, gpus: int) -> Iterator[range]:
    span = step * min(max(_READINGS_PER_PIECE // max(gpus, 1), 4), _STEPS_PER_PIECE)
    return (range(at, min(at + span, last + 1), step) for at in range(first, last + 1, span))


class LiveTelemetry:
    def __init__(
        self,
        prometheus: Prometheus,
        step: int,
        with_means: bool = False,
        clock: Clock = SYSTEM_CLOCK,
        with_extras: bool = True,
    ) -> None:
        """`with_means` is for steps that span several samples, whose highest is not their mean."""
        self._clock = clock
        self.step = step
        self.prometheus = prometheus
        self._with_means = with_means
        self._with_extras = with_extras
        self._merger = DeviceMerger()
        self._stored = StoredNames(prometheus, clock)
        self._own = OwnMetrics(prometheus, clock)
        self._extras: tuple[Filters, ExtrasTable] | None = None
        self._choice: tuple[Filters, Scope] = (), NOTHING
        """The GPUs of the last survey, and what of them was read in detail."""
        self._spelled: dict[str, tuple[str, str]] = {}
        """By board: its label and value in the store, where those are not the usual."""

    def check_clock(self) -> None:
        """If Prometheus's clock runs ahead, what looks like the latest sample is an old one."""
        asked = self._clock.now()
        theirs = self.prometheus.now()
        if not asked - MAX_CLOCK_SKEW <= theirs <= self._clock.now() + MAX_CLOCK_SKEW:
            raise TelemetryError(
                "ClockSkew",
                f"The clocks of Prometheus and gpuwarden differ by over {MAX_CLOCK_SKEW:.0f}s. "
                "Check time synchronisation on their nodes.",
            )

    def newest_sample(self, scope: Scope) -> float | None:
        """The time of the latest GPU sample that can be queried, if any is under 5 minutes old."""
        # A node's GPUs are scraped together, so its first speaks for all of them.
        newest = self._newest_sample(_FIRST_GPUS) if scope.gpus == EVERYTHING else None
        return newest or self._newest_sample(scope.gpus)

    def _newest_sample(self, filters: Filters) -> float | None:
        build, matchers = queries.newest_sample_query, self.prometheus.matchers
        asked = (query for part in filters for query in part.queries(build, matchers))
        answers = (series for query in asked for series in self.prometheus.query(query))
        return max((float(series["value"][1]) for series in answers), default=None)

    def boards_of(
        self, pods: Collection[GpuPod], at: int, window: int, scope: Scope
    ) -> dict[str, set[tuple[str, str]]]:
        """By pod UID: each board that it was lately seen on, as a label and its value."""
        index, found = PodIndex(pods), defaultdict(set)
        series_index = partial(queries.series_index_query, window)
        for part in scope.gpus:
            for query in part.queries(series_index, self.prometheus.matchers):
                for labels in (series["metric"] for series in self.prometheus.query(query, at)):
                    label = "UUID" if "UUID" in labels else "uuid"
                    for pod in index.holders(labels) if label in labels else ():
                        found[pod.uid].add((label, labels[label]))
        shares = queries.shares_query(window, self.prometheus.matchers)
        for series in self.prometheus.query(shares, at):
            owner, board = sharer(series["metric"], index)
            if owner and board:
                found[owner.uid].add(("UUID", board))
        return found

    def steps(
        self,
        first: int,
        last: int,
        pods: Collection[GpuPod],
        metrics: Collection[str],
        gpus: int = 0,
        scope: Scope | None = None,
        in_question: InQuestion | None = None,
    ) -> Iterator[Step]:
        """Every step from `first` to `last`. `metrics` are the workloads' own progress names, and
        `gpus` is how many the scope has, if not those that the pods hold."""
        runs = pieces(first, last, self.step, gpus or sum(pod.gpus for pod in pods))
        return self.read(runs, PodIndex(pods), metrics, scope or Scope.cluster(pods), in_question)

    def read(
        self,
        runs: Iterable[range],
        index: PodIndex,
        metrics: Collection[str],
        scope: Scope,
        in_question: InQuestion | None = None,
    ) -> Iterator[Step]:
        """Prometheus works on the next piece while the caller works on this one. With
        `in_question`, the choice depends on the steps before, so until it is made Prometheus
        works on the survey, and on the detail that the last choice needed."""
        # Where all of the detail is read, it has the power.
        signals = [it for it in SURVEYED[1:] if in_question or it not in _NAMING_PODS]
        with query_pool() as pool:
            ready: Iterable[Step] = ()
            for times in runs:
                asker = self._asker(pool, times)
                asked = self._ask_survey(asker, metrics, scope, signals)
                early = self._last_choice(scope) if in_question else scope
                detail = self._ask_detail(asker, early)
                if in_question is None:
                    asked.extras = self._ask_extras(asker, scope, scope)
                yield from ready
                if in_question is not None:
                    narrow = self._choose(asked, index, scope, in_question)
                    self._choice = scope.gpus, narrow
                    detail.add(self._ask_detail(asker, narrow.without(early)))
                    asked.extras = self._ask_extras(asker, narrow, scope)
                asked.add(detail)
                ready = assemble(asked, self._merger, index)
            yield from ready

    def read_again(
        self, pods: Sequence[GpuPod], devices: Sequence[str], first: float, last: float
    ) -> Iterator[Step]:
        """In detail. `devices` are those of the pods, by their keys in a step."""
        on_grid = int(last) - int(last - first) // self.step * self.step
        return self.steps(on_grid, int(last), pods, (), scope=self.scope_of(pods, devices))

    def read_peaks(self, runs: Iterable[range], index: PodIndex, scope: Scope) -> Iterator[Step]:
        """Steps of any length, with nothing in them but the peaks of memory activity."""
        with query_pool() as pool:
            for times in runs:
                asker = self._asker(pool, times)
                peaks = asker.signals(_MEMORY_ACTIVITY, "max", scope.gpus, names_pods=True)
                yield from assemble(Asked(times, peaks), self._merger, index)

    def read_lows(
        self, runs: Iterable[range], index: PodIndex, metrics: Collection[str], scope: Scope
    ) -> Iterator[Step]:
        """Brief steps of any length, with the lowest activity in each, and the last power."""
        with query_pool() as pool:
            for times in runs:
                asker = self._asker(pool, times)
                asked = self._ask_survey(asker, metrics, scope, ["memory_util"], "min")
                asked.plain = {**asked.plain, **asker.signals(["power"], "last", scope.gpus)}
                devices = self._merger.merge(asked.named, asked.plain, {}, asked.shares, index)
                asked.keep_brief(devices, detailed=())
                yield from assemble(asked, self._merger, index)

    def read_means(self, times: range, index: PodIndex, scope: Scope) -> Iterator[Step]:
        """Steps of any length, with the usage figures that a survey lacks."""
        with query_pool() as pool:
            asker = self._asker(pool, times)
            asked = Asked(
                times,
                extras=pool.submit(ExtrasTable, self.prometheus, times, scope.gpus, asker.stored),
                named=asker.signals(["util"], "max", scope.gpus, names_pods=True),
                plain=asker.signals(["memory_mib"], "max", scope.gpus),
                means=asker.signals(Means._fields, "avg", scope.gpus),
                hosts=asker.hosts(scope.hosts, ["cpu"]),
            )
            yield from assemble(asked, self._merger, index)

    def scope_of(self, pods: Collection[GpuPod], devices: Iterable[str]) -> Scope:
        """Of pods that have been surveyed, and their `devices` by their keys in a step."""
        boards = {key.partition("/")[0] for key in devices}
        return Scope.boards(pods, (self._spelled.get(it, ("UUID", it)) for it in boards))

    def _asker(self, pool: ThreadPoolExecutor, times: range) -> Asker:
        return Asker(self.prometheus, pool, times, self._stored.during(times))

    def _ask_survey(
        self,
        asker: Asker,
        metrics: Collection[str],
        scope: Scope,
        signals: Iterable[str],
        statistic: str = "max",
    ) -> Asked:
        """`signals` are those besides utilization, which names the pods."""
        counters = partial(queries.progress_query, BUILT_IN_METRICS)
        own = set(metrics) - BUILT_IN_METRICS
        return Asked(
            asker.times,
            named=asker.signals(["util"], statistic, scope.gpus, names_pods=True),
            plain=asker.signals(signals, statistic, scope.gpus),
            counters=asker.series(counters, scope.counters),
            shares=asker.series(partial(queries.shares_query, asker.times.step), EVERYTHING),
            own=asker.pool.submit(self._own.read, own, scope.counters, asker.times),
        )

    def _last_choice(self, scope: Scope) -> Scope:
        wide, narrow = self._choice
        return narrow if wide == scope.gpus else NOTHING

    def _choose(
        self, asked: Asked, index: PodIndex, scope: Scope, in_question: InQuestion
    ) -> Scope:
        """What to read in detail. The rest of the survey goes to `asked.brief`."""
        survey, asked.shares = Surveyed({**asked.named, **asked.plain}), list(asked.shares)
        devices = self._merger.merge(*survey.named_and_plain(), {}, asked.shares, index)
        self._spelled |= survey.unusual_spellings()
        lows = lows_by_pod(devices)
        pods = in_question(asked.times, lows)
        uids = {pod.uid for pod in pods}
        brief = [it for it in devices if it.is_held_whole and uids.isdisjoint(it.holders)]
        narrow = scope
        # A filter that names most of the boards would cost more than it saves.
        if 2 * len(brief) > len(devices):
            survey.leave_out({device.board for device in brief})
            # A GPU that exports none of the surveyed signals is found by its pod.
            unlocated = [it for it in pods if it.gpus > lows.get(it.uid, _UNSEEN).gpus]
            narrow = Scope.boards(pods, survey.boards() | self._locate(unlocated, asked.times))
            asked.keep_brief(brief, detailed=uids)
        asked.named, asked.plain = survey.named_and_plain()
        return narrow

    def _locate(self, pods: Collection[GpuPod], times: range) -> set[tuple[str, str]]:
        if not pods:
            return set()
        window = len(times) * times.step
        return set().union(*self.boards_of(pods, times[-1], window, Scope.pods(pods)).values())

    def _ask_detail(self, asker: Asker, scope: Scope) -> Asked:
        ask = partial(asker.signals, filters=scope.gpus)
        others = [it for it in queries.GPU_METRICS if it not in (*_NAMING_PODS, *SURVEYED)]
        return Asked(
            asker.times,
            named=ask(_NAMING_PODS[1:], "max", names_pods=True),
            plain=ask(others, "max"),
            means=ask(Means._fields if self._with_means else (), "avg"),
            hosts=asker.hosts(scope.hosts),
        )

    def _ask_extras(self, asker: Asker, scope: Scope, wide: Scope) -> Future[ExtrasTable] | None:
        """Usage is not taken from steps that are longer than the usual."""
        if not self._with_extras or asker.times.step > self.step:
            return None
        return asker.pool.submit(self._extras_for, asker, scope.gpus, wide.gpus)

    def _extras_for(self, asker: Asker, filters: Filters, wide: Filters) -> ExtrasTable:
        """A board that comes into question later has its usage read with its window."""
        known, times = self._extras, asker.times
        if known is None or known[0] != wide or not known[1].covers(times):
            self._extras = known = wide, ExtrasTable(self.prometheus, times, filters, asker.stored)
        return known[1]
