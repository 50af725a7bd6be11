"""All that is known about one case: every trial of both sides, with its grade."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from evalkit.grading.metrics.definitions import definition_of
from evalkit.records.cases import Case
from evalkit.records.conversations import total
from evalkit.records.judgments import Preference
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Metric
from evalkit.records.trials import Grade, Slot, Trial
from evalkit.stats.rate_model import PassCounts
from evalkit.verdict.evidence.cross_checks import CrossChecks
from evalkit.verdict.evidence.graded_trial import GradedTrial


@dataclass(slots=True)
class Evidence:
    case: Case
    # First trials, then re-runs.
    baseline: list[GradedTrial] = field(default_factory=list)
    candidate: list[GradedTrial] = field(default_factory=list)
    # Where the judge compared the two sides, or people ruled on the same answers before.
    preference: Preference | None = None

    def side(self, side: Side) -> list[GradedTrial]:
        return self.baseline if side == "baseline" else self.candidate

    @property
    def trials(self) -> list[GradedTrial]:
        """Of both sides."""
        return self.baseline + self.candidate

    def first(self, side: Side) -> list[GradedTrial]:
        """The trials that are not re-runs. Re-runs depend on the outcome, so they would bias a mean."""
        return [graded for graded in self.side(side) if not graded.trial.rerun]

    def without_memory(self) -> "Evidence":
        """With only the trials that this run made."""
        fresh = [graded for graded in self.baseline if not graded.is_remembered]
        return Evidence(self.case, fresh, self.candidate, self.preference)

    def scores(self, side: Side, metric: str) -> list[float]:
        grades = (graded.grade for graded in self.side(side))
        return [grade.metrics[metric] for grade in grades if grade and metric in grade.metrics]

    def does_not_apply(self, metric: str) -> bool:
        """Whether the metric does not apply to some trial of either side."""
        return any(g.grade and metric in g.grade.inapplicable for g in self.trials)

    def scored_less_often(self, metric: str) -> float:
        """The share of the baseline's trials that have the score, minus the candidate's share."""
        baseline, candidate = (
            len(self.scores(side, metric)) / max(len(self.side(side)), 1) for side in SIDES
        )
        return baseline - candidate

    def is_judged(self, metric: Metric) -> bool:
        """Whether a model gave this case's scores for the metric."""
        definition = definition_of(metric)
        needs_model = metric.rubric or (definition and definition.step)
        return bool(needs_model) and any(graded.grade and graded.grade.findings for graded in self.baseline)

    def counts(self) -> PassCounts:
        baseline, candidate = ([graded.passed for graded in self.side(side)] for side in SIDES)
        valid = [len(side) - side.count(None) for side in (baseline, candidate)]
        return PassCounts(baseline.count(True), valid[0], candidate.count(True), valid[1])

    @property
    def only_metrics(self) -> bool:
        """Whether no check can fail it, so that only its scores grade it."""
        grades = [graded.grade for graded in self.baseline if graded.grade]
        checks = (check for grade in grades for check in grade.checks if not check.is_health)
        return bool(grades) and all(check.kind == "metric" for check in checks)

    @property
    def is_unchecked(self) -> bool:
        """Whether nothing grades it, so that only health and the judge's comparison cover it."""
        grades = [graded.grade for graded in self.trials if graded.grade]
        return bool(grades) and all(grade.unchecked for grade in grades)

    @property
    def is_disputed(self) -> bool:
        """Whether the judge sees a regression that a person must rule on, or has ruled on."""
        if self.preference is None:
            return False
        if self.preference.adjudication:
            return True
        return self.preference.regressed and (self.case.tier == "high" or self.is_unchecked)

    @property
    def comparison(self) -> Preference | None:
        """The judge's comparison of the two sides, if it was asked for one."""
        return self.preference if self.preference and self.preference.compared else None

    def fault(self) -> str | None:
        """Why the two sides cannot be compared."""
        for side in SIDES:
            if not self.side(side):
                return f"{side}: not called"
            for graded in self.side(side):
                if graded.passed is None:
                    return f"{side}: {graded.reason}"
        if self.comparison and self.comparison.winner is None:
            return f"comparing the answers: {self.comparison.reason}"
        trials = self.trials
        if any(graded.output.has_grade for graded in trials):
            graders = [_outside_graders(graded) for graded in trials]
            if uneven := set.union(*graders) - set.intersection(*graders):
                return f"only some of its trials have {', '.join(sorted(uneven))}"
            brought = {name for graded in trials for name in graded.output.scores}
            if computed := brought.intersection(name for graded in trials for name in _computed(graded)):
                return f"only some of its trials bring their own {', '.join(sorted(computed))}"
        return None


def _outside_graders(graded: GradedTrial) -> set[str]:
    checks = graded.grade.checks if graded.grade else []
    return {f"the grade {check.name!r}" for check in checks if check.kind in ("outside grade", "metric")}


def _computed(graded: GradedTrial) -> set[str]:
    """The scores that evalkit computed without a model, because the output did not bring them."""
    grade = graded.grade
    return grade.metrics.keys() - graded.output.scores if grade and not grade.findings else set()


def price(trial: Trial, manifest: Manifest) -> Trial:
    """Fill in the cost from the side's prices, where the system did not report one."""
    prices = manifest.system(trial.side).prices
    if prices and trial.output.cost is None:
        output = trial.output
        for answer in output.transcript:
            answer.cost = prices.cost(answer.usage) if answer.cost is None else answer.cost
        by_turn = total(answer.cost for answer in output.transcript) if output.transcript else None
        output.cost = prices.cost(output.usage) if by_turn is None else by_turn
    return trial


def cross_check_all(manifest: Manifest, evidence: Collection[Evidence]) -> CrossChecks:
    """Revises every case's grades, and returns the checks so that they can be applied to later trials."""
    baseline, candidate = ([graded for case in evidence for graded in case.side(side)] for side in SIDES)
    cross_checks = CrossChecks.of(manifest, baseline, candidate)
    for case in evidence:
        cross_checks.apply(case.case, case.baseline, case.candidate)
    return cross_checks


def gather(
    manifest: Manifest,
    cases: list[Case],
    trials: Mapping[Slot, Trial],
    grades: Mapping[Slot, Grade],
    preferences: Mapping[str, Preference],
) -> dict[str, Evidence]:
    evidence = {case.id: Evidence(case, preference=preferences.get(case.id)) for case in cases}
    for slot in sorted(trials, key=lambda slot: slot[2:]):
        evidence[slot.case_id].side(slot.side).append(GradedTrial(trials[slot], grades.get(slot)))
    cross_check_all(manifest, evidence.values())
    return evidence
