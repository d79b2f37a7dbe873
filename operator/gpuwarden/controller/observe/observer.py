"""The second stage: feeds every workload's timeline from one shared read of Prometheus."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.terms import GpuState, Verdict
from gpuwarden.cache.snapshot import Snapshot
from gpuwarden.controller.observe.backfill import Backfill
from gpuwarden.controller.observe.detail import complete_usage, pods_in_question
from gpuwarden.controller.observe.lag import Lag
from gpuwarden.controller.observe.lifecycle import without_telemetry
from gpuwarden.controller.observe.tracker import Tracker, own_metrics
from gpuwarden.controller.services import Services
from gpuwarden.controller.state import Observed, Resolved, each
from gpuwarden.judge.judgement import Judgement
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.timers import LONGEST_GAP
from gpuwarden.judge.verdicts import judge
from gpuwarden.telemetry.prometheus import TelemetryError
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING
from gpuwarden.telemetry.scope import Scope
from gpuwarden.usage.meter import Meter
from gpuwarden.usage.namespace_usage import NamespaceUsage

# A step is read once only, so it must be old enough for its samples to have arrived.
_SETTLING_STEPS = 2
_JOINING_STEPS = 4
_SHORTEST_ALLOWANCE = 20


@dataclass(frozen=True)
class Observation:
    workloads: Sequence[Observed]
    failure: TelemetryError | None
    node_work: Mapping[str, float]
    """When each node's exporter last showed a GPU at work."""
    usage: NamespaceUsage
    lag: float

    @property
    def awaiting_history(self) -> int:
        return sum(observed.judgement is None for observed in self.workloads)


