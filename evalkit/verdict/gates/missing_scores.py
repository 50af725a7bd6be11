"""The gate on scores that only one side has.

So that a candidate cannot raise a mean by answering less, the gate gives `review` when it has no score where
the baseline has one, or has a low score (under half the baseline's mean) where the baseline declined. A
system may decline now and then, so such a case gets three trials on each live side, and counts only if most
confirm it. Those that remain pass if they go both ways in like numbers (sign test, p > 0.1) and none is of
high risk.

A refusal meets a `threshold` on a metric that does not apply to it, but is not a fix unless the case has
`mustRefuse`. A listed metric that no case has on both sides gives `review`.
"""

from collections.abc import Sequence
from statistics import fmean

from evalkit.grading.metrics.definitions import misspelling_of
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult
from evalkit.stats.exact_tests import sign_test
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.means import MetricPairs
from evalkit.verdict.gates.compared_run import ComparedRun

# Levels of the sign tests on cases that lost their score.
LOPSIDED, CLEARLY = 0.1, 0.05


def gaps(run: ComparedRun, metric: Metric) -> GateResult | None:
    """Cases with a score on one side alone are in neither mean, so a candidate could hide its worst there."""
    name, counting = metric.name, run.counted
    if not (pairs := MetricPairs.of(counting, name)):
        detail = f"no case has {name} on both sides, so it could not be compared"
        detail += "".join(f"; did you mean {near!r}?" for near in misspelling_of(name))
        return GateResult(f"metric:{name}", "review", detail)
    lost = [r for r in counting if name in r.baseline and name not in r.candidate]
    gained = [r for r in counting if name in r.candidate and name not in r.baseline]
    usual = fmean(pairs.baseline)

    def review(lack: str, cases: list[CaseResult], other: str) -> GateResult:
        ids = [result.case_id for result in cases]
        detail = (
            f"the candidate has {lack} {name} for {counted(len(ids), 'case')} where the baseline has {other}"
        )
        return GateResult(f"metric:{name}", "review", f"{detail}: {listing(ids)}", ids)

    def consistent(cases: list[CaseResult]) -> list[CaseResult]:
        """Those where the score is also missing in most further trials, if there are any."""
        return [r for r in cases if abs(run.evidence[r.case_id].scored_less_often(name)) > 1 / 2]

    is_missing = not all(run.evidence[result.case_id].does_not_apply(name) for result in lost)
    if (
        is_missing
        or _outweighs(consistent(lost), consistent(gained))
        or sign_test(len(lost), len(gained)) <= CLEARLY
    ):
        return review("no", lost, "one")
    poor = [
        r
        for r in consistent(gained)
        if run.evidence[r.case_id].does_not_apply(name) and r.candidate[name] < usual / 2
    ]
    if _outweighs(poor, [r for r in consistent(lost) if r.baseline[name] < usual / 2]):
        return review("a low", poor, "none")
    return None


def _outweighs(worse: Sequence[CaseResult], better: Sequence[CaseResult]) -> bool:
    """A system that declines now and then does so on both sides, about equally often."""
    is_lopsided = not better or sign_test(len(worse), len(better)) <= LOPSIDED
    return bool(worse) and (is_lopsided or any(result.tier == "high" for result in worse))
