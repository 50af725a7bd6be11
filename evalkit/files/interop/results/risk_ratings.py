"""Reads a case's risk from the columns or metadata that rate it."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalkit.files.interop.results.model import Results
from evalkit.files.interop.results.values import as_label
from evalkit.files.interop.risks import OTHER_RISK_COLUMNS, RISK_COLUMNS, risk_in, sounds_like_risk
from evalkit.records.cases import RISKS, Risk
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError, suggest

_OWN_COLUMNS = set(map(normalize_key, RISK_COLUMNS))
_UNRATED = ("", "false", "no", "n", "none", "null", "nan", "n/a", "na")


def ratings_in(values: Mapping[str, Any]) -> dict[str, str]:
    """The values whose names suggest a risk. If one is called `risk`, the others are ignored."""
    rated = {
        name: as_label(value)
        for name, value in values.items()
        if isinstance(value, str | int | float)
        and sounds_like_risk(name)
        and normalize_key(value) not in _UNRATED
    }
    return {name: value for name, value in rated.items() if normalize_key(name) in _OWN_COLUMNS} or rated


def rated_risk(ratings: Mapping[str, str], levels: Mapping[str, Risk] | None = None) -> Risk | None:
    """The highest that the ratings give. `levels` are the user's own, by normalized value."""
    risks = [
        (levels or {}).get(normalize_key(value)) or _known_risk(name, value)
        for name, value in ratings.items()
    ]
    return min(filter(None, risks), key=RISKS.index, default=None)


def _known_risk(name: str, value: str) -> Risk | None:
    """A column such as `risk_of_churn` may be about something else, so it lowers no case's risk."""
    risk = risk_in(value)
    return risk if risk == "high" or normalize_key(name) in (*_OWN_COLUMNS, *OTHER_RISK_COLUMNS) else None


def may_be_high(value: str) -> bool:
    return risk_in(value) in (None, "high")


def apply_levels(sides: Sequence[Results], given: Mapping[Any, str]) -> None:
    """Gives each case the risk that the user's own levels mean."""
    rows = [row for results in sides for row in results.rows]
    values = {normalize_key(value): value for row in rows for value in row.ratings.values()}
    levels: dict[str, Risk] = {}
    for value, level in given.items():
        if level not in RISKS:
            raise InputError(f"--risk {value}: expected high, medium or low, got {level!r}")
        if normalize_key(value) not in values:
            advice = suggest(str(value), values.values()) if values else "name it with --column risk=NAME"
            raise InputError(f"--risk: no column of risks holds {value!r}; {advice}")
        levels[normalize_key(value)] = level
    for row in rows:
        row.case.risk = rated_risk(row.ratings, levels) or row.case.risk
