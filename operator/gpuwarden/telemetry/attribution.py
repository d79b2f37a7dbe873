"""Decides which pod each series, and each GPU, belongs to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat

from gpuwarden.api.pods import GpuPod, mig_part
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.columns import Column, highest
from gpuwarden.telemetry.queries import POD_LABELS
from gpuwarden.telemetry.samples import SIGNAL_LIMITS, Extras, Means, Reading, Step
from gpuwarden.telemetry.spelling import board_name

DeviceKey = tuple[str, str]
# Processes are sampled at other moments than their GPU, so their shares seldom add up to it.
_ACCOUNTED = 1 / 4
_ABSENT = repeat(None)


def pod_named(labels: Labels) -> tuple[str, str] | None:
    """The namespace and name, by the most trusted labels that are set."""
    for namespace_label, pod_label in POD_LABELS:
        if name := labels.get(pod_label):
            # A scrape renames only the labels that collide, which may be `namespace` alone.
            own = None if pod_label == "pod" else labels.get(namespace_label)
            return own or labels.get("exported_namespace") or labels.get("namespace", ""), name
    return None


class PodIndex:
    def __init__(self, pods: Iterable[GpuPod], knows_uids: bool = True) -> None:
        self._pods = {(pod.namespace, pod.name): pod for pod in pods}
        self._knows_uids = knows_uids
        self._fractions: dict[tuple[str | None, str], list[GpuPod]] = {}
        for pod in self._pods.values():
            if pod.gpu_group and not pod.reserves_gpu:
                self._fractions.setdefault((pod.node, pod.gpu_group), []).append(pod)

    def holders(self, labels: Labels) -> Sequence[GpuPod]:
        """Of the GPU that a series is about. A reserved one belongs to the pods of its group."""
        pod = self.owner(labels)
        if pod and pod.reserves_gpu:
            return self._fractions.get((pod.node, pod.gpu_group or ""), ())
        return (pod,) if pod else ()

    def owner(self, labels: Labels) -> GpuPod | None:
        """Only workloads' pods are known, so a free GPU never passes for the exporter's."""
        pod = self._pods.get(pod_named(labels) or ("", ""))
        if pod is None and "exported_namespace" in labels and device_key(labels) is None:
            # A pod's own metric may have a `namespace` label that means something else.
            pod = self._pods.get(pod_named({**labels, "exported_namespace": ""}) or ("", ""))
        if pod and self._knows_uids and labels.get("pod_uid", "") not in ("", pod.uid):
            return None
        return pod


def device_key(labels: Labels) -> DeviceKey | None:
    board = labels.get("UUID") or labels.get("uuid")
    return (board_name(board), labels.get("GPU_I_ID", "")) if board else None


@dataclass(slots=True)
class Device:
    """One GPU or MIG slice over a run of steps, merged from all the series that report it."""

    board: str
    instance: str
    index: str
    model: str
    part: float
    virtual: bool = False
    signals: dict[str, Column] = field(default_factory=dict)
    means: dict[str, Column] = field(default_factory=dict)
    present: Column = field(default_factory=list)
    """None in the steps that do not have it."""
    holders: dict[str, tuple[GpuPod, Column]] = field(default_factory=dict)
    """By UID: each pod that it is labelled with, and in which steps."""
    shares: dict[str, Column] = field(default_factory=dict)
    """By UID: each pod's own utilization, where something measures that."""
    host: str = ""
    """It is the same for the GPUs of one node."""
    is_brief: bool = False

    @classmethod
    def of(cls, key: DeviceKey, labels: Labels) -> "Device":
        board, instance = key
        index, model = labels.get("gpu", board), labels.get("modelName", "")
        if not instance:
            return cls(board, instance, index, model, 1.0)
        part = mig_part(labels.get("GPU_I_PROFILE", "1g"), model)
        return cls(board, instance, f"{index}/{instance}", model, part)

    @property
    def is_held_whole(self) -> bool:
        return len(self.holders) == 1 and not (self.virtual or self.instance)

    def add(self, signal: str, column: Column, pods: Iterable[GpuPod]) -> None:
        if not self.present:
            self.signals[signal] = self.present = column
            self.holders = {pod.uid: (pod, column) for pod in pods}
            return
        self.signals[signal] = highest(self.signals.get(signal), column)
        before, self.present = self.present, _either(self.present, column)
        for pod in pods:
            _, held = self.holders.get(pod.uid, (pod, None))
            self.holders[pod.uid] = pod, self.present if held is before else _either(held, column)

    def add_share(self, pod: GpuPod, column: Column) -> None:
        self.shares[pod.uid] = highest(self.shares.get(pod.uid), column)
        _, held = self.holders.get(pod.uid, (pod, None))
        self.holders[pod.uid] = pod, highest(held, column)

    def readings(self, extras: Iterable[Extras | None] | None) -> Iterator[Reading]:
        columns = map(self.signals.get, SIGNAL_LIMITS, repeat(_ABSENT))
        means: Iterable[Means | None] = _ABSENT
        if self.means:
            means = map(Means, *map(self.means.get, Means._fields, repeat(_ABSENT)))
        facts = map(repeat, (self.index, self.model, self.virtual, self.part))
        last = (means, extras or _ABSENT, repeat(False), repeat(self.is_brief))
        return map(Reading, *facts, *columns, *last)


