"""What a pull request may do to the judge and to redaction under --gates-from."""

from pathlib import Path

import pytest
from support import case, commit_all, data_of, gate_named, write_parameters

import evalkit

pytestmark = pytest.mark.usefixtures("project")
JUDGE = """
def fair(request):
    better = "first" if "kind" in str(request.vars["material"]["first"]) else "second"
    found = {"reason": "Tone", "violated_by_first": [], "violated_by_second": []}
    return found | {"winner": better, "serious": True}
def lenient(request): return fair(request) | {"winner": "tie"}
"""
CASES = [case("a", "high", tags=["private"], question="About my rash")]


def side(text):
    return {"recorded": [{"caseId": "a", "text": text}]}


def on_main(**settings):
    Path("own_judge.py").write_text(JUDGE)
    settings = {"cases": CASES, "baseline": side("ok, kind"), "candidate": side("ok, rude"), **settings}
    write_parameters(**settings)
    commit_all()
    return lambda **changes: evalkit.evaluate(write_parameters(**settings | changes), gates_from="main")


@pytest.mark.parametrize(
    ("changes", "named", "winner"),
    [
        ({"judge": None}, "`judge` was removed", "baseline"),
        ({"pairwise": False}, "fewer pairs", "baseline"),
        ({"judge": {"python": "own_judge:lenient"}}, "`judge` is set up differently", "tie"),
    ],
)
def test_the_judge_cannot_be_dropped_or_swapped_unnoticed(changes, named, winner):
    run = on_main(judge={"python": "own_judge:fair"})(**changes)
    assert run.verdict.status != "pass" and named in gate_named(run, "cases_kept").detail
    assert run.results.judge_winner[0] == winner


def test_nor_can_its_code_be_edited():
    pull_request = on_main(judge={"python": "own_judge:fair"})
    assert (
        gate_named(pull_request(judge={"python": "own_judge:fair", "timeout": 9}), "cases_kept").status
        == "pass"
    )
    Path("own_judge.py").write_text(JUDGE.replace('"serious": True', '"serious": False'))
    assert "`judge` changed in own_judge" in gate_named(pull_request(), "cases_kept").detail


def test_rulings_count_once_they_are_on_the_trusted_revision():
    pull_request = on_main(judge={"python": "own_judge:fair"})
    pull_request().decide({"case_id": "a", "decision": "accepted", "by": "Someone", "note": "Fine"})
    assert pull_request().verdict.status != "pass"
    commit_all()
    assert pull_request().verdict.status == "pass"


@pytest.mark.parametrize("changes", [{"redact": None}, {"redact": None, "cases": [CASES[0] | {"tags": []}]}])
def test_redaction_stays_on(changes):
    run = on_main(redact={"cases": ["private"]})(**changes)
    assert "redact hides less" in gate_named(run, "cases_kept").detail
    assert "rash" not in str(data_of(run.published()).evidence)


def test_a_scored_case_cannot_get_an_easier_reference():
    def scored(reference):
        return [case("a", expectations={"requiredFacts": ["ok"], "reference": reference})]

    run = on_main(cases=scored("ok, kind"), metrics=["rouge_l"])(cases=scored("ok, rude"))
    assert "a is scored against another reference" in gate_named(run, "cases_kept").detail


def test_the_candidate_cannot_be_pointed_at_the_other_side_of_a_stored_run():
    source = {"cases": CASES, "baseline": side("ok"), "candidate": side("no")}
    stored = {"recorded": str(evalkit.evaluate(source, "stored").path)}
    pull_request = on_main(candidate=stored | {"side": "candidate"})
    assert pull_request().verdict.status != "pass"
    assert pull_request(candidate=stored | {"side": "baseline"}).verdict.status == "review"


def test_a_committed_noise_run_cannot_be_swapped_unnoticed():
    def measure(repeats):
        source = {"cases": CASES, "baseline": lambda request: "ok"}
        evalkit.measure_noise(source, "noise", repeats=repeats, reuse=True)

    measure(2)
    pull_request = on_main(noise="noise")
    assert pull_request().verdict.status == "pass"
    measure(3)
    assert "the noise run in noise changed" in gate_named(pull_request(), "cases_kept").detail
