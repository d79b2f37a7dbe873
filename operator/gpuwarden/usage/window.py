"""One workload's usage and advice, worked out afresh at the end of each window of time."""

from collections.abc import Iterable
from copy import deepcopy
from typing import NamedTuple

from gpuwarden.api.status import Advice, Usage
from gpuwarden.api.times import format_duration
from gpuwarden.judge.timeline import Timeline
from gpuwarden.telemetry.samples import JOB_FLOPS, Step
from gpuwarden.usage.advice import Facts, advise
from gpuwarden.usage.flops import flops_per_unit, unit_of
from gpuwarden.usage.gpu_seconds import GpuSeconds, ratio
from gpuwarden.usage.meter import Meter
from gpuwarden.usage.window_stats import WindowStats

# The first figures come after this part of a window, without advice.
PREVIEW = 1 / 5


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


class _Tally(NamedTuple):
    since: float
    seconds: float
    gpu_seconds: GpuSeconds
    stats: WindowStats
    is_preview: bool


class UsageWindow:
    def __init__(self, meter: Meter, length: float, phase: float, best: float | None) -> None:
        """`phase`, from 0 to 1, spreads the fleet's windows and so its writes."""
        self.usage: Usage | None = None
        self.advice: list[Advice] = []
        self.incomplete: _Tally | None = None
        """A window that has ended with brief steps in it, until `complete` is called."""
        self._meter = meter
        self._length = length
        self._offset = phase * length
        self._best = best
        self._last_rate = 0.0
        self._gpu_seconds, self._stats, self._has_brief_steps = GpuSeconds(), WindowStats(), False
        self._last = GpuSeconds()
        """That of the last window, whose activities stand in for those of brief steps."""

    def observe(self, timeline: Timeline) -> GpuSeconds:
        """Return the step's own tally, for the cluster's totals."""
        assert timeline.at is not None
        gpu_seconds = self._meter.allocated(timeline.all_pods.values(), timeline.rules)
        if not timeline.pods:
            return gpu_seconds
        self._gpu_seconds = self._gpu_seconds.plus(gpu_seconds)
        self._stats.observe(timeline)
        self._has_brief_steps |= timeline.is_brief
        seconds = self._stats.steps * timeline.step
        at_boundary = (timeline.at + self._offset) % self._length < timeline.step
        if at_boundary and seconds >= self._length / 2:
            self._close(timeline, seconds)
        elif not (self.usage or self.incomplete) and seconds >= self._length * PREVIEW:
            self._hand_in(timeline, seconds, deepcopy(self._stats), is_preview=True)
        if timeline.is_brief:
            gpu_seconds = gpu_seconds.with_activities_of(self._last)
        # A single step may pass 100%, when a counter is scraped less often than that.
        credible = self.usage is not None and self.usage.mfu is not None
        return gpu_seconds if credible else gpu_seconds._replace(useful=0.0, measured=0.0)

    def complete(self, timeline: Timeline, steps: Iterable[Step], length: float) -> None:
        """`steps` hold the means of its pods over each `length`, and may pass its ends."""
        tally = self.incomplete
        assert tally is not None
        means, meter = Timeline(timeline.rules, length), Meter(self._meter.catalog, length)
        pods = [track.pod for track in timeline.pods.values()]
        gpu_seconds, stats = GpuSeconds(), WindowStats()
        for step in steps:
            if tally.since <= step.at - length / 2 <= tally.since + tally.seconds:
                means.observe(step, pods)
                gpu_seconds = gpu_seconds.plus(meter.allocated(means.pods.values(), means.rules))
                stats.observe(means)
        tally.stats.take_activities_of(stats)
        whole = tally.gpu_seconds.with_activities_of(gpu_seconds)
        self._publish(timeline, tally._replace(gpu_seconds=whole))

    def _close(self, timeline: Timeline, seconds: float) -> None:
        gpu_seconds = self._gpu_seconds
        # One window's rate may be a counter catching up, so a record must hold for two.
        rate = 3600 * (ratio(gpu_seconds.units, gpu_seconds.counted_time) or 0.0)
        self._best = max(self._best or 0.0, min(rate, self._last_rate)) or None
        self._last_rate = rate
        self._hand_in(timeline, seconds, self._stats, is_preview=False)
        self._gpu_seconds, self._stats, self._has_brief_steps = GpuSeconds(), WindowStats(), False

    def _hand_in(
        self, timeline: Timeline, seconds: float, stats: WindowStats, is_preview: bool
    ) -> None:
        tally = _Tally((timeline.at or 0) - seconds, seconds, self._gpu_seconds, stats, is_preview)
        if self._has_brief_steps:
            self.incomplete = tally
        else:
            self._publish(timeline, tally)

    def _publish(self, timeline: Timeline, tally: _Tally) -> None:
        gpu_seconds, kind = tally.gpu_seconds, timeline.rules.workload_class
        self.incomplete, self._last = None, gpu_seconds
        self.usage = self._summary(timeline, gpu_seconds, tally.seconds)
        if not tally.is_preview:
            memory = ratio(gpu_seconds.memory, gpu_seconds.memory_time)
            self.advice = advise(Facts(self.usage, tally.stats, memory, kind))

    def _summary(self, timeline: Timeline, gpu_seconds: GpuSeconds, seconds: float) -> Usage:
        ratios = gpu_seconds.ratios()
        figures = {
            name: None if share is None else round(share, 3) for name, share in ratios.items()
        }
        figures["unseen"] = figures["unseen"] or 0.0
        usage = Usage.model_validate(
            {
                "window": format_duration(seconds),
                "gpus": round(gpu_seconds.paid / seconds, 3),
                **figures,
            }
        )
        if ratios["mfu"] is None:
            usage.mfu_missing = self._why_no_mfu(timeline, gpu_seconds)
        if gpu_seconds.counted_seconds:
            usage.unit = unit_of(timeline.all_pods.values(), timeline.rules)
            usage.units_per_second = rounded(gpu_seconds.units / gpu_seconds.counted_seconds)
            usage.units_per_gpu_hour = rounded(
                ratio(3600 * gpu_seconds.units, gpu_seconds.counted_time)
            )
        usage.best_units_per_gpu_hour = rounded(self._best)
        # The cost of only some of its GPUs would pass for the whole.
        if (priced := gpu_seconds.priced_as_seen()).cost and not priced.unpriced:
            usage.cost_per_hour = rounded(3600 * priced.cost / seconds)
            usage.units_per_cost = rounded(ratio(gpu_seconds.units, gpu_seconds.counted_cost))
            usage.currency = self._meter.catalog.currency
        return usage

    def _why_no_mfu(self, timeline: Timeline, gpu_seconds: GpuSeconds) -> str:
        rules = timeline.rules
        if not gpu_seconds.counted_seconds and rules.progress_metric:
            return f"Prometheus has no {rules.progress_metric} with its pods' labels."
        if not gpu_seconds.counted_seconds and any(
            rule.field == "progress.metric" for rule in rules.overruled
        ):
            return "A policy refuses spec.progress.metric. Ask for it in limits.progressMetrics."
        if not gpu_seconds.counted_seconds:
            return "Add gpuwarden-client to the script, or set spec.progress.metric and spec.model."
        pods = timeline.pods.values()
        unit, counting = unit_of(pods, rules), [pod for pod in pods if pod.flops is not None]
        if flops_per_unit(rules, unit) is None and len(counting) < len(pods):
            if counting:
                return f"Only {len(counting)} of its {len(pods)} pods export {JOB_FLOPS}."
            if rules.model is None:
                return "Set spec.model."
            return f"A counter of {unit.lower()} needs spec.model.flopsPerUnit."
        if gpu_seconds.measured:
            mfu = gpu_seconds.useful / gpu_seconds.measured
            return (
                f"It would be {mfu:.0%}. Check spec.model, any --peak, "
                "and that each pod's counter counts only its own work."
            )
        for _, gpu in timeline.gpus():
            model, precision = gpu.reading.model, rules.model and rules.model.precision
            if self._meter.catalog.peak(model, precision) is None:
                return f"No {precision or 'bf16'} peak is known for {model!r}. Set one with --peak."
        return "Some of its GPUs were unseen."
