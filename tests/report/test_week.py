"""A week with a known truth, in a real Prometheus."""

import csv
import io
import json
import subprocess
import sys

import pytest
import yaml

from gpuwarden.api.times import format_time, parse_time
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus
from tests.report.objects import gpu_action, labelled

START, HOURS = parse_time("2025-03-03"), 168
NODES = [
    Node("a", gpus=4, silent=(50, 52)),
    Node("b", gpus=4, frozen=(160, 163)),
    Node("small", gpus=1, model="Tesla T4", hours=(24, 48)),
]
# 8B parameters at 40% of four H100s, between two pods.
TOKENS = 0.4 * 4 * 989e12 / (6 * 8e9) / 2
JOB, CHAT = "Job", ("ReplicaSet", "chat-7d9f8b6c5")
PODS = [
    Pod("ml", "train-0-x2k4z", (JOB, "train"), "a", [0, 1], [(0, "work")], 100, None, TOKENS),
    Pod("ml", "train-1-b7qwd", (JOB, "train"), "a", [2, 3], [(0, "work")], 100, None, TOKENS),
    Pod("ml", "forgot-zq8vn", (JOB, "forgot"), "b", range(4), [(10, "work"), (20, "idle")], 40, 8),
    Pod(
        "ml",
        "pause-m4tlx",
        (JOB, "pause"),
        "b",
        [0, 1],
        [(50, "work"), (60, "idle"), (61, "work")],
        80,
    ),
    Pod("lab", "hang-0-k9d2p", (JOB, "hang"), "a", [0, 1], [(110, "work"), (120, "spin")], 130),
    Pod("lab", "hang-1-w5rjc", (JOB, "hang"), "a", [2], [(110, "work"), (120, "idle")], 130),
    Pod("lab", "loader-t6hgs", (JOB, "loader"), "a", [0], [(140, "starved")], 150),
    Pod("lab", "jupyter-bob", ("", ""), "small", [0], [(24, "idle")], 48),
    Pod("web", "chat-7d9f8b6c5-2xkqz", CHAT, "b", [2], [(100, "work")], 168),
    Pod("web", "chat-7d9f8b6c5-v8mnl", CHAT, "b", [3], [(100, "idle")], 156),
]
POLICY = """
apiVersion: gpuwarden.io/v1alpha1
kind: GPUPolicy
metadata: {name: all}
spec: {idle: {action: Reclaim}, deadlocked: {action: Reclaim}, oversized: {action: Rescale}}
---
apiVersion: gpuwarden.io/v1alpha1
kind: GPUWorkload
metadata: {name: train, namespace: ml}
spec:
  targetRef: {apiVersion: batch/v1, kind: Job, name: train}
  progress: {metric: train_tokens_total}
  model: {parameters: 8000000000}
"""
OBJECTS = [
    labelled("Namespace", "ml", team="research"),
    labelled("Namespace", "lab", team="science"),
    labelled("Namespace", "web"),
    labelled("Job", "hang", "lab", team="research"),
    gpu_action(START, "ml", "Job/forgot", 40, gpus=4),
    gpu_action(START, "lab", "Pod/jupyter-bob", 48, restored=52),
    gpu_action(START, "ml", "Job/pause", 60.7, gpus=2, outcome="DryRun"),
    gpu_action(START, "lab", "Job/hang", 130, gpus=3, deleted=145),
    gpu_action(START, "web", "Deployment/chat", 156, action="Rescale"),
]


def near(value):
    return pytest.approx(value, rel=0.01, abs=0.02)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """Runs a command over the week. `seen_by` is a label that selects what Prometheus has."""
    policy = tmp_path_factory.mktemp("week") / "policy.yaml"
    policy.write_text(f"{POLICY}---\n{yaml.safe_dump_all(OBJECTS)}")
    both = {"with": "kube-state", "without": "kube-state"}
    past = Past(int(START), HOURS, 30, NODES, PODS, both, {"with": "kube-state"})
    # Low enough that each piece has to be asked for in parts.
    with running_prometheus("--query.max-samples=40000") as url:
        load(url, list(past.series()))

        def run(
            command,
            *flags,
            seen_by="with",
            hours=(0, HOURS),
            priced=("H100=4", "T4=0.5"),
            rules=policy,
        ):
            since, until = (format_time(START + hour * HOUR) for hour in hours)
            where = ("--prometheus-url", url, "--prometheus-label", f"{seen_by}=kube-state")
            prices = [f"--price={workload}" for workload in priced]
            arguments = (command, *where, "--since", since, "--until", until, *prices, *flags)
            command = [sys.executable, "-m", "gpuwarden", *arguments, "--policy", rules]
            return subprocess.run(command, capture_output=True, text=True)

        yield run


