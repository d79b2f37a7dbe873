"""Cuts whole steps down to what a survey, and the detail that it leads to, would have read."""

from collections import defaultdict
from dataclasses import replace
from functools import reduce

from gpuwarden.telemetry.samples import SURVEYED, Lows, PodSample, Reading, Step
from gpuwarden.telemetry.survey import lows_of


def surveyed(times, steps, in_question):
    detailed = {pod.uid for pod in in_question(times, _lows(steps))}
    for step in steps:
        pods = {uid: it if uid in detailed else _brief(it) for uid, it in step.pods.items()}
        yield replace(step, pods=pods, detailed=detailed)


def lowest(steps):
    """One long step, as LiveTelemetry.read_lows gives it."""
    step = Step(steps[-1].at, detailed=())
    for uid, devices in _readings(steps).items():
        for device, readings in devices.items():
            lows = {name: _least(readings, name) for name in SURVEYED[:2]}
            lows["power"] = readings[-1].power
            facts = (getattr(readings[0], name) for name in ("index", "model", "shared", "part"))
            step.sample_of(uid).gpus[device] = Reading(*facts, is_brief=True, **lows)
    for uid, sample in steps[-1].pods.items():
        step.sample_of(uid).progress = sample.progress
    return step


def _least(readings, name):
    return min((value for it in readings if (value := getattr(it, name)) is not None), default=None)


def _readings(steps):
    readings = defaultdict(lambda: defaultdict(list))
    for step in steps:
        for uid, sample in step.pods.items():
            for device, reading in sample.gpus.items():
                readings[uid][device].append(reading)
    return readings


def _lows(steps):
    by_pod = _readings(steps).items()
    return {uid: reduce(Lows.plus, map(_lows_of, own.values())) for uid, own in by_pod}


def _lows_of(readings):
    if any(it.shared or it.part < 1 for it in readings):
        return Lows(1, 0, 0)
    return lows_of(*([getattr(it, name) for it in readings] for name in SURVEYED[:3]))


def _brief(sample):
    gpus = {
        device: Reading(
            it.index, it.model, is_brief=True, **{name: getattr(it, name) for name in SURVEYED}
        )
        for device, it in sample.gpus.items()
    }
    return PodSample(gpus, progress=sample.progress)
