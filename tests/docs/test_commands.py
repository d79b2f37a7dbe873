"""The commands in the manual are ones that the real command line accepts. None is run here."""

import re
import shlex

import pytest
from typer.main import get_command

from gpuwarden.cli.main import app
from gpuwarden_probe.cli import app as probe_app
from tests.docs.pages import PAGES, blocks, name_of, spans

PROGRAMS = {"gpuwarden": get_command(app), "gpuwarden-probe": get_command(probe_app)}
# Where a shell would run it, and not where `gpuwarden` names a release or a namespace.
COMMAND = re.compile(
    r"(?:^|[|;&]|\$\(|\s--\s)\s*(?:[A-Z_]+=\S+\s+)*(?:sudo\s+|kubectl[ -]|\S*bin/)?"
    r"(gpuwarden(?:-probe)?\s.*)"
)


def commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if found := COMMAND.search(line):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            command = []
            for word in words:
                if set(word) <= set(words.punctuation_chars) and word:
                    break
                command.append(word)
            yield command


def parse(command, name, arguments, is_whole):
    """Checks names and counts, but no values, since pages have placeholders such as FILE."""
    context = command.context_class(command, info_name=name, **command.context_settings)
    values, rest, _ = command.make_parser(context).parse_args(list(arguments))
    if subcommands := getattr(command, "commands", None):
        if rest:
            assert rest[0] in subcommands, f"no such command: {rest[0]}"
            parse(subcommands[rest[0]], rest[0], rest[1:], is_whole)
        return
    assert not rest, f"too many arguments: {rest}"
    if is_whole and not values.get("help"):
        missing = [it.name for it in command.params if it.required and not values.get(it.name)]
        assert not missing, f"missing: {missing}"


def problems(script, is_whole=True):
    for program, *arguments in commands(script):
        try:
            parse(PROGRAMS[program], program, arguments, is_whole)
        except Exception as error:
            # A sentence may name a flag without its value.
            if is_whole or "requires an argument" not in str(error):
                yield f"{shlex.join([program, *arguments])}: {error}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_parses(page):
    scripts = [block.content for block in blocks(page) if block.info == "sh"]
    code = (span.content for span in spans(page) if span.type == "code_inline")
    mentions = [mention.removesuffix(" ...") for mention in code]
    found = [problem for script in scripts for problem in problems(script)]
    found += [problem for mention in mentions for problem in problems(mention, is_whole=False)]
    assert found == []


@pytest.mark.parametrize(
    "script",
    [
        "gpuwarden staus",
        "gpuwarden explain",
        "gpuwarden explain job/a job/b",
        "gpuwarden snooze job/a --for",
        "kubectl gpuwarden status --everything | head",
        "gpuwarden history \\\n  --sinse 1h  # continued",
        "kubectl -n gpuwarden exec deploy/gpuwarden -- gpuwarden doctor --fix",
        "LD_LIBRARY_PATH=/tmp .venv/bin/gpuwarden-probe check --cuda-only",
    ],
)
def test_a_wrong_command_is_noticed(script):
    assert len(list(problems(script))) == 1
