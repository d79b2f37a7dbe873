"""Prints results. Everything from a cluster or a file is shown as plain text, never as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP, _PROSE = 2, 16
_COLOURS = {
    "green": ("Working", "working", "Reclaimed", "Rescaled", "Healthy", "pass"),
    "yellow": ("Idle", "Starved", "Oversized", "quiet", "Warned", "Held", "warn"),
    "red": ("Deadlocked", "spinning", "Stuck", "Failed", "fail"),
    "cyan": ("Waiting", "Starting", "Acting", "Snoozed"),
    "magenta": ("Unknown", "unseen"),
}
_STYLES = {word: colour for colour, words in _COLOURS.items() for word in words}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


OutputOption = Annotated[
    Format, typer.Option("--output", "-o", help="The format in which to print the result.")
]


def style_of(word: str) -> str:
    return _STYLES.get(word, "")


def plain(value: object, style: str = "") -> Text:
    text = _CONTROL.sub("\ufffd", "" if value is None else str(value))
    return Text(text, style=style or style_of(text))


def console(stderr: bool = False) -> Console:
    """Without a terminal, lines are left whole for grep."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, highlight=False, width=None if stream.isatty() else 10_000)


def say(value: object = "", style: str = "", stderr: bool = False) -> None:
    console(stderr).print(plain(value, style))


def say_whole(value: object) -> None:
    """With no line break added, so that a command can be copied."""
    console().print(plain(value), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        result.add_column(heading, overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], dispensable: Sequence[str] = ()
) -> None:
    """No word is ever broken, so that names can be copied. A terminal that is too narrow for that
    loses the `dispensable` columns, in their order, and then wraps whole lines."""
    out, columns = console(), [list(column) for column in zip(headings, *rows, strict=True)]
    for heading in dispensable:
        if _narrowest(columns) > out.width:
            columns = [column for column in columns if column[0] != heading]
    out.width = max(out.width, _narrowest(columns))
    kept, *cells = zip(*columns, strict=True)
    drawn = table(list(map(str, kept)), cells)
    for column, values in zip(drawn.columns, columns, strict=True):
        column.no_wrap = _longest_word(values) == max(plain(value).cell_len for value in values)
    with out.capture() as captured:
        out.print(drawn)
    for line in captured.get().splitlines():
        print(line.rstrip(), flush=True)


def _narrowest(columns: Sequence[Sequence[object]]) -> int:
    """Prose needs some room, since a word to a line is no better than broken ones."""
    whole = [max(plain(cell).cell_len for cell in column) for column in columns]
    needs = zip(map(_longest_word, columns), whole, strict=True)
    return sum(max(word, min(width, _PROSE)) + _GAP for word, width in needs) - _GAP


def _longest_word(values: Iterable[object]) -> int:
    return max(
        (cell_len(word) for value in values for word in plain(value).plain.split()), default=0
    )


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))
