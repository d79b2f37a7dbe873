"""One pod's GPUs, host and progress counters, step after step."""

from collections.abc import Iterable, Mapping

from gpuwarden.api.pods import GpuPod, PodState
from gpuwarden.api.rules import Rules
from gpuwarden.api.terms import GpuState
from gpuwarden.judge.gpu import GpuTrack
from gpuwarden.judge.reading import NoDataReason
from gpuwarden.judge.timers import LONGEST_GAP
from gpuwarden.telemetry.samples import (
    JOB_BUSY,
    JOB_COUNTERS,
    JOB_FLOPS,
    JOB_STEPS,
    JOB_TOKENS,
    SEEN_HUNG,
    SEEN_PROGRESSING,
    SERVER_COUNTERS,
    SERVER_QUEUES,
    SERVER_REQUESTS,
    SERVER_TOKENS,
    SERVER_WAITING,
    HostReading,
    PodSample,
)

BUSY_BYTES_PER_SECOND = 2**20
BUSY_CORES = 0.25
THROTTLED_SHARE = 0.25
AT_LIMIT_SHARE = 0.9


class PodTrack:
    def __init__(self, pod: GpuPod, watched_from_start: bool) -> None:
        self.pod = pod
        self.gpus: dict[str, GpuTrack] = {}
        self.host = HostReading()
        self.never_worked = watched_from_start
        self.progressed = False
        self.has_counter = False
        self.requests = 0.0
        self.has_queue = False
        """Whether some of those requests wait for their turn."""
        self.units: float | None = None
        """The work that its counter showed in the latest step."""
        self.counts_steps = False
        """Whether gpuwarden-client's steps stand in for tokens, which it does not know."""
        self.flops: float | None = None
        """The FLOPs that gpuwarden-client counted in the latest step."""
        self._totals: dict[str, float] = {}
        self._counters: dict[str, float] = {}
        self._seen_at: float | None = None
        self.may_use_free_gpu_at: float | None = None
        """When its own GPUs were last empty while one that nobody holds worked within its reach."""
        self._sum_up_gpus()

    def observe(self, at: float, pod: GpuPod, sample: PodSample, rules: Rules) -> None:
        self.pod, self.host = pod, sample.host
        for device, track in self.gpus.items():
            track.observe(at, sample.gpus.get(device), pod.has_crashed)
        for device, reading in sample.gpus.items():
            if device not in self.gpus:
                self.gpus[device] = GpuTrack(at, reading)
        self._sum_up_gpus()
        self.read_progress(sample.progress, rules)
        if sample.sees_free_gpu_work and not any(gpu.holds_memory for gpu in self.gpus.values()):
            self.may_use_free_gpu_at = at
        if not self.no_data_reason or self._seen_at is None:
            self._seen_at = at
        if self.works or self.may_hide_work or at - self._seen_at > LONGEST_GAP:
            self.never_worked = False

    def _sum_up_gpus(self) -> None:
        """Once a step, since every rule asks for these."""
        util, states, reasons = 0.0, [], []
        for gpu in self.gpus.values():
            if gpu.no_data_reason:
                reasons.append(gpu.no_data_reason)
            elif gpu.kernel > util:
                util = gpu.kernel
            states.append(gpu.state)
        if reasons and self._forget_replaced_gpus():
            self._sum_up_gpus()
            return
        self.util, self._states = util, states
        self.may_hide_work = bool(reasons) and any(it.may_hide_work for it in reasons)
        self.no_data_reason: NoDataReason | None = reasons[0] if reasons else None
        # Its own status proves that a pod which never started has not used its GPUs.
        if self.pod.state is PodState.NEVER_STARTED:
            self.no_data_reason = None
        elif not self.all_gpus_known:
            self.no_data_reason = NoDataReason.MISSING

    def _forget_replaced_gpus(self) -> bool:
        """Series of the pod's predecessor can linger, on GPUs that this pod never had."""
        gone = [key for key, gpu in self.gpus.items() if gpu.no_data_reason is NoDataReason.MISSING]
        if len(self.gpus) - len(gone) < self.pod.gpus:
            return False
        for device in gone:
            del self.gpus[device]
        return bool(gone)

    def read_progress(self, values: dict[str, float], rules: Rules) -> None:
        if not values:
            self.has_counter = self.progressed = self.has_queue = False
            self.requests, self.units, self.flops, self._totals = 0.0, None, None, {}
            return
        self._count_units(values, rules)
        counters = {name: value for name, value in values.items() if _shows_progress(name, rules)}
        self.has_counter = bool(counters)
        self.progressed = any(
            value != self._counters.get(name, value) for name, value in counters.items()
        )
        self._counters |= counters
        self.requests = sum(
            max(values.get(name, 0.0) for name in spellings)
            for spellings in SERVER_REQUESTS
            if not values.keys().isdisjoint(spellings)
        )
        queues = (*SERVER_WAITING, rules.queue_metric or "")
        self.has_queue = any(values.get(name, 0) > 0 for name in queues)
        if rules.queue_metric and rules.queue_metric not in SERVER_QUEUES:
            self.requests += values.get(rules.queue_metric, 0.0)

    def _count_units(self, values: dict[str, float], rules: Rules) -> None:
        before, self._totals = self._totals, dict(values)
        counters: Iterable[tuple[str, ...]] = SERVER_TOKENS
        self.counts_steps = False
        if rules.progress_metric:
            counters = [(rules.progress_metric,)]
        elif JOB_TOKENS in values or JOB_STEPS in values:
            self.counts_steps = JOB_TOKENS not in values
            counters = [(JOB_STEPS if self.counts_steps else JOB_TOKENS,)]
        self.units = _rise(counters, before, values)
        self.flops = _rise([(JOB_FLOPS,)], before, values)

    @property
    def says_busy(self) -> bool:
        return self._totals.get(JOB_BUSY, 0) > 0

    @property
    def seen_hung(self) -> bool:
        return self._totals.get(SEEN_HUNG, 0) > 0

    @property
    def seen_progressing(self) -> bool:
        return self._totals.get(SEEN_PROGRESSING, 0) > 0

    def any_gpu(self, state: GpuState) -> bool:
        return state in self._states

    def is_lost(self, at: float) -> bool:
        """A pod on a dead node stays Terminating for as long as the node is away."""
        deadline = self.pod.delete_by
        return (
            deadline is not None and at > deadline and self.no_data_reason is NoDataReason.MISSING
        )

    @property
    def works(self) -> bool:
        return self.progressed or self.any_gpu(GpuState.WORKING)

    @property
    def all_gpus_known(self) -> bool:
        # Several shares can lie on one device.
        return len(self.gpus) >= (1 if self.pod.shares_gpus else self.pod.gpus)

    @property
    def disk_busy(self) -> bool:
        return (self.host.disk_bytes or 0) >= BUSY_BYTES_PER_SECOND

    @property
    def network_busy(self) -> bool:
        return (self.host.network_bytes or 0) >= BUSY_BYTES_PER_SECOND

    @property
    def cpu_busy(self) -> bool:
        return (self.host.cpu_cores or 0) >= BUSY_CORES

    @property
    def cpu_throttled(self) -> bool:
        return (self.host.throttled or 0) >= THROTTLED_SHARE

    @property
    def cpu_at_limit(self) -> bool:
        return (self.host.cpu_of_limit or 0) >= AT_LIMIT_SHARE

    @property
    def io_measured(self) -> bool:
        return self.host.disk_bytes is not None or self.host.network_bytes is not None


def _shows_progress(name: str, rules: Rules) -> bool:
    if name in JOB_COUNTERS and (rules.trusted_counters is None or name in rules.trusted_counters):
        return True
    return name in SERVER_COUNTERS or name == rules.progress_metric


def _rise(
    counters: Iterable[tuple[str, ...]], before: Mapping[str, float], values: Mapping[str, float]
) -> float | None:
    """Each counter is given by its spellings."""
    rises = []
    for spellings in counters:
        # Two spellings are scraped at different moments, so each is compared only with itself.
        for name in spellings:
            if name in values and name in before:
                total = values[name]
                # A counter that has fallen was reset, and has counted up from zero since.
                rises.append(total - before[name] if total >= before[name] else total)
                break
    return sum(rises) if rises else None
