"""Says whether waste has risen or fallen since the period before."""

from dataclasses import dataclass

from gpuwarden.report.document import Figures

MOST_MISSING = 0.02
"""The share of a period that may lack samples before a comparison has to say so."""
_SAME_WITHIN = 0.005


@dataclass(frozen=True)
class Trend:
    """Waste as a share of the GPU time that was seen, so that neither a fleet that grows nor an
    exporter that was down passes for a change."""

    now: float
    before: float
    unseen_now: float
    unseen_before: float

    @property
    def direction(self) -> str:
        if abs(self.now - self.before) < _SAME_WITHIN:
            return "same"
        return "better" if self.now < self.before else "worse"

    @property
    def points(self) -> str:
        return f"{100 * (self.now - self.before):+.1f}" if self.direction != "same" else "0"

    @property
    def words(self) -> str:
        now, before = f"{self.now:.1%}", f"{self.before:.1%}"
        if self.direction == "same":
            return f"Waste was {now} of the GPU time seen, and {before} in the period before."
        verb = "fell" if self.direction == "better" else "rose"
        return f"Waste {verb} from {before} to {now} of the GPU time seen."

    @property
    def caveat(self) -> str:
        if max(self.unseen_now, self.unseen_before) <= MOST_MISSING:
            return ""
        return (
            f"Metrics are missing for {self.unseen_now:.0%} of this period's GPU time and "
            f"{self.unseen_before:.0%} of the earlier period's."
        )


def waste_share(figures: Figures) -> float | None:
    hours = figures.gpu_hours
    return hours.wasted / (hours.paid - hours.unseen) if hours.paid > hours.unseen else None


def find_trend(now: Figures, before: Figures | None) -> Trend | None:
    """None unless GPU time was seen in both periods."""
    share, earlier = waste_share(now), waste_share(before) if before else None
    if share is None or earlier is None or before is None:
        return None
    unseen = (it.gpu_hours.unseen / it.gpu_hours.paid for it in (now, before))
    return Trend(share, earlier, *unseen)
