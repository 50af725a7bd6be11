"""The messages that a promptfoo prompt makes of a test's variables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases.promptfoo import files
from evalkit.files.interop.cases.promptfoo.templates import render
from evalkit.files.readers.rows import YAML_SUFFIXES
from evalkit.files.readers.yaml_files import parse_yaml
from evalkit.records import cells
from evalkit.records.cases import is_chat
from evalkit.util.errors import InputError

_FILE_NAME = re.compile(r"[^\s{]+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(:\w+)?")


def read_prompts(given: Any, folder: Path) -> list[Any]:
    """Each is a template, or a list of messages whose texts are templates."""
    prompts: list[Any] = []
    for entry in given if isinstance(given, list | dict) else [given]:
        text = entry.get("raw") or entry.get("id") if isinstance(entry, dict) else entry
        if not isinstance(text, str):
            raise InputError("expected text, or the name of a file")
        if not _FILE_NAME.fullmatch(text) and not re.match(r"\w+://|exec:", text):
            prompts.append(text)
            continue
        for path in files.find(text, folder):
            suffix = path.suffix.lower()
            if suffix in (".csv", ".jsonl"):
                raise InputError(f"prompts in a {suffix} file are not read")
            content = files.read_plain_text(path)
            if suffix in YAML_SUFFIXES:
                prompts.append(files.read_data(path)[0])
            else:
                parts = re.split(r"(?m)^---[ \t]*$", content) if suffix == ".txt" else [content]
                prompts += filter(None, map(str.strip, parts))
    return prompts


def messages_of(prompt: Any, variables: Mapping[str, Any], options: Mapping[str, Any]) -> list[Any]:
    if isinstance(prompt, str):
        prompt = f"{options.get('prefix') or ''}{prompt}{options.get('suffix') or ''}"
        # Filling in a chat after parsing it keeps a quote in a variable from breaking the JSON.
        chat = cells.parse_structure(prompt)
        if is_chat(chat):
            prompt = chat
    filled = _filled(prompt, variables)
    if isinstance(filled, str):
        is_yaml = filled.lstrip().startswith("- role:")
        chat = parse_yaml(filled, "the prompt")[0] if is_yaml else cells.parse_structure(filled)
        filled = chat if is_chat(chat) else [{"role": "user", "content": filled}]
    if not is_chat(filled):
        raise InputError("expected text, or a list of messages")
    return list(filled)


def _filled(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    return render(value, variables) if isinstance(value, str) else value
