"""One GPU's state, step after step."""

import math
from collections import deque

from gpuwarden.api.terms import GpuState
from gpuwarden.judge.power import SWING_SHARE, SWING_WATTS, EnergyTrend, PowerTrend
from gpuwarden.judge.reading import (
    CUDA_CONTEXT_MIB,
    MEMORY_UTIL_NOISE,
    NoDataReason,
    classify,
    resting_watts,
)
from gpuwarden.judge.timers import LONGEST_GAP
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, Reading

_MOTIONLESS = (GpuState.QUIET, GpuState.SPINNING)
# Power is averaged over a longer time than utilization, and the clocks stay up after a burst.
_POWER_LAGS = 60


class GpuTrack:
    """A reading stands until the next one is due, and after that the GPU is unseen."""

    def __init__(self, at: float, reading: Reading) -> None:
        self.state = GpuState.UNSEEN
        self.no_data_reason: NoDataReason | None = None
        self.reading = reading
        self.kernel = 0.0
        self.unused_seconds = 0.0
        self.unused_since = at
        self.worked_seconds = 0.0
        self.memory_has_moved = False
        self._read_at = self._repeated_at = at
        self._busy_at = -math.inf
        self._intervals: deque[float] = deque(maxlen=8)
        self._shown: GpuState | NoDataReason | None = None
        self._power, self._energy = PowerTrend(), EnergyTrend()
        self._accept(at, reading)

    def observe(self, at: float, reading: Reading | None, has_crashed: bool = False) -> None:
        if reading is not None and not self._is_repeat(at, reading):
            # Each run of a crash loop opens a CUDA context, which alone makes the power swing.
            if has_crashed and _has_context(reading) != _has_context(self.reading):
                self._power = PowerTrend()
            if at - self._read_at <= SLOWEST_SAMPLING:
                self._intervals.append(at - self._read_at)
            self._accept(at, reading)
            return
        if reading is not None:
            self._repeated_at = at
        interval = self.sampling_interval
        if at - self._read_at >= interval:
            repeating = self._repeated_at - self._read_at >= max(interval, 1)
            frozen = repeating and at - self._repeated_at <= SLOWEST_SAMPLING
            self._set(NoDataReason.FROZEN if frozen else NoDataReason.MISSING)

    @property
    def holds_memory(self) -> bool:
        return _has_context(self.reading)

    @property
    def due_at(self) -> float:
        """When the next reading should come."""
        return self._read_at + self.sampling_interval

    def pass_over(self, seconds: float, latest: Reading) -> None:
        """It worked for so long, and was sampled at its usual pace."""
        interval = self.sampling_interval
        self._intervals.extend([interval] * round(seconds / interval))
        self._accept(self._read_at + seconds, latest)
        self.worked_seconds += seconds

    def forget_pace(self) -> None:
        self._intervals.clear()

    def briefly_unseen(self, at: float) -> bool:
        """Whether this is a gap that pauses the GPU's clock, rather than resetting it."""
        silent = self.no_data_reason in (NoDataReason.MISSING, NoDataReason.FROZEN)
        return silent and at - self._read_at <= LONGEST_GAP

    @property
    def sampling_interval(self) -> float:
        """An interval that recurs is the source's pace; one that came once was a gap."""
        ranked = sorted(self._intervals, reverse=True)
        return ranked[len(ranked) >= 3] if ranked else 0.0

    def _is_repeat(self, at: float, reading: Reading) -> bool:
        if reading.energy != self.reading.energy or not reading.is_same_as(self.reading):
            return False
        # A powered GPU always uses energy, so the same count is the same sample served again.
        if reading.energy:
            return True
        return reading.power is not None and self._power.stands_still(at, reading.power)

    def _accept(self, at: float, reading: Reading) -> None:
        before, shown = self._shown, classify(reading)
        if shown is GpuState.WORKING or reading.is_own_share:
            self._busy_at = at
            if not self.memory_has_moved:
                self.memory_has_moved = (reading.memory_activity or 0) > MEMORY_UTIL_NOISE
        elif shown is NoDataReason.CONTRADICTORY:
            is_cooling = at - self._busy_at <= max(_POWER_LAGS, self.sampling_interval)
            shown = GpuState.QUIET if is_cooling else shown
        # Power and energy are those of the whole GPU, so a neighbour's work would show in them.
        if reading.is_own_share or self.reading.is_own_share:
            before, self._power, self._energy = None, PowerTrend(), EnergyTrend()
        between = (
            before in _MOTIONLESS and shown in _MOTIONLESS and self._worked_between(at, reading)
        )
        self.reading, self._read_at, self._shown = reading, at, shown
        self.kernel = reading.kernel or 0.0
        if shown not in _MOTIONLESS:
            if before in _MOTIONLESS:
                self._power, self._energy = PowerTrend(), EnergyTrend()
            self._set(shown)
            return
        swings = reading.power is not None and self._power.swings(at, reading.power)
        kernel_came_or_went = before in _MOTIONLESS and before is not shown
        if swings or kernel_came_or_went or between:
            self._set(NoDataReason.SHARED if reading.shared else GpuState.WORKING)
        else:
            self._set(shown)

    def _worked_between(self, at: float, reading: Reading) -> bool:
        last = self.reading
        # A MIG slice reports the energy of its whole board.
        if not (reading.energy and last.energy) or reading.part < 1 or len(self._intervals) < 2:
            return False
        sampled = max(reading.power or 0, last.power or 0) * (1 + SWING_SHARE) + SWING_WATTS
        watts, doubt = max(sampled, resting_watts(reading.model)), 2 * max(self._intervals)
        return self._energy.outruns(reading.energy - last.energy, at - self._read_at, watts, doubt)

    def _set(self, shown: GpuState | NoDataReason) -> None:
        if isinstance(shown, NoDataReason):
            self.state, self.no_data_reason = GpuState.UNSEEN, shown
        else:
            self.state, self.no_data_reason = shown, None


def _has_context(reading: Reading) -> bool:
    return (reading.memory_mib or 0) >= CUDA_CONTEXT_MIB
