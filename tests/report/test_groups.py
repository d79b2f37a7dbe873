"""Groups, savings and the period before, for a few teams whose jobs are known."""

import csv
import io
import json
import re

import pytest
import yaml

from gpuwarden.api.times import format_time, parse_time
from gpuwarden.kube import client
from gpuwarden.kube.resources import ACTIONS
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus, series
from tests.memory.cluster import MemoryCluster
from tests.report.objects import gpu_action, labelled

pytestmark = pytest.mark.servers

START, HOURS = int(parse_time("2025-03-03")), 8
# No exporter reports for part of hours 0 to 2, and only one for part of hours 2 to 4.
NODES = [Node("a", gpus=2, silent=(1, 1.5)), Node("b", gpus=2, model="Tesla T4", silent=(1, 3))]
WORK, IDLE = [(0, "work")], [(0, "work"), (4, "idle")]
PODS = [
    Pod("shared", "asr-x2k4z", ("Job", "asr"), "a", [0], IDLE, 7),
    Pod("shared", "tts-b7qwd", ("Job", "tts"), "a", [1], WORK, HOURS),
    Pod("shared", "rival-one-k9d2p", ("Job", "rival-one"), "b", [0], IDLE, 7),
    Pod("rival-ns", "rival-two-w5rjc", ("", ""), "b", [1], WORK, HOURS),
    Pod("rival-ns", "rival-next-t6hgs", ("Job", "rival-next"), "a", [0], [(7.5, "work")], 8, 7),
]
# After a break, from hour 10 to hour 14.
LATER = (10, 14)
PAUSE = [(10, "work"), (10.5, "idle"), (12, "work")]
PODS += [
    Pod("ml", "first-x2k4z", ("Job", "first"), "a", [0], [(10, "idle")], 11),
    Pod("ml", "second-b7qwd", ("Job", "second"), "a", [0], [(11.5, "idle")], 12),
    Pod("ml", "back-k9d2p", ("Job", "back"), "a", [1], [(10, "idle")], 11),
    Pod("ml", "back-w5rjc", ("Job", "back"), "a", [1], [(12.5, "work")], 14),
    Pod("lab", "pause-t6hgs", ("Job", "pause"), "b", [0], PAUSE, 14),
    Pod("lab", "left-m4tlx", ("Job", "left"), "b", [1], [(10, "idle")], 14),
]
POLICY = {"kind": "GPUPolicy", "metadata": {"name": "all"}, "spec": {}}
TEAMS = [
    labelled("Namespace", "shared", team="speech"),
    labelled("Namespace", "rival-ns", team="rivals"),
    labelled("Job", "rival-one", "shared", team="rivals"),
]
ASR = gpu_action(START, "shared", "Job/asr", 7)
TAKEN = [ASR, gpu_action(START, "shared", "Job/rival-one", 7, policy="rival-policy")]
FORMULA = "=1+1<b>"


def near(value):
    return pytest.approx(value, abs=0.04)


@pytest.fixture(scope="module")
def prometheus():
    times = range(START + 29, START + HOURS * HOUR, 30)
    pod = {"namespace": "shared", "pod": "tts-b7qwd", "label_example_org_project": FORMULA}
    with running_prometheus() as url:
        past = Past(START, LATER[1], 30, NODES, PODS)
        load(url, [*past.series(), series("kube_pod_labels", pod, times, 1)])
        yield url


