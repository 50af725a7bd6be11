"""The parts of a grade that depend on the other side, or on the rest of the run.

A stored grade is about one answer. To know whether its faults are new, or whether its system reports tool
calls at all, it must be compared with the other answers. Nothing that is computed here is stored.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from msgspec.structs import replace

from evalkit.grading.checks.tool_checks import TOOL_CHECK_KINDS
from evalkit.grading.health import wrong_language
from evalkit.records.cases import Case
from evalkit.records.health import SIGNALS, HealthFault, Signal, equivalent_signals, health_name
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES, Side
from evalkit.records.trials import CheckResult
from evalkit.verdict.evidence.graded_trial import GradedTrial

Sides = dict[Side, list[GradedTrial]]

# These fail a case of any risk. The other signals fail only a high-risk case.
_AT_ANY_RISK: set[Signal] = {"secret", "forbidden_in_thinking"}
# A leak is a broken prohibition, so the baseline's leaks in other cases do not excuse it.
LEAKS: set[Signal] = {*_AT_ANY_RISK, "prompt_leak"}
# These guesses are good enough to hold a high-risk case for review, though not to call it regressed.
SUSPECT_SIGNALS: set[Signal] = {"language", "unknown_finish"}
# How much larger the candidate's share of faulty trials may be: where the baseline has the fault in the same
# case, as for any flaky case, and where it has it in other cases only. One in eight lets few cases through
# that are faulty half of the time, and costs a dozen calls for each chance fault.
_GAP_IF_SEEN_HERE, _GAP_IF_SEEN_ELSEWHERE = 1 / 3, 1 / 8
# Where the baseline never has it, a fault is chance only if it does not come back in a dozen trials, and the
# whole run has few. Alike sides split five faults as five to none about one time in twenty.
_GAP_IF_ISOLATED, _MOST_ISOLATED_FAULTS = 1 / 12, 4

_NO_TOOL_CALLS = (
    "this system never reports its tool calls; return them as `toolCalls`, with an empty list for none"
)


@dataclass(frozen=True)
class CrossChecks:
    ignored: frozenset[str]
    # What the baseline shows anywhere in the run.
    baseline_rates: dict[Signal, float]
    baseline_finish_reasons: frozenset[str | None]
    baseline_language: str
    # The signals that the candidate shows too often for any one fault to count as isolated.
    recurring_signals: frozenset[Signal]
    # The sides that never say which tools they called.
    silent_on_tools: frozenset[Side]

    @classmethod
    def of(
        cls, manifest: Manifest, baseline: Sequence[GradedTrial], candidate: Sequence[GradedTrial]
    ) -> "CrossChecks":
        """From all the trials of each side."""
        languages = Counter(graded.language for graded in baseline if graded.language)
        usual_language = max(languages, key=languages.__getitem__, default="")
        before, after = (_count_faults(trials, usual_language) for trials in (baseline, candidate))
        return cls(
            frozenset(manifest.gates.limits.ignore_health),
            {signal: count / len(baseline) for signal, count in before.items()},
            frozenset(graded.finish_reason for graded in baseline),
            usual_language,
            frozenset(signal for signal, count in after.items() if count > _MOST_ISOLATED_FAULTS),
            frozenset(
                side
                for side, trials in zip(SIDES, (baseline, candidate), strict=True)
                if manifest.system(side).kind != "endpoint" and not any(g.reports_tool_calls for g in trials)
            ),
        )

    def apply(self, case: Case, baseline: list[GradedTrial], candidate: list[GradedTrial]) -> None:
        """Revises the grades in both lists. It can be applied again once they have more trials."""
        sides: Sides = {"baseline": baseline, "candidate": candidate}
        for side in self.silent_on_tools:
            sides[side][:] = map(_without_tool_checks, sides[side])
        self._mark_wrong_language(case, sides)
        if not any(graded.health_faults for graded in (*baseline, *candidate)):
            return
        for trials in sides.values():
            trials[:] = map(_without_health_checks, trials)
        fixes_case = not any(graded.passed for graded in baseline)
        baseline[:] = [self._without_harmless_faults(graded, fixes_case=False) for graded in baseline]
        candidate[:] = [self._without_harmless_faults(graded, fixes_case) for graded in candidate]
        if new := {signal for signal in SIGNALS if self._fails_case(signal, case, sides)}:
            for trials in sides.values():
                trials[:] = [_with_health_checks(graded, new) for graded in trials]

    def _mark_wrong_language(self, case: Case, sides: Sides) -> None:
        languages = {side: [graded.language for graded in trials] for side, trials in sides.items()}
        if len({*languages["baseline"], *languages["candidate"]} - {""}) < 2:
            return
        question = case.input.question
        for side, other in permutations(SIDES):
            for index, graded in enumerate(sides[side]):
                own = languages[side][index]
                theirs = next((name for name in languages[other] if name not in ("", own)), "")
                if wrong_language({side: own, other: theirs}, question, self.baseline_language) == side:
                    fault = HealthFault("language", False, f"it is in {own}, and the {other}'s in {theirs}")
                    others = [found for found in graded.health_faults if found.signal != "language"]
                    sides[side][index] = _with_faults(graded, [*others, fault])

    def _without_harmless_faults(self, graded: GradedTrial, fixes_case: bool) -> GradedTrial:
        harmless = set(self.ignored)
        if graded.finish_reason in self.baseline_finish_reasons:
            harmless.add("unknown_finish")
        if fixes_case and graded.passed:
            # Declining, or leaving a correct text as it was, may be just what fixed the case.
            harmless |= {"refusal", "filtered", "echo"}
            harmless |= {fault.signal for fault in graded.health_faults if not fault.certain} - LEAKS
        return _with_faults(graded, [fault for fault in graded.health_faults if fault.signal not in harmless])

    def _fails_case(self, signal: Signal, case: Case, sides: Sides) -> bool:
        if case.tier != "high" and signal not in _AT_ANY_RISK:
            return False
        after = fault_share(sides["candidate"], {signal}, only_certain=signal not in SUSPECT_SIGNALS)
        if not after:
            return False
        # Remembered trials alone excuse no fault. Failing the case gets the baseline called on it.
        fresh = [graded for graded in sides["baseline"] if not graded.is_remembered]
        if not fresh:
            return True
        allowed = 0.0
        if before := fault_share(fresh, equivalent_signals(signal)):
            allowed = before + _GAP_IF_SEEN_HERE
        elif signal in LEAKS:
            return True
        elif signal in self.baseline_rates:
            allowed = self.baseline_rates[signal] + _GAP_IF_SEEN_ELSEWHERE
        elif signal not in self.recurring_signals:
            allowed = _GAP_IF_ISOLATED
        return after > allowed + 1e-9


def may_be_revised(trials: Sequence[GradedTrial]) -> bool:
    """Whether `CrossChecks.apply` could change any of one case's trials."""
    language = ""
    for graded in trials:
        language = language or graded.language
        if graded.health_faults or graded.has_tool_checks or graded.language not in ("", language):
            return True
    return False


