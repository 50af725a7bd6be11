"""Reads results from rows with named columns: tables, long or wide, and Ragas' records.

A table with references and no grades is graded by `--match equals` or `--match contains`, ignoring letter
case. `contains` looks for whole words and numbers: `4` is not in `14`, nor `no` in `know`. `--extract` grades
only a pattern's last match.

A wide table has columns for each system, such as `question,old_output,old_pass,new_output,new_pass`. The
system's name comes first or last, or for a score in the middle, as in `judge_old_score`.

A column named only for its system holds its answer; give such names with `--baseline-system` and
`--candidate-system`. For any other layout, map each side: `--baseline-column text=Mon --baseline-column
pass=ok1 --candidate-column text=Tue --candidate-column pass=ok2`. A grade column that belongs to neither side
is not used.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evalkit.files.interop.results import columns
from evalkit.files.interop.results.call_status import call_failure, is_status_column
from evalkit.files.interop.results.columns import OWN_ROLES, Roles
from evalkit.files.interop.results.model import ReadOptions, Results, Row
from evalkit.files.interop.results.numeric_columns import is_bookkeeping
from evalkit.files.interop.results.table_cells import VERDICTS, figure, to_row
from evalkit.files.interop.results.table_keys import Entry, name_systems, number_trials
from evalkit.files.interop.results.times import TIME_COLUMN, typical_times
from evalkit.files.interop.results.values import canonical_text
from evalkit.files.interop.risks import ONLY_RISKS, risk_in, sounds_like_risk
from evalkit.records.cells import parse_structure
from evalkit.records.directions import direction_of
from evalkit.records.outputs import Failure, Output
from evalkit.records.validation import FieldError, normalize_key, validate
from evalkit.util.errors import InputError, Problems
from evalkit.util.wording import listing

Lines = Sequence[tuple[str, dict[str, Any]]]
_RUN_OUTPUTS = {"case_id", "side", "rerun", "passed"}
_ROLES_IN_NOTES = ("id", "input", "text", "pass", "scores", "reference", "risk", "error", "system", "trial")
_CONTAINERS = ("metrics", "metadata", "meta", "evals", "evaluation", "evaluations", "feedback", "grades")
_OUTCOMES = ("result", "verdict", "outcome")
_TOTALS = re.compile(r"\s*((grand )?totals?|sum|average|avg|mean|overall)\W*", re.IGNORECASE)
# Ragas' own metrics run from 0 to 1, and its rubrics to 5.
_RAGAS_VALUE = re.compile(r"nan|[0-5]([.,]0*)?|0[.,]\d+|[\d.,]+e-\d+")
# A column with more distinct values than a ten-point scale holds remarks.
_MOST_RATING_WORDS = 10
_NOT_A_RATING = re.compile(r"answer|expected|reference|reason|explanation|note|comment|type|categor|message")


class _SystemTable(NamedTuple):
    """A long table, or what a wide one says of one system."""

    entries: list[Entry]
    roles: Roles
    unused: list[str]
    # The columns that may name a system, such as `model` and `version`.
    naming: list[str]


def read(lines: Lines, label: str, reading: ReadOptions) -> Results:
    lines = _with_nested_columns(lines, reading)
    header = columns.header_of(row for _, row in lines)
    reading = replace(reading, columns=columns.validate_mapping(reading.columns))
    # The table is long if a mapping names a whole column, and not the part after a system's name.
    mapped = {
        normalize_key(name) for role in ("text", "pass", "scores") for name in reading.columns.get(role, ())
    }
    is_long = "system" in reading.columns or not {"side", *mapped}.isdisjoint(map(normalize_key, header))
    wide = {} if is_long else columns.wide_systems(header, reading.systems)
    shared = [column for column in header if not any(column in own for own in wide.values())]
    parts = [_read_system(lines, system, own, shared, label, reading) for system, own in wide.items()]
    parts = parts or [_read_long_table(lines, header, label, reading)]
    rows = [entry.row for part in parts for entry in part.entries]
    systems = {name: known for part in parts for name, known in _systems(part).items()}
    results = Results(label, "table", rows, systems, list(dict.fromkeys(map(_note, parts))))
    results.higher_is_better = {column for part in parts for column in _verdict_columns(part)}
    if clock := next((column for column in header if TIME_COLUMN.fullmatch(normalize_key(column))), None):
        entries = (entry for part in parts for entry in part.entries)
        results.times = typical_times((entry.row.system, entry.cells.get(clock)) for entry in entries)
    if _RUN_OUTPUTS.issubset(header):
        results.regradable = not any("outside grade" in str(row.get("reason")) for _, row in lines)
        for row in rows:
            # There an empty score is a metric that did not apply, and an empty `passed` is no grade.
            row.output.scores = {name: v for name, v in row.output.scores.items() if v is not None}
    return results


def _with_nested_columns(lines: Lines, reading: ReadOptions) -> Lines:
    """Gives each value in a record such as `metrics` or `metadata` a column, as in `metrics.toxicity`."""
    taken = columns.KNOWN.union(
        *(map(normalize_key, names) for names in (reading.systems, *reading.columns.values()))
    )
    flattened = []
    for where, cells in lines:
        inner: dict[str, Any] = {}
        for column, cell in cells.items():
            if normalize_key(column) in _CONTAINERS and normalize_key(column) not in taken:
                record = parse_structure(cell) if isinstance(cell, str) else cell
                if isinstance(record, dict):
                    inner |= {f"{column}.{key}": value for key, value in record.items() if value is not None}
        flattened.append((where, cells | inner))
    return flattened


def _verdict_columns(part: _SystemTable) -> list[str]:
    """The other columns that say "pass" or "fail", whatever they are called."""
    return [
        column
        for column in part.roles.get("figures", ())
        if any(str(entry.cells.get(column)).strip().lower() in VERDICTS for entry in part.entries)
    ]


def _systems(part: _SystemTable) -> dict[str, dict[str, str]]:
    """Each system, with the model, version and so on that all of its rows agree on."""
    values: dict[str, dict[str, set[str]]] = {}
    for entry in part.entries:
        own = values.setdefault(entry.row.system, {column: set() for column in part.naming})
        for column in part.naming:
            own[column].add(canonical_text(entry.cells.get(column, "")))
    return {
        system: {_component(column): found.pop() for column, found in own.items() if len(found) == 1}
        for system, own in values.items()
    }


def _component(column: str) -> str:
    return "model" if normalize_key(column) == "modelname" else normalize_key(column)


def _note(part: _SystemTable) -> str:
    used = [f"{role} = {', '.join(part.roles[role])}" for role in _ROLES_IN_NOTES if part.roles.get(role)]
    if figures := part.roles.get("figures"):
        used.append(f"other numbers = {', '.join(figures)}")
    note = f"Columns: {'; '.join(used)}."
    if unused := [*part.roles.get("worded_scores", ()), *part.unused]:
        note += f" Not used: {listing(unused, 12)}."
    return note


def _read_system(
    lines: Lines, system: str, own: dict[str, str], shared: list[str], label: str, reading: ReadOptions
) -> _SystemTable:
    claimed = _roles(lines, shared, label, ReadOptions())
    grades = {column for role in (*OWN_ROLES, "figures") for column in claimed.get(role, ())}
    # Beside each system's own, a plain `answer` or `text` is the reference or the input.
    kept = [
        c
        for c in shared
        if c not in own.values() and (c not in grades or normalize_key(c) in ("answer", "text"))
    ]
    names = {column: column for column in kept} | own
    narrowed = [(where, {name: row[c] for c, name in names.items() if c in row}) for where, row in lines]
    part = _read_long_table(narrowed, list(names.values()), label, reading)
    for entry in part.entries:
        entry.row.system = system
    part.unused.extend(column for column in shared if column not in kept)
    return part


def _read_long_table(lines: Lines, header: list[str], label: str, reading: ReadOptions) -> _SystemTable:
    roles = _roles(lines, header, label, reading)
    unused = _unused(header, roles)

    def missing_column(what: str, role: str) -> InputError:
        advice = f"name one with {reading.option('column', f'{role}=NAME')}"
        return InputError(f"{label}: no column is known as {what}; {advice}. It has {listing(header, 30)}")

    if not roles.keys() & {"id", "input"}:
        raise missing_column("an id or an input, and cases never pair by position", "id")
    key, (last, cells) = (roles.get("id") or roles["input"])[0], lines[-1]
    if _TOTALS.fullmatch(str(cells.get(key))) and not any(c in cells for c in roles.get("text", ())):
        raise InputError(f"{last}: holds totals, which would count as a case; remove the row")
    misspelt: list[FieldError] = []
    if "caseid" in map(normalize_key, header) and not reading.columns:
        validate(
            {"caseId": "", **dict.fromkeys([*unused, *_figures_without_direction(roles)])}, Output, misspelt
        )
    problems, entries = Problems(f"{label}: {fault}" for fault in misspelt), []
    for where, cells in lines:
        with problems.collecting():
            entries.append(Entry(where, cells, to_row(where, cells, roles)))
    problems.raise_if_any()
    rows = [entry.row for entry in entries]
    if all(
        row.output.is_blank and not (row.marks or row.output.scores or any(map(direction_of, row.figures)))
        for row in rows
    ):
        raise missing_column("the answer or its grade", "text")
    for row in rows:
        _fill_blank_answer(row, "text" in roles)
    naming = [column for column in roles.get("system", ()) if normalize_key(column) not in ("side", "system")]
    roles["system"] = name_systems(entries, roles, label, reading)
    # Numbers such as a temperature may be what tells two systems apart.
    number_trials(
        entries,
        roles.get("trial", []),
        [*unused, *_figures_without_direction(roles), *roles.get("worded_scores", ())],
        reading,
    )
    return _SystemTable(entries, roles, unused, naming)


def _figures_without_direction(roles: Roles) -> list[str]:
    return [column for column in roles.get("figures", ()) if direction_of(column) is None]


def _unused(header: list[str], roles: Roles) -> list[str]:
    return [column for column in header if not any(column in taken for taken in roles.values())]


def _roles(lines: Lines, header: list[str], label: str, reading: ReadOptions) -> Roles:
    """By the columns' names, and where a name is not enough, by what they hold."""

    def words(column: str) -> set[str]:
        return {str(row[column]).strip().lower() for _, row in lines if column in row}

    roles = columns.assign_roles(header, reading.columns, label)
    # A `run` that is not a number may as well be a system.
    if "trial" in roles and "trial" not in reading.columns:
        roles["trial"] = [
            c for c in roles["trial"] if all(w.removesuffix(".0").isdecimal() for w in words(c))
        ]
    # Ragas writes nothing but its fields and its metrics, which users name as they like.
    is_ragas = "user_input" in header or any(
        columns.RAGAS_METRIC.search(normalize_key(column)) for column in header
    )
    for column in _unused(header, roles):
        is_outcome = normalize_key(column) in _OUTCOMES and "pass" not in {*roles, *reading.columns}
        if is_outcome and words(column) <= {*VERDICTS, "true", "false", "error"}:
            roles["pass"] = [column]
        elif sounds_like_risk(column) and _are_ratings(words(column)):
            if "risk" not in reading.columns:
                roles.setdefault("risk", []).append(column)
        elif words(column) & ONLY_RISKS and all(map(risk_in, words(column))):
            if "risk" not in {*roles, *reading.columns}:
                roles["risk"] = [column]
        elif (
            "scores" in reading.columns
            or is_bookkeeping(column)
            or TIME_COLUMN.fullmatch(normalize_key(column))
        ):
            continue
        elif is_ragas and all(map(_RAGAS_VALUE.fullmatch, words(column))):
            roles.setdefault("scores", []).append(column)
        elif _are_figures(column, [row[column] for _, row in lines if column in row]):
            roles.setdefault("figures", []).append(column)
        elif direction_of(column) and _are_rating_words(column, words(column)):
            roles.setdefault("worded_scores", []).append(column)
    # A grade beside a failed call is not to be trusted. Such a column may have another role as well.
    if statuses := _failure_columns(lines, header):
        roles["call_status"] = statuses
    return roles


