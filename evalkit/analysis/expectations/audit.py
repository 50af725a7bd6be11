"""Grades spoilt copies of a run's passing answers, to find what its checks would miss. It calls no model."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from evalkit.analysis.expectations.agreed import agreed_expectations, question_of
from evalkit.analysis.expectations.answers import usual_trials
from evalkit.analysis.expectations.rewordings import failed_rewordings
from evalkit.analysis.expectations.specifics import Vocabulary
from evalkit.analysis.expectations.spoiling import Kind, Spoilt, in_place_of, spoilt_copies
from evalkit.analysis.run_data import RunData
from evalkit.grading.matching.phrases import states
from evalkit.grading.stored_checks import StoredChecks
from evalkit.records.audit import Audit, BrittleCheck, Gap, Tally
from evalkit.records.cases import RISKS, Case, Check, Expectations
from evalkit.records.outputs import Output
from evalkit.systems.thinking import without_thinking
from evalkit.util.garbage_collection import infrequent_gc
from evalkit.util.project import project_folder
from evalkit.util.wording import shorten
from evalkit.verdict.evidence.graded_trial import GradedTrial

UNRELATED: tuple[Kind, Kind] = ("another case's answer", "the question")
NEEDS_PYTHON = "a Python check grades them, which is run only with --python"
# Other cases' answers are tried until this many agree, or else up to the second number.
_CLEAR_START, _MOST_OTHERS = 6, 45
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


class Auditor:
    def __init__(self, run: RunData, with_python: bool = False) -> None:
        """A Python check may call a model, so it is run only on request."""
        self._run, self._with_python = run, with_python
        self._trials = usual_trials(run)
        self._right = {
            case_id: passing
            for case_id, trials in self._trials.items()
            if (passing := [without_thinking(graded.output) for graded in trials if graded.passed])
        }
        self._answered = [
            (run.evidence[case_id].case, self._right.get(case_id, [trials[0].output])[0])
            for case_id, trials in self._trials.items()
            if trials
        ]
        # The same for every case, so that the matcher reads each of them once.
        self._others = random.Random(0).sample(self._answered, min(_MOST_OTHERS, len(self._answered)))

    def tally(self, most_cases: int) -> tuple[Tally, int]:
        """The count alone, and how many cases it is from. They are drawn at random from a larger suite."""
        cases = [case for case in self._run.cases if not self._obstacle(case)]
        cases = random.Random(0).sample(cases, min(most_cases, len(cases)))
        self._compile(cases)
        cases = [case for case in cases if self._still_passes(case)]
        caught = [is_caught for case in cases for _, is_caught in self._outcomes(case)]
        return Tally(sum(caught), len(caught)), len(cases)

    @infrequent_gc()
    def audit(self) -> Audit:
        vocabulary = Vocabulary(output.text or "" for _, output in self._answered)
        by_kind = {kind: Tally() for kind in get_args(Kind)}
        not_audited, gaps, brittle, audited = defaultdict(list), [], list[BrittleCheck](), 0
        obstacles = {case.id: self._obstacle(case) for case in self._run.cases}
        self._compile([case for case in self._run.cases if not obstacles[case.id]])
        for case in sorted(self._run.cases, key=lambda case: RISKS.index(case.tier)):
            brittle += _brittle_checks(case, self._trials[case.id], vocabulary)
            if obstacles[case.id] or not self._still_passes(case):
                not_audited[obstacles[case.id] or "their stored answer no longer passes"].append(case.id)
                continue
            audited += 1
            outcomes = list(self._outcomes(case))
            for spoilt, is_caught in outcomes:
                by_kind[spoilt.kind].spoilt += 1
                by_kind[spoilt.kind].caught += is_caught
            if missed := [spoilt for spoilt, is_caught in outcomes if not is_caught]:
                noticed: list[str] = [spoilt.kind for spoilt, is_caught in outcomes if is_caught]
                add = self._expectations_to_add(case, missed, vocabulary)
                gaps.append(Gap(case.id, case.tier, [spoilt.kind for spoilt in missed], noticed, add))
        gaps.sort(key=lambda gap: not is_weak(gap))
        caught, total = (sum(getattr(t, name) for t in by_kind.values()) for name in ("caught", "spoilt"))
        return Audit(
            run_id=self._run.manifest.run_id,
            share_caught=caught / total if total else None,
            caught=caught,
            spoilt=total,
            by_kind={kind: tally for kind, tally in by_kind.items() if tally.spoilt},
            cases=audited,
            weak_cases=[gap.case_id for gap in gaps if is_weak(gap)],
            gaps=gaps,
            brittle_checks=brittle,
            not_audited=dict(not_audited),
        )

    def _obstacle(self, case: Case) -> str | None:
        """Why a wrong answer to the case cannot be graded here as a run would grade it."""
        grade = next((graded.grade for graded in self._trials[case.id] if graded.passed), None)
        if grade is None:
            return "no stored answer passes them"
        kinds = {check.kind for check in grade.checks if not check.is_health}
        is_judged = case.grading == "judge" or (grade.unchecked and self._run.manifest.gates.pairwise)
        if is_judged or kinds & {"metric", "outside grade"} or not (kinds or grade.unchecked):
            return "a judge, a score or an outside grader grades them"
        own = (check for expected in case.all_expectations for check in expected.checks)
        needs_python = any(map(_is_python, (*own, *self._run.manifest.evaluator.checks)))
        return NEEDS_PYTHON if needs_python and not self._with_python else None

    def _compile(self, cases: list[Case]) -> None:
        shared = [c for c in self._run.manifest.evaluator.checks if self._with_python or not _is_python(c)]
        self._checks = StoredChecks(cases, shared, project_folder())

    def _still_passes(self, case: Case) -> bool:
        """It may not, since secrets are stored hidden, and grading changes between versions."""
        return self._checks.passes(case, self._right[case.id][0])

    def _outcomes(self, case: Case) -> Iterator[tuple[Spoilt, bool]]:
        """Each wrong answer, and whether the checks catch it."""
        right, dice = self._right[case.id][0], random.Random(case.id)
        if other := self._other_answers(case, right):
            yield other
        for spoilt in spoilt_copies(right, question_of(case), dice):
            # A refusal with another figure in it is still the right answer.
            if spoilt.kind in UNRELATED or not case.expectations.must_refuse:
                yield spoilt, not self._checks.passes(case, spoilt.output)

    def _other_answers(self, case: Case, right: Output) -> tuple[Spoilt, bool] | None:
        """They count as one wrong answer, which is missed if most of them pass."""
        by_outcome: dict[bool, list[Output]] = {True: [], False: []}
        for other, answer in self._others:
            both_refuse = case.expectations.must_refuse and other.expectations.must_refuse
            if other.input == case.input or (case.group and other.group == case.group) or both_refuse:
                continue
            output = in_place_of(right, answer)
            by_outcome[self._checks.passes(case, output)].append(output)
            if sorted(map(len, by_outcome.values())) == [0, _CLEAR_START]:
                break
        is_caught = len(by_outcome[True]) <= len(by_outcome[False])
        examples = by_outcome[not is_caught]
        return (Spoilt(UNRELATED[0], examples[0]), is_caught) if examples else None

    def _expectations_to_add(
        self, case: Case, missed: list[Spoilt], vocabulary: Vocabulary
    ) -> dict[str, Any]:
        """Only such as every passing answer meets, and a missed one does not."""
        right = self._right[case.id]

        def meets(expected: Expectations, output: Output) -> bool:
            return self._checks.meets(replace(case, expectations=expected, grading="checks"), output)

        add: dict[str, Any] = {}
        for expected in _proposals(case, right, missed, vocabulary):
            left = [spoilt for spoilt in missed if meets(expected, spoilt.output)]
            if len(left) < len(missed) and all(meets(expected, output) for output in right):
                for key, value in msgspec.to_builtins(expected).items():
                    add[key] = add.get(key, []) + value if isinstance(value, list) else value
                if not (missed := left):
                    break
        return add


def _is_python(check: Check) -> bool:
    return "python" in check.type.lower()


def is_weak(gap: Gap) -> bool:
    return any(kind in gap.missed for kind in UNRELATED)


def _proposals(
    case: Case, right: Sequence[Output], missed: Sequence[Spoilt], vocabulary: Vocabulary
) -> Iterator[Expectations]:
    """Single expectations, those that a rewording is surest to meet first."""
    if any(spoilt.kind != "a negation" for spoilt in missed) or not missed[0].phrase:
        agreed = agreed_expectations(case, right, vocabulary, with_units=False)
        for name in ("required_tool_calls", "required_tool_names", "required_facts", "checks"):
            yield from (Expectations(**{name: [item]}) for item in getattr(agreed, name))  # type: ignore[arg-type]
        if agreed.must_refuse:
            yield agreed
    yield from (Expectations(forbidden_claims=[spoilt.phrase]) for spoilt in missed if spoilt.phrase)
    question = question_of(case)
    words = sorted(
        set(_LONG_WORD.findall(right[0].text or "")), key=lambda w: (vocabulary.cases_with(w), -len(w), w)
    )
    yield from (Expectations(required_facts=[word]) for word in words[:5] if not states(question, word))


def _brittle_checks(case: Case, trials: Sequence[GradedTrial], vocabulary: Vocabulary) -> list[BrittleCheck]:
    found = {
        check.name: BrittleCheck(
            case.id, check.name, shorten(right.text or "", 300), shorten(graded.output.text or "", 300)
        )
        for graded, right in failed_rewordings(case, trials, vocabulary)
        for check in graded.failed_checks
    }
    return list(found.values()) if case.grading != "judge" else []
