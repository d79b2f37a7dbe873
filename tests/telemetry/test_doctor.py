"""What doctor says of each set-up, from its pods, its nodes and a real Prometheus."""

import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuwarden.controller.manager.doctor import examine as doctor
from gpuwarden.controller.manager.doctor.check import Check
from gpuwarden.controller.manager.doctor.fields import FOR_ADVICE
from gpuwarden.controller.manager.doctor.probes import check_inspection
from gpuwarden.controller.observe.source import Source
from gpuwarden.kube.resources import NODES, PODS
from gpuwarden.sandbox import loading
from gpuwarden.telemetry.access import Access
from tests.support import managed_stores as stores

COUNTERS = Path(__file__).parents[2] / "examples/dcgm-counters.csv"
GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4"}
SLICED = {"nvidia.com/gpu.sharing-strategy": "time-slicing"}
HAMI = {"hami.io/vgpu-devices-allocated": "GPU-1,NVIDIA,3000,30:;"}
NAMES_PODS = {"DCGM_EXPORTER_KUBERNETES": "true"}
PER_POD = NAMES_PODS | {"KUBERNETES_VIRTUAL_GPUS": "true"}
TRAIN = {"namespace": "ml", "pod": "train"}
WORK = {
    "DEV_GPU_UTIL": 90,
    "DEV_MEM_COPY_UTIL": 40,
    "DEV_POWER_USAGE": lambda n: 300.5 + n,
    "DEV_TOTAL_ENERGY_CONSUMPTION": lambda n: 1e9 + 9e6 * n,
}


class Site:
    """A cluster that only lists, and a part of a Prometheus that no other test sees."""

    namespace, configuration = "gpuwarden", SimpleNamespace(host="loopback")

    def __init__(self, url):
        self.url, self.name, self.objects = url, uuid.uuid4().hex, {}

    def get(self, *_, **__):
        return {"gitVersion": "v1", "items": []}

    def items(self, path, **_):
        return self.objects.get(path, [])

    def _add(self, resource, metadata, **body):
        metadata |= {"uid": uuid.uuid4().hex, "resourceVersion": "1"}
        metadata |= {"creationTimestamp": "2025-01-01T00:00:00Z"}
        self.objects.setdefault(resource.path(), []).append({"metadata": metadata, **body})

    def node(self, labels=None, resource="nvidia.com/gpu", name="n1"):
        self._add(
            NODES, {"name": name, "labels": labels or {}}, status={"allocatable": {resource: "1"}}
        )

    def pod(self, name="train", namespace="ml", gpu="nvidia.com/gpu", main=(), spec=(), **metadata):
        container = {
            "name": "main",
            "resources": {"limits": {gpu: "1"} if gpu else {}},
            **dict(main),
        }
        self._add(
            PODS,
            {"name": name, "namespace": namespace, **metadata},
            spec={"nodeName": "n1", "containers": [container], **dict(spec)},
            status={"phase": "Running"},
        )

    def exporter(self, env=NAMES_PODS, namespace="gpu", tag="4.5.3-4.8.2", args=(), **more):
        main = {"image": f"nvidia/dcgm-exporter:{tag}-distroless", "args": args}
        main["env"] = [{"name": name, "value": value} for name, value in env.items()]
        self.pod("dcgm-x1", namespace, None, main, **more)

    def scrape(self, metrics, **labels):
        times = list(enumerate(range(int(time.time()) - 900, int(time.time()), 30)))
        loading.write(
            self.url,
            [
                (
                    name,
                    {"site": self.name, **labels},
                    [(at, v(n) if callable(v) else v) for n, at in times],
                )
                for name, v in metrics.items()
            ],
        )

    def gpu(self, fields=WORK, **labels):
        metrics = {f"DCGM_FI_{name}": value for name, value in fields.items()}
        self.scrape(metrics, **{"UUID": "GPU-1", "gpu": "0"} | labels)

    def examine(self, is_named=True, token_file=None):
        access = Access(30, token_file, labels=[f"site={self.name}"])
        source = Source(self, self.url if is_named else None, access, doctor.STEP)
        return {check.name: check for check in doctor.examine(self, source, dry_run=True)}

    def says(self, name, result, is_named=True):
        check = self.examine(is_named)[name]
        assert check.result == result, check.message
        return check.message


