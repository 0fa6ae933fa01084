"""The README and the docs, parsed."""

import re
import shlex
from functools import cache

from markdown_it import MarkdownIt

from tests.helpers import ROOT

PAGES = ["README.md", *sorted(p.relative_to(ROOT).as_posix() for p in ROOT.glob("docs/**/*.md"))]


@cache
def tokens(page):
    """In reading order, with those inside paragraphs, headings and table cells."""
    parsed = MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))
    return [token for block in parsed for token in (block, *(block.children or ()))]


def blocks(page, *languages):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info in languages]


def code_spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def commands(page):
    """The arguments of each `signsight` command in the page's shell blocks."""
    for block in blocks(page, "sh", "console"):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\$ )?(?:\w+=\S+ )*signsight ([^|&>]*)", line):
                yield shlex.split(found[1], comments=True)
