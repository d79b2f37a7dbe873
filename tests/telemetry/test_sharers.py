"""Pods on one GPU, and pods that can reach GPUs which are not theirs, through a real Prometheus."""

from dataclasses import replace

import pytest

from gpuwarden.workloads.pods import read_pod
from tests.support.manifests import target
from tests.support.simulation import START
from tests.telemetry.test_series import BUSY, EXPORTER, IDLE, Bench

pytestmark = pytest.mark.servers

UTIL = "DCGM_FI_DEV_GPU_UTIL"


@pytest.fixture
def bench(prometheus_url):
    return Bench(prometheus_url)


def by_dcgm(bench, pod, util):
    bench.scrape_gpu(BUSY | {UTIL: util}, pod, vgpu=pod.name[-1])


def by_hami(bench, pod, util, metric="hami_container_device_utilization_ratio"):
    own = {f"exported_{label}": value for label, value in bench.of(pod).items()}
    labels = EXPORTER | own | {"device_uuid": bench.gpu["UUID"]}
    bench.scrape({metric: util}, labels)


def by_old_hami(bench, pod, util, metric="Device_utilization_desc_of_container"):
    own = {"podnamespace": pod.namespace, "podname": pod.name, "deviceuuid": bench.gpu["UUID"]}
    bench.scrape({metric: util}, EXPORTER | own)


def by_probe(bench, pod, util, has_process=True):
    own = {"pod_namespace": pod.namespace, "pod_name": pod.name}
    own |= {"uuid": bench.gpu["UUID"]} if has_process else {}
    bench.scrape({"gpuwarden_probe_pod_gpu_utilization_percent": util}, EXPORTER | own)


SOURCES = [by_dcgm, by_hami, by_old_hami, by_probe]


def reasons(bench, *pods, beside=()):
    return [bench.judge(pod, *pods, *beside).reason for pod in pods]


def two_on_a_busy_gpu(bench):
    bench.scrape(BUSY, bench.gpu | EXPORTER)
    return bench.new_pod("rests-0"), bench.new_pod("works-1")


@pytest.mark.parametrize("measure", SOURCES)
def test_of_two_pods_on_a_busy_gpu_one_is_idle_and_one_works(bench, measure):
    rests, works = two_on_a_busy_gpu(bench)
    measure(bench, rests, 0), measure(bench, works, 80)
    assert reasons(bench, rests, works) == ["NoActivity", "Active"]


@pytest.mark.parametrize("measure", SOURCES)
@pytest.mark.parametrize("credited", [0, 3])
def test_shares_that_do_not_account_for_the_work_are_not_believed(bench, measure, credited):
    first, second = two_on_a_busy_gpu(bench)
    measure(bench, first, 0), measure(bench, second, credited)
    assert reasons(bench, first, second) == ["SharedGPU"] * 2


def test_a_neighbour_that_works_in_bursts_does_not_hide_an_idle_pod(bench):
    def bursts(busy, idle):
        return lambda at: busy if at % 300 < 200 else idle

    device = {name: bursts(BUSY[name], IDLE[name]) for name in IDLE if not callable(IDLE[name])}
    bench.scrape(IDLE | device, bench.gpu | EXPORTER)
    rests, works = bench.new_pod("rests-0"), bench.new_pod("works-1")
    by_hami(bench, rests, 0), by_hami(bench, works, bursts(90, 0))
    assert reasons(bench, rests, works) == ["NoActivity", "Active"]


@pytest.mark.parametrize(
    ("measure", "metric"),
    [
        (by_hami, "hami_container_last_kernel_elapsed_seconds"),
        (by_old_hami, "Device_last_kernel_of_container"),
    ],
)
@pytest.mark.parametrize(("ago", "reason"), [(5, "Active"), (9000, "NoActivity")])
def test_a_recent_kernel_is_work_although_hami_reads_zero(bench, measure, metric, ago, reason):
    light, works = two_on_a_busy_gpu(bench)
    measure(bench, light, 0), measure(bench, works, 80), measure(bench, light, ago, metric)
    assert reasons(bench, light, works) == [reason, "Active"]


def read(bench, name, body, namespace=None):
    facts = {"name": name, "uid": f"uid-{name}", "namespace": namespace or bench.namespace}
    body["metadata"] |= facts | {"creationTimestamp": "2001-09-09T00:00:00Z"}
    body["spec"]["nodeName"] = "n1"
    return replace(read_pod(body), started=START)


def fraction(bench, name, group="g", asks=("gpu-fraction", "0.5")):
    body = target("Pod", gpus=0)
    body["metadata"] |= {"labels": {"runai-gpu-group": group}, "annotations": dict([asks])}
    return read(bench, name, body)


def reservation(bench, metrics):
    body = target("Pod")
    body["metadata"]["labels"] = {"runai-gpu-group": "g"}
    pod = read(bench, bench.namespace, body, "kai-resource-reservation")
    bench.scrape(metrics, bench.gpu | {"namespace": pod.namespace, "pod": pod.name})
    return [pod]


@pytest.mark.parametrize(
    ("metrics", "count", "reason"),
    [(IDLE, 2, "NoActivity"), (BUSY, 1, "Active"), (BUSY, 2, "SharedGPU")],
)
def test_a_reserved_gpu_belongs_to_the_fractions_of_its_group(bench, metrics, count, reason):
    pods = [fraction(bench, "a"), fraction(bench, "b", asks=("gpu-memory", "2000"))][:count]
    found = reasons(bench, *pods, fraction(bench, "c", "other"), beside=reservation(bench, metrics))
    assert found == [reason] * count + ["MetricsMissing"]


def test_the_probe_tells_fractions_apart_also_where_one_has_no_process(bench):
    rests, works = fraction(bench, "a"), fraction(bench, "b")
    by_probe(bench, rests, 0, has_process=False), by_probe(bench, works, 90)
    assert reasons(bench, rests, works, beside=reservation(bench, BUSY)) == ["NoActivity", "Active"]


PRIVILEGED = {"securityContext": {"privileged": True}}


@pytest.mark.parametrize(
    ("container", "own_mib", "free", "host", "is_held"),
    [
        (PRIVILEGED, 0, BUSY, "n1", True),
        ({"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}, 0, BUSY, "n1", True),
        ({}, 0, BUSY, "n1", False),
        (PRIVILEGED, 9000, BUSY, "n1", False),
        (PRIVILEGED, 0, IDLE, "n1", False),
        (PRIVILEGED, 0, BUSY, "n2", False),
    ],
)
def test_a_pod_that_may_be_using_an_unallocated_gpu_is_held(
    bench, container, own_mib, free, host, is_held
):
    body = target("Pod")
    body["spec"]["containers"][0] |= container
    pod = read(bench, "train-0", body)
    bench.scrape_gpu(IDLE | {"DCGM_FI_DEV_FB_USED": own_mib}, Hostname=f"n1-{bench.namespace}")
    other = {"gpu": "1", "UUID": f"GPU-{bench.namespace}", "Hostname": f"{host}-{bench.namespace}"}
    bench.scrape(free, other)
    judgement = bench.judge(pod)
    assert judgement.verdict == "Idle"
    assert (judgement.doubt and judgement.doubt.reason) == ("MayUseOtherGPU" if is_held else None)
