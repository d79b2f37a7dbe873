import os

import pytest

from gpuwarden.report.backtest_document import Backtest
from gpuwarden.report.page import render_backtest_page, render_page
from tests.report.browser import chromium, find_chromium


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (program := find_chromium()):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs Chromium or Chrome, on PATH or named by the variable CHROMIUM")
    with chromium(program, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def path(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture
def show(tab, path):
    def show(result, **how):
        render = render_backtest_page if isinstance(result, Backtest) else render_page
        path.write_text(render(result), encoding="utf-8")
        tab.open(path, **how)
        return tab

    return show
