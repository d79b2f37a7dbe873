"""No one object stalls the sweeps, and at rest they ask for next to nothing."""

import pytest

from gpuwarden.api.names import VERDICT_ANNOTATION
from gpuwarden.controller.observe.backfill import Backfill
from gpuwarden.kube.resources import PODS
from tests.memory.clock import NeverAnswered
from tests.memory.other_controllers import KUEUE_WORKLOADS, QUEUE, Kueue
from tests.support.kinds import SAMPLES, pod_of
from tests.support.manifests import built_in_times, target


def requests_at_rest(cluster, duration="15s"):
    """Apart from the refreshes of status, and the lists that follow gaps."""
    cluster.pass_time("5s")
    cluster.requests.clear()
    cluster.pass_time(duration)
    return [request for request in cluster.requests if request.part != "status"]


def test_a_kubelet_that_never_gives_its_logs_holds_up_no_sweep_and_no_action(cluster):
    def hang(request, send):
        if request.part == "log":
            raise NeverAnswered
        return send()

    cluster.intercept = hang
    cluster.run(target("Job", behavior="idle"), idle="Reclaim")
    saved = cluster.wait_status(phase="Reclaimed")["last"]["evidence"]
    assert "did not answer" in "".join(cluster.get("ConfigMap", saved)["data"].values())


def test_workloads_that_a_disruption_budget_holds_cost_no_requests(cluster):
    for name in ("first", "second"):
        cluster.protect(name)
        cluster.run(target("Job", name, "idle"), idle="Reclaim")
        cluster.wait_status(name, hold={"reason": "PodDisruptionBudget"})
    assert requests_at_rest(cluster) == []


def test_an_action_that_is_refused_is_not_tried_in_every_sweep(cluster):
    cluster.refuse(422, lambda request: "dryRun" in request.query)
    cluster.run(target("Job", behavior="idle"), idle="Reclaim")
    cluster.wait_status(hold={"reason": "ActionFailed"})
    assert len([r for r in requests_at_rest(cluster, "40s") if "dryRun" in r.query]) <= 2
    cluster.refuse(422, lambda request: False)
    cluster.wait_status(phase="Reclaimed")


@pytest.mark.both_tiers_in_matrix
@pytest.mark.parametrize("ended", [0, 1])
def test_the_pods_of_an_unknown_owner_are_annotated_once_though_one_has_ended(cluster, ended):
    cluster.policy(idle={})
    cluster.install("example.org/v1", "Experiment")
    (owner,) = cluster.create(
        {"kind": "Experiment", "apiVersion": "example.org/v1", "metadata": {"name": "app"}}
    )
    cluster.create(*(pod_of(owner, n, "done" if n == ended else "idle") for n in range(2)))
    running = f"app-{1 - ended}"
    cluster.wait("the warning", lambda: VERDICT_ANNOTATION in cluster.annotations("Pod", running))
    before = cluster.get("Pod", running)
    cluster.wait_for_sweeps()
    assert cluster.get("Pod", running) == before
    assert [r for r in getattr(cluster, "requests", ()) if r.name == running][1:] == []


def test_completed_siblings_add_nothing_to_what_is_read(bare_cluster):
    cluster = bare_cluster
    (job,) = cluster.create(target("Job", behavior="idle", completions=500))
    cluster.settle()
    cluster.controllers.clear()
    for number in range(300):
        pod = pod_of(job, f"done-{number}", "done")
        cluster.server.create(
            PODS, cluster.namespace, pod | {"spec": pod["spec"] | {"nodeName": "elsewhere"}}
        )
        cluster.server.patch(
            PODS,
            cluster.namespace,
            pod["metadata"]["name"],
            {"status": {"phase": "Succeeded"}},
            part="status",
        )
    cluster.clock.sleep(3600)
    cluster.policy(**built_in_times(idle={}))
    cluster.start_operator("--interval", "30s")
    cluster.wait_status(cluster.discovered(), verdict="Idle")
    assert max(gpus for _, _, gpus in cluster.prometheus.reads) == 1


def test_of_two_versions_of_a_kind_only_the_newer_is_asked_for(bare_cluster):
    cluster = bare_cluster
    Kueue(cluster)
    older = "kueue.x-k8s.io/v1beta1"
    cluster.server.served[older, "workloads"] = type(KUEUE_WORKLOADS)(
        older, "Workload", "workloads"
    )
    cluster.refuse(500, lambda request: request.resource.api_version == older)
    cluster.start_operator()
    job = target("Job", behavior="idle")
    job["metadata"]["labels"] = QUEUE
    cluster.run(job, idle="Reclaim")
    cluster.wait_status(phase="Reclaimed")


def test_an_optional_kind_that_cannot_be_listed_holds_only_what_depends_on_it(bare_cluster):
    cluster = bare_cluster
    Kueue(cluster)
    (job_set,) = (sample for sample in SAMPLES if sample.kind == "JobSet")
    cluster.install(job_set.api_version, job_set.kind)
    cluster.start_operator()
    for name in ("stopped", "queued"):
        job = target("Job", name, "idle")
        job["metadata"]["labels"] = QUEUE
        cluster.run(job, idle="Reclaim" if name == "stopped" else "Annotate")
    cluster.wait_status("stopped", phase="Reclaimed")

    cluster.refuse(500, lambda request: request.resource.kind in ("Workload", "JobSet"))
    cluster.restart_operator()
    cluster.patch("GPUWorkload", {"spec": {"idle": {"action": "Reclaim"}}}, "queued")
    cluster.run(job_set.body)
    cluster.run(target("Job", behavior="idle"), idle="Reclaim")
    cluster.wait_status(phase="Reclaimed")
    cluster.wait_status("queued", hold={"reason": "APIUnavailable"})
    cluster.wait_status("jobset", verdict="Unknown", reason="APIUnavailable")
    assert cluster.status("stopped")["last"]["outcome"] == "Done"

    cluster.refuse(500, lambda request: False)
    cluster.wait_status("queued", phase="Reclaimed")


def test_a_standby_outlives_an_error_that_nobody_foresaw(bare_cluster, caplog):
    cluster = bare_cluster
    for name in ("operator", "standby"):
        cluster.start_operator("--leader-elect", name=name)
    cluster.prometheus.failure = lambda: {}["surprise"]
    cluster.pass_time("3s")
    cluster.prometheus.failure = lambda: None
    caplog.clear()
    cluster.kill_operator()
    cluster.run(target("Job", behavior="idle"), idle="Reclaim")
    cluster.wait_status(phase="Reclaimed")


def test_an_action_that_waits_for_the_history_of_others_is_held_in_plain_sight(live, monkeypatch):
    live.run(target("Job", behavior="idle"), **built_in_times(idle="Reclaim"))
    others = [target("Job", f"other-{number}") for number in range(5)]
    live.create(*others)
    live.wait_status(phase="Warned")
    live.pass_time("9m")
    monkeypatch.setattr(Backfill, "_has_time", lambda _: False)
    live.policy(**built_in_times())
    live.wait_status(hold={"reason": "AwaitingHistory"})
    assert live.metric("awaiting_history_workloads") == 5
    monkeypatch.undo()
    live.wait_status(phase="Reclaimed")
    assert live.metric("awaiting_history_workloads") == 0
