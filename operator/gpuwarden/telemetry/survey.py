"""The first, light read of every GPU, which shows where the other signals are worth reading."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain, repeat

from gpuwarden.api.pods import GpuPod
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.attribution import Device, device_key
from gpuwarden.telemetry.columns import Answers, Column, Series
from gpuwarden.telemetry.samples import Lows
from gpuwarden.telemetry.spelling import board_name

InQuestion = Callable[[range, Mapping[str, Lows]], Collection[GpuPod]]
"""Is given some steps and each pod's lows in them, by UID. Returns the pods to read in detail."""

_NO_PROOF = Lows(1, 0, 0)


def lows_of(
    util: Column, memory_util: Iterable[float | None], power: Iterable[float | None]
) -> Lows:
    """Of one GPU. A sample that has its power and lacks one of the others proves nothing."""
    least_busy = least_moving = math.inf
    for busy, moving, watts in zip(util, memory_util, power, strict=False):
        if busy is not None or watts is not None:
            least_busy, least_moving = min(least_busy, busy or 0), min(least_moving, moving or 0)
    return Lows(1, least_busy, least_moving) if least_busy < math.inf else _NO_PROOF


def lows_by_pod(devices: Iterable[Device]) -> dict[str, Lows]:
    found: dict[str, Lows] = {}
    for device in devices:
        lows, signals = _NO_PROOF, device.signals
        if device.is_held_whole and "memory_util" in signals:
            lows = lows_of(
                signals["util"], signals["memory_util"], signals.get("power") or repeat(None)
            )
        for uid, (pod, _) in device.holders.items():
            own = _NO_PROOF if pod.shares_gpus else lows
            found[uid] = found[uid].plus(own) if uid in found else own
    return found


class Surveyed:
    """A survey's answers, kept so that those of the boards in question are not asked for twice."""

    def __init__(self, answers: Mapping[str, Iterable[Series]]) -> None:
        self.series = {signal: list(answer) for signal, answer in answers.items()}

    def leave_out(self, boards: Collection[str]) -> None:
        self.series = {
            signal: [
                one
                for one in series
                # The first test is only the quicker way to the same answer.
                if one[0].get("UUID") not in boards
                and (key := device_key(one[0]))
                and key[0] not in boards
            ]
            for signal, series in self.series.items()
        }

    def named_and_plain(self) -> tuple[Answers, Answers]:
        """Only utilization was asked for with the labels of its pods."""
        plain = dict(self.series)
        return {"util": plain.pop("util")}, plain

    def boards(self) -> set[tuple[str, str]]:
        """Each as its label and value in the store."""
        return {_board(labels) for labels, _ in chain.from_iterable(self.series.values())}

    def unusual_spellings(self) -> dict[str, tuple[str, str]]:
        boards = (_board(labels) for labels, _ in self.series["util"])
        return {board_name(it[1]): it for it in boards if it != ("UUID", board_name(it[1]))}


def _board(labels: Labels) -> tuple[str, str]:
    return ("UUID", labels["UUID"]) if "UUID" in labels else ("uuid", labels.get("uuid", ""))
