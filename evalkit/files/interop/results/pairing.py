"""Pairs results with each other, or with a case set: by id and input, and never by position.

Cases pair by id and input, never by position. Where there are no ids, they are made from the input. The
comparison is refused, naming the cases, if one side has a case that the other lacks, if an id stands for
different inputs, or if the sides were graded against different assertions or references, or by different
scorers. With `--cases`, an id that the cases lack is looked up by its input.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evalkit.files.interop.results.model import Results, Row
from evalkit.files.interop.results.values import canonical_text
from evalkit.records.cases import RISKS, Case, CaseInput, expects_something, last_question, message_text
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing, quoted


def by_case(results: Results) -> dict[str, Row]:
    """For each case, a row that knows its input if any does."""
    rows: dict[str, Row] = {}
    for row in results.rows:
        known = rows.setdefault(row.case.id, row)
        if known.asked is None:
            rows[row.case.id] = row
        elif row.asked not in (None, known.asked):
            raise InputError(f"{results.label}: the id {row.case.id!r} is used for two different inputs")
    return rows


def shared_cases(baseline: Results, candidate: Results) -> list[Case]:
    """The cases that both sides answered. Any difference is refused."""
    before, after = by_case(baseline), by_case(candidate)
    pairs = [(row, after[case_id]) for case_id, row in before.items() if case_id in after]
    same_format = baseline.format == candidate.format
    changed = [(b, c) for b, c in pairs if not _same_input(b, c, same_format)]
    kinds = {
        "only the baseline has": [_describe(row) for case_id, row in before.items() if case_id not in after],
        "only the candidate has": [_describe(row) for case_id, row in after.items() if case_id not in before],
        "the input differs for": [b.case.id for b, _ in changed],
    }
    sides = baseline.label if baseline.label == candidate.label else f"{baseline.label} and {candidate.label}"
    if found := [
        f"{kind} {counted(len(ids), 'case')} ({listing(ids, 10)})" for kind, ids in kinds.items() if ids
    ]:
        raise InputError(f"{sides}: the two sides did not answer the same cases: {'; '.join(found)}")
    graded = [(b, c) for b, c in pairs if same_format and b.is_graded and c.is_graded]
    uneven = [b.case.id for b, c in graded if b.expected and c.expected and b.expected != c.expected]
    graders = {
        (_grader(b), _grader(c))
        for b, c in graded
        if _grader(b) != _grader(c) and baseline.format in ("Inspect", "lm-eval")
    }
    if uneven or graders:
        how = (
            "by {} and by {}".format(*min(graders))
            if graders
            else f"against other expectations for {listing(uneven, 10)}"
        )
        raise InputError(
            f"{sides}: the two sides were not graded alike, but {how}; grade both again in the same way,"
            " or grade them here with --scorer none --cases FILE"
        )
    return [_merged(b, c) for b, c in pairs]


def _same_input(first: Row, second: Row, same_format: bool) -> bool:
    if first.asked is None or second.asked is None:
        return True
    if same_format:
        return first.asked == second.asked
    return _answers(first, second.case) or _answers(second, first.case)


def _grader(row: Row) -> str:
    scorers = ", ".join(sorted(row.marks))
    has_named_filter = row.filter and not row.filter.isdecimal()
    return f"{scorers} (filter {row.filter})" if has_named_filter else scorers


def _describe(row: Row) -> str:
    """An id that was made from the input says nothing by itself."""
    given = row.case.input
    if row.asked and row.asked in row.case.id:
        return f"{row.case.id} {quoted(last_question(given.messages) or canonical_text(given.vars), 50)}"
    return row.case.id


def _merged(before: Row, after: Row) -> Case:
    """Where the sides label a case differently, the stricter label holds."""
    case, other = (before.case, after.case) if before.asked else (after.case, before.case)
    risks = [row.case.risk for row in (before, after) if row.asked or row.case.risk != "medium"]
    has_reference = case.expectations.reference or case.expectations.reference_contexts
    return replace(
        case,
        risk=min(risks, key=RISKS.index, default=case.risk),
        must_pass=case.must_pass or other.must_pass,
        tags=list(dict.fromkeys(case.tags + other.tags)),
        expectations=case.expectations if has_reference else other.expectations,
    )


def match_to_cases(results: Results, cases: Sequence[Case]) -> None:
    """Gives each output its case's id. An id that the cases lack is looked up by its input."""
    rows, known, asking = by_case(results), {case.id: case for case in cases}, defaultdict(list)
    if changed := [i for i, row in rows.items() if i in known and row.asked and not _answers(row, known[i])]:
        raise InputError(
            f"{results.label} answered another input than the case set has for {listing(changed, 10)}"
        )
    for case in (case for case in cases if case.id not in rows):
        for text in _wordings(case.input):
            asking[text].append(case)
    claims = defaultdict(list)
    for case_id, row in rows.items():
        if case_id not in known and row.asked:
            # Going by the rarest wording keeps a value that all cases share from making this quadratic.
            texts = _wordings(row.case.input, row.wordings)
            near = min((asking[text] for text in texts if text in asking), key=len, default=[])
            if len(fitting := [case for case in near if _answers(row, case)]) == 1:
                claims[fitting[0].id].append(case_id)
    found = {ids[0]: case_id for case_id, ids in claims.items() if len(ids) == 1}
    for row in results.rows:
        row.output.case_id = found.get(row.case.id, row.case.id)
        if results.regradable and (own := known.get(row.output.case_id)) and expects_something(own):
            row.output.passed = row.output.pass_reason = None
            row.output.scores = {
                name: score for name, score in row.output.scores.items() if score is not None
            }


def _answers(row: Row, case: Case) -> bool:
    """Whether the row's input is the case's, as far as two ways of writing one can be compared."""
    ours, theirs = row.case.input, case.input
    shared = ours.vars.keys() & theirs.vars.keys()
    if any(canonical_text(ours.vars[key]) != canonical_text(theirs.vars[key]) for key in shared):
        return False
    turns, asked = _turns(ours), _turns(theirs)
    if len(turns) > 1 and len(asked) > 1:
        return turns == asked
    if asked and asked[-1] in {*turns[-1:], *map(canonical_text, row.wordings)}:
        return True
    # One side holds a template's values, and the other what they were put into.
    values = {canonical_text(value) for value in theirs.vars.values()}
    return bool(theirs.vars) and (turns[-1] in values if turns else shared == ours.vars.keys())


def _turns(given: CaseInput) -> list[str]:
    return [
        canonical_text(message_text(message))
        for message in given.written_messages
        if message["role"] == "user"
    ]


def _wordings(given: CaseInput, more: Iterable[str] = ()) -> set[str]:
    return {*_turns(given)[-1:], *map(canonical_text, (*given.vars.values(), *more))}
