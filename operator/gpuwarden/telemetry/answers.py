"""Decodes Prometheus's answers. A large sweep has tens of thousands of series."""

from collections.abc import Mapping
from itertools import chain
from typing import TypeVar

from msgspec import DecodeError, Raw, Struct, json

from gpuwarden.api.model import Json
from gpuwarden.telemetry.spelling import respell, tags_in

Labels = Mapping[str, str]
Points = list[float]
"""Times and values in turn."""

_Shape = TypeVar("_Shape")


class _Series(Struct, gc=False):
    metric: dict[str, str]
    values: tuple[Points, ...] = ()
    """A native histogram has none."""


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
        respell(series["metric"], tags)
    return found


def read_range(result: Raw, query: str) -> list[tuple[Labels, Points]]:
    # A list for each point would take most of the time, so they are joined first. Values come as
    # strings, and the decoder knows every spelling but one.
    text = bytes(result).replace(b'"],[', b'",').replace(b'"+Inf"', b'"Inf"')
    found, tags = _decode(text, list[_Series]), tags_in(query)
    return [
        (respell(it.metric, tags), it.values[0] if len(it.values) == 1 else [*chain(*it.values)])
        for it in found
    ]


def read_error(body: bytearray) -> Json:
    """Empty if it is no JSON object, as when a proxy sends a page."""
    try:
        return _decode(body, Json)
    except DecodeError:
        return {}


def _decode(text: bytes | bytearray | Raw, shape: type[_Shape]) -> _Shape:
    try:
        return json.decode(text, type=shape, strict=False)
    except UnicodeDecodeError as error:
        raise DecodeError from error
