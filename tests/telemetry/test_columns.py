import json
from types import SimpleNamespace

import pytest

from gpuwarden.telemetry.answers import read_range
from gpuwarden.telemetry.columns import read_columns

TIMES = range(30, 61, 15)


def column(times, texts):
    """Some stores put spaces in their JSON."""
    result = [{"metric": {}, "values": list(zip(times, texts, strict=True))}]
    tight, spaced = (read(json.dumps(result, separators=(gap, ":"))) for gap in (",", ", "))
    assert tight == spaced
    return tight


def read(text):
    store = SimpleNamespace(query_range=lambda *_: read_range(text.encode(), "up"))
    ((_, values),) = read_columns(store, "up", TIMES)
    return values


def test_each_value_lands_on_its_step():
    assert column(TIMES, ["0", "1.5", "3"]) == [0, 1.5, 3]
    assert column([30, 60], ["0", "3"]) == [0, None, 3]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("bad", ["NaN", "+Inf", "-Inf", "-1"])
def test_an_impossible_value_is_unseen_and_spoils_no_other(bad, place):
    texts = [bad if at == place else "7" for at in range(3)]
    assert column(TIMES, texts) == [None if at == place else 7 for at in range(3)]


def test_a_native_histogram_has_no_values():
    assert read(json.dumps([{"metric": {}, "histograms": [[30, {"count": "1"}]]}])) == [None] * 3


def test_an_answer_that_was_moved_in_time_is_not_taken_for_the_steps_asked():
    assert column([31, 46, 61], ["1", "2", "3"]) == [None] * 3
    assert column([15, 30, 45], ["1", "2", "3"]) == [2, 3, None]
