"""Folds a history without the middle of each stretch of plain work, which leaves no trace."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.terms import GpuState, Verdict
from gpuwarden.judge.reading import MEMORY_UTIL_NOISE
from gpuwarden.judge.starvation import MILD_MEAN_UTIL
from gpuwarden.judge.timeline import Timeline
from gpuwarden.telemetry.samples import PodSample, Reading, Step

_NOTHING = PodSample()
# So that a short period is not passed over again at every step.
_SHORTEST_PERIOD = 12


@dataclass(slots=True)
class _Pace:
    reading: Reading
    interval: float
    due: float

    def is_kept_by(self, at: float, reading: Reading | None) -> bool:
        """Whether this is plain work that comes on time, or the wait for it."""
        if at < self.due:
            return reading is None or bool(reading.energy and reading == self.reading)
        if reading is None or at > self.due or not _is_plain(reading):
            return False
        is_new = not reading.energy or reading.energy != self.reading.energy
        self.reading, self.due = reading, at + self.interval
        return is_new


def _is_plain(reading: Reading) -> bool:
    is_busy = (reading.util or 0) >= MILD_MEAN_UTIL and not reading.shared
    return is_busy and (reading.memory_util or 0) > MEMORY_UTIL_NOISE


class WorkSkipper:
    """Holds steps back while they show plain work, and folds the latest of them when it ends."""

    def __init__(self, timeline: Timeline, most_steps: int) -> None:
        """A timeline that looks back further than `most_steps` is given every step."""
        self._timeline = timeline
        self._most_steps = most_steps
        self._pods: tuple[Sequence[GpuPod], Sequence[GpuPod]] = ((), ())
        self._paces: dict[str, dict[str, _Pace]] = {}
        self._held: deque[Step] = deque()
        self._kept = self._period = 0

    def observe(self, step: Step, pods: Sequence[GpuPod], cpu_pods: Sequence[GpuPod]) -> bool:
        """Return whether the timeline has reached this step. If not, its verdict is Working."""
        timeline, held = self._timeline, self._held
        if self._paces and (pods, cpu_pods) == self._pods and self._goes_on(step):
            held.append(step)
            if len(held) == self._kept + self._period:
                timeline.pass_over([held.popleft() for _ in range(self._period)])
            return False
        while held:
            timeline.observe(held.popleft(), self._pods[0])
        if cpu_pods or timeline.cpu_pods:
            timeline.follow_cpu_pods(cpu_pods)
        timeline.observe(step, pods)
        self._pods, self._paces = (pods, cpu_pods), {}
        if self._most_steps and self._works_plainly(pods):
            self._begin()
        return True

    def _goes_on(self, step: Step) -> bool:
        at = step.at
        for uid, paces in self._paces.items():
            readings = step.pods.get(uid, _NOTHING).gpus
            if not readings.keys() <= paces.keys():
                return False
            for device, pace in paces.items():
                if not pace.is_kept_by(at, readings.get(device)):
                    return False
        return not step.unreadable

    def _works_plainly(self, pods: Sequence[GpuPod]) -> bool:
        timeline, tracks = self._timeline, self._timeline.pods.values()
        window = timeline.rules.after[Verdict.STARVED]
        return (
            timeline.state is GpuState.WORKING
            and not timeline.may_be_waste
            and len(tracks) == len(pods)
            and not any(it.no_data_reason or it.pod.ended or it.pod.delete_by for it in tracks)
            and all(_is_plain(gpu.reading) for _, gpu in timeline.gpus())
            and timeline.starvation.stays_above(MILD_MEAN_UTIL, 2 * window, MILD_MEAN_UTIL)
        )

    def _begin(self) -> None:
        timeline, step = self._timeline, self._timeline.step
        paces = {
            uid: {
                device: _Pace(gpu.reading, gpu.sampling_interval, gpu.due_at)
                for device, gpu in track.gpus.items()
            }
            for uid, track in timeline.pods.items()
        }
        intervals = {round(it.interval / step) for own in paces.values() for it in own.values()}
        # Skipping whole periods keeps the samples and the window's buckets where they would be.
        bucket = math.ceil(timeline.starvation.bucket_seconds / step)
        self._period = math.lcm(_SHORTEST_PERIOD, bucket, *intervals)
        self._kept = math.ceil(timeline.rules.after[Verdict.STARVED] / step) + 2 * bucket
        if self._period and self._kept + self._period <= self._most_steps:
            self._paces = paces
