"""How far people agree with each other, and with the judge. Each case counts once.

The judge's choice is its pairwise verdict. Without one, it is the side that leads by 0.1 or more on more of
the judge's scores, leaving out the context metrics. Agreement is shown with ties as a third choice, and over
the cases on which both took a side. The share has a Wilson interval, and Cohen's kappa a Bayesian bootstrap
interval (`evalkit.stats.agreement`).

Where people make the same choice in over 85% of the cases, kappa is undefined or near 0 even for a good
judge. Chance agreement is then taken as one half, so a kappa of 0.4 asks for 70% agreement.
"""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple, get_args

import numpy as np

from evalkit.records.manifest import Manifest
from evalkit.records.parameters import Metric
from evalkit.stats import Agreement, Estimate, agreement
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.people.votes import Choice, VotesByCase, as_choice

_CHOICES: tuple[Choice, ...] = get_args(Choice)
# A smaller gap between two scores is no preference.
LEAST_SCORE_GAP = 0.1
# Where people make one choice this often, kappa is near 0 even for a judge that is nearly always right.
LOPSIDED = 0.85


class RaterAgreement(NamedTuple):
    with_ties: Agreement
    # Over the cases on which both took a side, if there are any.
    without_ties: Agreement | None
    # Whether the first rater nearly always made the same choice.
    lopsided: bool

    @property
    def cases(self) -> int:
        return round(self.with_ties.cases)

    @property
    def robust_kappa(self) -> Estimate:
        """Kappa with ties. Where that is degenerate, chance agreement is taken to be one half (PABAK)."""
        if self.with_ties.kappa and not self.lopsided:
            return self.with_ties.kappa
        return Estimate(*(2 * share - 1 for share in self.with_ties.share))


def among_people(by_case: VotesByCase) -> RaterAgreement | None:
    return _rater_agreement(
        list(combinations((as_choice(vote.winner) for vote in votes), 2)) for votes in by_case.values()
    )


def with_judge(by_case: VotesByCase, judged: Mapping[str, Choice]) -> RaterAgreement | None:
    return _rater_agreement(
        [(as_choice(vote.winner), judged[case_id]) for vote in votes]
        for case_id, votes in by_case.items()
        if case_id in judged
    )


def _rater_agreement(cases: Iterable[list[tuple[Choice, Choice]]]) -> RaterAgreement | None:
    table = np.zeros((len(_CHOICES), len(_CHOICES)))
    for pairs in cases:
        for first, second in pairs:
            table[_CHOICES.index(first), _CHOICES.index(second)] += 1 / len(pairs)
    if not table.any():
        return None
    sided, lopsided = table[:2, :2], table.sum(axis=1).max() > LOPSIDED * table.sum()
    return RaterAgreement(agreement(table), agreement(sided) if sided.any() else None, bool(lopsided))


def judge_choices(
    manifest: Manifest, evidence: Mapping[str, Evidence], case_ids: Iterable[str]
) -> dict[str, Choice]:
    """For those of the cases on which the judge has a view."""
    listed = {metric.name: metric for metric in manifest.gates.metrics}
    # The context metrics score what was retrieved, and people compare the answers.
    names = [name for name in manifest.evaluator.judged if not name.startswith("context_")]
    metrics = [listed.get(name, Metric(name)) for name in names]
    choices = {case_id: _judge_choice(evidence[case_id], metrics) for case_id in case_ids}
    return {case_id: choice for case_id, choice in choices.items() if choice}


def _judge_choice(evidence: Evidence, metrics: list[Metric]) -> Choice | None:
    """Its pairwise verdict, or else the side that leads on more of its scores."""
    if evidence.comparison:
        return evidence.comparison.winner and as_choice(evidence.comparison.winner)
    if evidence.case.grading == "judge":
        metrics = [*metrics, Metric("pass_rate")]
    before, after = evidence.baseline[0].values(), evidence.candidate[0].values()
    gaps = [(after[m.name] - before[m.name]) * m.sign for m in metrics if m.name in before.keys() & after]
    if not gaps:
        return None
    lead = sum(1 if gap > 0 else -1 for gap in gaps if round(abs(gap), 9) >= LEAST_SCORE_GAP)
    if not lead:
        return "equal"
    return "candidate" if lead > 0 else "baseline"
