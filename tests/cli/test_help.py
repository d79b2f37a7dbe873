"""Every help screen explains each flag, fits a terminal, and has an example that parses."""

import re
import shlex

import pytest
import typer
from typer.testing import CliRunner

from gpuwarden.cli.main import app
from gpuwarden_probe import cli as probe

APPS = {"gpuwarden": app, "gpuwarden-probe": probe.app}
ROOTS = {program: typer.main.get_command(app) for program, app in APPS.items()}
COMMANDS = ROOTS | {
    f"{program} {name}": command
    for program, root in ROOTS.items()
    for name, command in root.commands.items()
}
each_command = pytest.mark.parametrize("name", COMMANDS)


def example(name):
    last = " ".join(COMMANDS[name].help.split("\n\n")[-1].split())
    assert last.startswith("Example: "), "end the docstring with a paragraph that begins Example:"
    return last.removeprefix("Example: ")


def screen(name):
    program, *words = name.split()
    result = CliRunner().invoke(APPS[program], [*words, "-h"], prog_name=program, terminal_width=80)
    assert result.exit_code == 0
    return result.output


@each_command
def test_its_example_is_shown_on_one_line_and_parses(name):
    assert example(name) in screen(name)
    line = re.sub(r"\$\(.*\)", "4242", example(name)).removeprefix("sudo ").partition(" | ")[0]
    program, command, *arguments = shlex.split(line)
    assert name in (program, f"{program} {command}")
    COMMANDS[f"{program} {command}"].make_context(command, arguments)


@each_command
def test_each_flag_is_shown_whole_with_a_sentence(name):
    words = re.split(r"[\s,]+", screen(name))
    for parameter in COMMANDS[name].params:
        assert re.fullmatch(r"[A-Z].+\.", parameter.help or ""), parameter.name
        assert all(flag in words for flag in parameter.opts if flag.startswith("-"))


@each_command
def test_it_fits_80_columns_and_shows_no_python_type(name):
    text = screen(name)
    assert not re.findall(r"<[\w| -]+>|\{[A-Z]+\}|\[\[|x[<>]=", text)
    is_too_long = (line for line in text.splitlines() if len(line) > 80)
    assert [line for line in is_too_long if not line.startswith("  gpuwarden ")] == []