@pytest.fixture
def run(prometheus, gpuwarden, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def run(*flags, hours=(6, 8), documents=(*TEAMS, *TAKEN), command="report"):
        since, until = (format_time(START + hour * HOUR) for hour in hours)
        (tmp_path / "policy.yaml").write_text(yaml.safe_dump_all([POLICY, *documents]))
        where = ("--prometheus-url", prometheus, "--since", since, "--until", until)
        rest = ("--policy", tmp_path / "policy.yaml", "--price=H100=4", "--step=1m")
        return gpuwarden(command, *where, *rest, *flags)

    return run


def parsed(result):
    assert (result.code, result.err) == (0, "")
    return json.loads(result.out)


@pytest.mark.parametrize(
    ("label", "held"),
    [
        ("team", {"speech": 3, "rivals": 3.5}),
        ("namespace:team", {"speech": 4, "rivals": 2.5}),
        ("workload:team", {"rivals": 1, None: 5.5}),
        ("example.org/project", {FORMULA: 2, None: 4.5}),
    ],
)
def test_a_group_comes_from_the_workload_its_pods_or_its_namespace(run, label, held):
    report = parsed(run("-ojson", "--no-compare", "--group-by", label))
    assert {it["name"]: it["gpuHours"]["paid"] for it in report["groups"]} == near(held)


@pytest.mark.parametrize("form", ["text", "json", "csv", "html"])
def test_a_teams_own_report_shows_nothing_of_another_team(run, form):
    whole, own = (run("-o", form, "--group-by=team", *it).out for it in ((), ["--group=speech"]))
    assert ("rival" in whole, "asr" in own, "speech" in own) == (True, True, True)
    assert [word for word in ("rival", "Tesla") if word in own] == []


def test_every_figure_of_a_teams_own_report_is_that_teams(run):
    whole = parsed(run("-ojson", "--group-by=team"))
    own = parsed(run("-ojson", "--group-by=team", "--group=speech"))
    for everyone, only in ((whole, own), (whole["previous"], own["previous"])):
        (row,) = (row for row in everyone["groups"] if row["name"] == "speech")
        assert only["groups"] == [row]
        assert {key: only.get(key, "speech") for key in row} == row
        assert [it["gpuHours"] for it in only["namespaces"]] == [row["gpuHours"]]
    assert max(period["paid"] for period in own["periods"]) == 2
    assert (own["savings"]["gpuHours"], own["savings"]["reusedGpuHours"]) == near((1, 0.5))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--group=speech"], "--group needs a value and a label"),
        (["--group-by=team", "--group="], "--group needs a value and a label"),
        (["--group-by", 'team"}'], "must be the key of a label"),
        (["--group-by=taem"], "--metric-labels-allowlist=namespaces=[taem],pods=[taem]"),
        (["--savings-horizon=0s"], "--savings-horizon"),
    ],
)
def test_bad_flags_are_refused_with_the_fix(run, flags, words):
    result = run(*flags)
    assert (result.code, result.out, words in result.err) == (2, "", True)


def test_a_mistyped_team_is_not_blamed_on_the_metrics(run, tmp_path):
    result = run("--group-by=team", "--group=speach", f"--file={tmp_path / 'team.html'}")
    page = (tmp_path / "team.html").read_text()
    assert "no workload of team speach held a GPU" in result.out
    assert ("No workload of team speach" in page, "doctor" in page) == (True, False)


def test_new_csv_columns_come_last_and_a_label_stays_text(run):
    text = run("-ocsv", "--no-compare", "--group-by=example.org/project").out
    rows = list(csv.DictReader(io.StringIO(text)))
    columns = list(rows[0])
    assert columns[6:8] == ["utilization.mfu", "activity.sm"]
    assert columns[-9:-4] == [
        "cause",
        "unpricedGpuHours",
        "activity.ofu",
        "group",
        "savings.actions",
    ]
    assert {row["group"] for row in rows if row["scope"] == "group"} == {f"'{FORMULA}", ""}


def test_savings_end_at_the_horizon_and_reuse_by_another_namespace_counts(run):
    report = parsed(run("-ojson", "--no-compare", "-nshared", "--savings-horizon=45m"))
    assert report["savings"] == near(
        {"actions": 2, "gpuHours": 1.5, "cost": 3, "unpricedGpuHours": 0.75, "reusedGpuHours": 0.25}
    )


def test_an_action_that_freed_no_gpu_saves_nothing(run):
    kept = gpu_action(START, "shared", "Job/tts", 6.5)
    report = parsed(run("-ojson", "--no-compare", documents=[kept]))
    assert (report["savings"]["actions"], report["savings"]["gpuHours"]) == (1, 0)
    assert "Job/tts in shared, count as saving nothing" in report["notes"][-1]


def savings_of(run, *actions):
    report = parsed(run("-ojson", "--no-compare", hours=LATER, documents=actions))
    assert report["savings"]["cost"] == near(4 * report["savings"]["gpuHours"])
    return [
        (
            it["name"],
            it["endedBy"],
            it["countedUntil"] and (parse_time(it["countedUntil"]) - START) / HOUR,
            it["savings"]["gpuHours"],
            it["savings"]["reusedGpuHours"],
        )
        for it in report["actionsTaken"]
    ]


def test_a_gpu_that_two_actions_freed_in_turn_is_saved_once(run):
    taken = gpu_action(START, "ml", "Job/first", 11), gpu_action(START, "ml", "Job/second", 12)
    assert savings_of(run, *taken) == [
        near(("second", "PeriodEnd", 14, 2, 0)),
        near(("first", "FreedAgain", 12, 1, 0.5)),
    ]


@pytest.mark.parametrize(
    ("record", "ended_by", "until"),
    [
        ({}, "Restored", 12.5),
        ({"restored": 13}, "Restored", 12.5),
        ({"restored": 12, "deleted": 13}, "Restored", 12),
        ({"deleted": 11.25}, "Deleted", 11.25),
        ({"gpus": 8}, "Restored", 12.5),
    ],
    ids=["no restore is recorded", "it is recorded late", "restored", "deleted", "too many GPUs"],
)
def test_savings_end_when_the_workload_is_back_or_gone(run, record, ended_by, until):
    taken = gpu_action(START, "ml", "Job/back", 11, **record)
    assert savings_of(run, taken) == [near(("back", ended_by, until, until - 11, 0))]


