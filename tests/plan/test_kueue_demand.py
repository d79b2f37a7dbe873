import json
from unittest.mock import patch

import pytest

from gpuwarden.plan.placement import IdleWorkload
from gpuwarden.plan.queue_demand import QueueDemand
from gpuwarden.plan.quota import QuotaUsage
from gpuwarden.workloads.queues import kueue
from tests.plan.queued_cluster import REFUSED, QueuedCluster
from tests.support.outside import FIELD, needs_field
from tests.support.queues import GPU, KUEUE, flavor, kueue_queue, made, resource_groups

COHORT = {"cohortName": "lab"}


def full_queue(spec=None):
    cluster = QueuedCluster(*kueue_queue("team", 10, spec))
    cluster.admitted("busy", "team", 2, idle=False)
    for name, gpus in (("a", 2), ("b", 2), ("c", 4)):
        cluster.admitted(name, "team", gpus)
    return cluster


@pytest.mark.parametrize(
    ("gpus", "chosen"), [(1, "a"), (2, "a"), (4, "ab"), (6, "ac"), (8, "abc"), (9, "")]
)
def test_the_longest_idle_go_and_only_as_many_as_are_needed(gpus, chosen):
    cluster = full_queue()
    cluster.waiting("w", "team", gpus)
    assert cluster.victims() == list(chosen)


def test_each_queued_job_gets_quota_of_its_own():
    cluster = full_queue()
    for name in "xyz":
        cluster.waiting(name, "team", 1)
    assert cluster.victims() == ["a", "b"]


def refused(**changes):
    return {"status": {"conditions": [REFUSED | changes]}}


@pytest.mark.parametrize(
    ("changes", "is_demand"),
    [
        (refused(reason="WaitingForQuota"), True),
        ({"spec": {"active": False}}, False),
        ({"deletionTimestamp": "2026-01-01T00:00:00Z"}, False),
        ({"status": {"conditions": []}}, False),
        (refused(message="The workload is deactivated"), False),
        (refused(message=f"{REFUSED['message']}. Pending the preemption of 1 workload(s)"), False),
        *(
            (refused(reason=reason), False)
            for reason in ("Misconfigured", "WaitingForPodsReady", "TopologyPlacementFailed")
        ),
        *(
            (refused(reason=reason), False)
            for reason in ("ExceedsMaxQuota", "NoMatchingFlavor", "Suspended", "OnHold")
        ),
        ({"status": {"conditions": [REFUSED, {"type": "Requeued", "status": "False"}]}}, False),
        ({"status": {"conditions": [REFUSED, {"type": "Finished", "status": "True"}]}}, False),
        ({"status": {"admissionChecks": [{"state": "Retry"}]}}, False),
        ({"asks": {"example.org/fpga": 1}}, False),
        ({"asks": {"memory": "101Gi"}}, False),
        ({"where": {"nodeSelector": {"zone": "none"}}}, False),
        ({"pods": 2, "pod_set": {"topologyRequest": {"required": "rack"}}}, False),
        ({"annotations": {"kueue.x-k8s.io/workload-slice-replacement-for": "ml/busy"}}, False),
    ],
)
def test_only_a_job_that_quota_alone_keeps_waiting_is_demand(changes, is_demand):
    cluster = full_queue()
    cluster.waiting("w", "team", 1, **changes)
    assert cluster.victims() == ["a"] * is_demand


@needs_field
def test_of_a_real_kueues_workloads_only_the_one_that_waits_is_demand():
    holder, waiter, deactivated = json.loads((FIELD / "kueue-workloads.json").read_text())
    for workload, chosen in ((holder, []), (waiter, ["a"]), (deactivated, [])):
        cluster = full_queue()
        cluster.add(workload, namespace="ml")
        assert cluster.victims() == chosen


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"stopPolicy": "Hold"}},
        {"status": {"conditions": [{"type": "Active", "status": "False"}]}},
    ],
)
def test_a_stopped_queue_has_no_demand(which, change):
    cluster, queue = full_queue(), kueue_queue("team", 10)[which]
    cluster.waiting("w", "team", 2)
    cluster.add(queue | change | {"spec": queue["spec"] | change.get("spec", {})})
    assert cluster.victims() == []


