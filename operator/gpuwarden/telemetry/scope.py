"""Narrows a read to the series that matter, whichever labels name their pods."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gpuwarden.api.pods import GpuPod
from gpuwarden.telemetry.queries import HOST_POD_LABELS, POD_LABELS, one_of
from gpuwarden.telemetry.spelling import board_name

# VictoriaMetrics refuses a query of over 16 KiB.
SHORT_QUERY = 15_000
# A query for counters repeats its filter for each of some thirty names.
_MOST_NAMED_FOR_COUNTERS = 16
_NAMESPACE, _POD = range(2)


@dataclass(frozen=True)
class Filter:
    """The series whose `label` has one of the `values`. With no label, all of them."""

    label: str = ""
    values: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    """Labels that must not be set."""

    @cached_property
    def _own_matchers(self) -> str:
        own = f"{one_of(self.label, self.values)}," if self.label else ""
        return own + "".join(f'{label}="",' for label in self.absent)

    def queries(
        self, build: Callable[[str], str], matchers: str, longest: int = SHORT_QUERY
    ) -> Iterator[str]:
        """As many as it takes for none to be too long."""
        query = build(matchers + self._own_matchers)
        half = len(self.values) // 2
        if len(query) <= longest or not half:
            yield query
            return
        for values in (self.values[:half], self.values[half:]):
            yield from replace(self, values=values).queries(build, matchers, longest)


Filters = Sequence[Filter]
EVERYTHING: Filters = (Filter(),)


@dataclass(frozen=True)
class Scope:
    gpus: Filters
    hosts: Filters
    counters: Filters

    @classmethod
    def cluster(cls, pods: Iterable[GpuPod]) -> "Scope":
        """Every GPU, the free ones too."""
        return replace(cls.namespaces(pods), gpus=EVERYTHING, counters=EVERYTHING)

    @classmethod
    def namespaces(cls, pods: Iterable[GpuPod]) -> "Scope":
        names, labels = {pod.namespace for pod in pods}, [label for label, _ in POD_LABELS]
        # Under a more trusted label, `namespace` is the exporter's, and would match every GPU.
        gpus = [
            replace(series_filter, absent=tuple(labels[:position]))
            for position, series_filter in enumerate(_under(labels, names))
        ]
        if gpus:
            # OpenTelemetry's count wherever nothing else names a pod, whatever `namespace` is.
            gpus[-1] = replace(gpus[-1], absent=tuple(label for _, label in POD_LABELS[:-1]))
        return cls(gpus, _hosts(_NAMESPACE, names), _under(labels, names))

    @classmethod
    def boards(cls, pods: Collection[GpuPod], boards: Iterable[tuple[str, str]]) -> "Scope":
        """Each board is a label and its value. Whole boards show who else shares them."""
        names, by_label = {pod.name for pod in pods}, defaultdict(set)
        counters = (
            cls.pods(pods) if len(names) <= _MOST_NAMED_FOR_COUNTERS else cls.namespaces(pods)
        )
        for label, board in boards:
            by_label[label].add(board)
            # What came back in lower case may be stored as the exporter wrote it.
            if (written := board_name(board)) != board:
                by_label["UUID"].add(written)
        return cls(
            [Filter(label, tuple(sorted(values))) for label, values in by_label.items()],
            _hosts(_POD, names),
            counters.counters,
        )

    @classmethod
    def pods(cls, pods: Iterable[GpuPod]) -> "Scope":
        names = {pod.name for pod in pods}
        named = _under([label for _, label in POD_LABELS], names)
        return cls(named, _hosts(_POD, names), named)

    def without(self, other: "Scope") -> "Scope":
        """What remains to be read after `other`. The two may still overlap."""
        return Scope(*map(_without, vars(self).values(), vars(other).values()))


NOTHING = Scope((), (), ())


def _without(filters: Filters, others: Filters) -> Filters:
    if others == EVERYTHING:
        return ()
    read = {(it.label, it.absent): set(it.values) for it in others}
    rest = []
    for whole in filters:
        known = read.get((whole.label, whole.absent), ())
        values = tuple(it for it in whole.values if it not in known)
        rest += [replace(whole, values=values)] if values or not whole.label else []
    return rest


def _hosts(part: int, values: Collection[str]) -> Filters:
    return _under([pair[part] for pair in HOST_POD_LABELS], values)


def _under(labels: Sequence[str], values: Collection[str]) -> Filters:
    return [Filter(label, tuple(sorted(values))) for label in labels if values]
