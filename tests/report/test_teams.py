"""Three teams in a real Prometheus: whose rules apply, who owns a pod, and what has no price."""

import csv
import io
import json

import pytest
import yaml

from gpuwarden.api.times import format_time, parse_time
from gpuwarden.kube import client
from gpuwarden.kube.resources import NAMESPACES
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus, series
from tests.memory.cluster import MemoryCluster
from tests.report.objects import labelled
from tests.support import manifests
from tests.support.kinds import owned_by

pytestmark = pytest.mark.servers

START, HOURS = int(parse_time("2025-03-03")), 2
TEAMS = ("audio", "speech", "vision")
IDLE = [(0, "work"), (0.25, "idle")]
NODES = [Node("big", gpus=6), Node("small", gpus=1, model="Tesla T4")]
PODS = [
    Pod("audio", "train-x2k4z", ("Job", "train"), "big", [0], IDLE, HOURS),
    Pod("speech", "train-b7qwd", ("Job", "train"), "big", [1], IDLE, HOURS),
    Pod("speech", "tune-k9d2p", ("Job", "tune"), "big", [2], IDLE, HOURS),
    Pod("vision", "busy-w5rjc", ("Job", "busy"), "big", [3], [(0, "work")], HOURS),
    Pod("vision", "cheap-t6hgs", ("Job", "cheap"), "small", [0], IDLE, HOURS),
    Pod("audio", "ana-0", ("StatefulSet", "ana"), "big", [4], IDLE, HOURS),
]
ACTIONS = {"audio": "Annotate", "speech": "Reclaim", "vision": "Reclaim"}
STOPPED_BY_TEAM = {"speech/train", "speech/tune", "vision/cheap"}


def policy(name, action="Reclaim", **spec):
    spec = {"idle": {"action": action}, "allowDataLoss": True, **spec}
    return {"kind": "GPUPolicy", "metadata": {"name": name}, "spec": spec}


BY_TEAM = [
    policy(team, action, namespaceSelector={"matchLabels": {"team": team}})
    for team, action in ACTIONS.items()
]
BY_TIER = [policy("low", workloadSelector={"matchLabels": {"tier": "low"}})]
TEAM_NAMESPACES = [labelled("Namespace", team, team=team) for team in TEAMS]


def optional_series():
    times = range(START + 29, START + HOURS * HOUR, 30)

    def constant(name, **labels):
        return series(name, {"full": "yes", **labels}, times, 1)

    yield from (constant("kube_namespace_labels", namespace=t, label_team=t) for t in TEAMS)
    for pod in (pod for pod in PODS if pod.owner[0] == "Job"):
        tier = "low" if pod.owner[1] == "tune" else ""
        yield constant(
            "kube_job_labels", namespace=pod.namespace, job_name=pod.owner[1], label_tier=tier
        )
    notebook = {"namespace": "audio", "pod": "ana-0"}
    yield constant("kube_pod_container_info", **notebook, container="ana", image="pytorch")
    yield constant("kube_pod_service_account", **notebook, service_account="default-editor")
    for action, rises in (("Reclaim", 3), ("Restart", 3)):
        counts = [0] * 100 + [rises] * (len(times) - 100)
        yield series("gpuwarden_actions_total", {"full": "yes", "action": action}, times, counts)
    restores = [0] * 100 + [2] * (len(times) - 100)
    yield series("gpuwarden_restores_total", {"full": "yes"}, times, restores)
    yield constant("gpuwarden_freed_gpu_seconds_total")


@pytest.fixture(scope="module")
def prometheus():
    both = {"full": "yes", "basic": "yes"}
    with running_prometheus() as url:
        load(url, [*Past(START, HOURS, 30, NODES, PODS, both, both).series(), *optional_series()])
        yield url


