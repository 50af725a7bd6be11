"""Reads records from a JSON Lines file, a DataFrame or a list, remembering where each came from."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evalkit.errors import InputError, Problems
from evalkit.project import display_path
from evalkit.records.conform import Fault, Record, conform, fold
from evalkit.records.encoding import REPLACEMENT, parse_json, read_text

R = TypeVar("R", bound=Record)


def read_rows(
    source: Any, kind: type[R], name: str, problems: Problems, complete: Callable[[Any], Any] | None = None
) -> Iterator[tuple[str, R]]:
    """Yield each sound record with its place. `complete` may fill in rows that come from memory."""
    if isinstance(source, Path):
        yield from _read_lines(source, kind, problems)
        return
    for number, row in enumerate(_rows_in_memory(source, name), start=1):
        where = f"{name}, row {number}"
        if record := _checked(complete(row) if complete else row, kind, where, problems):
            yield where, record


def _read_lines(path: Path, kind: type[R], problems: Problems) -> Iterator[tuple[str, R]]:
    decode, file = msgspec.json.Decoder(kind).decode, display_path(path)
    lines = _lines(read_text(path))
    first = next((line.strip() for line in lines if line.strip()), "{}")
    if (
        first == "{"
        or first[0] == "["
        or not any(line.lstrip()[:1] == "{" for line in [first, *lines[:1000]])
    ):
        raise InputError(f"{file}:1: this is not JSON Lines; write one JSON object on each line")
    for number, line in enumerate(lines, start=1):
        if not line or line.isspace():
            continue
        where = f"{file}:{number}"
        try:
            # Lines in the canonical form take the fast way; the slow one tidies and explains.
            record: R | None = _slowly(line, kind, where, problems) if REPLACEMENT in line else decode(line)
        except (msgspec.DecodeError, RecursionError):
            record = _slowly(line, kind, where, problems)
        if record:
            yield where, record


def _lines(text: str) -> list[str]:
    # Not splitlines(): JSON strings may hold the other characters that it splits on.
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _slowly(line: str, kind: type[R], where: str, problems: Problems) -> R | None:
    try:
        raw = parse_json(line.lstrip("\ufeff"))
    except ValueError as error:
        detail = f"{error.msg} (column {error.colno})" if isinstance(error, json.JSONDecodeError) else error
        problems.append(f"{where}: not valid JSON: {detail}. Each line must be one whole JSON object")
        return None
    if REPLACEMENT in line and isinstance(raw, dict):
        for key, value in raw.items():
            if fold(key) in kind.exact_fields and REPLACEMENT in str(value):
                problems.append(f"{where}: {key}: holds bytes that are not UTF-8; save the file as UTF-8")
    return _checked(raw, kind, where, problems)


def _checked(raw: Any, kind: type[R], where: str, problems: Problems) -> R | None:
    faults: list[Fault] = []
    record = conform(raw, kind, faults)
    problems.extend(f"{where}: {fault}" for fault in faults)
    return None if faults else record


def _rows_in_memory(source: Any, name: str) -> Iterable[Any]:
    if hasattr(source, "columns"):
        # Reaching this line means that pandas is loaded already.
        import pandas as pd

        frame = source.reset_index() if source.index.name and source.index.name not in source else source
        return (
            {key: cell for key, cell in row.items() if not (pd.api.types.is_scalar(cell) and pd.isna(cell))}
            for row in frame.convert_dtypes().to_dict("records")
        )
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise InputError(f"{name}: expected the path of a JSON Lines file, a list of records or a DataFrame")
    return source
