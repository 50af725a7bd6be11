"""JSON in and out, and the hashes made from it."""

import hashlib
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from evalkit.util.errors import InputError
from evalkit.util.limits import LARGEST_JSON, LONGEST_LINE, check_size
from evalkit.util.project import display_path

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
CODE_FENCE = "starts with a Markdown code fence; remove its first and last line"
NOT_UTF8 = "holds bytes that are not UTF-8; save the file as UTF-8"
REPLACEMENT = "\N{REPLACEMENT CHARACTER}"


def _stand_in(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if callable(value):
        return f"<function {getattr(value, '__qualname__', type(value).__name__)}>"
    return str(value)


encode = msgspec.json.Encoder(enc_hook=_stand_in).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_stand_in, order="sorted").encode


def to_json(value: Any) -> str:
    return encode(value).decode()


def digest(value: Any) -> str:
    """A short hash of a value's content, whatever the order of its keys."""
    return hashlib.sha256(_encode_sorted(value)).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def repair(text: str) -> str:
    """Replace halves of surrogate pairs, which no file can hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub(REPLACEMENT, text)


def as_name(text: str) -> str:
    """An id or tag, such that two that look the same are the same."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text.strip())


def parse_json(data: str | bytes) -> Any:
    """Parse JSON as models and Python programs write it, NaN and broken Unicode included."""
    try:
        return json.loads(data if isinstance(data, str) else as_text(data), strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def as_text(data: bytes, errors: str = "replace") -> str:
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path, limit: int = LARGEST_JSON, errors: str = "replace") -> str:
    try:
        check_size(f"{display_path(path)}: the file", path.stat().st_size, limit)
        return as_text(path.read_bytes(), errors)
    except OSError as error:
        raise InputError(f"cannot read {display_path(path)}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error) from None


def read_lines(path: Path, errors: str = "replace") -> Iterator[str]:
    """The lines of a file of any size, each with a plain line end if it had one."""
    file, number = display_path(path), 0
    try:
        with path.open("rb") as data:
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), errors)
            while line := text.readline(LONGEST_LINE + 1):
                number += 1
                if len(line) > LONGEST_LINE:
                    check_size(f"{file}:{number}: the line", len(line), LONGEST_LINE, "shorten it")
                if number == 1 and line.startswith("```"):
                    raise InputError(f"{file}:1: {CODE_FENCE}")
                yield line
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error, number) from None


def _not_utf8(path: Path, error: UnicodeDecodeError, lines_before: int = 0) -> InputError:
    line = lines_before + error.object.count(b"\n", 0, error.start) + 1
    advice = '. In Excel, choose "CSV UTF-8" or xlsx' * (path.suffix.lower() == ".csv")
    return InputError(f"{display_path(path)}:{line}: {NOT_UTF8}{advice}")
