"""The third stage: what each verdict calls for, and how far its notice has run."""

from collections.abc import Sequence
from dataclasses import replace

from gpuwarden.api.nodes import GpuNode
from gpuwarden.api.status import NodeCheck
from gpuwarden.api.terms import Action, Phase, Verdict
from gpuwarden.api.times import parse_duration
from gpuwarden.cache.snapshot import Snapshot
from gpuwarden.controller.act.demand import name_idle_holders
from gpuwarden.controller.act.nodes import NodeKeeper
from gpuwarden.controller.observe.observer import Observation
from gpuwarden.controller.services import Services
from gpuwarden.controller.state import Decision, Observed, each
from gpuwarden.disruption import guards
from gpuwarden.disruption.command import Command, Fleet, snoozes_on
from gpuwarden.plan.action_outcomes import action_under_way
from gpuwarden.plan.escalation import EscalationState, advance, is_same_spell, suspend, withdrawn
from gpuwarden.plan.remedies import choose_action
from gpuwarden.plan.snooze import Snooze, next_snooze


def decide(
    observation: Observation, snapshot: Snapshot, nodes: NodeKeeper, services: Services
) -> list[Decision]:
    settings, workloads = services.settings, name_idle_holders(observation.workloads, snapshot)
    last_work = (observed.measured.worked_at for observed in workloads if observed.measured)
    fleet = Fleet(
        last_work=sorted(filter(None, last_work)),
        node_work=observation.node_work,
        unread=observation.awaiting_history,
        budget=settings.budget,
        step=settings.step,
        probe_timeout=settings.probe_timeout,
    )
    return each(_Decider(snapshot, fleet, nodes, services).decide, workloads)


class _Decider:
    def __init__(
        self, snapshot: Snapshot, fleet: Fleet, nodes: NodeKeeper, services: Services
    ) -> None:
        self._snapshot = snapshot
        self._fleet = fleet
        self._nodes = nodes
        self._max_cpu = services.settings.max_cpu
        self._dry_run = services.settings.dry_run
        self._now = services.clock.now()

    def decide(self, observed: Observed) -> Decision:
        known, used = (
            self._snapshot.node_by_name,
            {pod.node or "" for pod in observed.pods if pod.holds_gpus},
        )
        nodes = [known[name] for name in sorted(used & known.keys())]
        check, snooze = self._nodes.check(observed, nodes), self._snooze(observed)
        escalation, command = self._escalate(observed, snooze, nodes, check)
        return Decision(
            **vars(observed),
            escalation=escalation,
            snooze=snooze,
            nodes=self._nodes.health(nodes),
            node_check=check,
            command=command,
            dry_run=self._is_dry_run(observed),
        )

    def _is_dry_run(self, observed: Observed) -> bool:
        return self._dry_run or bool(observed.rules and observed.rules.dry_run)

    def _escalate(
        self, observed: Observed, snooze: Snooze, nodes: Sequence[GpuNode], check: NodeCheck | None
    ) -> tuple[EscalationState, Command | None]:
        judgement, rules, notice = observed.judgement, observed.rules, observed.before.notice
        if rules is None or judgement is None or action_under_way(observed.actions.history):
            return EscalationState(), None
        # This operator may never have seen the pause in force.
        resumed_at = self._snapshot.pauses.ended_at(self._now, observed.namespace)
        if notice and notice.delivered_at < resumed_at:
            notice = withdrawn(notice)
        if observed.is_blind and not snooze.active:
            return EscalationState(notice=notice and suspend(notice, self._now)), None
        action, command = choose_action(judgement.verdict, rules, observed.actions.restarts), None
        if action not in (Action.IGNORE, Action.ANNOTATE) and not snooze.active:
            command = self._command(observed, action, snooze, nodes, check)
        state = advance(
            notice,
            judgement,
            action,
            rules,
            now=self._now,
            hold=guards.first_hold(guards.BEFORE_NOTICE, command) if command else None,
            snoozed=snooze.active and judgement.verdict is not Verdict.STOPPED,
            dry_run=self._is_dry_run(observed),
        )
        if command and state.due and (hold := guards.first_hold(guards.AT_DEADLINE, command)):
            state = replace(state, phase=Phase.HELD, hold=hold, due=False)
        return state, None if state.hold else command

    def _command(
        self,
        observed: Observed,
        action: Action,
        snooze: Snooze,
        nodes: Sequence[GpuNode],
        check: NodeCheck | None,
    ) -> Command:
        judgement, target, measured = observed.judgement, observed.target, observed.measured
        assert judgement and target and measured and observed.rules
        notice, refusal = observed.before.notice, observed.remembered.refusal
        return Command(
            action=action,
            judgement=judgement,
            rules=observed.rules,
            kind=target.kind,
            pods=observed.pods,
            max_cpu=self._max_cpu,
            workloads=observed.workloads,
            target=target,
            snapshot=self._snapshot,
            pauses=self._snapshot.pauses,
            fleet=self._fleet,
            now=self._now,
            sampled_at=measured.at or self._now,
            worked_at=measured.worked_at,
            pause=measured.pause,
            nodes=nodes,
            node_check=check,
            diagnosis=observed.diagnosis,
            notice=notice if notice and is_same_spell(notice, judgement) else None,
            history=observed.actions.history,
            obstacle=observed.actions.obstacle,
            refusal=refusal.hold if refusal and self._now < refusal.retry_at else None,
            may_snooze=not snooze.spent,
            load=measured.load,
            dry_run=self._is_dry_run(observed),
        )

    def _snooze(self, observed: Observed) -> Snooze:
        status = observed.before
        used = parse_duration(status.snooze_used) if status.snooze_used else 0
        before = Snooze(status.snoozed_since, used, request=status.snooze_request)
        if observed.target is None or observed.rules is None:
            return before
        values = snoozes_on(observed.workloads, observed.target, observed.pods)
        return next_snooze(before, values, observed.rules.max_snooze, self._now)
