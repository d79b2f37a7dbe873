"""A new timeline is filled from a real Prometheus, skipping the history that cannot matter."""

import itertools

import pytest

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.status import WorkloadStatus
from gpuwarden.api.terms import Verdict
from gpuwarden.controller.observe import backfill
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.verdicts import judge
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus
from gpuwarden.telemetry import live
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.prometheus import Prometheus
from tests.controller.observing import resolved_job, sweeper
from tests.memory.clock import ManualClock
from tests.support.simulation import STEP, rules

START, NOW = 1_750_000_000, 2.25
# The phases of each pod, in hours. Each of the three pauses just lengthens a clock.
JOBS = {
    "steady": ([(0, "steady")],),
    "paused": ([(0, "work"), (0.30, "spin"), (0.49, "work")],),
    "paused-later": ([(0, "work"), (0.33, "idle"), (0.52, "work")],),
    "paused-again": ([(0, "work"), (0.36, "spin"), (0.55, "work"), (1.92, "spin")],),
    "idle": ([(0, "work"), (1, "idle")],),
    "only-just-idle": ([(0, "work"), (NOW - 0.52, "idle")],),
    "hung": ([(0, "work"), (1.5, "spin")], [(0, "work"), (1.5, "idle")]),
    "starved": ([(0, "starved")],),
    "oversized": ([(0, "work")], [(0, "idle")]),
}
VERDICTS = {
    "idle": "Idle",
    "only-just-idle": "Idle",
    "hung": "Deadlocked",
    "starved": "Starved",
    "oversized": "Oversized",
}


@pytest.fixture(scope="module")
def past():
    gpus = itertools.count()
    pods = [
        Pod("ml", f"{job}-{rank}", ("Job", job), "n1", [next(gpus)], phases, NOW + 0.5)
        for job, ranks in JOBS.items()
        for rank, phases in enumerate(ranks)
    ]
    made = Past(START, NOW + 0.5, 30, [Node("n1", len(pods))], pods)
    with running_prometheus() as url:
        load(url, list(made.series()))
        yield made, LiveTelemetry(Prometheus(url, Access(60)), STEP)


class Fleet:
    def __init__(self, made, telemetry, **statuses):
        self.telemetry, self.start, workloads = telemetry, made.start, []
        self.clock = ManualClock(START + NOW * HOUR)
        for job in JOBS:
            pods = [
                GpuPod(pod.name, pod.name, 1, made.start, namespace="ml", node="n1")
                for pod in made.pods
                if pod.owner[1] == job
            ]
            workloads.append(resolved_job(job, pods, statuses.get(job, WorkloadStatus()), rules()))
        self._sweep = sweeper(telemetry, self.clock, workloads)

    def sweep(self):
        """Return the jobs whose history is still being read."""
        self.observed = dict(zip(JOBS, self._sweep(), strict=True))
        return {job for job, observed in self.observed.items() if observed.judgement is None}

    def assert_as_if_all_was_read(self):
        for job, observed in self.observed.items():
            whole, first = Timeline(observed.rules, STEP), (self.start // STEP + 1) * STEP
            for step in self.telemetry.steps(first, observed.measured.at, observed.pods, ()):
                whole.observe(step, observed.pods)
            got, wanted = observed.judgement, judge(whole, observed.pods)
            assert got.verdict == VERDICTS.get(job, "Working"), job
            assert (got.reason, got.surplus_pods) == (wanted.reason, wanted.surplus_pods), job
            # Old history is read a minute at a time, which only ever errs toward waiting.
            if job in ("idle", "hung", "oversized"):
                assert 0 <= got.since - wanted.since <= 120, job
            if job.startswith("paused"):
                assert whole.longest_pause > 600, job
                assert 0 <= observed.measured.longest_pause - whole.longest_pause <= 90, job


@pytest.mark.parametrize("is_large", [False, True])
def test_skipping_steady_work_changes_no_verdict_and_loses_no_pause(past, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(backfill, "_LARGE_FLEET", 0)
    fleet, folded, observe = Fleet(*past), [], Timeline.observe

    def counting(timeline, step, pods):
        folded.append(pods[0].name)
        observe(timeline, step, pods)

    monkeypatch.setattr(Timeline, "observe", counting)
    assert fleet.sweep() == set()
    every_step = NOW * HOUR / STEP
    assert folded.count("steady-0") < every_step / (20 if is_large else 6)
    assert folded.count("oversized-0") < every_step / 2
    fleet.assert_as_if_all_was_read()


@pytest.mark.parametrize("is_large", [False, True])
def test_history_that_outlasts_a_sweep_is_carried_on_by_the_next(past, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(backfill, "_LARGE_FLEET", 0)
    ticks = itertools.count(step=3)
    monkeypatch.setattr(live, "_STEPS_PER_PIECE", 20)
    fleet = Fleet(*past)
    fleet.clock.monotonic = lambda: next(ticks)
    backlogs = list(itertools.islice(iter(fleet.sweep, set()), 20))
    assert 0 < len(backlogs) < 20
    assert "steady" not in backlogs[-1]
    fleet.assert_as_if_all_was_read()


def test_a_spell_of_starvation_that_status_records_keeps_its_start(past):
    fleet = Fleet(*past, starved=WorkloadStatus(verdict=Verdict.STARVED, since=START + 60))
    fleet.sweep()
    assert fleet.observed["starved"].judgement.since == START + 60
