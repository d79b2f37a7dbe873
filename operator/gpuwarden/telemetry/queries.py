"""All PromQL. Names are exact, since some back ends refuse a regex on `__name__`."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from gpuwarden.api.spec import METRIC_NAME_PATTERN
from gpuwarden.telemetry.samples import SIGNAL_LIMITS

NAME_LABEL = "gpuwarden_metric"
UTIL_RATIO = "DCGM_FI_DEV_GPU_UTIL_RATIO"

# Each signal's names and the factor to its unit: dcgm-exporter up to 4.8, from 4.9, and 1.x.
GPU_METRICS: dict[str, dict[str, float]] = {
    "util": {"DCGM_FI_DEV_GPU_UTIL": 1, UTIL_RATIO: 100, "dcgm_gpu_utilization": 1},
    "memory_util": {
        "DCGM_FI_DEV_MEM_COPY_UTIL": 1,
        "DCGM_FI_DEV_MEMORY_UTIL_RATIO": 100,
        "dcgm_mem_copy_utilization": 1,
    },
    "codec": {
        "DCGM_FI_DEV_ENC_UTIL": 1,
        "DCGM_FI_DEV_DEC_UTIL": 1,
        "DCGM_FI_DEV_ENC_UTIL_RATIO": 100,
        "DCGM_FI_DEV_DEC_UTIL_RATIO": 100,
        "dcgm_enc_utilization": 1,
        "dcgm_dec_utilization": 1,
    },
    "engine": {
        "DCGM_FI_PROF_GR_ENGINE_ACTIVE": 1,
        "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO": 1,
        "dcgm_fi_prof_gr_engine_active": 1,
    },
    "sm": {
        "DCGM_FI_PROF_SM_ACTIVE": 1,
        "DCGM_FI_PROF_SM_UTIL_RATIO": 1,
        "dcgm_fi_prof_sm_active": 1,
    },
    "tensor": {
        "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE": 1,
        "DCGM_FI_PROF_TENSOR_UTIL_RATIO": 1,
        "dcgm_fi_prof_pipe_tensor_active": 1,
    },
    "dram": {
        "DCGM_FI_PROF_DRAM_ACTIVE": 1,
        "DCGM_FI_PROF_DRAM_UTIL_RATIO": 1,
        "dcgm_fi_prof_dram_active": 1,
    },
    "memory_mib": {
        "DCGM_FI_DEV_FB_USED": 1,
        "DCGM_FI_DEV_FB_USED_BYTES": 2**-20,
        "dcgm_fb_used": 1,
    },
    "power": {
        "DCGM_FI_DEV_POWER_USAGE": 1,
        "DCGM_FI_DEV_BOARD_POWER_WATTS": 1,
        "dcgm_power_usage": 1,
    },
    "energy": {
        "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": 1e-3,
        "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL": 1,
        "dcgm_total_energy_consumption": 1e-3,
    },
}
USUAL_NAMES = {signal: next(iter(names)) for signal, names in GPU_METRICS.items()}

# (namespace, pod) labels in order of trust: where one is set, `pod` may be the exporter's own.
POD_LABELS = (
    ("exported_namespace", "exported_pod"),
    ("pod_namespace", "pod_name"),
    ("namespace", "pod"),
    ("kubernetes_namespace", "kubernetes_pod_name"),
    ("k8s_namespace_name", "k8s_pod_name"),
)
# The kubelet's series come as it has them, renamed by a scrape, or through OpenTelemetry.
HOST_POD_LABELS = POD_LABELS[::2]
_BY_POD = ",".join(label for pair in POD_LABELS for label in pair)
CONTAINER_LABELS = ("exported_container", "container_name", "container", "k8s_container_name")
# Queries group by both spellings, and the client puts the usual one in each answer.
OTHER_SPELLINGS = {
    "gpu_i_id": "GPU_I_ID",
    "gpu_i_profile": "GPU_I_PROFILE",
    "modelname": "modelName",
    "k8s_container_name": "container",
}
_BY_DEVICE = "UUID,uuid,GPU_I_ID,gpu_i_id"
_BY_GPU = f"{_BY_DEVICE},GPU_I_PROFILE,gpu_i_profile,gpu,modelName,modelname,pod_uid,vgpu,{_BY_POD}"
_KERNEL_METRICS = (*GPU_METRICS["util"], *GPU_METRICS["engine"])
# What differs between two scrapes of one target.
_SCRAPE_LABELS = "job,service,endpoint,prometheus,prometheus_replica,replica"

# Asked one by one: joined by `or`, they take Prometheus twice as long.
HOST_METRICS = {
    "cpu": "cpu_usage_seconds",
    "throttled": "cpu_cfs_throttled_periods",
    "disk_read": "fs_reads_bytes",
    "disk_write": "fs_writes_bytes",
    "network_in": "network_receive_bytes",
    "network_out": "network_transmit_bytes",
}

# HAMi's from 2.9 and before, and the probe's. All are in percent.
SHARE_METRICS = (
    "hami_container_device_utilization_ratio",
    "Device_utilization_desc_of_container",
    "gpuwarden_probe_pod_gpu_utilization_percent",
)
_SINCE_KERNEL = ("hami_container_last_kernel_elapsed_seconds", "Device_last_kernel_of_container")
_RECENT_KERNEL = 60
SHARE_BOARD_LABELS = ("device_uuid", "deviceuuid", "uuid")
HOST_LABELS = ("Hostname", "hostname")

EXTRAS = ("usable", "total", "sent", "reasons", "clock")
_SM_CLOCKS = {"DCGM_FI_DEV_SM_CLOCK": 1.0, "DCGM_FI_DEV_SM_CLOCK_HERTZ": 1e-6, "dcgm_sm_clock": 1.0}
_MOST_MHZ = 10_000
_MEMORY_PAIRS = {
    ("DCGM_FI_DEV_FB_USED", "DCGM_FI_DEV_FB_FREE"): 1.0,
    ("DCGM_FI_DEV_FB_USED_BYTES", "DCGM_FI_DEV_FB_FREE_BYTES"): 2**-20,
    ("dcgm_fb_used", "dcgm_fb_free"): 1.0,
}
_MEMORY_TOTALS = {"DCGM_FI_DEV_FB_TOTAL": 1.0, "DCGM_FI_DEV_FB_CAPACITY_BYTES": 2**-20}
# All are rates already. NVLink's own figure counts both directions.
_SENT_BYTES = {
    "DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL": 1e6 / 2,
    "DCGM_FI_DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND": 1 / 2,
    **{
        f"DCGM_FI_PROF_{link}_TX_BYTES{ending}": 1.0
        for link in ("NVLINK", "PCIE")
        for ending in ("", "_PER_SECOND")
    },
}
_MOST_BYTES_A_SECOND = 1e13
_CLOCK_REASONS = ("DCGM_FI_DEV_CLOCKS_EVENT_REASONS", "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS")
_GPU_NAMES = chain(
    *GPU_METRICS.values(), _SM_CLOCKS, *_MEMORY_PAIRS, _MEMORY_TOTALS, _SENT_BYTES, _CLOCK_REASONS
)
# What a store may or may not have: each GPU metric, and each host figure under each pod label.
SELECTORS = {name: f"{name}{{%s}}" for name in _GPU_NAMES} | {
    f"{figure}/{label}": f'container_{name}_total{{%s{label}!=""}}'
    for figure, name in HOST_METRICS.items()
    for label in chain(*HOST_POD_LABELS)
}
_GPU_REQUESTS = 'kube_pod_container_resource_requests{%sresource=~"nvidia_com_(gpu|mig).*"}'


def any_gpu_query(matchers: str) -> str:
    """Has a result for each pod that any GPU is labelled with, and for the free GPUs."""
    return " or ".join(f"count by ({_BY_POD}) ({name}{{{matchers}}})" for name in _KERNEL_METRICS)


def presence_query(names: Iterable[str], matchers: str) -> str:
    """Has a result for each pod that any of these metrics is labelled with, or one for none."""
    by = f"{_BY_POD},podnamespace,podname"
    return " or ".join(f"count by ({by}) ({name}{{{matchers}}})" for name in names)


def probes_query(matchers: str) -> str:
    """Has a result for each node probe that is scraped."""
    return f"count by (instance) (gpuwarden_probe_last_report_timestamp_seconds{{{matchers}}})"


def newest_sample_query(matchers: str) -> str:
    """Has a result for each name of a GPU's utilization that is in use."""
    return _union((name, f"max(timestamp({name}{{{matchers}}}))") for name in _KERNEL_METRICS)