@pytest.fixture
def site(prometheus_url, monkeypatch):
    monkeypatch.setattr(doctor, "check_permissions", lambda *_: Check("permissions", "pass", ""))
    return Site(prometheus_url)


def test_a_sound_site_hears_of_no_other_set_up(site):
    site.node()
    site.pod()
    site.exporter()
    site.gpu(WORK | {"DEV_SM_CLOCK": 1980}, k8s_namespace_name="ml", k8s_pod_name="train")
    found = site.examine()
    unsound = {name for name, check in found.items() if check.result != "pass"}
    assert unsound == {"policies", "host metrics", *FOR_ADVICE}
    assert "k8s_pod_name" in found["labels"].message


@pytest.mark.parametrize(
    ("store", "token"), [(stores.Google, stores.GOOGLE_TOKEN), (stores.Azure, stores.AZURE_TOKEN)]
)
def test_a_store_that_limits_promql_gets_the_same_checks(site, store, token, tmp_path):
    site.node(SLICED)
    site.pod()
    site.pod("sharer", annotations=HAMI)
    fields = {f"DCGM_FI_{name}": value for name, value in (WORK | {"DEV_SM_CLOCK": 1980}).items()}
    site.scrape(fields, UUID="GPU-1", gpu="0", **TRAIN)
    expected = {name: check.result for name, check in site.examine().items()}
    assert (expected["coverage"], expected["SM_CLOCK"]) == ("pass", "pass")
    if store is stores.Azure:
        site.name = uuid.uuid4().hex
        site.scrape({name.lower(): v for name, v in fields.items()}, uuid="gpu-1", gpu="0", **TRAIN)
    (token_file := tmp_path / "token").write_text(token)
    with stores.serving(store(site.url)) as server:
        site.url = server.url + store.prefix
        found = site.examine(token_file=token_file)
    assert {name: check.result for name, check in found.items()} == expected


@pytest.mark.parametrize(
    ("labels", "exporter", "fix"),
    [
        (GKE, {}, "with DCGM_EXPORTER_KUBERNETES_GPU_ID_TYPE=device-name"),
        (GKE, {"args": ["--kubernetes-gpu-id-type", "device-name"]}, "pod-resources"),
        ({}, {"env": {}}, "with DCGM_EXPORTER_KUBERNETES=true"),
        ({}, {"env": {}, "args": ["--kubernetes"]}, "pod-resources"),
    ],
)
def test_series_that_name_only_the_exporter_get_the_setting_that_it_lacks(
    site, labels, exporter, fix
):
    site.node(labels)
    site.pod()
    site.exporter(**exporter)
    site.gpu(namespace="gpu", pod="dcgm-x1")
    message = site.says("labels", "fail")
    assert "gpu/dcgm-x1" in message
    assert fix in message
    assert message.count("DCGM_EXPORTER") <= 1


@pytest.mark.parametrize(("named", "check"), [({}, "labels"), (TRAIN, "coverage")])
@pytest.mark.parametrize("resource", ["nvidia.com/gpu", "nvidia.com/gpu.shared"])
def test_a_renamed_resource_must_be_named_to_the_exporter(site, named, check, resource):
    site.pod()
    site.pod("other", gpu=resource)
    site.gpu(**named)
    message = site.examine()[check].message
    assert (f"NVIDIA_RESOURCE_NAMES={resource}" in message) == resource.endswith(".shared")


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("manager", "value"),
    [("gpu-operator", " dcgmExporter.serviceMonitor"), ("Helm", " serviceMonitor")],
)
def test_kube_prometheus_stack_needs_its_release_on_the_monitor(site, is_named, manager, value):
    site.node()
    site.exporter(labels={"app.kubernetes.io/managed-by": manager})
    site.pod("operator", gpu=None, labels={"chart": "kube-prometheus-stack-80.0", "release": "kps"})
    assert f"{value}.additionalLabels.release=kps" in site.says("prometheus", "fail", is_named)


