"""Reads the lists of names in docstrings, such as `Args:`, for the JSON Schemas and the reference."""

import inspect
import re

# A heading that ends in a colon, and the indented lines below it.
NAMED_LIST = re.compile(r"^(\w[\w. ]*):\n((?: {4}.*\n?)+)", re.MULTILINE)


def entries(indented: str) -> list[tuple[list[str], str]]:
    """The names and the description of each `name, name: description`."""
    joined = re.sub(r"\n {8,}", " ", indented)
    pairs = (line.strip().partition(": ") for line in joined.splitlines())
    return [(names.split(", "), text) for names, _, text in pairs]


def field_descriptions(record: type) -> dict[str, str]:
    """What `Args:` says of each field, in the docstring of the class or of a base class."""
    return {
        name: text
        for base in reversed(record.__mro__)
        for heading, indented in NAMED_LIST.findall(inspect.cleandoc(base.__doc__ or ""))
        if heading == "Args"
        for names, text in entries(indented)
        for name in names
    }
