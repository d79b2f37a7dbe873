"""Every action is listed for 14 days, with some of its evidence, whatever becomes of its job."""

import csv
import io
import json

import pytest

from gpuwarden.kube.client import ApiError
from gpuwarden.kube.resources import ACTIONS
from tests.memory.operator import Killed
from tests.support.manifests import built_in_times, target


def actions(cli, *flags):
    return json.loads(cli("history", *flags, "-o", "json").out)["actions"]


def records(cluster):
    return list(cluster.api.items(ACTIONS.path(cluster.namespace)))


def reclaimed(cluster, name="app", **more):
    cluster.run(target("Job", name, "idle", **more), idle="Reclaim")
    cluster.wait_status(name, phase="Reclaimed")


@pytest.mark.both_tiers
def test_a_job_that_has_been_deleted_is_listed_with_its_evidence(cluster, cli):
    cluster.policy(idle="Reclaim")
    cluster.create(target("Job", behavior="idle", gpus=2))
    cluster.wait_status(cluster.discovered(), phase="Reclaimed")
    cluster.delete("Job")
    cluster.wait("its end", lambda: any("endedAt" in it["spec"] for it in records(cluster)))
    (action,) = actions(cli)
    wanted = {"target": "Job/app", "action": "Reclaim", "verdict": "Idle", "reason": "NoActivity"}
    wanted |= {"gpus": 2, "policy": "policy", "outcome": "Done", "restoredAt": None}
    assert wanted.items() <= action.items()
    assert [gpu["state"] for gpu in action["evidence"]["gpus"]] == ["quiet", "quiet"]
    assert action["evidence"]["logs"][0]["text"].endswith(": idle\n")
    assert ": idle" in cli("history", "job/app").out


@pytest.mark.parametrize("end", ["restore", "delete"])
def test_gpu_time_counts_as_freed_until_a_restore_or_the_jobs_deletion(live, cli, end):
    reclaimed(live, gpus=4, after_restart="working")
    live.pass_time("1h")
    assert actions(cli)[0]["gpuHoursFreed"] == pytest.approx(4, abs=0.1)
    cli("restore", "app") if end == "restore" else live.delete("Job")
    live.pass_time("2h")
    (action,) = actions(cli)
    assert action["gpuHoursFreed"] == pytest.approx(4, abs=0.1)
    assert (action["restoredAt"] is not None) == (end == "restore")


def test_an_evicted_pod_and_a_restart_are_listed(cluster, cli):
    cluster.policy(idle="Reclaim", deadlocked="Restart", allowDataLoss=True)
    gang = target("Job", "gang", "spinning", pods=2, after_restart="working")
    cluster.create(target("Pod", behavior="idle"), gang)
    cluster.pass_time("1m")
    found = {(it["target"], it["action"], it["outcome"]) for it in actions(cli)}
    assert found == {("Pod/app", "Reclaim", "Done"), ("Job/gang", "Restart", "Done")}
    text = cli("history").out
    assert "kept" in next(line for line in text.splitlines() if "Job/gang" in line).split()
    assert "kept" not in next(line for line in text.splitlines() if "Pod/app" in line).split()
    assert "frees none" in text


@pytest.mark.parametrize("fault", [Killed(), ApiError(503, "down"), ApiError(403, "quota")])
@pytest.mark.parametrize("is_kept", [False, True])
def test_a_failed_write_of_the_record_loses_no_action_and_lists_none_twice(
    cluster, cli, fault, is_kept
):
    faults = [fault]

    def fail_once(request, send):
        if request.resource == ACTIONS and request.is_write and faults:
            if is_kept:
                send()
            raise faults.pop()
        return send()

    cluster.intercept = fail_once
    reclaimed(cluster)
    cluster.pass_time("1m")
    (action,) = actions(cli)
    assert (action["outcome"], action["reason"], faults) == ("Done", "NoActivity", [])
    assert action["evidence"]["gpus"]


def test_a_record_goes_after_14_days_and_costs_no_write_until_then(bare_cluster, cli):
    cluster = bare_cluster
    cluster.start_operator()
    reclaimed(cluster)
    cluster.restart_operator()
    cluster.requests.clear()
    for days, count in ((13.9, 1), (0.2, 0), (1, 0)):
        cluster.clock.sleep(days * 86400)
        cluster.pass_time("5s")
        assert len(actions(cli, "--since", "30d")) == len(records(cluster)) == count
    verbs = [request.verb for request in cluster.requests if request.resource == ACTIONS]
    assert verbs == ["list", "delete"]