@pytest.mark.parametrize(
    ("labels", "namespace", "fix"),
    [
        (GKE, "gke-managed-system", "--prometheus-auth google"),
        (GKE, None, "add DCGM to"),
        ({"node.openshift.io/os_id": "rhcos"}, "gpu", "openshift.io/cluster-monitoring=true"),
        ({}, "gpu", "port 9400"),
        ({}, None, "No pod of dcgm-exporter runs"),
    ],
)
def test_a_store_with_no_series_gets_its_platforms_fix(site, labels, namespace, fix):
    site.node(labels)
    if namespace:
        site.exporter(namespace=namespace)
    assert fix in site.says("prometheus", "fail")


@pytest.mark.parametrize(
    ("arrange", "words"),
    [
        (lambda site: site.node(resource="amd.com/gpu"), "AMD's"),
        (lambda site: site.scrape({"gpu_gfx_activity": 50}), "AMD's"),
        (lambda site: site.scrape({"nvidia_smi_utilization_gpu_ratio": 1}), "nvidia_gpu_exporter"),
        (lambda site: site.pod(gpu=None, main={"image": "nvidia_gpu_exporter"}), "name no pod"),
    ],
)
def test_other_gpus_and_other_exporters_are_named(site, arrange, words):
    arrange(site)
    message = site.says("prometheus", "fail")
    assert words in message
    assert "it scrape dcgm-exporter" not in message


def test_amd_nodes_are_named_beside_nvidias(site):
    site.node()
    site.node(resource="amd.com/gpu", name="n2")
    site.gpu()
    assert site.says("AMD GPUs", "warn").startswith("1 node(s)")


@pytest.mark.parametrize(
    ("metric", "labels"),
    [
        ("hami_container_device_utilization_ratio", TRAIN),
        (
            "Device_utilization_desc_of_container",
            {"podnamespace": "ml", "podname": "train", "pod": "h"},
        ),
    ],
)
def test_hami_needs_its_own_series_and_no_setting_of_the_exporters(site, metric, labels):
    site.pod(annotations=HAMI)
    site.gpu()
    found = site.examine()
    assert (found["HAMi"].result, metric in found["HAMi"].message) == ("warn", True)
    assert not any("DCGM_EXPORTER" in check.message for check in found.values())
    site.scrape({metric: 0}, **labels)
    site.says("HAMi", "pass")


@pytest.mark.parametrize(
    ("annotation", "namespace"),
    [("gpu-fraction", "kai-resource-reservation"), ("gpu-memory", "runai-reservation")],
)
def test_fractions_are_told_what_would_measure_them(site, annotation, namespace):
    site.pod(gpu=None, annotations={annotation: "1"})
    site.pod("reservation", namespace)
    site.gpu(namespace=namespace, pod="reservation")
    message = site.says("GPU fractions", "warn")
    assert "ml/train" in message
    assert "probe.enabled" in message


@pytest.mark.parametrize(
    ("exporter", "needs"),
    [
        ({}, {"KUBERNETES_VIRTUAL_GPUS", "hostPID"}),
        ({"env": PER_POD}, {"hostPID"}),
        ({"env": PER_POD, "spec": {"hostPID": True}, "tag": "4.2.3-4.1.3"}, {"4.8.2"}),
        ({"env": PER_POD, "spec": {"hostPID": True}}, set()),
    ],
)
def test_time_slicing_is_told_just_what_its_exporter_lacks(site, exporter, needs):
    site.node(SLICED)
    site.pod()
    site.exporter(**exporter)
    site.gpu(**TRAIN)
    message = site.says("time-slicing and MPS", "warn" if needs else "pass")
    assert {n for n in ("KUBERNETES_VIRTUAL_GPUS", "hostPID", "4.8.2") if n in message} == needs


