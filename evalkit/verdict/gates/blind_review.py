"""The gates on blind review: what people prefer, and whether the judge agrees with them.

`blind_review` gives `review` while fewer cases have a vote than `min_reviewed_cases`. If fewer than that
differ, all of those are needed. It blocks if the baseline is preferred more often than the candidate is
preferred or both are rated equal.

`judge_agreement` applies whenever a judge graded and people voted. It uses kappa with ties, since leaving
them out flatters a judge whose choice follows the order of the answers. Under 6 cases it is not listed. With
6 to 19, it gives `review` when kappa's whole interval is below `min_judge_agreement`, and from 20 on when
kappa is. To require a checked judge, set `min_reviewed_cases` to 20 or more, and `pairwise: all` if no metric
is judged.
"""

from collections.abc import Iterator, Sequence

from evalkit.records.results import GateResult, Status
from evalkit.records.votes import Vote
from evalkit.util.wording import counted
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.people.agreement import RaterAgreement, judge_choices, with_judge
from evalkit.verdict.people.votes import Tally, VotesByCase, as_choice, current_votes, is_reviewable

# From 6 cases, kappa is too low if its whole interval is below the level. From 20, its value is enough.
FEWEST_CASES_TO_DOUBT, CASES_TO_TRUST_KAPPA = 6, 20
BLIND_REVIEW, JUDGE_AGREEMENT = "blind_review", "judge_agreement"


def people_gates(run: ComparedRun, votes: Sequence[Vote]) -> Iterator[GateResult]:
    by_case = current_votes(votes, run.evidence)
    if least := run.limits.min_reviewed_cases:
        yield _blind_review(least, sum(map(is_reviewable, run.evidence.values())), by_case)
    if run.manifest.evaluator.judge and (gate := _judge_agreement(run, by_case)):
        yield gate


def _blind_review(least: int, differing: int, by_case: VotesByCase) -> GateResult:
    if not differing:
        return GateResult(
            BLIND_REVIEW, "pass", "no case has two different first answers for people to compare"
        )
    # Cases with equal answers are not counted: they would outvote the few that changed.
    if len(by_case) < (needed := min(least, differing)):
        why = " (all whose answers differ)" if differing < least else ""
        detail = f"people have reviewed {len(by_case):,} of the {counted(needed, 'case')} needed{why}"
        return GateResult(BLIND_REVIEW, "review", f"{detail}; `evalkit review` collects their votes")
    tally = Tally.of(by_case)
    detail = f"of {counted(len(by_case), 'case')}, people {tally}"
    if not tally.favours_baseline:
        return GateResult(BLIND_REVIEW, "pass", detail)
    lost = [case_id for case_id, votes in by_case.items() if any(v.winner == "baseline" for v in votes)]
    return GateResult(BLIND_REVIEW, "block", detail, sorted(lost))


def judge_status(agreement: RaterAgreement, level: float) -> Status | None:
    """None while there are too few votes to tell."""
    kappa = agreement.robust_kappa
    if agreement.cases < FEWEST_CASES_TO_DOUBT:
        return None
    if round(kappa.value, 9) >= level:
        return "pass"
    return "review" if agreement.cases >= CASES_TO_TRUST_KAPPA or kappa.high < level else None


def _judge_agreement(run: ComparedRun, by_case: VotesByCase) -> GateResult | None:
    judged, level = judge_choices(run.manifest, run.evidence, by_case), run.limits.min_judge_agreement
    agreement = with_judge(by_case, judged)
    if agreement is None or not (status := judge_status(agreement, level)):
        return None
    kappa, share = agreement.robust_kappa, agreement.with_ties.share.value
    detail = (
        f"the judge agrees with people on {share:.0%} of {agreement.cases:,} cases: "
        f"kappa {kappa.value:.2f} ({kappa.low:.2f} to {kappa.high:.2f})"
    )
    if agreement.lopsided:
        detail += ", with chance taken as one half since people nearly always chose alike"
    if status == "pass":
        return GateResult(JUDGE_AGREEMENT, status, f"{detail}, and {level:g} is needed")
    disputed = [i for i, choice in judged.items() if any(as_choice(v.winner) != choice for v in by_case[i])]
    detail += f"; below {level:g}, its scores cannot pass a release"
    return GateResult(JUDGE_AGREEMENT, status, detail, sorted(disputed))
