"""Adds a case to a case file, and changes nothing that the file holds already.

`evalkit cases add` refuses a case if the file has its id, or the same input apart from spacing, letter case
and Unicode form. The file may be JSON Lines, JSON or YAML, and keeps its layout and comments. It is locked,
read back and replaced in one step, so a crash or a second writer loses nothing.
"""

import os
import re
import shutil
import textwrap
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import msgspec
import yaml

from evalkit.files.interop.cases import load_cases
from evalkit.files.readers.rows import YAML_SUFFIXES, is_document
from evalkit.files.readers.tables import is_table
from evalkit.records.cases import Case, message_text
from evalkit.util.encoding import digest, to_json
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path

SECONDS_TO_WAIT = 20


def append_case(path: Path, case: Case) -> None:
    file = display_path(path)
    cannot = f"a case cannot be added to {file}; make JSON Lines of it first, with `evalkit cases import`"
    if is_table(path):
        raise InputError(cannot)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        before, places = valid_cases(path) if path.exists() else ([], {})
        _refuse_duplicate(case, before, places)
        with replacing(path, _with_case(path, case)) as draft:
            after = None
            with suppress(InputError):
                after = valid_cases(draft)[0]
            if digest(after) != digest([*before, case]):
                raise InputError(cannot)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    try:
        with filelock.SoftFileLock(path.with_name(f".{path.name}.lock"), timeout=SECONDS_TO_WAIT):
            yield
    except filelock.Timeout as error:
        raise InputError(
            f"another command is adding to {display_path(path)}; if none is, remove {error.lock_file}"
        ) from None


@contextmanager
def replacing(path: Path, content: bytes) -> Iterator[Path]:
    """Yields a temporary file, which replaces the file if nothing is raised, and never in part."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def valid_cases(path: Path) -> tuple[list[Case], dict[str, str]]:
    problems = Problems()
    cases, places, _ = load_cases(path, problems)
    problems.raise_if_any()
    return cases, places


def _refuse_duplicate(case: Case, others: list[Case], places: dict[str, str]) -> None:
    input_hash = _normalized_input_hash(case)
    if same := next((other for other in others if _normalized_input_hash(other) == input_hash), None):
        raise InputError(f"{places[same.id]}: {same.id} already has this input; change that case instead")
    if case.id in places:
        raise InputError(f"{places[case.id]}: the id {case.id!r} is already used; choose another")


def _normalized_input_hash(case: Case) -> str:
    """A hash of the input that ignores differences of spacing, letter case and Unicode form."""
    said = [
        message
        | {"content": " ".join(unicodedata.normalize("NFKC", message_text(message)).casefold().split())}
        if isinstance(message.get("content"), str)
        else message
        for message in case.input.written_messages
    ]
    return digest(
        [said, case.input.vars, case.input.context_refs, [file.path for file in case.input.attachments]]
    )


def _with_case(path: Path, case: Case) -> bytes:
    old = path.read_bytes() if path.exists() else b""
    row, line_end = to_json(case), "\r\n" if b"\r\n" in old else "\n"
    if path.suffix.lower() in YAML_SUFFIXES:
        item = yaml.safe_dump([msgspec.json.decode(row)], sort_keys=False, allow_unicode=True)
        indent = re.search(rb"(?m)^( *)- ", old)
        new = textwrap.indent(item, indent[1].decode() if indent else "")
    elif old.strip() and is_document(path):
        listed, bracket, rest = old.rpartition(b"]")
        comma = b"" if listed.rstrip().endswith(b"[") else b","
        return listed.rstrip() + comma + f"{line_end}  {row}{line_end}".encode() + bracket + rest
    else:
        new = f"{row}\n"
    missing_line_end = "\n" if old and not old.endswith(b"\n") else ""
    return old + (missing_line_end + new).replace("\n", line_end).encode()