def stored_query(keys: Iterable[str], window: int, matchers: str) -> str:
    """Has a result for each of these SELECTORS that has samples."""
    ranges = ((key, f"{SELECTORS[key] % matchers}[{window}s]") for key in keys)
    return _union((key, f"count(count_over_time({samples}))") for key, samples in ranges)


def gpu_query(
    signal: str, name: str, statistic: str, step: int, names_pods: bool, matchers: str
) -> str:
    """The series carry NAME_LABEL, unless `name` is the signal's usual one.

    Sentinels go before duplicates are reduced, or one would outweigh the true value.
    """
    # Most GPUs never encode or decode, and a zero would say nothing.
    above = " > 0" if signal == "codec" else ""
    by = _BY_GPU if names_pods else _BY_DEVICE
    if names_pods and signal == "util":  # once is enough to tell which GPUs are neighbours
        by = ",".join((by, *HOST_LABELS))
    limit = SIGNAL_LIMITS[signal] / (1 if name == UTIL_RATIO else GPU_METRICS[signal][name])
    values = f"{statistic}_over_time({name}{{{matchers}}}[{step}s])"
    query = f"max by ({by}) ({values}{above} <= {limit:f})"
    return query if name == USUAL_NAMES[signal] else _union([(name, query)])


def extras_query(step: int, stored: Collection[str], matchers: str) -> str:
    """It is empty if none of their names is `stored`."""

    def valid(values: str, factor: float, limit: float) -> str:
        scale = "" if factor == 1 else f" * {factor!r}"
        return f"max by ({_BY_DEVICE}) ({values} <= {limit / factor:f}){scale}"

    def now(name: str) -> str:
        return f"{name}{{{matchers}}}"

    def known(factors: Mapping[str, float]) -> Iterator[tuple[str, float]]:
        return (pair for pair in factors.items() if pair[0] in stored)

    memory = SIGNAL_LIMITS["memory_mib"]
    usable = (
        " + ".join(valid(now(name), k, memory) for name in pair)
        for pair, k in _MEMORY_PAIRS.items()
        if pair[1] in stored
    )
    total = (valid(now(name), k, memory) for name, k in known(_MEMORY_TOTALS))
    sent = (
        valid(f"avg_over_time({now(name)}[{step}s])", k, _MOST_BYTES_A_SECOND)
        for name, k in known(_SENT_BYTES)
    )
    reasons = (valid(now(name), 1, 0xFFFF) for name in _CLOCK_REASONS if name in stored)
    clock = (valid(f"avg_over_time({now(n)}[{step}s])", k, _MOST_MHZ) for n, k in known(_SM_CLOCKS))
    kinds = zip(EXTRAS, (usable, total, sent, reasons, clock), strict=True)
    return _union((f"{kind}/{n}", query) for kind, parts in kinds for n, query in enumerate(parts))


