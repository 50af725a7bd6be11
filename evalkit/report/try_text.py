"""A try as text for a terminal: each case's answer and grade, and how it differs from the baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import Output
from evalkit.report import labels
from evalkit.report.terminal import printable
from evalkit.util.encoding import to_json
from evalkit.util.wording import counted, shorten
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial

# Beyond this many cases, those that simply passed are left out, and each answer is cut to one line.
MOST_CASES_IN_FULL = 20
MOST_CASES_SHOWN, MOST_ANSWERS_SHOWN = 100, 3
LONGEST_ANSWER, LONGEST_LINE = 4000, 300
# The worst first.
_OUTCOMES = {"ERROR": "got no answer or grade", "FAIL": "failed", "UNCHECKED": "unchecked", "PASS": "passed"}


def try_text(run: RunData) -> str:
    run = run.published()
    cases = list(run.evidence.values())
    in_full = len(cases) <= MOST_CASES_IN_FULL
    shown = [case for case in cases if in_full or _outcome(case.candidate) != "PASS" or _movement(case)]
    if len(shown) > MOST_CASES_SHOWN:
        shown.sort(key=lambda case: list(_OUTCOMES).index(_outcome(case.candidate)))
        del shown[MOST_CASES_SHOWN:]
    blocks = ["\n".join(_case_lines(case, in_full)) for case in shown]
    closing = [*_totals(cases), *(f"Note: {note}" for note in run.manifest.notes)]
    if left_out := len(cases) - len(shown):
        closing.insert(0, f"Not shown: {counted(left_out, 'case')}. --case ID shows one in full.")
    closing.append(f"A try gives no verdict. Its answers are in {run.folder}")
    return printable("\n\n".join([*blocks, "\n".join(closing)]).expandtabs(4))


def _outcome(trials: Sequence[GradedTrial]) -> str:
    """A case has the outcome of its worst trial."""
    passed = {graded.passed for graded in trials}
    if not passed or None in passed:
        return "ERROR"
    if False in passed:
        return "FAIL"
    return "UNCHECKED" if all(graded.grade and graded.grade.unchecked for graded in trials) else "PASS"


def _movement(case: Evidence) -> str:
    """A few trials settle nothing, so these words stop short of `regressed` and `fixed`."""
    before, after = {graded.passed for graded in case.baseline} - {None}, _outcome(case.candidate)
    if before == {True} and after == "FAIL":
        return "newly failing"
    return "newly passing" if before == {False} and after == "PASS" else ""


def _case_lines(case: Evidence, in_full: bool) -> Iterator[str]:
    trials, given = case.candidate, case.case.input
    outcome = _outcome(trials)
    heading = f"{outcome}  {case.case.id}"
    passes = _passes(trials) if len(trials) > 1 and outcome != "UNCHECKED" else ""
    remarks = [_movement(case), passes, *_measures(trials)]
    yield heading + (f"  ({', '.join(filter(None, remarks))})" if any(remarks) else "")
    asked = given.script[0].user if given.script else given.question or to_json(given.vars)
    yield _field("Asked", shorten(asked, LONGEST_LINE))
    if not trials:
        yield _field("Reason", "it was not called")
    worst_first = sorted(trials, key=lambda graded: bool(graded.passed))
    distinct = {(_answer(graded, in_full), graded.reason): graded for graded in worst_first}
    for (answer, reason), graded in list(distinct.items())[:MOST_ANSWERS_SHOWN]:
        if not graded.output.error:
            yield _field("Answer", answer)
        if not graded.passed:
            yield _field("Reason", reason)
        elif graded.health_faults:
            yield _field("Warning", "; ".join(fault.reason for fault in graded.health_faults))
    if case.baseline:
        before = [_answer(graded, in_full) for graded in case.baseline]
        is_same = all(answer in before for answer, _ in distinct)
        passes = "" if _outcome(case.baseline) == "UNCHECKED" else f"({_passes(case.baseline)}) "
        yield _field("Baseline", passes + ("the same answer" if is_same else before[0]))


def _passes(trials: Sequence[GradedTrial]) -> str:
    return f"passed {sum(bool(graded.passed) for graded in trials)} of {len(trials)}"


def _measures(trials: Sequence[GradedTrial]) -> Iterator[str]:
    values = [graded.values() for graded in trials]
    for name in dict.fromkeys(name for known in values for name in known if name != "pass_rate"):
        found = [known[name] for known in values if name in known]
        amount = labels.amount(name, sum(found) / len(found))
        yield amount if name == "latency_ms" else f"{labels.metric_label(name)} {amount}"


def _answer(graded: GradedTrial, in_full: bool) -> str:
    turns = (f"> {turn.user}\n{_said(turn)}" for turn in graded.output.transcript)
    text = "\n".join(turns) or _said(graded.output)
    return (
        text
        if in_full and len(text) <= LONGEST_ANSWER
        else shorten(text, LONGEST_ANSWER if in_full else LONGEST_LINE)
    )


def _said(output: Output) -> str:
    calls = (f"[calls {call.name} {shorten(to_json(call.input))}]" for call in output.tool_calls)
    return "\n".join([*calls, *(output.text or "").strip().splitlines()]) or "(empty)"


def _field(name: str, text: str) -> str:
    return f"  {name + ':':<10}{indent(text, ' ' * 12).lstrip()}"


def _totals(cases: Sequence[Evidence]) -> Iterator[str]:
    outcomes = Counter(_outcome(case.candidate) for case in cases)
    counts = [f"{outcomes[name]:,} {words}" for name, words in reversed(_OUTCOMES.items()) if outcomes[name]]
    yield f"Tried {counted(len(cases), 'case')}" + (
        f": {', '.join(counts)}." if counts else ", since none had failed."
    )
    if remembered := [case for case in cases if case.baseline]:
        moved = Counter(map(_movement, remembered))
        yield (
            f"Against the baseline's earlier answers to {counted(len(remembered), 'case')}: "
            f"{moved['newly failing']:,} newly failing, {moved['newly passing']:,} newly passing."
        )
