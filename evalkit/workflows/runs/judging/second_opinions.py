"""Has the judge look again at the answers whose verdicts would decide a case, so that no single slip does."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from evalkit.grading.evaluator import Evaluator
from evalkit.grading.judge.majority import LEAD, LEAD_TO_FAIL, is_settled
from evalkit.grading.judge.replies import Unusable
from evalkit.grading.judge.scorer import Opinion, Wanted, reply_shown, scale_of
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


class Reading(NamedTuple):
    """What one opinion means for the case."""

    findings: Findings
    # The places of the statements, and the names of the thresholds, that the answer fails.
    failed: frozenset[int | str]
    scores: dict[str, float]

    def agrees_with(self, other: "Reading") -> bool:
        return (
            self.failed == other.failed
            and self.scores.keys() == other.scores.keys()
            and all(
                math.isclose(score, other.scores[name], rel_tol=CLOSE_SCORES)
                for name, score in self.scores.items()
            )
        )

    def distance_to(self, other: "Reading") -> float:
        return sum(abs(score - other.scores.get(name, score)) for name, score in self.scores.items())


@dataclass
class Answer:
    """The trials of a case that look the same to the judge, and so get the same verdict."""

    # What the one with the most opinions behind it was graded by.
    reading: Reading
    trials: list[GradedTrial] = field(default_factory=list)
    is_graded_alike: bool = True

    def on(self, side: Side) -> list[GradedTrial]:
        return [graded for graded in self.trials if graded.trial.side == side]


class Doubt(NamedTuple):
    answer: Answer
    lead: int
    least_opinions: int

    def is_cleared_by(self, findings: Findings) -> bool:
        return findings.opinions >= self.least_opinions and is_settled(
            findings.agreeing, findings.opinions, self.lead
        )


class SecondOpinions:
    """For one case, with an LLM judge."""

    def __init__(self, case: Case, evaluator: Evaluator, gates: FrozenGates) -> None:
        self._case, self._evaluator = case, evaluator
        self._must_be_fixed = case.id in gates.limits.must_fix
        # Elsewhere than on a high-risk case, a score without a threshold only goes into a mean.
        self._metrics = [
            metric
            for metric in gates.metrics
            if metric.name in evaluator.measures.judged
            and (metric.threshold is not None or (metric.gated and case.tier == "high"))
        ]
        self._wanted = evaluator.measures.wanted(case)
        definitions = [definition_of(metric.name) for metric in self._metrics if not metric.rubric]
        needs = {definition.need_for(case) for definition in definitions if definition}
        # What the case's outcome can depend on.
        self.deciding = Wanted(
            [need for need in self._wanted.needs if need in needs],
            {metric.name: metric.rubric for metric in self._metrics if metric.rubric},
            self._wanted.statements,
        )

    def next_doubt(self, evidence: Evidence) -> Doubt | None:
        """The answer to ask about next. Failures go first, since they are what puts the rest in doubt."""
        trials = evidence.baseline + evidence.candidate
        if not (self.deciding and evidence.baseline and evidence.candidate):
            return None
        if any(graded.passed is None for graded in trials):
            return None
        answers = self._answers(trials)
        for answer in answers:
            # A new trial starts with the first opinion, which later ones may have overruled.
            if not answer.is_graded_alike:
                return Doubt(answer, 0, answer.reading.findings.opinions)
        doubts = [
            doubt
            for doubt in self._doubts(evidence, answers)
            if not doubt.is_cleared_by(doubt.answer.reading.findings)
        ]
        return max(doubts, key=lambda doubt: doubt.lead, default=None)

    async def settle(self, doubt: Doubt) -> Findings | Unusable:
        """The findings of the majority. Opinions that are stored cost no call."""
        output, known = (
            without_thinking(doubt.answer.trials[0].output),
            doubt.answer.reading.findings.opinions,
        )
        readings: list[Reading] = []
        while True:
            try:
                readings.append(await self._opinion(output, len(readings)))
            except Unusable as fault:
                return fault
            findings = _majority(readings)
            if len(readings) >= known and doubt.is_cleared_by(findings):
                return findings

    def _doubts(self, evidence: Evidence, answers: Sequence[Answer]) -> Iterator[Doubt]:
        # Whatever the judge makes of an answer that both sides always give, the case has not moved.
        if (
            len(answers) == 1
            and answers[0].on("baseline")
            and answers[0].on("candidate")
            and not self._must_be_fixed
        ):
            return
        is_high = self._case.tier == "high"
        score_fell = is_high and any(is_in_doubt(evidence, metric) for metric in self._metrics)
        failures = {answer.reading.failed for answer in answers}
        is_contested = score_fell or len(failures) > 1
        for answer in answers:
            reading = answer.reading
            deciding = {
                "candidate": is_contested or is_high or self._must_be_fixed,
                # A baseline that failed by a slip would hide a real break as still failing.
                "baseline": is_contested or (self._case.tier != "low" and self._falls_short(reading)),
            }
            for side in SIDES:
                trials = answer.on(side)
                if not (trials and deciding[side]):
                    continue
                is_first = any(not graded.trial.rerun for graded in trials)
                if any(reading.failed - others for others in failures) or (score_fell and is_first):
                    lead = LEAD_TO_FAIL
                else:
                    # A re-run in new words is itself another look at the case.
                    lead = LEAD if is_first else 1
                # Each trial that is counted brings an opinion of its own.
                yield Doubt(answer, lead, len(trials))

    def _falls_short(self, reading: Reading) -> bool:
        return bool(reading.failed) or any(
            reading.scores.get(metric.name) != _best_score(metric)
            for metric in self._metrics
            if metric.threshold is None
        )

    def _answers(self, trials: list[GradedTrial]) -> list[Answer]:
        answers: dict[str, Answer] = {}
        for graded in trials:
            if not (graded.grade and graded.grade.findings):
                continue
            reading = self._reading(graded.grade.findings, graded.grade.metrics)
            passages = [passage.text for passage in graded.output.contexts] if self.deciding.needs else []
            shown = reply_shown(without_thinking(graded.output))
            answer = answers.setdefault(digest([shown, passages]), Answer(reading))
            answer.trials.append(graded)
            if reading.findings.opinions != answer.reading.findings.opinions:
                answer.is_graded_alike = False
                answer.reading = max(answer.reading, reading, key=lambda known: known.findings.opinions)
        return list(answers.values())

    async def _opinion(self, output: Output, number: int) -> Reading:
        evaluator = self._evaluator
        findings = await evaluator.panel.examine(
            self._case, output, self._wanted, Opinion(number, self.deciding)
        )
        return self._reading(findings, evaluator.measures.values(self._case, output, findings)[0])

    def _reading(self, findings: Findings, scores: dict[str, float]) -> Reading:
        required = len(self._case.expectations.required_facts)
        failed: set[int | str] = {
            place for place, (holds, _) in enumerate(findings.statements) if holds != (place < required)
        }
        scored = [metric for metric in self._metrics if metric.name in scores]
        for metric in scored:
            if metric.threshold is not None and (scores[metric.name] - metric.threshold) * metric.sign < 0:
                failed.add(metric.name)
        return Reading(findings, frozenset(failed), {metric.name: scores[metric.name] for metric in scored})


def _majority(readings: list[Reading]) -> Findings:
    """Of the opinions that most others agree with, the middle one. A tie goes against the answer."""

    def rank(reading: Reading) -> tuple[int, int, float]:
        agreeing = sum(map(reading.agrees_with, readings))
        return agreeing, len(reading.failed), -sum(map(reading.distance_to, readings))

    chosen = max(readings, key=rank)
    return replace(chosen.findings, opinions=len(readings), agreeing=rank(chosen)[0])


def _best_score(metric: Metric) -> float:
    scale = scale_of(metric.rubric) if metric.rubric else [0, 1]
    return max(scale) if metric.sign > 0 else min(scale)
