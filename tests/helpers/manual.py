"""The manual's pages, and the examples in them."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import REPOSITORY

DOCS = REPOSITORY / "docs"
# By names such as "README", "tutorial" and "guides/cases".
PAGES = {name: REPOSITORY / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")}
PAGES |= {path.relative_to(DOCS).with_suffix("").as_posix(): path for path in sorted(DOCS.rglob("*.md"))}
WRITTEN_PAGES = [page for page in PAGES if page != "CHANGELOG" and not page.startswith("reference/")]
CODE_BLOCK = re.compile(
    r"(?:Save\sthis\sas\s`(\S+)`:\n\n)?^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE
)


@dataclass
class Example:
    page: str
    line: int
    # The file that the reader is told to save it as.
    file: str | None
    language: str
    text: str

    def __str__(self):
        return f"{self.page}.md:{self.line}"


def manual_text(page):
    return PAGES[page].read_text(encoding="utf-8")


def examples_on(page):
    text = manual_text(page)
    return [
        Example(page, text.count("\n", 0, block.start(2)) + 1, block[1], block[2], textwrap.dedent(block[3]))
        for block in CODE_BLOCK.finditer(text)
    ]


def examples(page, language):
    return [found.text for found in examples_on(page) if found.language == language]


def example(page, language, holding):
    (text,) = (text for text in examples(page, language) if holding in text)
    return text


def commands_in(script):
    """The words of each command, without its program's folder."""
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            yield [Path(words[0]).name, *words[1:]]
