"""One workload's timeline and usage, and how far they have been read."""

import hashlib
import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.rules import Rules, metrics_named_by
from gpuwarden.api.status import Clocks, WorkloadStatus
from gpuwarden.api.terms import STILL, WASTE, Verdict, WorkloadClass
from gpuwarden.api.times import parse_duration
from gpuwarden.controller.settings import Settings
from gpuwarden.controller.state import Measured, Resolved
from gpuwarden.judge.load import Load
from gpuwarden.judge.starvation import PAUSE_PART
from gpuwarden.judge.summary import resume, summarize
from gpuwarden.judge.timeline import Spell, Timeline
from gpuwarden.judge.timers import BUSY_HOST_FACTOR, MIN_COVERAGE
from gpuwarden.judge.waste import PAUSE_FACTOR
from gpuwarden.plan.action_outcomes import restored_pause, timers_start
from gpuwarden.telemetry.samples import Step
from gpuwarden.usage.gpu_seconds import GpuSeconds
from gpuwarden.usage.meter import Meter
from gpuwarden.usage.trace import Tracer
from gpuwarden.usage.window import UsageWindow

LONGEST_LOOKBACK = 30 * 3600
_COLUMNS_IN_A_WINDOW = 5
# So that one whole window has closed, whatever its phase.
_USAGE_WINDOWS_READ = 1.5
_FIRST_STEPS = 4.0


