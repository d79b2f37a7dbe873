"""Turns each row of a log, whatever its form, into readings."""

import re
import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from gpuwarden.api.text import LONGEST_NAME
from gpuwarden.errors import InputError
from gpuwarden.telemetry.recordings.cells import TimeReader, decimal_mark, is_absent, read_number
from gpuwarden.telemetry.recordings.columns import Row
from gpuwarden.telemetry.recordings.doubts import Doubts
from gpuwarden.telemetry.recordings.hints import Hints
from gpuwarden.telemetry.recordings.skipped import Skipped
from gpuwarden.telemetry.samples import Reading

_SAMPLE_ROWS = 500
_INDEX = re.compile(r"(?:(?:GPU|cuda|nvidia)[:_ ]?)?0*(\d{1,4})(?:[.,]0+)?", re.I)


class Sample(NamedTuple):
    at: float
    line: int
    reading: Reading


class Source(NamedTuple):
    """All that the log says of which GPU a sample is from."""

    gpu: str
    host: str
    device: str


class RowReader:
    def __init__(self, rows: Iterator[Row], hints: Hints, skipped: Skipped) -> None:
        self._hints, self._skipped = hints, skipped
        sample = list(islice(rows, _SAMPLE_ROWS))
        self._rows = chain(sample, rows)
        self._decimal = decimal_mark(cell for row in sample for cell in row.cells)
        self._times = TimeReader(self._decimal, map(_time_cell, sample))
        self._turns: dict[Source, int] = {}
        self.count = 0
        self.doubts = Doubts(hints)
        self.blank_times: list[float] = []
        """Of the rows that say nothing of any GPU."""
        if sample and hints.interval is None and not any(map(_time_cell, sample)):
            raise InputError(
                "has no timestamps. Name their column with --column time=NAME, or give the time "
                "between samples with --interval, such as --interval 1s"
            )

    def __iter__(self) -> Iterator[tuple[Source, Sample]]:
        takes_turns = (self._hints.gpus or 1) > 1
        for row in self._rows:
            if takes_turns and self._skipped.any_before(row.line) and not _names_gpu(row):
                self._skipped.refuse("With --gpus, the rows after it would go to the wrong GPU")
            try:
                yield from self._read(row)
            except ValueError as error:
                self._skipped.add(row.line, str(error))

    def _read(self, row: Row) -> list[tuple[Source, Sample]]:
        readings = self._readings(row)
        at = self._time(row) if self._hints.interval is None else None
        if at is not None and not readings:
            self.blank_times.append(at)
        self.count += 1
        host, device, model = (_cell(row, role) for role in ("host", "device", "model"))
        self.doubts.see_columns(row.columns, _names_gpu(row))
        samples = []
        for reading in readings:
            reading.model = sys.intern(model)
            self.doubts.see_reading(reading)
            source = Source(reading.index, host, device)
            samples.append((source, Sample(self._when(source, at), row.line, reading)))
        return samples

    def _readings(self, row: Row) -> list[Reading]:
        readings: dict[str | None, Reading] = {}
        if row.columns.signals and not row.columns.is_wide:
            readings[None] = Reading(self._gpu(row))
        for column in row.columns.signals:
            if is_absent(cell := row.cells[column.position]):
                continue
            try:
                value, unit = read_number(cell, self._decimal)
                value *= column.scale(unit)
            except ValueError as error:
                raise _bad_cell(column.name, cell, error) from None
            if column.gpu not in readings:
                readings[column.gpu] = Reading(column.gpu or "")
            readings[column.gpu].add(column.signal, value)
            self.doubts.see_value(row.line, column, value, has_unit=bool(unit or column.unit))
        return list(readings.values())

    def _gpu(self, row: Row) -> str:
        places = row.columns.places
        if (position := places.get("gpu", places.get("device"))) is None:
            return str(self.count % (self._hints.gpus or 1))
        if is_absent(cell := row.cells[position]) or len(cell) > LONGEST_NAME:
            raise _bad_cell(row.columns.names[position], cell, "names no GPU")
        index = _INDEX.fullmatch(cell)
        return sys.intern(index[1] if index else cell)

    def _time(self, row: Row) -> float:
        if not (cell := _time_cell(row)):
            raise ValueError("has no time")
        try:
            at = self._times.read(cell, row.columns.time_unit)
        except ValueError as error:
            raise _bad_cell(row.columns.names[row.columns.places["time"]], cell, error) from None
        if not self.count:
            self.doubts.see_first_time(row.columns, cell)
        return at

    def _when(self, source: Source, at: float | None) -> float:
        if at is not None:
            return at
        self._turns[source] = self._turns.get(source, -1) + 1
        return self._turns[source] * (self._hints.interval or 0)


def _cell(row: Row, role: str) -> str:
    position = row.columns.places.get(role)
    return "" if position is None else row.cells[position][:LONGEST_NAME]


def _time_cell(row: Row) -> str:
    return f"{_cell(row, 'date')} {_cell(row, 'time')}".strip()


def _names_gpu(row: Row) -> bool:
    return row.columns.is_wide or not row.columns.places.keys().isdisjoint(("gpu", "device"))


def _bad_cell(column: str, cell: str, problem: object) -> ValueError:
    return ValueError(f"{cell[:40]!r} in column {column[:60]!r} {problem}")
