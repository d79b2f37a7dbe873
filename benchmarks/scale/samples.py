"""Puts the fleet's metrics into Prometheus, with the labels that the GPU Operator gives them."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.scale.fleet import GPUS_A_POD, Fleet, Pod, board_uuid
from gpuwarden.sandbox.loading import Floats, Grid
from gpuwarden.sandbox.nodes import MODEL

SCRAPE = 30
# Older history is scraped half as often, which halves the time that loading takes.
_RECENT = 3 * 3600
# Prometheus refuses a sample that is an hour older than its newest.
_WINDOW = 3000
_HOST_RATES = {
    "cpu_usage_seconds": 0.1,
    "cpu_cfs_periods": 10,
    "cpu_cfs_throttled_periods": 0.01,
    "fs_reads_bytes": 100,
    "fs_writes_bytes": 100,
    "network_receive_bytes": 2000,
    "network_transmit_bytes": 2000,
}

Values = Callable[[Floats], Floats]


class Samples:
    """Samples are written ahead of the clock, so that no loading runs beside a measurement."""

    def __init__(self, url: str, fleet: Fleet, started: float) -> None:
        self._url = url
        self._started = self._until = started // 60 * 60 + 7
        self._random = np.random.default_rng(0)
        gpus = [(pod, pod.first_gpu + n) for pod in fleet.pods for n in range(GPUS_A_POD)]
        self._idle = np.array([[pod.idle] for pod, _ in gpus])
        labels = [_gpu_labels(pod, gpu) for pod, gpu in gpus]
        self._grids = [
            (Grid(f"DCGM_FI_{name}", labels), signal) for name, signal in self._signals()
        ]
        self._grids += self._hosts([*fleet.pods, *(pod.companion for pod in fleet.pods)])

    def add_hosts(self, pods: Sequence[Pod]) -> None:
        times = np.arange(self._until - _WINDOW, self._until, SCRAPE)
        for grid, values in self._hosts(pods):
            grid.write(self._url, times, values(times))
            self._grids.append((grid, values))

    def extend(self, ahead: float) -> None:
        now = time.time()
        while self._until < now + ahead:
            span = min(_WINDOW, (now + ahead - self._until) // 60 * 60 + 60)
            scrape = SCRAPE if self._until + span > now - _RECENT else 2 * SCRAPE
            times = np.arange(self._until, self._until + span, scrape)
            for grid, values in self._grids:
                grid.write(self._url, times, values(times))
            self._until += span

    def _signals(self) -> list[tuple[str, Values]]:
        def level(low: float, high: float, digits: int, idle: float = 0) -> Values:
            def values(times: Floats) -> Floats:
                noise = self._random.random((len(self._idle), len(times)))
                at_rest = idle + np.round(noise, 3) if idle else 0
                return np.where(self._idle, at_rest, np.round(low + (high - low) * noise, digits))

            return values

        watts = np.where(self._idle, 70, 620)
        return [
            ("DEV_GPU_UTIL", level(90, 100, 0)),
            ("DEV_MEM_COPY_UTIL", level(30, 50, 0)),
            ("DEV_ENC_UTIL", np.zeros_like),
            ("DEV_DEC_UTIL", np.zeros_like),
            ("DEV_FB_USED", lambda times: np.full_like(times, 61_000)),
            ("DEV_FB_FREE", lambda times: np.full_like(times, 20_000)),
            ("DEV_POWER_USAGE", level(550, 690, 3, idle=70)),
            ("DEV_TOTAL_ENERGY_CONSUMPTION", lambda times: watts * 1e3 * (times - self._started)),
            ("DEV_SM_CLOCK", lambda times: np.full_like(times, 1755)),
            ("PROF_GR_ENGINE_ACTIVE", level(0.9, 1, 6)),
            ("PROF_PIPE_TENSOR_ACTIVE", level(0.4, 0.6, 6)),
            ("PROF_DRAM_ACTIVE", level(0.2, 0.4, 6)),
            ("PROF_PCIE_TX_BYTES", level(1e7, 1e8, 0)),
        ]

    def _hosts(self, pods: Sequence[Pod]) -> list[tuple[Grid, Values]]:
        def counter(rate: float) -> Values:
            return lambda times: (times - self._started) * rate

        labels = [_host_labels(pod) for pod in pods]
        return [
            (Grid(f"container_{name}_total", labels), counter(rate))
            for name, rate in _HOST_RATES.items()
        ]


def _gpu_labels(pod: Pod, gpu: int) -> dict[str, str]:
    return {
        "UUID": board_uuid(pod.node, gpu),
        "gpu": str(gpu),
        "device": f"nvidia{gpu}",
        "pci_bus_id": f"00000000:{gpu + 0x18:02X}:00.0",
        "modelName": MODEL,
        "Hostname": pod.node,
        "DCGM_FI_DRIVER_VERSION": "570.124.06",
        "exported_namespace": pod.namespace,
        "exported_pod": pod.name,
        "exported_container": "main",
        "namespace": "gpu-operator",
        "pod": f"nvidia-dcgm-exporter-{pod.node[-4:]}",
        "container": "nvidia-dcgm-exporter",
        "job": "nvidia-dcgm-exporter",
        "service": "nvidia-dcgm-exporter",
        "endpoint": "gpu-metrics",
        "instance": f"{pod.node}:9400",
    }


def _host_labels(pod: Pod) -> dict[str, str]:
    place = {"namespace": pod.namespace, "pod": pod.name, "container": "main", "node": pod.node}
    scrape = {"job": "kubelet", "instance": f"{pod.node}:10250", "endpoint": "https-metrics"}
    return {**place, **scrape, "id": f"/kubepods/{pod.name}", "metrics_path": "/metrics/cadvisor"}
