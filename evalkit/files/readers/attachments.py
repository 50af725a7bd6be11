"""Reads the images and PDFs that cases name by path. A case file can send no other file.

They are sent as OpenAI's `image_url` and `file` content parts. A function or command finds them in its
messages, and a service in `{{messages}}`. A case may be only a file, if the side has a `prompt`.

- Only PNG, JPEG, GIF, WebP and PDF files are sent, recognised by their content, and at most 20 MiB for a
  case.
- A path or link that leads outside the project folder is refused before any call.
- A file's content is part of the case's input, so answers to an earlier version of it are never reused.
- A run stores each file's path and hash, not the file. Judges and blind reviewers do not see it.
- Workers of a cluster on other machines get only the files that git does not ignore.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from evalkit.files.readers.limits import LARGEST_ATTACHMENTS, check_size
from evalkit.records.cases import Case
from evalkit.util.encoding import file_digest
from evalkit.util.errors import InputError, Problems

# By their first bytes, since a name says nothing about what would be sent.
_MEDIA_TYPES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "application/pdf": rb"%PDF-",
}


def find_attachment(name: str, project: Path) -> tuple[Path, str]:
    """The file and its media type."""
    try:
        path = (project / name).resolve()
        if not path.is_relative_to(project.resolve()):
            raise InputError(f"{name} leads outside the project folder, so it is not sent; copy it inside")
        if not path.is_file():
            raise InputError(f"there is no file {name}; paths start at the project folder, {project}")
        check_size(name, path.stat().st_size, LARGEST_ATTACHMENTS, "make it smaller")
        with path.open("rb") as file:
            start = file.read(12)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot read {name!r}: {error}") from None
    for media_type, pattern in _MEDIA_TYPES.items():
        if re.match(pattern, start, re.DOTALL):
            return path, media_type
    raise InputError(f"{name} is not a PNG, JPEG, GIF, WebP or PDF file")


def hash_attachments(
    cases: Iterable[Case], places: Mapping[str, str], project: Path, problems: Problems
) -> None:
    """Checks each file, and makes its content a part of its case's input."""

    @cache
    def hash_and_size(name: str) -> tuple[str, int]:
        path, _ = find_attachment(name, project)
        return file_digest(path), path.stat().st_size

    for case in (case for case in cases if case.input.attachments):
        with problems.collecting(f"{places[case.id]}: attachments"):
            total = 0
            for attachment in case.input.attachments:
                attachment.hash, size = hash_and_size(attachment.path)
                total += size
            check_size("their total size", total, LARGEST_ATTACHMENTS, "attach fewer or smaller files")
