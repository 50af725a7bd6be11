"""Reads results from rows with named columns: tables, long or wide, and Ragas' records."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evalkit.errors import InputError, Problems
from evalkit.interop.results import columns
from evalkit.interop.results.columns import OWN_ROLES, Roles
from evalkit.interop.results.found import Reading, Results, Row
from evalkit.interop.results.table_cells import VERDICTS, to_row
from evalkit.interop.results.table_keys import Entry, name_systems, number_trials
from evalkit.records.cases import RISK_NAMES, RISK_WORDS
from evalkit.records.conform import Fault, conform, fold
from evalkit.records.outputs import Failure, Output
from evalkit.wording import listing

Lines = Sequence[tuple[str, dict[str, Any]]]
_RUN_OUTPUTS = {"case_id", "side", "rerun", "passed"}
_SAID_IN_NOTES = ("id", "input", "text", "pass", "scores", "reference", "risk", "error", "system", "trial")
_OUTCOMES = ("result", "verdict", "outcome")
_TOTALS = re.compile(r"\s*((grand )?totals?|sum|average|avg|mean|overall)\W*", re.IGNORECASE)
# Ragas' own metrics run from 0 to 1, and its rubrics to 5.
_RAGAS_VALUE = re.compile(r"nan|[0-5]([.,]0*)?|0[.,]\d+|[\d.,]+e-\d+")
_NOT_A_METRIC = re.compile(
    r"latency|time|duration|temp|cost|token|unnamed|index|seed|^top|^k$|^n$|^num|count"
)


class _Part(NamedTuple):
    """A long table, or what a wide one says of one system."""

    rows: list[Row]
    roles: Roles
    unused: list[str]


def read(lines: Lines, label: str, reading: Reading) -> Results:
    header = columns.header_of(row for _, row in lines)
    reading = replace(reading, columns=columns.checked(reading.columns))
    # A mapping that names a whole column, and not the part after a system's name, settles the matter.
    mapped = {fold(name) for role in ("text", "pass", "scores") for name in reading.columns.get(role, ())}
    is_long = "system" in reading.columns or not {"side", *mapped}.isdisjoint(map(fold, header))
    wide = {} if is_long else columns.wide_systems(header, reading.systems)
    shared = [column for column in header if not any(column in own for own in wide.values())]
    parts = [_read_system(lines, system, own, shared, label, reading) for system, own in wide.items()]
    parts = parts or [_read_part(lines, header, label, reading)]
    rows = [row for part in parts for row in part.rows]
    systems = {row.system: {"model": row.system} if row.output.model == row.system else {} for row in rows}
    results = Results(label, "table", rows, systems, [_note(parts[0])])
    if _RUN_OUTPUTS.issubset(header):
        results.regradable = not any("outside grade" in str(row.get("reason")) for _, row in lines)
        for row in rows:
            # There an empty score is a metric that did not apply, and an empty `passed` is no grade.
            row.output.scores = {name: v for name, v in row.output.scores.items() if v is not None}
    return results


def _note(part: _Part) -> str:
    used = (f"{role} = {', '.join(part.roles[role])}" for role in _SAID_IN_NOTES if part.roles.get(role))
    return f"Columns: {'; '.join(used)}." + f" Not used: {listing(part.unused, 12)}." * bool(part.unused)


def _read_system(
    lines: Lines, system: str, own: dict[str, str], shared: list[str], label: str, reading: Reading
) -> _Part:
    claimed = _roles(lines, shared, label, Reading())
    grades = {column for role in OWN_ROLES for column in claimed.get(role, ())}
    # Beside each system's own, a plain `answer` or `text` is the reference or the input.
    kept = [c for c in shared if c not in own.values() and (c not in grades or fold(c) in ("answer", "text"))]
    names = {column: column for column in kept} | own
    narrowed = [(where, {name: row[c] for c, name in names.items() if c in row}) for where, row in lines]
    part = _read_part(narrowed, list(names.values()), label, reading)
    for row in part.rows:
        row.system = system
    return part


def _read_part(lines: Lines, header: list[str], label: str, reading: Reading) -> _Part:
    roles = _roles(lines, header, label, reading)
    unused = _unused(header, roles)

    def lacking(what: str, role: str) -> InputError:
        advice = f"name one with {reading.option('column', f'{role}=NAME')}"
        return InputError(f"{label}: no column is known as {what}; {advice}. It has {listing(header, 30)}")

    if not roles.keys() & {"id", "input"}:
        raise lacking("an id or an input, and cases never pair by position", "id")
    key, (last, cells) = (roles.get("id") or roles["input"])[0], lines[-1]
    if _TOTALS.fullmatch(str(cells.get(key))) and not any(c in cells for c in roles.get("text", ())):
        raise InputError(f"{last}: holds totals, which would count as a case; remove the row")
    misspelt: list[Fault] = []
    if "caseid" in map(fold, header) and not reading.columns:
        conform({"caseId": "", **dict.fromkeys(unused)}, Output, misspelt)
    problems, entries = Problems(f"{label}: {fault}" for fault in misspelt), []
    for where, cells in lines:
        with problems.collecting():
            entries.append(Entry(where, cells, to_row(where, cells, roles)))
    problems.raise_if_any()
    rows = [entry.row for entry in entries]
    if all(row.output.says_nothing and not row.marks and not row.output.scores for row in rows):
        raise lacking("the answer or its grade", "text")
    for row in rows:
        _settle_blank_answer(row, "text" in roles)
    roles["system"] = name_systems(entries, roles, label, reading)
    number_trials(entries, roles.get("trial", []), unused, reading)
    return _Part(rows, roles, unused)


def _unused(header: list[str], roles: Roles) -> list[str]:
    return [column for column in header if not any(column in taken for taken in roles.values())]


def _roles(lines: Lines, header: list[str], label: str, reading: Reading) -> Roles:
    """By the columns' names, and where a name is not enough, by what they hold."""

    def words(column: str) -> set[str]:
        return {str(row[column]).strip().lower() for _, row in lines if column in row}

    roles = columns.assign(header, reading.columns, label)
    # A `run` that is not a number may as well be a system.
    if "trial" in roles and "trial" not in reading.columns:
        roles["trial"] = [
            c for c in roles["trial"] if all(w.removesuffix(".0").isdecimal() for w in words(c))
        ]
    # Ragas writes nothing but its fields and its metrics, which users name as they like.
    is_ragas = "user_input" in header or any(columns.RAGAS_METRIC.search(fold(column)) for column in header)
    for column in _unused(header, roles):
        if fold(column) in _OUTCOMES and "pass" not in {*roles, *reading.columns}:
            if words(column) <= {*VERDICTS, "true", "false", "error"}:
                roles["pass"] = [column]
        elif fold(column) in RISK_NAMES and "risk" not in {*roles, *reading.columns}:
            if not words(column).isdisjoint(RISK_WORDS):
                roles["risk"] = [column]
        elif (
            is_ragas
            and "scores" not in reading.columns
            and not _NOT_A_METRIC.search(fold(column))
            and all(map(_RAGAS_VALUE.fullmatch, words(column)))
        ):
            roles.setdefault("scores", []).append(column)
    return roles


def _settle_blank_answer(row: Row, has_answers: bool) -> None:
    """A table cannot tell an empty answer from none. If it was graded, there was one."""
    if row.output.says_nothing:
        values = (*(mark.value for mark in row.marks.values()), *row.output.scores.values())
        if any(value is not None for value in values):
            row.output.text = "" if has_answers else None
        else:
            row.output.error = Failure("missing", "the row has no answer and no grade")
