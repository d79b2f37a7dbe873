"""Merges the GPU series of one piece of time into devices, each signal in its own unit."""

from collections.abc import Iterable, Mapping

from gpuwarden.api.pods import GpuPod
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.attribution import (
    Device,
    DeviceKey,
    PodIndex,
    device_key,
    drop_board_figures,
)
from gpuwarden.telemetry.columns import Answers, Column, Series, highest, scaled
from gpuwarden.telemetry.queries import (
    GPU_METRICS,
    HOST_LABELS,
    NAME_LABEL,
    USUAL_NAMES,
    UTIL_RATIO,
)
from gpuwarden.telemetry.shares import add_shares


class DeviceMerger:
    def __init__(self) -> None:
        self._in_percent: set[DeviceKey] = set()

    def merge(
        self,
        named: Answers,
        plain: Answers,
        means: Answers,
        shares: Iterable[Series],
        index: PodIndex,
    ) -> list[Device]:
        """Only the `named` series have a device's facts and its pod among their labels."""
        devices: dict[DeviceKey, Device] = {}
        wholes, parts = set[DeviceKey](), list[tuple[DeviceKey, GpuPod, Column]]()
        for signal, answer in named.items():
            for labels, column in answer:
                if key := device_key(labels):
                    device = devices.get(key) or devices.setdefault(key, Device.of(key, labels))
                    pods, is_part = index.holders(labels), "vgpu" in labels
                    device.virtual |= is_part or bool(pods and pods[0].gpu_group)
                    if labels.get(NAME_LABEL) == UTIL_RATIO:
                        self._note_unit(key, column)
                    device.add(signal, values := self._in_unit(signal, labels, column), pods)
                    if signal != "util":
                        continue
                    device.host = labels.get(HOST_LABELS[0]) or labels.get(HOST_LABELS[1], "")
                    if is_part:
                        parts += ((key, pod, values) for pod in pods)
                    elif not pods:
                        wholes.add(key)
        # Only from 4.8.2 are dcgm-exporter's copies each pod's own, beside one for the device.
        for key, pod, values in (part for part in parts if part[0] in wholes):
            devices[key].add_share(pod, values)
        add_shares(devices, shares, index)
        self._fill({key: device.signals for key, device in devices.items()}, plain)
        self._fill({key: device.means for key, device in devices.items()}, means)
        drop_board_figures(list(devices.values()))
        return list(devices.values())

    def _fill(
        self, devices: Mapping[DeviceKey | None, dict[str, Column]], answers: Answers
    ) -> None:
        for signal, answer in answers.items():
            is_in_unit = GPU_METRICS[signal][USUAL_NAMES[signal]] == 1
            for labels, column in answer:
                if (known := devices.get(device_key(labels))) is not None:
                    is_ready = is_in_unit and NAME_LABEL not in labels
                    values = column if is_ready else self._in_unit(signal, labels, column)
                    known[signal] = highest(known[signal], values) if signal in known else values

    def _note_unit(self, key: DeviceKey, column: Column) -> None:
        """DCGM 4.6 serves 0-100 under the name of the ratio."""
        if any(value and value > 2 for value in column):
            self._in_percent.add(key)
        elif any(value and value % 1 for value in column):
            self._in_percent.discard(key)

    def _in_unit(self, signal: str, labels: Labels, column: Column) -> Column:
        name = labels.get(NAME_LABEL) or USUAL_NAMES[signal]
        if name == UTIL_RATIO and device_key(labels) in self._in_percent:
            return column
        factor = GPU_METRICS[signal][name]
        # Per-process shares are summed, and can pass the whole by a little.
        return scaled(column, factor, 100) if factor == 100 else scaled(column, factor)
