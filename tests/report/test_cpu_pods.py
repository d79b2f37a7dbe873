"""`backtest` and `report` on a real Prometheus, for workloads that also have pods without GPUs."""

import json

import numpy as np
import pytest

from gpuwarden.api.times import format_time, parse_time
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus, series

pytestmark = pytest.mark.servers

START, HOURS = int(parse_time("2025-03-03")), 2
TIMES = np.arange(29, HOURS * HOUR, 30)
CPU, TOKENS = "container_cpu_usage_seconds_total", "gpuwarden_job_tokens_total"
# By namespace: the owner of the GPU pod, that of the CPU pod, and what rises in the CPU pod.
WORKLOADS = {
    "ray": (("RayCluster", "a"), ("RayCluster", "a"), CPU),
    "counted": (("RayCluster", "a"), ("RayCluster", "a"), TOKENS),
    "mpi": (("MPIJob", "a"), ("Job", "a-launcher"), CPU),
    "jobset": (("Job", "a-gpu-0"), ("Job", "a-cpu-0"), CPU),
    "rayjob": (("RayCluster", "a-x7k2p"), ("Job", "a"), CPU),
    "volcano": (("Job", "a"), ("Job", "a"), CPU),
    "resting": (("RayCluster", "a"), ("RayCluster", "a"), None),
    "stranger": (("RayCluster", "a"), ("RayCluster", "b"), CPU),
    "ended": (("RayCluster", "a"), ("RayCluster", "a"), CPU),
    "custom": (("Study", "a"), ("Study", "a"), None),
}
JOB_OWNERS = [
    ("mpi", "a-launcher", "MPIJob"),
    ("jobset", "a-gpu-0", "JobSet"),
    ("jobset", "a-cpu-0", "JobSet"),
    ("rayjob", "a", "RayJob"),
]
RESERVATIONS = ("kai-resource-reservation", "runai-reservation")
# A busy CPU makes the wait four times as long, which is more than this history holds.
RECLAIMING = "{idle: {action: Reclaim, after: 30m}, allowDataLoss: true}"
IDLE = [(0, "work"), (0.25, "idle")]


def gpu_pods():
    owners = {namespace: owner for namespace, (owner, _, _) in WORKLOADS.items()}
    owners |= dict.fromkeys(RESERVATIONS, ("<none>", "<none>"))
    for gpu, (namespace, owner) in enumerate(owners.items()):
        yield Pod(namespace, "gpu", owner, "node", [gpu], IDLE, HOURS)


def other_series():
    for namespace, (_, (kind, name), rising) in WORKLOADS.items():
        times = TIMES[(0.5 if namespace == "ended" else HOURS) * HOUR > TIMES]
        pod, at = {"namespace": namespace, "pod": "cpu"}, START + times
        yield series("kube_pod_owner", pod | {"owner_kind": kind, "owner_name": name}, at, 1)
        yield series(CPU, pod | {"container": "main"}, at, times * (2 if rising == CPU else 0.01))
        if rising == TOKENS:
            yield series(TOKENS, pod, at, times * 100)
    for namespace, job, kind in JOB_OWNERS:
        labels = {"namespace": namespace, "job_name": job, "owner_kind": kind, "owner_name": "a"}
        yield series("kube_job_owner", labels, START + TIMES, 1)


@pytest.fixture(scope="module")
def prometheus():
    pods = list(gpu_pods())
    past = Past(START, HOURS, 30, [Node("node", len(pods))], pods)
    with running_prometheus() as url:
        load(url, [*past.series(), *other_series()])
        yield url


@pytest.fixture
def run(prometheus, gpuwarden, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def run(*arguments):
        span = ("--since", format_time(START), "--until", format_time(START + HOURS * HOUR))
        result = gpuwarden(*arguments, "-ojson", "--prometheus-url", prometheus, *span)
        assert (result.code, result.err) == (0, "")
        return json.loads(result.out)

    return run


def test_a_backtest_stops_only_workloads_whose_own_cpu_pods_rest_too(run, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(RECLAIMING)
    findings = run("backtest", "--policy", policy)["runs"][0]["findings"]
    stops = {found["namespace"]: found["actedAt"] for found in findings if found["stopped"]}
    assert stops.keys() == {"resting", "stranger", "ended"}
    assert stops["resting"] == stops["stranger"] < stops["ended"]


def test_a_report_reads_the_counter_of_a_pod_without_gpus(run):
    (row,) = run("report", "-ncounted")["workloads"]
    assert row["gpuHours"]["wasted"] == 0
    assert row["units"] == pytest.approx(100 * HOURS * HOUR, rel=0.03)


@pytest.mark.parametrize("namespace", RESERVATIONS)
def test_a_reservation_pod_holds_its_gpu_and_is_never_judged(run, namespace):
    assert run("backtest", "-n", namespace)["runs"][0]["findings"] == []
    report = run("report", "-n", namespace)
    (row,) = report["workloads"]
    assert (row["name"], row["gpuHours"]["wasted"]) == ("(fractional pods)", 0)
    assert row["gpuHours"]["allocated"] == pytest.approx(HOURS, rel=0.03)
    assert "1 reservation pod(s) of KAI or Run:ai" in " ".join(report["notes"])


def test_a_kind_that_is_not_built_in_is_flagged_and_noted(run):
    backtest = run("backtest", "-ncustom")
    (finding,) = backtest["runs"][0]["findings"]
    assert (finding["kind"], finding["stopped"]) == ("Study", False)
    assert "such as Study custom/a, are of kinds that are not" in " ".join(backtest["notes"])
