"""Decodes Prometheus's answers. A large sweep has tens of thousands of series."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

from msgspec import DecodeError, Raw, Struct, json

from gpuwarden.api.model import Json
from gpuwarden.telemetry.spelling import respell, respell_tag, tags_in

Labels = Mapping[str, str]

# Every sweep brings the same labels again. This holds those of about 12,000 GPUs.
_LABEL_SETS_KEPT = 32_768
_LONGEST_KEPT = 1000
_Shape = TypeVar("_Shape")


class Point(Struct, array_like=True, gc=False):
    at: float
    text: str


class _Series(Struct, gc=False):
    metric: Raw
    values: list[Point]


class _Data(Struct):
    result: Raw


class Answer(Struct, rename="camel"):
    """Its result is left as text, for the caller who knows what it asked for."""

    data: _Data
    warnings: list[object] | None = None
    is_partial: bool | None = None


def read_answer(body: bytearray) -> Answer:
    """Like the two that follow, it raises DecodeError for anything but Prometheus's format."""
    return _decode(body, Answer)


def read_instant(result: Raw, query: str) -> list[Json]:
    found, tags = _decode(result, list[Json]), tags_in(query)
    for series in found:
        series["metric"] = respell_tag(respell(series["metric"]), tags)
    return found


def read_range(result: Raw, query: str) -> list[tuple[Labels, list[Point]]]:
    """The labels are shared between answers."""
    found = [
        ((_kept_labels if len(text) <= _LONGEST_KEPT else _labels)(text), series.values)
        for series in _decode(result, list[_Series])
        for text in (bytes(series.metric),)
    ]
    tags = tags_in(query)
    return [(respell_tag(labels, tags), points) for labels, points in found] if tags else found


def read_error(body: bytearray) -> Json:
    """Empty if it is no JSON object, as when a proxy sends a page."""
    try:
        return _decode(body, Json)
    except DecodeError:
        return {}


def _decode(text: bytes | bytearray | Raw, shape: type[_Shape]) -> _Shape:
    try:
        return json.decode(text, type=shape)
    except UnicodeDecodeError as error:
        raise DecodeError from error


def _labels(text: bytes) -> Labels:
    return respell(_decode(text, dict[str, str]))


_kept_labels = lru_cache(_LABEL_SETS_KEPT)(_labels)
