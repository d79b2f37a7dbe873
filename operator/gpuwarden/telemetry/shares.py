"""Each pod's own use of a shared GPU, as HAMi or the probe measures it."""

from collections.abc import Iterable, Iterator, Mapping

from gpuwarden.api.pods import GpuPod
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.attribution import Device, DeviceKey, PodIndex
from gpuwarden.telemetry.columns import Series
from gpuwarden.telemetry.queries import SHARE_BOARD_LABELS
from gpuwarden.telemetry.spelling import board_name


def with_usual_pod_labels(labels: Labels) -> Labels:
    """HAMi has labels of its own before 2.9."""
    if "podname" not in labels:
        return labels
    return {**labels, "namespace": labels.get("podnamespace", ""), "pod": labels["podname"]}


def sharer(labels: Labels, index: PodIndex) -> tuple[GpuPod | None, str]:
    """The pod and its board. The probe names no board for a pod that has no process on any."""
    board = next((labels[label] for label in SHARE_BOARD_LABELS if label in labels), "")
    return index.owner(with_usual_pod_labels(labels)), board


def add_shares(
    devices: Mapping[DeviceKey, Device], answer: Iterable[Series], index: PodIndex
) -> None:
    without_process = {}
    for labels, column in answer:
        pod, board = sharer(labels, index)
        if pod and not board:
            without_process[pod.uid] = column
        elif pod and (device := devices.get((board_name(board), ""))):
            device.virtual = True
            device.add_share(pod, column)
    for device, pod in _holdings(devices.values()) if without_process else ():
        if pod.uid in without_process:
            device.add_share(pod, without_process[pod.uid])


def _holdings(devices: Iterable[Device]) -> Iterator[tuple[Device, GpuPod]]:
    return ((device, pod) for device in devices for pod, _ in list(device.holders.values()))
