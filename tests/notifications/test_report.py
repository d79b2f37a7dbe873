"""`notify --report`. The chart's tests run it on a real cluster and a real Prometheus."""

import json

import pytest

from gpuwarden.api.terms import Verdict
from gpuwarden.cli.report_summary import report_news
from gpuwarden.controller.publish.notifications import slack
from gpuwarden.report.document import Report
from tests.report.fleets import START, figures

WEEK = 7 * 86400


def spent(paid, wasted, saved=0, **more):
    """At 3 USD a GPU-hour."""
    savings = {"actions": int(saved > 0), "gpu_hours": saved, "cost": 3 * saved}
    savings |= {"unpriced_gpu_hours": 0, "reused_gpu_hours": saved / 4}
    return figures(paid, {Verdict.IDLE: wasted}) | {"savings": savings} | more


def report(**changes):
    earlier = [spent(600, 300, name="speech"), spent(400, 20, name="vision")]
    previous = spent(1000, 320, since=START - WEEK, until=START, namespaces=earlier, groups=[])
    rows = [spent(600, 150, 40, name="speech"), spent(400, 50, name="vision")]
    whole = spent(1000, 200, 40, since=START, until=START + WEEK, step_seconds=60, currency="USD")
    whole |= {"actions": None, "periods": [], "workloads": [], "notes": []}
    return Report.model_validate(whole | {"namespaces": rows, "previous": previous} | changes)


def test_the_message_gives_totals_the_change_savings_and_the_top_wasters():
    news = report_news(report(), None, 0)
    assert news["message"] == (
        "From 00:00 UTC on 1 Jan to 00:00 UTC on 8 Jan, the cluster wasted 600.00 USD of 3,000 USD "
        "(20% of the GPU time), down from 960.00 USD (32%) in the period before. "
        "1 action saved 120.00 USD. Other workloads used 25% of the freed time. "
        "4% of the GPU time had no usable metrics, so its waste is not known."
    )
    assert [row["message"] for row in news["report"]["top"]] == [
        "speech wasted 450.00 USD (25% of the GPU time), down from 900.00 USD (50%).",
        "vision wasted 150.00 USD (12% of the GPU time), up from 60.00 USD (5%).",
    ]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"previous": None}, "There is no earlier period"),
        ({"savings": None}, "Savings are not known"),
        ({"cost": None}, "wasted 200 GPU-hours of 1,000 GPU-hours"),
        ({"unpriced_gpu_hours": 8}, "down from 320 GPU-hours"),
    ],
)
def test_what_is_not_known_is_never_given_as_a_figure(changes, words):
    assert words in report_news(report(**changes), None, 0)["message"]


def test_a_label_stays_text_in_slack():
    grouped = report(group_by="team", groups=[spent(1000, 200, name="<!channel>")])
    posted = json.dumps(slack.message(report_news(grouped, None, 0)))
    assert ("&lt;!channel&gt; wasted" in posted, "<!channel>" in posted) == (True, False)


@pytest.fixture
def report_file(tmp_path):
    grouped = report(group_by="team", groups=[spent(1000, 200, name="everyone")])
    (tmp_path / "report.json").write_text(grouped.model_dump_json(by_alias=True))
    return tmp_path / "report.json"


def test_a_teams_route_gets_nothing_of_other_teams(gpuwarden, hooks, write_routes, report_file):
    routes = write_routes(own={"namespaces": ["vis*"]}, none={"namespaces": ["gone"]})
    assert gpuwarden("notify", "--report", report_file, *routes).code == 0
    (news,) = hooks.taken["/own"]
    assert [row["name"] for row in news["report"]["top"]] == ["vision"]
    totals, previous = news["report"]["totals"], news["report"]["previous"]
    assert (totals["cost"], totals["savedCost"], previous["wastedCost"]) == (1200, 0, 60)
    assert "held no GPUs" in hooks.taken["/none"][0]["message"]


def test_a_refused_post_is_tried_again_and_fails_the_command(
    gpuwarden, hooks, write_routes, report_file, monkeypatch
):
    monkeypatch.setattr("gpuwarden.controller.publish.notifications.outbox._WAITS", (0,))
    hooks.answers["/down"] = (500, {})
    result = gpuwarden("notify", "--report", report_file, *write_routes(down={}, up={}))
    assert (result.code, "failed: HTTP 500" in result.out) == (1, True)
    assert (len(hooks.tried["/down"]), len(hooks.tried["/up"])) == (3, 1)


def test_only_the_named_route_is_posted_to(gpuwarden, hooks, write_routes):
    routes = write_routes(a={"name": "a"}, b={"name": "b"})
    assert "Choose from: a, b" in gpuwarden("notify", "--test", "--route", "c", *routes).err
    assert gpuwarden("notify", "--test", "--route", "b", *routes).code == 0
    assert hooks.tried.keys() == {"/b"}


@pytest.mark.parametrize("text", ["", "<html>", "[]", '{"routes": []}'])
def test_a_file_that_is_no_report_is_refused(gpuwarden, hooks, write_routes, report_file, text):
    report_file.write_text(text)
    result = gpuwarden("notify", "--report", report_file, *write_routes(hook={}))
    assert (result.code, "is not a report in JSON" in result.err, hooks.tried) == (2, True, {})
