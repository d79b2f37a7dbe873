"""A workload's pods, reduced to the facts that judging and planning need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache

from gpuwarden.api.model import Json

_GPU_RESOURCE = re.compile(
    r"nvidia\.com/(gpu|mig-[^/]+?)(\.shared)?"
    r"|deviceclass\.resource\.kubernetes\.io/(gpu|mig)\.nvidia\.com"
)


@lru_cache(256)
def is_gpu(resource: str) -> bool:
    return bool(_GPU_RESOURCE.fullmatch(resource))


@lru_cache(256)
def mig_part(profile: str, model: str) -> float:
    """A slice such as 3g.40gb has 3 of its board's 7 compute slices, or of 4 on some models."""
    match = re.search(r"([1-7])g", profile)
    slices = 4 if re.search(r"\bA30\b|RTX.PRO", model) else 7
    return min(int(match[1]) / slices, 1.0) if match else 1.0


class PodState(StrEnum):
    UNSCHEDULED = "Unscheduled"
    NEVER_STARTED = "NeverStarted"
    CRASH_LOOPING = "CrashLooping"
    RUNNING = "Running"
    ENDED = "Ended"


@dataclass(frozen=True, slots=True)
class GpuContainer:
    name: str
    cpu_request: float | None = None
    cpu_limit: float | None = None
    restarts_on_resize: bool = False
    granted_cpu_limit: float | None = None
    """By the kubelet's report. It stays the old one where the node cannot do a resize."""


@dataclass(frozen=True, slots=True)
class GpuPod:
    name: str
    uid: str
    gpus: int
    started: float = 0
    """When it was given its GPUs."""
    running_since: float = 0
    """When its GPU containers first started, which a slow image pull puts much later."""
    has_crashed: bool = False
    restarted_at: float = 0
    """When a GPU container that is running now began again after a crash."""
    previous_run: tuple[float, float] = (0, 0)
    """The start and the end of that container's run before."""
    probed_until: float = 0
    """Samples up to this time may show the probe's kernels, and are not the pod's."""
    ended: float | None = None
    namespace: str = ""
    state: PodState = PodState.RUNNING
    node: str | None = None
    rank: int | None = None
    shares_gpus: bool = False
    gpu_group: str | None = None
    """Under KAI or Run:ai: what ties fractions of a GPU to the pod that reserves it for them."""
    reserves_gpu: bool = False
    """Whether it is that pod, which does no work of its own."""
    sees_all_gpus: bool = False
    """Whether it can also use the GPUs of its node that it was not given."""
    host_network: bool = False
    """Whether the traffic that cAdvisor shows for it is that of its whole node."""
    gpu_part: float = 1.0
    """The part of a whole GPU that each of its GPUs is."""
    ready_since: float | None = None
    delete_by: float | None = None
    """The end of its grace period, once it is terminating."""
    on_lost_node: bool = False
    resizing: bool = False
    guaranteed: bool = False
    deletion_cost: str | None = None
    owner_uid: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    """Only gpuwarden's own."""
    group: str | None = None
    """The pod group, of Kueue or of a gang scheduler, that it belongs to."""
    containers: tuple[GpuContainer, ...] = ()
    resources: Mapping[str, int] = field(default_factory=dict)
    """Its GPUs by resource name. Those from DRA claims have none."""
    claims: tuple[str, ...] = ()
    placement: Json | None = None
    """Its selector, affinity and tolerations, while the scheduler finds no node for it."""
    cpu: int = 0
    """The millicores that the whole pod requests."""
    memory: int = 0

    @property
    def requests(self) -> dict[str, int]:
        """What it takes of a node, GPUs first."""
        host = {"cpu": self.cpu, "memory": self.memory}
        return {**self.resources, **{name: amount for name, amount in host.items() if amount}}

    @property
    def holds_gpus(self) -> bool:
        return self.state not in (PodState.UNSCHEDULED, PodState.ENDED)

    @property
    def active(self) -> bool:
        """Whether its owner counts it as one of its replicas."""
        return self.state is not PodState.ENDED and self.delete_by is None
