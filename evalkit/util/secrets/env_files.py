"""Reads a project's `.env` files, only to learn what must be hidden. Nothing is put into the environment."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evalkit.util.project import project_folder

_NAMES = (".env", ".env.*", ".envrc", "*.env", "*/.env")
_TEMPLATE = re.compile(r"example|sample|template|dist|defaults")
_SETTING = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?$)""",
    re.MULTILINE,
)
# Far more than any list of settings needs.
_LARGEST_FILE = 2**20


def env_file_settings() -> Iterator[tuple[str, str]]:
    for path in _env_files():
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                for name, double, single, bare in _SETTING.findall(path.read_text("utf-8-sig", "replace")):
                    unescaped = double.replace("\\n", "\n").replace('\\"', '"')
                    yield name, (unescaped or single or bare).strip()


def _env_files() -> list[Path]:
    """In the project and one folder down, and above it as far as the top of its repository."""
    try:
        project = project_folder()
        paths = {Path.cwd() / ".env", *(path for name in _NAMES for path in project.glob(name))}
    except OSError:
        return []
    above = [project, *project.parents]
    top = next((n for n, folder in enumerate(above) if os.path.lexists(folder / ".git")), 0)
    paths.update(folder / ".env" for folder in above[: top + 1])
    return sorted(path for path in paths if not _TEMPLATE.search(path.name))
