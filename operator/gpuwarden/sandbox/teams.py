"""Five made-up teams, and the jobs that each runs on its own nodes over two weeks."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuwarden.api.terms import Verdict
from gpuwarden.sandbox.history import H100, Node, Pod

WEEK = 168
"""In hours, as are all times here. Hour 0 is midnight before a Monday."""
HOURS = 2 * WEEK
GRAIN = 0.5
_A100 = "NVIDIA A100-SXM4-80GB"
_STOPPED_AFTER = 2
POLICY = {
    "notice": "1h",
    "idle": {"after": "30m", "action": "Reclaim"},
    "allowDataLoss": True,
    "deadlocked": {"action": "Reclaim"},
    # The built-in 15 minutes would hold only one sample.
    "starved": {"after": "2h"},
}
_POD_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_BEHAVIOURS = {Verdict.IDLE: "idle", Verdict.DEADLOCKED: "spin"}


@dataclass(frozen=True)
class Team:
    name: str
    projects: Sequence[str]
    kind: str
    jobs: Sequence[str]
    nodes: int
    gpus_per_job: int
    hours: tuple[float, float]
    """The least and the most that a job works."""
    fault: Verdict
    fault_rate: float
    noticed_after: tuple[float, float] = (0, 0)
    """How long an idle or hung job lasts if only its owner stops it."""
    comeback_rate: float = 0
    """The share of its idle jobs that their owners put back to work."""
    reclaimed_from: float = HOURS
    """When the team switched Reclaim on."""
    behaviour: str = "steady"
    model: str = H100
    queue: float = 0
    """The longest wait for a node."""
    parameters: int = 0
    """The size of its models, if its jobs count their tokens."""

    @property
    def label(self) -> str:
        """It and the namespaces say "simulated", so that every format of every report does."""
        return f"simulated-{self.name}"

    @property
    def namespaces(self) -> list[str]:
        return [f"simulated-{project}" for project in self.projects]


TEAMS = (
    Team(
        name="foundation",
        projects=("pretraining", "post-training"),
        kind="Job",
        jobs=("llm-34b", "llm-34b-ablation", "long-context", "code-34b"),
        nodes=12,
        gpus_per_job=32,
        hours=(20, 60),
        fault=Verdict.DEADLOCKED,
        fault_rate=0.4,
        noticed_after=(5, 14),
        queue=5,
        parameters=34_000_000_000,
    ),
    Team(
        name="vision",
        projects=("vision", "video"),
        kind="Job",
        jobs=("segmenter", "video-encoder", "detector", "captioner"),
        nodes=6,
        gpus_per_job=8,
        hours=(10, 30),
        fault=Verdict.STARVED,
        fault_rate=0.25,
        queue=3,
    ),
    Team(
        name="speech",
        projects=("speech",),
        kind="Job",
        jobs=("asr-finetune", "tts-sweep", "diarizer"),
        nodes=4,
        gpus_per_job=8,
        hours=(6, 20),
        fault=Verdict.IDLE,
        fault_rate=0.4,
        noticed_after=(6, 20),
        reclaimed_from=WEEK,
        queue=2,
    ),
    Team(
        name="research",
        projects=("notebooks",),
        kind="Notebook",
        jobs=("probing", "eval-scratch", "distillation", "data-audit", "prototype"),
        nodes=6,
        gpus_per_job=4,
        hours=(4, 10),
        fault=Verdict.IDLE,
        fault_rate=0.5,
        noticed_after=(12, 40),
        comeback_rate=0.2,
        reclaimed_from=WEEK + 72,
        behaviour="light",
        model=_A100,
    ),
    Team(
        name="search",
        projects=("serving",),
        kind="Deployment",
        jobs=("reranker", "embedder", "query-rewriter", "summarizer"),
        nodes=4,
        gpus_per_job=8,
        hours=(HOURS, HOURS),
        fault=Verdict.OVERSIZED,
        fault_rate=0.6,
        behaviour="light",
        model=_A100,
    ),
)


@dataclass
class Workload:
    team: Team
    namespace: str
    name: str
    began: float
    end: float
    fault: Verdict | None = None
    fault_began: float = 0
    back_to_work: float | None = None
    is_reclaimed: bool = False
    pods: list[Pod] = field(default_factory=list)


def nodes_of(team: Team) -> list[Node]:
    return [Node(f"{team.name}-{number}", model=team.model) for number in range(team.nodes)]


def workloads_of(team: Team) -> Iterator[Workload]:
    """The same on every run. Each set of GPUs runs one job after another."""
    dice, count = random.Random(team.name), 0
    for places in _places(team):
        began = _next_start(team, 0, dice)
        while began < HOURS - 1:
            name = team.jobs[count % len(team.jobs)]
            count += 1
            name += f"-{count}" * (team.kind != "Deployment")
            workload = _plan(team, dice.choice(team.namespaces), name, began, dice)
            workload.pods += _pods(workload, places, dice)
            yield workload
            began = _next_start(team, workload.end, dice)


def _places(team: Team) -> Iterator[list[tuple[str, range]]]:
    """The node and the GPUs of each pod of a job."""
    each = 1 if team.kind == "Deployment" else min(team.gpus_per_job, 8)
    pods = [
        (node.name, range(first, first + each))
        for node in nodes_of(team)
        for first in range(0, node.gpus, each)
    ]
    size = team.gpus_per_job // each
    return (pods[at : at + size] for at in range(0, len(pods), size))


def _between(least: float, most: float, dice: random.Random) -> float:
    return round(dice.uniform(least, most) / GRAIN) * GRAIN


def _next_start(team: Team, free_at: float, dice: random.Random) -> float:
    if team.kind == "Deployment":
        return free_at
    at = free_at + _between(0, 2, dice)
    # People open notebooks on working days, in office hours.
    while team.kind == "Notebook" and not (at % WEEK < 120 and 8 <= at % 24 < 16):
        at += _between(GRAIN, 3, dice)
    return at


def _plan(team: Team, namespace: str, name: str, began: float, dice: random.Random) -> Workload:
    worked_until = min(began + _between(*team.hours, dice), HOURS)
    workload = Workload(team, namespace, name, began, worked_until)
    if dice.random() >= team.fault_rate:
        return workload
    workload.fault = team.fault
    if team.fault in _BEHAVIOURS:
        lasts = _between(*team.noticed_after, dice)
        stopped_at = max(worked_until + _STOPPED_AFTER, team.reclaimed_from)
        workload.fault_began, workload.end = worked_until, min(worked_until + lasts, HOURS)
        if stopped_at < workload.end:
            workload.end, workload.is_reclaimed = stopped_at, True
        elif dice.random() < team.comeback_rate and workload.end + team.hours[0] < HOURS:
            workload.back_to_work, workload.end = workload.end, workload.end + team.hours[0]
    return workload


def _pods(
    workload: Workload, places: Sequence[tuple[str, range]], dice: random.Random
) -> Iterator[Pod]:
    team, began = workload.team, workload.began
    waited = min(_between(0, team.queue, dice), began)
    odd_rank, surplus = dice.randrange(len(places)), dice.randint(1, 3)
    for rank, (node, gpus) in enumerate(places):
        phases = [(began, team.behaviour)]
        if workload.fault is Verdict.STARVED:
            phases = [(began, "throttled")]
        elif workload.fault is Verdict.OVERSIZED and rank < surplus:
            phases = [(began, "idle")]
        elif workload.fault in _BEHAVIOURS:
            # The other ranks of a hung job spin while they wait for this one.
            behaviour = "idle" if rank == odd_rank else _BEHAVIOURS[workload.fault]
            phases.append((workload.fault_began, behaviour))
        if workload.back_to_work:
            phases.append((workload.back_to_work, team.behaviour))
        yield Pod(
            workload.namespace,
            f"{workload.name}-{rank}-{''.join(dice.choices(_POD_LETTERS, k=5))}",
            (team.kind, workload.name),
            node,
            gpus,
            phases,
            workload.end,
            queued_at=began - waited if waited else None,
            tokens_a_second=_tokens_a_second(team, len(gpus), dice),
        )


def _tokens_a_second(team: Team, gpus: int, dice: random.Random) -> float:
    """At an MFU near 40% of an H100, with six FLOPs for each parameter and token."""
    if not team.parameters:
        return 0
    return dice.uniform(0.34, 0.46) * gpus * 989e12 / (6 * team.parameters)