@pytest.mark.parametrize("line", ["x", "\x01", "\N{SNOWMAN}", "\N{ROCKET}"])
def test_a_record_stays_under_10_kib_whatever_its_job_is_like(cluster, line):
    cluster.server.log_of = lambda pod: line * 100_000
    reclaimed(cluster, "j" * 52, pods=16, gpus=2)
    (record,) = records(cluster)
    assert len(record["spec"]["evidence"]["logs"]) == 2
    assert len(json.dumps(record)) < 10 * 1024


def test_since_and_a_name_narrow_the_list(live, cli):
    reclaimed(live, "early")
    live.pass_time("2h")
    reclaimed(live, "late")
    for flags, wanted in (
        ((), ["Job/early", "Job/late"]),
        (("-A", "--since", "1h"), ["Job/late"]),
        (("early",), ["Job/early"]),
        (("jobs/late",), ["Job/late"]),
        (("deploy/late",), []),
    ):
        assert [action["target"] for action in actions(cli, *flags)] == wanted


def test_the_names_that_status_and_the_evidence_show_find_it_too(cluster, cli):
    cluster.policy(idle="Reclaim")
    cluster.create(target("Job", behavior="idle"))
    (pod,) = (pod["metadata"]["name"] for pod in cluster.wait_running(1).values())
    cluster.wait_status(cluster.discovered(), phase="Reclaimed")
    assert len(actions(cli, cluster.discovered())) == 1
    cluster.delete("Job")
    cluster.pass_time("5s")
    assert len(actions(cli, f"pod/{pod}")) == 1
    assert "gpuwarden history" in cli("explain", "job/app").err


@pytest.mark.parametrize("command", ["history", "restore"])
def test_a_mistyped_namespace_gives_no_all_clear(bare_cluster, cli, command):
    result = cli(command, "--since", "1h", "-n", "mll")
    assert (result.code, "no namespace mll" in result.err) == (1, True)


def test_names_and_logs_stay_text(cluster, cli):
    cluster.server.log_of = lambda pod: "\x1b[2J[bold]done[/bold]"
    reclaimed(cluster)
    path = ACTIONS.path(cluster.namespace, records(cluster)[0]["metadata"]["name"])
    cluster.kill_operator()
    cluster.api.patch(path, {"spec": {"policy": "=1+1"}})
    (row,) = csv.DictReader(io.StringIO(cli("history", "-o", "csv").out))
    assert (row["target"], row["policy"], row["restoredAt"]) == ("Job/app", "'=1+1", "")
    text = cli("history", "app").out
    assert ("\x1b" in text, "[bold]done[/bold]" in text) == (False, True)


def test_a_policys_dry_run_changes_nothing_and_takes_no_budget_and_its_end_brings_a_notice(
    bare_cluster, cli
):
    cluster = bare_cluster
    cluster.start_operator("--interval", "30s", "--budget", "1", "--budget-window", "10h")
    trial = {"matchLabels": {"trial": "yes"}}
    cluster.policy(**built_in_times(idle="Reclaim"), dryRun=True, workloadSelector=trial)
    job = target("Job", "tried", "idle")
    job["metadata"]["labels"] = trial["matchLabels"]
    (before,) = cluster.create(job)
    name = cluster.discovered("tried")
    cluster.wait_status(name, hold={"reason": "DryRun"})
    assert cluster.get("Job", "tried")["metadata"].get("annotations") is None
    assert cluster.get("Job", "tried")["spec"] == before["spec"]
    reclaimed(cluster, "real")
    assert [it["outcome"] for it in actions(cli)] == ["DryRun", "Done"]
    cluster.restart_operator("--interval", "30s")
    cluster.api.patch("/apis/gpuwarden.io/v1alpha1/gpupolicies/policy", {"spec": {"dryRun": None}})
    cluster.pass_time("9m")
    assert not cluster.is_suspended("tried")
    cluster.wait_status(name, phase="Reclaimed")


@pytest.mark.parametrize(
    ("since", "words"), [("yesterday", "not a duration such as 12h"), ("2999-01-01", "future")]
)
def test_a_bad_time_is_refused(bare_cluster, cli, since, words):
    result = cli("history", "--since", since)
    assert (result.code, words in result.err) == (2, True)


def test_a_tenant_is_told_to_name_their_own_namespace(bare_cluster, cli, as_tenant):
    with as_tenant():
        assert "of your own with -n" in cli("history", "-A").err
        assert cli("history").code == 0