@pytest.mark.parametrize(("strategy", "chosen"), [("BestEffortFIFO", ["a"]), ("StrictFIFO", [])])
def test_in_a_strict_queue_nothing_goes_for_a_job_behind_one_that_cannot_start(strategy, chosen):
    cluster = full_queue({"queueingStrategy": strategy})
    cluster.waiting("small", "team", 2)
    cluster.waiting("urgent", "team", 10, spec={"priority": 1})
    assert cluster.victims() == chosen


@pytest.mark.parametrize(
    ("own_spec", "own", "other", "chosen"),
    [
        (None, {}, {}, []),
        (COHORT, {}, {}, ["a"]),
        (COHORT, {"borrowingLimit": 2}, {}, ["a"]),
        (COHORT, {"borrowingLimit": 1}, {}, []),
        (COHORT, {}, {"lendingLimit": 1}, []),
        (COHORT, {}, {"lendingLimit": 2}, ["a"]),
    ],
)
def test_another_queues_job_goes_only_within_the_cohorts_limits(own_spec, own, other, chosen):
    queues = *kueue_queue("own", 2, own_spec, **own), *kueue_queue("other", 4, COHORT, **other)
    cluster = QueuedCluster(*queues)
    cluster.admitted("busy", "own", 2, idle=False)
    cluster.admitted("a", "other", 2)
    cluster.admitted("b", "other", 2)
    cluster.waiting("w", "own", 2)
    assert cluster.victims() == chosen


def test_a_job_whose_quota_would_not_be_lent_is_neither_stopped_nor_named():
    queues = *kueue_queue("own", 2, COHORT), *kueue_queue("other", 2, COHORT, lendingLimit=0)
    cluster = QueuedCluster(*queues)
    cluster.admitted("oldest", "other", 2)
    cluster.admitted("newer", "own", 2)
    cluster.waiting("w", "own", 2)
    assert cluster.victims() == ["newer"]
    idle = [IdleWorkload(name, 0, [], [], name) for name in cluster.idle]
    ((_, named),) = QueueDemand(cluster.store.snapshot().queues, idle).idle_holders(3)
    assert [(holder.name, gpus) for holder, gpus in named] == [("newer", 2)]


@pytest.mark.parametrize(
    ("left", "chosen"),
    [
        ({}, ["a"]),
        ({"resourceGroups": resource_groups(0, borrowingLimit=1)}, []),
        ({"parentName": "left"}, []),
    ],
)
def test_quota_passes_through_a_tree_of_cohorts(left, chosen):
    cluster = QueuedCluster(
        made(KUEUE, "Cohort", "top", {"resourceGroups": resource_groups(2)}),
        made(KUEUE, "Cohort", "left", {"parentName": "top"} | left),
        made(KUEUE, "Cohort", "right", {"parentName": "top"}),
        *kueue_queue("own", 0, {"cohortName": "left"}),
        *kueue_queue("other", 0, {"cohortName": "right"}),
    )
    cluster.admitted("a", "other", 2)
    cluster.waiting("w", "own", 2)
    assert cluster.victims() == chosen


@pytest.mark.parametrize(
    ("where", "taints", "chosen"),
    [
        ({}, [], ["on-t4"]),
        ({"nodeSelector": {"model": "h100"}}, [], ["on-h100"]),
        ({}, [{"key": "spot", "effect": "NoSchedule"}], ["on-h100"]),
    ],
)
def test_only_a_flavor_that_the_job_can_use_counts(where, taints, chosen):
    cluster = QueuedCluster(*kueue_queue("team", 2, flavors=("h100", "t4")))
    for model in ("t4", "h100"):
        cluster.node(model, 8, model=model)
        cluster.add(flavor(model, nodeLabels={"model": model}, nodeTaints=taints * (model == "t4")))
        cluster.admitted(f"on-{model}", "team", 2, node=model, on=model)
    cluster.waiting("w", "team", 2, where=where)
    assert cluster.victims() == chosen


