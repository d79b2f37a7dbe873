"""Folds steps into the small running state from which verdicts are read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuwarden.api.pods import GpuPod, PodState
from gpuwarden.api.rules import Rules
from gpuwarden.api.terms import GpuState, Verdict, WorkloadClass
from gpuwarden.api.times import describe_time
from gpuwarden.judge.faint import FaintUse
from gpuwarden.judge.gpu import GpuTrack
from gpuwarden.judge.inspection import Inspected
from gpuwarden.judge.pod import PodTrack
from gpuwarden.judge.progress import Progress
from gpuwarden.judge.reading import NoDataReason
from gpuwarden.judge.starvation import StarvationWindow
from gpuwarden.judge.timers import MIN_COVERAGE, Coverage, Timer
from gpuwarden.judge.turnover import Turnover
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, PodSample, Step

_NOTHING = PodSample()
_FIRST_SAMPLES_WITHIN = 2 * SLOWEST_SAMPLING


class Spell(NamedTuple):
    """A verdict that already held when the timeline was made."""

    verdict: Verdict
    since: float
    until: float
    """The same verdict, found to begin by then, is this spell going on."""


class Timeline:
    """One workload's recent past. Its size depends on the GPUs, never on the length of time."""

    def __init__(self, rules: Rules, step: float, longest_pause: float = 0.0) -> None:
        self.rules = rules
        self.step = self._finest_step = step
        self.longest_pause = longest_pause
        self._unmeasured_pause = 0.0
        self.at: float | None = None
        self.pods: dict[str, PodTrack] = {}
        self.cpu_pods: dict[str, PodTrack] = {}
        """Its pods without GPUs, which lend it their host's activity and their counters."""
        self.lost: dict[str, PodTrack] = {}
        """Pods that should have terminated by now, and that nothing reports any more."""
        self.state = GpuState.UNSEEN
        """The whole workload's state in the latest step."""
        self.is_brief = False
        """Whether the latest step rests on a survey, with no host figures and few signals."""
        self.last_unseen: tuple[GpuPod, NoDataReason] | None = None
        """The latest thing that could not be seen."""
        self.seen_at: float | None = None
        self.worked_at: float | None = None
        self.gpus_worked_at: float | None = None
        self.may_have_worked_until = 0.0
        """Work by pods that these steps do not show cannot be ruled out before then."""
        self.pause_follows_work = False
        """False once something other than work has started the timers again."""
        self.stalled_with_peers = False
        self.earlier_spell: Spell | None = None
        self.describe_time: Callable[[float], str] = describe_time
        self.pause, self.idle, self.stall = Timer(), Timer(), Timer()
        self.coverage, self.progress, self.turnover = Coverage(step), Progress(), Turnover()
        self.starvation = StarvationWindow(*_starvation_rule(rules))
        self.inspected, self.faint = Inspected(longest_pause), FaintUse()

    def observe(self, step: Step, pods: Sequence[GpuPod]) -> None:
        if self.at is not None and step.at - self.at > 1.5 * self.step:
            self._skip_to(step.at - self.step, pods)
        self._fold(step, pods)

    def pass_over(self, steps: Sequence[Step]) -> None:
        """Steps of plain work, which enough others follow for all but these traces to fade."""
        assert self.at is not None
        for uid, track in self.pods.items():
            samples = (step.pods.get(uid, _NOTHING).gpus for step in steps)
            latest = {device: reading for gpus in samples for device, reading in gpus.items()}
            for device, gpu in track.gpus.items():
                gpu.pass_over(steps[-1].at - self.at, latest[device])
        self.at, tracks = steps[-1].at, self.all_pods
        for step in steps:
            series = [step.pods.get(uid, _NOTHING).progress for uid in tracks]
            if any(series) or self.progress.counting:
                for track, values in zip(tracks.values(), series, strict=True):
                    track.read_progress(values, self.rules)
                self.progress.observe(step.at, tracks)

    def follow_cpu_pods(self, pods: Sequence[GpuPod]) -> None:
        self.cpu_pods = {it.uid: self.cpu_pods.get(it.uid) or PodTrack(it, False) for it in pods}
        for pod in pods:
            self.cpu_pods[pod.uid].pod = pod

    @property
    def all_pods(self) -> Mapping[str, PodTrack]:
        return self.pods | self.cpu_pods if self.cpu_pods else self.pods

    def change_rules(self, rules: Rules) -> None:
        self.rules = rules
        self.starvation.retune(*_starvation_rule(rules))

    def restart_timers(self) -> None:
        self._restart_stop_timers()
        self.starvation.reset()

    def _restart_stop_timers(self) -> None:
        self._reset_stillness()
        self.faint.reset()
        for _, gpu in self.gpus():
            gpu.unused_seconds = 0.0

    def start_of(self, verdict: Verdict, since: float) -> float:
        """The steps cannot show that a spell began before the first of them."""
        spell = self.earlier_spell
        goes_on = spell is not None and spell.verdict is verdict and since <= spell.until
        return spell.since if spell and goes_on else since

    def gpus(self) -> Iterator[tuple[PodTrack, GpuTrack]]:
        return ((pod, gpu) for pod in self.pods.values() for gpu in pod.gpus.values())

    @property
    def rests_on_lows(self) -> bool:
        """Whether the latest step was a long one that proves work, and shows nothing else."""
        return self.is_brief and self.step > self._finest_step

    @property
    def is_excused(self) -> bool:
        """Whether the job says that it is busy, and has not said so for too long."""
        says_busy = any(pod.says_busy for pod in self.all_pods.values())
        return says_busy and self.pause.seconds < self.rules.max_busy

    @property
    def requests_wait(self) -> bool:
        return any(pod.requests > 0 for pod in self.all_pods.values())

    @property
    def awaits_requests(self) -> bool:
        return self.rules.workload_class is WorkloadClass.SERVING and not self.requests_wait

    @property
    def may_spin(self) -> bool:
        """The ranks of a server with nothing to do may wait for each other. One GPU has no peer."""
        pods = [track.pod for track in self.pods.values()]
        are_ranks = len(pods) > 1 and any(pod.rank is not None or pod.group for pod in pods)
        return self.awaits_requests and (are_ranks or any(pod.gpus > 1 for pod in pods))

    @property
    def may_be_waste(self) -> bool:
        """A quick look, for callers that would otherwise judge every step."""
        if self.idle.seconds or self.stall.seconds or self.starvation.found:
            return True
        if self.faint.timer.seconds > self.rules.after[Verdict.IDLE]:
            return True
        after = self.rules.after[Verdict.OVERSIZED]
        return any(
            g.unused_seconds > after for pod in self.pods.values() for g in pod.gpus.values()
        )

    def _skip_to(self, at: float, pods: Sequence[GpuPod]) -> None:
        self.state = GpuState.UNSEEN
        self._fold(Step(at), pods)
        self.state = GpuState.UNSEEN

    def _fold(self, step: Step, pods: Sequence[GpuPod]) -> None:
        at, before = step.at, step.at - self.step if self.at is None else self.at
        self._track_pods(step, pods)
        was, self.state, self.at = self.state, self._state(step), at
        self.is_brief = self._was_only_surveyed(step)
        if self.rests_on_lows:
            for _, gpu in self.gpus():
                gpu.forget_pace()
        self.progress.observe(at, self.all_pods)
        if step.unreadable and self._lacks_counter(step):
            self.restart_timers()
        if self.state is GpuState.UNSEEN:
            self._miss(before, at)
            return
        if self.coverage.in_long_gap(before):
            self.coverage = Coverage(self._finest_step)
        self.coverage.forget_before(at - max(self.rules.after.values()) / MIN_COVERAGE)
        self.seen_at = at
        # Time counts only between two steps that were both seen.
        seen = 0.0 if was is GpuState.UNSEEN else at - before
        if self.state is GpuState.WORKING:
            self._note_work(at)
        else:
            self._run_timers(at, seen)
        self._count_faint_use(at, seen)
        self._count_unused(at, seen)
        if self.worked_at is not None and not any(pod.no_data_reason for pod in self.pods.values()):
            self._count_starvation(at, seen)

    def _was_only_surveyed(self, step: Step) -> bool:
        if step.detailed is not None and any(uid not in step.detailed for uid in self.pods):
            return True
        return self.is_brief and any(gpu.reading.is_brief for _, gpu in self.gpus())

    def _count_starvation(self, at: float, seen: float) -> None:
        pods, paused = self.pods.values(), self.pause.seconds
        # Blips of 1% are no bursts of work, unless a shortage of CPU keeps the work so small.
        if self.faint.since_burst and not any(it.cpu_throttled or it.cpu_at_limit for it in pods):
            paused = max(paused, self.faint.since_burst)
        # It is kept as the steps that will be read if it comes to matter.
        while self.rests_on_lows and seen > (finest := self._finest_step):
            seen -= finest
            self.starvation.observe(at - seen, finest, paused, pods, is_brief=True)
        self.starvation.observe(at, seen, paused, pods, self.is_brief)

    def _track_pods(self, step: Step, pods: Sequence[GpuPod]) -> None:
        # A step that began before the pod did may hold the samples of a namesake.
        present = {
            pod.uid: pod
            for pod in pods
            if pod.state is not PodState.UNSCHEDULED
            and max(pod.started, pod.probed_until) <= step.at - self.step
            and (pod.ended is None or step.at <= pod.ended)
        }
        self.pods = {uid: track for uid, track in (self.pods | self.lost).items() if uid in present}
        if not self.pods:
            self.seen_at = self.worked_at = self.last_unseen = None
            self.coverage, self.progress = Coverage(self._finest_step), Progress()
            self.stalled_with_peers = False
            self.starvation.reset()
        if self._starts_afresh(step.at, present):
            self._reset_stillness()
            self.faint.reset()
        for uid, track in self.cpu_pods.items():
            track.observe(step.at, track.pod, step.pods.get(uid, _NOTHING), self.rules)
        for uid, pod in present.items():
            if uid not in self.pods:
                self.pods[uid] = PodTrack(pod, step.at - pod.started <= 2 * self.step)
            self.pods[uid].observe(step.at, pod, step.pods.get(uid, _NOTHING), self.rules)
        lost = [uid for uid, track in self.pods.items() if track.is_lost(step.at)]
        self.lost = {uid: self.pods.pop(uid) for uid in lost} if len(lost) < len(present) else {}

    def _starts_afresh(self, at: float, present: dict[str, GpuPod]) -> bool:
        if new := present.keys() - self.pods.keys():
            return self.turnover.admit(at, new, present.values())
        # A slow image pull starts the containers long after the pod.
        return not present or any(
            0 <= at - pod.running_since < self.step and uid not in self.turnover.replacements
            for uid, pod in present.items()
        )

    def _state(self, step: Step) -> GpuState:
        pods = self.pods.values()
        if pods and any(pod.works for pod in self.all_pods.values()):
            return GpuState.WORKING
        for pod in pods:
            reason = (
                NoDataReason.COUNTER_UNREADABLE if self._lacks_counter(step) else pod.no_data_reason
            )
            if reason and not (reason is NoDataReason.MISSING and self._is_churning(pod.pod, step)):
                self.last_unseen = (pod.pod, reason)
                return GpuState.UNSEEN
        if any(pod.any_gpu(GpuState.SPINNING) for pod in pods):
            return GpuState.WORKING if self._may_have_unified_memory() else GpuState.SPINNING
        return GpuState.QUIET if pods else GpuState.UNSEEN

    def _may_have_unified_memory(self) -> bool:
        """A lone GPU waits for no peer, and a signal that has never moved proves nothing, unless
        the GPU is known to have memory of its own or a counter could show its work."""
        (_, gpu), *others = self.gpus()
        is_known = gpu.reading.model and (gpu.reading.memory_mib, gpu.reading.dram) != (None, None)
        has_peers = others or self.lost or self.stalled_with_peers
        has_counter = any(pod.has_counter for pod in self.all_pods.values())
        return not (has_peers or is_known or gpu.memory_has_moved or has_counter)

    def _lacks_counter(self, step: Step) -> bool:
        rules = self.rules
        return rules.progress_metric in step.unreadable or rules.queue_metric in step.unreadable

    def _is_churning(self, pod: GpuPod, step: Step) -> bool:
        return (
            pod.uid in self.turnover.replacements and step.at - pod.started < _FIRST_SAMPLES_WITHIN
        )

    def _miss(self, start: float, end: float) -> None:
        if self.seen_at is not None:
            self.coverage.miss(start, end)
        if self.coverage.in_long_gap(end):
            self.restart_timers()
        elif any(pod.may_hide_work for pod in self.pods.values()):
            self._restart_stop_timers()  # a burst of work would not make it any less starved

    def _note_work(self, at: float) -> None:
        if self.worked_at is not None and self.pause.since is not None:
            lasted = self.pause.seconds + self._unmeasured_pause
            self.longest_pause = max(self.longest_pause, lasted)
            self.inspected.come_back()
        # A pause is measured without its first step and its ragged ends. Coarse steps would so
        # shorten it, and with it the wait before a job that pauses again is stopped.
        self._unmeasured_pause = 3 * (self.step - self._finest_step)
        self.worked_at = at
        if any(pod.any_gpu(GpuState.WORKING) for pod in self.pods.values()):
            self.gpus_worked_at = at
        self._reset_stillness()
        self.pause_follows_work, self.stalled_with_peers = True, False
        self.turnover.begin(at, len(self.pods))

    def _reset_stillness(self) -> None:
        self.pause_follows_work = False
        for timer in (self.pause, self.idle, self.stall, self.inspected):
            timer.reset()

    def _run_timers(self, at: float, seen: float) -> None:
        pods, requests_wait = self.pods.values(), self.requests_wait
        io_busy = any(pod.disk_busy or pod.network_busy for pod in self.all_pods.values())
        io_busy = io_busy or any(pod.cpu_busy for pod in self.cpu_pods.values())
        self.pause.run(at, seen)
        state = self.state if at > self.may_have_worked_until and not self.is_excused else None
        if state is None:
            self.inspected.reset()
        else:
            self.inspected.observe(at, seen, pods, io_busy, self.rules.after_confirmed)
        io_busy = io_busy or self.inspected.progressed_since(at)
        if state is GpuState.QUIET and not requests_wait:
            self.idle.run(at, seen, io_busy or any(pod.cpu_busy for pod in pods))
        else:
            self.idle.reset()
        # The GPU pods' own CPU says nothing here: a hung rank burns a core.
        if state is GpuState.SPINNING and not self.may_spin:
            self.stall.run(at, seen, io_busy)
            self.stalled_with_peers |= sum(pod.pod.active for pod in pods) > 1
        else:
            self.stall.reset()

    def _count_faint_use(self, at: float, seen: float) -> None:
        has_moved = self.progress.moved_at == at or self.requests_wait
        if has_moved or at <= self.may_have_worked_until:
            self.faint.reset()
        else:
            self.faint.observe(at, seen, self.pods.values(), self.rules.after[Verdict.IDLE])

    def _count_unused(self, at: float, seen: float) -> None:
        others_work = (
            self.worked_at is not None
            and self.pause.seconds <= self.rules.after[Verdict.OVERSIZED] / 4
        )
        in_cpu_phase = self.gpus_worked_at != at and any(
            it.progressed for it in self.cpu_pods.values()
        )
        for pod in self.pods.values():
            # A counter shows that the pod is in use, but not which of its GPUs are.
            in_use = (pod.progressed or pod.requests > 0) and not pod.any_gpu(GpuState.WORKING)
            in_use = in_use or in_cpu_phase
            for gpu in pod.gpus.values():
                gpu.worked_seconds += seen if gpu.state is GpuState.WORKING else 0
                if gpu.state is GpuState.QUIET and not in_use:
                    if not gpu.unused_seconds:
                        gpu.unused_since = at - seen
                    gpu.unused_seconds += seen if others_work else 0
                elif in_use or not gpu.briefly_unseen(at):
                    gpu.unused_seconds = 0.0


def _starvation_rule(rules: Rules) -> tuple[float, bool]:
    # Servers and notebooks wait for people, so only a shortage of CPU counts for them.
    return rules.after[Verdict.STARVED], rules.workload_class is not WorkloadClass.BATCH
