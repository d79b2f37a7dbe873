"""Puts the answers for one piece of time together as steps."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain

from gpuwarden.telemetry.attribution import Device, PodIndex, note_free_gpus_at_work, place
from gpuwarden.telemetry.columns import Answers, Series
from gpuwarden.telemetry.devices import DeviceMerger
from gpuwarden.telemetry.extras import ExtrasTable
from gpuwarden.telemetry.pod_series import ByPod, counter_columns, host_readings
from gpuwarden.telemetry.samples import HostReading, Step


@dataclass
class Asked:
    times: range
    named: Answers
    plain: Answers = field(default_factory=dict)
    means: Answers = field(default_factory=dict)
    hosts: Answers = field(default_factory=dict)
    counters: Iterable[Series] = ()
    shares: Iterable[Series] = ()
    own: Future[tuple[list[Series], set[str]]] | None = None
    extras: Future[ExtrasTable] | None = None
    brief: Sequence[Device] = ()
    detailed: Collection[str] | None = None

    def keep_brief(self, devices: Sequence[Device], detailed: Collection[str]) -> None:
        """No more is read of these devices. `detailed` has the UIDs of the other pods."""
        self.brief, self.detailed = devices, detailed
        for device in devices:
            device.is_brief = True

    def add(self, other: "Asked") -> None:
        """Its GPU and host series."""
        self.named, self.plain = _both(self.named, other.named), _both(self.plain, other.plain)
        self.means, self.hosts = _both(self.means, other.means), _both(self.hosts, other.hosts)


def _both(one: Answers, other: Answers) -> Answers:
    return {key: chain(one.get(key, ()), other.get(key, ())) for key in {**one, **other}}


def assemble(asked: Asked, merger: DeviceMerger, index: PodIndex) -> Iterator[Step]:
    devices = merger.merge(asked.named, asked.plain, asked.means, asked.shares, index)
    if asked.brief:
        # A share's series can name any board.
        boards = {device.board for device in asked.brief}
        devices = [*asked.brief, *(it for it in devices if it.board not in boards)]
    hosts = host_readings(asked.hosts, index, len(asked.times))
    if asked.detailed is not None:
        hosts = {uid: own for uid, own in hosts.items() if uid in asked.detailed}
    extras = asked.extras.result() if asked.extras else None
    own, unreadable = asked.own.result() if asked.own else ([], set())
    counters = counter_columns(chain(asked.counters, own), index)
    return _steps(asked.times, devices, extras, hosts, counters, unreadable, asked.detailed)


def _steps(
    times: range,
    devices: list[Device],
    extras: ExtrasTable | None,
    hosts: Mapping[str, Iterator[HostReading]],
    counters: ByPod,
    unreadable: Collection[str],
    detailed: Collection[str] | None,
) -> Iterator[Step]:
    """Made one at a time, since a step takes several times the memory of its columns."""
    gpus = [
        (
            device,
            f"{device.board}/{device.instance}",
            device.readings(
                extras.during((device.board, device.instance), times)
                if extras and not device.is_brief
                else None
            ),
        )
        for device in devices
    ]
    by_key = {key: device for device, key, _ in gpus}
    for position, at in enumerate(times):
        step = Step(at, unreadable=unreadable, detailed=detailed)
        for device, key, readings in gpus:
            reading = next(readings)
            if device.present[position] is not None:
                place(step, position, device, key, reading)
        note_free_gpus_at_work(step, by_key)
        for uid, host in hosts.items():
            step.sample_of(uid).host = next(host)
        for uid, columns in counters.items():
            for name, column in columns.items():
                if (value := column[position]) is not None:
                    step.sample_of(uid).progress[name] = value
        yield step
