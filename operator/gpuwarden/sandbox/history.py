"""Makes up a cluster's past, as dcgm-exporter, cAdvisor and kube-state-metrics would record it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from gpuwarden.sandbox.loading import Floats, Series, series
from gpuwarden.usage.catalog import rated_clock

H100 = "NVIDIA H100 80GB HBM3"
HOUR = 3600
MEMORY_MIB = 80_000
# Util in each sample of a repeating pattern.
_UTIL = {
    "work": (100, 60),
    "idle": (0,),
    "spin": (100,),
    "starved": (100, 100, *[0] * 8),
    "free": (0,),
    "steady": (96, 91, 98),
    "light": (62, 48, 70, 55, 66),
    "throttled": (60, 10, 8, 9),
}
_WITHOUT_WORK = ("idle", "spin", "free")
# A host's rates are read from two samples that lie within three minutes.
_HOST_SCRAPE = 60
_STALE = np.array([0x7FF0000000000002], np.uint64).view(np.float64)[0]


@dataclass(frozen=True)
class Node:
    name: str
    gpus: int = 8
    model: str = H100
    hours: tuple[float, float] = (0, np.inf)
    silent: tuple[float, float] = (0, 0)
    """When its exporter was down."""
    frozen: tuple[float, float] = (0, 0)


@dataclass(frozen=True)
class Pod:
    namespace: str
    name: str
    owner: tuple[str, str]
    node: str
    gpus: Sequence[int]
    phases: Sequence[tuple[float, str]]
    """The hour at which each behaviour began."""
    end: float
    queued_at: float | None = None
    tokens_a_second: float = 0


@dataclass
class Past:
    start: int
    hours: float
    scrape: int
    nodes: Sequence[Node]
    pods: Sequence[Pod]
    labels: Mapping[str, str] = field(default_factory=dict)
    """On every series but those of kube-state-metrics, which have `kube_labels`."""
    kube_labels: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._times = np.arange(self.scrape - 1, self.hours * HOUR, self.scrape, dtype=float)
        self._random = np.random.default_rng(0)

    def series(self) -> Iterator[Series]:
        for node in self.nodes:
            for gpu in range(node.gpus):
                yield from self._gpu(node, gpu)
        for pod in self.pods:
            yield from self._host(pod)
            yield from self._kube_state(pod)

    def _between(self, first: float, last: float) -> np.typing.NDArray[np.bool_]:
        return (self._times >= first * HOUR) & (self._times < last * HOUR)

    def _gpu(self, node: Node, gpu: int) -> Iterator[Series]:
        count = len(self._times)
        util, works, memory = np.zeros(count), np.zeros(count, bool), np.zeros(count)
        holders = [pod for pod in self.pods if pod.node == node.name and gpu in pod.gpus]
        for pod in holders:
            for began, behaviour in pod.phases:
                during = self._between(began, pod.end)
                util[during] = np.resize(_UTIL[behaviour], count)[during]
                works[during], memory[during] = behaviour not in _WITHOUT_WORK, MEMORY_MIB * 0.75
        activity = util * works / 100
        watts = 40 + activity * 400 + np.round(self._random.uniform(0, 2, count), 3)
        signals = {
            "DEV_GPU_UTIL": util,
            "DEV_MEM_COPY_UTIL": activity * 40,
            "DEV_FB_USED": memory,
            "DEV_FB_FREE": MEMORY_MIB - memory,
            "DEV_POWER_USAGE": watts,
            "DEV_TOTAL_ENERGY_CONSUMPTION": np.cumsum(np.rint(watts * self.scrape * 1000)),
            "DEV_SM_CLOCK": np.full(count, 0.8 * (rated_clock(node.model) or 1000)),
            "PROF_GR_ENGINE_ACTIVE": util / 100,
            "PROF_PIPE_TENSOR_ACTIVE": activity * 0.5,
            "PROF_DRAM_ACTIVE": activity * 0.25,
        }
        if (frozen := self._between(*node.frozen)).any():
            signals = {
                k: np.where(frozen, values[frozen.argmax()], values)
                for k, values in signals.items()
            }
        labels = {"UUID": f"GPU-{node.name}-{gpu}", "gpu": str(gpu), "modelName": node.model}
        labels |= {
            "job": "gpus",
            "namespace": "monitoring",
            "pod": f"agent-{node.name}",
            **self.labels,
        }
        free = up = self._between(*node.hours) & ~self._between(*node.silent)
        for pod in holders:
            held = self._between(pod.phases[0][0], pod.end)
            named = {"exported_namespace": pod.namespace, "exported_pod": pod.name}
            yield from self._where(
                up & held, labels | named | {"exported_container": "main"}, signals
            )
            free = free & ~held
        yield from self._where(free, labels, signals)

    def _where(
        self,
        mask: np.typing.NDArray[np.bool_],
        labels: Mapping[str, str],
        signals: Mapping[str, Floats],
    ) -> Iterator[Series]:
        times = self.start + self._times[mask]
        return (
            series(f"DCGM_FI_{name}", labels, times, values[mask])
            for name, values in signals.items()
        )

    def _host(self, pod: Pod) -> Iterator[Series]:
        times = self._times[self._between(pod.phases[0][0], pod.end)]
        if self.scrape > 2 * _HOST_SCRAPE:
            times = np.union1d(times, times - _HOST_SCRAPE)
        labels = {"namespace": pod.namespace, "pod": pod.name, "container": "main", **self.labels}
        rates = {
            "container_cpu_usage_seconds_total": 0.125,
            "container_fs_reads_bytes_total": 100,
            "container_network_receive_bytes_total": 2000,
        }
        counters = {name: times * rate for name, rate in rates.items()}
        if pod.tokens_a_second:
            resting = _seconds_in(pod, _WITHOUT_WORK, times)
            counters["train_tokens_total"] = (times - resting) * pod.tokens_a_second
        if (throttled := _seconds_in(pod, ("throttled",), times)).any():
            counters["container_cpu_cfs_periods_total"] = times * 10
            counters["container_cpu_cfs_throttled_periods_total"] = throttled * 8
        for name, values in counters.items():
            yield series(name, labels, self.start + times, values)

    def _kube_state(self, pod: Pod) -> Iterator[Series]:
        began = pod.phases[0][0]
        labels = {"namespace": pod.namespace, "pod": pod.name, "uid": pod.name, **self.kube_labels}

        def lasting(name: str, more: Mapping[str, str], value: int, *hours: float) -> Series:
            times = self.start + self._times[self._between(*hours)]
            values = np.append(np.full(len(times), float(value)), _STALE)
            return Series(
                name, {**labels, **more}, np.append(times, times[-1] + self.scrape), values
            )

        request, gpus = "kube_pod_container_resource_requests", len(pod.gpus)
        asked = {"resource": "nvidia_com_gpu", "container": "main"}
        owner = {"owner_kind": pod.owner[0], "owner_name": pod.owner[1]}
        yield lasting(request, {**asked, "node": pod.node}, gpus, began, pod.end)
        yield lasting("kube_pod_owner", owner, 1, began, pod.end)
        if pod.queued_at is not None:
            yield lasting(request, asked, gpus, pod.queued_at, began)


def _seconds_in(pod: Pod, behaviours: Sequence[str], times: Floats) -> Floats:
    """How long the pod had spent in those, at each time."""
    seconds = np.zeros(len(times))
    for (began, behaviour), (ended, _) in pairwise([*pod.phases, (pod.end, "")]):
        if behaviour in behaviours:
            seconds += np.clip(times, began * HOUR, ended * HOUR) - began * HOUR
    return seconds