class Tracker:
    def __init__(
        self,
        resolved: Resolved,
        settings: Settings,
        meter: Meter,
        now: float,
        earlier: "Tracker | None",
    ) -> None:
        """`earlier` is the one that read other metrics until now."""
        assert resolved.rules is not None
        status, rules, step = resolved.before, resolved.rules, settings.step
        self.namespace = resolved.namespace
        self.timeline = Timeline(rules, step)
        self.pods: list[GpuPod] = [pod for pod in resolved.pods if pod.holds_gpus]
        """Those that hold GPUs, and those that have gone and whose last samples are unread."""
        self.run_up = max(
            rules.after[Verdict.STARVED] / MIN_COVERAGE, _USAGE_WINDOWS_READ * settings.usage_window
        )
        """The history that usage figures and Starved need, whatever a summary says."""
        self.coarse_until = 0
        """Its history up to then is read in longer steps."""
        self.error: Exception | None = None
        self._step, self._created, self._updated = step, now, now
        self._generation, self._timers_start, self._digest = 0, 0.0, ("", [""])
        self._summary: Clocks | None = None
        self._load = Load()
        self._spell = (status.verdict, status.since) if status.verdict in WASTE else None
        self.update(resolved, now)
        self._earlier_work = _stored_work(status, self.pods)
        start = self._carry_on(resolved, now, earlier)
        self.next_step = int(start) // step * step + step
        self.may_skip_history = now - start > 3 * self.run_up
        """Whether it is new, and how much of its history matters is not known yet."""
        phase = zlib.crc32(str(resolved).encode()) / 2**32
        best = status.usage.best_units_per_gpu_hour if status.usage else None
        self.usage = UsageWindow(meter, settings.usage_window, phase, best)
        # Until its own first window is complete.
        self.usage.advice = (status.advice or []) if self._summary else []
        self._window = settings.usage_window
        self.column = max(round(settings.usage_window / _COLUMNS_IN_A_WINDOW), step)
        self._tracer = Tracer(self.column, status.timeline if self._summary else None)

    def _carry_on(self, resolved: Resolved, now: float, earlier: "Tracker | None") -> float:
        """Take over what is known of the past, and return the time to read from."""
        timeline, status, clocks = self.timeline, resolved.before, resolved.before.clocks
        timeline.longest_pause = max(
            timeline.longest_pause, clocks.longest_pause_seconds if clocks else 0
        )
        unexplained = clocks.longest_unexplained_seconds if clocks else None
        if earlier:
            unexplained = round(earlier.timeline.inspected.longest_unexplained)
        # With no record of what its pauses were, each may have looked like a hang.
        timeline.inspected.longest_unexplained = max(
            timeline.inspected.longest_unexplained,
            timeline.longest_pause if unexplained is None else unexplained,
        )
        start = max(
            now - _lookback(timeline), min(pod.started for pod in self.pods), self._timers_start
        )
        # History is read only for the pods that are there. Any other may have worked to its end.
        unknown_until = max((pod.ended or 0 for pod in resolved.pods), default=0)
        if earlier:
            unknown_until = max(
                unknown_until, earlier.worked_at or 0, earlier.timeline.may_have_worked_until
            )
            unknown_until = now if any(pod.ended for pod in earlier.pods) else unknown_until
        elif clocks is None:
            unknown_until = max(
                unknown_until, (status.since or 0) - self._step if status.verdict in STILL else 0
            )
        # Scaling up and back down again takes two generations.
        elif clocks.pods != self._pods_digest() or self._generation - clocks.generation >= 2:
            unknown_until = now
        elif clocks.at >= start:
            self._summary = clocks
            unknown_until = unknown_until if unknown_until > clocks.at else 0
            start = max(
                start, min(clocks.at - self.run_up, (clocks.unused_since or now) - 2 * self._step)
            )
        else:
            self._spell = None
        timeline.may_have_worked_until = max(timeline.may_have_worked_until, unknown_until)
        return start

    def is_usable_for(self, rules: Rules, now: float) -> bool:
        own = self.timeline.rules
        same_metrics = own is rules or metrics_named_by([own]) == metrics_named_by([rules])
        # One that still waits for its history keeps its place.
        is_recent = (self.timeline.at or now) >= now - _lookback(self.timeline) - self.run_up
        return same_metrics and is_recent and self.error is None

    def update(self, resolved: Resolved, now: float) -> None:
        assert resolved.rules is not None and resolved.target is not None
        timeline, actions = self.timeline, resolved.actions
        self._generation = resolved.target.metadata.get("generation", 0)
        if timeline.rules is not resolved.rules:
            timeline.change_rules(resolved.rules)
        if (start := timers_start(actions.history)) != self._timers_start:
            self._timers_start, self._summary = start, None
            timeline.restart_timers()
            timeline.may_have_worked_until = max(timeline.may_have_worked_until, start)
            timeline.inspected.longest_unexplained = max(
                timeline.inspected.longest_unexplained, restored_pause(actions.history)
            )
        if actions.longest_pause:
            timeline.longest_pause = max(
                timeline.longest_pause, parse_duration(actions.longest_pause)
            )
        self._follow_pods(resolved.pods, now)
        timeline.follow_cpu_pods(resolved.cpu_pods)

    def _follow_pods(self, pods: Sequence[GpuPod], now: float) -> None:
        unread = max(self._created, self.timeline.at or 0)
        current = {pod.uid: pod for pod in pods if pod.holds_gpus or (pod.ended or 0) > unread}
        for pod in (pod for pod in self.pods if pod.uid not in current):
            gone = pod if pod.ended else replace(pod, ended=now, delete_by=self._updated)
            if (gone.ended or 0) > (self.timeline.at or 0):
                current[pod.uid] = gone
        self.pods, self._updated = list(current.values()), now

    def fold(self, step: Step, length: int) -> GpuSeconds | None:
        """Return the GPU time of a step of the usual length."""
        self.next_step, self.may_skip_history = int(step.at) + self._step, False
        try:
            return None if self.error else self._fold(step, length)
        except Exception as error:
            self.error = error
            return None

    def _fold(self, step: Step, length: int) -> GpuSeconds | None:
        timeline = self.timeline
        if timeline.at is None and self._spell and (since := self._spell[1]):
            verdict, slack = self._spell[0], _FIRST_STEPS * length
            slack += timeline.rules.after[verdict] * PAUSE_PART * (verdict is Verdict.STARVED)
            timeline.earlier_spell = Spell(verdict, since, step.at + slack)
        timeline.step = length
        timeline.observe(step, self.pods)
        if self._summary and step.at >= self._summary.at:
            resume(timeline, self._summary)
            self._summary = None
        if timeline.rules.workload_class is WorkloadClass.SERVING:
            self._load = self._load.after(step.at, timeline.pods.values())
        if timeline.rests_on_lows:
            return None
        self._tracer.observe(timeline, self.pods)
        return self.usage.observe(timeline) if length == self._step else None

    @property
    def may_be_brief(self) -> bool:
        """Means over a window need a pod that was there for it, and a stored timer its detail."""
        is_settled = all(pod.started < self._updated - self._window for pod in self.pods)
        return is_settled and not (self._summary and self._summary.nearly_idle)

    @property
    def provable_until(self) -> float:
        """How far a proof of work may stand in for its steps. A server's load needs them all."""
        is_server = self.timeline.rules.workload_class is WorkloadClass.SERVING
        has_begun = self.timeline.at is not None and self.timeline.step == self._step
        if is_server or has_begun or self._spell or self.coarse_until or not self.may_be_brief:
            return 0
        return self._summary.at if self._summary else math.inf

    @property
    def gpus(self) -> int:
        return sum(pod.gpus for pod in self.pods)

    @property
    def cpu_pods(self) -> list[GpuPod]:
        return [track.pod for track in self.timeline.cpu_pods.values()]

    @property
    def worked_at(self) -> float | None:
        return self.timeline.worked_at or self._earlier_work

    def measured(self) -> Measured:
        timeline = self.timeline
        # Until the timeline has passed those times, no summary of it could be relied on.
        is_settled = (timeline.at or 0) >= timeline.may_have_worked_until
        digest = self._pods_digest() if is_settled else ""

        def clocks() -> Clocks | None:
            if timeline.at is None or self._summary:
                return None
            return summarize(timeline, digest, self._generation, self.worked_at)

        return Measured(
            timeline.at,
            timeline.seen_at is not None,
            self.worked_at,
            timeline.pause.seconds,
            timeline.longest_pause,
            self.usage.usage,
            self.usage.advice,
            digest,
            self._load,
            self._tracer.trace,
            clocks,
        )

    def _pods_digest(self) -> str:
        rules = self.timeline.rules
        parts = [
            rules.progress_metric or "",
            rules.queue_metric or "",
            *(pod.uid for pod in self.pods),
        ]
        if parts != self._digest[1]:
            self._digest = hashlib.sha256(" ".join(sorted(parts)).encode()).hexdigest()[:16], parts
        return self._digest[0]


def own_metrics(trackers: Iterable[Tracker]) -> set[str]:
    return metrics_named_by(tracker.timeline.rules for tracker in trackers)


def _stored_work(status: WorkloadStatus, pods: Sequence[GpuPod]) -> float | None:
    """Work that lies further back than the history that is read."""
    at = (status.clocks.worked_at if status.clocks else status.last_worked_at) or 0
    return at if any(pod.started < at for pod in pods) else None


def _lookback(timeline: Timeline) -> float:
    """Enough history for the slowest verdict that the rules could give."""
    after = timeline.rules.after
    stops = max(after[Verdict.IDLE], after[Verdict.DEADLOCKED]) * BUSY_HOST_FACTOR
    longest = max(stops, timeline.longest_pause * PAUSE_FACTOR, *after.values())
    return min(max(longest / MIN_COVERAGE, 600), LONGEST_LOOKBACK)
