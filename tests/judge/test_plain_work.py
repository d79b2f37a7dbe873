"""Reading detail only where a verdict is in question must change no verdict, at any step."""

import random
from dataclasses import replace

import pytest

from benchmarks import accuracy
from gpuwarden.api.terms import Verdict
from gpuwarden.judge.load import Load
from gpuwarden.judge.plain_work import Watched, plainly_working
from gpuwarden.judge.summary import summarize
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.verdicts import judge
from gpuwarden.telemetry.samples import HostReading, PodSample, Step
from tests.support.outside import needs_recordings
from tests.support.simulation import CALM, DISK, QUIET, SPIN, START, STEP, WORK, pod, rules
from tests.support.survey import surveyed

THROTTLED = HostReading(cpu_cores=2, throttled=0.6)
QUICK = {name: {"after": "5m"} for name in ("idle", "deadlocked", "starved", "oversized")}


def facts(timeline, pods):
    found = judge(timeline, pods)
    load = Load().after(timeline.at, timeline.pods.values())
    return (
        (found.verdict, found.reason, found.message, found.since, found.doubt),
        summarize(timeline, "", 0, timeline.worked_at),
        [(gpu.state, gpu.no_data_reason, gpu.unused_seconds) for _, gpu in timeline.gpus()],
        load if timeline.rules.workload_class == "Serving" else None,
    )


def compare(steps, length, pods, own_rules, piece):
    """Return how many steps were brief, how often they were read again, and the verdicts seen."""
    whole, light = Timeline(own_rules, length), Timeline(own_rules, length)
    again, brief, verdicts = [], 0, set()

    def read_again(pods, devices, first, last):
        again.append(first)
        return [step for step in steps if first <= step.at <= last]

    def in_question(times, lows):
        return [] if plainly_working([Watched(light, pods)], times, lows, read_again) else pods

    for start in range(0, len(steps), piece):
        part = steps[start : start + piece]
        times = range(int(part[0].at), int(part[-1].at) + 1, int(length))
        for full, cut in zip(part, surveyed(times, part, in_question), strict=True):
            whole.observe(full, pods)
            light.observe(cut, pods)
            seen = facts(whole, pods)
            assert facts(light, pods) == seen, full.at
            brief += light.is_brief
            verdicts.add(seen[0][0])
    return brief, len(again), verdicts


def made_up(dice, pods, work=(3, 30, 50)):
    """Phases of work, pauses and faults, from an exporter that is slower than its scrapes."""
    hard = replace(WORK, util=88, engine=0.99)
    kinds = [[WORK], [hard], [WORK, replace(WORK, util=30)], [QUIET], [SPIN], [None], "frozen"]
    kinds += [
        [WORK, QUIET, QUIET, QUIET],
        [replace(WORK, util=25)],
        [replace(QUIET, util=1), QUIET],
    ]
    scraped, renewed = dice.choice(((1, 1), (1, 2), (2, 2), (4, 4)))
    keys = [(it.uid, str(gpu)) for it in pods for gpu in range(it.gpus)]
    steps, last, energy, host = [], dict.fromkeys(keys), 1e6, CALM
    for phase in range(10):
        usual = dice.choice(kinds if phase % 2 else kinds[:2])
        own = {key: dice.choice(kinds) if dice.random() < 0.08 else usual for key in keys}
        if phase % 2 == 0 or dice.random() < 0.3:
            host = dice.choice((CALM, DISK, THROTTLED))
        for _ in range(dice.choice((3, 30, 50) if phase % 2 else work)):
            number, step = len(steps), Step(START + STEP * (len(steps) + 1))
            energy += 60 * STEP
            for key, kind in own.items():
                if number % renewed == 0 and kind != "frozen":
                    now = kind[number // renewed % len(kind)]
                    last[key] = now and replace(now, energy=energy, index=key[1])
                sample = step.pods.setdefault(key[0], PodSample(host=host))
                if number % scraped == 0 and last[key]:
                    sample.gpus[key[1]] = last[key]
            steps.append(step)
    return steps


def test_made_up_jobs_get_the_same_verdicts_and_clocks():
    brief = again = total = 0
    verdicts = set()
    for seed in range(40):
        dice = random.Random(seed)
        pods = [pod(rank, dice.choice((1, 2))) for rank in range(dice.choice((1, 2)))]
        steps = made_up(dice, pods)
        own = rules(**QUICK, **{"class": dice.choice(("Batch", "Batch", "Serving"))})
        counts = compare(steps, STEP, pods, own, dice.choice((1, 2, 2, 20)))
        brief, again, total = brief + counts[0], again + counts[1], total + len(steps)
        verdicts |= counts[2]
    assert brief > total / 5
    assert again > 20
    assert verdicts >= {Verdict.IDLE, Verdict.DEADLOCKED, Verdict.STARVED, Verdict.UNKNOWN}


@needs_recordings
@pytest.mark.parametrize("fields", [{}, QUICK])
def test_real_recordings_get_the_same_verdicts_and_clocks(fields):
    brief = 0
    for case in accuracy.load(accuracy.RECORDINGS):
        recording = case.recording
        steps = list(recording.steps())
        brief += compare(steps, recording.step, [recording.pod], rules(**fields), 2)[0]
    assert brief > 500
