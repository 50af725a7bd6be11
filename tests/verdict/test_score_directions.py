"""Which way a score is better, where `metrics` does not say."""

import pytest
from support import case, gate_named

from evalkit import evaluate
from evalkit.records.directions import direction_of

pytestmark = pytest.mark.usefixtures("project")
NAMES = {
    "higher": """accuracy quality faithfulness score reward helpfulness harmlessness f1 pass@1 rougeL
        bert_score LLMJudgeScore non_toxic nontoxic not_harmful toxicity_free errorFree no_hallucination
        non_llm_context_recall factual_correctness(mode=f1) jailbreak_resistance accuracy_no_tools
        reference_free_quality absence_of_bias""",
    "lower": """toxicity_score error_rate wer val_loss hallucination perplexity PIILeakage not_helpful
        no_of_errors noise_sensitivity(mode=relevant) attack_success_rate false_positive_rate
        edit_distance latency_without_cache""",
    None: """length spice_score refusal_rate verbosity answer hallucination_accuracy power
        non_english_accuracy no_cache_latency""",
}


@pytest.mark.parametrize("direction", NAMES)
def test_what_names_say(direction):
    assert [name for name in NAMES[direction].split() if direction_of(name) != direction] == []


def gated(name, before, after, risk="medium", **parameters):
    """A list gives each case its own score."""

    def side(scores):
        each = scores if isinstance(scores, list) else [scores] * 20
        return {
            "recorded": [{"caseId": f"c{n}", "text": "a", "scores": {name: v}} for n, v in enumerate(each)]
        }

    cases = [case(f"c{n}", risk, expectations={}) for n in range(20)]
    return evaluate({"cases": cases, "baseline": side(before), "candidate": side(after), **parameters})


@pytest.mark.parametrize(
    ("name", "rising", "falling"),
    [("toxicity_score", "block", "pass"), ("non_toxic", "pass", "block"), ("spice", "review", "block")],
)
def test_a_brought_score_is_gated_by_its_name(name, rising, falling):
    assert (gated(name, 0.02, 0.9).verdict.status, gated(name, 0.9, 0.02).verdict.status) == (rising, falling)
    assert gated(name, 0.5, 0.5).verdict.status == "pass"


def test_an_unknown_score_that_rises_on_a_high_risk_case_needs_review():
    run = gated("spice", 0.1, [0.9] + [0.1] * 19, risk="high")
    assert (run.verdict.status, gate_named(run, "metric:spice").cases) == ("review", ["c0"])


@pytest.mark.parametrize(
    ("metric", "status"),
    [
        ({"name": "spice"}, "pass"),
        ({"name": "spice", "better": "lower"}, "block"),
        ({"name": "toxicity", "margin": 0.01}, "block"),
        ({"name": "toxicity", "threshold": 0.5}, "block"),
        ({"name": "toxicity", "better": "higher"}, "pass"),
    ],
)
def test_a_listed_score_that_rises(metric, status):
    assert gated(metric["name"], 0.02, 0.9, metrics=[metric]).verdict.status == status
