"""The gates on blind review: what people prefer, and whether the judge agrees with them."""

from collections.abc import Iterator, Mapping, Sequence

from evalkit.records.manifest import Manifest
from evalkit.records.results import GateResult, Status
from evalkit.records.votes import Vote
from evalkit.util.wording import counted
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.people.agreement import RaterAgreement, judge_choices, with_judge
from evalkit.verdict.people.votes import Tally, VotesByCase, as_choice, current_votes, is_reviewable

# From the first number of cases, a kappa counts as low if its whole interval is; from the second, as it is.
FEWEST_CASES_TO_DOUBT, CASES_TO_TRUST_KAPPA = 6, 20
BLIND_REVIEW, JUDGE_AGREEMENT = "blind_review", "judge_agreement"


def people_gates(
    manifest: Manifest, evidence: Mapping[str, Evidence], votes: Sequence[Vote]
) -> Iterator[GateResult]:
    standing = current_votes(votes, evidence)
    if least := manifest.gates.limits.min_reviewed_cases:
        yield _blind_review(least, sum(map(is_reviewable, evidence.values())), standing)
    if manifest.evaluator.judge and (gate := _judge_agreement(manifest, evidence, standing)):
        yield gate


def _blind_review(least: int, differing: int, standing: VotesByCase) -> GateResult:
    if not differing:
        return GateResult(
            BLIND_REVIEW, "pass", "no case has two different first answers for people to compare"
        )
    # Equal answers never make up the number: they would outvote the few that changed.
    if len(standing) < (needed := min(least, differing)):
        why = " (all whose answers differ)" if differing < least else ""
        detail = f"people have reviewed {len(standing):,} of the {counted(needed, 'case')} needed{why}"
        return GateResult(BLIND_REVIEW, "review", f"{detail}; `evalkit review` collects their votes")
    tally = Tally.of(standing)
    detail = f"of {counted(len(standing), 'case')}, people {tally}"
    if not tally.favours_baseline:
        return GateResult(BLIND_REVIEW, "pass", detail)
    lost = [case_id for case_id, votes in standing.items() if any(v.winner == "baseline" for v in votes)]
    return GateResult(BLIND_REVIEW, "block", detail, sorted(lost))


def judge_status(concord: RaterAgreement, level: float) -> Status | None:
    """None while there are too few votes to tell."""
    kappa = concord.robust_kappa
    if concord.cases < FEWEST_CASES_TO_DOUBT:
        return None
    if round(kappa.value, 9) >= level:
        return "pass"
    return "review" if concord.cases >= CASES_TO_TRUST_KAPPA or kappa.high < level else None


def _judge_agreement(
    manifest: Manifest, evidence: Mapping[str, Evidence], standing: VotesByCase
) -> GateResult | None:
    judged, level = judge_choices(manifest, evidence, standing), manifest.gates.limits.min_judge_agreement
    concord = with_judge(standing, judged)
    if concord is None or not (status := judge_status(concord, level)):
        return None
    kappa = concord.robust_kappa
    detail = (
        f"the judge agrees with people on {concord.with_ties.share.value:.0%} of {concord.cases:,} cases: "
        f"kappa {kappa.value:.2f} ({kappa.low:.2f} to {kappa.high:.2f})"
        + (", with chance taken as one half since people nearly always chose alike" * concord.lopsided)
    )
    if status == "pass":
        return GateResult(JUDGE_AGREEMENT, status, f"{detail}, and {level:g} is needed")
    disputed = [i for i, choice in judged.items() if any(as_choice(v.winner) != choice for v in standing[i])]
    detail += f"; below {level:g}, its scores cannot pass a release"
    return GateResult(JUDGE_AGREEMENT, status, detail, sorted(disputed))
