"""The demo's simulated week, against what its teams were scripted to do."""

import json
import time
from contextlib import closing

import pytest

from gpuwarden.api.terms import Verdict
from gpuwarden.sandbox.binaries import fetch_servers
from gpuwarden.sandbox.processes import Processes
from gpuwarden.sandbox.teams import GRAIN, HOURS, TEAMS, WEEK, workloads_of
from gpuwarden.sandbox.week import GPUS, load_week


def stalled_gpu_hours(team):
    """In the second week."""
    # A token counter still rises just after the last sample of work, so the next step is work too.
    lag = GRAIN if team.parameters else 0
    spells = [
        (it.fault_began + lag, it.back_to_work or it.end)
        for it in workloads_of(team)
        if it.fault_began
    ]
    return team.gpus_per_job * sum(max(end - max(start, WEEK), 0) for start, end in spells)


@pytest.mark.servers
@pytest.mark.matrix
def test_the_commands_that_the_demo_prints_find_what_was_scripted(gpuwarden, tmp_path):
    with closing(Processes()) as processes:
        week = load_week(processes, fetch_servers(), time.time())
        assert gpuwarden(*week.report(tmp_path / "report.json")).code == 0
        assert gpuwarden(*week.backtest(tmp_path / "backtest.html")).code == 0
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["gpuHours"]["paid"] == pytest.approx(GPUS * WEEK, rel=0.01)
    wasted = {group["name"]: group["gpuHours"]["wasted"] for group in report["groups"]}
    assert wasted.keys() == {team.label for team in TEAMS}
    for team in (team for team in TEAMS if team.fault in (Verdict.IDLE, Verdict.DEADLOCKED)):
        assert wasted[team.label] == pytest.approx(stalled_gpu_hours(team), rel=0.01), team.name
    stopped = [it for team in TEAMS for it in workloads_of(team) if it.is_reclaimed]
    assert report["savings"]["actions"] == sum(WEEK < it.end <= HOURS for it in stopped)
    assert (
        0
        < report["savings"]["cost"]
        < report["previous"]["cost"]["wasted"] - report["cost"]["wasted"]
    )
    assert "simulated-" in (tmp_path / "backtest.html").read_text()
