"""Asks the judge again about answers that would decide a case, so that one wrong verdict cannot.

An LLM judge is asked again wherever its verdict would decide a case.

This holds for statements, for metrics and rubrics with a `threshold`, and on high-risk cases for every gated
score. A verdict stands once the opinions for it outnumber the others by a lead:

- The lead is 3 where an answer fails what another answer to the case passes, or a high-risk score fell.
- It is 2 for the other first answers to such a case, for the candidate's first answers to a high-risk or
  `must_fix` case, and for a baseline's failure at medium or high risk, which could hide a regression.
- It is 2 in each order for a serious loss or win in a pair that a gate depends on.

After seven opinions the majority stands. In these cases, an answer that five trials gave also gets at least
five opinions, so a stored reply never counts as another trial. Nothing else is asked again: not an answer
that both sides always give (except under `must_fix`), and never the local judge. Each opinion is a
differently worded request with the material in another order, so temperature 0 or a caching proxy does not
simply repeat the first.

Second opinions do not help where a judge is wrong about an answer every time. Overrule it there with
`grader-wrong`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.grading.evaluator import Evaluator
from evalkit.grading.judge.majority import LEAD, LEAD_TO_FAIL, is_settled
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.judge.scorer import JudgeRequest, Opinion, answer_for_judge, scale_of
from evalkit.grading.metrics.definitions import definition_of
from evalkit.records.cases import Case
from evalkit.records.judgments import Findings
from evalkit.records.manifest import FrozenGates
from evalkit.records.outputs import SIDES, Output, Side
from evalkit.records.parameters import Metric
from evalkit.systems.thinking import without_thinking
from evalkit.util.encoding import digest
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.movement.score_falls import is_in_doubt

# Scores that differ by less than this share agree. It keeps 4 and 5 apart, and 0.9 and 1 together.
CLOSE_SCORES = 0.15


class OpinionResult(NamedTuple):
    """What one opinion means for the case."""

    findings: Findings
    # The indexes of the statements, and the names of the thresholds, that the answer fails.
    failed: frozenset[int | str]
    scores: dict[str, float]

    def agrees_with(self, other: "OpinionResult") -> bool:
        return (
            self.failed == other.failed
            and self.scores.keys() == other.scores.keys()
            and all(
                math.isclose(score, other.scores[name], rel_tol=CLOSE_SCORES)
                for name, score in self.scores.items()
            )
        )

    def distance_to(self, other: "OpinionResult") -> float:
        return sum(abs(score - other.scores.get(name, score)) for name, score in self.scores.items())


@dataclass
class Answer:
    """The trials of a case that look the same to the judge, and so get the same verdict."""

    # From the trial whose grade has the most opinions behind it.
    result: OpinionResult
    trials: list[GradedTrial] = field(default_factory=list)
    is_graded_alike: bool = True

    def on(self, side: Side) -> list[GradedTrial]:
        return [graded for graded in self.trials if graded.trial.side == side]


class Unsettled(NamedTuple):
    answer: Answer
    lead: int
    least_opinions: int

    def is_settled_by(self, findings: Findings) -> bool:
        return findings.opinions >= self.least_opinions and is_settled(
            findings.agreeing, findings.opinions, self.lead
        )


class SecondOpinions:
    """For one case, with an LLM judge."""

    def __init__(self, case: Case, evaluator: Evaluator, gates: FrozenGates) -> None:
        self._case, self._evaluator = case, evaluator
        self._must_be_fixed = case.id in gates.limits.must_fix
        # Unless the case is high-risk, a score without a threshold only goes into a mean.
        self._metrics = [
            metric
            for metric in gates.metrics
            if metric.name in evaluator.metrics.judged
            and (metric.threshold is not None or (metric.gated and case.tier == "high"))
        ]
        self._wanted = evaluator.metrics.judge_request(case)
        definitions = [definition_of(metric) for metric in self._metrics if not metric.rubric]
        needs = {definition.step_for(case) for definition in definitions if definition}
        # What the case's outcome can depend on.
        self.deciding = JudgeRequest(
            [need for need in self._wanted.steps if need in needs],
            {metric.name: metric.rubric for metric in self._metrics if metric.rubric},
            self._wanted.statements,
            self._wanted.turns,
        )

    def next_unsettled(self, evidence: Evidence) -> Unsettled | None:
        """The answer to ask about next. Failures go first, since they make the others matter."""
        trials = evidence.baseline + evidence.candidate
        if not (self.deciding and evidence.baseline and evidence.candidate):
            return None
        if any(graded.passed is None for graded in trials):
            return None
        answers = self._answers(trials)
        for answer in answers:
            # A new trial starts with the first opinion, which later ones may have overruled.
            if not answer.is_graded_alike:
                return Unsettled(answer, 0, answer.result.findings.opinions)
        pending = [
            unsettled
            for unsettled in self._needing_opinions(evidence, answers)
            if not unsettled.is_settled_by(unsettled.answer.result.findings)
        ]
        return max(pending, key=lambda unsettled: unsettled.lead, default=None)

    async def settle(self, unsettled: Unsettled) -> Findings | JudgeError:
        """The findings of the majority. Opinions that are stored cost no call."""
        output = without_thinking(unsettled.answer.trials[0].output)
        known = unsettled.answer.result.findings.opinions
        results: list[OpinionResult] = []
        while True:
            try:
                results.append(await self._opinion(output, len(results)))
            except JudgeError as fault:
                return fault
            findings = _majority(results)
            if len(results) >= known and unsettled.is_settled_by(findings):
                return findings

    def _needing_opinions(self, evidence: Evidence, answers: Sequence[Answer]) -> Iterator[Unsettled]:
        # Whatever the judge makes of an answer that both sides always give, the case has not moved.
        is_unchanged = len(answers) == 1 and all(answers[0].on(side) for side in SIDES)
        if is_unchanged and not self._must_be_fixed:
            return
        is_high = self._case.tier == "high"
        score_fell = is_high and any(is_in_doubt(evidence, metric) for metric in self._metrics)
        failures = {answer.result.failed for answer in answers}
        is_contested = score_fell or len(failures) > 1
        for answer in answers:
            result = answer.result
            deciding = {
                "candidate": is_contested or is_high or self._must_be_fixed,
                # If the judge wrongly failed the baseline, a regression would look like an old failure.
                "baseline": is_contested or (self._case.tier != "low" and self._falls_short(result)),
            }
            for side in SIDES:
                trials = answer.on(side)
                if not (trials and deciding[side]):
                    continue
                is_first = any(not graded.trial.rerun for graded in trials)
                if any(result.failed - others for others in failures) or (score_fell and is_first):
                    lead = LEAD_TO_FAIL
                else:
                    # A re-run in new words is itself another look at the case.
                    lead = LEAD if is_first else 1
                # Each trial that is counted brings an opinion of its own.
                yield Unsettled(answer, lead, len(trials))

    def _falls_short(self, result: OpinionResult) -> bool:
        return bool(result.failed) or any(
            result.scores.get(metric.name) != _best_score(metric)
            for metric in self._metrics
            if metric.threshold is None
        )

    def _answers(self, trials: list[GradedTrial]) -> list[Answer]:
        answers: dict[str, Answer] = {}
        for graded in trials:
            if not (graded.grade and graded.grade.findings):
                continue
            result = self._result(graded.grade.findings, graded.grade.metrics)
            passages = [passage.text for passage in graded.output.contexts] if self.deciding.steps else []
            reply = answer_for_judge(without_thinking(graded.output))
            answer = answers.setdefault(digest([reply, passages]), Answer(result))
            answer.trials.append(graded)
            if result.findings.opinions != answer.result.findings.opinions:
                answer.is_graded_alike = False
                answer.result = max(answer.result, result, key=lambda known: known.findings.opinions)
        return list(answers.values())

    async def _opinion(self, output: Output, number: int) -> OpinionResult:
        evaluator = self._evaluator
        findings = await evaluator.judge_models.get_findings(
            self._case, output, self._wanted, Opinion(number, self.deciding)
        )
        return self._result(findings, evaluator.metrics.values(self._case, output, findings)[0])

    def _result(self, findings: Findings, scores: dict[str, float]) -> OpinionResult:
        required = sum(statement.is_required for statement in self._wanted.statements)
        failed: set[int | str] = {
            index for index, (holds, _) in enumerate(findings.statements) if holds != (index < required)
        }
        scored = [metric for metric in self._metrics if metric.name in scores]
        for metric in scored:
            if metric.threshold is not None and (scores[metric.name] - metric.threshold) * metric.sign < 0:
                failed.add(metric.name)
        return OpinionResult(
            findings, frozenset(failed), {metric.name: scores[metric.name] for metric in scored}
        )


def _majority(results: list[OpinionResult]) -> Findings:
    """Of the opinions that most others agree with, the middle one. A tie goes against the answer."""

    def rank(result: OpinionResult) -> tuple[int, int, float]:
        agreeing = sum(map(result.agrees_with, results))
        return agreeing, len(result.failed), -sum(map(result.distance_to, results))

    chosen = max(results, key=rank)
    return replace(chosen.findings, opinions=len(results), agreeing=rank(chosen)[0])


def _best_score(metric: Metric) -> float:
    scale = scale_of(metric.rubric) if metric.rubric else [0, 1]
    return max(scale) if metric.sign > 0 else min(scale)