@pytest.mark.parametrize(
    "labels",
    [
        {"nvidia.com/gpu.sharing-strategy": "mps"},
        {"nvidia.com/gpu.replicas": "4"},
        {"nvidia.com/gpu.product": "Tesla-T4-SHARED"},
        {"cloud.google.com/gke-gpu-sharing-strategy": "mps"},
    ],
)
def test_every_label_of_a_node_that_shares_its_gpus_is_known(site, labels):
    site.node(labels)
    site.pod()
    site.exporter()
    site.gpu(**TRAIN)
    assert "KUBERNETES_VIRTUAL_GPUS" in site.says("time-slicing and MPS", "warn")


def test_googles_example_scrape_is_told_where_its_fields_are_listed(site):
    site.node(GKE)
    site.pod()
    site.exporter(namespace="gmp-public")
    site.gpu({"DEV_GPU_UTIL": 90, "DEV_MEM_COPY_UTIL": 40, "PROF_PIPE_TENSOR_ACTIVE": 0.4}, **TRAIN)
    found = site.examine()
    for name in ("energy", "power", "SM_CLOCK", "DRAM_ACTIVE"):
        assert "ConfigMap gmp-public/nvidia-dcgm-exporter-metrics" in found[name].message
    assert "usage.ofu" in found["SM_CLOCK"].message
    assert "CADVISOR" in found["host metrics"].message


@pytest.mark.parametrize(
    ("fields", "labels", "words"),
    [
        ({"DEV_GPU_UTIL": 0, "DEV_POWER_USAGE": 588}, {}, "restarting DCGM cannot help"),
        ({"DEV_POWER_USAGE": 0}, {}, "restarting DCGM cannot help"),
        ({"DEV_POWER_USAGE": 71, "DEV_TOTAL_ENERGY_CONSUMPTION": 1e9}, {}, "If nvidia-smi"),
        ({"DEV_GPU_UTIL": 0, "DEV_POWER_USAGE": 70}, {}, None),
        ({"PROF_GR_ENGINE_ACTIVE": 0, "DEV_POWER_USAGE": 300.5}, {"GPU_I_ID": "1"}, None),
    ],
)
def test_frozen_power_on_a_whole_card_is_not_blamed_on_mig(site, fields, labels, words):
    site.pod()
    site.gpu(WORK | fields, **TRAIN, **labels)
    found = site.examine().get("frozen power")
    assert words in found.message if words else found is None


@pytest.mark.parametrize(("model", "result"), [("NVIDIA GB10", "warn"), ("NVIDIA H100", "pass")])
def test_deadlocked_is_not_promised_on_unified_memory(site, model, result):
    site.pod()
    site.gpu(modelName=model, **TRAIN)
    site.says("memory activity", result)


@pytest.mark.parametrize(("scraped", "result"), [(0, "warn"), (2, "warn"), (3, "pass")])
def test_inspection_needs_every_probe_to_be_scraped(scraped, result):
    prometheus = SimpleNamespace(matchers="", query=lambda _: [{}] * scraped)
    assert check_inspection(SimpleNamespace(prometheus=prometheus), 3).result == result


def test_the_counter_list_has_what_doctor_asks_for_under_names_that_exporter_3_knows():
    lines = COUNTERS.read_text().splitlines()
    fields = {line.partition(",")[0] for line in lines if line.startswith("DCGM")}
    assert all(any(field.endswith(name) for field in fields) for name in (*FOR_ADVICE, "SM_CLOCK"))
    assert "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS" in fields
    assert "DCGM_FI_DEV_CLOCKS_EVENT_REASONS" not in fields
