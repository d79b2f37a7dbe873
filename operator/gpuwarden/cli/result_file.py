"""Where `backtest` and `report` put their result, and in which format."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from gpuwarden.api.model import Model
from gpuwarden.cli.output import say
from gpuwarden.errors import GpuwardenError, InputError
from gpuwarden.paths import require_writable

_Format = TypeVar("_Format", bound=StrEnum)


def choose_format(formats: type[_Format], output: _Format | None, file: Path | None) -> _Format:
    """Checked first, since reading the history can take minutes."""
    if file is None:
        return output or formats("text")
    for_files = [form.value for form in reversed(formats) if form.value != "text"]
    if (wanted := output or file.suffix[1:].lower()) not in for_files:
        *others, last = for_files
        raise InputError(
            f"--file must end in .{', .'.join(others)} or .{last}, or come with "
            f"-o {', '.join(others)} or {last}"
        )
    require_writable(file)
    return formats(wanted)


def render_json(result: Model) -> str:
    return json.dumps(result.model_dump(mode="json", by_alias=True), indent=2) + "\n"


def write_result(text: str, file: Path | None) -> None:
    if file is None:
        sys.stdout.buffer.write(text.encode())
        return
    try:
        file.write_bytes(text.encode())
    except OSError as error:
        raise GpuwardenError(f"{file} cannot be written: {error.strerror}") from None
    say(f"Wrote {file}")
