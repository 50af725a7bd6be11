"""Lists the files that a system may depend on, and gives each a state that changes when it is edited."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from evalkit.systems.base import System
from evalkit.systems.function import Function
from evalkit.systems.usercode.modules import find_module, import_roots
from evalkit.util.encoding import digest, file_digest, replace_surrogates
from evalkit.util.project import SCRATCH_PREFIX
from evalkit.util.secrets import is_secret_name

# Round limits that keep start-up quick. Larger files are compared by size and time; further ones are ignored.
LARGEST_HASHED, MOST_FILES = 4 * 2**20, 20_000
EMPTY = "empty"
_NOT_INPUT = re.compile(
    r"\.(?!env).*|outputs|node_modules|__pycache__|(README|CHANGELOG|LICENSE).*|.*\.(log|out|ipynb|py[co]?)"
)
_NOT_INPUT_FOLDER_MARKERS = ("pyvenv.cfg", "conda-meta", ".evalkit")
_FILE_NAME = re.compile(r"[\w./-]{1,200}\.[A-Za-z]\w{0,11}")
_VARIABLE = re.compile(r"""(?:environ|environ\.get|getenv)\s*[(\[]\s*["'](\w+)""")


def state_of(path: Path) -> str | None:
    """None if there is nothing to read."""
    try:
        if path.is_dir():
            return digest(
                sorted(replace_surrogates(entry.name) for entry in path.iterdir() if may_be_input(entry))
            )
        if not path.is_file():
            return None
        status = path.stat()
        if status.st_size > LARGEST_HASHED:
            return f"{status.st_size}-{status.st_mtime_ns}"
        if path.name.startswith(".env") or path.suffix == ".env":
            # A new key does not make a new system.
            lines = path.read_text(errors="replace").splitlines()
            return digest([line for line in lines if not is_secret_name(line.partition("=")[0].strip())])
        return file_digest(path) if status.st_size else EMPTY
    except OSError:
        return None


def may_be_input(path: Path) -> bool:
    """Python's modules are left out, since Python itself reports those that it loads."""
    if _NOT_INPUT.fullmatch(path.name):
        return False
    return not (path.is_dir() and any(os.path.lexists(path / mark) for mark in _NOT_INPUT_FOLDER_MARKERS))


def is_scratch(path: Path, project: Path) -> bool:
    """Whether it is among evalkit's temporary files, which may lie in the project, as in some CI services."""
    temporary = _resolved(tempfile.gettempdir())
    if not path.is_relative_to(temporary) or path == temporary:
        return False
    name = path.relative_to(temporary).parts[0]
    return name.startswith(SCRATCH_PREFIX) and not project.is_relative_to(temporary / name)


@cache
def _resolved(folder: str) -> Path:
    return Path(folder).resolve()


def files_in(folder: Path) -> Iterator[Path]:
    """The nearest first."""
    waiting, count = deque([folder]), 0
    while waiting and count < MOST_FILES:
        for entry in filter(may_be_input, sorted(waiting.popleft().glob("*"))):
            if is_scratch(entry, folder):
                continue
            if entry.is_dir() and not entry.is_symlink():
                waiting.append(entry)
            elif entry.is_file():
                count += 1
                yield entry


def files_named_in_code(system: System, folder: Path) -> Iterator[Path]:
    """No audit hook sees a file that a compiled library opens, or one that is only looked for."""
    yield from (folder / text for text in _constants(system) if _FILE_NAME.fullmatch(text))
    for source in _source_files(system, folder):
        quoted = re.findall(f"[\"']({_FILE_NAME.pattern})[\"']", source.read_text(errors="replace"))
        yield from (start / name for name in quoted for start in {folder, source.parent})


def variables_named_in_code(system: System) -> dict[str, str]:
    """The environment variables that its Python code seems to read, with their values. Keys are left out."""
    names = set(_constants(system))
    for source in _source_files(system, system.source_tree.path(system.spec.cwd or ".")):
        names.update(_VARIABLE.findall(source.read_text(errors="replace")))
    return {
        name: replace_surrogates(value)
        for name, value in os.environ.items()
        if name in names and not is_secret_name(name) and name not in system.spec.env
    }


def _constants(system: System) -> list[str]:
    texts = [value for value in system.spec.arguments.values() if isinstance(value, str)]
    if isinstance(system, Function):
        function = system.given[0]
        constants = function.__code__.co_consts if hasattr(function, "__code__") else ()
        texts += (constant for constant in constants if isinstance(constant, str))
    return texts


def _source_files(system: System, folder: Path) -> Iterator[Path]:
    code, roots = system.components.get("code"), import_roots(folder)
    for part in code.parts if code else ():
        if part.startswith("module ") and (source := find_module(part.removeprefix("module "), roots)):
            yield source
