"""What every source hands to the judge. None always means "not measured", never zero."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

# The largest value of each signal that is believed. DCGM's sentinels for "blank" all lie above
# these. A sign of work may pass its full scale, as SM activity does on some MIG slices.
SIGNAL_LIMITS = {
    "util": 100.0,
    "memory_util": 1000.0,
    "codec": 1000.0,
    "engine": 10.0,
    "sm": 10.0,
    "tensor": 10.0,
    "dram": 10.0,
    "memory_mib": 16.0 * 2**20,
    "power": 10_000.0,
    "energy": 1e11,
}
# Two prove work, energy tells a new sample from a repeated one, and status shows the power.
SURVEYED = ("util", "memory_util", "power", "energy")
LONGEST_STEP = 15
# A source that samples less often than this leaves time unseen between its samples.
SLOWEST_SAMPLING = 120.0


@cache
def has_unified_memory(model: str) -> bool:
    """These use the host's memory, and their memory figures read 0 or nothing under any load."""
    return bool(re.search(r"(?i)\b(GB10|Jetson|Tegra|Thor|Orin|Xavier|nvgpu)\b", model))


class Means(NamedTuple):
    """Averages over a step that spans several samples, in a Reading's units."""

    util: float | None
    engine: float | None
    sm: float | None
    tensor: float | None
    dram: float | None


class Extras(NamedTuple):
    memory_total_mib: float | None
    sent_bytes: float | None  # per second, over the busier of NVLink and PCIe
    slowed: bool | None
    sm_clock: float | None = None  # MHz


@dataclass(slots=True)
class Reading:
    """The highest value of each signal of one GPU or MIG slice in one step."""

    index: str = ""
    model: str = ""
    shared: bool = False
    part: float = 1.0  # of a whole GPU
    # In the order of SIGNAL_LIMITS.
    util: float | None = None  # 0-100, as are the next two
    memory_util: float | None = None
    codec: float | None = None
    engine: float | None = None  # 0-1, as are the next three: DCGM's profiling fields
    sm: float | None = None
    tensor: float | None = None
    dram: float | None = None
    memory_mib: float | None = None
    power: float | None = None  # watts
    energy: float | None = None  # joules since boot
    means: Means | None = field(default=None, compare=False)
    extras: Extras | None = field(default=None, compare=False)
    is_own_share: bool = False
    """Whether `util` is one pod's part of a busy shared GPU, of which nothing else is known."""
    is_brief: bool = False
    """Whether only the SURVEYED signals were read."""

    def add(self, signal: str, value: float) -> None:
        """Keep the highest valid value, so that a duplicate never hides work or adds any."""
        if 0 <= value <= SIGNAL_LIMITS[signal]:
            known = getattr(self, signal)
            if known is None or value > known:
                setattr(self, signal, value)

    def is_same_as(self, other: "Reading") -> bool:
        """As far as both were read."""
        if self.is_brief == other.is_brief:
            return self == other
        return all(getattr(self, signal) == getattr(other, signal) for signal in SURVEYED)

    def merge(self, other: "Reading") -> None:
        for signal in SIGNAL_LIMITS:
            if (value := getattr(other, signal)) is not None:
                self.add(signal, value)

    @property
    def memory_activity(self) -> float | None:
        """The share of time with memory being read or written, 0-100."""
        if has_unified_memory(self.model):
            return self.memory_util or (self.dram or 0) * 100 or None
        if self.memory_util is None and self.dram is not None:
            return self.dram * 100
        return self.memory_util

    @property
    def kernel(self) -> float | None:
        """The share of time with a kernel running, 0-100, by the higher of the two measures."""
        if self.engine is None:
            return self.util
        return max(self.util or 0.0, min(self.engine, 1.0) * 100)


@dataclass(slots=True)
class HostReading:
    cpu_cores: float | None = None
    cpu_of_limit: float | None = None
    throttled: float | None = None  # the share of scheduler periods
    disk_bytes: float | None = None  # per second, as is the next
    network_bytes: float | None = None


@dataclass(slots=True)
class PodSample:
    gpus: dict[str, Reading] = field(default_factory=dict)
    host: HostReading = field(default_factory=HostReading)
    progress: dict[str, float] = field(default_factory=dict)
    """The pod's own counters and gauges, and the probe's about it, by metric name."""
    sees_free_gpu_work: bool = False
    """Whether a GPU that nobody holds works, and the pod could be using it."""


@dataclass(slots=True)
class Step:
    at: float
    pods: dict[str, PodSample] = field(default_factory=dict)
    """By pod UID."""
    boards: dict[str, str] = field(default_factory=dict)
    """The model of each physical GPU that reported, by UUID."""
    free: dict[str, Reading] = field(default_factory=dict)
    """The devices that no pod held."""
    unreadable: Collection[str] = ()
    """The workloads' own metrics that Prometheus refused to answer for."""
    detailed: Collection[str] | None = None
    """If not all pods were read in detail, the UIDs of those that were."""

    def sample_of(self, uid: str) -> PodSample:
        return self.pods.get(uid) or self.pods.setdefault(uid, PodSample())


class Lows(NamedTuple):
    """The lowest readings of a pod's GPUs. They are zero where a survey cannot speak for it."""

    gpus: int
    util: float
    memory_util: float

    def plus(self, other: "Lows") -> "Lows":
        return Lows(
            self.gpus + other.gpus,
            min(self.util, other.util),
            min(self.memory_util, other.memory_util),
        )


def _spellings(*names: str) -> tuple[tuple[str, ...], ...]:
    """Some scrapers and collectors store a colon as an underscore, and a store can hold both."""
    return tuple(tuple(dict.fromkeys((name, name.replace(":", "_")))) for name in names)


# Together these count each token that a server handles once, taking one spelling of each.
SERVER_TOKENS = _spellings(
    "vllm:generation_tokens_total",
    "vllm:prompt_tokens_total",
    "sglang:generation_tokens_total",
    "sglang:prompt_tokens_total",
    "tgi_request_generated_tokens_sum",
    "tgi_request_input_length_sum",
)
SERVER_COUNTERS = frozenset[str]().union(
    *SERVER_TOKENS, *_spellings("sglang:realtime_tokens_total", "tgi_batch_inference_success")
)
_WAITING = _spellings("vllm:num_requests_waiting", "sglang:num_queue_reqs", "tgi_queue_size")
SERVER_WAITING = frozenset[str]().union(*_WAITING)
# Running requests count too: those are the ones that a hung engine holds.
SERVER_REQUESTS = (
    *_WAITING,
    *_spellings("vllm:num_requests_running", "sglang:num_running_reqs", "tgi_batch_current_size"),
)
SERVER_QUEUES = frozenset[str]().union(*SERVER_REQUESTS)

# From gpuwarden-client, in the training script.
JOB_STEPS, JOB_TOKENS, JOB_FLOPS = JOB_COUNTERS = tuple(
    f"gpuwarden_job_{unit}_total" for unit in ("steps", "tokens", "flops")
)
JOB_BUSY = "gpuwarden_job_busy"
# From the probe, while it looks inside a pod.
SEEN_HUNG = "gpuwarden_probe_pod_hung"
SEEN_PROGRESSING = "gpuwarden_probe_pod_progressing"

BUILT_IN_METRICS = SERVER_COUNTERS.union(
    SERVER_QUEUES, JOB_COUNTERS, (JOB_BUSY, SEEN_HUNG, SEEN_PROGRESSING)
)
"""The per-pod series that are read with nothing configured."""
