"""The manual names every flag, and every key of the report's and the backtest's JSON."""

import re

import pytest

from gpuwarden.report.backtest_document import Backtest
from gpuwarden.report.document import Report
from tests.docs.pages import PAGES, spans
from tests.docs.test_commands import PROGRAMS


@pytest.fixture(scope="module")
def named():
    code = (span.content for page in PAGES for span in spans(page) if span.type == "code_inline")
    return set(re.findall(r"[\w-]+", " ".join(code)))


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_flag_is_named_in_one_of_its_spellings(program, named):
    missing = [
        f"{name} {flag.opts[0]}"
        for name, command in PROGRAMS[program].commands.items()
        for flag in command.params
        if flag.param_type_name == "option" and named.isdisjoint(flag.opts + flag.secondary_opts)
    ]
    assert missing == []


@pytest.mark.parametrize("document", [Report, Backtest])
def test_every_json_key_is_named(document, named):
    schema = document.model_json_schema(by_alias=True)
    objects = (schema, *schema["$defs"].values())
    assert sorted({key for it in objects for key in it.get("properties", ())} - named) == []
