"""Forty minutes of series as real exporters label them, through a real store to a verdict."""

import uuid
from dataclasses import replace

import pytest

from gpuwarden.api.pods import GpuContainer, GpuPod
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.verdicts import judge
from gpuwarden.sandbox import loading
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.attribution import PodIndex
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.scope import Scope
from gpuwarden.telemetry.stored_names import StoredNames
from tests.memory.clock import ManualClock
from tests.support.proxy import proxy_to
from tests.support.simulation import START, STEP, rules
from tests.support.stores import wait_until_searchable

pytestmark = pytest.mark.servers

END = START + 40 * 60
TIMES = range(START + 4, END, 15)

ACTIVITY = {"Working": (97, 40, 480), "Idle": (0, 0, 120), "Deadlocked": (100, 0, 130)}


def energy(at):
    return (at - START + 1e6) * 120


def up_to_4_8(util, memory_util, watts):
    return {
        "DCGM_FI_DEV_GPU_UTIL": util,
        "DCGM_FI_DEV_MEM_COPY_UTIL": memory_util,
        "DCGM_FI_DEV_FB_USED": 9000,
        "DCGM_FI_DEV_POWER_USAGE": watts,
        "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": lambda at: energy(at) * 1000,
    }


def from_4_9(util, memory_util, watts):
    return {
        "DCGM_FI_DEV_GPU_UTIL_RATIO": util / 100,
        "DCGM_FI_DEV_MEMORY_UTIL_RATIO": memory_util / 100,
        "DCGM_FI_DEV_FB_USED_BYTES": 9000 * 2**20,
        "DCGM_FI_DEV_BOARD_POWER_WATTS": watts,
        "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL": energy,
    }


def ratio_in_percent(util, memory_util, watts):
    return up_to_4_8(util, memory_util, watts) | {
        "DCGM_FI_DEV_GPU_UTIL": None,
        "DCGM_FI_DEV_GPU_UTIL_RATIO": util,
    }


def version_1(util, memory_util, watts):
    return {
        "dcgm_gpu_utilization": util,
        "dcgm_mem_copy_utilization": memory_util,
        "dcgm_fb_used": 9000,
        "dcgm_power_usage": watts,
    }


def profiling(util, memory_util, _watts):
    return {
        "DCGM_FI_PROF_GR_ENGINE_ACTIVE": util / 100,
        "DCGM_FI_PROF_DRAM_ACTIVE": memory_util / 100,
        "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": memory_util / 100,
    }


def profiling_from_4_9(util, memory_util, _watts):
    return {
        "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO": util / 100,
        "DCGM_FI_PROF_DRAM_UTIL_RATIO": memory_util / 100,
    }


IDLE, BUSY, HUNG = (up_to_4_8(*ACTIVITY[name]) for name in ("Idle", "Working", "Deadlocked"))


class Bench:
    """One GPU, in a namespace that no other test uses."""

    def __init__(self, url):
        self.url, self.labels = url, []
        self.namespace = uuid.uuid4().hex
        self.gpu = {"gpu": "0", "UUID": f"GPU-{uuid.uuid4()}", "device": "nvidia0"}
        self.gpu["modelName"] = "NVIDIA H100 80GB HBM3"
        self.pod = self.new_pod("train-0")

    def new_pod(self, name, **facts):
        facts = {"started": START, "containers": (GpuContainer("main", 2, 2),), **facts}
        return GpuPod(name, f"uid-{name}", 1, namespace=self.namespace, node="n1", **facts)

    def of(self, pod=None):
        return {"container": "main", "namespace": self.namespace, "pod": (pod or self.pod).name}

    def scrape(self, metrics, labels, times=TIMES):
        loading.write(
            self.url,
            [
                (name, labels, [(at, value(at) if callable(value) else value) for at in times])
                for name, value in metrics.items()
                if value is not None
            ],
        )

    def scrape_gpu(self, metrics, pod=None, times=TIMES, **more):
        self.scrape(metrics, self.gpu | self.of(pod) | more, times)

    def judge(self, *pods, **fields):
        wait_until_searchable(self.url, END)
        pods = pods or (self.pod,)
        timeline = Timeline(rules(**fields), STEP)
        own = {timeline.rules.progress_metric} - {None}
        for step in LiveTelemetry(Prometheus(self.url, Access(30, labels=self.labels)), STEP).steps(
            START, END, pods, own
        ):
            timeline.observe(step, pods[:1])
        return judge(timeline, pods[:1])


@pytest.fixture(params=["prometheus", "victoria_metrics"])
def bench(request):
    return Bench(request.getfixturevalue(f"{request.param}_url"))


