"""GPUInspection: the operator's request to look inside one pod, and the probe's answer."""

import hashlib
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field

from gpuwarden.api.model import Model, Timestamp

Wait = Literal["collective", "device-sync", "lock", "queue", "loader", "sleep", "storage"]


def node_label(node: str) -> str:
    """A node's name can be too long for a label's value. The probe works out the same digest."""
    return hashlib.sha256(node.encode()).hexdigest()[:32]


class ProcessState(StrEnum):
    PROGRESSING = "progressing"
    HUNG = "hung"
    UNKNOWN = "unknown"


class Frame(Model):
    file: str
    """The path of the Python source file."""
    line: int
    """The line number in the source file."""
    function: str
    """The name of the function that contains the line."""

    def __str__(self) -> str:
        return f"{self.function}, {self.file.rpartition('/')[2]}:{self.line}"


class Hotspot(Frame):
    share: float
    """The share of the job's CPU time that was spent on this line, from 0 to 1."""


class StackGroup(Model):
    pids: list[int]
    """The IDs, on the node, of the processes that have this stack."""
    ranks: list[int] = Field(default=[])
    """The ranks of the processes in this group, if their environment variables give them."""
    state: ProcessState
    """Whether the processes in this group are progressing or hung, or unknown if the probe cannot
    tell."""
    wait: Wait | None = None
    """The kind of wait in which the processes in this group are blocked."""
    call: str | None = None
    """The library call in which the processes wait, such as all_reduce."""
    activity: str | None = None
    """The sign of progress that the processes show, such as the rate at which they write files."""
    frame: Frame | None = None
    """The innermost stack frame that is in the job's own code and not in a library."""
    stack: list[Frame] = Field(default=[])
    """The Python stack of the main thread, with the innermost frame first."""
    suspect: bool = False
    """True if this group stands out among the pod's ranks as the one that the others may be waiting
    for."""
    behind: list[int] = Field(default=[])
    """The ranks that NCCL reports as lagging behind the others, or as missing."""


class InspectionSpec(Model):
    workload: str
    """The name of the GPUWorkload that watches the pod."""
    pod: str
    """The name of the pod to inspect. It must be in the same namespace as this GPUInspection."""
    pod_uid: str = Field(alias="podUID")
    """The UID of the pod to inspect."""
    node: str
    """The node that the pod runs on. Only the probe on that node may write the status."""
    continuous: bool = False
    """If true, the probe inspects the pod again and again. The operator sets this while none of the
    workload's GPUs works."""
    request: str = ""
    """An ID for a one-off request. Each new value makes the probe inspect the pod once, and also
    find where the job's CPU time goes."""


class InspectionStatus(Model):
    at: Timestamp
    """When the latest inspection ended. While the result stays the same, the probe updates this
    only at each heartbeat."""
    request: str = ""
    """The latest value of `spec.request` that the probe has answered."""
    state: ProcessState
    """Whether the pod's processes are progressing or hung, or unknown if the probe cannot tell."""
    reason: str
    """The cause of the state as one CamelCase word, such as Deadlock or FileIO."""
    message: str
    """What the probe saw in the pod's processes, as a sentence."""
    world_size: int | None = None
    """The number of ranks in the whole job, if the processes' environment variables give it."""
    groups: list[StackGroup] = Field(default=[])
    """The pod's ranks, with those that have the same stack in one group."""
    hotspots: list[Hotspot] = Field(default=[])
    """The lines of code that used the most CPU time, in the inspection that answered
    `spec.request`."""


class InspectionMetadata(Model):
    namespace: str
    name: str
    creation_timestamp: Timestamp


class Inspection(Model):
    metadata: InspectionMetadata
    spec: InspectionSpec
    status: InspectionStatus | None = None

    def without_stacks(self) -> Self:
        for group in self.status.groups if self.status else ():
            group.stack = []
        return self
