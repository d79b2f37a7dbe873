"""Lays out `--help`. Typer's own boxes cut long flags short at 80 columns, and wrap examples."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

_EXAMPLE = "Example:"
# Typer names the value of a flag with no metavar by its type, as in <int range>.
_PLACEHOLDERS = {"str": "TEXT", "path": "FILE", "int": "N", "int range": "N", "float": "NUMBER"}
_WIDEST_TERM = 26

_Row = tuple[str, str, str]
"""A section's heading, a term, and what the term means."""


def format_help(command: Any, ctx: Any, width: int) -> str:
    paragraphs = [" ".join(text.split()) for text in command.help.split("\n\n")]
    blocks = [f"Usage: {ctx.command_path} {' '.join(command.collect_usage_pieces(ctx))}"]
    for text in paragraphs:
        # An example stays on one line, so that it can be copied.
        is_example = text.startswith(_EXAMPLE)
        blocks.append(text.replace(" ", "\n  ", 1) if is_example else _wrap(text, width))
    sections: dict[str, list[tuple[str, str]]] = {}
    for heading, term, meaning in (*_commands(command), *_parameters(command, ctx)):
        sections.setdefault(heading, []).append((term, meaning))
    blocks += ["\n".join([f"{name}:", *_columns(rows, width)]) for name, rows in sections.items()]
    return "\n\n".join(blocks)


def _commands(group: Any) -> Iterator[_Row]:
    for name, command in getattr(group, "commands", {}).items():
        yield command.rich_help_panel, name, " ".join(command.help.partition("\n\n")[0].split())


def _parameters(command: Any, ctx: Any) -> Iterator[_Row]:
    # Those of no panel come first: arguments, and then the command's own options.
    for parameter in sorted(command.get_params(ctx), key=lambda it: bool(it.rich_help_panel)):
        if parameter.param_type_name == "argument":
            yield "Arguments", parameter.metavar.strip("[]"), parameter.help
        elif record := parameter.get_help_record(ctx):
            term = re.sub("<(.+)>", lambda it: _PLACEHOLDERS.get(it[1], it[1]), record[0])
            shows_default = parameter.show_default and parameter.default not in (None, "", False)
            default = f" Default:\xa0{parameter.default}." if shows_default else ""
            yield parameter.rich_help_panel or "Options", term, f"{parameter.help}{default}"


def _columns(rows: Sequence[tuple[str, str]], width: int) -> Iterator[str]:
    indent = 4 + min(max(len(term) for term, _ in rows), _WIDEST_TERM)
    for term, meaning in rows:
        text = _wrap(meaning, width, " " * indent)
        fits = len(term) + 4 <= indent
        yield f"  {term}{text[len(term) + 2 :]}" if fits else f"  {term}\n{text}"


def _wrap(text: str, width: int, indent: str = "") -> str:
    """It never breaks a word, a flag or a no-break space."""
    wrapper = textwrap.TextWrapper(
        width, indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text).replace("\xa0", " ")
