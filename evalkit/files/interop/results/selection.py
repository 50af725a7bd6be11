"""Narrows results to one system, filter and scorer, and turns their marks into grades.

- Right and wrong become pass and fail, with the tool's reason. So does a scorer whose numbers are all 0 or 1.
- Any other number becomes a gated metric. Its name says which way is better, unless the tool does, as lm-eval
  and promptfoo's assertions do. Set a `threshold` under `metrics` in `--parameters`.
- Results with scores alone have no pass rate.
- A score that runs to 1 on one side and beyond it on the other is refused, unless `--better` names it.
- An error, or a grade that is empty or NaN, makes the case `incomparable`. It is never a 0 or a pass.
- Among graded outputs, one that nothing graded is `incomparable` too. Answers with no grades at all are
  compared for their health, and give `review` at best without a judge.
- lm-eval's samples that are cut short give `review`, as does a promptfoo file that does not say what was
  asserted.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from evalkit.files.interop.results.model import (
    LOWER_IS_BETTER,
    NO_SCORER,
    ReadOptions,
    Results,
    Row,
    ScorerGrade,
)
from evalkit.files.interop.results.numeric_columns import promote_to_scores, require_flags
from evalkit.files.interop.results.values import canonical_text
from evalkit.records.directions import direction_of
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing

_MOST_CHOICES_SHOWN = 40


def find_system(results: Results, wanted: str | None, option: str) -> str:
    """By its name, its number in the list, or a part of its name that no other has."""
    names = list(results.systems)
    if wanted is None:
        found = names
    elif canonical_text(wanted) in names:
        found = [canonical_text(wanted)]
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        found = [names[int(wanted) - 1]]
    else:
        found = [name for name in names if canonical_text(wanted).lower() in name.lower()]
    if len(found) == 1:
        return found[0]
    problem = f"holds {counted(len(names), 'system')}"
    if wanted is not None:
        problem = f"holds {'several systems' if found else 'no system'} named like {wanted!r}"
    choices = listing((f"({number}) {name}" for number, name in enumerate(names, 1)), _MOST_CHOICES_SHOWN)
    raise InputError(f"{results.label} {problem}; choose by name or number with {option}: {choices}")


def both_systems(results: Results, baseline: str | None, candidate: str | None) -> list[str]:
    """The baseline and candidate of one source. Two that the user did not name come in its own order."""
    names = list(results.systems)
    option = "--baseline-system NAME and --candidate-system NAME"
    if len(names) == 1:
        advice = "give the candidate's results as a second file"
        if results.format == "table":
            advice += ", or name the column of systems with --column system=NAME"
        raise InputError(f"{results.label} holds one system, {names[0]}; {advice}")
    if len(names) == 2 and baseline is None and candidate is None:
        return names
    sides = (baseline, candidate)
    chosen = [find_system(results, name, option) for name in sides if name is not None or len(names) > 2]
    if len(chosen) == 1:
        other = next(name for name in names if name != chosen[0])
        chosen = [chosen[0], other] if candidate is None else [other, chosen[0]]
    if chosen[0] == chosen[1]:
        raise InputError(
            f"{results.label}: the baseline and the candidate are both {chosen[0]}; choose two systems"
        )
    return chosen


def select_system(results: Results, system: str, reading: ReadOptions) -> Results:
    """One system's rows, with one filter and the chosen marks for each task, and their trials numbered."""
    tasks = defaultdict(list)
    for row in results.rows:
        if row.system == system:
            tasks[row.task].append(row)
    everything = [row for rows in tasks.values() for row in rows]
    require_flags(results, everything, reading.scorers)
    _require(reading.filters, {row.filter for row in everything}, "filter", results.label)
    known_scorers = {NO_SCORER, *(name for row in everything for name in row.marks)}
    _require(reading.scorers, known_scorers, "scorer", results.label)
    kept: list[Row] = []
    for task, rows in tasks.items():
        place = f"{results.label} ({task})" if len(tasks) > 1 else results.label
        filters = _choose([row.filter for row in rows], reading.filters, "filter", place, reading)
        rows = [row for row in rows if row.filter == filters[0]]
        if NO_SCORER in reading.scorers:
            drop_grades(rows)
        scorers = _choose(
            [name for row in rows for name in row.marks], reading.scorers, "scorer", place, reading
        )
        for row in rows:
            # In these tools each test has assertions of its own, or none. Elsewhere a scorer is for all.
            if row.marks or results.format not in ("promptfoo", "DeepEval", "evalkit run"):
                row.marks = {name: row.marks.get(name, ScorerGrade(None)) for name in scorers}
        kept += rows
    counts = Counter[tuple[str, bool]]()
    for row in sorted(kept, key=lambda row: row.output.trial):
        row.output.trial = counts[row.case.id, row.rerun]
        counts[row.case.id, row.rerun] += 1
    return replace(results, rows=kept, systems={system: results.systems[system]}, notes=list(results.notes))


def _require(wanted: Sequence[str], present: set[str], kind: str, label: str) -> None:
    for name in wanted:
        if name not in present and name + LOWER_IS_BETTER not in present:
            choices = listing(sorted(filter(None, present)), _MOST_CHOICES_SHOWN) or "none"
            raise InputError(f"{label} has no {kind} {name!r}; it has {choices}")


def _choose(
    present: list[str], wanted: Sequence[str], kind: str, place: str, reading: ReadOptions
) -> list[str]:
    choices = list(dict.fromkeys(present))
    named = [name for name in choices if name in wanted or name.removesuffix(LOWER_IS_BETTER) in wanted]
    chosen = named or choices
    # Several scorers can all be required. Several filters would count one answer twice.
    if len(chosen) > 1 and (kind == "filter" or not named):
        listed = listing(choices, _MOST_CHOICES_SHOWN)
        raise InputError(
            f"{place} holds {counted(len(choices), kind)}; choose with {reading.option(kind)}: {listed}"
        )
    return chosen


def drop_grades(rows: Sequence[Row]) -> None:
    for row in rows:
        row.marks, row.figures, row.worded_scores = {}, {}, {}
        row.output.scores, row.output.passed = {}, None


def apply_grades(sides: Sequence[Results], as_numbers: Collection[str] = ()) -> None:
    """Puts the marks into the outputs. A scorer that gives only 0 and 1, on any side, passes or fails."""
    promote_to_scores(sides)
    rows = [row for results in sides for row in results.rows]
    numeric = {name for row in rows for name, mark in row.marks.items() if mark.value not in (None, 0, 1)}
    higher = {name for results in sides for name in results.higher_is_better}
    numbers = {name for row in rows for name, mark in row.marks.items() if not mark.is_verdict}
    numeric |= {name for name in numbers - higher if direction_of(name) == "lower"}
    numeric |= {name for row in rows for name in row.marks if name in as_numbers}
    for row in rows:
        output = row.output
        if output.error:
            output.scores = {}
            continue
        output.scores |= {
            name: m.value for name, m in row.marks.items() if name in numeric or m.value is None
        }
        verdicts = [
            m
            for name, m in row.marks.items()
            if m.value is not None and (m.is_verdict or name not in numeric)
        ]
        if verdicts:
            output.passed = all(mark.value == 1 for mark in verdicts)
        reasons = (mark.reason for mark in verdicts or row.marks.values() if mark.value != 1)
        output.pass_reason = "; ".join(map(canonical_text, filter(None, reasons))) or output.pass_reason
