"""One past workload's GPU time, and the part of it that was wasted."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuwarden.api.pods import GpuPod, PodState
from gpuwarden.api.terms import WASTE, Verdict
from gpuwarden.judge.findings import Spells
from gpuwarden.judge.gpu import GpuTrack
from gpuwarden.judge.judgement import Judgement
from gpuwarden.judge.timeline import Timeline
from gpuwarden.report.savings import FollowedAction
from gpuwarden.usage.gpu_seconds import GpuSeconds
from gpuwarden.usage.meter import activities, is_measured


class Waste(NamedTuple):
    verdict: Verdict
    gpu_seconds: float
    since: float
    """The start of the time that it is spread over."""


class Ledger:
    def __init__(self) -> None:
        self.gpu_seconds = GpuSeconds()
        self.waste = dict.fromkeys(WASTE, 0.0)
        self.wasted_cost = self.most_gpus = self.queued_seconds = self.longest_wait = 0.0
        self.unstarted_waste = self.unstarted_cost = 0.0
        """The part of the waste in which no application code ran."""
        self.wasted_unpriced = self.unstarted_unpriced = 0.0
        """The time in each that has no price."""
        self._unstarted: dict[GpuTrack, list[float]] = {}
        """The steps in which each GPU was not allocated, until a spell claims them."""
        self.actions: list[FollowedAction] = []
        self.cause: str | None = None
        self.unit: str | None = None
        self._spells = Spells()
        self._counted_until = self._counted_in_pause = self._spell_seconds = self._longest = 0.0

    def observe(
        self, timeline: Timeline, pods: Sequence[GpuPod], gpu_seconds: GpuSeconds
    ) -> Waste | None:
        """A spell counts from its start, and not only from its verdict."""
        assert timeline.at is not None
        self.gpu_seconds, self.unit = (
            self.gpu_seconds.plus(gpu_seconds),
            timeline.rules.progress_unit,
        )
        self.most_gpus = max(self.most_gpus, gpu_seconds.paid / timeline.step)
        before, judgement = self._spells.current, self._spells.observe(timeline, pods)
        if not timeline.pause.seconds:
            self._counted_in_pause = 0.0
        self._note_unstarted(timeline, timeline.at)
        if judgement is None or not (seen := gpu_seconds.paid - gpu_seconds.unseen):
            return None
        waste = Waste(
            judgement.verdict,
            _in_step(judgement, timeline, gpu_seconds),
            timeline.at - timeline.step,
        )
        if self._spells.current is not before:
            waste, self._spell_seconds = self._with_its_start(waste, judgement, timeline), 0.0
            del self._spells.findings[:-1]
        self._counted_until = timeline.at
        if timeline.pause.since is not None:
            self._counted_in_pause += waste.gpu_seconds
        self.waste[waste.verdict] += waste.gpu_seconds
        price = (gpu_seconds.cost - gpu_seconds.unseen_cost) / seen
        unstarted = self._claim_unstarted(waste, judgement, timeline.step)
        self.wasted_cost += waste.gpu_seconds * price
        self.unstarted_waste += unstarted
        self.unstarted_cost += unstarted * price
        unpriced_share = (gpu_seconds.unpriced - gpu_seconds.unseen_unpriced) / seen
        self.wasted_unpriced += waste.gpu_seconds * unpriced_share
        self.unstarted_unpriced += unstarted * unpriced_share
        self._spell_seconds += waste.gpu_seconds
        if self._spell_seconds > self._longest:
            self._longest, self.cause = self._spell_seconds, f"{waste.verdict}. {judgement.message}"
        return waste

    def leave(self) -> None:
        self._spells, self._unstarted = Spells(), {}

    def _note_unstarted(self, timeline: Timeline, at: float) -> None:
        for pod in timeline.pods.values():
            if pod.pod.state is not PodState.RUNNING:
                for gpu in pod.gpus.values():
                    if is_measured(gpu) and not activities(gpu.reading)[0]:
                        self._unstarted.setdefault(gpu, []).append(at)

    def _claim_unstarted(self, waste: Waste, judgement: Judgement, step: float) -> float:
        """A spell reaches back, perhaps to before a pod that now runs had started."""
        seconds = 0.0
        for gpu in list(self._unstarted):
            if judgement.verdict is not Verdict.OVERSIZED or gpu in judgement.suspects:
                steps = sum(at > waste.since for at in self._unstarted.pop(gpu))
                seconds += steps * step * gpu.reading.part
        return min(seconds, waste.gpu_seconds)

    def _with_its_start(self, waste: Waste, judgement: Judgement, timeline: Timeline) -> Waste:
        """Add the time before the verdict, apart from what an earlier spell has counted."""
        since = max((judgement.since or waste.since) - timeline.step, self._counted_until)
        rate = waste.gpu_seconds / timeline.step
        if judgement.verdict is Verdict.STARVED:
            earlier = timeline.starvation.waiting_share * self.most_gpus * (waste.since - since)
        elif judgement.verdict is Verdict.OVERSIZED:
            unused = min(gpu.unused_seconds for gpu in judgement.suspects)
            earlier = rate * min(unused, waste.since - since)
        else:
            timer = timeline.idle if judgement.verdict is Verdict.IDLE else timeline.stall
            since = (timer.since or since) - timeline.step
            earlier = rate * timer.seconds - self._counted_in_pause
        return Waste(waste.verdict, waste.gpu_seconds + max(earlier, 0.0), min(since, waste.since))


def _in_step(judgement: Judgement, timeline: Timeline, gpu_seconds: GpuSeconds) -> float:
    if judgement.verdict is Verdict.OVERSIZED:
        unused = (gpu.reading.part for gpu in judgement.suspects if is_measured(gpu))
        return sum(unused) * timeline.step
    waited = gpu_seconds.busy if judgement.verdict is Verdict.STARVED else 0.0
    return gpu_seconds.paid - gpu_seconds.unseen - waited
