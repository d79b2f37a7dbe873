"""Loads made-up or recorded samples into a real Prometheus, for the demo and the tests."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import requests
from numpy.typing import ArrayLike, NDArray

from gpuwarden.errors import GpuwardenError
from gpuwarden.sandbox.binaries import fetch_servers
from gpuwarden.sandbox.processes import Processes
from gpuwarden.sandbox.sandbox import start_prometheus
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.prometheus import Prometheus

Floats = NDArray[np.float64]
# Prometheus refuses a sample that is an hour older than its newest.
_WINDOW = 3000
ANY_ORDER = ("--storage.tsdb.min-block-duration=60d",)
"""With these flags that hour becomes a month, and every sample stays in memory."""
_LARGEST_REQUEST = 8 * 2**20
# A protobuf Sample, whose time in milliseconds takes six bytes until the year 2109.
_SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("tag", "u1"), ("time", "u1", 6)])


class Series(NamedTuple):
    name: str
    labels: Mapping[str, str]
    times: Floats
    values: Floats


def series(name: str, labels: Mapping[str, str], times: ArrayLike, values: ArrayLike) -> Series:
    at = np.asarray(times, float)
    return Series(name, labels, at, np.broadcast_to(np.asarray(values, float), at.shape))


@contextmanager
def running_prometheus(*flags: str) -> Iterator[str]:
    with closing(Processes()) as processes:
        url = start_prometheus(processes, fetch_servers(), [], *flags)
        processes.wait_for("Prometheus", Prometheus(url, Access(5)).now)
        yield url


def write(
    url: str, points: Iterable[tuple[str, Mapping[str, str], Sequence[tuple[float, float]]]]
) -> None:
    """Each series as a name, labels and pairs of a time and a value, all in one request."""
    made = (series(name, labels, *np.reshape(pairs, (-1, 2)).T) for name, labels, pairs in points)
    _post(url, b"".join(_encode(_labels(series), series.times, series.values) for series in made))


def load(url: str, everything: Sequence[Series]) -> None:
    """Oldest first, over any length of time."""
    filled = [(_labels(series), series) for series in everything if len(series.times)]
    first = min(batch.times[0] for _, batch in filled)
    for start in np.arange(first, max(batch.times[-1] for _, batch in filled) + 1, _WINDOW):
        message = bytearray()
        for labels, batch in filled:
            part = slice(*np.searchsorted(batch.times, (start, start + _WINDOW)))
            message += _encode(labels, batch.times[part], batch.values[part])
            if len(message) > _LARGEST_REQUEST:
                _post(url, bytes(message))
                message.clear()
        _post(url, bytes(message))


def load_in_any_order(url: str, everything: Iterable[Series]) -> None:
    """Each series whole, which is far quicker where they are many and short. Needs ANY_ORDER."""
    message = bytearray()
    for batch in everything:
        message += _encode(_labels(batch), batch.times, batch.values)
        if len(message) > _LARGEST_REQUEST:
            _post(url, bytes(message))
            message.clear()
    _post(url, bytes(message))


class Grid:
    """Many series that are sampled at the same times, which lets them be encoded together."""

    def __init__(self, name: str, labels: Iterable[Mapping[str, str]]) -> None:
        self._labels = [_labels(series(name, label_set, (), ())) for label_set in labels]

    def write(self, url: str, times: Floats, values: Floats) -> None:
        """`values` has a row for each series."""
        samples = _samples(times, np.broadcast_to(values, (len(self._labels), len(times))))
        rows = (
            _field(1, label_set + row.tobytes())
            for label_set, row in zip(self._labels, samples, strict=True)
        )
        _post(url, b"".join(rows))


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _labels(series: Series) -> bytes:
    pairs = sorted({"__name__": series.name, **series.labels}.items())
    return b"".join([_label(name, value) for name, value in pairs if value])


@lru_cache(4096)
def _label(name: str, value: str) -> bytes:
    return _field(1, _field(1, name.encode()) + _field(2, value.encode()))


def _encode(labels: bytes, times: Floats, values: Floats) -> bytes:
    return _field(1, labels + _samples(times, values).tobytes()) if len(times) else b""


def _samples(times: Floats, values: Floats) -> NDArray[np.void]:
    samples = np.empty(values.shape, _SAMPLE)
    samples["head"], samples["value"], samples["tag"] = b"\x12\x10\x09", values, 0x10
    sevens = np.rint(times * 1000).astype(np.int64)[:, None] >> np.arange(0, 42, 7) & 127
    samples["time"] = sevens | np.array([128] * 5 + [0])
    return samples


def _post(url: str, message: bytes) -> None:
    if not message:
        return
    # Snappy's format allows one long literal, which needs no compressor.
    literal = _varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message
    response = requests.post(f"{url}/api/v1/write", data=literal, timeout=120)
    if not response.ok:
        raise GpuwardenError(f"Prometheus refused the samples: {response.text}")
