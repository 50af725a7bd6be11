"""Why trials of one case differ. Each pair of trials is attributed to the first step at which they differ.

Each pair of trials is attributed to the first step at which they differ: the model, then each tool call and
its result, then the passages, then the text. Only `order` uses a statistical test; the others are differences
that the trials hold.

Diagnosis:
    order: The side that starts second fails more, or less (two-sided sign test, p ≤ 0.001, which takes 11
        pairs). The usual cause is shared state.
    model: One case was served under several model names, as by a router or an alias that moved.
    tool results: The same call after the same steps returned something else. Look for a polluted sandbox,
        live data, or merely ids and times.
    passages: The same question and tool calls retrieved other passages, or in another order, as from a live
        index.
    tool calls: The calls differ, though all results before them were the same. The steps are sampled, or
        there is state outside the trace.
    grading: The same answer both passed and failed, because of the grader or a check on latency.
    sampling: Only the text differs, because of the temperature or a server that batches.

Once `order` is found, the last five compare only trials that ran second. Recorded trials have no order.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

from evalkit import stats
from evalkit.analysis.noise.repeated import Repeated
from evalkit.records.manifest import FrozenSystem
from evalkit.util.encoding import digest
from evalkit.util.wording import counted, listing, quoted
from evalkit.verdict.evidence.graded_trial import GradedTrial

Kind = Literal["order", "model", "tool results", "passages", "tool calls", "grading", "sampling"]
# Order is the one diagnosis that rests on a test. It is made by chance at most this often.
ORDER_LEVEL = 0.001
# Trials are compared two by two, so at most this many of a case's distinct ones are.
MOST_COMPARED = 20


class Diagnosis(NamedTuple):
    kind: Kind
    finding: str
    advice: str
    # Flaky ones first.
    case_ids: list[str]


class _TrialFacts(NamedTuple):
    """A trial, reduced to what can be compared."""

    model: str | None
    calls: tuple[tuple[str, str], ...]
    results: tuple[str, ...]
    passages: str
    text: str | None
    passed: bool | None

    @classmethod
    def of(cls, graded: GradedTrial) -> "_TrialFacts":
        output = graded.output
        calls = tuple((call.name, digest(call.input)) for call in output.tool_calls)
        results = tuple(digest(call.output_summary) for call in output.tool_calls)
        return cls(output.model, calls, results, digest(output.contexts), output.text, graded.passed)


def ordered_pairs(case: Repeated) -> Iterator[tuple[GradedTrial, GradedTrial]]:
    """The two sides' trials of each round, the earlier first, where it is known which that was."""
    rounds: dict[int, dict[float, GradedTrial]] = {}
    for graded in case.trials:
        if graded.trial.started is not None:
            rounds.setdefault(graded.output.trial, {})[graded.trial.started] = graded
    return ((pair[min(pair)], pair[max(pair)]) for pair in rounds.values() if len(pair) == 2)