def _either(known: Column | None, other: Column) -> Column:
    return known if known is not None and None not in known else highest(known, other)


def drop_board_figures(devices: Sequence[Device]) -> None:
    """A slice repeats its whole board's figures. Power can check it only while all are at rest."""
    slices = [device for device in devices if device.instance]
    engines: dict[str, Column] = {}
    for device in (device for device in slices if "engine" in device.signals):
        engines[device.board] = highest(engines.get(device.board), device.signals["engine"])
    for device in slices:
        for columns in (device.signals, device.means):
            columns.pop("util", None)
            columns.pop("memory_util", None)
        if "power" in device.signals and device.board in engines:
            pairs = zip(device.signals["power"], engines[device.board], strict=True)
            device.signals["power"] = [None if busy else watts for watts, busy in pairs]


def place(step: Step, position: int, device: Device, key: str, reading: Reading) -> None:
    """File one reading under each pod that held the device in that step, or as free."""
    step.boards[device.board] = device.model
    if len(device.holders) == 1 and not device.virtual:  # nearly all, and they need no lists
        ((pod, steps),) = device.holders.values()
        if steps[position] is not None and not pod.shares_gpus:
            step.sample_of(pod.uid).gpus[key] = reading
            return
    pods = [pod for pod, steps in device.holders.values() if steps[position] is not None]
    if not pods:
        step.free[key] = reading
    shares = _shares(device, position, reading, pods) if device.virtual else {}
    for pod in pods:
        own = reading
        if pod.uid in shares:
            own = _own_share(reading, shares[pod.uid], len(pods))
        elif pod.shares_gpus or len(pods) > 1:
            own = replace(reading, shared=True, part=device.part / len(pods))
        step.sample_of(pod.uid).gpus[key] = own


def _shares(
    device: Device, position: int, reading: Reading, pods: list[GpuPod]
) -> dict[str, float]:
    """Of a busy GPU. Every source reads 0 for a process that it fails to see, so the shares are
    believed only while they account for the work."""
    if not reading.kernel or device.instance:
        return {}
    if len(pods) == 1 and pods[0].gpu_group:
        return {pods[0].uid: reading.kernel}
    shares = {uid: column[position] for uid, column in device.shares.items()}
    measured = {uid: min(share, 100) for uid, share in shares.items() if share is not None}
    return measured if sum(measured.values()) >= _ACCOUNTED * reading.kernel else {}


def _own_share(reading: Reading, util: float, sharers: int) -> Reading:
    """The energy still tells a new sample from a repeated one."""
    return Reading(
        reading.index,
        reading.model,
        part=reading.part / sharers,
        util=util,
        energy=reading.energy,
        means=Means(min(util * sharers, 100), None, None, None, None),
        is_own_share=True,
    )


def note_free_gpus_at_work(step: Step, devices: Mapping[str, Device]) -> None:
    """`devices` are by their keys in the step."""
    hosts = {
        devices[key].host for key, free in step.free.items() if free.kernel and free.memory_mib != 0
    }
    hosts.discard("")
    for device in (device for device in devices.values() if device.host in hosts) if hosts else ():
        for pod, _ in device.holders.values():
            if pod.sees_all_gpus and not device.is_brief:
                step.sample_of(pod.uid).sees_free_gpu_work = True
