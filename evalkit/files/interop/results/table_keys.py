"""Says which system and which trial each row of a long table belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.files.interop.results.columns import Roles
from evalkit.files.interop.results.model import ReadOptions, Row
from evalkit.files.interop.results.values import canonical_text
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError


class Entry(NamedTuple):
    where: str
    cells: dict[str, Any]
    row: Row

    def values(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(canonical_text(self.cells.get(column, "")) for column in columns)


def name_systems(entries: Sequence[Entry], roles: Roles, label: str, reading: ReadOptions) -> list[str]:
    """Returns the columns that the names came from."""
    found = roles.get("system", [])
    naming = found if "system" in reading.columns else [c for c in found if normalize_key(c) == "side"]
    naming = naming or [c for c in found if _sets_systems_apart(c, entries, roles.get("trial", []))]
    model = [column for column in found if normalize_key(column) in ("model", "modelname")][:1]
    for entry in entries:
        entry.row.output.model = "".join(entry.values(model)) or None
    models = {entry.row.output.model for entry in entries}
    only = (models.pop() if len(models) == 1 else None) or Path(label).stem
    for entry in entries:
        entry.row.system = " / ".join(entry.values(naming)) if naming else only
        if not entry.row.system:
            raise InputError(f"{entry.where}: {naming[0]}: is empty; say which system the row belongs to")
    return naming


def _sets_systems_apart(column: str, entries: Sequence[Entry], trial: list[str]) -> bool:
    """`model` may also vary within one system, which sends each request to another model."""
    keys = {(entry.row.case.id, entry.values(trial), entry.values([column])) for entry in entries}
    if len({key[:2] for key in keys}) < len(keys):
        return True
    pairs = {(case, value) for case, _, value in keys}
    cases, values = {case for case, _ in pairs}, {value for _, value in pairs}
    return len(values) > 1 and len(pairs) == len(cases) * len(values)


def number_trials(
    entries: Sequence[Entry], trial: list[str], unused: list[str], reading: ReadOptions
) -> None:
    """Rows for the same case are repeats, unless something says that they may not be."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.row.system, entry.row.case.id].append(entry)
    repeated = [group for group in groups.values() if len(group) > 1]
    for group in repeated:
        _require_one_input(group, reading)
        if trial:
            _number(group, trial)
    if trial or len(repeated) < 2:
        return
    for column in unused:
        values = {entry.values([column]) for entry in entries}
        if len(values) == max(map(len, repeated)) and all(
            len({entry.values([column]) for entry in group}) == len(group) for group in repeated
        ):
            either = " or ".join(reading.option("column", f"{role}={column}") for role in ("system", "trial"))
            where = repeated[0][1].where
            raise InputError(f"{where}: {column} tells a case's rows apart; say what it is, with {either}")


def _require_one_input(group: list[Entry], reading: ReadOptions) -> None:
    first = group[0]
    if other := next((entry for entry in group if entry.row.asked != first.row.asked), None):
        raise InputError(
            f"{other.where}: {first.row.case.id!r} has another input at {first.where};"
            f" make the id from more columns, with {reading.option('column', 'id=ONE,OTHER')}"
        )


def _number(group: list[Entry], trial: list[str]) -> None:
    places: dict[tuple[bool, tuple[str, ...]], str] = {}
    for entry in sorted(group, key=lambda entry: [value.zfill(20) for value in entry.values(trial)]):
        key = entry.row.rerun, entry.values(trial)
        if key in places:
            what = f"trial {'-'.join(key[1])} of {entry.row.case.id!r}"
            raise InputError(f"{entry.where}: {what} is already at {places[key]}; remove one")
        entry.row.output.trial = len(places)
        places[key] = entry.where
