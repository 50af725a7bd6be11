"""Small pieces of the sentences that evalkit writes."""

from collections.abc import Iterable


def listing(items: Iterable[str], most: int = 5) -> str:
    names = list(items)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, most: int = 120) -> str:
    """One line of at most `most` characters."""
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most and len(text) <= most * 4 else line[: most - 1] + "…"


def quoted(text: str, most: int = 120) -> str:
    return f'"{shorten(text, most)}"'
