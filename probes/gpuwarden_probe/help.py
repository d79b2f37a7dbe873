"""Tidies `--help`, where Typer would show {PID}, <str> and ranges such as x>=1."""

import re
from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece) for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                row = (record[0].partition(" <")[0], re.sub(r"  \[\d*<?=?x[<>].*", "", record[1]))
                sections.setdefault(f"{parameter.param_type_name.title()}s", []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=24)