@pytest.mark.parametrize("verdict", ACTIVITY)
@pytest.mark.parametrize(
    "names", [up_to_4_8, from_4_9, ratio_in_percent, version_1, profiling, profiling_from_4_9]
)
def test_every_generation_of_names_gives_the_same_verdict(bench, names, verdict):
    bench.scrape_gpu(names(*ACTIVITY[verdict]))
    judgement = bench.judge()
    assert judgement.verdict == verdict
    (gpu,) = judgement.evidence()
    assert (gpu.util_percent, gpu.memory_activity_percent) == ACTIVITY[verdict][:2]
    assert gpu.memory_used_mib in (9000, None)


EXPORTER = {"container": "exporter", "namespace": "monitoring", "pod": "dcgm-x1", "job": "dcgm"}
SHAPES = {
    "plain": lambda b: b.gpu | b.of() | {"Hostname": "n1", "DCGM_FI_DRIVER_VERSION": "550.1"},
    "exported": lambda b: b.gpu | EXPORTER | {f"exported_{k}": v for k, v in b.of().items()},
    "exported-pod-only": lambda b: b.gpu | b.of() | {"pod": "dcgm-x1", "exported_pod": "train-0"},
    "1.x": lambda b: (
        EXPORTER
        | {"gpu": "0", "uuid": b.gpu["UUID"], "pod_name": "train-0", "pod_namespace": b.namespace}
    ),
    "exported-namespace-only": lambda b: (
        b.gpu | b.of() | {"namespace": "monitoring", "exported_namespace": b.namespace}
    ),
    "opentelemetry": lambda b: (
        b.gpu | {"k8s_namespace_name": b.namespace, "k8s_pod_name": b.pod.name}
    ),
    "gke": lambda b: b.gpu | b.of() | {"hostname": "n1", "pod_uid": ""},
    "pod-uid": lambda b: b.gpu | b.of() | {"pod_uid": b.pod.uid},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_label_shape_finds_the_workload(bench, shape):
    bench.scrape(IDLE, SHAPES[shape](bench))
    assert bench.judge().verdict == "Idle"


def test_a_name_is_read_from_when_it_first_appears_and_an_absent_one_never(prometheus_url):
    bench, decoder = Bench(prometheus_url), "dcgm_dec_utilization"
    bench.labels = [f"namespace={bench.namespace}"]
    bench.scrape_gpu(IDLE)
    bench.scrape_gpu({decoder: 30}, times=TIMES[100:102])
    runs = (range(at, at + 20 * STEP, STEP) for at in range(START, END, 20 * STEP))
    with proxy_to(prometheus_url) as proxy:
        live = LiveTelemetry(Prometheus(proxy.url, Access(30, labels=bench.labels)), STEP)
        steps = list(live.read(runs, PodIndex([bench.pod]), (), Scope.cluster([bench.pod])))
    gpus = (gpu for step in steps for gpu in step.sample_of(bench.pod.uid).gpus.values())
    assert [gpu.codec for gpu in gpus if gpu.codec] == [30, 30]
    read = " ".join(asked["query"] for asked in proxy.queries if "step" in asked)
    assert (decoder in read, "dcgm_enc_utilization" in read) == (True, False)


def test_a_range_is_searched_for_names_once_and_again_when_samples_may_have_come(prometheus_url):
    bench, clock, times = Bench(prometheus_url), ManualClock(), range(START, END, STEP)
    access = Access(30, labels=[f"namespace={bench.namespace}"])
    bench.scrape_gpu(IDLE)
    stored = StoredNames(Prometheus(prometheus_url, access), clock)
    assert stored.during(times) >= IDLE.keys()
    bench.scrape_gpu({"dcgm_dec_utilization": 30})
    assert "dcgm_dec_utilization" not in stored.during(times[10:20])
    clock.sleep(10)
    assert "dcgm_dec_utilization" in stored.during(times[10:20])


def test_a_free_gpu_is_not_given_to_any_pod(bench):
    bench.scrape(IDLE, bench.gpu | EXPORTER)
    bench.scrape(IDLE, bench.gpu | {"Hostname": "dcgm-x1", "node": "n1", "instance": "dcgm:9400"})
    assert bench.judge().reason == "MetricsMissing"


def test_an_exporter_that_holds_a_gpu_is_not_judged_by_its_workloads(bench):
    exporter = bench.new_pod("dcgm-x1")
    bench.scrape_gpu(IDLE, exporter, exported_pod="train-0", exported_namespace=bench.namespace)
    assert bench.judge(exporter, bench.pod).verdict == "Unknown"


def test_a_namesake_in_another_namespace_is_another_pod(bench):
    bench.scrape_gpu(IDLE, namespace=f"other-{bench.namespace}")
    assert bench.judge().verdict == "Unknown"


def test_samples_older_than_the_pod_are_ignored(bench):
    bench.scrape_gpu(IDLE)
    assert bench.judge(bench.new_pod("train-0", started=END - 600)).verdict == "Starting"


def test_samples_with_another_pod_uid_are_ignored(bench):
    bench.scrape_gpu(IDLE, pod_uid="its-predecessor")
    assert bench.judge().verdict == "Unknown"


def test_duplicates_are_neither_summed_nor_counted_as_more_gpus(bench):
    for replica in "ab":
        bench.scrape_gpu(HUNG | {"DCGM_FI_DEV_MEM_COPY_UTIL": 1}, prometheus_replica=replica)
    judgement = bench.judge()
    assert (judgement.verdict, len(judgement.evidence())) == ("Deadlocked", 1)


def test_a_duplicate_that_shows_work_wins(bench):
    bench.scrape_gpu(IDLE, instance="a")
    bench.scrape_gpu(from_4_9(*ACTIVITY["Working"]), instance="b")
    assert bench.judge().verdict == "Working"


def test_an_exporter_restart_does_not_break_the_spell(bench):
    bench.scrape_gpu(IDLE, times=TIMES[:70], instance="a")
    bench.scrape_gpu(IDLE, times=TIMES[74:], instance="b")
    assert bench.judge().verdict == "Idle"


@pytest.mark.parametrize("every", [20, 30, 60])
def test_slower_scrapes_need_no_setting(bench, every):
    bench.scrape_gpu(IDLE, times=range(START + 4, END, every))
    assert bench.judge().verdict == "Idle"


def test_a_gap_is_not_filled_with_the_last_value(bench):
    bench.scrape_gpu(IDLE, times=TIMES[:-30])
    assert bench.judge().reason == "MetricsMissing"


@pytest.mark.parametrize("blank", [0x7FFFFFF2, 2**47 + 2, 0x7FFFFFFFFFFFFFF2, float("nan"), -1])
def test_a_sentinel_is_neither_work_nor_zero(bench, blank):
    bench.scrape_gpu(IDLE | {"DCGM_FI_DEV_GPU_UTIL": blank})
    assert bench.judge().reason == "MetricsIncomplete"
    bench.scrape_gpu(IDLE | {"DCGM_FI_PROF_DRAM_ACTIVE": blank}, instance="sound")
    assert bench.judge().verdict == "Idle"


@pytest.mark.parametrize("metrics", [IDLE, HUNG])
def test_old_values_served_again_are_frozen(bench, metrics):
    bench.scrape_gpu(metrics | {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": 5e9})
    assert bench.judge().reason == "MetricsFrozen"


@pytest.mark.parametrize("memory_util", [40, None])
def test_profiling_fields_stuck_at_zero_do_not_hide_work(bench, memory_util):
    busy = up_to_4_8(100, memory_util, 150)
    bench.scrape_gpu(busy | profiling(0, 0, 0))
    assert bench.judge().verdict == "Working"


def test_with_profiling_alone_power_casts_doubt(bench):
    bench.scrape_gpu(profiling(0, 0, 0) | {"DCGM_FI_DEV_POWER_USAGE": 480})
    assert bench.judge().reason == "MetricsContradictory"


@pytest.mark.parametrize("board_util", [0, None])
def test_each_mig_slice_is_judged_by_its_own_engine(bench, board_util):
    board = up_to_4_8(board_util, board_util, lambda at: 300 + at % 60)
    pods = {verdict: bench.new_pod(verdict.lower()) for verdict in ACTIVITY}
    for instance, (verdict, pod) in enumerate(pods.items()):
        bench.scrape_gpu(board | profiling(*ACTIVITY[verdict]), pod, GPU_I_ID=str(instance))
    assert {verdict: bench.judge(pod).verdict for verdict, pod in pods.items()} == {
        verdict: verdict for verdict in ACTIVITY
    }


@pytest.mark.parametrize(("watts", "reason"), [(121, "NoActivity"), (150, "MetricsContradictory")])
def test_the_boards_power_checks_a_slice_that_reads_zero(bench, watts, reason):
    board = up_to_4_8(0, 0, lambda at: watts + at % 60 / 100)
    bench.scrape_gpu(board | profiling(*ACTIVITY["Idle"]), GPU_I_ID="1")
    assert bench.judge().reason == reason


def test_a_mig_slice_without_engine_activity_is_unknown(bench):
    bench.scrape_gpu(IDLE, GPU_I_ID="1", GPU_I_PROFILE="2g.12gb")
    assert bench.judge().reason == "MetricsIncomplete"


@pytest.mark.parametrize(
    ("metrics", "reason"), [(BUSY, "SharedGPU"), (HUNG, "SharedGPU"), (IDLE, "NoActivity")]
)
def test_sharers_that_all_show_the_totals(bench, metrics, reason):
    other = bench.new_pod("other")
    bench.scrape_gpu(metrics), bench.scrape_gpu(metrics, other)
    assert bench.judge(bench.pod, other).reason == bench.judge(other, bench.pod).reason == reason


@pytest.mark.parametrize(("metrics", "reason"), [(HUNG, "SharedGPU"), (IDLE, "NoActivity")])
def test_only_one_sharer_has_series(bench, metrics, reason):
    named, unnamed = (bench.new_pod(name, shares_gpus=True) for name in ("named", "unnamed"))
    bench.scrape_gpu(metrics, named)
    assert bench.judge(named, unnamed).reason == reason
    assert bench.judge(unnamed, named).reason == "MetricsMissing"


def test_a_per_pod_zero_on_a_busy_device_blames_no_one(bench):
    bench.scrape(BUSY, bench.gpu)
    bench.scrape_gpu({"DCGM_FI_DEV_GPU_UTIL": 0, "DCGM_FI_DEV_FB_USED": 0}, vgpu="1")
    assert bench.judge().reason == "SharedGPU"


def test_video_decoding_is_work(bench):
    bench.scrape_gpu(IDLE | {"DCGM_FI_DEV_ENC_UTIL": 0, "DCGM_FI_DEV_DEC_UTIL": 20})
    assert bench.judge().verdict == "Working"


def rate(per_second):
    return lambda at: (at - START) * per_second


@pytest.mark.parametrize(
    ("name", "per_second"),
    [
        ("container_fs_reads_bytes_total", 5e7),
        ("container_fs_writes_bytes_total", 5e7),
        ("container_network_receive_bytes_total", 5e7),
        ("container_network_transmit_bytes_total", 5e7),
        ("container_cpu_usage_seconds_total", 1.5),
    ],
)
def test_cadvisor_shows_a_busy_host(bench, name, per_second):
    bench.scrape_gpu(IDLE)
    bench.scrape({name: rate(per_second)}, bench.of())
    judgement = bench.judge()
    assert (judgement.verdict, "host is busy" in judgement.message) == ("Working", True)


@pytest.mark.parametrize(
    ("container", "cores", "throttled", "reason"),
    [("main", 1, 8, "CPUThrottled"), ("main", 1.95, 0, "CPUAtLimit"), ("sidecar", 2, 8, "Active")],
)
def test_cpu_shortage_counts_only_in_the_gpu_container(bench, container, cores, throttled, reason):
    bench.scrape_gpu(up_to_4_8(35, 9, 200))
    cpu = {
        "container_cpu_usage_seconds_total": rate(cores),
        "container_cpu_cfs_periods_total": rate(10),
        "container_cpu_cfs_throttled_periods_total": rate(throttled),
    }
    bench.scrape(cpu, bench.of() | {"container": container})
    assert bench.judge().reason == reason


def test_a_cpu_limit_that_the_node_has_not_granted_hides_no_shortage(bench):
    bench.pod = bench.new_pod("train-0", containers=(GpuContainer("main", 2, 4, False, 2),))
    bench.scrape_gpu(up_to_4_8(35, 9, 200))
    bench.scrape({"container_cpu_usage_seconds_total": rate(1.95)}, bench.of())
    assert bench.judge().reason == "CPUAtLimit"


@pytest.mark.parametrize("name", ["train_tokens_total", "job:steps:total", "sum"])
def test_a_named_progress_counter_overrules_idle(bench, name):
    bench.scrape_gpu(IDLE)
    bench.scrape({name: rate(1)}, bench.of())
    assert bench.judge().verdict == "Idle"
    assert bench.judge(progress={"metric": name}).verdict == "Working"


@pytest.mark.parametrize("prefix", ["vllm:", "vllm_"])
def test_a_hung_vllm_is_recognised_without_a_setting(bench, prefix):
    bench.scrape_gpu(HUNG)
    assert bench.judge(**{"class": "Serving"}).doubt.reason == "Unconfirmed"
    series = {f"{prefix}num_requests_waiting": 4, f"{prefix}generation_tokens_total": 9}
    bench.scrape(series, bench.of())
    judgement = bench.judge(**{"class": "Serving"})
    assert (judgement.verdict, judgement.doubt) == ("Deadlocked", None)


def test_a_pod_with_more_gpus_than_series_is_unknown(bench):
    bench.scrape_gpu(IDLE)
    assert bench.judge(replace(bench.pod, gpus=2)).verdict == "Unknown"


def test_a_cluster_label_keeps_another_clusters_series_out(bench):
    awkward = 'eu "west" \\ 1'
    bench.scrape_gpu(IDLE, cluster=awkward)
    bench.scrape_gpu(BUSY, cluster="us")
    bench.scrape(
        {"container_fs_reads_bytes_total": rate(5e7), "steps": rate(1)},
        bench.of() | {"cluster": "us"},
    )
    assert bench.judge().verdict == "Working"
    bench.labels = [f"cluster={awkward}"]
    assert bench.judge(progress={"metric": "steps"}).verdict == "Idle"
