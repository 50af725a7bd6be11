"""Reads records from a file, a DataFrame or a list, remembering where each came from.

Cases, recorded outputs, decisions and corpora may be in any of these forms. The file's name says which.

| Name ends in | Holds |
|---|---|
| `.jsonl`, or anything else | one JSON object on each line; the fastest to read |
| `.json`, `.yaml`, `.yml` | a list of records, alone or under one key such as `cases:` |
| `.csv`, `.tsv`, `.xlsx`, `.parquet` | a table, one record a row |

Text may be UTF-8, with or without a byte-order mark, or UTF-16, with any line ends and empty lines. In JSON,
malformed Unicode in an input or an answer is repaired. In an id, tag or expectation it is an error, since
repairing it would change the result. A CSV or YAML file in another encoding is refused: in Excel, save as
"CSV UTF-8" or xlsx, since its plain "CSV" loses other scripts. Replies and what commands print are read as
UTF-8. In YAML, `007` stays text, and `1.10` or `no` in place of text is an error that asks for quotes.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evalkit.files.readers.tables import is_table, read_table
from evalkit.files.readers.text_files import read_lines, read_text
from evalkit.files.readers.yaml_files import SourceLocations, read_yaml
from evalkit.records.cells import Cell
from evalkit.records.validation import DEEPEST_NESTING, FieldError, Record, fields_of, normalize_key, validate
from evalkit.util.encoding import parse_json
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path

R = TypeVar("R", bound=Record)
YAML_SUFFIXES = (".yaml", ".yml")
FORMS = "JSON Lines, JSON, YAML, CSV, TSV, xlsx or Parquet"
# A file with this many broken lines and no valid one is in another format, so reading stops.
_MOST_BROKEN_LINES = 1000
_DEPTH_CHANGES = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_NOT_BRACKETS = bytes(set(range(256)) - _DEPTH_CHANGES.keys())


class PlacedRows(list[tuple[str, Any]]):
    """Rows that have been read already, each with its location."""


def read_rows(
    source: Any,
    kind: type[R],
    name: str,
    problems: Problems,
    rewrite: Callable[[Any], Any] | None = None,
) -> Iterator[tuple[str, R]]:
    """Yield each valid record with its location, and add the invalid ones to `problems`.

    `rewrite` may change a row that is not yet in the record's form, or refuse it with an InputError.
    """
    decoder, needs_expanding = msgspec.json.Decoder(kind), kind.needs_expanding

    def decode(line: str) -> Any:
        return parse_json(line) if needs_expanding and needs_expanding.search(line) else decoder.decode(line)

    for where, raw in raw_rows(source, name, problems, fields_of(kind), decode):
        if type(raw) is kind and isinstance(source, Path):
            # Decoding has checked it.
            yield where, raw
            continue
        faults: list[FieldError] = []
        try:
            record = validate(rewrite(raw) if rewrite else raw, kind, faults)
        except InputError as error:
            faults += (FieldError((), problem) for problem in error.problems)
        problems.extend(f"{where}: {fault}" for fault in faults)
        if not faults:
            yield where, record


def raw_rows(
    source: Any,
    name: str,
    problems: Problems,
    columns: Collection[str] = (),
    decode: Callable[[str], Any] = msgspec.json.decode,
    sheets: Collection[str] = (),
) -> Iterable[tuple[str, Any]]:
    """Each row as it was written, with its location. Text from a table is a `Cell`."""
    if isinstance(source, PlacedRows):
        return source
    if is_table(source):
        return ((where, _nested(row, columns)) for where, row in read_table(source, columns, name, sheets))
    if not isinstance(source, Path):
        if isinstance(source, Mapping) or not isinstance(source, Iterable):
            raise InputError(
                f"{name}: expected the path of a file ({FORMS}), a list of records or a DataFrame"
            )
        return ((f"{name}, row {number}", row) for number, row in enumerate(source, start=1))
    if is_document(source):
        return document_rows(*read_document(source))
    return _json_lines(source, decode, problems)


def is_document(path: Path) -> bool:
    """Whether the file is one value in YAML or JSON, and not a value on each line."""
    if path.suffix.lower() in YAML_SUFFIXES:
        return True
    if not path.is_file():
        # A pipe can be read only once.
        return False
    first, *second = list(islice(filter(None, map(str.strip, read_lines(path))), 2)) or ["{}"]
    if first == "{" or first[0] == "[":
        return True
    return path.suffix.lower() == ".json" and not (first.endswith("}") and second)


def read_document(path: Path) -> tuple[Any, SourceLocations]:
    if path.suffix.lower() in YAML_SUFFIXES:
        return read_yaml(path)
    file = display_path(path)
    try:
        return parse_json(read_text(path) or "[]"), SourceLocations(file)
    except json.JSONDecodeError as error:
        message = f"{file}:{error.lineno}: not valid JSON: {_detail(error)}"
        if error.msg == "Extra data":
            message += "; write one list of records, or one on each line"
        raise InputError(message) from None
    except ValueError as error:
        raise InputError(f"{file}: not valid JSON: {error}") from None


def document_rows(
    document: Any, places: SourceLocations, under: tuple[str, ...] = ()
) -> list[tuple[str, Any]]:
    """A list's items. The list may be under one key, as in `cases:`."""
    if isinstance(document, dict) and len(keys := document.keys() - {"$schema"}) == 1:
        key = keys.pop()
        if isinstance(document[key], list) and all(isinstance(row, dict) for row in document[key]):
            return document_rows(document[key], places, (*under, key))
    if not isinstance(document, list):
        return [] if document is None else [(places.line(under), document)]
    return [(places.item(under, number), row) for number, row in enumerate(document)]


