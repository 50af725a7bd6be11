"""Reads a text file in UTF-8 or UTF-16, whole or line by line.

With `errors="strict"`, bytes of another encoding are an error that names their line.
"""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from evalkit.files.readers.limits import LARGEST_JSON, LONGEST_LINE, check_size
from evalkit.util.errors import InputError
from evalkit.util.project import display_path

CODE_FENCE = "starts with a Markdown code fence; remove its first and last line"
NOT_UTF8 = "holds bytes that are not UTF-8; save the file as UTF-8"


def read_text(path: Path, limit: int = LARGEST_JSON, errors: str = "replace") -> str:
    try:
        check_size(f"{display_path(path)}: the file", path.stat().st_size, limit)
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data), errors)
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
    message = f"{display_path(path)}:{line}: {NOT_UTF8}"
    if path.suffix.lower() == ".csv":
        message += '. In Excel, choose "CSV UTF-8" or xlsx'
    return InputError(message)
