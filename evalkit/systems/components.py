"""Describes the things that a system is made of, for the manifest.

The manifest hashes each side's address, model, prompt, sampling, tools, corpus, arguments, environment
settings, hooks, git commit and `revisions`. The report shows those that differ between the sides, and a run
folder refuses a side whose hash has changed.

The two sides take turns at going first, so that drift and leftover state affect both alike.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalkit.files.readers.text_files import read_text
from evalkit.records.manifest import CodeState, Component
from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import SourceTree
from evalkit.systems.usercode.fingerprint import without_state
from evalkit.util.encoding import digest, file_digest, to_json
from evalkit.util.errors import InputError
from evalkit.util.secrets import is_secret, is_secret_name, scrub
from evalkit.util.wording import counted, shorten

LONGEST_TEXT_KEPT = 20_000
_LOOKS_LIKE_PATH = re.compile(r"^\.{,2}/|/$|\.(md|txt|jsonl?|ya?ml|toml|py|j2|jinja2?|csv|prompt|gguf)$")


def of_text(text: str) -> Component:
    scrubbed = scrub(text)
    is_long = len(text) > 120 or "\n" in text
    return Component(
        digest(text), shorten(scrubbed), scrubbed if is_long and len(text) <= LONGEST_TEXT_KEPT else None
    )


def of_settings(settings: Mapping[str, Any]) -> Component:
    """Secret settings are left out: a new key does not make a new system."""
    parts = {key: digest(value) for key, value in sorted(settings.items()) if not is_secret(key, value)}
    scrubbed = {
        key: "…" if is_secret_name(key) else shorten(scrub(to_json(settings[key])), 60) for key in parts
    }
    summary = ", ".join(f"{key}={value}" for key, value in scrubbed.items())
    return of_parts(shorten(summary, 200), parts)


def of_parts(summary: str, parts: dict[str, str]) -> Component:
    return Component(digest(parts), summary, parts=parts)


def of_path(path: Path, label: str) -> Component:
    if path.is_dir():
        parts = {file.relative_to(path).as_posix(): file_digest(file) for file in files_under(path)}
        return of_parts(f"{label} ({counted(len(parts), 'file')})", parts)
    text = read_text(path) if path.stat().st_size <= LONGEST_TEXT_KEPT else None
    return Component(file_digest(path), label, scrub(text) if text and "\0" not in text else None)


def of_revision(value: str, tree: SourceTree) -> Component:
    """A file or folder by its content; anything else is a label that the user keeps up to date."""
    if value and len(value) < 250 and "\n" not in value and tree.path(value).exists():
        return of_path(tree.path(value), value)
    if _LOOKS_LIKE_PATH.search(value) and ":" not in value and not tree.copy:
        raise InputError(f"{value!r} looks like a path, and {tree.project} holds no such file or folder")
    return of_text(value)


def sent_files(spec: SystemSpec) -> dict[str, str]:
    """By setting, the files and folders whose content a system is sent."""
    settings = {key: getattr(spec, key) for key in ("prompt_file", "system_prompt_file", "corpus", "tools")}
    return {key: str(path) for key, path in settings.items() if isinstance(path, str | Path)}


def named_files(spec: SystemSpec) -> list[str]:
    """Every setting that is, or may be, a file or folder that the system is made of."""
    names = (spec.recorded, *sent_files(spec).values(), spec.model, *spec.revisions.values())
    return [name for name in names if isinstance(name, str) and 0 < len(name) < 250]


def without_own_state(
    stored: Mapping[str, Component], state: CodeState, now: Mapping[str, Component]
) -> dict[str, Component]:
    """`now`, as if the stored run's own calls had left the code's variables alone."""
    kept = dict(now)
    for name in state.keys() & stored.keys() & now.keys():
        kept[name] = of_parts(
            now[name].summary, without_state(stored[name].parts, state[name], now[name].parts)
        )
    return kept


def files_under(folder: Path) -> list[Path]:
    def is_kept(file: Path) -> bool:
        return not any(part[0] == "." or part == "__pycache__" for part in file.relative_to(folder).parts)

    return sorted(file for file in folder.rglob("*") if file.is_file() and is_kept(file))
