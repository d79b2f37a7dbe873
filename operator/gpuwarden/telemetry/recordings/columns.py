"""Which of a header's columns are read, and as what."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gpuwarden.errors import InputError
from gpuwarden.telemetry.recordings.bounds import LONGEST_CELL
from gpuwarden.telemetry.recordings.cells import TIME_UNITS
from gpuwarden.telemetry.recordings.forms import PMON
from gpuwarden.telemetry.recordings.hints import SKIP, NamedColumn
from gpuwarden.telemetry.recordings.names import (
    WANDB,
    Meaning,
    Trust,
    gpu_of,
    key_of,
    meaning_of,
    split_unit,
    unit_of,
)
from gpuwarden.telemetry.samples import SIGNAL_LIMITS

_UTILS = ("util", "engine")
_UNITS = {
    "memory_mib": {"mib": 1.0, "gib": 1024.0, "b": 2.0**-20},
    "power": {"w": 1.0, "mw": 0.001},
    **{signal: {"%": 1.0, "fraction": 100.0} for signal in ("util", "memory_util", "codec")},
    **{signal: {"%": 0.01, "fraction": 1.0} for signal in ("engine", "sm", "tensor", "dram")},
}
_LISTED = 12


@dataclass(frozen=True)
class SignalColumn:
    position: int
    name: str
    signal: str
    unit: str
    trust: Trust
    gpu: str | None

    def scale(self, unit: str) -> float:
        """The factor for a cell's own unit, or else the header's."""
        unit = unit_of(unit) or self.unit
        if unit and unit not in _UNITS[self.signal]:
            raise ValueError(f"has the unit {unit!r}; it takes {' or '.join(_UNITS[self.signal])}")
        return _UNITS[self.signal].get(unit, 1.0)


@dataclass(frozen=True)
class Columns:
    names: list[str]
    signals: list[SignalColumn]
    places: dict[str, int]
    """The positions of the time, date, host, gpu, device and model columns that are present."""
    time_unit: str

    @cached_property
    def needed(self) -> int:
        """How many cells a row must have to reach every column that is read."""
        return 1 + max([*self.places.values(), *(column.position for column in self.signals)])

    @cached_property
    def is_wide(self) -> bool:
        """Whether each GPU has columns of its own, rather than rows."""
        return any(column.gpu for column in self.signals)

    @property
    def measures_util(self) -> bool:
        return any(column.signal in _UTILS for column in self.signals)

    def guessed(self, named: Sequence[NamedColumn]) -> list[str]:
        """The names that only sound like something that is read."""
        free = (name for name in self.names if not any(it.matches(name) for it in named))
        return [name for name in free if (m := meaning_of(name)) and m.trust is Trust.GUESSED]

    def lacks_util(self, named: Sequence[NamedColumn]) -> str:
        listed = ", ".join(repr(name[:60]) for name in self.names[:_LISTED])
        for column in (it for it in named if not any(map(it.matches, self.names))):
            return f"has no column {column.name[:60]!r} for --column. Its columns are {listed}"
        return (
            "no column has GPU utilization. Name it with --column util=NAME, or with "
            "--column 'util=GPU *' if each GPU has its own. "
            f"The columns are {listed}{', and more' * (len(self.names) > _LISTED)}"
        )


class Row(NamedTuple):
    """What every form of log is turned into."""

    line: int
    columns: Columns
    cells: list[str]


def is_header(cells: list[str], named: Sequence[NamedColumn]) -> bool:
    """Titles mention a column's name too, so most words of a header must be known ones."""
    if any(column.matches(cell) for column in named for cell in cells if column.role != SKIP):
        return len(cells) > 1 or not any(mark in cells[0] for mark in ",;\t|")
    known = [meaning for cell in cells if (meaning := meaning_of(cell))]
    utils = [meaning for meaning in known if meaning.role in _UTILS]
    if any(util.gpu for util in utils) or (utils and any(m.role == "time" for m in known)):
        return True
    return len(known) >= 3 or 0 < len(cells) <= len(known) * 2


