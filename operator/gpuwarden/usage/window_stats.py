"""What a workload's GPUs did over one window, beyond what its totals show."""

from dataclasses import dataclass, field

from gpuwarden.api.terms import GpuState
from gpuwarden.judge.starvation import LOW_UTIL
from gpuwarden.judge.timeline import Timeline
from gpuwarden.usage.meter import activities, is_measured


@dataclass(slots=True)
class GpuHabits:
    """Sums over its `steps`."""

    pod: str
    index: str
    model: str
    is_whole: bool
    shared: bool = False
    steps: int = 0
    kernel: float = 0.0
    sm: float = 0.0
    sent_bytes: float = 0.0
    slowed: int = 0

    def __str__(self) -> str:
        return f"GPU {self.index} of pod {self.pod}"


@dataclass
class WindowStats:
    steps: int = 0
    working_steps: int = 0
    """Those with a sign of work on a GPU."""
    low_steps: int = 0
    cpu_steps: int = 0
    cpu_cores: float = 0.0
    gpus: dict[tuple[str, str], GpuHabits] = field(default_factory=dict)

    def take_activities_of(self, other: "WindowStats") -> None:
        """Those that a survey lacks. `other` has the same time in longer steps."""
        if other.cpu_steps:
            self.cpu_steps, self.cpu_cores = other.cpu_steps, other.cpu_cores
        for key in self.gpus.keys() & other.gpus.keys():
            own, means = self.gpus[key], other.gpus[key]
            scale = own.steps / means.steps
            own.sm, own.sent_bytes = means.sm * scale, means.sent_bytes * scale
            own.slowed = round(means.slowed * scale)

    def observe(self, timeline: Timeline) -> None:
        self.steps += 1
        busiest, works = 0.0, False
        for uid, pod in timeline.pods.items():
            if pod.host.cpu_cores is not None:
                self.cpu_steps, self.cpu_cores = (
                    self.cpu_steps + 1,
                    self.cpu_cores + pod.host.cpu_cores,
                )
            for device, gpu in pod.gpus.items():
                if not is_measured(gpu):
                    continue
                reading = gpu.reading
                if (own := self.gpus.get((uid, device))) is None:
                    own = GpuHabits(pod.pod.name, reading.index, reading.model, reading.part == 1)
                    self.gpus[uid, device] = own
                kernel, sm, _, _ = activities(reading)
                own.steps, own.kernel, own.sm = (
                    own.steps + 1,
                    own.kernel + kernel,
                    own.sm + (sm or 0),
                )
                own.shared = reading.shared
                if reading.extras:
                    own.sent_bytes += reading.extras.sent_bytes or 0
                    own.slowed += bool(reading.extras.slowed)
                busiest, works = max(busiest, kernel), works or gpu.state is GpuState.WORKING
        self.working_steps += works
        self.low_steps += busiest * 100 <= LOW_UTIL
