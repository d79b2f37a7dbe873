"""Watches the rows go by for signs that a column does not mean what its name suggests."""

import re

from gpuwarden.errors import InputError
from gpuwarden.telemetry.recordings.columns import Columns, SignalColumn
from gpuwarden.telemetry.recordings.hints import SKIP, Hints
from gpuwarden.telemetry.recordings.names import WANDB, Trust
from gpuwarden.telemetry.samples import SIGNAL_LIMITS, Reading

_ENOUGH_ROWS = 10
_UNIX_SECONDS = re.compile(r"[12]\d{9}([.,]\d+)?")
_PERCENTAGES = {"util": "util", "memory_util": "mem_util"}


class Doubts:
    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._columns: Columns | None = None
        self._names: set[str] = set()
        self._lacks_gpu = False
        self._impossible = self._first_impossible = 0
        self._peaks: dict[str, float] = {}
        self._fractions: dict[str, SignalColumn] = {}
        """For each percentage, a column with no unit that has a value between 0 and 1."""
        self._at_rest = self._at_rest_with_memory = 0
        self._memory_column = ""
        self._time_notes: list[str] = []

    def see_columns(self, columns: Columns, names_gpu: bool) -> None:
        if columns is not self._columns:
            self._columns = columns
            self._names.update(columns.names)
            self._lacks_gpu |= bool(columns.signals) and not names_gpu

    def see_value(self, line: int, column: SignalColumn, value: float, has_unit: bool) -> None:
        signal = column.signal
        if not 0 <= value <= SIGNAL_LIMITS[signal]:
            self._impossible += 1
            self._first_impossible = self._first_impossible or line
        elif signal in _PERCENTAGES:
            self._peaks[signal] = max(value, self._peaks.get(signal, 0))
            if 0 < value < 1 and not has_unit:
                self._fractions[signal] = column
            if signal == "memory_util":
                self._memory_column = column.name

    def see_first_time(self, columns: Columns, cell: str) -> None:
        if columns.time_unit not in ("", "s") and _UNIX_SECONDS.fullmatch(cell):
            name = columns.names[columns.places["time"]]
            self._time_notes.append(
                f"Column {name!r} was read in {columns.time_unit}, but looks like Unix time in "
                f"seconds. If it is, say so with --column 'time:s={name}'."
            )

    def see_reading(self, reading: Reading) -> None:
        if reading.util == 0:
            self._at_rest += 1
            self._at_rest_with_memory += (reading.memory_util or 0) > 1

    def notes(self) -> list[str]:
        """Raises InputError where going on could turn work into waste."""
        for column in self._hints.named:
            if not any(map(column.matches, self._names)):
                verb = "skip" if column.role == SKIP else "read"
                raise InputError(f"has no column {column.name[:60]!r} for --column to {verb}")
        notes = self._time_notes + self._check_scales()
        if self._lacks_gpu and self._hints.gpus is None:
            notes.append(
                "No column names the GPU, so every row is read as one GPU. "
                "If the rows take turns among several, say how many with --gpus."
            )
        if self._impossible:
            notes.append(
                f"{self._impossible} impossible value(s) were taken as not measured, "
                f"the first on line {self._first_impossible}."
            )
        if self._at_rest_with_memory >= max(_ENOUGH_ROWS, self._at_rest / 2):
            notes.append(
                f"Column {self._memory_column!r} is read as memory activity, and counts as work "
                "while util is 0. If it is the share of memory held, leave it out with "
                f"--column 'skip={self._memory_column}'."
            )
        gpus = {match["gpu"] for name in self._names if (match := WANDB.fullmatch(name[:200]))}
        if len(gpus) > 1:
            notes.append(
                "W&B records every GPU of the machine, and all count as this job's. "
                "Leave out one that is not, as with --column 'skip=*gpu*.1.*'."
            )
        return notes

    def _check_scales(self) -> list[str]:
        """Work logged from 0 to 1 would read as a GPU that is nearly idle, or that spins."""
        notes = []
        for signal, role in _PERCENTAGES.items():
            if (column := self._fractions.get(signal)) and self._peaks[signal] <= 1:
                name = column.name
                doubt = (
                    f"{name!r} never exceeds 1, so it may be a fraction. Say which it is with "
                    f"--column '{role}:fraction={name}' or --column '{role}:percent={name}'"
                )
                if column.trust is not Trust.KNOWN:
                    raise InputError(f"column {doubt}")
                notes.append(f"Column {doubt}. It was read as a percentage.")
        return notes
