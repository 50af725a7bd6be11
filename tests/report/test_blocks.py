import pytest
from support import case, data_of, recorded

import evalkit
from evalkit.records.results import Verdict
from evalkit.report import blocks, labels

BLOCKS = [getattr(blocks, name) for name in blocks.__all__ if name != "verdict_banner"]


def compare(baseline, candidate, risk="high", revisions=({}, {})):
    return evalkit.evaluate(
        {
            "cases": [case(case_id, risk) for case_id in baseline],
            "baseline": recorded(baseline) | {"name": "old", "revisions": revisions[0]},
            "candidate": recorded(candidate) | {"name": "new", "revisions": revisions[1]},
        }
    )


def test_the_banner_gives_the_verdict_then_its_reasons_then_the_figures(project):
    html = blocks.verdict(data_of(compare({"a": "P", "b": "P"}, {"a": "F", "b": "P"}))).content
    wanted = ["BLOCK", "old", "new", "1 of 2 high-risk", "Show 1 case", "100.0% → 50.0%", "-50.0 points ("]
    places = [html.index(words) for words in wanted]
    assert places == sorted(places)


def test_a_pass_that_rests_on_a_waiver_says_so(project):
    run = compare({"a": "P", "b": "P"}, {"a": "F", "b": "P"})
    run.decide({"gate": "high_risk_regressions", "decision": "accepted", "by": "A reviewer", "note": "Known"})
    assert "People have waived 1 gate" in blocks.verdict(data_of(run)).content
    assert "waived  High-risk cases high_risk_regressions" in blocks.gates(data_of(run)).text
    assert "Ship the candidate" in blocks.next_action(data_of(run)).text


def test_input_errors_keep_their_lines_without_a_run():
    banner = blocks.verdict_banner(Verdict.invalid("input", "cases:1: <bad>\ncases:2: worse"))
    assert "cases:1: &lt;bad&gt;\ncases:2: worse" in banner.html


def test_a_changed_prompt_is_shown_line_by_line(project):
    prompts = {"prompt": "Be kind.\n-- Be brief.\n"}, {"prompt": "Be kind.\nBe thorough.\n"}
    text = blocks.what_differs(data_of(compare({"a": "P"}, {"a": "P"}, revisions=prompts))).text
    assert "1 line added, 1 removed" in text
    assert " Be kind.\n--- Be brief.\n+Be thorough." in text


def test_a_text_too_long_to_keep_is_not_shown_as_deleted(project):
    prompts = {"prompt": "Be kind.\nBe brief.\n"}, {"prompt": "Be kind.\n" * 5000}
    assert (
        "removed" not in blocks.what_differs(data_of(compare({"a": "P"}, {"a": "P"}, revisions=prompts))).text
    )


def test_it_is_said_when_nothing_differs_and_no_cause_was_found(project):
    run = compare({"a": "P"}, {"a": "P"})
    assert labels.NOTHING_KNOWN_DIFFERS.replace("`", "") in blocks.what_differs(data_of(run)).text
    assert blocks.causes(data_of(run)).text.startswith("No cause was found")


def test_provenance_counts_errors_for_each_side(project):
    run = compare({"a": "P", "b": "P"}, {"a": "E", "b": "P"})
    assert "Outputs that are errors  0  1" in blocks.provenance(data_of(run)).text


def test_a_pass_rate_says_that_it_leaves_out_errors(project):
    run = compare({"a": "P", "b": "P"}, {"a": "E", "b": "F"})
    assert "leaves out the cases that could not be compared" in blocks.verdict(data_of(run)).content


@pytest.mark.parametrize("finished", [True, False])
def test_no_block_advises_shipping_a_run_that_compared_nothing(project, finished):
    run = compare({"a": "P"}, {"a": "E"})
    if not finished:
        data_of(run).folder.withdraw_verdict()
        run = evalkit.load_run(run.path)
    texts = [block(data_of(run)).text for block in BLOCKS]
    silent = {block for block, text in zip(BLOCKS, texts, strict=True) if not text}
    assert silent - {blocks.worst_case} == {blocks.failure_origins, blocks.judge_record, blocks.planned_tests}
    assert "None" not in " ".join(texts)
    assert blocks.next_action(data_of(run)).text.startswith("Do not ship")
