"""What reviewers are given, and what they are not."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from review_runs import GIVEAWAYS, reviewable_run, vote
from support import REPOSITORY, case, command, data_of

import evalkit
from evalkit.review import BlindReview

NOTEBOOK = REPOSITORY / "notebooks/review.ipynb"


def written(run):
    """The text of the page and of both kinds of sheet."""
    review = BlindReview(run)
    review.write_page("page.html"), review.write_sheet("sheet.csv"), review.write_sheet("sheet.xlsx")
    with zipfile.ZipFile("sheet.xlsx") as book:
        parts = "".join(book.read(name).decode() for name in book.namelist())
    return [Path("page.html").read_text(), Path("sheet.csv").read_text(), parts]


def test_pages_and_sheets_hold_nothing_that_tells_the_sides_apart(project):
    run = reviewable_run()
    vote(run, "earlier-reviewer", ["pear"] * 4)
    manifest, result = run.manifest, data_of(run).case_results[0]
    keys = [manifest.run_id, manifest.baseline.hash, result.candidate_output_hash, run.votes[0].pair]
    for text in written(run):
        assert "ok, pear 3" in text and "A passage on apples" in text
        found = (re.search(rf"\b{word}", text, re.IGNORECASE) for word in (*GIVEAWAYS, *keys, "earlier-rev"))
        assert not any(found)


def test_sides_and_order_are_drawn_for_each_run_and_travel_with_its_folder(project):
    def layout(run):
        return [item.answers[0] for item in BlindReview(run, size=200).items()]

    run, other = reviewable_run(200), reviewable_run(200, out="outputs/again")
    assert 60 < sum("pear" in text for text in layout(run)) < 140
    assert 60 < len(set(layout(run)) & set(layout(other))) < 140
    assert sum(a == b for a, b in zip(layout(run), layout(other), strict=True)) < 20
    assert layout(shutil.copytree(run.path, project / "copy")) == layout(run)


def test_the_most_different_are_chosen_and_equal_answers_never(project):
    new = ["ok, it is thirty days", "ok, it is thirty weeks", "ok? Write to the help desk", "ok. No refunds"]
    run = reviewable_run(old=["ok, it is thirty days"] * 4, new=new)
    for size, questions in ((2, "23"), (9, "123")):
        assert sorted(item.question[0][1][-1] for item in BlindReview(run, size).items()) == list(questions)


def test_passages_are_pooled_and_tied_to_an_answer_only_by_its_own_citations(project):
    passages = [{"id": name, "text": f"On {name}"} for name in ("fees", "terms", "plans")]
    old = {"caseId": "a", "text": "ok [2]", "contexts": passages[:2]}
    new = {
        "caseId": "a",
        "text": "ok [plans, fees, lost] on plans",
        "contexts": passages[::-1],
        "toolCalls": ["search"],
    }
    cases = [case("a", expectations={"requiredFacts": ["ok"], "reference": "See fees"})]
    run = evalkit.evaluate(
        {"cases": cases, "baseline": {"recorded": [old]}, "candidate": {"recorded": [new]}}
    )
    [item] = BlindReview(run).items()
    letter = "AB"[item.answers.index("ok [2]")]
    assert "[calls search]\nok [P2, fees, lost] on plans" in item.answers
    assert item.reference == "See fees"
    numbered = f"P3, which {letter} cites as [2]"
    assert item.passages == [("P1", "On fees"), ("P2", "On plans"), (numbered, "On terms")]


def test_what_leaves_the_machine_is_redacted_and_its_votes_still_count(project):
    old = ["ok apple, ask a@example.org", "ok a@example.org"]
    new = ["ok pear", "ok b@example.org"]
    run = reviewable_run(old=old, new=new, redact={"patterns": ["email", "secret-id-0"]})
    assert not any("example.org" in text for text in written(run))
    assert "Left out 1 case" in command("review", run.path, "--page", "again.html").stdout
    Path("sheet.csv").write_text(
        Path("sheet.csv").read_text().replace('"","",""', '"equal","c@example.org",""')
    )
    BlindReview(run.published(), reviewer="one").import_answers("sheet.csv")
    vote(run, "two", ["pear"])
    shown = str(BlindReview(run, unblind=True).disagreements())
    assert "one: equal; two: candidate" in shown
    assert "example.org" not in shown and "secret-id-0" not in shown
    with pytest.raises(evalkit.InputError, match="redaction hides all"):
        BlindReview(reviewable_run(out="outputs/private", redact="everything")).write_page("none.html")


def test_results_wait_until_the_reviewer_is_done_and_then_end_the_voting(project):
    run = reviewable_run(2)
    review = BlindReview(run, reviewer="one")
    vote(run, "two", ["pear", "pear"])
    for item in review.items():
        for block in (review.preference(), review.agreement(), review.disagreements()):
            assert str(block).startswith("Hidden")
        review.vote(item.id, "equal", "one")
    assert "Prefer the candidate" in str(review.preference())
    with pytest.raises(evalkit.InputError, match="would not be blind"):
        review.vote(item.id, "A", "one")


def executed(*parameters):
    done = command(NOTEBOOK, "out.ipynb", *parameters, program="papermill")
    assert done.returncode == 0, done.stderr
    notebook = json.loads(Path("out.ipynb").read_text())
    outputs = [out.get("data", {}) for cell in notebook["cells"] for out in cell.get("outputs", ())]
    return "\n".join("".join(data.get("text/plain", "")) for data in outputs), json.dumps(notebook)


@pytest.mark.slow
def test_the_notebook_runs_on_the_demo_and_invents_no_votes(project):
    shown, _ = executed()
    assert "holds the 30 that differ most" in shown
    assert shown.count("Nobody has voted") == 4
    assert not list(project.glob("outputs/*/votes.jsonl"))


@pytest.mark.slow
def test_the_saved_notebook_shows_no_side_unless_asked(project):
    run = reviewable_run()
    vote(run, "one", ["pear"] * 4), vote(run, "two", ["apple"])
    shown, whole = executed("-p", "reviewer", "two", "-p", "unblind", "false")
    assert shown.count("Hidden") == 3
    assert not any(word in whole for word in ("ok, pear", "stable-v1", "secret-id"))
    assert "ok, pear 0" in executed("-p", "unblind", "true")[0]
    misspelt = command(NOTEBOOK, "out.ipynb", "-p", "reviwer", "two", program="papermill")
    assert "did you mean 'reviewer'" in misspelt.stderr


def test_the_run_remembers_who_has_seen_the_sides(project):
    run = reviewable_run(2)
    vote(run, "one", ["pear", "pear"])
    assert "Prefer the candidate" in command("review", run.path, "--by", "One").stdout
    with pytest.raises(evalkit.InputError, match="would not be blind"):
        vote(run, "one", ["pear", "apple"])
    # Votes from before can be imported again, and others can still vote.
    vote(run, "one", ["pear", "pear"])
    assert len(vote(run, "two", ["apple"]).votes) == 3


def test_sides_that_were_shown_without_a_name_count_against_the_next_voter_there(project):
    run = reviewable_run(2)
    vote(run, "one", ["pear"])
    BlindReview(run, unblind=True).preference()
    for _ in range(2):
        review = BlindReview(run)
        with pytest.raises(evalkit.InputError, match="would not be blind"):
            review.vote(review.items()[0].id, "A", "two")
