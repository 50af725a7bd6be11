"""Recognises evalkit's own output records, which are read as they are, at full speed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evalkit.files.interop.results.call_status import call_failure, is_status_column
from evalkit.files.interop.results.columns import NAMES
from evalkit.files.interop.results.model import Results, Row
from evalkit.files.interop.results.numeric_columns import is_bookkeeping
from evalkit.files.interop.results.times import typical_times
from evalkit.files.interop.risks import sounds_like_risk
from evalkit.files.readers.record_files import read_outputs
from evalkit.files.readers.rows import is_document, raw_rows
from evalkit.files.readers.tables import is_table
from evalkit.records.cases import Case, CaseInput
from evalkit.records.outputs import Output
from evalkit.records.validation import fields_of, normalize_key
from evalkit.util.errors import Problems


def is_own_form(source: Any) -> bool:
    """Judged by the first record. Input that is no record counts too, as that reader's error is best."""
    if isinstance(source, Results):
        return False
    if hasattr(source, "columns"):
        return _are_own_keys([*source.columns, source.index.name])
    if isinstance(source, Path):
        if is_table(source) or source.is_dir() or source.suffix.lower() == ".eval" or is_document(source):
            return False
        first = next((row for _, row in raw_rows(source, "", Problems())), None)
    else:
        first = source[0] if isinstance(source, list | tuple) and source else None
    return not isinstance(first, Mapping) or _are_own_keys(list(first))


def _are_own_keys(keys: list[Any]) -> bool:
    names = set(map(normalize_key, keys))
    return "caseid" in names and "side" not in names and ("text" in names or names.isdisjoint(NAMES["text"]))


def are_plain_outputs(records: Sequence[Mapping[str, Any]]) -> bool:
    """Whether they are one system's own records, with no inputs, labels or scores that only a table has."""
    keys = {key for record in records for key in record}
    more = {name for role in ("input", "risk", "tags", "must_pass") for name in NAMES[role]} - {"text"}
    slots = {(str(r.get("caseId", r.get("case_id"))), str(r.get("trial"))) for r in records}
    is_one_system = len(slots) == len(records) or len({str(record.get("model")) for record in records}) == 1
    others = [key for key in keys if normalize_key(key) not in fields_of(Output) and not is_bookkeeping(key)]
    statuses = [key for key in keys if is_status_column(key)]
    has_figures = any(isinstance(record.get(key), int | float | dict) for key in others for record in records)
    has_failures = any(call_failure(key, record.get(key)) for key in statuses for record in records)
    has_labels = not more.isdisjoint(map(normalize_key, keys)) or any(map(sounds_like_risk, others))
    return _are_own_keys(list(keys)) and is_one_system and not (has_labels or has_figures or has_failures)


def read(source: Any, label: str) -> Results:
    problems, name = Problems(), Path(label).stem
    outputs = read_outputs(source, label, problems)
    problems.raise_if_any()
    rows = [Row(name, Case(o.case_id, CaseInput(vars={"id": o.case_id})), o) for o in outputs]
    times = typical_times((name, output.time) for output in outputs)
    return Results(label, "evalkit", rows, {name: {}}, times=times)
