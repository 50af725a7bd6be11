"""Writes cases in other tools' forms, and says what those cannot hold.

The source is a case file, a parameter file or a run folder. The command lists all that it could not carry
over, with the cases. It applies the redaction rules of the run, or of every parameter file in the project
folder or under `parameters/` that names the case file.

Tool:
    promptfoo: Open the file with `promptfoo eval -c FILE -r PROVIDER`. It keeps messages, vars, facts and
        claims, `mustRefuse`, the checks that promptfoo has, `threshold` and labels. It loses expectations
        about tools, `contextRefs`, references as grades, checks with `extract` or `path`, and `ignoreCase`
        outside `contains`.
    ragas: Open it with `EvaluationDataset.from_jsonl`. It keeps only the question, `reference`, reference
        passages and their ids, and required statements as rubrics.
    deepeval: Open it with `EvaluationDataset().add_goldens_from_json_file`. It keeps only the question,
        `reference`, reference passages, required tools and labels.

For Ragas and DeepEval, several turns are joined into one text. For promptfoo, text that it would take for a
template or a file is escaped, and a `threshold` becomes an `assert-set`, so that it outvotes nothing else.
promptfoo has its own refusal detector, and does not forgive curly quotes in a fact.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import yaml

from evalkit.files.interop.export import datasets, promptfoo
from evalkit.files.readers.rows import YAML_SUFFIXES
from evalkit.records.cases import Case
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing

_YAML_WORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
_represent = yaml.representer.SafeRepresenter().represent_data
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
    if file.suffix.lower() == ".json":
        return msgspec.json.format(to_json(document)) + "\n"
    # `yaml.dump` would first build a tree of the whole document, which takes most of its time.
    events = chain(
        [yaml.StreamStartEvent(), yaml.DocumentStartEvent()],
        _events(msgspec.json.decode(to_json(document))),
        [yaml.DocumentEndEvent(), yaml.StreamEndEvent()],
    )
    return str(yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=110))


def _events(value: Any) -> Iterator[yaml.Event]:
    if isinstance(value, str):
        # Other readers take more for numbers than PyYAML does, such as 1e3 and 0o7.
        is_bare = value[:1].isalpha() and value.lower() not in _YAML_WORDS
        yield yaml.ScalarEvent(None, None, (True, True), value, style=None if is_bare else '"')
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        yield from chain.from_iterable(map(_events, chain.from_iterable(value.items())))
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        yield from chain.from_iterable(map(_events, value))
        yield yaml.SequenceEndEvent()
    else:
        yield yaml.ScalarEvent(None, None, (True, False), _represent(value).value)