def _failure_columns(lines: Lines, header: list[str]) -> list[str]:
    """The status columns in which some row reports a failed call."""
    statuses = filter(is_status_column, header)
    return [column for column in statuses if any(call_failure(column, row.get(column)) for _, row in lines)]


def _are_ratings(words: set[str]) -> bool:
    """Fractions, as under `hallucination_risk`, are a score."""
    return not any(re.fullmatch(r"\d*[.,]\d*[1-9]\d*", word) for word in words)


def _are_rating_words(column: str, words: set[str]) -> bool:
    is_scale = len(words) <= _MOST_RATING_WORDS and all(len(word.split()) <= 3 for word in words)
    return is_scale and not _NOT_A_RATING.search(normalize_key(column))


def _are_figures(column: str, cells: list[Any]) -> bool:
    """Under a score's name, most being numbers is enough. Each other cell is then an error with its line."""
    numbers = others = 0
    for cell in cells:
        try:
            numbers += figure(cell) is not None
        except ValueError:
            others += 1
    return numbers > others and (not others or direction_of(column) is not None)


def _fill_blank_answer(row: Row, has_answers: bool) -> None:
    """A table cannot tell an empty answer from none. If it was graded, there was one."""
    if row.output.is_blank:
        values = (
            *(mark.value for mark in row.marks.values()),
            *row.output.scores.values(),
            *row.figures.values(),
        )
        if any(value is not None for value in values):
            row.output.text = "" if has_answers else None
        else:
            row.output.error = Failure("missing", "the row has no answer and no grade")
