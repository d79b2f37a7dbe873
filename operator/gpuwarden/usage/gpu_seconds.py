"""GPU time, added up by what it was spent on."""

import math
from operator import add
from typing import NamedTuple


class GpuSeconds(NamedTuple):
    """In GPU-seconds, unless it says otherwise. A MIG slice or a share is its part of a GPU."""

    paid: float = 0.0
    unseen: float = 0.0
    allocated: float = 0.0
    busy: float = 0.0
    # Each activity, beside the time in which it was measured.
    sm: float = 0.0
    sm_time: float = 0.0
    tensor: float = 0.0
    tensor_time: float = 0.0
    bandwidth: float = 0.0
    bandwidth_time: float = 0.0
    memory: float = 0.0
    memory_time: float = 0.0
    ofu: float = 0.0
    ofu_time: float = 0.0
    useful: float = 0.0
    measured: float = 0.0
    # Money.
    cost: float = 0.0
    allocated_cost: float = 0.0
    unseen_cost: float = 0.0
    # The time on GPUs that no price matches, which each of those three leaves out.
    unpriced: float = 0.0
    allocated_unpriced: float = 0.0
    unseen_unpriced: float = 0.0
    # Progress, and the seconds, GPU-seconds and money that it took.
    units: float = 0.0
    counted_seconds: float = 0.0
    counted_time: float = 0.0
    counted_cost: float = 0.0
    peak_memory: float = 0.0
    """A share, and the only figure that does not add up."""

    def plus(self, other: "GpuSeconds") -> "GpuSeconds":
        *sums, _ = map(add, self, other)
        return GpuSeconds(*sums, max(self[-1], other[-1]))  # type: ignore[call-arg]

    def with_activities_of(self, other: "GpuSeconds") -> "GpuSeconds":
        """With the figures that a survey lacks taken from `other`, in proportion to time."""
        if (scale := ratio(self.paid - self.unseen, other.paid - other.unseen)) is None:
            return self
        figures = {name: getattr(other, name) * scale for name in _ACTIVITIES}
        return self._replace(**figures, peak_memory=max(self.peak_memory, other.peak_memory))

    def ratios(self) -> dict[str, float | None]:
        seen = self.paid - self.unseen
        mfu = ratio(self.useful, self.measured)
        return {
            "allocation": ratio(self.allocated, seen),
            "kernel": ratio(self.busy, seen),
            "mfu": mfu if mfu is not None and mfu <= 1 else None,
            "ofu": ratio(self.ofu, self.ofu_time),
            "sm": ratio(self.sm, self.sm_time),
            "tensor": ratio(self.tensor, self.tensor_time),
            "memory_bandwidth": ratio(self.bandwidth, self.bandwidth_time),
            "peak_memory": self.peak_memory if self.memory_time else None,
            "unseen": ratio(self.unseen, self.paid),
        }

    def credible(self) -> "GpuSeconds":
        """An MFU over 100% means a wrong counter or model, and must not reach any total."""
        return self if self.useful <= self.measured else self._replace(useful=0.0, measured=0.0)

    def priced_as_seen(self) -> "GpuSeconds":
        """For one workload: its unseen GPUs, whose model may be unknown, are like its others."""
        seen, seen_unpriced = self.paid - self.unseen, self.unpriced - self.unseen_unpriced
        if (share := ratio(seen_unpriced, seen)) is None:
            return self
        if math.isclose(share, 1):
            return self._replace(
                cost=0.0, unseen_cost=0.0, unpriced=self.paid, unseen_unpriced=self.unseen
            )
        if share > 1e-9:
            return self
        more = self.unseen_unpriced * (self.cost - self.unseen_cost) / seen
        return self._replace(
            cost=self.cost + more,
            unseen_cost=self.unseen_cost + more,
            unpriced=0.0,
            unseen_unpriced=0.0,
        )


_ACTIVITIES = [
    name + part for name in ("sm", "tensor", "bandwidth", "memory", "ofu") for part in ("", "_time")
]


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 1e-6 else None
