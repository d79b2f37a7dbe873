import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, blocks, name_of, spans


def anchors(page):
    """As GitHub makes them from the headings, numbering each repeat."""
    seen = Counter()
    for opening, heading in pairwise(blocks(page)):
        if opening.type == "heading_open":
            words = "".join(span.content for span in heading.children)
            anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def relative_links(page):
    """Each as it is written, with the file and the anchor that it names."""
    for span in spans(page):
        link = span.attrs.get("href") or span.attrs.get("src")
        if link and not (parts := urlsplit(link)).scheme:
            file = (page.parent / unquote(parts.path)).resolve() if parts.path else page
            yield link, file, unquote(parts.fragment)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading_that_exist(page):
    broken = [
        link
        for link, file, anchor in relative_links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index, *(file for _, file, _ in relative_links(index))}
    assert sorted(page.name for page in set(ROOT.glob("docs/*.md")) - listed) == []
