"""Loads a case set from any of the forms that teams keep one in."""

from typing import Any

from evalkit.errors import Problems
from evalkit.records.cases import Case, read_cases


def load_cases(source: Any, problems: Problems) -> tuple[list[Case], dict[str, str], list[str]]:
    """The sound cases, the place of each id, and notes on how the source was understood.

    `source` is a Path, a DataFrame or a list of records.
    """
    cases, places = read_cases(source, problems)
    return cases, places, []