@pytest.mark.parametrize(
    ("gpus", "cpu", "chosen"), [(2, 2, ["small"]), (2, 8, ["large"]), (2, 11, []), (1, 8, [])]
)
def test_cpu_quota_must_fit_too_and_is_no_reason_alone(gpus, cpu, chosen):
    cluster = QueuedCluster(*kueue_queue("team", 6, cpu=20))
    cluster.admitted("busy", "team", 1, cpu=10, idle=False)
    cluster.admitted("small", "team", 2, cpu=2)
    cluster.admitted("large", "team", 2, cpu=8)
    cluster.waiting("w", "team", gpus, cpu=cpu)
    assert cluster.victims() == chosen


@pytest.mark.parametrize(
    ("changes", "leaving"),
    [
        ({}, {"stopped"}),
        ({"spec": {"active": False}}, ()),
        ({"status": {"conditions": [{"type": "Evicted", "status": "True"}]}}, ()),
        ({"status": {"admission": None}}, ()),
        ({"ownerReferences": [{"kind": "Pod", "uid": "gone"}]}, ()),
    ],
)
def test_quota_that_is_being_freed_is_not_won_a_second_time(changes, leaving):
    cluster = QueuedCluster(*kueue_queue("team", 4))
    cluster.admitted("stopped", "team", 2, idle=False, **changes)
    cluster.admitted("a", "team", 2)
    cluster.waiting("w", "team", 2)
    assert cluster.victims(leaving) == []
    cluster.waiting("second", "team", 2)
    assert cluster.victims(leaving) == ["a"]


def test_a_job_that_can_start_with_fewer_pods_asks_only_for_those():
    cluster = full_queue()
    cluster.waiting("w", "team", 2, pods=4, pod_set={"minCount": 1})
    assert cluster.victims() == ["a"]


def test_the_quota_of_a_job_that_goes_for_a_pending_pod_counts_as_free():
    cluster = QueuedCluster(*kueue_queue("team", 6), gpus=4)
    cluster.node("n2", 2)
    cluster.node("n3", 2)
    cluster.admitted("older", "team", 2, node="n2")
    cluster.admitted("a", "team", 4)
    cluster.pod("pending", {GPU: 4}, node=None)
    cluster.waiting("w", "team", 2)
    assert cluster.victims() == ["a"]


@pytest.mark.parametrize(("pods", "chosen"), [(1, ["beside-free"]), (2, [])])
def test_the_jobs_pods_must_all_fit_on_nodes(pods, chosen):
    cluster = QueuedCluster(*kueue_queue("team", 12 + 4 * (pods - 1)), gpus=8)
    cluster.node("n2", 8)
    cluster.pod("busy", {GPU: 4})
    cluster.admitted("beside-busy", "team", 4)
    cluster.admitted("beside-free", "team", 4, node="n2")
    cluster.waiting("w", "team", 8, pods=pods)
    assert cluster.victims() == chosen


@pytest.mark.parametrize(("reserved", "chosen"), [(10, ["a"]), (12, [])])
def test_a_shard_stops_nothing_in_a_queue_whose_holders_it_cannot_all_see(reserved, chosen):
    cluster, (queue, _) = full_queue(), kueue_queue("team", 10)
    status = [{"name": "h100", "resources": [{"name": GPU, "total": reserved}]}]
    cluster.add(queue | {"status": {"flavorsReservation": status}})
    cluster.waiting("w", "team", 2)
    assert cluster.victims() == ["a"]
    cluster.store.restrict(frozenset(["ml"]))
    assert cluster.victims() == chosen


def test_queues_give_no_demand_while_one_of_their_kinds_cannot_be_listed():
    cluster = full_queue()
    cluster.waiting("w", "team", 2)
    cluster.store.unavailable = {kueue.COHORTS[0]: "forbidden"}
    assert cluster.victims() == []


def test_ten_times_the_queue_takes_ten_times_the_work():
    def work_for(size):
        cluster = QueuedCluster(*kueue_queue("team", size, cpu=10**6), gpus=0)
        for number in range(size):
            cluster.node(f"host-{number}", 1)
            cluster.admitted(f"idle-{number}", "team", 1, node=f"host-{number}")
            cluster.waiting(f"too-large-{number}", "team", size + 1 + number)
            cluster.waiting(f"fits-{number}", "team", 1)
        with patch.object(QuotaUsage, "_add", autospec=True, side_effect=QuotaUsage._add) as added:
            assert len(cluster.victims()) == size
        return added.call_count

    assert work_for(100) <= 11 * work_for(10)
