"""Applies every run's redaction rules to the whole history, or an older run would give a name away."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from evalkit.privacy import Redactor
from evalkit.privacy.patterns import Patterns
from evalkit.records.cases import Case
from evalkit.records.manifest import Manifest
from evalkit.records.redaction import Redaction
from evalkit.verdict.evidence.case_evidence import Evidence


class HistoryRedactor:
    def __init__(self, manifests: Sequence[Manifest]) -> None:
        all_rules = [manifest.redaction for manifest in manifests if manifest.redaction]
        self._rules = Redaction(
            patterns=sorted({pattern for rules in all_rules for pattern in rules.patterns}),
            fields=sorted({field for rules in all_rules for field in rules.fields}),
            cases=sorted({name for rules in all_rules for name in rules.cases}),
            everything=any(rules.everything for rules in all_rules),
        )
        case_sets = (
            {manifest.cases.hash: manifest.cases.revisions for manifest in manifests}
            if self._rules.patterns
            else {}
        )
        self._redactor = Redactor(self._rules, set().union(*case_sets.values()))
        self._patterns = Patterns(self._rules.patterns)
        self._real_ids: dict[tuple[str, ...], dict[str, str]] = {}

    def case_id(self, real_id: str) -> str:
        return self._redactor.case_id(real_id)

    def text(self, text: str) -> str:
        return self._patterns.hide(text)

    def case(self, case: Case) -> Case:
        return self._redactor.evidence(Evidence(case)).case if self._rules else case

    def manifest(self, manifest: Manifest) -> Manifest:
        if not self._rules:
            return manifest
        return self._redactor.manifest(replace(manifest, cases=replace(manifest.cases, revisions={})))

    def results(self, table: Any, manifest: Manifest) -> Any:
        """The table's only texts are ids and labels, which only `patterns` can redact."""
        if not self._rules.patterns:
            return table
        # Each folder numbers its own redacted ids, so the same number can mean different cases.
        key = (manifest.cases.hash, *(manifest.redaction or Redaction()).patterns)
        if key not in self._real_ids:
            self._real_ids[key] = Redactor.of(manifest).real_ids
        real_ids, tags = self._real_ids[key], table["tags"].combine_chunks()
        columns = {
            "case_id": _mapped(table["case_id"], lambda stored: self.case_id(real_ids.get(stored, stored))),
            "tags": pa.ListArray.from_arrays(
                tags.offsets, _mapped(pa.chunked_array([tags.values]), self.text)
            ),
            **{name: _mapped(table[name], self.text) for name in ("suite", "group", "evidence")},
        }
        for name, column in columns.items():
            table = table.set_column(table.column_names.index(name), name, column)
        return table


def _mapped(column: Any, change: Callable[[str], str]) -> Any:
    coded = column.combine_chunks().dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
