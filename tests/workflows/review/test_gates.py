"""What votes do to the verdict."""

import json
import shutil

import pytest
from review_runs import gates_of, reviewable_run, vote
from support import command, data_of, verdict_in

import evalkit
from evalkit.records.judgments import agreed_winner
from evalkit.review import BlindReview
from evalkit.verdict.people.agreement import with_judge
from evalkit.workflows.review.results import VoteResults, what_people_said

NEEDS_FOUR = {"min_reviewed_cases": 4}


@pytest.mark.parametrize(
    ("wanted", "status"),
    [
        (["pear"] * 3, "review"),
        (["apple"] * 3, "review"),
        (["apple", "apple", "pear", "equal"], "pass"),
        (["apple", "apple", "both bad", "equal"], "pass"),
        (["apple", "apple", "apple", "pear"], "block"),
    ],
)
def test_the_gate_waits_for_enough_cases_and_then_follows_people(project, wanted, status):
    run = reviewable_run(6, gates=NEEDS_FOUR)
    assert run.verdict.status == "review"
    assert vote(run, "one", wanted).verdict.status == verdict_in(run.path)["status"] == status


def test_a_case_counts_once_however_many_saw_it(project):
    run = reviewable_run(gates=NEEDS_FOUR)
    for name in ("one", "two", "three", "four"):
        assert vote(run, name, ["pear"]).verdict.status == "review"
    assert vote(run, "one", [None, "apple", "apple", "apple"]).verdict.status == "block"


def test_a_split_case_is_shared_out_and_is_no_tie(project):
    run = reviewable_run(gates=NEEDS_FOUR)
    vote(run, "one", ["apple", "apple", "apple", "pear"])
    gate = gates_of(vote(run, "two", [None, None, "pear"]))["blind_review"]
    assert gate.status == "block"
    assert "the candidate in 1.5 and the baseline in 2.5" in gate.detail


def test_a_changed_vote_replaces_the_earlier_however_the_name_is_typed(project):
    run = reviewable_run(gates=NEEDS_FOUR)
    assert vote(run, "Zoe\u0308  One", ["apple"] * 4).verdict.status == "block"
    for _ in range(2):
        renewed = vote(run, "zoë one ", ["pear"] * 4)
        assert "the candidate in 4 and the baseline in 0" in gates_of(renewed)["blind_review"].detail
        assert len(renewed.votes) == 8


def test_where_few_answers_differ_those_alone_decide(project):
    old, new = ["ok apple"] * 9, ["ok pear", "ok pear", *["ok apple\n"] * 7]
    run = reviewable_run(old=old, new=new, gates=NEEDS_FOUR)
    assert "1 of the 2 cases needed" in gates_of(vote(run, "one", ["apple"]))["blind_review"].detail
    assert vote(run, "one", ["apple"] * 2).verdict.status == "block"
    assert reviewable_run(old=old, new=old, out="outputs/same", gates=NEEDS_FOUR).verdict.status == "pass"


def test_votes_expire_with_the_answers_and_survive_regating(project):
    voted = vote(reviewable_run(gates=NEEDS_FOUR), "one", ["pear"] * 4)
    assert reviewable_run(gates=NEEDS_FOUR).verdict.status == "pass"
    other = {"new": ["ok, plum", *(f"ok, pear {n}" for n in (1, 2, 3))], "out": "outputs/other"}
    shutil.copy(voted.path / "votes.jsonl", reviewable_run(gates=NEEDS_FOUR, **other).path)
    run = reviewable_run(gates=NEEDS_FOUR, **other)
    assert "3 of the 4 cases" in gates_of(run)["blind_review"].detail
    assert "1 vote expired" in str(BlindReview(run).progress())


def test_waiving_the_wait_does_not_waive_a_later_block(project):
    run = reviewable_run(gates=NEEDS_FOUR)
    waiver = ["--gate", "blind_review", "--as", "accepted", "--by", "one", "--note", "No time"]
    assert command("decide", run.path, *waiver).returncode == 0
    assert vote(run, "two", ["apple"] * 4).verdict.status == "block"


def choice(winner):
    empty = {"violated_by_first": [], "violated_by_second": []}
    return {"reason": "It reads better.", "winner": winner, "serious": False, **empty}


def alternating_judge(request):
    """Prefers the pear in even cases, and the apple in odd ones."""
    first = json.dumps(request.vars["material"]["first"])
    is_even = int(first.strip('"{}').split()[-1]) % 2 == 0
    return choice("first" if ("pear" in first) == is_even else "second")


