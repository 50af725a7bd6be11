"""Reads the papermill command's parameters again, since papermill's own reading turns 007 into 7."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from papermill.iorw import papermill_io

from evalkit.files.readers.yaml_files import parse_yaml
from evalkit.util.errors import InputError


def as_written(given: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters as `evalkit run` would read them. Those from papermill's Python API stay as they are."""
    values = dict(given)
    context = click.get_current_context(silent=True)
    if context is None or "parameters_yaml" not in context.params:
        return values
    options = context.params
    # In papermill's order, in which a later one wins.
    sources = [
        ("-b", base64.b64decode(text).decode(errors="replace")) for text in options["parameters_base64"]
    ]
    for path in options["parameters_file"]:
        if _is_pipe(path):
            raise InputError(
                f"{path} can be read only once, and papermill's reading changes values such as 007. "
                'Give -f a file, or pass the text with -y "$(...)"'
            )
        sources.append((path, papermill_io.read(path, None)))
    sources += (("-y", text) for text in options["parameters_yaml"])
    for name, text in sources:
        values.update(parse_yaml(text, name)[0] or {})
    for name, text in options["parameters"]:
        is_changed = isinstance(given[name], float) or str(given[name]) != text
        values[name] = text if is_changed else given[name]
    return values | dict(options["parameters_raw"])


def _is_pipe(path: str) -> bool:
    return path == "-" or (Path(path).exists() and not Path(path).is_file())
