"""Notices GPUs that are touched now and then, as by health checks, and do no real work."""

from collections.abc import Collection

from gpuwarden.api.terms import GpuState
from gpuwarden.judge.pod import PodTrack
from gpuwarden.judge.reading import NO_KERNEL
from gpuwarden.judge.timers import Timer

FAINT_UTIL = 1
"""In percent."""


class FaintUse:
    """How long the busiest GPU has run kernels for no more than 1% of the time."""

    def __init__(self) -> None:
        self.timer = Timer()
        """Its busy time is that in which kernels ran."""
        self.since_burst = 0.0
        """How long no single reading has been above 1%."""
        self._excess = self._since_rest = 0.0

    def observe(self, at: float, seen: float, pods: Collection[PodTrack], after: float) -> None:
        """Bursts may run ahead of that by 1% of `after`. A steady 1% is light work."""
        util = max(pod.util for pod in pods)
        self._excess = max(self._excess + (util - FAINT_UTIL) * seen, 0)
        is_burst = util > FAINT_UTIL
        self._since_rest = 0 if util < FAINT_UTIL else self._since_rest + seen
        is_work = (is_burst and self.timer.since is None) or self._excess > FAINT_UTIL * after
        if is_work or self._since_rest > after / 4 or any(map(_works_otherwise, pods)):
            self.reset()
        else:
            self.timer.run(at, seen)
            self.timer.busy_seconds += seen * util / 100
            self.since_burst = 0 if is_burst else self.since_burst + seen

    def reset(self) -> None:
        self.timer.reset()
        self.since_burst = self._excess = 0.0


def _works_otherwise(pod: PodTrack) -> bool:
    """Video, copies and bursts between samples are work that no share of kernel time measures."""
    return any(
        gpu.reading.codec
        or (gpu.reading.memory_activity or 0) > max(gpu.kernel, FAINT_UTIL)
        or gpu.kernel <= NO_KERNEL
        for gpu in pod.gpus.values()
        if gpu.state is GpuState.WORKING
    )
