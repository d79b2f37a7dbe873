"""The HTML report, as headless Chromium shows it."""

import pytest

from gpuwarden.report.page import render_page
from tests.report.browser import DESKTOP, MARKUP, PHONE, TABLET, check_page, unfold
from tests.report.fleets import by_team, fleet


def month():
    return by_team(fleet(gpus=10_000, seconds=30 * 86400, workloads=1000))


def demo():
    return fleet(gpus=16, seconds=70, workloads=6)


def long_names():
    report = by_team(fleet())
    report.namespaces[0].name = report.workloads[0].namespace = "n" * 63
    report.groups[0].name = report.actions_taken[0].group = "g" * 63
    report.actions_taken[0].name = report.actions_taken[0].message = "a" * 253
    report.group_by = f"{'d' * 60}.org/{'l' * 63}"
    report.workloads[0].name = report.workloads[0].cause = report.notes[0] = "w" * 253
    report.currency = "credits"
    return report


FLEETS = {
    "demo": demo,
    "month": month,
    "nothing optional": lambda: fleet(bare=True),
    "teams without prices": lambda: by_team(fleet(bare=True)),
    "no workloads": lambda: fleet(workloads=0),
    "no GPUs": lambda: fleet(gpus=0, workloads=0),
    "long names": long_names,
}


@pytest.mark.parametrize("width", [PHONE, TABLET, DESKTOP])
@pytest.mark.parametrize("name", FLEETS)
def test_the_page_fits_the_screen_fetches_nothing_and_logs_nothing(show, path, name, width):
    check_page(show(FLEETS[name](), width=width), path)


def test_the_policy_stops_what_is_slipped_into_the_page(tab, path):
    extra = '<script>document.title = "ran"</script><img src="picture.png"></main>'
    path.write_text(render_page(demo()).replace("</main>", extra), encoding="utf-8")
    tab.open(path)
    assert tab.evaluate("document.title").startswith("GPU report")
    assert sum("Content Security Policy" in str(complaint) for complaint in tab.complaints) == 2


def test_markup_in_names_causes_notes_and_the_currency_stays_text(show):
    report = by_team(fleet())
    first = report.workloads[0]
    first.name, first.namespace, first.kind = (f"{what}{MARKUP}" for what in ("a", "b", "c"))
    first.cause, first.unit, first.units, first.units_per_cost = f"d{MARKUP}", f"e{MARKUP}", 1, 1
    report.namespaces[0].name, report.notes = f"f{MARKUP}", [f"g{MARKUP}"]
    report.currency, report.group_by, report.groups[0].name = (f"{it}{MARKUP}" for it in "hij")
    action = report.actions_taken[0]
    action.name, action.group, action.message = (f"{it}{MARKUP}" for it in "klm")
    page = show(report)
    assert [what for what in "abcdefghijklm" if f"{what}{MARKUP}" not in page.text()] == []
    assert page.each("img, script", "one.outerHTML") == []
    assert page.complaints == []


def test_a_thousand_workloads_are_all_there_and_do_not_bury_the_summary(show, path):
    report = month()
    page = show(report)
    assert page.text("h1") == "$3.24M of the $21.6M spent on GPUs was wasted."
    names = [workload.name for workload in report.workloads]
    assert page.each("#wasters li > :first-child b", "one.innerText") == names[:10]
    assert page.text("#wasters li:first-child").endswith(
        "Idle No GPU has done any work for over 30m. $180,377 60,126 GPU-hours"
    )
    assert page.each("html", "one.scrollHeight")[0] < 5500
    unfold(page)
    assert page.each("#workloads tbody b", "one.innerText") == names
    assert len(page.each("#namespaces tbody tr", "1")) == len(report.namespaces)
    assert page.each("#savings tbody b", "one.innerText") == names
    assert len(page.each("#groups tbody tr", "1")) == len(report.groups)
    assert path.stat().st_size < 1_500_000


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_managers_three_questions_are_answered_on_the_first_screen(show, width):
    page = show(by_team(fleet()), width=width)
    assert page.each("#answers", "one.getBoundingClientRect().bottom <= innerHeight") == [True]
    assert page.text("h1") == "$19,354 of the $129,024 spent on GPUs was wasted."
    assert page.text("#who").startswith("Which team wastes most? research $")
    assert page.text("#saved").startswith(
        "What was saved? $576 8 actions freed an estimated 192 GPU-hours. Other workloads used 25%"
    )
    assert page.text("#trend") == (
        "Is it getting better? Yes Waste fell from 46.9% to 15.6% of the GPU time seen. In the "
        "period before, it cost $58,061. Metrics are missing for 4% of this period's GPU time and "
        "4% of the earlier period's."
    )