def diagnose(cases: Sequence[Repeated], system: FrozenSystem) -> list[Diagnosis]:
    """Faults of the set-up first, and plain sampling last."""
    order = _order(cases)
    found: dict[Kind, list[Repeated]] = {kind: [] for kind in _WORDS}
    unsteady_tools = Counter[str]()
    for case in cases:
        # Where the order matters, compare only trials in the same position, or it is counted twice.
        trials = [second for _, second in ordered_pairs(case)] if order else case.trials
        distinct = list(dict.fromkeys(map(_TrialFacts.of, trials)))
        distinct = distinct[:: len(distinct) // MOST_COMPARED + 1]
        differences = {first for pair in combinations(distinct, 2) if (first := _first_difference(*pair))}
        unsteady_tools.update(tool for kind, tool in differences if kind == "tool results")
        for kind in found.keys() & {kind for kind, _ in differences}:
            found[kind].append(case)
    details: dict[Kind, str] = {
        "tool results": f" Most often from {listing((name for name, _ in unsteady_tools.most_common()), 3)}.",
        "sampling": f" {_temperature(system)}",
    }
    diagnoses = [order, _models(cases)]
    for kind, affected in found.items():
        if affected:
            what, advice = _WORDS[kind]
            finding = f"In {_share(affected, cases)}, {what}.{details.get(kind, '')}"
            diagnoses.append(Diagnosis(kind, finding, advice, _ids(affected)))
    return [diagnosis for diagnosis in diagnoses if diagnosis]


_WORDS: dict[Kind, tuple[str, str]] = {
    "tool results": (
        "the same tool call after the same steps returned different results",
        "Unless they hold only ids or times, the sandbox keeps state or reads live data. "
        "Reset it for each call with `setup` or `fresh_folder`.",
    ),
    "passages": (
        "the same question retrieved different passages",
        "The index is live, or retrieval is random. Pin a snapshot of it, and name that under `revisions`.",
    ),
    "tool calls": (
        "the tool calls differ, although every result up to there was the same",
        "Either the model samples its steps, or it sees state that the trace does not show, "
        "as in a polluted sandbox. If `fresh_folder` or `setup` ends it, it was the state.",
    ),
    "grading": (
        "the same answer both passed and failed",
        "The noise is in the grader, or in something graded besides the answer, such as latency.",
    ),
    "sampling": (
        "the answers differ while the passages, the tool calls and their results are the same",
        "If production samples too, keep it so: re-runs and the noise gate allow for it.",
    ),
}


def _first_difference(first: _TrialFacts, other: _TrialFacts) -> tuple[Kind, str] | None:
    """The first step at which two trials differ, with the tool's name if it is a tool's result."""
    if first.model and other.model and first.model != other.model:
        return "model", ""
    for call, other_call, result, other_result in zip(
        first.calls, other.calls, first.results, other.results, strict=False
    ):
        if call != other_call:
            break
        if result != other_result:
            return "tool results", call[0]
    if first.calls != other.calls:
        return "tool calls", ""
    if first.passages != other.passages:
        return "passages", ""
    if first.text != other.text:
        return "sampling", ""
    # Without a text, it is unknown whether the answers were the same.
    return ("grading", "") if first.passed != other.passed and first.text is not None else None


def _order(cases: Sequence[Repeated]) -> Diagnosis | None:
    pairs = [(case, first.passed, second.passed) for case in cases for first, second in ordered_pairs(case)]
    firsts, seconds = ([float(bool(pair[place])) for pair in pairs] for place in (1, 2))
    if (
        not pairs
        or min(stats.paired_test(firsts, seconds), stats.paired_test(seconds, firsts)) > ORDER_LEVEL / 2
    ):
        return None
    fell, rose = ([case for case, *passed in pairs if passed == [ok, not ok]] for ok in (True, False))
    finding = (
        f"The side that runs second fails {'more' if len(fell) > len(rose) else 'less'}: of "
        f"{counted(len(pairs), 'pair')} of trials, only the second failed in {len(fell):,}, "
        f"and only the first in {len(rose):,} (sign test, p < {ORDER_LEVEL})."
    )
    advice = (
        "The sides share state, such as a database, a session or a cache. "
        "Key it by `request.trial_id`, or reset it for each call with `setup` or `fresh_folder`."
    )
    return Diagnosis("order", finding, advice, _ids(fell if len(fell) > len(rose) else rose))


def _models(cases: Sequence[Repeated]) -> Diagnosis | None:
    # A router that always gives a case the same model adds no noise.
    changed = [case for case in cases if len({graded.output.model for graded in case.trials} - {None}) > 1]
    if not changed:
        return None
    trials = [graded for case in changed for graded in case.trials]
    served = Counter(graded.output.model for graded in trials)
    passed = Counter(graded.output.model for graded in trials if graded.passed)
    names = (
        f"{quoted(name, 60)} passed {passed[name]:,} of {counted(count, 'trial')}"
        for name, count in served.most_common()
        if name
    )
    finding = (
        f"In {_share(changed, cases)}, the served model's name changed between trials: {listing(names)}."
    )
    advice = "The name is an alias or a router for several models. Ask for one dated version."
    return Diagnosis("model", finding, advice, _ids(changed))


def _temperature(system: FrozenSystem) -> str:
    summaries = " ".join(component.summary for component in system.components.values())
    found = re.search(r'(?:\btemperature=|"temperature":)(\d+(?:\.\d+)?)', summaries)
    if not found:
        return "The manifest names no temperature."
    if float(found[1]) == 0:
        return "The temperature is 0, so look at the server: batching and prompt caches change answers too."
    return f"The temperature is {found[1]}."


def _share(affected: Sequence[Repeated], cases: Sequence[Repeated]) -> str:
    flaky = sum(case.is_flaky for case in affected)
    return f"{len(affected):,} of {counted(len(cases), 'case')} ({flaky:,} of them flaky)"


def _ids(cases: Iterable[Repeated]) -> list[str]:
    return list(dict.fromkeys(case.case.id for case in sorted(cases, key=lambda case: not case.is_flaky)))
