"""Time that a pod holds before it starts is counted once."""

from dataclasses import replace

import pytest

from gpuwarden.api.pods import PodState
from gpuwarden.report.figures import FigureWriter
from gpuwarden.report.ledger import Ledger
from gpuwarden.usage.catalog import Catalog
from gpuwarden.usage.gpu_seconds import GpuSeconds
from gpuwarden.usage.meter import Meter
from tests.support.simulation import QUIET, STEP, WORK, Run

PENDING, RUNNING = PodState.NEVER_STARTED, PodState.RUNNING
PULLS, RESTS, WORKS = (PENDING, QUIET), (RUNNING, QUIET), (RUNNING, WORK)


@pytest.mark.parametrize(
    ("phases", "wasted", "unallocated"),
    [
        pytest.param([(120, PULLS)], 120, 0, id="never starts"),
        pytest.param([(20, PULLS), (60, RESTS)], 80, 0, id="starts, and does nothing"),
        pytest.param([(20, PULLS), (20, WORKS), (60, RESTS)], 60, 20, id="starts in time"),
        pytest.param([(120, WORKS, PULLS)], 120, 0, id="one replica never starts"),
        pytest.param(
            [(90, WORKS, RESTS, WORKS), (20, WORKS, RESTS, PULLS)], 110, 20, id="beside a spell"
        ),
    ],
)
def test_it_is_wasted_or_unallocated_and_never_both(phases, wasted, unallocated):
    run, ledger, catalog = Run(pods=len(phases[0]) - 1), Ledger(), Catalog(["60"])
    meter, timeline = Meter(catalog, STEP), run.timeline
    run.after_each_step = lambda: ledger.observe(
        timeline, run.pods, meter.allocated(timeline.pods.values(), timeline.rules)
    )
    for minutes, *each in phases:
        run.pods = [replace(pod, state=s) for pod, (s, _) in zip(run.pods, each, strict=True)]
        run.play(minutes, *(reading for _, reading in each))
    figures = FigureWriter(catalog, knows_queue=False).figures([ledger])
    for name, minutes in (("wasted", wasted), ("unallocated", unallocated)):
        assert figures["cost"][name] == pytest.approx(minutes, abs=0.6)
        assert figures["gpu_hours"][name] == pytest.approx(minutes / 60, abs=0.01)


@pytest.mark.parametrize(("price", "cost", "unpriced"), [(None, None, 2), (4, 8, 0)])
def test_time_before_its_gpu_was_seen_is_priced_like_the_rest(price, cost, unpriced):
    """In a fleet where half the GPUs have a price, that hour was first taken as half priced."""
    ledger, seen_unpriced = Ledger(), 0 if price else 3600
    ledger.gpu_seconds = GpuSeconds(
        paid=7200,
        unseen=3600,
        cost=2 + (price or 0),
        unseen_cost=2,
        unpriced=1800 + seen_unpriced,
        unseen_unpriced=1800,
    )
    figures = FigureWriter(Catalog(["H100=4"]), knows_queue=False).figures([ledger])
    assert (figures["cost"] and figures["cost"]["paid"], figures["unpriced_gpu_hours"]) == (
        cost,
        unpriced,
    )
