"""The regression test on one case. The verdict and the choice of re-runs both use it.

The test weighs two hypotheses about a case whose baseline passes at the rate *p*. If the case is unchanged,
the candidate's rate is *p*, with the prior *G*(*p*). If it regressed, the rate is *r* · *p*, with the prior
*G*(*p*) · *p*⁶, and *r* is 0, ¼, ½, 0.7 or 0.85 at weights 0.5, 0.15, 0.347, 0.0027 and 0.0003.

The factor *p*⁶ says which regressions matter: those of cases that worked. The Bayes factor *K* of the two
hypotheses is the case's evidence. For an unchanged case *K* is a supermartingale, so it ever reaches *T* with
a chance of at most 1/*T*, however the trials were chosen. That bound takes *G* as right.

- A case is confirmed as `regressed` when *K* ≥ *n*/*λ*, and at least 200. *n* is the size of its risk tier,
  and *λ* the false confirmations that are allowed in a run: a quarter of `false_alarm_rate` for high risk,
  and up to 0.1 for a tier that allows regressions.
- It is cleared when *K* ≤ 0.5, or 5 at low risk. A high-risk case that the baseline has not failed needs a
  thirtieth of the *K* that it had before any trial. While calls remain, one that the candidate never passed
  is run that far too, and any other to 0.12.
- It is `suspect` if neither holds after 200 fresh trials in all (60 at medium risk, 24 at low), or when the
  budget ends.

A tag or suite with a limit on `regressions` counts as a further tier, whose cases are tested at medium risk
or above.
"""

from collections import Counter
from collections.abc import Collection
from typing import Literal, NamedTuple

from evalkit.records.cases import RISKS, Risk
from evalkit.records.outputs import Side
from evalkit.records.parameters import Gates
from evalkit.stats.rate_model import PassCounts, RateModel
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.limited_parts import limited_parts
from evalkit.verdict.movement.check_counts import CheckCounts, counts_to_test

# `worse`: confirmed. `clear`: no sign that the candidate is worse. `open`: there is a sign, and no proof.
RegressionStatus = Literal["worse", "clear", "open"]

# The limits are Bayes factors. benchmarks/verdict.py measures the error rates and calls that they give.
# A case is cleared at or below its tier's limit. Low-risk cases decide no gate alone, so they need less.
_CLEARED_AT: dict[Risk, float] = {"high": 0.5, "medium": 0.5, "low": 5}
# A high-risk case that both sides pass and fail is run until the factor is this low.
_FLAKY_AT = 0.12
# Otherwise it is run until the factor has fallen to this share of what it is before any trial.
_RULED_OUT_SHARE = 1 / 30
# However small the suite, a confirmed case has at least this factor.
_LEAST_TO_CONFIRM = 200
# Above this, a case is heading for confirmation, in which remembered trials do not count.
_LIKELY_AT = 30
# In cases: the weight of the first guess in the suite's fit, and of that fit in the high-risk cases' own.
_GUESS_WEIGHT, _SUITE_WEIGHT = 2, 20


class Finding(NamedTuple):
    status: RegressionStatus
    tested: CheckCounts
    # The Bayes factor for a regression.
    factor: float = 0.0
    # The side whose next trial would tell most. None once no more are needed.
    next_side: Side | None = None
    # Whether the only way left to clear it is to see the baseline fail too.
    needs_baseline_failure: bool = False

    @property
    def is_total_fall(self) -> bool:
        return self.tested.counts.is_total_fall and self.tested.fresh.is_total_fall