def shares_query(step: int, matchers: str) -> str:
    """A recent kernel counts as 2%, since HAMi's percentage can miss short ones."""
    by = ",".join((*SHARE_BOARD_LABELS, "podnamespace", "podname", _BY_POD))
    parts = [(name, f"{name}{{{matchers}}} <= 1000") for name in SHARE_METRICS]
    parts += [
        (f"{name}/peak", f"max_over_time({name}{{{matchers}}}[{step}s]) <= 1000")
        for name in SHARE_METRICS
    ]
    parts += [
        (name, f"({name}{{{matchers}}} < {_RECENT_KERNEL}) * 0 + 2") for name in _SINCE_KERNEL
    ]
    return _union((name, f"max by ({by}) ({values})") for name, values in parts)


def host_query(figure: str, matchers: str) -> str:
    """cAdvisor repeats a pod's traffic at several cgroup levels, so series are never summed."""
    by = f"{_BY_POD},container,k8s_container_name" if figure in ("cpu", "throttled") else _BY_POD

    def rate(name: str) -> str:
        return f"max by ({by}) (irate(container_{name}_total{{{matchers}}}[3m]))"

    if figure == "throttled":
        return f"({rate(HOST_METRICS[figure])} > 0) / {rate('cpu_cfs_periods')}"
    return rate(HOST_METRICS[figure])


