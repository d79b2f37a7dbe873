"""Usage and advice from the live operator, and its agreement with `backtest` and `replay`."""

import json
import time
from functools import partial

import pytest
import requests

from benchmarks import accuracy
from gpuwarden.api.terms import WASTE
from gpuwarden.api.times import format_time, parse_time
from gpuwarden.kube.resources import NODES
from gpuwarden.sandbox.loading import load, running_prometheus, series
from gpuwarden.telemetry.recordings.recording import read_recording
from tests.support.manifests import target, workload
from tests.support.outside import needs_recordings

pytestmark = pytest.mark.servers

NAMES = {
    "util": "DCGM_FI_DEV_GPU_UTIL",
    "memory_util": "DCGM_FI_DEV_MEM_COPY_UTIL",
    "memory_mib": "DCGM_FI_DEV_FB_USED",
    "power": "DCGM_FI_DEV_POWER_USAGE",
}


def test_usage_and_advice_reach_status_metrics_and_both_commands(bare_cluster, cli):
    cluster = bare_cluster
    cluster.start_operator("--price", "H100=4", "--currency", "EUR")
    # The sandbox's pods do 4,000 tokens a second.
    model = {"parameters": round(0.2 * 2 * 989e12 / 6 / 4000)}
    job = target("Job", behavior="unfused", gpus=2)
    cluster.run(job, progress={"metric": "train_tokens_total"}, model=model)
    cluster.create(target("Pod", "unwatched", "no-metrics"))
    wanted = {"kernel": 1, "sm": 0.3, "unseen": 0, "costPerHour": 8, "peakMemory": 0.753}
    # A window that holds the job's start also holds its resting clock, so these are waited for.
    ofu = pytest.approx(0.2 * 1755 / 1830, abs=0.002)
    wanted |= {"mfu": pytest.approx(0.2, abs=0.03), "ofu": ofu}
    cluster.wait_status(advice=[{"name": "FewSMsActive"}], usage=wanted)
    ratio = partial(cluster.metric, measure="ofu")
    cluster.wait("the cluster's OFU", lambda: ratio("cluster_utilization_ratio") == ofu)
    place = {"workload": "app", "workload_namespace": cluster.namespace}
    assert ratio("workload_utilization_ratio", **place) == ofu

    explained = cli("explain", "app").out
    for words in ("util     ", "verdict  ", "for 1 EUR", "FewSMsActive: Kernels run 100%"):
        assert words in explained
    fleet = json.loads(cli("status", "-A", "-o", "json").out)
    paid = 32 + 4 + 4 + 4 / 7 + 1 + 2
    assert fleet["cluster"]["gpus"] == pytest.approx(paid, abs=0.01)
    assert fleet["cluster"]["allocation"] == pytest.approx(2 / (paid - 1), abs=0.001)
    assert "(cluster)" in cli("status", "-A").out

    metrics = requests.get(f"http://127.0.0.1:{cluster.box.operator_port}/metrics").text
    values = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if line[0] != "#")

    def seconds(stage, namespace=cluster.namespace):
        return float(
            values[
                f'gpuwarden_gpu_seconds_total{{stage="{stage}",workload_namespace="{namespace}"}}'
            ]
        )

    assert seconds("busy") == pytest.approx(seconds("paid") - seconds("unseen"))
    assert seconds("unseen") > seconds("paid") / 4
    assert seconds("paid", "(unallocated)") > 10 * seconds("paid")
    assert values['gpuwarden_advised_workloads{advice="FewSMsActive"}'] == "1.0"


def test_kubectl_refuses_half_a_model(bare_cluster):
    body = workload(target("Job"), model={"parameters": 7, "layers": 32})
    refusal = bare_cluster.kubectl("apply", "-f", "-", stdin=json.dumps(body)).stderr
    assert "give all of layers, heads, headDimension and sequenceLength" in refusal


def load_ending_at(url, end, namespace, recordings):
    load(
        url,
        [
            series(
                metric,
                {"UUID": f"{name}-{gpu}", "gpu": gpu, "namespace": namespace, "pod": name},
                *zip(*points, strict=True),
            )
            for name, recording in recordings.items()
            for gpu, samples in recording.gpus.items()
            for signal, metric in NAMES.items()
            if (
                points := [
                    (end - recording.duration + at, value)
                    for at, reading in samples
                    if (value := getattr(reading, signal)) is not None
                ]
            )
        ],
    )


@pytest.fixture
def elsewhere(box):
    """A node with no simulated kubelet. Pods on one that does not exist are soon deleted."""
    box.api.create(
        NODES.path(), {"metadata": {"name": "elsewhere"}, "spec": {"unschedulable": True}}
    )
    yield "elsewhere"
    box.api.delete(NODES.path(name="elsewhere"))


@needs_recordings
def test_backtest_replay_and_the_operator_agree_on_every_recording(
    bare_cluster, elsewhere, gpuwarden
):
    cluster, paths = bare_cluster, sorted(accuracy.RECORDINGS.glob("series/*.csv"))
    recordings = {path.stem.replace("_", "."): read_recording(path) for path in paths}
    replayed = {name: accuracy.findings(recording) for name, recording in recordings.items()}
    assert sum(map(len, replayed.values())) >= 5
    with running_prometheus() as url:
        end = int(time.time()) + 15
        load_ending_at(url, end, cluster.namespace, recordings)
        for name, recording in recordings.items():
            pod = target("Pod", name, gpus=len(recording.gpus))
            pod["spec"] |= {"nodeName": elsewhere}
            cluster.create(pod, workload(pod, startupGrace="15m"))
            began = {"phase": "Running", "startTime": format_time(end - recording.duration - 30)}
            cluster.api.patch(cluster.path("Pod", name) + "/status", {"status": began})
        cluster.wait("the recordings to end", lambda: time.time() > end + 31)
        cluster.start_operator("--prometheus-url", url, "--interval", "30s")
        live = {name: cluster.wait_status(name, verdict=...)["verdict"] for name in recordings}
        since = f"{max(recording.duration for recording in recordings.values()) + 600:.0f}s"
        result = gpuwarden("backtest", "--prometheus-url", url, "--since", since, "-o", "json")
    (run,) = json.loads(result.out)["runs"]
    for name, findings in replayed.items():
        tested = [finding for finding in run["findings"] if finding["name"] == name]
        assert [finding["verdict"] for finding in tested] == [
            finding.verdict for finding in findings
        ], name
        for past, filed in zip(tested, findings, strict=True):
            at = parse_time(past["at"]) - (end - recordings[name].duration)
            # A backtest's steps are minutes of the clock, and each end of a spell falls in one.
            assert (at, past["gpus"]) == (pytest.approx(filed.at, abs=120), filed.gpus), name
        standing = [finding.verdict for finding in findings if finding.until is None]
        assert [verdict for verdict in [live[name]] if verdict in WASTE] == standing, name
