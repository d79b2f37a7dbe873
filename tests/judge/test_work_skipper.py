"""Leaving out the middle of plain work must change nothing that a verdict is read from."""

import random
from dataclasses import replace

from benchmarks import accuracy
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.verdicts import judge
from gpuwarden.judge.work_skipper import WorkSkipper
from gpuwarden.telemetry.samples import JOB_STEPS
from tests.judge.test_plain_work import QUICK, facts, made_up
from tests.support.outside import needs_recordings
from tests.support.simulation import STEP, pod, rules


class CountingTimeline(Timeline):
    folded = 0

    def observe(self, step, pods):
        self.folded += 1
        super().observe(step, pods)


def count_skipped(steps, length, pods, own_rules, most_steps=1000):
    whole, light = Timeline(own_rules, length), CountingTimeline(own_rules, length)
    skipper, held = WorkSkipper(light, most_steps), 0
    for step in steps:
        whole.observe(step, pods)
        if skipper.observe(step, pods, []):
            assert facts(light, pods) == facts(whole, pods), step.at
            worked = ([gpu.worked_seconds for _, gpu in it.gpus()] for it in (light, whole))
            assert next(worked) == next(worked)
            assert light.starvation._buckets == whole.starvation._buckets
            held = 0
        else:
            assert (judge(whole, pods).verdict, whole.may_be_waste) == ("Working", False)
            held += 1
    return len(steps) - light.folded - held


def made_up_job(seed):
    dice = random.Random(seed)
    pods = [pod(rank, dice.choice((1, 2))) for rank in range(dice.choice((1, 2)))]
    steps = made_up(dice, pods, work=(3, 90, 131))
    stops, goes = sorted(dice.choices(range(len(steps)), k=2))
    for number, step in enumerate(steps[:goes] if seed % 2 else ()):
        sample = step.pods[pods[0].uid]
        step.pods[pods[0].uid] = replace(sample, progress={JOB_STEPS: min(number, stops)})
    return steps, pods


def test_made_up_jobs_get_the_same_verdicts_and_clocks():
    skipped = 0
    for seed in range(30):
        steps, pods = made_up_job(seed)
        own = rules(**QUICK | {"starved": {"after": ("5m", "11m", "16m")[seed % 3]}})
        skipped += count_skipped(steps, STEP, pods, own)
    assert skipped > 1500


def test_no_more_steps_are_held_than_there_is_room_for():
    steps, pods = made_up_job(0)
    skipped = [count_skipped(steps, STEP, pods, rules(**QUICK), room) > 0 for room in (20, 100)]
    assert skipped == [False, True]


@needs_recordings
def test_real_recordings_get_the_same_verdicts_and_clocks():
    recordings = (case.recording for case in accuracy.load(accuracy.RECORDINGS))
    own = rules(**QUICK)
    assert sum(count_skipped(list(it.steps()), it.step, [it.pod], own) for it in recordings) > 0
