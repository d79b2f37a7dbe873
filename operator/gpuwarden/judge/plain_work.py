"""Decides from a survey, or from lowest readings, which steps must be read in detail.

While every GPU of a workload moves memory, no other signal can change its state, and no timer runs.
Only the starvation window looks back, so its brief steps are read again before they could count.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.terms import GpuState, WorkloadClass
from gpuwarden.judge.load import BUSY_PERCENT
from gpuwarden.judge.pod import PodTrack
from gpuwarden.judge.reading import MEMORY_UTIL_NOISE
from gpuwarden.judge.starvation import LOW_UTIL, MILD_MEAN_UTIL
from gpuwarden.judge.timeline import Timeline
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, Lows, PodSample, Reading, Step

# So that a job near the line stays in detail, and is not read twice over and over.
_CLEAR_MEAN_UTIL = MILD_MEAN_UTIL + 10
# A GPU's track must know the pace of its samples before it can stand in for the first one.
_WARM_UP = 4 * SLOWEST_SAMPLING
_NOTHING = PodSample()


class Watched(NamedTuple):
    timeline: Timeline
    pods: Sequence[GpuPod]
    may_be_brief: bool = True


ReadAgain = Callable[[Sequence[GpuPod], Sequence[str], float, float], Iterable[Step]]
"""Gives the steps of some pods and their devices in detail, from one time to another."""


def plainly_working(
    watched: Iterable[Watched], times: range, lows: Mapping[str, Lows], read_again: ReadAgain
) -> set[Timeline]:
    """Those for which the survey of `times` is enough. The others are made ready for detail."""
    plain, behind, seconds = set(), [], len(times) * times.step
    for timeline, pods, may_be_brief in watched:
        starvation = timeline.starvation
        util = _lowest_util(timeline, pods, times[-1], lows) if may_be_brief else 0
        if util and starvation.stays_above(_CLEAR_MEAN_UTIL, seconds, util):
            plain.add(timeline)
        elif starvation.unread and not starvation.stays_above(MILD_MEAN_UTIL, seconds, 0):
            behind.append(timeline)
    if behind:
        _amend(behind, read_again)
    return plain


def proves_work(lows: Step, later: Step, pods: Iterable[GpuPod]) -> bool:
    """Whether two long steps of lowest readings show plain work in all of their samples."""
    for pod in pods:
        first, second = (step.pods.get(pod.uid, _NOTHING).gpus for step in (lows, later))
        if len(first) < pod.gpus or first.keys() != second.keys():
            return False
        for one, other in ((first[device], second[device]) for device in first):
            # A change of power in the later step shows that the exporter had not frozen by then.
            if one.power == other.power or not (_is_clear(one) and _is_clear(other)):
                return False
    return True


def _is_clear(lows: Reading) -> bool:
    is_busy = (lows.util or 0) >= _CLEAR_MEAN_UTIL and not (lows.shared or lows.is_own_share)
    return is_busy and (lows.memory_util or 0) > MEMORY_UTIL_NOISE


def _lowest_util(
    timeline: Timeline, pods: Sequence[GpuPod], until: float, lows: Mapping[str, Lows]
) -> float:
    """Zero unless every reading that stands from now `until` then shows work."""
    if timeline.faint.timer.since is not None or timeline.starvation.found:
        return 0
    utils = []
    for pod in pods:
        track, own = timeline.pods.get(pod.uid), lows.get(pod.uid)
        gpus = track.gpus.values() if track else ()
        for gpu in gpus:
            if gpu.state is not GpuState.WORKING or not (own or until < gpu.due_at):
                return 0
            utils.append(gpu.reading.util or 0)
        if (own.gpus if own else len(gpus)) < pod.gpus:
            return 0
        if own:
            utils.append(own.util if own.memory_util > MEMORY_UTIL_NOISE else 0)
    is_server = timeline.rules.workload_class is WorkloadClass.SERVING
    lowest = min(utils, default=0)
    return lowest if lowest > (BUSY_PERCENT if is_server else LOW_UTIL) else 0


def _amend(timelines: Sequence[Timeline], read_again: ReadAgain) -> None:
    spans = [timeline.starvation.unread_span for timeline in timelines]
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    known = [track for timeline in timelines for track in timeline.pods.values()]
    fresh = {track.pod.uid: PodTrack(track.pod, False) for track in known}
    pods, devices = [it.pod for it in known], [key for it in known for key in it.gpus]
    for step in read_again(pods, devices, first - _WARM_UP, last):
        for timeline in timelines:
            tracks = [fresh[uid] for uid in timeline.pods]
            for track in tracks:
                sample = step.pods.get(track.pod.uid, _NOTHING)
                track.observe(step.at, track.pod, sample, timeline.rules)
            timeline.starvation.amend(step.at, tracks)
    for timeline in timelines:
        timeline.starvation.unread.clear()
