"""From a log's files to its lines, and from a line to the records on it."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evalkit.files.interop.spans.otlp import is_export
from evalkit.files.readers.limits import LARGEST_JSON, LONGEST_LINE, check_size
from evalkit.util.encoding import encode, parse_json
from evalkit.util.errors import InputError
from evalkit.util.project import display_path, locate
from evalkit.workflows.rollout.logs import chat_completions, output_records, spans
from evalkit.workflows.rollout.logs.facts import Columns, Exchange, RequestFacts

# A file, or the lines of records that were given in memory.
Source = Path | bytes
_BLOCK = 1 << 17
_decode = msgspec.json.Decoder().decode


class Format(NamedTuple):
    facts: Callable[[dict[str, Any]], RequestFacts]
    exchange: Callable[[dict[str, Any]], Exchange]


_OUTPUTS, _CHAT, SPANS = (Format(m.facts, m.exchange) for m in (output_records, chat_completions, spans))


def records_on(
    line: bytes, id_attribute: str | None, with_servers: bool = False
) -> tuple[Format, Iterable[dict[str, Any]]]:
    """Raises ValueError for a line of no known format."""
    try:
        record = _decode(line)
    except (ValueError, RecursionError):
        record = parse_json(line)
    kind, spellings = _recognised(tuple(record.keys()))
    if kind is SPANS:
        return kind, spans.split(record, id_attribute, with_servers)
    return kind, (dict(zip(spellings, record.values(), strict=True)) if spellings else record,)


def columns_of(lines: list[bytes]) -> Columns:
    """The quick way, for lines that are all output records in the usual spelling. Raises for others."""
    if _recognised(tuple(_decode(lines[0]))) != (_OUTPUTS, ()):
        raise ValueError("another format")
    records = list(map(_decode, lines))
    keys = set[str]().union(*records)
    if keys & chat_completions.MARKS or _recognised(tuple(keys)) != (_OUTPUTS, ()):
        raise ValueError("several formats")
    return output_records.columns(records)


@lru_cache(maxsize=256)
def _recognised(keys: tuple[str, ...]) -> tuple[Format, tuple[str, ...]]:
    """The format that has such keys, and their usual spellings if they have others."""
    if is_export(keys):
        return SPANS, ()
    # A bare reply of the Responses API has a `text` too, which holds settings.
    if {"object", "output", "status"}.issubset(keys):
        return _CHAT, ()
    if {"text", "finishReason", "toolCalls"}.isdisjoint(keys) and not chat_completions.MARKS.isdisjoint(keys):
        return _CHAT, ()
    spellings = tuple(map(output_records.spelling, keys))
    if output_records.MARKS.isdisjoint(spellings):
        raise ValueError("not a known format")
    return _OUTPUTS, () if spellings == keys else spellings


def sources_of(given: Any) -> list[Source]:
    """A file, a folder, a pattern, or a list of those; or records in a list or a DataFrame."""
    if hasattr(given, "columns"):
        return [given.to_json(orient="records", lines=True, date_format="iso").encode()]
    items = list(given) if isinstance(given, list | tuple) else [given]
    if all(isinstance(item, str | Path) for item in items):
        return list(dict.fromkeys(file for item in items for file in _files(item)))
    return [b"".join(encode(item) + b"\n" for item in items)]


def _files(given: str | Path) -> list[Path]:
    path = locate(given)
    if path.is_file():
        return [path]
    found = path.glob("[!.]*") if path.is_dir() else path.parent.glob(path.name)
    if not (files := sorted(file for file in found if file.is_file())):
        raise InputError(f"there is no log at {display_path(path)}")
    return files


def name_of(source: Source) -> str:
    return display_path(source) if isinstance(source, Path) else "records in memory"


@contextmanager
def opened(source: Source) -> Iterator[io.BufferedIOBase]:
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            is_gzip = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield gzip.GzipFile(fileobj=file) if is_gzip else file
    except (OSError, zlib.error) as error:
        raise InputError(
            f"cannot read {name_of(source)}: {getattr(error, 'strerror', '') or error}"
        ) from None


class Lines:
    """A source's lines, some thousands at a time and without their ends."""

    def __init__(self, source: Source) -> None:
        self.source = source
        # Whether a gzip file was cut short, as it does while it is being written.
        self.cut_short = False
        self.checksum = 0

    def __iter__(self) -> Iterator[list[bytes]]:
        unfinished, is_document = bytearray(), None
        what = f"{name_of(self.source)}: a record"
        for block in self._blocks():
            if is_document is None:
                # An export that is laid out for reading is one long line.
                is_document = block.partition(b"\n")[0].strip(b"\xef\xbb\xbf \r") == b"{"
            *lines, rest = [block] if is_document else block.split(b"\n")
            if lines:
                lines[0] = bytes(unfinished) + lines[0]
                unfinished.clear()
                yield lines
            unfinished += rest
            limit = LARGEST_JSON // 8 if is_document else LONGEST_LINE
            check_size(what, len(unfinished), limit, "write one on each line")
        yield [bytes(unfinished)]

    def _blocks(self) -> Iterator[bytes]:
        with opened(self.source) as file:
            try:
                while block := file.read1(_BLOCK):
                    self.checksum = zlib.crc32(block, self.checksum)
                    yield block
            except EOFError:
                self.cut_short = True
