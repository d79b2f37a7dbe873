"""Recognises GPUs that wait for input between bursts of work."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import NamedTuple

from gpuwarden.judge.faint import FAINT_UTIL
from gpuwarden.judge.pod import PodTrack

LOW_UTIL = 10
STARVED_SHARE = 0.6
MILD_SHARE = 0.3
MILD_MEAN_UTIL = 60
# One pause counts for at most this part of `after`: a start-up or a checkpoint is no pattern.
PAUSE_PART = 1 / 5
_BUCKETS = 30
_HOLDING_MARGIN = 0.1  # so that a job near the line is not warned over and over

CPU_CAUSES = {
    "CPUThrottled": "its CPU is throttled. Raise the CPU limit",
    "CPUAtLimit": "its CPU is at its limit. Raise the CPU limit",
}
IO_CAUSES = {
    "DiskWait": "its disk is busy. Cache or prefetch the data",
    "NetworkWait": "its network is busy. Cache or prefetch the data",
}
_CAUSES = CPU_CAUSES | IO_CAUSES
_NO_CAUSE = "no host metric shows why. Look at the data loader"


@dataclass(frozen=True)
class Starvation:
    reason: str
    message: str
    since: float


@dataclass(slots=True)
class _Bucket:
    start: float
    seconds: float = 0.0
    low_seconds: float = 0.0
    util_seconds: float = 0.0
    peak: float = 0.0
    causes: dict[str, int] = field(default_factory=dict)


class _BriefStep(NamedTuple):
    at: float
    seconds: float
    util: float
    bucket: _Bucket


class StarvationWindow:
    """The last `after` seconds of seen time, in a fixed number of buckets."""

    def __init__(self, after: float, needs_cpu_evidence: bool) -> None:
        self._after = after
        self._needs_cpu_evidence = needs_cpu_evidence
        self._buckets: deque[_Bucket] = deque()
        self._seconds = self._util_seconds = 0.0
        self.found: Starvation | None = None
        self.unread: deque[_BriefStep] = deque()
        """The steps in it whose causes are unknown, and whose utilization may have been higher."""

    def retune(self, after: float, needs_cpu_evidence: bool) -> None:
        """What has been seen is kept. A longer `after` must fill up before it finds anything."""
        self._after, self._needs_cpu_evidence = after, needs_cpu_evidence
        self.found = self._examine() if self._buckets else None

    def observe(
        self, at: float, seen: float, paused: float, pods: Collection[PodTrack], is_brief: bool
    ) -> None:
        if paused > self._after:
            self.reset()
        elif seen and paused <= self._after * PAUSE_PART:
            self._add(at, seen, pods, is_brief)
            self.found = self._examine()

    def stays_above(self, mean: float, seconds: float, util: float) -> bool:
        """Whether its mean stays that high through the next `seconds`, at `util` or more."""
        surplus = self._util_seconds - mean * self._seconds
        # The steps that leave it may be its busiest.
        leaving = max(self._seconds + seconds - self._after, 0)
        if surplus - (100 - mean) * leaving - max(mean - util, 0) * seconds >= 0:
            return True
        newest_first = (it.util_seconds - mean * it.seconds for it in reversed(self._buckets))
        return util >= mean and min(accumulate(newest_first), default=0) >= 0

    @property
    def unread_span(self) -> tuple[float, float]:
        return self.unread[0].at, self.unread[-1].at

    def amend(self, at: float, pods: Collection[PodTrack]) -> None:
        """Add what the detail of an unread step shows. Call it for each step in turn."""
        while self.unread and self.unread[0].at <= at:
            _, seconds, known, bucket = self.unread.popleft()
            util = max(known, max((pod.util for pod in pods), default=0))
            self._note_load(bucket, seconds, util - known, util, pods)

    @property
    def waiting_share(self) -> float:
        return 1 - self._mean_util / 100

    @property
    def _mean_util(self) -> float:
        # The running sum drifts, and just under zero would make a flat 0% look like bursts.
        return round(self._util_seconds / self._seconds, 6) or 0.0

    def reset(self) -> None:
        self._buckets.clear()
        self.unread.clear()
        self._seconds, self._util_seconds, self.found = 0.0, 0.0, None

    def _add(self, at: float, seen: float, pods: Collection[PodTrack], is_brief: bool) -> None:
        if not self._buckets or self._buckets[-1].seconds >= self._after / _BUCKETS:
            self._buckets.append(_Bucket(at - seen))
        bucket, util = self._buckets[-1], max(pod.util for pod in pods)
        bucket.seconds += seen
        bucket.low_seconds += seen if util <= LOW_UTIL else 0
        self._seconds += seen
        self._note_load(bucket, seen, util, util, () if is_brief else pods)
        if is_brief:
            self.unread.append(_BriefStep(at, seen, util, bucket))
        while self._seconds - self._buckets[0].seconds >= self._after:
            oldest = self._buckets.popleft()
            self._seconds -= oldest.seconds
            self._util_seconds -= oldest.util_seconds
            while self.unread and self.unread[0].bucket is oldest:
                self.unread.popleft()

    def _note_load(
        self, bucket: _Bucket, seconds: float, added: float, util: float, pods: Iterable[PodTrack]
    ) -> None:
        """`added` is the part of `util` that has not been counted yet."""
        bucket.util_seconds += seconds * added
        self._util_seconds += seconds * added
        bucket.peak = max(bucket.peak, util)
        for cause in {cause for pod in pods for cause in _causes(pod)}:
            bucket.causes[cause] = bucket.causes.get(cause, 0) + round(seconds)

    def _examine(self) -> Starvation | None:
        buckets, seconds, mean = self._buckets, self._seconds, self._mean_util
        if seconds < self._after or mean >= MILD_MEAN_UTIL:
            return None
        low = sum(bucket.low_seconds for bucket in buckets) / seconds
        bursty = max(bucket.peak for bucket in buckets) > 2 * mean and mean >= FAINT_UTIL
        margin = _HOLDING_MARGIN if self.found else 0
        reason = self._reason(low + margin if bursty else 0)
        if reason is None:
            return None
        if self.found and self.found.reason == reason:
            return self.found
        cause = _CAUSES.get(reason, _NO_CAUSE)
        return Starvation(
            reason,
            f"The GPUs average {mean:.0f}% and wait {low:.0%} of the time, and {cause}.",
            self.found.since if self.found else buckets[0].start,
        )

    def _reason(self, low: float) -> str | None:
        def lasting(causes: Collection[str]) -> str | None:
            for cause in causes:
                if (
                    sum(bucket.causes.get(cause, 0) for bucket in self._buckets)
                    >= self._seconds / 2
                ):
                    return cause
            return None

        if (cause := lasting(CPU_CAUSES)) or self._needs_cpu_evidence:
            return cause
        if low >= MILD_SHARE and (cause := lasting(IO_CAUSES)):
            return cause
        return "CauseUnknown" if low >= STARVED_SHARE else None


def _causes(pod: PodTrack) -> Iterable[str]:
    own_traffic = pod.network_busy and not pod.pod.host_network
    shown = (pod.cpu_throttled, pod.cpu_at_limit, pod.disk_busy, own_traffic)
    return compress(_CAUSES, shown)
