"""Every relative link of the README and the docs leads to a file, and to a heading in it."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    spans = (span for block in blocks(page) for span in block.children or ())
    return [link for span in spans if (link := span.attrs.get("href") or span.attrs.get("src"))]


def anchors(page):
    """The names that GitHub gives the page's headings."""
    titles = (text for block, text in pairwise(blocks(page)) if block.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.content.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for link in links(page):
        parts = urlsplit(link)
        if parts.scheme:
            continue
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `here`\n[a](#its-here) [b](#gone) ![c](gone.png) `[d](code)`\n")
    assert list(broken_links(page)) == ["#gone", "gone.png"]