def progress_query(names: Iterable[str], matchers: str) -> str:
    """Names go in as strings, so that one such as `sum` cannot be read as PromQL."""

    def per_pod(name: str) -> str:
        series = f'{{{matchers}__name__="{name}"}}'
        return f"sum by ({_BY_POD}) (max without ({_SCRAPE_LABELS}) ({series}))"

    valid = (name for name in sorted(names) if re.fullmatch(METRIC_NAME_PATTERN, name))
    return _union((name, per_pod(name)) for name in valid)


def series_index_query(resolution: int, matchers: str) -> str:
    by = f"{_BY_DEVICE},job,{_BY_POD},{','.join(CONTAINER_LABELS)}"
    counts = (f"count_over_time({name}{{{matchers}}}[{resolution}s])" for name in _KERNEL_METRICS)
    return _either([f"max by ({by}) ({count})" for count in counts])


def sample_queries(board: str, window: int, matchers: str) -> Iterator[str]:
    """One GPU's raw samples, under each name that they may have."""
    for name in _KERNEL_METRICS:
        for label in ("UUID", "uuid"):
            yield f"{name}{{{matchers}{one_of(label, (board, board.lower()))}}}[{window}s]"


def requesting_pods_query(window: int, matchers: str) -> str:
    return f"max by ({_BY_POD}) (max_over_time({_GPU_REQUESTS % matchers}[{window}s])) > 0"


def requests_query(matchers: str) -> str:
    """`node` is empty until the pod is scheduled. Pending pods carry NAME_LABEL."""

    def in_phase(phases: str) -> str:
        phases += f"|{phases.lower()}"
        return f'on ({_BY_POD}) (kube_pod_status_phase{{{matchers}phase=~"{phases}"}} == 1)'

    by = f"{_BY_POD},uid,node,resource"
    each = f"max by ({by},{','.join(CONTAINER_LABELS)}) ({_GPU_REQUESTS % matchers})"
    asked = f"sum by ({by}) ({each})"
    pending = _union([("pending", f"{asked} and {in_phase('Pending')}")])
    return f"{pending} or ({asked} unless {in_phase('Pending|Succeeded|Failed')})"


def owners_query(
    metric: str, label: str, names: Collection[str], window: int, matchers: str
) -> str:
    by = ",".join((*names_of("namespace"), *names_of(label), "owner_kind", "owner_name"))
    return " or ".join(
        f"max by ({by},owner_is_controller) "
        f"(max_over_time({metric}{{{matchers}{one_of(key, names)}}}[{window}s]))"
        for key in names_of(label)
    )


def increase_query(name: str, by: str, window: int, matchers: str) -> str:
    once = f"max without ({_SCRAPE_LABELS}) (increase({name}{{{matchers}}}[{window}s]))"
    return f"sum by ({by}) ({once})"


def names_of(label: str) -> tuple[str, str, str]:
    """In order of trust: as a scrape renames it, as it was, and as OpenTelemetry has it."""
    return f"exported_{label}", label, f"k8s_{label.removesuffix('_name')}_name"


def one_of(label: str, values: Iterable[str]) -> str:
    pattern = "|".join(re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", value) for value in values)
    return f"{label}=~{json.dumps(pattern, ensure_ascii=False)}"


def _union(queries: Iterable[tuple[str, str]]) -> str:
    return _either(
        [f'label_replace({query}, "{NAME_LABEL}", "{name}", "", "")' for name, query in queries]
    )


def _either(queries: Sequence[str]) -> str:
    """A balanced tree, since Prometheus goes through every series again at each `or` above it."""
    if len(queries) < 2:
        return "".join(queries)
    half = len(queries) // 2
    return f"({_either(queries[:half])} or {_either(queries[half:])})"
