"""What the user says of a log that does not say it itself."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from gpuwarden.errors import InputError
from gpuwarden.telemetry.recordings.cells import TIME_UNITS
from gpuwarden.telemetry.recordings.names import meaning_of

SKIP = "skip"
ROLES = {
    **{role: role for role in ("time", "date", "gpu", "host", "model", "util")},
    "mem_util": "memory_util",
    "mem_used": "memory_mib",
    "power": "power",
    "gr_engine_active": "engine",
    "sm_active": "sm",
    "tensor_active": "tensor",
    "dram_active": "dram",
    SKIP: SKIP,
}


@dataclass(frozen=True)
class NamedColumn:
    """One `--column ROLE=NAME`."""

    role: str
    name: str
    unit: str = ""

    @classmethod
    def parse(cls, text: str) -> "NamedColumn":
        left, _, name = (part.strip() for part in text.partition("="))
        word, _, unit = left.partition(":")
        meaning = meaning_of(word)
        role = ROLES.get(word.lower(), meaning.role if meaning else None)
        if not role or not name:
            raise InputError(
                f"--column must be ROLE=NAME, such as util=busy. The roles are {', '.join(ROLES)}"
            )
        if role == "time" and unit and unit not in TIME_UNITS:
            raise InputError(f"the unit of --column time must be one of {', '.join(TIME_UNITS)}")
        return cls(role, name, unit)

    def matches(self, name: str) -> bool:
        """Only `*` is special, since names hold brackets."""
        pattern = self.name.lower().replace("[", "[[]").replace("?", "[?]")
        return fnmatchcase(name.lower(), pattern)


@dataclass(frozen=True)
class Hints:
    columns: str | None = None
    interval: float | None = None
    gpus: int | None = None
    named: tuple[NamedColumn, ...] = ()