class Observer:
    def __init__(self, services: Services) -> None:
        self._settings = settings = services.settings
        self._source, self._clock, self._step = services.source, services.clock, settings.step
        self._meter = Meter(settings.catalog, settings.step, hold=SLOWEST_SAMPLING)
        self._usage = NamespaceUsage(self._meter, settings.step, settings.usage_window)
        self._lag = Lag(settings.step)
        self._trackers: dict[str, Tracker] = {}
        """By target UID."""
        self._pods: list[GpuPod] = []
        self._node_work: dict[str, float] = {}
        self._next = 0
        """The first step that the shared read has not reached."""

    def observe(self, workloads: Sequence[Resolved], snapshot: Snapshot) -> Observation:
        now, earlier, self._trackers = self._clock.now(), self._trackers, {}
        tracked = each(lambda resolved: self._track(resolved, earlier, now), workloads)
        gone = (pod for tracker in self._trackers.values() for pod in tracker.pods if pod.ended)
        # Of two pods with one name, the later in this list gets the samples.
        self._pods = [*gone, *(pod for pod in snapshot.pods if pod.holds_gpus)]
        self._pods += (pod for tracker in self._trackers.values() for pod in tracker.cpu_pods)
        failure, behind = None, set[Tracker]()
        try:
            behind = self._catch_up(snapshot)
        except TelemetryError as error:
            failure = error
            self._source.note_failure()
        observed = each(lambda resolved: self._judge(resolved, failure, behind), tracked)
        return Observation(observed, failure, self._node_work, self._usage, self._lag_seconds)

    def _track(self, resolved: Resolved, earlier: Mapping[str, Tracker], now: float) -> Resolved:
        if without_telemetry(resolved, now, self._settings.patience) is None:
            assert resolved.target is not None and resolved.rules is not None
            tracker = earlier.get(resolved.target.uid)
            is_usable = tracker is not None and tracker.is_usable_for(resolved.rules, now)
            if tracker:
                tracker.update(resolved, now)
            if tracker is None or not is_usable:
                tracker = Tracker(resolved, self._settings, self._meter, now, tracker)
            self._trackers[resolved.target.uid] = tracker
        return resolved

    def _judge(
        self, resolved: Resolved, failure: TelemetryError | None, behind: set[Tracker]
    ) -> Observed:
        tracker = self._trackers.get(resolved.target.uid) if resolved.target else None
        judgement: Judgement | None = None
        if tracker is None:
            judgement = without_telemetry(resolved, self._clock.now(), self._settings.patience)
        elif tracker.error:
            raise tracker.error
        elif failure:
            judgement = Judgement(Verdict.UNKNOWN, failure.reason, str(failure))
        elif tracker not in behind:
            judgement = judge(tracker.timeline, resolved.pods)
        measured = tracker.measured() if tracker else None
        return Observed(
            **vars(resolved),
            judgement=judgement,
            measured=measured,
            is_blind=bool(tracker and failure),
        )

    def _catch_up(self, snapshot: Snapshot) -> set[Tracker]:
        """Fold in the steps that are new. Return the trackers whose history is still being read."""
        telemetry, trackers = self._source.telemetry(), self._trackers.values()
        telemetry.check_clock()
        if self._settings.lag is None:
            now = self._clock.now()
            self._lag.measure(telemetry.newest_sample(self._scope()), now)
        earliest = self._on_grid(self._last_settled() - self._settings.usage_window)
        is_first = not self._next
        self._next = max(self._next, earliest) if self._next else self._last_settled()
        # A pod that has only just started is cheaper to take along than to look up.
        joins = self._next - _JOINING_STEPS * self._step
        if behind := [tracker for tracker in trackers if tracker.next_step < joins]:
            boards = telemetry.boards_of(
                self._pods, self._last_settled(), int(LONGEST_GAP), self._scope()
            )
            allowance = max(self._settings.interval, _SHORTEST_ALLOWANCE)
            Backfill(
                telemetry, self._pods, boards, self._next - self._step, allowance, self._clock
            ).run(behind)
        current = [tracker for tracker in trackers if tracker.next_step >= joins]
        self._read_new_steps(current, snapshot, is_first or len(current) < len(trackers))
        self._note_node_work(current, snapshot)
        share = self._settings.interval / self._settings.usage_window
        complete_usage(telemetry, current, self._next - self._step, share)
        return set(trackers).difference(current)

    def _read_new_steps(
        self, trackers: Sequence[Tracker], snapshot: Snapshot, is_starting: bool
    ) -> None:
        first, pods = min([self._next, *(tracker.next_step for tracker in trackers)]), self._pods
        watched = {pod.uid for tracker in trackers for pod in tracker.pods}
        others = [
            pod for pod in pods if pod.gpus and pod.uid not in watched and not pod.reserves_gpu
        ]
        # Which release a free GPU belongs to, nobody can say.
        boards = (
            None
            if self._settings.namespace_selector
            else sum(node.boards for node in snapshot.nodes)
        )
        gpus, metrics = max(int(boards or 0), sum(pod.gpus for pod in pods)), own_metrics(trackers)
        telemetry = self._source.telemetry()
        # At a start the others are most of the fleet, and their detail would delay verdicts.
        in_question = partial(pods_in_question, telemetry, trackers, () if is_starting else others)
        for step in telemetry.steps(
            first, self._last_settled(), pods, metrics, gpus, self._scope(), in_question
        ):
            ready = (tracker for tracker in trackers if step.at >= tracker.next_step)
            used = [
                (tracker.namespace, seconds)
                for tracker in ready
                if (seconds := tracker.fold(step, self._step))
            ]
            if step.at >= self._next:
                self._next = int(step.at) + self._step
                self._usage.observe(step, used, others, boards)
        self._usage.keep_only(snapshot.namespaces)

    def _note_node_work(self, trackers: Sequence[Tracker], snapshot: Snapshot) -> None:
        watched = (pod for tracker in trackers for pod in tracker.timeline.pods.values())
        tracks = (*watched, *self._usage.unwatched.values())
        working = {track.pod.node or "" for track in tracks if track.any_gpu(GpuState.WORKING)}
        known = {node: at for node, at in self._node_work.items() if node in snapshot.node_by_name}
        self._node_work = known | dict.fromkeys(working, self._next - self._step)

    def look_ahead(self, uids: Sequence[str]) -> list[tuple[Timeline, Timeline]]:
        """Each target's timeline, and a copy that is carried through the unsettled steps."""
        trackers, now = [self._trackers[uid] for uid in uids], self._clock.now()
        timelines = [
            copy.deepcopy(t.timeline, {id(t.timeline.rules): t.timeline.rules}) for t in trackers
        ]
        first, last = (
            min(tracker.next_step for tracker in trackers),
            self._on_grid(now) + self._step,
        )
        expected = now - self._lag_seconds + self._step
        for step in self._source.telemetry().steps(
            first, last, self._pods, own_metrics(trackers), scope=self._scope()
        ):
            for tracker, timeline in zip(trackers, timelines, strict=True):
                has_arrived = step.at <= expected or any(
                    step.sample_of(pod.uid).gpus for pod in tracker.pods
                )
                if step.at >= tracker.next_step and has_arrived:
                    timeline.observe(step, tracker.pods)
        return [
            (tracker.timeline, ahead) for tracker, ahead in zip(trackers, timelines, strict=True)
        ]

    @property
    def samples_flow(self) -> bool:
        return self._lag.is_flowing

    @property
    def _lag_seconds(self) -> float:
        return self._lag.seconds if self._settings.lag is None else self._settings.lag

    def _scope(self) -> Scope:
        is_shard = self._settings.namespace_selector is not None
        return Scope.namespaces(self._pods) if is_shard else Scope.cluster(self._pods)

    def _last_settled(self) -> int:
        return self._on_grid(self._clock.now() - self._lag_seconds) - _SETTLING_STEPS * self._step

    def _on_grid(self, at: float) -> int:
        return math.floor(at / self._step) * self._step
