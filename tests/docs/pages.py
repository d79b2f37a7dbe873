"""The manual's pages, as a Markdown parser reads them."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")])


def name_of(page: Path) -> str:
    return str(page.relative_to(ROOT))


@cache
def blocks(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page: Path) -> list[Token]:
    """What is inside paragraphs, headings and table cells: text, links, images and code."""
    return [span for block in blocks(page) for span in block.children or ()]