def test_more_waste_is_called_worse_and_what_is_not_known_is_not_called_zero(show):
    page = show(by_team(fleet(), waste_before=0.5))
    assert page.text("#trend strong") == "No"
    assert page.text('#groups tr:first-child [data-label="Change"] span') == "+10.4"
    page = show(fleet())
    assert page.each("#answers strong", "one.innerText") == ["Not measured", "Not known"]


def test_each_action_says_what_it_saved_and_why_that_ended(show):
    page = show(by_team(fleet()))
    assert page.text("#savings tbody tr:first-child").startswith(
        "llama-70b-sft-0 Job in research · team research · 1 GPU Reclaim Idle. No GPU has done any "
        "work for over 30m. 7 Jan 2030, 23:59 $72.00 until its restore 25%"
    )
    assert page.each('#savings [data-label="Saved"] small', "one.innerText")[:5] == [
        "until its restore",
        "until it was deleted",
        "for the full 24h",
        "until the period's end",
        "until a later action freed the same GPUs",
    ]


def test_the_bars_of_the_top_wasters_measure_the_money_that_ranks_them(show):
    report = fleet(workloads=2)
    report.workloads[1].cost.wasted = report.workloads[0].cost.wasted / 10
    widths = show(report).each("#wasters .bar rect", "one.width.baseVal.valueInSpecifiedUnits")
    assert widths == [100, 10]


def test_a_minute_of_a_few_gpus_is_told_in_minutes_and_cents(show):
    page = show(demo())
    assert page.text("h1") == "$0.14 of the $0.93 spent on GPUs was wasted."
    assert "1 Jan 2030, 00:00:00 to 00:01:10 UTC" in page.text("header")
    assert "18.7 GPU-minutes" in page.text("#funnel")
    assert "GPU-hours" not in page.text()


def test_the_funnel_is_to_scale_and_keeps_unseen_and_unmeasured_time_apart(show):
    page = show(fleet())
    share = "one.getBoundingClientRect().width / one.parentNode.getBoundingClientRect().width"
    bars = dict(page.each("#funnel .bar rect", f"[one.classList[0], {share}]"))
    wanted = {"paid": 0.96, "unseen": 0.04, "allocated": 0.72, "busy": 0.504}
    assert bars == pytest.approx(wanted | {"useful": 0.137, "measured": 0.223}, abs=0.002)
    assert "4% of the time had no usable metrics, and is not counted as waste" in page.text()
    assert "The other 50% of allocated time was not measured" in page.text("#funnel")


def test_the_waste_chart_reads_true_against_its_axis_and_marks_blind_stretches(show):
    report = fleet()
    page = show(report)
    top = float(page.each("#waste .level", "one.textContent")[-1])
    heights = page.each("#waste g .idle", "one.height.baseVal.valueInSpecifiedUnits")
    idle = [period.waste["Idle"] for period in report.periods]
    assert [top * height / 100 for height in heights] == pytest.approx(idle, abs=0.01)
    assert page.each("#waste .time", "one.textContent") == [f"{day} Jan" for day in range(2, 8)]
    blind = [period for period in report.periods if period.unseen]
    assert len(page.each("#waste .chart .unseen", "1")) == len(blind) > 0


def test_a_missing_figure_says_what_would_supply_it(show):
    page = show(fleet(bare=True))
    assert page.text("h1") == "6,451 of 43,008 GPU-hours were wasted."
    assert "--price" in page.text("#funnel")
    assert "kube-state-metrics" in page.text("#queue")
    assert "scrape the operator" in page.text("#actions")
    useful = page.text("#funnel li:last-child")
    assert "spec.progress and spec.model" in useful
    assert "%" not in useful
    assert "tensor activity 27%" in page.text("#activity")


def test_a_fleet_that_was_never_seen_is_not_called_free_of_waste(show):
    report = fleet(workloads=0)
    report.gpu_hours.unseen = report.gpu_hours.paid
    report.utilization.allocation = report.utilization.kernel = None
    assert show(report).text("h1") == "None of the 43,008 GPU-hours paid for could be seen."


@pytest.mark.parametrize(
    ("scheme", "media", "paper"),
    [
        ("light", "screen", "rgb(255, 255, 255)"),
        ("dark", "screen", "rgb(17, 22, 29)"),
        ("dark", "print", "rgb(255, 255, 255)"),
    ],
)
def test_the_page_follows_the_readers_scheme_but_prints_on_white(show, scheme, media, paper):
    page = show(demo(), scheme=scheme, media=media)
    assert page.each("body", "getComputedStyle(one).backgroundColor") == [paper]