def read_columns(names: list[str], named: Sequence[NamedColumn] = ()) -> Columns:
    if {"pid", "type", "sm"} <= set(map(key_of, names)):
        raise InputError(PMON)
    found = _most_trusted(
        {
            position: meaning
            for position, name in enumerate(names)
            if (meaning := _given(name, names, named) or meaning_of(name)) and meaning.role != SKIP
        }
    )
    signals, places = [], dict[str, int]()
    for position, (role, unit, trust, gpu) in found.items():
        if role in SIGNAL_LIMITS:
            signals.append(SignalColumn(position, names[position], role, unit, trust, gpu))
        else:
            places.setdefault(role, position)
    # Beside a home-made name for util, dmon's `mem` is more likely the amount held.
    if not any(column.signal in _UTILS and column.trust is Trust.KNOWN for column in signals):
        signals = [c for c in signals if key_of(c.name) != "mem" or c.trust is Trust.GIVEN]
    if "date" in places and "time" not in places:
        places["time"] = places.pop("date")
    _refuse_mixtures(signals)
    unit = found[places["time"]].unit if "time" in places else ""
    return Columns(names, signals, places, unit if unit in TIME_UNITS else "")


def _given(name: str, names: list[str], named: Sequence[NamedColumn]) -> Meaning | None:
    if len(name) > LONGEST_CELL:
        return None
    matching = [column for column in named if column.matches(name)]
    if not (column := min(matching, key=lambda column: column.role != SKIP, default=None)):
        return None
    alike = [other for other in named if other.role == column.role and other.role in _UNITS]
    # A number in a name is a GPU's only if the role has several columns.
    matched = (other for other in names if any(given.matches(other) for given in alike))
    gpu = (gpu_of(name) or name) if len(list(islice(matched, 2))) > 1 else None
    unit = split_unit(name)[1]
    if unit not in _UNITS.get(column.role, TIME_UNITS):
        unit = ""
    return Meaning(column.role, unit_of(column.unit) or unit, Trust.GIVEN, gpu)


def _most_trusted(found: dict[int, Meaning]) -> dict[int, Meaning]:
    utils = [meaning for meaning in found.values() if meaning.role in _UTILS]
    has_gpu_rows = any(meaning.role in ("gpu", "device") for meaning in found.values())
    # Where GPUs have columns of their own, the others hold totals or the host's figures.
    best = max(utils, key=lambda m: (m.trust, bool(m.gpu) != has_gpu_rows), default=None)
    is_wide = bool(best and best.gpu)
    found = {
        position: meaning
        for position, meaning in found.items()
        if bool(meaning.gpu) == (is_wide and meaning.role in SIGNAL_LIMITS)
    }
    most = {(m.role, m.gpu): m.trust for m in sorted(found.values(), key=lambda m: m.trust)}
    return {position: m for position, m in found.items() if m.trust is most[m.role, m.gpu]}


def _refuse_mixtures(signals: list[SignalColumn]) -> None:
    runs = {match["run"] or "" for column in signals if (match := WANDB.fullmatch(column.name))}
    if len(runs) > 1:
        raise InputError(
            f"is a W&B export of {len(runs)} runs. Export one run, or leave each other out, "
            f"as with --column 'skip={max(runs)} - *'"
        )
    vital = (c for c in signals if c.trust is not Trust.GUESSED or c.signal in _UTILS)
    keys = Counter((key_of(column.name) or column.name, column.gpu) for column in vital)
    if twice := next((key for (key, _), count in keys.items() if count > 1), None):
        raise InputError(f"two columns are named {twice!r}. Remove or rename one")
    own = Counter(c.gpu for c in signals if c.gpu and c.signal == "util" and "__" not in c.name)
    if twice := next((gpu for gpu, count in own.items() if count > 1), None):
        raise InputError(
            f"several columns have the utilization of GPU {twice}, as in an export of several "
            "nodes. Export one node, or leave the others out with --column skip=NAME"
        )
