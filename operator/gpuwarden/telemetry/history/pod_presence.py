"""Works out, step by step, which pods held GPUs, with no API server to ask."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gpuwarden.api.pods import GpuContainer, GpuPod, PodState
from gpuwarden.telemetry.history.kube_state import Request
from gpuwarden.telemetry.history.series_index import PodName, SeriesIndex
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, Step

_LONG_BEFORE = 86400


def past_pod(name: PodName, container: str = "") -> GpuPod:
    # Its CPU limit is not known, but throttling shows that there was one.
    containers = (GpuContainer(container, cpu_limit=math.inf),) if container else ()
    return GpuPod(name[1], "/".join(name), 0, namespace=name[0], containers=containers)


@dataclass(slots=True)
class _Stay:
    pod: GpuPod
    real_uid: str
    devices: tuple[str, ...] = ()
    seen_at: float = -math.inf


class PodPresence:
    """A pod whose series stop has gone if its GPUs still report. Otherwise it may be unseen."""

    def __init__(
        self, series_index: SeriesIndex, pods: Mapping[PodName, GpuPod], step: int
    ) -> None:
        self._census = series_index
        self._known = pods
        self._names = {pod.uid: name for name, pod in pods.items()}
        self._step = step
        self._stays: dict[PodName, _Stay] = {}
        self._gone: dict[PodName, str] = {}
        self._has_begun = False

    def call(self, step: Step, requests: Mapping[PodName, Request]) -> list[GpuPod]:
        seen = {
            self._names[uid]: tuple(sample.gpus)
            for uid, sample in step.pods.items()
            if sample.gpus and uid in self._names
        }
        scheduled = (name for name, request in requests.items() if request.scheduled)
        before, self._stays = self._stays, {}
        self._gone = {name: uid for name, uid in self._gone.items() if name in requests}
        for name in {*seen, *before, *scheduled}:
            stay, request = before.get(name), requests.get(name)
            if name in seen or self._is_unseen(name, stay, request, step):
                self._stays[name] = self._updated(name, stay, seen.get(name), request, step.at)
            elif request and stay and stay.devices:
                self._gone[name] = request.uid
        self._has_begun = bool(self._has_begun or step.boards)
        return [stay.pod for stay in self._stays.values()]

    def has(self, name: PodName) -> bool:
        return name in self._stays

    def _is_unseen(
        self, name: PodName, stay: _Stay | None, request: Request | None, step: Step
    ) -> bool:
        boards = [device.partition("/")[0] for device in stay.devices] if stay else []
        if any(board in step.boards for board in boards):
            return False
        if request and request.scheduled:
            # Its request outlives its last sample by a scrape or more.
            return name in self._known and self._gone.get(name) != request.uid
        if stay and step.at - stay.seen_at <= SLOWEST_SAMPLING:
            return True
        series_index = self._census
        lasts = [
            series_index.pods.get(name, 0),
            *(series_index.boards.get(board, 0) for board in boards),
        ]
        return bool(boards) and series_index.seen_after(min(lasts), step.at)

    def _updated(
        self,
        name: PodName,
        stay: _Stay | None,
        devices: tuple[str, ...] | None,
        request: Request | None,
        at: float,
    ) -> _Stay:
        uid = request.uid if request else ""
        if stay is None or (uid and stay.real_uid not in ("", uid)):
            # A namesake sits out one step, which starts its clocks afresh.
            started = at if stay else at - (self._step if self._has_begun else _LONG_BEFORE)
            stay = _Stay(replace(self._known[name], started=started), uid)
        stay.real_uid, stay.devices = uid or stay.real_uid, devices or stay.devices
        stay.seen_at, pod = at if devices else stay.seen_at, stay.pod
        gpus = request.gpus if request else max(pod.gpus, len(stay.devices))
        state = PodState.NEVER_STARTED if request and request.pending else PodState.RUNNING
        if (gpus, state) != (pod.gpus, pod.state):
            sizes = (request.part, request.shared) if request else (pod.gpu_part, pod.shares_gpus)
            stay.pod = replace(pod, gpus=gpus, state=state, gpu_part=sizes[0], shares_gpus=sizes[1])
        return stay
