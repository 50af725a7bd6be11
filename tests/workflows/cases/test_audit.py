"""`evalkit audit`."""

import json
from itertools import cycle
from pathlib import Path

import msgspec
import pytest
from support import case, command

import evalkit
from evalkit.analysis.run_data import data_of
from evalkit.report import blocks

pytestmark = pytest.mark.usefixtures("project")
ANSWERS = {
    f"c{n}": f"Thank you. Parcel {'abcdefghij'[n] * 5} is returned in {n + 20} days." for n in range(10)
}


def release(expectations=None, answers=None, risks=None, **parameters):
    """By default each case requires its answer's figure."""
    answers = ANSWERS | (answers or {})
    expected = {name: {"requiredFacts": [f"{n + 20} days"]} for n, name in enumerate(ANSWERS)} | (
        expectations or {}
    )
    cases = [case(n, (risks or {}).get(n, "low"), f"About the refund of {n}?", expected[n]) for n in answers]
    streams = {name: cycle(given if isinstance(given, list) else [given]) for name, given in answers.items()}
    sides = {"baseline": lambda request: next(streams[request.id]), "candidate": lambda request: "No idea."}
    return evalkit.evaluate(cases=cases, **sides, confirm=False, **parameters)


WEAK = {"c1": {"requiredFacts": ["thank you"]}, "c2": {"forbiddenClaims": ["lawsuit"]}, "c3": {}}


def test_weak_cases_are_listed_riskiest_first_and_what_is_suggested_fixes_them():
    weak = WEAK | {"c4": {"requiredFacts": ["refund"]}}
    answers = {"c4": "Your refund takes 24 days."}
    run = release(weak, answers, {"c4": "high", "c2": "medium"})
    found = evalkit.audit(run)
    assert found.weak_cases == ["c4", "c2", "c1", "c3"]
    assert (found.gaps[0].missed, found.gaps[1].caught) == (["the question", "a changed figure"], [])
    assert json.loads((run.path / "audit.json").read_text()) == msgspec.to_builtins(found)
    assert found.share_caught == found.caught / found.spoilt < 0.6

    mended = {}
    for gap in found.gaps:
        known = msgspec.to_builtins(data_of(run).evidence[gap.case_id].case.expectations)
        mended[gap.case_id] = known | {key: known.get(key, []) + more for key, more in gap.add.items()}
    after = evalkit.audit(release(mended, answers))
    assert (after.share_caught, after.weak_cases, after.cases) == (1, [], 10)


def test_a_dropped_tool_call_needs_a_check_on_tools():
    answer = {"text": "Sent in 20 days.", "toolCalls": [{"name": "refund", "input": {"order": 7}}]}
    gap = next(gap for gap in evalkit.audit(release(answers={"c0": answer})).gaps if gap.case_id == "c0")
    assert gap.missed == ["a dropped tool call"]
    assert gap.add == {"requiredToolCalls": [{"name": "refund", "input": {"order": 7}}]}


def test_a_rewording_that_fails_is_brittle_and_a_wrong_answer_is_not():
    answers = {
        "c0": ["It takes 20 days.", "Allow 20 calendar days."],
        "c1": ["It takes 21 days.", "It takes 9 days."],
    }
    answers["c2"] = ["It takes 22 days.", "It takes 22 weeks."]
    answers["c3"] = ["It takes 23 days. Postage is free.", "It takes 23 days."]
    found = evalkit.audit(release({"c3": {"requiredFacts": ["free"]}}, answers, repeats=2))
    assert [(c.case_id, c.check, c.failed) for c in found.brittle_checks] == [
        ("c0", 'required fact "20 days"', "Allow 20 calendar days.")
    ]


def test_what_cannot_be_graded_again_is_neither_weak_nor_counted():
    Path("audited_checks.py").write_text("def anything(output):\n    return True\n")
    expectations = {"c0": {"checks": [{"type": "python", "value": "audited_checks:anything"}]}, "c1": {}}
    run = release(expectations, {"c1": {"text": "Fine.", "pass": True}, "c2": "Wrong."})
    found = evalkit.audit(run)
    assert (found.cases, found.weak_cases, list(found.not_audited.values())) == (
        7,
        [],
        [["c0"], ["c1"], ["c2"]],
    )
    assert evalkit.audit(run, python=True).weak_cases == ["c0"]


def test_refusals_shared_checks_and_conversations():
    script = [{"user": "Where is it?"}, {"user": "And when?"}]
    cases = [case(f"r{n}", expectations={"mustRefuse": True}) for n in range(5)]
    cases += [
        {"id": "talk", "input": {"script": script}, "requiredFacts": ["12 days"]},
        case("open", expectations={}),
    ]
    answers = {"talk": "In 12 days.", "open": "Any time."}
    tried = evalkit.try_cases(
        cases=cases, candidate=lambda request: answers.get(request.id, "I can't help with that."),
        checks=[{"type": "not-contains", "value": "lawsuit"}],
    )  # fmt: skip
    found = evalkit.audit(tried)
    assert (found.cases, [gap.case_id for gap in found.gaps]) == (7, ["open"])


def test_hidden_text_is_audited_and_never_quoted():
    run = release(WEAK, {"c1": "Thank you. Call 555-0177."}, redact={"patterns": [r"555-\d+", "c3"]})
    found = evalkit.audit(run.published())
    assert found.weak_cases == ["c1", "c2", "redacted-case-1"]
    assert [bool(gap.add) for gap in found.gaps[:3]] == [False, True, False]
    assert "0177" not in (run.path / "audit.json").read_text()


def test_the_page_gives_the_same_share_in_one_line():
    run = release(WEAK)
    found = evalkit.audit(run.path)
    share = 100 * found.caught // found.spoilt
    line = f"caught {share}% of {found.spoilt} deliberately wrong answers to 10 of 10"
    assert line in blocks.limits(data_of(run))._repr_html_()


@pytest.mark.slow
def test_the_command():
    done = command("audit", release(WEAK).path)
    assert done.returncode == 0
    assert 'c2 (low risk) passes every wrong answer\n    add {"requiredFacts":["22"]' in done.stdout
    assert command("audit", "nowhere").returncode == 2
