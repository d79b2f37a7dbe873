"""A workload's pods without GPUs, such as a Ray head, count towards its verdict."""

import pytest

from tests.support.kinds import SAMPLES, owned_by, pod_of
from tests.support.manifests import built_in_times, target


def add_cpu_pod(cluster, owner, behavior):
    head = target("Pod", "head", behavior, gpus=0)
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    head["metadata"]["ownerReferences"] = [reference]
    cluster.create(head)


@pytest.fixture
def mpi_job(bare_cluster):
    """Its controller is not running, so the test makes the worker and the launcher."""

    def start(worker, launcher, **rules):
        pod = target("Pod", "worker", worker, gpus=2)
        template = {"metadata": {}, "spec": pod["spec"]}
        job = {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "metadata": {"name": "app"}}
        job["spec"] = {"mpiReplicaSpecs": {"Worker": {"replicas": 1, "template": template}}}
        owner = bare_cluster.run(job, **rules)
        add_cpu_pod(bare_cluster, owner, launcher)
        head = bare_cluster.get("Pod", "head")["metadata"]
        pod["metadata"]["ownerReferences"] = head["ownerReferences"]
        bare_cluster.create(pod)

    bare_cluster.install("kubeflow.org/v2beta1", "MPIJob")
    return start


@pytest.mark.both_tiers
def test_a_counter_on_the_launcher_is_read(bare_cluster, mpi_job):
    mpi_job("idle", "cpu-phase", idle="Reclaim", progress={"metric": "train_tokens_total"})
    bare_cluster.start_operator()
    bare_cluster.wait_status(reason="Progressing")
    bare_cluster.wait_for_sweeps()
    assert bare_cluster.status()["last"] is None
    bare_cluster.behave("idle", "head")
    bare_cluster.wait_status(verdict="Idle")


@pytest.mark.parametrize(("worker", "verdict"), [("idle", "Idle"), ("spinning", "Deadlocked")])
@pytest.mark.parametrize("launcher", ["loading", "spinning"])
def test_cpu_pods_that_work_spare_a_job_as_a_busy_host_does(
    live, mpi_job, worker, launcher, verdict
):
    mpi_job(worker, launcher, **built_in_times())
    live.pass_time("40m")
    live.restart_operator("--interval", "30s")
    live.pass_time("35m")
    assert live.told(verdict) == []
    live.wait_status(verdict=verdict)


def create(cluster, kind, owner=None, **rules):
    sample = next(sample for sample in SAMPLES if sample.kind == kind)
    cluster.install(sample.api_version, kind)
    if owner:
        return cluster.create(owned_by(sample.body, owner))[0]
    return cluster.run(sample.body | {"metadata": {"name": "app"}}, **rules)


def ray_job(cluster, head, **rules):
    ray_cluster = create(cluster, "RayCluster", create(cluster, "RayJob", **rules))
    add_cpu_pod(cluster, ray_cluster, head)
    cluster.create(pod_of(ray_cluster, 0, "idle"))


def mpi_job_with_a_launcher_job(cluster, launcher, **rules):
    job = create(cluster, "MPIJob", **rules)
    cluster.create(owned_by(target("Job", "head", launcher, gpus=0), job), pod_of(job, 0, "idle"))


@pytest.mark.parametrize("job", [ray_job, mpi_job_with_a_launcher_job])
@pytest.mark.parametrize(
    ("head", "rules", "is_idle"),
    [
        ("loading", {}, False),
        ("cpu-phase", {"progress": {"metric": "train_tokens_total"}}, False),
        ("idle", {}, True),
    ],
)
def test_a_cpu_pod_counts_through_an_owner_in_between(live, job, head, rules, is_idle):
    job(live, head, **built_in_times(), **rules)
    live.pass_time("40m")
    assert (live.status()["verdict"] == "Idle", live.status()["gpus"]) == (is_idle, 1)


def test_cpu_pods_that_rest_spare_nothing(live, mpi_job):
    mpi_job("idle", "idle", **built_in_times())
    live.pass_time("35m")
    assert (live.status()["verdict"], live.status()["gpus"]) == ("Idle", 2)


def test_another_workloads_cpu_pod_lends_nothing(live):
    live.run(target("Job", behavior="idle"), **built_in_times())
    live.create(target("Deployment", "web", "loading", gpus=0))
    live.pass_time("35m")
    assert live.status()["verdict"] == "Idle"


def test_a_disruption_budget_on_a_cpu_pod_holds_the_stop(cluster, mpi_job):
    mpi_job("idle", "idle", idle="Reclaim")
    cluster.protect("head")
    cluster.wait_status(hold={"reason": "PodDisruptionBudget"})
    cluster.delete("PodDisruptionBudget", "head")
    cluster.wait_status(last={"action": "Reclaim"})


def test_a_reservation_pod_is_never_a_target(bare_cluster):
    cluster = bare_cluster
    cluster.namespace = "kai-resource-reservation"
    cluster.api.create("/api/v1/namespaces", {"metadata": {"name": cluster.namespace}})
    cluster.policy(idle="Reclaim", allowDataLoss=True)
    for name in ("found", "named"):
        pod = target("Pod", name, "idle")
        pod["metadata"]["labels"]["runai-gpu-group"] = name
        cluster.run(pod, idle="Reclaim") if name == "named" else cluster.create(pod)
    cluster.start_operator()
    cluster.pass_time("1m")
    assert [it["status"]["reason"] for it in cluster.workloads()] == ["ReservationPod"]
    assert len(cluster.pods()) == 2


def test_a_tenants_pod_cannot_pass_for_a_reservation_pod(cluster):
    pod = target("Pod", behavior="idle")
    pod["metadata"]["labels"]["runai-gpu-group"] = "g"
    cluster.run(pod, idle="Annotate")
    cluster.wait_status(verdict="Idle")
