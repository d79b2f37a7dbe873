"""GPUWorkload as kubectl users meet it."""

import json
from pathlib import Path

import pytest

from tests.support.manifests import target, workload

pytestmark = pytest.mark.servers

ROOT = Path(__file__).parents[2]
JOB = target("Job")


def apply(cluster, body):
    return cluster.kubectl("apply", "-f", "-", stdin=json.dumps(body))


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (
            {"notice": "10 minutes"},
            'spec.notice: Invalid value: "string": must be a duration such as',
        ),
        ({"idle": {"after": "30"}}, "must be a duration such as 90s, 30m"),
        ({"idle": {"after": "0s"}}, "above zero"),
        ({"idle": {"after": "-5m"}}, "must be a duration"),
        ({"idle": {"action": "Kill"}}, 'supported values: "Ignore", "Annotate", "Reclaim"'),
        ({"starved": {"action": "Reclaim"}}, 'supported values: "Ignore", "Annotate", "Rescale"'),
        ({"targetRef": None}, "spec.targetRef is required: name a Job, Deployment"),
        ({"progress": {"metric": "rate(x[1m])"}}, "spec.progress.metric"),
        ({"idel": {}}, 'unknown field "spec.idel"'),
    ],
)
def test_kubectl_refuses_bad_input_and_says_what_is_allowed(bare_cluster, spec, words):
    body = workload(JOB)
    body["spec"] |= spec
    result = apply(bare_cluster, body)
    assert result.returncode == 1
    assert words in result.stderr


def test_a_workload_with_no_spec_is_refused(bare_cluster):
    body = {key: value for key, value in workload(JOB).items() if key != "spec"}
    assert "spec.targetRef is required" in apply(bare_cluster, body).stderr


def test_the_target_cannot_change_and_nothing_is_defaulted(bare_cluster):
    body = workload(JOB, idle={"after": "1d12h"})
    assert apply(bare_cluster, body).returncode == 0
    assert bare_cluster.get("GPUWorkload")["spec"] == body["spec"]
    body["spec"]["targetRef"]["name"] = "other"
    assert "targetRef cannot change" in apply(bare_cluster, body).stderr


def test_a_target_that_cannot_be_judged_gets_a_condition_and_stops_no_other(cluster):
    def pointing(name, /, **reference):
        body = workload(JOB, name)
        body["spec"]["targetRef"] |= reference
        return body

    cluster.run(target("Deployment", "server"))
    (pod,) = cluster.wait_running(1, "server").values()
    cluster.run(target("Job", "cpu-only", gpus=0))
    cluster.create(
        JOB,
        workload(JOB),
        pointing("copy"),
        pointing("missing", name="nothing"),
        pointing("unheard-of", apiVersion="example.org/v1"),
        pointing("child", apiVersion="v1", kind="Pod", name=pod["metadata"]["name"]),
        workload(JOB, "endless", notice="999999d"),
    )
    for name, reason, words in (
        ("missing", "TargetNotFound", "Job/nothing was not found"),
        ("unheard-of", "UnsupportedKind", "supported kinds are: job, deployment"),
        ("child", "NotTopOwner", "belongs to Deployment/server"),
        ("copy", "DuplicateTarget", "The older GPUWorkload app"),
        ("cpu-only", "NoGPUs", "asks for no nvidia.com/gpu"),
        ("endless", "InvalidSpec", "notice: '999999d' is longer"),
    ):
        condition = {"status": "False", "reason": reason, "observedGeneration": 1}
        status = cluster.wait_status(name, verdict="Unknown", TargetResolved=condition)
        assert words in status["TargetResolved"]["message"]
    cluster.wait_status(verdict="Working", TargetResolved={"status": "True"})
    cluster.create(target("Job", "nothing"))
    cluster.wait_status("missing", verdict="Working")


def test_every_verdict_is_reached_from_simulated_nodes(cluster):
    mig = {"node": "gpu-mig", "gpus": 0, "limits": {"nvidia.com/mig-1g.10gb": 1}}
    expected = {
        "Idle/NoActivity": [
            target("Job", "exported-pod", "idle"),
            target("Job", "new-names", "idle", node="gpu-new"),
            target("Job", "old-names", "idle", node="gpu-old"),
            target("Job", "idle-slice", "idle", **mig),
        ],
        "Working/Active": [target("Job", "busy-slice", **mig)],
        "Unknown/SharedGPU": [target("Job", "sharer", "spinning", node="gpu-shared")],
        "Idle/CrashLooping": [target("Deployment", "crashing", "crash-looping")],
        "Idle/NeverStarted": [target("Job", "no-image", "never-starts")],
        "Idle/PartialGang": [target("Job", "gang", "idle", pods=2, gpus=2, node="gpu-old")],
        "Deadlocked/KernelStuck": [target("Deployment", "vllm", "hung-server")],
        "Waiting/PendingForGPUs": [target("Job", "huge", gpus=99)],
        "Stopped/NoPods": [target("Job", "paused", suspend=True)],
        "Finished/Ended": [target("Job", "over", "done")],
    }
    for target_name in (entry for targets in expected.values() for entry in targets):
        cluster.run(target_name, idle={}, deadlocked={})
    for outcome, targets in expected.items():
        verdict, reason = outcome.split("/")
        for entry in targets:
            cluster.wait_status(entry["metadata"]["name"], verdict=verdict, reason=reason)


