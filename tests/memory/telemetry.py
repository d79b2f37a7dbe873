"""Stands where LiveTelemetry stands, and gives the steps that it would read of the sandbox's pods.

PromQL is not played here. tests/telemetry runs it on the real Prometheus.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from gpuwarden.sandbox import inspector
from gpuwarden.sandbox.behaviors import gpu_activity
from gpuwarden.sandbox.nodes import MODEL, RunningPod
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.samples import HostReading, PodSample, Reading, Step
from gpuwarden.telemetry.scope import Scope
from tests.support.survey import lowest, surveyed

_TOKENS_A_SECOND = 4000
_ENERGY_AT_BOOT = 1e6
_LOOKBACK = 180


class Phase(NamedTuple):
    """What a pod has done from `since` on."""

    since: float
    pod: RunningPod
    behavior: object
    """None while nothing reports the pod."""
    cpu_limit: float | None
    joules: float
    tokens: float
    """These two are the totals at `since`."""
    inspected: dict

    def joules_at(self, at):
        watts = self.behavior.gpu.watts + self.behavior.unsampled_watts if self.behavior else 0
        return self.joules + (at - self.since) * watts

    def tokens_at(self, at):
        moving = bool(self.behavior and self.behavior.progresses)
        return self.tokens + (at - self.since) * _TOKENS_A_SECOND * moving


class Recorder:
    """The store. It keeps what each pod did and when, and works samples out when asked."""

    def __init__(self, clock):
        self.clock = clock
        self.scrape_interval = 1
        self.lag = 0
        """How long a sample takes to become visible."""
        self.failure = lambda: None
        """Is called for each read, and may raise a TelemetryError."""
        self.outages = defaultdict(list)
        """By node: from when to when its exporter was not scraped."""
        self.is_surveyed = True
        """False reads every pod in detail, whatever is in question."""
        self.reads = []
        """The first and last step of each read, and how many GPUs it covered."""
        self.phases = defaultdict(list)
        self._reported = set()

    def record(self, running):
        current = {(pod.namespace, pod.name): pod for pod in running}
        for key in self._reported - current.keys():
            self._begin(key, self.phases[key][-1].pod, None)
        for key, pod in current.items():
            self._begin(key, pod, pod.behavior)
        self._reported = set(current)

    def _begin(self, key, pod, behavior):
        phases, now = self.phases[key], self.clock.now()
        last = phases[-1] if phases else Phase(now, pod, None, None, _ENERGY_AT_BOOT, 0, {})
        inspected = dict(inspector.series(pod))
        is_same = (last.cpu_limit, last.inspected) == (pod.cpu_limit, inspected)
        if last.pod is not pod or last.behavior is not behavior or not is_same:
            totals = last.joules_at(now), last.tokens_at(now)
            phases.append(Phase(now, pod, behavior, pod.cpu_limit, *totals, inspected))

    def sample(self, key, start, end, metrics):
        """The highest readings of the scrapes after `start`, up to `end`."""
        phases, every, sample = self.phases[key], self.scrape_interval, PodSample()
        end = min(end, self.clock.now() - self.lag)
        last = math.floor(end) // every * every
        # A pod's own series are read as of the step's end, so there the last scrape stands.
        for at in range(min((int(start) // every + 1) * every, last), last + 1, every):
            position = bisect_right(phases, at, key=lambda phase: phase.since)
            if position and (phase := phases[position - 1]).behavior and at > start - _LOOKBACK:
                self._scrape(sample, phase, at, metrics)
        sample.gpus = sample.gpus if last > start else {}
        return sample

    def _scrape(self, sample, phase, at, metrics):
        behavior, pod = phase.behavior, phase.pod
        if not behavior.waiting:
            sample.host = _host(behavior, phase.cpu_limit)
            values = {"train_tokens_total": phase.tokens_at(at)}
            if behavior.requests is not None:
                values = {
                    "vllm:generation_tokens_total": phase.tokens_at(at),
                    "vllm:num_requests_waiting": behavior.requests,
                }
            sample.progress = {
                name: value
                for name, value in values.items()
                if (name in metrics or ":" in name) and behavior.exports_counter
            } | phase.inspected
        outages = self.outages[pod.node.name]
        if behavior.exporter_fault == "absent" or any(a <= at < b for a, b in outages[-3:]):
            return
        for position, slot in enumerate(pod.slots):
            reading = _reading(phase, position, slot, at)
            if (
                known := sample.gpus.setdefault(f"{pod.node.name}-{slot.gpu}/", reading)
            ) is not reading:
                known.merge(reading)


def _reading(phase, position, slot, at):
    behavior = phase.behavior
    at = phase.since if behavior.exporter_fault == "frozen" else at
    # Bursts follow the second, and a scrape at a multiple of five seconds would always meet one.
    moment = at + at // 15
    gpu = gpu_activity(behavior, position, len(phase.pod.slots), phase.cpu_limit, moment)
    profiled = behavior.exporter_fault != "zero-profiling"
    in_use = position < len(phase.pod.slots) * behavior.used_share
    return Reading(
        str(slot.gpu),
        MODEL,
        util=gpu.util,
        memory_util=gpu.memory_util,
        engine=gpu.util / 100 * profiled,
        sm=gpu.sm * profiled,
        tensor=gpu.tensor * profiled,
        dram=gpu.memory_util / 140 * profiled,
        memory_mib=gpu.memory_mib,
        power=gpu.watts + at % 7 / 10,
        energy=phase.joules_at(at) if in_use and not behavior.bursts else at % 1e7 * 72,
    )


def _host(behavior, cpu_limit):
    cores = min(behavior.cores, cpu_limit or math.inf)
    return HostReading(
        cores,
        cpu_limit and cores / cpu_limit,
        0.8 if behavior.cores > cores else None,
        behavior.disk_bytes,
        behavior.network_bytes + 2000,
    )


class MemoryTelemetry:
    def __init__(self, recorder, step):
        self.step = step
        self._recorder = recorder

    def check_clock(self):
        self._recorder.failure()

    def newest_sample(self, scope):
        recorder = self._recorder
        recorder.failure()
        return (
            (recorder.clock.now() - recorder.lag)
            // recorder.scrape_interval
            * recorder.scrape_interval
        )

    def boards_of(self, pods, at, window, scope):
        return {pod.uid: {("pod", f"{pod.namespace}/{pod.name}")} for pod in pods}

    def scope_of(self, pods, devices):
        return Scope.boards(pods, [("pod", f"{pod.namespace}/{pod.name}") for pod in pods])

    steps = LiveTelemetry.steps
    read_again = LiveTelemetry.read_again

    def read_peaks(self, runs, index, scope):
        return self.read(runs, index, (), scope)

    def read_lows(self, runs, index, metrics, scope):
        for times in runs:
            first = times[0] - times.step + self.step
            fine = list(self.read([range(first, times[-1] + 1, self.step)], index, metrics, scope))
            count = times.step // self.step
            yield from (lowest(fine[at : at + count]) for at in range(0, len(fine), count))

    def read_means(self, times, index, scope):
        return self.read([times], index, (), scope)

    def read(self, runs, index, metrics, scope, in_question=None):
        recorder = self._recorder
        named = (name for part in scope.gpus if part.label == "pod" for name in part.values)
        chosen = {tuple(name.split("/")) for name in named}
        pods = {key: pod for key, pod in index._pods.items() if not chosen or key in chosen}
        for times in runs:
            recorder.failure()
            recorder.reads.append((times[0], times[-1], sum(pod.gpus for pod in pods.values())))
            steps = [self._step(at, times.step, pods, metrics) for at in times]
            is_surveyed = in_question and recorder.is_surveyed
            yield from surveyed(times, steps, in_question) if is_surveyed else steps

    def _step(self, at, length, pods, metrics):
        step = Step(at)
        for key, pod in pods.items():
            step.pods[pod.uid] = sample = self._recorder.sample(key, at - length, at, metrics)
            step.boards |= dict.fromkeys(sample.gpus, MODEL)
        return step


class MemorySource:
    def __init__(self, recorder, step):
        self._telemetry = MemoryTelemetry(recorder, step)

    def telemetry(self):
        return self._telemetry

    def note_failure(self):
        pass