class RegressionTest:
    """The model fitted to one run, with the limits that the suite's size and gates call for."""

    def __init__(self, evidence: Collection[Evidence], limits: Gates) -> None:
        counts = [(case.tier, case.counts()) for case in evidence]
        self.models = fit_models(counts)
        # That of the whole suite.
        self.model = self.models["medium"]
        sizes = Counter(tier for tier, _ in counts)
        allowed = {"high": 0, "medium": limits.medium_risk_regressions, "low": 2}
        self._confirmed_at = {tier: _factor_to_confirm(sizes[tier], allowed[tier], limits) for tier in RISKS}
        # By case id, for the cases of a tag or suite that has its own limit on regressions.
        self._limited: dict[str, float] = {}
        for part in limited_parts(limits):
            if part.limits.regressions is not None:
                ids = [case.id for case in evidence if part.holds(case)]
                factor = _factor_to_confirm(len(ids), part.limits.regressions, limits)
                self._limited |= {case_id: max(factor, self._limited.get(case_id, 0)) for case_id in ids}
        self.baseline_has_slipped = False
        for case in evidence:
            self.note(case)

    def note(self, evidence: Evidence) -> None:
        """Looks for a slip: a fresh failure of the baseline, on a high-risk case that it also passes."""
        if evidence.tier == "high" and not self.baseline_has_slipped:
            trials = evidence.baseline
            has_failed = any(graded.passed is False and not graded.is_remembered for graded in trials)
            self.baseline_has_slipped = has_failed and any(graded.passed for graded in trials)

    def tier_of(self, case: Evidence) -> Risk:
        """A low-risk case that counts against a limit is tested as thoroughly as one of medium risk."""
        return "medium" if case.tier == "low" and case.id in self._limited else case.tier

    def of_case(self, evidence: Evidence) -> Finding:
        """The finding on the case as a whole, unless one of its checks shows more."""
        confirmed_at = max(self._confirmed_at[evidence.tier], self._limited.get(evidence.id, 0))
        tier = self.tier_of(evidence)
        found = (self._of_counts(tested, tier, confirmed_at) for tested in counts_to_test(evidence))
        return max(found, key=_strength)

    def of_fix(self, counts: PassCounts, tier: Risk) -> Finding:
        """The same test with the sides swapped, so `worse` is a confirmed fix."""
        mirrored = counts.mirrored()
        tested = CheckCounts(mirrored, mirrored, is_strict=False)
        if not mirrored.fell:
            return Finding("clear", tested)
        model = self.models[tier]
        factor = model.regression_evidence(mirrored)
        if factor >= self._confirmed_at[tier]:
            return Finding("worse", tested, factor)
        if factor <= _CLEARED_AT["high"] and not mirrored.is_total_fall:
            return Finding("clear", tested, factor)
        side: Side = "candidate" if model.learns_more_from_baseline(mirrored) else "baseline"
        return Finding("open", tested, factor, side)

    def could_have_halved(self, counts: PassCounts) -> bool:
        """For a high-risk case: whether the counts still leave room for a regression."""
        return self.models["high"].regression_evidence(counts) > self._ruled_out_at("high")

    def _ruled_out_at(self, tier: Risk) -> float:
        return _RULED_OUT_SHARE * self.models[tier].regression_evidence(PassCounts(0, 0, 0, 0))

    def _of_counts(self, tested: CheckCounts, tier: Risk, confirmed_at: float) -> Finding:
        fresh, model = tested.fresh, self.models[tier]
        if fresh.candidate_passes == fresh.candidate_trials:
            return Finding("clear", tested)
        if (factor := model.regression_evidence(fresh)) >= confirmed_at:
            return Finding("worse", tested, factor)
        has_failed_too = fresh.baseline_passes < fresh.baseline_trials
        # Remembered trials never confirm a regression, and never excuse a high-risk failure alone.
        counts = tested.counts
        if (tier == "high" and not has_failed_too) or model.regression_evidence(counts) > _LIKELY_AT:
            counts = fresh
        factor = model.regression_evidence(counts)

        cleared_at = run_until = _CLEARED_AT[tier]
        if tier == "high" and not has_failed_too:
            cleared_at = run_until = self._ruled_out_at(tier)
        elif not counts.candidate_passes and (tier == "high" or (tier == "medium" and counts.fell)):
            run_until = self._ruled_out_at(tier)
        elif tier == "high":
            run_until = _FLAKY_AT

        is_unknown = counts.baseline_trials == 0
        is_open = is_unknown or counts.is_total_fall or (counts.fell and factor > cleared_at)
        next_side: Side | None = None
        if is_open or (factor > run_until and (counts.fell or tier == "high")):
            next_side = "baseline" if is_unknown or model.learns_more_from_baseline(counts) else "candidate"
        # A high-risk failure is noise only if the baseline slips too. A strict one needs the same failure.
        is_unheard_of = tested.is_strict or (tier == "high" and not self.baseline_has_slipped)
        if is_unheard_of and not has_failed_too:
            return Finding("open", tested, factor, next_side or "baseline", next_side is None)
        return Finding("open" if is_open else "clear", tested, factor, next_side)


def fit_models(counts: Collection[tuple[Risk, PassCounts]]) -> dict[Risk, RateModel]:
    """The suite's model, and one for its high-risk cases, which are often steadier than the rest."""
    suite = RateModel().fitted((found for _, found in counts), _GUESS_WEIGHT)
    high = suite.fitted((found for tier, found in counts if tier == "high"), _SUITE_WEIGHT)
    return {"high": high, "medium": suite, "low": suite}


def _factor_to_confirm(cases: int, allowed: int, limits: Gates) -> float:
    """The Bayes factor at which chance seldom confirms more of these cases than are allowed to regress.

    An unchanged case ever reaches a Bayes factor of K at most once in K times, however it is sampled.
    """
    false_confirmations = min(0.1, float((limits.false_alarm_rate / 4) ** (1 / (allowed + 1))))
    return max(_LEAST_TO_CONFIRM, cases / false_confirmations)


def _strength(finding: Finding) -> tuple[bool, bool, bool, bool]:
    is_open = finding.status == "open"
    return finding.status == "worse", finding.is_total_fall, is_open, finding.next_side is not None
