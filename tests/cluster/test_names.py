"""What NAME may be in explain, snooze and restore, and what a user without a right is told."""

import json

import pytest

from gpuwarden.api.names import SNOOZE_ANNOTATION
from gpuwarden.kube import client
from tests.memory.client import MemoryClient
from tests.support import manifests
from tests.support.kinds import SAMPLES, owned_by, pod_of
from tests.support.manifests import target

SAMPLE = {sample.kind: sample for sample in SAMPLES}


def explained(cli, name):
    result = cli("explain", name, "-o", "json")
    assert result.code == 0, result.err
    return json.loads(result.out)["name"]


def first_pod(cluster, name):
    return next(iter(cluster.wait_running(1, name).values()))["metadata"]["name"]


@pytest.mark.parametrize("kind", ["Job", "Deployment", "StatefulSet"])
def test_a_targets_bare_name_and_its_pod_find_the_gpuworkload(cluster, cli, kind):
    cluster.policy()
    cluster.create(target(kind, "sft"))
    workload, pod = cluster.discovered("sft"), first_pod(cluster, "sft")
    assert [explained(cli, name) for name in ("sft", f"pod/{pod}", pod)] == [workload] * 3


def test_a_gpuworkloads_own_name_wins_over_a_targets(bare_cluster, cli):
    job, other = target("Job", "sft"), target("Job", "other")
    bare_cluster.create(manifests.workload(job, "watcher"), manifests.workload(other, "sft"))
    assert (explained(cli, "sft"), explained(cli, "job/sft")) == ("sft", "watcher")
    assert cli("explain", "gpuw/other").code == 1


@pytest.mark.parametrize("command", ["explain", "snooze", "restore"])
def test_an_ambiguous_bare_name_lists_choices_that_work(bare_cluster, cli, command):
    volcano = SAMPLE["Job"].body | {"metadata": {"name": "sft"}}
    targets = {"a": target("Job", "sft"), "b": target("Deployment", "sft"), "c": volcano}
    bare_cluster.create(*(manifests.workload(body, name) for name, body in targets.items()))
    result = cli(command, "sft")
    choices = result.err.strip().rpartition(": ")[2].split(", ")
    assert (result.code, [explained(cli, choice) for choice in choices]) == (2, ["a", "b", "c"])


def test_a_snooze_by_pod_goes_on_the_top_owner(cluster, cli):
    cluster.policy()
    cluster.create(target("Deployment", "chat"))
    workload, pod = cluster.discovered("chat"), first_pod(cluster, "chat")
    assert cli("snooze", f"pod/{pod}").out.startswith("Deployment/chat is snoozed until")
    assert SNOOZE_ANNOTATION in cluster.annotations("Deployment", "chat")
    assert SNOOZE_ANNOTATION in cluster.annotations("GPUWorkload", workload)
    assert SNOOZE_ANNOTATION not in cluster.annotations("Pod", pod)


@pytest.mark.parametrize("form", ["sft", "pod/{pod}"])
def test_a_reclaimed_job_is_restored_by_its_name_or_the_pod_that_has_gone(cluster, cli, form):
    cluster.policy(idle="Reclaim")
    cluster.create(target("Job", "sft", "idle"))
    workload, pod = cluster.discovered("sft"), first_pod(cluster, "sft")
    cluster.wait_status(workload, phase="Reclaimed")
    assert cluster.get("Pod", pod) is None
    assert cli("restore", form.format(pod=pod)).out.startswith("Restored Job/sft")


def test_an_owner_in_the_middle_leads_to_the_top(bare_cluster, cli):
    notebook = SAMPLE["Notebook"]
    bare_cluster.install(notebook.api_version, notebook.kind)
    top = bare_cluster.run(notebook.body)
    bare_cluster.create(owned_by(target("StatefulSet", "middle"), top))
    pod = first_pod(bare_cluster, "middle")
    assert {explained(cli, "sts/middle"), explained(cli, f"pod/{pod}")} == {"notebook"}
    assert "Notebook/notebook" in cli("restore", f"pod/{pod}").out


