"""The manual's pages, and the examples in them."""

import re
import textwrap
from dataclasses import dataclass

from support import REPOSITORY

PAGES = {path.stem: path for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]}
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


@dataclass
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}.md:{self.line}"


def page_text(page):
    return PAGES[page].read_text(encoding="utf-8")


def examples_on(page):
    text = page_text(page)
    return [
        Example(page, text.count("\n", 0, block.start()) + 1, block[1], textwrap.dedent(block[2]))
        for block in CODE_BLOCK.finditer(text)
    ]


def examples(page, language):
    """The texts of a page's examples in that language, which is "" for those that name none."""
    return [found.text for found in examples_on(page) if found.language == language]


def example(page, language, holding):
    (text,) = (text for text in examples(page, language) if holding in text)
    return text
