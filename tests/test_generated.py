import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwarden.api.crd import all_crds, crd_files
from gpuwarden.api.reference import field_reference
from gpuwarden.api.times import format_duration, parse_duration
from gpuwarden.sandbox.behaviors import BEHAVIORS

ROOT = Path(__file__).parents[1]


def test_the_committed_crd_is_the_one_that_the_models_give():
    committed = {file.name: file.read_text() for file in ROOT.glob("crds/*")}
    assert committed == crd_files(), "run: make generate"


def test_the_field_reference_is_the_one_that_the_models_give():
    assert (ROOT / "docs/fields.md").read_text() == field_reference(), "run: make generate"


def test_every_sandbox_behavior_is_documented():
    page = (ROOT / "docs/sandbox.md").read_text()
    assert [name for name in BEHAVIORS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("crd", all_crds(), ids=lambda crd: crd["spec"]["names"]["kind"])
def test_every_field_is_described_in_a_sentence(crd):
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            if not re.fullmatch(r"[A-Z]\S*( \S+){3,}\.", field.get("description", "")):
                yield f"{path}.{name}"
            yield from undescribed(field, f"{path}.{name}")

    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert list(undescribed(schema, "")) == [".apiVersion", ".kind", ".metadata"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5d", 129600), ("1m500ms", 60.5)],
)
def test_durations_are_go_style_plus_days(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "1 h", "1w", "-1s", "1h\n", "٣s", "9999d"])
def test_other_text_is_no_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.integers(0, 10**8))
def test_a_formatted_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds
