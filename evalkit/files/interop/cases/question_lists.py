"""Reads a text file with one question on each line."""

import re
from pathlib import Path

from evalkit.files.readers.rows import PlacedRows
from evalkit.files.readers.text_files import read_lines
from evalkit.util.project import display_path

# JSON and JSON Lines may be kept under a name that ends in .txt.
_STARTS_AS_JSON = re.compile(r'\{\s*("|$)|\[\s*([{"]|$)')
_LIST_MARKER = re.compile(r"(\d{1,6}[.)]|[-*•])\s+(?=\S)")


def read_questions(path: Path) -> tuple[PlacedRows, list[str]] | None:
    """A row for each question, and notes for the user. None if the file is not such a list."""
    if path.suffix.lower() != ".txt":
        return None
    file, numbered = display_path(path), enumerate(map(str.strip, read_lines(path, errors="strict")), start=1)
    lines = {number: line for number, line in numbered if line}
    texts = list(lines.values())
    if not texts or _STARTS_AS_JSON.match(texts[0]) or all(text[0] == text[-1] == '"' for text in texts):
        return None
    # Without its number, a question keeps its id when the list is reordered.
    if all(map(_LIST_MARKER.match, texts)):
        lines = {number: _LIST_MARKER.sub("", line, count=1) for number, line in lines.items()}
    first_lines: dict[str, int] = {}
    for number, question in lines.items():
        first_lines.setdefault(question, number)
    rows = PlacedRows((f"{file}:{number}", {"input": question}) for question, number in first_lines.items())
    repeated = len(lines) - len(rows)
    return rows, [f"{file}: repeated questions are read once ({repeated:,} left out)."] if repeated else []
