"""Writes cases in other tools' forms, and says what those cannot hold."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from evalkit.errors import InputError
from evalkit.interop.export import datasets, promptfoo
from evalkit.records.cases import Case
from evalkit.records.encoding import to_json
from evalkit.records.rows import YAML_SUFFIXES
from evalkit.wording import counted, listing

# The forms of file that each tool reads.
SUFFIXES = {
    "evalkit": (".jsonl",),
    "promptfoo": (*YAML_SUFFIXES, ".json"),
    "ragas": (".jsonl",),
    "deepeval": (".json",),
}


def export_text(cases: Sequence[Case], tool: str, file: Path) -> tuple[str, list[str]]:
    """The file's text, and a note for each thing that was not carried over."""
    if file.suffix.lower() not in SUFFIXES[tool]:
        raise InputError(f"{file.name}: for {tool}, the name must end in {' or '.join(SUFFIXES[tool])}")
    if tool == "evalkit":
        return _text(cases, file), []
    if tool == "promptfoo":
        document, losses = promptfoo.config(cases)
    else:
        pairs = list(map(datasets.ragas_sample if tool == "ragas" else datasets.deepeval_golden, cases))
        document, losses = [row for row, _ in pairs], [lost for _, lost in pairs]
    ids = defaultdict(list)
    for case, lost in zip(cases, losses, strict=True):
        for what in dict.fromkeys(lost):
            ids[what].append(case.id)
    notes = [
        f"Not carried over: {what}, in {counted(len(found), 'case')} ({listing(found, 3)})."
        for what, found in ids.items()
    ]
    return _text(document, file), notes


def _text(document: Any, file: Path) -> str:
    if file.suffix.lower() == ".jsonl":
        return "".join(f"{to_json(row)}\n" for row in document)
    plain = msgspec.json.decode(to_json(document))
    if file.suffix.lower() == ".json":
        return json.dumps(plain, indent=2, ensure_ascii=False) + "\n"
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Other readers take more for numbers than PyYAML does, such as 1e3 and 0o7.
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text[:1].isalpha() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