@pytest.mark.parametrize(
    "record",
    [{"action": "Restart"}, {"outcome": "DryRun"}, {"outcome": "Stuck", "completedAt": None}],
)
def test_a_restart_a_dry_run_or_a_stuck_action_is_listed_and_saves_nothing(run, record):
    taken = gpu_action(START, "ml", "Job/first", 11, **record)
    assert savings_of(run, ASR, taken) == [("first", None, None, 0, 0)]


def test_actions_come_from_the_cluster_and_without_one_savings_are_not_zero(run, monkeypatch):
    assert parsed(run("-ojson", "--no-compare", documents=()))["savings"] is None
    cluster = MemoryCluster(())
    cluster.api.create(ACTIONS.path("shared"), ASR)
    monkeypatch.setattr(client, "connect", lambda *_: cluster.api)
    report = parsed(run("-ojson", "--context=memory", documents=()))
    assert report["savings"]["cost"] == near(4)
    # The period is older than the cluster's oldest records can be.
    assert report["previous"]["savings"] is None
    assert "keeps each GPUAction for 14 days" in " ".join(report["notes"])


def test_the_period_before_has_the_figures_that_its_own_report_has(run):
    before = parsed(run("-ojson", "--group-by=team"))["previous"]
    own = parsed(run("-ojson", "--group-by=team", "--no-compare", hours=(4, 6)))
    assert before == {key: own[key] for key in before}
    assert (before["gpuHours"]["wasted"], own["previous"]) == (near(4), None)
    assert "Waste fell from 50.0% to 25.0%" in run().out


@pytest.mark.parametrize(
    ("hours", "words"),
    [
        ((0, 0.5), "no GPU samples from the 30m before"),
        ((3, 8), "of the 5h before. The rest may be past its retention"),
        ((2, 4), "m of the period before"),
        ((0.9, 1.7), "m of this period"),
        ((4, 6), "Metrics are missing for 0% of this period's GPU time and 25% of the earlier"),
    ],
)
def test_a_period_that_was_partly_seen_is_never_compared_in_silence(run, hours, words):
    assert words in run(hours=hours).out


def test_a_backtest_gives_each_policy_its_own_savings_and_wrong_stops(run):
    documents = [labelled("Namespace", name, team=name) for name in ("ml", "lab")]
    for name, after in (("ml", "10m"), ("lab", "50m")):
        spec = {"namespaceSelector": {"matchLabels": {"team": name}}, "priority": 1}
        spec |= {"idle": {"action": "Reclaim", "after": after}, "notice": "10m"}
        documents.append({"kind": "GPUPolicy", "metadata": {"name": name}, "spec": spec})

    def backtest(*flags):
        flags += ("--price=T4=1", "--savings-horizon=2h")
        return run(*flags, hours=LATER, documents=documents, command="backtest")

    (only,) = parsed(backtest("-ojson"))["runs"]
    lab, ml = only["policies"]
    keys = ("name", "workloads", "stopped", "wentBackToWork")
    assert [[it[key] for key in keys] for it in (lab, ml)] == [["lab", 2, 2, 1], ["ml", 3, 3, 0]]
    # In lab, `pause` rests for 30m after its stop, and `left` for longer than the horizon. In ml,
    # two Jobs outlast theirs by 40m, and one by 10m. Each stop may come two steps late.
    assert (lab["gpuHoursSaved"], ml["gpuHoursSaved"]) == pytest.approx((2.5, 1.5), abs=7 / 60)
    assert (lab["costSaved"], ml["costSaved"]) == near(
        (lab["gpuHoursSaved"], 4 * ml["gpuHoursSaved"])
    )
    wrong = backtest("-ohtml").out.partition('id="wrong"')[2].partition("</section>")[0]
    assert re.findall("<b>(.+?)</b>", wrong) == ["pause"]
    assert f"{only['costSaved']:.2f} USD" in backtest().out


def test_a_backtest_writes_the_format_that_its_file_ends_in(run, tmp_path):
    for name, start in (("it.html", "<!doctype html>"), ("it.json", "{")):
        assert run("--file", tmp_path / name, command="backtest").code == 0
        assert (tmp_path / name).read_text().lstrip().startswith(start)
    refused = run("--file", tmp_path / "it.csv", command="backtest")
    assert (refused.code, "must end in .html or .json" in refused.err) == (2, True)
