"""A stretch of history as steps, each with the pods that held GPUs or waited for them."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.times import format_duration, format_time
from gpuwarden.errors import GpuwardenError, InputError
from gpuwarden.telemetry.attribution import PodIndex
from gpuwarden.telemetry.history.kube_state import KubeState, Request
from gpuwarden.telemetry.history.pod_presence import PodPresence, past_pod
from gpuwarden.telemetry.history.series_index import PodName, SeriesIndex, index_series
from gpuwarden.telemetry.live import LiveTelemetry, pieces
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.queries import any_gpu_query
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, Step
from gpuwarden.telemetry.scope import Scope

_MOSTLY_EMPTY = 10


@dataclass(frozen=True)
class Moment:
    step: Step
    pods: list[GpuPod]
    waiting: dict[PodName, Request]
    boards: int
    """How many GPUs were paid for, those that did not report too."""


class History:
    def __init__(
        self,
        prometheus: Prometheus,
        since: int,
        until: int,
        step_for: Callable[[int], int],
        namespace: str | None = None,
    ) -> None:
        """`step_for` gives the step for a range of so many seconds. With a `namespace`, the pods
        of others are still read, since they may share a GPU, and then left out."""
        self.prometheus = prometheus
        self.namespace = namespace
        self.notes: list[str] = []
        series_index, self.since, self.until = _trimmed(prometheus, since, until)
        # A census of a range that is mostly empty is too coarse for the rest.
        if _MOSTLY_EMPTY * (self.until - self.since) < until - since:
            series_index, self.since, self.until = _trimmed(prometheus, self.since, self.until)
        self._census = series_index
        # A shorter step would have no sample in it.
        self.step = max(step_for(self.until - self.since), round(series_index.scrape_interval))
        if not self.times:
            raise InputError(
                f"the GPU samples in that range span less than a step, {format_duration(self.step)}"
            )
        self._note_limits(since, until)
        self.kube_state = KubeState(prometheus, self.since, self.until)
        requesting = self.kube_state.gpu_pods()
        self.knows_queue = bool(requesting)
        self._all_pods = {
            name: past_pod(name, series_index.containers.get(name, ""))
            for name in sorted({*series_index.pods, *requesting})
        }
        self.pods = {
            name: pod for name, pod in self._all_pods.items() if namespace in (None, name[0])
        }
        if series_index.pods and not self.pods:
            self.notes.append(
                f"No pod in namespace {namespace} had or asked for a GPU in this range."
            )
        if not series_index.pods:
            self.notes.append(
                "No GPU series names a pod. If pods did hold GPUs, run dcgm-exporter with "
                "DCGM_EXPORTER_KUBERNETES=true."
            )

    @property
    def times(self) -> range:
        """On the operator's grid. Each step covers the time up to it."""
        return range((self.since // self.step + 1) * self.step, self.until + 1, self.step)

    @property
    def most_devices(self) -> int:
        return self._census.most_devices

    def moments(
        self, metrics: Collection[str], with_usage: bool, cpu_pods: Collection[GpuPod] = ()
    ) -> Iterator[Moment]:
        series_index, times = self._census, self.times
        several_samples = self.step > math.ceil(series_index.scrape_interval)
        telemetry = LiveTelemetry(
            self.prometheus, self.step, with_usage and several_samples, with_extras=with_usage
        )
        runs = list(pieces(times[0], times[-1], self.step, self.most_devices))
        index = PodIndex([*self._all_pods.values(), *cpu_pods], knows_uids=False)
        steps = telemetry.read(runs, index, metrics, Scope.cluster(self.pods.values()))
        presence, boards = PodPresence(series_index, self._all_pods, self.step), set[str]()
        for step, requests in zip(steps, self._requests(runs), strict=True):
            missing = boards.difference(step.boards)
            away = {
                item
                for item in missing
                if series_index.seen_after(series_index.boards.get(item, 0), step.at)
            }
            boards = away.union(step.boards)
            pods = presence.call(step, requests)
            if self.namespace:
                pods = [pod for pod in pods if pod.namespace == self.namespace]
            waiting = {
                name: request
                for name, request in requests.items()
                if not request.scheduled and name in self.pods and not presence.has(name)
            }
            yield Moment(step, pods, waiting, len(boards))

    def _requests(self, runs: list[range]) -> Iterator[dict[PodName, Request]]:
        for times in runs:
            yield from self.kube_state.requests(times) if self.knows_queue else ({} for _ in times)

    def _note_limits(self, since: int, until: int) -> None:
        slack = 2 * self._census.resolution
        if self.since > since + slack:
            self.notes.append(
                f"Prometheus has no GPU samples from {format_time(since)} until about "
                f"{format_time(self.since)}. That may be past its retention."
            )
        if self.until < until - slack:
            self.notes.append(f"Prometheus has no GPU samples after {format_time(self.until)}.")
        if self._census.scrape_interval > SLOWEST_SAMPLING + 1:
            self.notes.append(
                f"GPUs were sampled every {format_duration(self._census.scrape_interval)}. The "
                f"operator needs a sample at least every {format_duration(SLOWEST_SAMPLING)}, so "
                "it could not have judged them."
            )


def _trimmed(prometheus: Prometheus, since: int, until: int) -> tuple[SeriesIndex, int, int]:
    series_index = index_series(prometheus, since, until)
    if series_index.first is None:
        raise GpuwardenError(_why_empty(prometheus, since, until))
    return (
        series_index,
        max(since, series_index.first - series_index.resolution),
        min(until, series_index.last),
    )


def _why_empty(prometheus: Prometheus, since: int, until: int) -> str:
    empty = (
        f"{prometheus.address} has no GPU samples from {format_time(since)} to {format_time(until)}"
    )
    if prometheus.query(any_gpu_query(prometheus.matchers)):
        return f"{empty}. It has recent ones, so that range may be past its retention"
    hint = ", and check --prometheus-label" if prometheus.matchers else ""
    return f"{empty}, and none now. Have it scrape dcgm-exporter{hint}"
