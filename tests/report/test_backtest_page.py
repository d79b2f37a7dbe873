"""The backtest's page, as headless Chromium shows it."""

import pytest

from gpuwarden.report.backtest_document import Backtest
from tests.report.browser import DESKTOP, MARKUP, PHONE, TABLET, check_page, unfold
from tests.report.fleets import CAUSES, START

POLICIES = ("research", "production")


def finding(number, is_stopped, is_wrong, price):
    """A stop saves 10 GPU-hours. The later the number, the sooner a wrong one worked again."""
    at, hours = START + 60 * number, 10 * is_stopped
    return (
        {"namespace": "ml", "kind": "Job", "name": f"job-{number}", "pods": [], "gpus": []}
        | {"verdict": "Idle", "reason": "NoActivity", "message": CAUSES[0]}
        | {"since": at, "at": at, "until": None, "policy": POLICIES[number % 2]}
        | {"action": "Reclaim", "held": None if is_stopped else "DataLossNotAllowed"}
        | {"acted_at": at if is_stopped else None, "stopped": is_stopped}
        | {"back_to_work_at": START + 86400 if is_wrong else None}
        | amounts(hours, price)
    )


def amounts(hours, price):
    cost = None if price is None else price * hours
    return {
        "gpu_hours_freed": hours,
        "gpu_hours_saved": hours,
        "cost_freed": cost,
        "cost_saved": cost,
    }


def totals(findings, price):
    stopped = sum(it["stopped"] for it in findings)
    wrong = sum(it["back_to_work_at"] is not None for it in findings)
    counts = {"flagged": len(findings), "stopped": stopped, "went_back_to_work": wrong}
    return counts | amounts(10 * stopped, price)


def backtest(*tried, workloads=8, price=3):
    """Each of `tried` is a value of `after`, its stops, and how many of those were wrong."""
    runs = []
    for after, stopped, wrong in tried:
        found = [finding(n, n < stopped, n < wrong, price) for n in range(workloads)]
        policies = [
            totals(own, price) | {"name": name, "workloads": len(own)}
            for name in POLICIES
            if (own := [it for it in found if it["policy"] == name])
        ]
        runs.append(
            totals(found, price) | {"after": after, "policies": policies, "findings": found}
        )
    return Backtest(
        namespace=None,
        since=START,
        until=START + 7 * 86400,
        step_seconds=15,
        currency="USD",
        savings_horizon_seconds=86400,
        workloads=workloads,
        varied="Idle" if tried[0][0] else None,
        runs=runs,
        notes=["History does not show snoozes."],
    )


def thousand():
    return backtest(("15m", 900, 300), ("1h", 700, 40), workloads=1000)


def long_names():
    result = backtest(("15m", 5, 2))
    (run,) = result.runs
    result.namespace, result.currency, run.policies[0].name = "n" * 63, "c" * 30, "p" * 253
    for row in run.findings:
        row.name = row.message = row.policy = "w" * 253
    return result


BACKTESTS = {
    "a thousand": thousand,
    "long names": long_names,
    "no prices": lambda: backtest((None, 5, 2), price=None),
    "no stops": lambda: backtest(("15m", 0, 0), ("1h", 0, 0)),
    "no workloads": lambda: backtest((None, 0, 0), workloads=0),
}


@pytest.mark.parametrize("width", [PHONE, TABLET, DESKTOP])
@pytest.mark.parametrize("name", BACKTESTS)
def test_the_page_fits_the_screen_fetches_nothing_and_logs_nothing(show, path, name, width):
    check_page(show(BACKTESTS[name](), width=width), path)


@pytest.mark.parametrize(
    ("tried", "headline", "after"),
    [
        ([("15m", 6, 2), ("30m", 5, 0), ("1h", 4, 0)], "saved $150, with no wrong stop.", "30m"),
        ([("15m", 6, 2), ("30m", 5, 1), ("1h", 4, 1)], "saved $150, with 1 wrong stop.", "30m"),
        # A value that stops nothing is not thereby shown to be safe.
        ([("15m", 6, 2), ("9h", 0, 0)], "saved $180, with 2 wrong stops.", "15m"),
    ],
)
def test_the_headline_is_that_of_the_shortest_value_with_the_fewest_wrong_stops(
    show, tried, headline, after
):
    page = show(backtest(*tried))
    assert page.text("h1") == f"These policies would have {headline}"
    assert page.text(".lede b") == f"idle.after: {after}"


def test_each_policy_has_its_own_savings_and_wrong_stops(show):
    page = show(backtest((None, 5, 1)))
    assert page.text("#policies tbody") == "research 4 4 3 1 30 $90.00 production 4 4 2 0 20 $60.00"
    assert page.text("#wrong tbody") == (
        "job-0 Job in ml · policy research Idle No GPU has done any work for over 30m. "
        "1 Jan 2030, 00:00 Reclaim 1d later"
    )
    assert "Reclaim held by DataLossNotAllowed" in page.text("#warned")


def test_a_backtest_that_judged_nothing_does_not_pass_for_a_safe_one(show):
    page = show(BACKTESTS["no workloads"]())
    assert "shows nothing" in page.text("h1")
    assert "wrong stop" not in page.text()


def test_every_wrong_stop_of_a_thousand_workloads_is_there_and_the_page_stays_short(show):
    page = show(thousand(), width=PHONE)
    assert page.each("html", "one.scrollHeight")[0] < 8000
    unfold(page)
    soonest_first = [f"job-{n}" for wrong in (40, 300) for n in reversed(range(wrong))]
    assert page.each("#wrong tbody b", "one.textContent") == soonest_first
    assert len(page.each("#stops tbody tr, #warned tbody tr", "1")) == 1000 - 40


def test_markup_in_names_and_messages_stays_text(show):
    result = backtest((None, 5, 1))
    (run,) = result.runs
    wrong = run.findings[0]
    wrong.name, wrong.kind, wrong.message, wrong.policy = (f"{it}{MARKUP}" for it in "abcd")
    run.policies[0].name, result.namespace, result.currency = (f"{it}{MARKUP}" for it in "efg")
    page = show(result)
    assert [what for what in "abcdefg" if f"{what}{MARKUP}" not in page.text()] == []
    assert (page.each("img, script", "one.outerHTML"), page.complaints) == ([], [])