def _json_lines(path: Path, decode: Callable[[str], Any], problems: Problems) -> Iterator[tuple[str, Any]]:
    file, broken, any_valid = display_path(path), 0, False
    for number, line in enumerate(read_lines(path), start=1):
        if line.isspace():
            continue
        try:
            row = _parse_line(line, decode)
        except ValueError as error:
            problems.append(
                f"{file}:{number}: not valid JSON: {_detail(error)}. Each line must be one whole JSON object"
            )
            broken += 1
            if broken == _MOST_BROKEN_LINES and not any_valid:
                break
        else:
            any_valid = True
            yield f"{file}:{number}", row
    if broken > 1 and not any_valid:
        del problems[1 - broken :]
        problems[-1] += f". This is not JSON Lines; the file's name must end as its form does ({FORMS})"


def _parse_line(line: str, decode: Callable[[str], Any]) -> Any:
    # Lines in the canonical form are decoded directly. Others are parsed leniently and validated later.
    if not _may_nest_too_deeply(line):
        try:
            return decode(line)
        except (msgspec.DecodeError, RecursionError):
            pass
    return parse_json(line.lstrip("\ufeff").rstrip("\n"))


def _may_nest_too_deeply(line: str) -> bool:
    brackets = line.encode().translate(None, _NOT_BRACKETS) if len(line) > 2 * DEEPEST_NESTING else b""
    steps = map(_DEPTH_CHANGES.__getitem__, brackets)
    return len(brackets) > DEEPEST_NESTING and max(accumulate(steps)) > DEEPEST_NESTING


def _detail(error: ValueError) -> str:
    return f"{error.msg} (column {error.colno})" if isinstance(error, json.JSONDecodeError) else str(error)


def _nested(row: dict[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """A column such as `scores.tone` fills one key of `scores`."""
    nested: dict[str, Any] = {}
    for header, cell in row.items():
        outer, dot, inner = header.partition(".")
        value = Cell(cell) if type(cell) is str else cell
        if (
            dot
            and inner.strip()
            and not inner.isdigit()
            and normalize_key(outer) in columns
            and outer not in row
        ):
            nested.setdefault(outer, {})[inner] = value
        else:
            nested[header] = value
    return nested
