"""Reads what a survey leaves out: for the workloads in question, and for usage once a window."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from gpuwarden.api.pods import GpuPod
from gpuwarden.controller.observe.tracker import Tracker
from gpuwarden.judge.plain_work import Watched, plainly_working
from gpuwarden.telemetry.attribution import PodIndex
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.samples import Lows, Step

# Many windows close at once after a start. The rest wait, since verdicts come first.
_LEAST_GPUS_A_SWEEP = 1000


def pods_in_question(
    telemetry: LiveTelemetry,
    trackers: Collection[Tracker],
    others: Iterable[GpuPod],
    times: range,
    lows: Mapping[str, Lows],
) -> list[GpuPod]:
    """`others` belong to no workload. Their usage has no window of its own to be read in."""
    watched = (Watched(it.timeline, it.pods, it.may_be_brief) for it in trackers)
    plain = plainly_working(watched, times, lows, telemetry.read_again)
    doubted = (tracker for tracker in trackers if tracker.timeline not in plain)
    return [*others, *(pod for it in doubted for pod in (*it.pods, *it.cpu_pods))]


def complete_usage(
    telemetry: LiveTelemetry, trackers: Collection[Tracker], until: int, share: float
) -> None:
    """`share` is the part of all windows that close in a usual sweep."""
    room = max(_LEAST_GPUS_A_SWEEP, 2 * share * sum(tracker.gpus for tracker in trackers))
    waiting = (tracker for tracker in trackers if tracker.usage.incomplete and not tracker.error)
    batch = []
    for tracker in sorted(waiting, key=lambda it: it.usage.usage is not None):
        if room > 0:
            batch.append(tracker)
            room -= tracker.gpus
    if not batch:
        return
    steps = list(_means(telemetry, batch, until))
    for tracker in batch:
        tracker.usage.complete(tracker.timeline, steps, tracker.column)


def _means(telemetry: LiveTelemetry, trackers: Sequence[Tracker], until: int) -> Iterator[Step]:
    column = trackers[0].column
    since = min(it.usage.incomplete.since for it in trackers if it.usage.incomplete)
    count = max(round((until - since) / column), 1)
    times = range(until - (count - 1) * column, until + 1, column)
    tracks = [track for tracker in trackers for track in tracker.timeline.pods.values()]
    pods, devices = [it.pod for it in tracks], [key for it in tracks for key in it.gpus]
    return telemetry.read_means(times, PodIndex(pods), telemetry.scope_of(pods, devices))