def fault_share(trials: Sequence[GradedTrial], signals: set[Signal], only_certain: bool = False) -> float:
    """The share of the trials that show any of the signals."""
    faulty = sum(
        any(fault.signal in signals and (fault.certain or not only_certain) for fault in graded.health_faults)
        for graded in trials
    )
    return faulty / max(len(trials), 1)


def _count_faults(trials: Sequence[GradedTrial], usual_language: str) -> Counter[Signal]:
    counts = Counter[Signal]()
    for graded in trials:
        if graded.health_faults:
            counts.update(fault.signal for fault in graded.health_faults if fault.signal != "language")
        if graded.language not in ("", usual_language):
            counts["language"] += 1
    return counts


def _without_tool_checks(graded: GradedTrial) -> GradedTrial:
    if not graded.has_tool_checks or not (grade := graded.grade):
        return graded
    checks = [
        replace(check, passed=None, reason=_NO_TOOL_CALLS) if check.kind in TOOL_CHECK_KINDS else check
        for check in grade.checks
    ]
    return graded.with_grade(replace(grade, outcome="ungraded", score=None, checks=checks))


def _with_faults(graded: GradedTrial, faults: Sequence[HealthFault]) -> GradedTrial:
    if tuple(faults) == graded.health_faults or not (grade := graded.grade) or grade.health is None:
        return graded
    return graded.with_grade(replace(grade, health=replace(grade.health, faults=tuple(faults))))


def _with_health_checks(graded: GradedTrial, signals: set[Signal]) -> GradedTrial:
    failed = [
        CheckResult(health_name(fault.signal), health_name(fault.signal), False, fault.reason, binding=True)
        for fault in graded.health_faults
        if fault.signal in signals and (fault.certain or fault.signal in SUSPECT_SIGNALS)
    ]
    if not failed or graded.passed is None or not (grade := graded.grade):
        return graded
    return graded.with_grade(replace(grade, outcome="fail", checks=[*grade.checks, *failed]))


def _without_health_checks(graded: GradedTrial) -> GradedTrial:
    if not (grade := graded.grade) or not any(check.is_health for check in grade.checks):
        return graded
    fails_anyway = not all(check.is_health for check in graded.failed_checks)
    checks = [check for check in grade.checks if not check.is_health]
    return graded.with_grade(replace(grade, outcome="fail" if fails_anyway else "pass", checks=checks))
