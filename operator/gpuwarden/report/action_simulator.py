"""What the operator would have done to one past workload, and what that workload did next."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.rules import Rules
from gpuwarden.api.status import Hold, Notice
from gpuwarden.api.terms import Action, HoldReason, Verdict
from gpuwarden.disruption import guards
from gpuwarden.disruption.command import Proposal
from gpuwarden.judge.findings import Finding, Spells
from gpuwarden.judge.judgement import Judgement
from gpuwarden.judge.timeline import Timeline
from gpuwarden.plan.escalation import advance
from gpuwarden.plan.remedies import (
    Shrink,
    choose_action,
)
from gpuwarden.report.document import SAVINGS_HORIZON
from gpuwarden.report.grouping import Workload
from gpuwarden.usage.meter import Meter
from gpuwarden.workloads.kinds import kinds_called


@dataclass
class Episode:
    finding: Finding
    action: Action
    held: str | None = None
    acted_at: float | None = None
    stopped: bool = False
    back_to_work_at: float | None = None
    freed_seconds: float = 0.0
    freed_cost: float = 0.0
    saved_seconds: float = 0.0
    """The part of the freed time that lies within the savings horizon."""
    saved_cost: float = 0.0


class ActionSimulator:
    def __init__(
        self, workload: Workload, rules: Rules, meter: Meter, horizon: float = SAVINGS_HORIZON
    ) -> None:
        self.episodes: list[Episode] = []
        self._workload = workload
        self._rules = rules
        self._meter = meter
        self._horizon = horizon
        self._spells = Spells()
        self._notice: Notice | None = None
        self._restarts = 0
        self._stop: Episode | None = None
        self._victims: frozenset[str] | None = None
        """Those of the stop in force. None for every pod."""
        self._pods_at_stop: set[str] = set()

    def observe(self, timeline: Timeline, pods: Sequence[GpuPod]) -> None:
        assert timeline.at is not None
        if self._stop:
            self._follow(self._stop, timeline)
        # Simulators share a timeline, since `after` bears only on what is read from it.
        shared, timeline.rules = timeline.rules, self._rules
        before, judgement = self._spells.current, self._spells.observe(timeline, pods)
        timeline.rules = shared
        if judgement is None or (finding := self._spells.current) is None:
            return
        action = choose_action(judgement.verdict, self._rules, self._restarts)
        if finding is not before:
            self._notice = None
        if not self.episodes or self.episodes[-1].finding is not finding:
            self.episodes.append(Episode(finding, action))
        stopped_whole = self._stop and self._victims is None
        if self.episodes[-1].acted_at is None and not stopped_whole:
            self._advance(self.episodes[-1], judgement, pods, timeline.at)

    def leave(self, at: float) -> None:
        """Its pods have gone by themselves."""
        self._spells.end(at)
        self._stop = None

    def _advance(
        self, episode: Episode, found: Judgement, pods: Sequence[GpuPod], at: float
    ) -> None:
        if episode.action in (Action.IGNORE, Action.ANNOTATE):
            return
        victims, hold = self._choose_victims(episode.action, found, pods)
        episode.held = hold.reason if hold else None
        state = advance(self._notice, found, episode.action, self._rules, now=at, hold=hold)
        self._notice = state.owed.delivered(at) if state.owed else state.notice
        if state.due:
            episode.acted_at, episode.stopped = at, victims != frozenset()
            self._restarts += episode.action is Action.RESTART
            if episode.stopped:
                self._stop, self._victims = episode, victims
                self._pods_at_stop = {pod.uid for pod in pods}

    def _choose_victims(
        self, action: Action, judgement: Judgement, pods: Sequence[GpuPod]
    ) -> tuple[frozenset[str] | None, Hold | None]:
        """And what would have held the action, as far as history shows that."""
        if judgement.verdict is Verdict.STARVED and judgement.short_of_cpu:
            return frozenset(), None
        # A workload that was guessed from its pods' names may be of a kind that can do anything.
        kind = next(iter(kinds_called(self._workload.kind or "Job")), None)
        proposal = Proposal(action, judgement, self._rules, kind, pods, max_cpu=0)
        hold = guards.first_hold(guards.FROM_HISTORY, proposal)
        if hold or not isinstance(remedy := proposal.remedy, Shrink):
            return None, hold
        if (room := len(pods) - remedy.floor) < 1:
            return None, Hold(reason=HoldReason.AT_MINIMUM, message="")
        return frozenset(sorted(remedy.idle_pods)[:room]), None

    def _follow(self, stop: Episode, timeline: Timeline) -> None:
        victims = self._victims
        pods = [pod for uid, pod in timeline.pods.items() if victims is None or uid in victims]
        working = {pod.pod.uid for pod in pods if pod.works}
        if working & self._pods_at_stop:
            stop.back_to_work_at, self._stop = timeline.at, None
        elif working or not pods:  # pods that replace them prove no stop wrong
            self._stop = None
        elif stop.action is not Action.RESTART:
            gpu_seconds = self._meter.allocated(pods, self._rules)
            stop.freed_seconds += gpu_seconds.paid - gpu_seconds.unseen
            stop.freed_cost += gpu_seconds.cost - gpu_seconds.unseen_cost
            if (timeline.at or 0) - (stop.acted_at or 0) <= self._horizon:
                stop.saved_seconds, stop.saved_cost = stop.freed_seconds, stop.freed_cost
