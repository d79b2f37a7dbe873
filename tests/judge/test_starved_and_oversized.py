from dataclasses import replace

import pytest

from gpuwarden.api.times import format_time
from gpuwarden.workloads.pods import read_pod
from tests.support.simulation import CALM, DISK, NETWORK, QUIET, START, WORK, Run

BURSTS = [WORK, QUIET, QUIET, QUIET]
MIDDLING = replace(WORK, util=35)
THROTTLED = replace(CALM, throttled=0.7)


@pytest.mark.parametrize(
    ("host", "reason"),
    [
        (None, "CauseUnknown"),
        (THROTTLED, "CPUThrottled"),
        (replace(CALM, cpu_of_limit=0.97), "CPUAtLimit"),
        (DISK, "DiskWait"),
        (NETWORK, "NetworkWait"),
    ],
)
def test_bursts_between_long_waits_are_starved_with_a_cause(host, reason):
    run = Run(gpus=2)
    assert run.play(14, BURSTS, host=host).verdict == "Working"
    judgement = run.play(3, BURSTS, host=host)
    assert (judgement.verdict, judgement.reason) == ("Starved", reason)
    assert judgement.short_of_cpu == reason.startswith("CPU")


def test_the_nodes_traffic_explains_no_starvation_but_still_puts_off_a_stop():
    container = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec = {"hostNetwork": True, "nodeName": "n1", "containers": [container]}
    metadata = {"name": "a", "namespace": "b", "uid": "c", "creationTimestamp": format_time(START)}
    run = Run()
    run.pods = [read_pod({"metadata": metadata, "spec": spec, "status": {"phase": "Running"}})]
    assert run.play(20, BURSTS, host=NETWORK).reason == "CauseUnknown"
    assert run.play(110, QUIET, host=NETWORK).verdict != "Idle"
    assert run.play(15, QUIET, host=NETWORK).verdict == "Idle"


def test_starved_ends_when_the_job_is_fed():
    run = Run()
    assert run.play(20, BURSTS).verdict == "Starved"
    assert run.play(10, WORK).verdict == "Working"


def test_bursts_many_minutes_apart_are_starved_and_never_idle():
    run = Run()
    assert run.play(90, [WORK] + [QUIET] * 32).verdict == "Starved"
    assert "Idle" not in run.verdicts


@pytest.mark.parametrize("host", [None, CALM, NETWORK])
@pytest.mark.parametrize("util", [5, 32])
def test_low_util_alone_is_not_starvation(host, util):
    run = Run()
    run.play(120, replace(WORK, util=util), host=host)
    assert run.verdicts == {"Working"}


def test_a_mild_dip_is_starved_with_cpu_evidence():
    assert Run().play(16, MIDDLING, host=THROTTLED).reason == "CPUThrottled"


def test_throttling_that_costs_no_gpu_time_is_not_starvation():
    assert Run().play(60, WORK, host=THROTTLED).verdict == "Working"


def test_a_long_start_one_long_pause_and_going_idle_are_not_starvation():
    run = Run()
    run.play(14, QUIET), run.play(3, WORK), run.play(12, QUIET), run.play(9, WORK)
    run.play(40, QUIET)
    assert "Starved" not in run.verdicts


def test_gpus_that_take_turns_are_not_starved():
    run = Run(gpus=4)
    run.play(90, *(BURSTS[turn:] + BURSTS[:turn] for turn in range(4)))
    assert run.verdicts == {"Working"}


@pytest.mark.parametrize("kind", ["Serving", "Interactive"])
def test_servers_and_notebooks_are_starved_only_of_cpu(kind):
    run = Run(**{"class": kind})
    assert run.play(60, BURSTS).verdict == "Working"
    assert run.play(16, BURSTS, host=THROTTLED).verdict == "Starved"


def test_eight_gpus_asked_and_two_used():
    run = Run(gpus=8)
    assert run.play(59, WORK, WORK, QUIET).verdict == "Working"
    judgement = run.play(120, WORK, WORK, QUIET)
    assert (judgement.verdict, judgement.reason) == ("Oversized", "UnusedGPUs")
    assert "Ask for 2 GPUs." in judgement.message
    assert [gpu for _, gpu in run.suspects] == list("234567")
    assert not judgement.surplus_pods
    assert run.verdicts == {"Working", "Oversized"}


@pytest.mark.parametrize(("kind", "surplus"), [("Serving", {"uid-1"}), ("Batch", set())])
def test_only_a_server_gives_up_a_pod_that_has_worked(kind, surplus):
    run = Run(pods=2, **{"class": kind})
    run.play(5, WORK)
    judgement = run.play(61, WORK, QUIET)
    assert (judgement.reason, judgement.surplus_pods) == ("IdleReplicas", surplus)


def test_a_batch_pod_that_never_worked_is_surplus():
    assert Run(pods=2).play(61, WORK, QUIET).surplus_pods == {"uid-1"}


def test_a_pod_that_was_out_of_sight_may_have_worked():
    run = Run(pods=2)
    run.play(1, WORK, QUIET), run.play(10, WORK, None)
    judgement = run.play(61, WORK, QUIET)
    assert (judgement.verdict, judgement.surplus_pods) == ("Oversized", set())


def test_a_replica_used_now_and_then_is_not_surplus():
    run = Run(pods=2, **{"class": "Serving"})
    run.play(240, WORK, [WORK] + [QUIET] * 200)
    assert "Oversized" not in run.verdicts


def test_the_first_gpu_to_wake_does_not_make_the_others_surplus():
    run = Run(pods=4, **{"class": "Serving"})
    run.play(1, WORK), run.play(180, QUIET)
    assert run.play(10, WORK, QUIET).verdict == "Working"


def test_an_ignored_rule_does_not_hide_another():
    run = Run(gpus=2, oversized={"action": "Ignore"})
    assert run.play(90, BURSTS, QUIET).verdict == "Starved"


def test_a_missed_scrape_does_not_change_which_pods_are_surplus():
    run = Run(pods=2)
    run.play(61, WORK, QUIET)
    assert run.play(0.5, None).surplus_pods == {"uid-1"}