def parsed(finished):
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout)


def check_totals(report):
    paid, unseen = 8 * 168 + 24, 4 * 2 + 3  # a silent exporter, and a frozen one under a pod
    allocated = 4 * 98 + 4 * 30 + 2 * 30 + 3 * 20 + 10 + 24 + 65 + 56
    working = 4 * 98 + 4 * 10 + 2 * 29 + 3 * 10 + 65
    busy, starved = 0.8 * working + 2 * 10 + 0.2 * 10, 0.2 * 10
    waste = {"Idle": 4 * 20 + 2 * 1 + 24, "Deadlocked": 3 * 10, "Starved": 8, "Oversized": 56}
    assert report["gpuHours"] == {
        "paid": near(paid),
        "unseen": near(unseen),
        "allocated": near(allocated),
        "busy": near(busy),
        "measured": near(4 * 98),
        "useful": near(0.4 * 4 * 98),
        "wasted": near(sum(waste.values())),
        "unallocated": near(paid - unseen - allocated),
    }
    assert report["waste"] == {verdict: near(hours) for verdict, hours in waste.items()}
    seen = paid - unseen
    wanted = {"allocation": allocated / seen, "kernel": busy / seen, "mfu": 0.4}
    assert report["utilization"] == pytest.approx(wanted, rel=0.01)
    activity = (0.8 * working + starved) / allocated
    assert report["activity"].pop("sm") is None
    wanted = {
        "ofu": activity / 2 * 0.8,
        "tensor": activity / 2,
        "memoryBandwidth": activity / 4,
        "peakMemory": 0.75,
    }
    assert report["activity"] == pytest.approx(wanted, rel=0.01)
    assert report["cost"] == {
        "paid": near(4 * 8 * 168 + 0.5 * 24),
        "unallocated": near(4 * (seen - allocated)),
        "wasted": near(4 * (sum(waste.values()) - 24) + 0.5 * 24),
    }
    held = {namespace["name"]: namespace["gpuHours"]["paid"] for namespace in report["namespaces"]}
    assert held == {"ml": near(580), "lab": near(94), "web": near(124)}
    names = [workload["name"] for workload in report["workloads"]]
    assert names == ["forgot", "chat", "hang", "loader", "jupyter-bob", "pause", "train"]
    assert report["workloads"][0]["cause"].startswith("Idle. No GPU has done any work")
    assert report["workloads"][-1]["unitsPerCost"] == near(2 * TOKENS * HOUR / (4 * 4))
    for stage in ("paid", "allocated"):
        assert sum(period[stage] for period in report["periods"]) == near(report["gpuHours"][stage])
    assert [period["waste"]["Idle"] for period in report["periods"][19:22]] == [0, near(4), near(4)]


@pytest.fixture(scope="module")
def report(week):
    return parsed(week("report", "-o", "json", "--group-by", "team"))


def test_every_total_of_the_week_is_within_one_percent(report):
    check_totals(report)
    assert report["queue"] == {"gpuHours": near(8), "longestSeconds": near(2 * HOUR)}
    assert [workload["kind"] for workload in report["workloads"][:2]] == ["Job", "Deployment"]
    assert (report["notes"], report["actions"]) == ([], None)


def test_each_teams_totals_are_within_one_percent(report):
    found = [
        (it["name"], it["gpuHours"]["paid"], it["gpuHours"]["wasted"], it["cost"]["wasted"])
        for it in report["groups"]
    ]
    assert found == [
        ("research", near(580 + 60), near(80 + 2 + 30), near(4 * 112)),
        (None, near(124), near(56), near(4 * 56)),
        ("science", near(10 + 24), near(8 + 24), near(4 * 8 + 0.5 * 24)),
    ]


def savings(figures):
    return tuple(figures["savings"][key] for key in ("gpuHours", "cost", "reusedGpuHours"))


def test_savings_and_their_reuse_are_within_one_percent(report):
    # `pause` takes two of forgot's GPUs at hour 50, and `loader` one of hang's at hour 140.
    assert [(it["name"], it["endedBy"], savings(it)) for it in report["actionsTaken"]] == [
        ("chat", "PeriodEnd", near((12, 4 * 12, 0))),
        ("hang", "Deleted", near((3 * 15, 4 * 3 * 15, 5))),
        ("pause", None, (0, 0, 0)),
        ("jupyter-bob", "Restored", near((4, 0.5 * 4, 0))),
        ("forgot", "Horizon", near((4 * 24, 4 * 4 * 24, 2 * 14))),
    ]
    assert (report["savings"]["actions"], savings(report)) == (4, near((157, 614, 33)))
    assert {it["name"]: savings(it) for it in report["groups"]} == {
        "research": near((141, 564, 33)),
        "science": near((4, 2, 0)),
        None: near((12, 48, 0)),
    }


