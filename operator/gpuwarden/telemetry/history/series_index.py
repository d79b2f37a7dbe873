"""A coarse first pass: which GPUs and pods there were, when, and how often they were sampled."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from gpuwarden.telemetry import queries
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.attribution import device_key, pod_named
from gpuwarden.telemetry.columns import read_columns
from gpuwarden.telemetry.prometheus import Prometheus

PodName = tuple[str, str]

_COARSEST, _FINEST = 1800, 60
_BUCKETS_AT_ONCE = 48
_PACE_SAMPLES = 5
_EXPORTER_NAME = re.compile(r"dcgm|gpu-?(metrics-)?exporter|nvidia.*exporter")


@dataclass
class SeriesIndex:
    """Each time is the end of a bucket of `resolution` seconds that had a sample."""

    resolution: int
    first: int | None = None
    last: int = 0
    boards: dict[str, int] = field(default_factory=dict)
    """When each was last seen, as are the pods."""
    pods: dict[PodName, int] = field(default_factory=dict)
    containers: dict[PodName, str] = field(default_factory=dict)
    most_devices: int = 0
    scrape_interval: float = 0

    def seen_after(self, last: int, at: float) -> bool:
        return at <= last - self.resolution


def index_series(prometheus: Prometheus, since: int, until: int) -> SeriesIndex:
    resolution = min(max((until - since) // 200, _FINEST), _COARSEST)
    series_index, exporters = SeriesIndex(resolution), _Exporters()
    ends = range(until, since, -resolution)[::-1]
    query = queries.series_index_query(resolution, prometheus.matchers)
    for start in range(0, len(ends), _BUCKETS_AT_ONCE):
        times, devices = ends[start : start + _BUCKETS_AT_ONCE], set()
        for labels, column in read_columns(prometheus, query, times):
            seen = [at for at, count in zip(times, column, strict=True) if count]
            if seen and (key := device_key(labels)):
                devices.add(key)
                exporters.note(labels)
                _enter(series_index, key[0], labels, seen[0], seen[-1])
        series_index.most_devices = max(series_index.most_devices, len(devices))
    for name in exporters.among(series_index.pods):
        del series_index.pods[name]
    series_index.scrape_interval = _scrape_interval(prometheus, series_index)
    return series_index


def _enter(series_index: SeriesIndex, board: str, labels: Labels, first: int, last: int) -> None:
    series_index.first, series_index.last = (
        min(series_index.first or first, first),
        max(series_index.last, last),
    )
    series_index.boards[board] = max(series_index.boards.get(board, 0), last)
    if name := pod_named(labels):
        series_index.pods[name] = max(series_index.pods.get(name, 0), last)
        container = next(filter(None, map(labels.get, queries.CONTAINER_LABELS)), "")
        series_index.containers[name] = container


class _Exporters:
    """Where Prometheus renames the workload's labels, `pod` is the exporter, on free GPUs too.
    With no API server to ask, the exporters are known by their scrape job or their name."""

    def __init__(self) -> None:
        # Each by the scrape job and the label that names the pod.
        self._naming_targets: set[tuple[str, str]] = set()
        self._unsure: dict[tuple[str, str], set[PodName]] = defaultdict(set)
        self._certain: set[PodName] = set()

    def note(self, labels: Labels) -> None:
        if (name := pod_named(labels)) is None:
            return
        job = labels.get("job", "")
        (_, trusted), *others = (pair for pair in queries.POD_LABELS if labels.get(pair[1]))
        for namespace, pod in others:
            if labels[pod] != name[1]:
                self._certain.add((labels.get(namespace, ""), labels[pod]))
                self._naming_targets.add((job, pod))
        if trusted not in ("exported_pod", "pod_name"):
            self._unsure[job, trusted].add(name)
            # Under this label, only the scrape's own target is ever named.
            if trusted == "kubernetes_pod_name" or _EXPORTER_NAME.search(name[1]):
                self._certain.add(name)

    def among(self, pods: dict[PodName, int]) -> set[PodName]:
        by_job = (self._unsure[job, label] for job, label in self._naming_targets if job)
        return self._certain.union(*by_job) & pods.keys()


def _scrape_interval(prometheus: Prometheus, series_index: SeriesIndex) -> float:
    boards = sorted(series_index.boards)
    paces = []
    for board in boards[:: max(len(boards) // _PACE_SAMPLES, 1)]:
        window = max(2 * series_index.resolution, _COARSEST)
        for query in queries.sample_queries(board, window, prometheus.matchers):
            stamps = (
                [at for at, _ in series["values"]]
                for series in prometheus.query(query, series_index.boards[board])
            )
            if gaps := [b - a for times in stamps for a, b in pairwise(times)]:
                paces.append(median(gaps))
                break
    return float(median(paces)) if paces else 0.0