def pear_judge(request):
    return choice("first" if "pear" in str(request.vars["material"]["first"]) else "second")


def first_judge(request):
    return choice("first")


@pytest.mark.parametrize(
    ("judge", "wanted", "status"),
    [
        (alternating_judge, ["pear", "apple"] * 10, "pass"),
        (alternating_judge, ["pear", "apple"] * 6 + ["apple", "pear"] * 4, "review"),
        (first_judge, ["pear", "apple"] * 10, "review"),
        # A handful of votes proves nothing, and a few more only what is plain.
        (alternating_judge, ["apple", "pear"] * 2, None),
        (alternating_judge, ["pear", "apple"] * 3 + ["apple", "pear"] * 2, None),
        (alternating_judge, ["apple", "pear"] * 4, "review"),
        # Kappa is undefined, 0 and 0.
        (pear_judge, ["pear"] * 20, "pass"),
        (pear_judge, ["pear"] * 19 + ["equal"], "pass"),
        (pear_judge, ["apple"] * 20, "review"),
    ],
)
def test_a_judge_that_people_contradict_cannot_pass_a_release(project, judge, wanted, status):
    run = reviewable_run(20, judge={"python": judge})
    assert run.verdict.status == "pass"
    renewed = vote(run, "one", wanted)
    gate = gates_of(renewed).get("judge_agreement")
    assert (gate and gate.status) == status
    assert renewed.verdict.status == (status or "pass")


def scoring_judge(request):
    shown = json.dumps(request.vars["material"])
    return {"reason": "As the rubric says.", "score": 5 if "ok, pear" in shown else 3}


@pytest.mark.parametrize(("better", "status"), [("higher", "pass"), ("lower", "review")])
def test_without_a_pairwise_verdict_the_judges_scores_give_its_choice(project, better, status):
    metric = {"name": "tone", "rubric": "It is kind.", "better": better, "gated": False}
    run = reviewable_run(8, judge={"python": scoring_judge}, pairwise=False, metrics=[metric])
    assert gates_of(vote(run, "one", ["pear"] * 8))["judge_agreement"].status == status


def test_the_results_show_agreement_and_the_disagreements(project):
    run = reviewable_run(4, judge={"python": alternating_judge})
    vote(run, "one", ["pear", "apple", "pear", "equal"])
    vote(run, "two", ["pear", "apple", "apple", "equal"])
    review = BlindReview(run, unblind=True)
    # They agree on 3 of 4, and by chance on (2*1 + 1*2 + 1*1) / 16: kappa is 7/11. Without ties, 2/5.
    rows = str(review.agreement()).split("People and each other")[1].splitlines()
    assert "4  75.0%" in rows[0] and " 0.64 (" in rows[0]
    assert "3  66.7%" in rows[1] and " 0.40 (" in rows[1]
    shown = str(review.disagreements())
    assert "secret-id-2 one: candidate; two: baseline; The judge: candidate" in shown
    assert shown.index("ok, apple 2") < shown.index("ok, pear 2") < shown.index("secret-id-3")
    assert "secret-id-0" not in shown and "It reads better." in shown
    assert "Everyone, each case once  4  1.5  1  1.5" in str(
        what_people_said(data_of(evalkit.load_run(run.path)))
    )


@pytest.mark.parametrize(
    ("name", "right", "consistent", "status"), [("GPT-4", 149, 174, "pass"), ("ChatGPT", 100, 115, "review")]
)
def test_llmbars_recorded_verdicts_give_their_figures(
    project, reference_data, name, right, consistent, status
):
    pairs = list(map(json.loads, (reference_data / "llmbar/mt-bench-pairs.jsonl").read_text().splitlines()))

    def replayed(request):
        first = str(request.vars["material"]["first"])
        side, number = first.strip("'{}").split()[-2:]
        side = "baseline" if side == "apple" else "candidate"
        return choice("first" if pairs[int(number)]["judges"][name][f"{side}First"] == side else "second")

    run = reviewable_run(len(pairs), judge={"python": replayed})
    renewed = vote(run, "MT-Bench", ["apple" if pair["human"] == "baseline" else "pear" for pair in pairs])
    results = VoteResults(data_of(renewed))
    found = with_judge(results.by_case, results.judged)
    assert (found.with_ties.agreed, found.with_ties.cases) == (right, 200)
    assert (found.without_ties.agreed, found.without_ties.cases) == (right, consistent)
    assert sum(agreed_winner(*pair["judges"][name].values()) != "tie" for pair in pairs) == consistent
    assert gates_of(renewed)["judge_agreement"].status == status