def test_without_kube_state_metrics_the_totals_are_the_same_and_it_says_what_it_guessed(week):
    report = parsed(week("report", "-o", "json", seen_by="without"))
    check_totals(report)
    assert (report["queue"], {workload["kind"] for workload in report["workloads"]}) == (
        None,
        {None},
    )
    assert savings(report) == near((157, 614, 33))
    assert "7 of 7 workloads were guessed" in report["notes"][0]


def test_a_backtest_compares_values_of_after_and_finds_the_job_that_came_back(week):
    soon, late = parsed(week("backtest", "--after", "30m,2h", "-o", "json"))["runs"]
    found = {finding["name"]: finding for finding in soon["findings"]}
    verdicts = {
        name: (finding["verdict"], finding["stopped"], finding["held"])
        for name, finding in found.items()
    }
    assert verdicts == {
        "forgot": ("Idle", True, None),
        "jupyter-bob": ("Idle", False, "DataLossNotAllowed"),
        "pause": ("Idle", True, None),
        "chat": ("Oversized", True, None),
        "hang": ("Deadlocked", True, None),
        "loader": ("Starved", False, None),
    }
    assert found["hang"]["pods"] == ["hang-1-w5rjc"]
    assert parse_time(found["pause"]["backToWorkAt"]) == pytest.approx(START + 61 * HOUR, abs=60)
    # Each is stopped `after` and a 10-minute notice into its spell.
    others = 3 * (10 - 30 / 60) + (56 - 70 / 60)
    assert soon["gpuHoursFreed"] == near(4 * (20 - 40 / 60) + 2 * (1 - 40 / 60) + others)
    assert late["gpuHoursFreed"] == near(4 * (20 - 130 / 60) + others)
    assert soon["costFreed"] == near(4 * soon["gpuHoursFreed"])
    # The shrunk Deployment would have run on for days, and counts for one.
    assert soon["gpuHoursSaved"] == near(soon["gpuHoursFreed"] - (56 - 70 / 60) + 24)
    (policy,) = soon["policies"]
    assert (policy["name"], policy["costSaved"]) == ("all", near(4 * soon["gpuHoursSaved"]))
    counts = [(run["after"], run["stopped"], run["wentBackToWork"]) for run in (soon, late)]
    assert counts == [("30m", 4, 1), ("2h", 3, 0)]


def test_the_other_formats_give_the_same_figures(week):
    hours = (58, 63)
    rows = list(csv.DictReader(io.StringIO(week("report", "-o", "csv", hours=hours).stdout)))
    assert [(row["scope"], row["name"]) for row in rows][2:] == [
        ("workload", "pause"),
        ("workload", "train"),
    ]
    assert (float(rows[0]["gpuHours.paid"]), float(rows[2]["waste.Idle"])) == (near(40), near(2))
    assert "Wasted: 2.0 GPU-hours, 8.00 USD (Idle 2.0)" in week("report", hours=hours).stdout
    assert "Reclaim, but it went back to work 19m later" in week("backtest", hours=hours).stdout


def test_a_range_that_is_empty_or_past_retention_is_said_in_words(week):
    early = parsed(week("report", "-o", "json", hours=(-100, 2)))
    assert "may be past its retention" in early["notes"][0]
    assert early["gpuHours"]["paid"] == near(16)
    empty = week("backtest", hours=(-100, -50))
    assert (empty.returncode, empty.stdout) == (1, "")
    assert "has no GPU samples from 2025-02-26T20:00:00Z to 2025-02-28T22:00:00Z" in empty.stderr


@pytest.mark.parametrize("command", ["report", "backtest"])
def test_a_gpu_with_no_price_is_named(week, command):
    notes = parsed(week(command, "-o", "json", hours=(24, 26), priced=["H100=4"]))["notes"]
    assert "No price matches Tesla T4, so costs leave those GPUs out." in notes


def test_a_range_that_is_mostly_empty_gets_the_step_of_the_part_that_is_not(week):
    report = parsed(week("report", "-o", "json", hours=(-100, 0.5)))
    assert report["stepSeconds"] == 30
    assert parse_time(report["since"]) == pytest.approx(START, abs=120)


def test_a_policy_that_covers_nothing_does_not_pass_for_a_safe_one(week, tmp_path):
    (tmp_path / "other.yaml").write_text(POLICY.partition("---")[2].replace("train", "other"))
    result = parsed(week("backtest", "-o", "json", hours=(58, 59), rules=tmp_path / "other.yaml"))
    assert result["notes"][0].startswith("The policy covers none of the 2 workload(s)")
