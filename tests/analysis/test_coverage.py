import pytest
from support import case, data_of, recorded

import evalkit
from evalkit.analysis.coverage import coverage, near_duplicates
from evalkit.report import explore

ASKED = "Can I return an annual plan after I have added three more seats to it"


def run_of(folder, cases, baseline, candidate):
    sides = [
        recorded({c["id"]: x for c, x in zip(cases, side, strict=True)}) for side in (baseline, candidate)
    ]
    return evalkit.evaluate({"cases": cases, "baseline": sides[0], "candidate": sides[1]}, folder)


@pytest.fixture
def run(tmp_path):
    cases = [
        case("a", "high", ASKED, tags=["billing"], metadata={"language": "en"}),
        case("b", "high", f"{ASKED.upper()}, please?", tags=["billing"], metadata={"language": "de"}),
        case("c", "medium", "How do I export a board?", tags=["<b>x</b>"], group="export"),
        case("d", "medium", "How do I export a board", group="export"),
        case("e", "medium", "How do I delete my account?"),
    ]
    return run_of(tmp_path, cases, "PFPPP", "FFPPP")


def test_counts_what_each_slice_protects(run):
    table = coverage(run).set_index(["by", "slice"])[["cases", "protected", "regressed"]]
    assert list(table.loc["tag", "billing"]) == [2, 1, 1]
    assert list(table.loc["risk", "low"]) == [0, 0, 0]
    assert list(table.loc["metadata.language", "(none)"]) == [3, 3, 0]
    assert list(table.loc["check", "required fact"]) == [5, 4, 1]


def test_finds_near_duplicates_and_says_whether_they_are_grouped(run):
    sets = near_duplicates(run)
    assert list(zip(sets["case_ids"], sets["grouped"], strict=True)) == [
        (["a", "b"], False),
        (["c", "d"], True),
    ]


def test_a_shared_system_prompt_makes_no_duplicates(tmp_path):
    cases = [case(name, question=name) for name in ("first", "second")]
    for one in cases:
        one["input"]["messages"].insert(0, {"role": "system", "content": ASKED})
    assert near_duplicates(run_of(tmp_path, cases, "PP", "PP")).empty


def test_a_budget_curve_rises_to_the_pass_rate(tmp_path):
    def side(*answers):
        rows = [{"caseId": str(n), "text": text, "latencyMs": ms} for n, (text, ms) in enumerate(answers)]
        return {"recorded": rows}

    sides = {"baseline": side(("ok", 20), ("ok", 40)), "candidate": side(("ok", 10), ("wrong", 10))}
    run = evalkit.evaluate({"cases": [case("0"), case("1")], **sides}, tmp_path)
    baseline, candidate = explore.quality_within_budget(data_of(run)).data
    assert (baseline.x, baseline.y, candidate.y) == ((10, 20, 40), (0, 0.5, 1), (0.5, 0.5, 0.5))
