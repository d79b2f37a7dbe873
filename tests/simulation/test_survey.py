"""A day goes the same way whether or not working jobs are read in detail."""

from unittest.mock import patch

import pytest

from gpuwarden.controller.observe import backfill
from gpuwarden.controller.observe.observer import Observer
from gpuwarden.judge.plain_work import proves_work
from gpuwarden.telemetry.prometheus import TelemetryError
from tests.simulation.day import Day


class DayWithoutChance(Day):
    """Faults that strike a random request would fall differently, since the requests differ."""

    def _pass_read(self):
        if self.now < self.prometheus_down_until:
            raise TelemetryError("PrometheusError", "Prometheus answered 503 Service Unavailable.")

    def _pass_request(self, request, send):
        return self.safety.check_write(request, send) if request.is_write else send()


def verdicts_of(seed, is_surveyed):
    day, seen, brief, judge = DayWithoutChance(seed), [], [], Observer._judge
    day.cluster.prometheus.is_surveyed = is_surveyed

    def noting(observer, resolved, *more):
        observed = judge(observer, resolved, *more)
        if (found := observed.judgement) and resolved.target:
            seen.append((day.now, resolved.target.name, found.verdict, found.reason, found.since))
            tracker = observer._trackers.get(resolved.target.uid)
            brief.append(bool(tracker and tracker.timeline.is_brief))
        return observed

    with patch.object(Observer, "_judge", noting):
        day.play()
    return sorted(seen, key=lambda row: row[:2]), day.story, sum(brief) / len(brief)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "seed", [2, *(pytest.param(seed, marks=pytest.mark.matrix) for seed in (3, 6, 7, 8))]
)
def test_every_sweep_gives_the_same_verdicts(seed):
    *surveyed, brief_share = verdicts_of(seed, is_surveyed=True)
    *whole, never = verdicts_of(seed, is_surveyed=False)
    assert surveyed == whole
    assert brief_share > 0.05
    assert never == 0


@pytest.mark.matrix
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", [2, 3, 6, 7, 8])
def test_starts_that_pass_over_proven_work_give_the_same_verdicts(seed, monkeypatch):
    whole, story, _ = verdicts_of(seed, is_surveyed=True)
    proofs = []
    monkeypatch.setattr(backfill, "_LARGE_FLEET", 0)
    monkeypatch.setattr(
        backfill, "proves_work", lambda *it: (proofs.append(proves_work(*it)), proofs[-1])[1]
    )
    proven, own_story, _ = verdicts_of(seed, is_surveyed=True)
    assert own_story == story
    # Starved can come a sweep sooner or later, since its buckets begin where the reading does.
    differing = [one[1] for one, other in zip(proven, whole, strict=True) if one != other]
    assert set(differing) <= {row[1] for row in whole if row[2] == "Starved"}
    assert len(differing) < len(whole) / 100
    assert sum(proofs) > 20