@pytest.fixture
def run(prometheus, gpuwarden, tmp_path, monkeypatch):
    """With `full`, Prometheus has the series that not every cluster exports."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def run(*arguments, documents=None, full=False):
        label = f"{'full' if full else 'basic'}=yes"
        flags = ["--prometheus-url", prometheus, "--prometheus-label", label]
        flags += ["--since", format_time(START), "--until", format_time(START + HOURS * HOUR)]
        if documents:
            (tmp_path / "policy.yaml").write_text(yaml.safe_dump_all(documents))
            flags += ["--policy", tmp_path / "policy.yaml"]
        return gpuwarden(*arguments, *flags)

    return run


@pytest.fixture
def cluster(monkeypatch):
    cluster = MemoryCluster(())
    for team in TEAMS:
        cluster.api.create(
            NAMESPACES.path(), {"metadata": {"name": team, "labels": {"team": team}}}
        )
    monkeypatch.setattr(client, "connect", lambda *_: cluster.api)
    return cluster


def parsed(result):
    assert (result.code, result.err) == (0, "")
    return json.loads(result.out)


def findings(result):
    return {f"{f['namespace']}/{f['name']}": f for f in parsed(result)["runs"][0]["findings"]}


def stopped(result):
    return {name for name, finding in findings(result).items() if finding["stopped"]}


def notes(result):
    return " ".join(parsed(result)["notes"])


@pytest.mark.parametrize("command", ["backtest", "report"])
@pytest.mark.parametrize(
    ("documents", "words"),
    [
        (BY_TEAM, "namespaceSelector of GPUPolicy audio"),
        (BY_TIER, "workloadSelector of GPUPolicy low"),
    ],
)
def test_a_selector_that_nothing_can_answer_is_refused_with_the_fix(run, command, documents, words):
    result = run(command, documents=documents)
    assert (result.code, result.out) == (2, "")
    assert all(part in result.err for part in (words, "--context", "kubectl get"))


def test_namespace_labels_may_come_from_the_policy_file(run):
    assert (
        stopped(run("backtest", "-ojson", documents=BY_TEAM + TEAM_NAMESPACES)) == STOPPED_BY_TEAM
    )


def test_namespace_labels_may_come_from_prometheus(run):
    assert stopped(run("backtest", "-ojson", documents=BY_TEAM, full=True)) == STOPPED_BY_TEAM


def test_namespace_labels_come_from_a_cluster_only_if_it_is_named(run, cluster):
    assert run("backtest", documents=BY_TEAM).code == 2
    result = run("--context", "memory", "backtest", "-ojson", documents=BY_TEAM)
    assert (stopped(result), "context memory" in notes(result)) == (STOPPED_BY_TEAM, True)


def test_a_namespace_whose_labels_are_unknown_gets_no_other_teams_rules(run):
    documents = [*BY_TEAM, policy("rest", priority=-1), *TEAM_NAMESPACES[:2]]
    result = run("backtest", "-ojson", documents=documents)
    assert stopped(result) == {"speech/train", "speech/tune"}
    assert "2 workload(s), such as vision/busy, are left out" in notes(result)


def test_workload_labels_may_come_from_the_file_or_prometheus(run):
    jobs = [labelled("Job", "tune", "speech", tier="low"), labelled("Job", "train", "speech")]
    assert stopped(run("backtest", "-ojson", documents=BY_TIER + jobs)) == {"speech/tune"}
    assert stopped(run("backtest", "-ojson", documents=BY_TIER, full=True)) == {"speech/tune"}


def test_workload_labels_may_come_from_the_cluster_which_lacks_deleted_jobs(run, cluster):
    cluster.namespace = "speech"
    cluster.create(manifests.target("Job") | labelled("Job", "tune", tier="low"))
    result = run("backtest", "-ojson", "--context", "memory", documents=BY_TIER)
    assert (stopped(result), "5 workload(s)" in notes(result)) == ({"speech/tune"}, True)


def test_a_report_on_the_clusters_own_policies_uses_its_namespace_labels(run, cluster):
    for team, after in (("audio", "9h"), ("speech", "30m")):
        selector = {"matchLabels": {"team": team}}
        cluster.policy(team, namespaceSelector=selector, idle={"after": after})
    wasted = {
        n["name"]: n["gpuHours"]["wasted"] for n in parsed(run("report", "-ojson"))["namespaces"]
    }
    assert (wasted["audio"], wasted["speech"] > 3) == (0, True)


def test_a_notebook_is_recognized_and_the_guess_is_noted(run):
    result = run("backtest", "-ojson", documents=[policy("all")], full=True)
    notebook = findings(result)["audio/ana"]
    assert (notebook["kind"], notebook["stopped"]) == ("Notebook", True)
    assert "guessed: 1 Notebook, such as audio/ana" in notes(result)


def test_a_statefulset_of_unknown_owner_is_noted_and_the_cluster_settles_it(run, cluster):
    result = run("backtest", "-ojson", documents=[policy("all")])
    assert findings(result)["audio/ana"]["kind"] == "StatefulSet"
    assert "such as audio/ana, are taken for servers" in notes(result)
    cluster.namespace = "audio"
    owner = {
        "apiVersion": "kubeflow.org/v1",
        "kind": "Notebook",
        "metadata": {"name": "ana", "uid": "1"},
    }
    cluster.create(owned_by(manifests.target("StatefulSet", "ana"), owner))
    result = run("backtest", "-ojson", "--context", "memory", documents=[policy("all")])
    assert (findings(result)["audio/ana"]["kind"], "guessed" in notes(result)) == (
        "Notebook",
        False,
    )


@pytest.mark.parametrize(
    "place", [lambda c: ("-n", "speech", c), lambda c: (c, "-n", "speech")], ids=["before", "after"]
)
def test_a_namespace_limits_every_figure(run, place):
    whole = parsed(run("report", "-ojson", "--price=2", full=True))
    (own,) = (row for row in whole["namespaces"] if row["name"] == "speech")
    report = parsed(run(*place("report"), "-ojson", "--price=2", full=True))
    assert (report["namespace"], report["namespaces"], report["actions"]) == ("speech", [own], None)
    assert (report["gpuHours"], report["cost"]) == (own["gpuHours"], own["cost"])
    assert max(period["paid"] for period in report["periods"]) == 2
    assert findings(run(*place("backtest"), "-ojson")).keys() == {"speech/train", "speech/tune"}


def test_every_format_says_which_namespace_it_covers(run):
    rows = list(csv.DictReader(io.StringIO(run("report", "-nspeech", "-ocsv").out)))
    assert [row["scope"] for row in rows] == ["namespace", "workload", "workload"]
    for arguments in (("report",), ("report", "-ohtml"), ("backtest",)):
        assert "namespace speech" in run(*arguments, "-nspeech").out
    assert "No pod in namespace typo" in notes(run("backtest", "-ntypo", "-ojson"))
    assert "Tesla T4" not in run("report", "-nspeech", "--price=H100=4").out


def test_a_gpu_with_no_price_has_no_cost_in_json_and_csv(run):
    report = parsed(run("report", "-ojson", "--price=H100=4"))
    rows = {row["name"]: row for row in (*report["workloads"], *report["namespaces"])}
    assert (rows["cheap"]["cost"], rows["cheap"]["unpricedGpuHours"]) == (None, 2)
    assert rows["vision"]["cost"] == {"paid": 8, "unallocated": 0, "wasted": None}
    assert (report["cost"]["paid"], report["unpricedGpuHours"]) == (48, 2)
    table = csv.DictReader(io.StringIO(run("report", "-ocsv", "--price=H100=4").out))
    (row,) = (row for row in table if row["name"] == "cheap")
    assert (row["cost.paid"], row["cost.wasted"], row["unpricedGpuHours"]) == ("", "", "2.0")


def test_a_gpu_with_no_price_has_no_cost_in_text_and_on_the_page(run):
    text = run("report", "--price=H100=4").out
    (row,) = (line.split() for line in text.splitlines() if line.startswith("vision/cheap"))
    assert (row[2], "2.0 GPU-hours that have no price" in text) == ("-", True)
    page = run("report", "-nvision", "-ohtml", "--price=H100=4").out
    row = page.rpartition("<b>cheap</b>")[2].partition("</tr>")[0]
    assert ("Cost of waste" in row, "$" in row, "that have no price" in page) == (True, False, True)


def test_a_price_of_zero_is_a_price_and_one_that_matches_nothing_is_none(run):
    assert parsed(run("report", "-ojson", "--price=0"))["cost"]["wasted"] == 0
    assert parsed(run("report", "-ojson", "--price=B200=9"))["cost"] is None


def test_freed_time_with_no_price_has_no_cost(run):
    result = run("backtest", "-ojson", "--price=H100=4")
    found = findings(result)
    assert (found["vision/cheap"]["costFreed"], found["speech/tune"]["costFreed"] > 0) == (
        None,
        True,
    )
    assert (
        parsed(run("backtest", "-ojson", "-nvision", "--price=H100=4"))["runs"][0]["costFreed"]
        is None
    )


def test_the_restore_rate_is_given_with_what_it_is_a_share_of(run):
    actions = parsed(run("report", "-ojson", full=True))["actions"]
    assert [actions[key] for key in ("taken", "restorable", "restores", "restoreRate")] == [
        6,
        3,
        2,
        0.6667,
    ]
    for flags in ((), ("-ohtml",)):
        assert "2 of the 3 that can be restored (67%)" in run("report", *flags, full=True).out
