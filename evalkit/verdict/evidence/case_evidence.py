"""All that is known about one case: every trial of both sides, with its grade."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from evalkit.files.store import RunFolder
from evalkit.files.store.on_disk import StoredDict, is_large
from evalkit.grading.metrics.definitions import definition_of
from evalkit.records.cases import Case, Risk
from evalkit.records.conversations import total
from evalkit.records.judgments import Preference
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import Metric
from evalkit.records.trials import Grade, Slot, Trial
from evalkit.stats.rate_model import PassCounts
from evalkit.verdict.evidence.cross_checks import CrossChecks, may_be_revised
from evalkit.verdict.evidence.graded_trial import GradedTrial, TrialFiles


class Evidence(Struct, array_like=True):
    """Made as `Evidence(case)`. In a large run `case` is decoded each time, unlike its labels here."""

    # The case itself, or the number by which `read_case` gives it.
    case_or_number: Case | int
    # First trials, then re-runs.
    baseline: list[GradedTrial] = field(default_factory=list)
    candidate: list[GradedTrial] = field(default_factory=list)
    # Where the judge compared the two sides, or people ruled on the same answers before.
    preference: Preference | None = None
    read_case: Any = None
    id: str = ""
    suite: str = ""
    risk: Risk = "medium"
    must_pass: bool = False
    tier: Risk = "medium"
    tags: list[str] = field(default_factory=list)
    group: str | None = None

    def __post_init__(self) -> None:
        if type(case := self.case_or_number) is Case:
            self.id, self.suite, self.tags, self.group = case.id, case.suite, case.tags, case.group
            self.risk, self.must_pass, self.tier = case.risk, case.must_pass, case.tier

    @property
    def case(self) -> Case:
        held = self.case_or_number
        return self.read_case(held) if isinstance(held, int) else held

    def side(self, side: Side) -> list[GradedTrial]:
        return self.baseline if side == "baseline" else self.candidate

    @property
    def trials(self) -> list[GradedTrial]:
        """Of both sides."""
        return self.baseline + self.candidate

    def first(self, side: Side) -> list[GradedTrial]:
        """The trials that are not re-runs. Re-runs depend on the outcome, so they would bias a mean."""
        return [graded for graded in self.side(side) if not graded.rerun]

    def without_memory(self) -> "Evidence":
        """With only the trials that this run made."""
        fresh = [graded for graded in self.baseline if not graded.is_remembered]
        return replace(self, baseline=fresh)

    def scores(self, side: Side, metric: str) -> list[float]:
        return [g.metrics[metric] for g in self.side(side) if g.metrics and metric in g.metrics]

    def does_not_apply(self, metric: str) -> bool:
        """Whether the metric does not apply to some trial of either side."""
        return any(metric in graded.inapplicable for graded in self.trials)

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
        return bool(needs_model) and any(graded.is_judged for graded in self.baseline)

    def counts(self) -> PassCounts:
        baseline = [graded.passed for graded in self.baseline if graded.passed is not None]
        candidate = [graded.passed for graded in self.candidate if graded.passed is not None]
        return PassCounts(sum(baseline), len(baseline), sum(candidate), len(candidate))

    @property
    def only_metrics(self) -> bool:
        """Whether no check can fail it, so that only its scores grade it."""
        trials = [graded for graded in self.baseline if graded.has_grade]
        return bool(trials) and not any(graded.has_answer_checks for graded in trials)

    @property
    def is_unchecked(self) -> bool:
        """Whether nothing grades it, so that only health and the judge's comparison cover it."""
        trials = [graded for graded in self.trials if graded.has_grade]
        return bool(trials) and all(graded.is_unchecked for graded in trials)

    @property
    def is_disputed(self) -> bool:
        """Whether the judge sees a regression that a person must rule on, or has ruled on."""
        if self.preference is None:
            return False
        if self.preference.adjudication:
            return True
        return self.preference.regressed and (self.tier == "high" or self.is_unchecked)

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
        if any(graded.has_outside_grade for graded in trials):
            graders = [_outside_graders(graded) for graded in trials]
            if uneven := set.union(*graders) - set.intersection(*graders):
                return f"only some of its trials have {', '.join(sorted(uneven))}"
            brought = {name for graded in trials for name in graded.output.scores}
            if computed := brought.intersection(name for graded in trials for name in _computed(graded)):
                return f"only some of its trials bring their own {', '.join(sorted(computed))}"
        return None


def _outside_graders(graded: GradedTrial) -> set[str]:
    checks = grade.checks if (grade := graded.grade) else []
    return {f"the grade {check.name!r}" for check in checks if check.kind in ("outside grade", "metric")}


def _computed(graded: GradedTrial) -> set[str]:
    """The scores that evalkit computed without a model, because the output did not bring them."""
    return graded.metrics.keys() - graded.output.scores if graded.metrics and not graded.is_judged else set()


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


def all_trials(evidence: Iterable[Evidence]) -> Iterator[GradedTrial]:
    """Case by case, and the baseline's first."""
    return chain.from_iterable(chain.from_iterable(map(attrgetter(*SIDES), evidence)))


def cross_check_all(manifest: Manifest, evidence: Collection[Evidence]) -> CrossChecks:
    """Revises every case's grades, and returns the checks so that they can be applied to later trials."""
    baseline, candidate = ([graded for case in evidence for graded in case.side(side)] for side in SIDES)
    cross_checks = CrossChecks.of(manifest, baseline, candidate)
    for case in evidence:
        if may_be_revised(case.trials):
            cross_checks.apply(case.case, case.baseline, case.candidate)
    return cross_checks


def gather(
    manifest: Manifest,
    cases: Sequence[Case],
    trials: StoredDict[Slot, Trial],
    grades: StoredDict[Slot, Grade],
    preferences: Mapping[str, Preference],
) -> dict[str, Evidence]:
    """What is on disk is read once, and then left there."""
    evidence, read_case, files = {}, cases.__getitem__, TrialFiles(trials.read, grades.read)
    # Equal labels are held once.
    tag_lists = cache(list[str])
    for number, case in enumerate(cases):
        found = Evidence(case, preference=preferences.get(case.id))
        if trials.read:
            found.case_or_number, found.read_case = number, read_case
            found.id, found.suite = sys.intern(case.id), sys.intern(case.suite)
            found.tags = tag_lists(tuple(map(sys.intern, case.tags)))
        evidence[found.id] = found
    for slot in sorted(sorted(trials, key=attrgetter("number")), key=attrgetter("rerun")):
        graded = GradedTrial(trials[slot], grades.get(slot), files)
        graded.trial_or_line, graded.grade_or_line = trials.places[slot], grades.places.get(slot)
        evidence[slot.case_id].side(slot.side).append(graded)
    cross_check_all(manifest, evidence.values())
    return evidence


def priced_trials(folder: RunFolder, manifest: Manifest, on_disk: bool = False) -> StoredDict[Slot, Trial]:
    return folder.current_trials(on_disk, partial(price, manifest=manifest))


def read_evidence(folder: RunFolder, manifest: Manifest) -> dict[str, Evidence]:
    on_disk = is_large(manifest.cases.count)
    trials = priced_trials(folder, manifest, on_disk)
    cases = folder.cases_on_disk(manifest) if on_disk else folder.cases(manifest)
    return gather(manifest, cases, trials, folder.current_grades(on_disk), folder.preferences())
