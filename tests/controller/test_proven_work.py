"""A large fleet's start passes over work that lowest readings prove. The verdicts stay."""

import math
import random
from bisect import bisect_right
from dataclasses import replace
from unittest.mock import patch

import pytest

from benchmarks import accuracy
from gpuwarden.api.status import WorkloadStatus
from gpuwarden.api.terms import Verdict
from gpuwarden.controller.observe import backfill
from gpuwarden.telemetry.samples import JOB_STEPS, PodSample, Step
from tests.controller.observing import resolved_job, sweeper
from tests.judge.test_plain_work import THROTTLED, made_up
from tests.memory.clock import ManualClock
from tests.memory.telemetry import MemoryTelemetry
from tests.support.outside import needs_recordings
from tests.support.simulation import CALM, QUIET, START, STEP, WORK, pod, rules

RULES = rules(**{name: {"after": "10m"} for name in ("idle", "deadlocked", "starved", "oversized")})
# Starved is dated by the oldest of its window's buckets, and those begin where the reading does.
BUCKET = 30


class Store:
    """Serves the given steps to MemoryTelemetry."""

    is_surveyed = True

    def __init__(self, steps, pods):
        self.reads, self._steps, self._times = [], steps, [step.at for step in steps]
        self._uids = {(it.namespace, it.name): it.uid for it in pods}

    def failure(self):
        pass

    def sample(self, key, start, end, metrics):
        merged = PodSample()
        for step in self._steps[bisect_right(self._times, start) : bisect_right(self._times, end)]:
            sample = step.pods.get(self._uids[key], merged)
            merged.host, merged.progress = sample.host, sample.progress
            for device, reading in sample.gpus.items():
                merged.gpus.setdefault(device, replace(reading)).merge(reading)
        return merged


def with_live_power(steps):
    """As on any real GPU, whose power is seldom the same in two samples."""
    for sample in (sample for step in steps for sample in step.pods.values()):
        sample.gpus = {
            device: replace(it, power=it.power + it.energy % 997 / 100)
            for device, it in sample.gpus.items()
        }
    return steps


def watch(steps, pods, start, sweeps, is_large, clocks=None):
    """The verdict of each sweep, how many steps the first read, and the clocks after the last."""
    store, clock, seen, read = Store(steps, pods), ManualClock(start), [], None
    telemetry = MemoryTelemetry(store, STEP)
    lows = MemoryTelemetry(Store(steps, pods), STEP)
    telemetry.read_lows, telemetry.read_peaks = lows.read_lows, lows.read_peaks
    job = resolved_job("app", pods, WorkloadStatus(clocks=clocks), RULES)
    sweep = sweeper(telemetry, clock, [job])
    with patch.object(backfill, "_LARGE_FLEET", 0 if is_large else math.inf):
        for _ in range(sweeps):
            (observed,) = sweep()
            seen.append(observed.judgement)
            read = read or sum((last - first) // STEP + 1 for first, last, _ in store.reads)
            clock.sleep(30)
    return seen, read, observed.measured.clocks()


def compare(steps, pods, start, is_restart=False):
    """Return the share of the reading that a proof saved, and the verdicts that followed.

    Any start shifts Starved by a sweep, and misses a few steps while it learns the samples' pace.
    """
    clocks = watch(steps, pods, start - 240, 1, False)[2] if is_restart else None
    (proven, few, _), (whole, many, _) = (
        watch(steps, pods, start, 40, is_large, clocks) for is_large in (True, False)
    )
    for number, (got, wanted) in enumerate(zip(proven, whole, strict=True)):
        allowed = [wanted]
        if Verdict.STARVED in (got.verdict, wanted.verdict):
            allowed = whole[max(number - 1, 0) : number + 2]
        elif got.verdict is Verdict.UNKNOWN:
            allowed = whole[number : number + 3]
        assert (got.verdict, got.reason) in [(it.verdict, it.reason) for it in allowed], number
        if got.verdict is wanted.verdict:
            slack = 3 * BUCKET * (got.verdict is Verdict.STARVED)
            assert (got.since or 0) == pytest.approx(wanted.since or 0, abs=slack, rel=0), number
            assert got.doubt == wanted.doubt, number
    return 1 - few / many, {it.verdict for it in whole}


@pytest.mark.parametrize("is_restart", [False, True])
def test_made_up_jobs_get_the_same_verdicts(is_restart):
    saved, verdicts = [], set()
    for seed in (*range(30), 70, 111, 194):
        dice = random.Random(seed)
        pods = [pod(rank, dice.choice((1, 2))) for rank in range(dice.choice((1, 2)))]
        steps = with_live_power(made_up(dice, pods, work=(90, 100)))
        share, seen = compare(steps, pods, START + STEP * dice.randint(80, 110), is_restart)
        saved.append(share)
        verdicts |= seen if share else set()
    assert sum(share > 0.3 for share in saved) > 10
    assert verdicts >= {Verdict.DEADLOCKED, Verdict.STARVED, Verdict.UNKNOWN}


def job(*phases, counts_until=0):
    """Each phase is a number of minutes, the readings to cycle through, and the host's."""
    steps = []
    for minutes, readings, host in phases:
        for _ in range(minutes * 60 // STEP):
            number = len(steps) + 1
            reading = readings[number % len(readings)]
            gpus = {"0": replace(reading, energy=reading.energy or 900 * number)}
            progress = {JOB_STEPS: number} if number * STEP <= counts_until * 60 else {}
            steps.append(Step(START + STEP * number, {"uid-0": PodSample(gpus, host, progress)}))
    return with_live_power(steps)


@pytest.mark.parametrize("dip", range(8))
def test_the_work_that_was_passed_over_is_read_before_it_could_make_a_job_starved(dip):
    uneven = [replace(WORK, util=70 if place == dip else 100) for place in range(8)]
    steps = job((30, uneven, THROTTLED), (30, [replace(WORK, util=20)], CALM))
    saved, verdicts = compare(steps, [pod()], START + 30 * 60)
    assert saved > 0.5
    assert Verdict.STARVED in verdicts


@pytest.mark.parametrize("minutes", [28, 31, 36])
def test_a_job_that_stops_working_is_idle_at_the_same_time(minutes):
    steps = job((30, [WORK], CALM), (40, [QUIET], CALM))
    saved, verdicts = compare(steps, [pod()], START + minutes * 60)
    assert saved > 0.1
    assert Verdict.IDLE in verdicts


def test_a_counter_that_vanished_during_that_work_still_spares_the_job():
    steps = job((30, [WORK], CALM), (30, [QUIET], CALM), counts_until=22)
    saved, verdicts = compare(steps, [pod()], START + 30 * 60)
    assert saved > 0.5
    assert verdicts == {Verdict.WORKING, Verdict.UNKNOWN}


@pytest.mark.parametrize(
    "reading",
    [replace(WORK, energy=5e6), replace(WORK, shared=True), replace(WORK, memory_util=0)],
    ids=["frozen", "shared", "no memory activity"],
)
def test_high_utilization_alone_proves_nothing(reading):
    assert compare(job((60, [reading], CALM)), [pod()], START + 30 * 60)[0] == 0


@needs_recordings
def test_real_recordings_get_the_same_verdicts():
    saved = []
    for recording in (case.recording for case in accuracy.load(accuracy.RECORDINGS)):
        steps = [replace(step, at=START + step.at) for step in recording.steps()]
        pods = [replace(recording.pod, started=START)]
        for start in range(20 * 60, int(recording.duration), 25 * 60)[:4]:
            saved.append(compare(steps, pods, START + start)[0])
    assert sum(share > 0.3 for share in saved) > 5
