"""Finds the scores among a table's other columns, so that none is dropped for its unusual name.

Any other column of numbers, or of yes and no, is a score if its name says which way is better. If it is all 0
and 1, and no other column passes or fails, it does. A column whose name says nothing is shown if it differs
between the sides, and evalkit asks if it moves beyond noise. Times, token counts, ids and settings are not
scores.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import isclose
from statistics import fmean

from evalkit.files.interop.results.model import Results, Row, ScorerGrade
from evalkit.records.directions import Direction, direction_of
from evalkit.util.errors import InputError
from evalkit.util.names import words_of

_RESOURCES = "latency time duration elapsed seconds ms ttft cost price usd token tokens code"
_BOOKKEEPING = """temp temperature unnamed index idx row id seed top k n num number count length len chars
    words size date timestamp year month day step version threshold weight cached"""


def is_bookkeeping(column: str) -> bool:
    """Whether its numbers describe the call. `top_k` does; `top_k_accuracy` and `error_count` do not."""
    words, direction = set(words_of(column)), direction_of(column)
    if direction == "higher":
        return False
    return bool(words.intersection(_RESOURCES.split())) or (
        direction is None and bool(words.intersection(_BOOKKEEPING.split()))
    )


def promote_to_scores(sides: Sequence[Results], named: Collection[str] = ()) -> list[str]:
    """Makes scores of the figures that have a direction, and of those that the user has `named`.

    Where nothing else passes or fails, a figure that is all 0 and 1 does. Returns the other such figures.
    """
    rows = [row for results in sides for row in results.rows]
    has_marks, flags = any(row.marks for row in rows), []
    # What only the candidate has cannot have got worse.
    for name in figure_names(sides[:1]):
        direction = _direction(sides, name)
        is_flag = {row.figures[name] for row in rows if name in row.figures} <= {0, 1}
        moves = len(sides) == 1 or differs(sides, name)
        if name in named or (direction and not is_flag):
            as_score(sides, name)
        # Such as `is_harmful` or a `status` of "ok" that is the same on both sides.
        elif not direction or not (moves or direction_of(name) == "higher"):
            continue
        elif has_marks:
            as_score(sides, name)
            flags.append(name)
        else:
            for row in rows:
                _as_verdict(row, name, passing=direction == "higher")
    return flags


def require_flags(results: Results, rows: Sequence[Row], scorers: Sequence[str]) -> None:
    """Lets the figures that the user names as scorers pass or fail."""
    for name in set(scorers).intersection(figure_names([results])):
        if any(row.figures.get(name, 0) not in (0, 1) for row in rows):
            raise InputError(
                f"{results.label}: {name} is not all 0 and 1; give it a `threshold` in `metrics`"
            )
        for row in rows:
            _as_verdict(row, name, passing=_direction([results], name) != "lower")


def _direction(sides: Sequence[Results], name: str) -> Direction | None:
    return "higher" if any(name in results.higher_is_better for results in sides) else direction_of(name)


def _as_verdict(row: Row, name: str, passing: bool) -> None:
    value = row.figures.pop(name, None)
    reason = None if value is None else f"{name} is {value:g}"
    row.marks[name] = ScorerGrade(None if value is None else float(value == passing), True, reason)


def as_score(sides: Sequence[Results], name: str) -> None:
    for results in sides:
        for row in results.rows:
            if name in row.figures:
                row.output.scores[name] = row.figures.pop(name)


def figure_names(sides: Sequence[Results]) -> list[str]:
    return list(dict.fromkeys(name for results in sides for row in results.rows for name in row.figures))


def differs(sides: Sequence[Results], name: str) -> bool:
    """Whether some case has the figure on both sides, with different means."""
    baseline, candidate = (_means(results, name) for results in sides)
    return any(not isclose(baseline[case], candidate[case]) for case in baseline.keys() & candidate.keys())


def _means(results: Results, name: str) -> dict[str, float]:
    values = defaultdict(list)
    for row in results.rows:
        if name in row.figures:
            values[row.case.id].append(row.figures[name])
    return {case: fmean(found) for case, found in values.items()}