def test_an_empty_status_says_why_nothing_is_watched(bare_cluster, cli):
    assert "no GPUPolicy" in cli("status", "-A").out
    bare_cluster.policy()
    assert "gpuwarden doctor" in cli("status", "-A").out
    assert "Try -A" in cli("status").out


def test_explain_says_why_a_pod_does_not_run(cluster, cli):
    def explained(name):
        return cli("explain", f"job/{name}").out.partition("Pods that are not running")[2]

    cluster.run(target("Job", "fine", "working"))
    cluster.run(target("Job", "image", "never-starts"))
    cluster.run(target("Job", "crash", "crash-looping"))
    cluster.run(target("Job", "large", "working", gpus=99))
    cluster.wait("an image's failure", lambda: "ImagePullBackOff" in explained("image"))
    cluster.wait("a crash", lambda: "CrashLoopBackOff" in explained("crash"))
    cluster.wait("the scheduler's reason", lambda: "Unschedulable" in explained("large"))
    cluster.wait_status("fine", verdict="Working")
    assert explained("fine") == ""


def test_kubectl_status_and_explain_show_the_same_facts(cluster, cli):
    assert "No GPUWorkloads" in cli("status").out
    gang = target("Job", behavior="spinning | idle | spinning", pods=3)
    cluster.run(gang, deadlocked="Restart", notice="1h")
    status = cluster.wait_status(phase="Warned")

    heading, row = (line.split() for line in cluster.kubectl("get", "gpuw").stdout.splitlines())
    assert heading == [
        "NAME",
        "VERDICT",
        "REASON",
        "PHASE",
        "GPUS",
        "TARGET",
        "SINCE",
        "NEXT",
        "AGE",
    ]
    assert row[:6] == ["app", "Deadlocked", "OddRanks", "Warned", "3", "Job/app"]
    assert "Restart in" in cli("status", "-A").out
    (listed,) = json.loads(cli("status", "-o", "json").out)["workloads"]
    assert listed == json.loads(cli("explain", "job/app", "-o", "json").out)
    assert (listed["name"], listed["pendingAction"]) == ("app", status["pendingAction"])
    assert {"field": "notice", "value": "1h", "source": "Workload"} in listed["rules"]
    assert {"field": "idle.after", "value": "30m", "source": "BuiltIn"} in listed["rules"]
    explained = cli("explain", "app").out
    assert "Suspect: rank 1" in explained
    assert sum(line.lstrip().startswith("*") for line in explained.splitlines()) == 1
    assert "unless it goes back to work or is snoozed" in explained


@pytest.mark.parametrize(("gpus", "words"), [(0, "asks for no GPU"), (1, "a GPUPolicy matches")])
def test_explain_says_why_a_job_is_not_watched(bare_cluster, cli, gpus, words):
    bare_cluster.create(target("Job", gpus=gpus))
    assert words in cli("explain", "job/app").err


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (("explain", "nothing"), 1, "no GPUWorkload in namespace"),
        (("explain", "job/nothing"), 1, "Job/nothing, which does not exist."),
        (("restore", "job/nothing"), 1, "Job/nothing was not found"),
        (("restore", "cronjob/x"), 2, "only the runs of a CronJob"),
        (("restore", "daemonset/x"), 2, "is not a supported kind"),
        (("explain", "job/"), 2, "is not a name"),
        (("snooze", "app", "--for", "long"), 2, "--for: 'long' is not a duration"),
        (("status", "--context", "other"), 2, "no usable cluster"),
        (("run", "--prometheus-url", "prom:9090"), 2, "--prometheus-url must look like"),
    ],
)
def test_commands_name_the_cause_of_a_failure(cli, arguments, code, words):
    result = cli(*arguments)
    assert (result.code, words in result.err) == (code, True), result.err


def test_cluster_flags_may_come_before_the_command(bare_cluster, gpuwarden):
    bare_cluster.create(workload(JOB))
    where = ("-n", bare_cluster.namespace, "--kubeconfig", bare_cluster.box.kubeconfig)
    assert "Is `gpuwarden run` running?" in gpuwarden(*where, "explain", "app").out


@pytest.fixture
def _no_shared_gpus(box):
    """An example names no node, and a busy pod on a shared GPU cannot be judged."""
    path = "/api/v1/nodes/gpu-shared"
    box.api.patch(path, {"spec": {"unschedulable": True}})
    yield
    box.api.patch(path, {"spec": {"unschedulable": None}})


@pytest.mark.usefixtures("_no_shared_gpus")
@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name
)
def test_every_example_applies_and_is_judged(cluster, example):
    result = cluster.kubectl("create", "-f", example)
    assert result.returncode == 0, result.stderr
    if "kind: GPUPolicy" in example.read_text():
        label = {"metadata": {"labels": {"team": "research"}}}
        cluster.api.patch(f"/api/v1/namespaces/{cluster.namespace}", label)
        cluster.create(JOB)
    (created,) = cluster.wait("a GPUWorkload", cluster.workloads)
    name = created["metadata"]["name"]
    cluster.wait_status(
        name, TargetResolved={"status": "True"}, TelemetryAvailable={"status": "True"}
    )