def test_a_pod_of_an_unknown_kind_is_snoozed_through_its_gpuworkload(cluster, cli):
    cluster.install("example.org/v1", "Experiment")
    head = {"apiVersion": "example.org/v1", "kind": "Experiment"}
    (owner,) = cluster.create(head | {"metadata": {"name": "trial"}})
    cluster.create(pod_of(owner, 0, "working"))
    assert "no GPUWorkload" in cli("snooze", "pod/trial-0").err
    cluster.policy()
    workload = cluster.discovered("trial")
    assert (explained(cli, "trial"), cli("snooze", "pod/trial-0").code) == (workload, 0)
    assert SNOOZE_ANNOTATION in cluster.annotations("GPUWorkload", workload)


def test_a_snooze_by_pod_does_not_redeploy_a_serverless_model(bare_cluster, cli):
    service = SAMPLE["InferenceService"]
    bare_cluster.install(service.api_version, service.kind)
    bare_cluster.run(service.body)
    head = {"apiVersion": "serving.knative.dev/v1", "kind": "Revision"}
    revision = head | {"metadata": {"name": "revision", "uid": "revision"}}
    label = {"serving.kserve.io/inferenceservice": service.name}
    bare_cluster.create(pod_of(revision, 0, "working", label))
    assert cli("snooze", "pod/revision-0").code == 0
    assert SNOOZE_ANNOTATION in bare_cluster.annotations("GPUWorkload", service.name)
    assert bare_cluster.annotations(service.kind, service.name) == {}


def test_an_unwatched_pod_is_reported_with_its_owner(bare_cluster, cli):
    bare_cluster.create(target("Job", "sft"))
    result = cli("explain", f"pod/{first_pod(bare_cluster, 'sft')}")
    assert (result.code, "watches Job/sft" in result.err) == (1, True)


@pytest.mark.parametrize("command", ["explain", "snooze", "restore", "diagnose"])
@pytest.mark.parametrize("name", ["job/finetnue", "finetun", "deployment/finetune"])
def test_a_mistyped_name_gets_the_nearest_as_a_suggestion(bare_cluster, cli, command, name):
    jobs = {"a": target("Job", "finetune"), "b": target("Job", "chatbot")}
    bare_cluster.create(*(manifests.workload(body, name) for name, body in jobs.items()))
    result = cli(command, name)
    assert (result.code, "Did you mean job/finetune?" in result.err) == (1, True)
    assert "Did you mean" not in cli(command, "job/unlike").err


@pytest.fixture
def as_tenant(bare_cluster, gpuwarden, monkeypatch):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]

    api = MemoryClient(bare_cluster.server, bare_cluster.namespace, rules)
    monkeypatch.setattr(client, "connect", lambda *_: api)
    return gpuwarden


@pytest.mark.parametrize(
    ("arguments", "lack", "whom"),
    [
        (("explain", "sft"), "cannot list gpuworkloads", "namespace test-memory"),
        (("snooze", "job/sft"), "cannot get jobs", "namespace test-memory"),
        (("restore", "job/sft"), "cannot get jobs", "namespace test-memory"),
        (("status", "-A"), "cannot list gpuworkloads", "the cluster"),
    ],
)
def test_a_tenant_is_told_what_they_lack_and_whom_to_ask(as_tenant, arguments, lack, whom):
    result = as_tenant(*arguments)
    assert (result.code, lack in result.err) == (1, True)
    assert f"Ask an administrator of {whom}" in result.err
    assert not any(word in result.err for word in ("doctor", "operator"))


def test_the_operators_own_refusal_points_at_doctor(as_tenant):
    with pytest.raises(client.ApiError, match="`gpuwarden doctor` lists what the operator lacks"):
        client.connect_as_operator(None, None, None).get("/api/v1/pods")
