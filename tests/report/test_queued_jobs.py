"""Jobs that waited without pods, by their schedulers' series in a real Prometheus."""

import json

import numpy as np
import pytest

from gpuwarden.api.times import format_time, parse_time
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus, series

pytestmark = pytest.mark.servers

START, HOURS = int(parse_time("2025-03-03")), 3
# It waits half an hour for a node.
POD = Pod("ml", "train-x2k4z", ("Job", "train"), "a", [0, 1], [(1, "work")], 3, 0.5)
TEAM, GPUS = {"cluster_queue": "team"}, "kueue_cluster_queue_resource_pending"
LOCAL = "kueue_local_queue_pending_workloads"
# Each holds for the second hour, and is zero before and after.
GAUGES = [
    ("kueue_pending_workloads", TEAM | {"status": "inadmissible", "replica_role": "leader"}, 2),
    ("kueue_pending_workloads", TEAM | {"status": "inadmissible", "replica_role": "follower"}, 2),
    ("kueue_pending_workloads", TEAM | {"status": "active"}, 1),
    ("kueue_pending_workloads", {"cluster_queue": "empty", "status": "active"}, 0),
    (GPUS, TEAM | {"resource": "nvidia.com/gpu"}, 8),
    (GPUS, TEAM | {"resource": "nvidia.com/mig-1g.10gb"}, 7),
    (GPUS, TEAM | {"resource": "cpu"}, 64),
    (LOCAL, {"name": "main", "namespace": "kueue-system", "exported_namespace": "ml"}, 2),
    (LOCAL, {"name": "other", "namespace": "ml", "exported_namespace": "web"}, 1),
    ("volcano_queue_pod_group_pending_count", {"queue_name": "default"}, 5),
]


@pytest.fixture(scope="module")
def url():
    times = np.arange(START + 15, START + HOURS * HOUR, 30, dtype=float)
    second_hour = ((times - START) // HOUR == 1).astype(float)
    gauges = [series(name, labels, times, value * second_hour) for name, labels, value in GAUGES]
    with running_prometheus() as running:
        load(running, [*gauges, *Past(START, HOURS, 30, [Node("a", gpus=2)], [POD]).series()])
        yield running


@pytest.fixture
def report(gpuwarden, url):
    def run(*flags):
        period = ("--since", format_time(START), "--until", format_time(START + HOURS * HOUR))
        result = gpuwarden("report", "--prometheus-url", url, *period, "-o", "json", *flags)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run


def near(value):
    return pytest.approx(value, rel=0.03)


def test_the_clusters_queue_time_includes_jobs_whose_gpus_are_known(report):
    found = report()
    assert found["queues"] == [
        {"scheduler": "Kueue", "name": "team", "jobHours": near(3), "gpuHours": near(9)},
        {"scheduler": "Volcano", "name": "default", "jobHours": near(5), "gpuHours": None},
    ]
    assert found["queue"]["gpuHours"] == near(10)
    assert found["namespaces"][0]["queue"]["gpuHours"] == near(1)
    assert "Volcano's queues" in found["notes"][-1]


def test_one_namespace_gets_only_its_own_queues(report):
    found = report("-n", "ml")
    assert found["queues"] == [
        {"scheduler": "Kueue", "name": "main", "jobHours": near(2), "gpuHours": None}
    ]
    assert found["queue"]["gpuHours"] == near(1)
