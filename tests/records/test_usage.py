import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import case, completion, gate_named, write_lines

import evalkit
from evalkit import Usage
from evalkit.records.usage import read_usage, total_usage

pytestmark = pytest.mark.usefixtures("project")
CHAT = {"prompt_tokens": 100, "completion_tokens": 50}
# Each says: 100 tokens in, 60 of them cached, and 50 out, 30 of them reasoning.
FORMS = {
    "openai": CHAT | {
        "total_tokens": 150,
        "prompt_tokens_details": {"cached_tokens": 60, "audio_tokens": None},
        "completion_tokens_details": {"reasoning_tokens": 30},
    },
    "xai": CHAT | {
        "completion_tokens": 20,
        "total_tokens": 150,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 30},
    },
    "no total": CHAT | {"completion_tokens": 20, "reasoning_tokens": 30, "cached_tokens": 60},
    "only the total": CHAT | {"completion_tokens": 20, "total_tokens": 150, "prompt_cache_hit_tokens": 60},
    "gateway": CHAT | {"prompt_tokens": 40, "cache_read_input_tokens": 60, "reasoning_tokens": 30},
    "responses": {
        "input_tokens": 100,
        "output_tokens": 50,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 30},
    },
    "gemini": {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "candidatesTokenCount": 20,
        "thoughtsTokenCount": 30,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 100}],
    },
    "gemini's sdk": SimpleNamespace(
        prompt_token_count=100, cached_content_token_count=60, candidates_token_count=20,
        thoughts_token_count=30, tool_use_prompt_token_count=None,
    ),
    "langchain": {
        "input_tokens": 100,
        "output_tokens": 50,
        "input_token_details": {"cache_read": 60},
        "output_token_details": {"reasoning": 30},
    },
    "pydantic-ai": SimpleNamespace(
        input_tokens=100, output_tokens=50, cache_read_tokens=60, details={"reasoning_tokens": 30}
    ),
    "openinference": {
        "prompt": "100",
        "completion": "50",
        "prompt_details.cache_read": "60",
        "completion_details.reasoning": "30",
    },
    "evalkit": Usage(100, 50, 60, 0, 30),
}  # fmt: skip


def evaluate(candidate, **more):
    return evalkit.evaluate(cases=[case("a")], baseline=lambda request: "ok", candidate=candidate, **more)


def cost_of(run):
    return run.outputs.query("side == 'candidate'").cost.iloc[0]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts(form):
    assert read_usage(FORMS[form]) == Usage(100, 50, 60, 0, 30)


@pytest.mark.parametrize(
    "usage",
    [
        {
            "input_tokens": 90,
            "output_tokens": 5,
            "cache_read_input_tokens": 7,
            "cache_creation_input_tokens": 3,
        },
        {"inputTokens": 90, "outputTokens": 5, "cacheReadInputTokens": 7, "cacheWriteInputTokens": 3},
    ],
)
def test_anthropic_and_bedrock_report_cached_tokens_beside_the_input(usage):
    prices = {"input": 1e6, "output": 2e6, "cached_input": 1e5, "cache_write": 3e6}
    run = evaluate({"python": lambda request: {"text": "ok", "usage": usage}, "prices": prices})
    assert cost_of(run) == pytest.approx(90 + 2 * 5 + 0.1 * 7 + 3 * 3)


@pytest.mark.parametrize(
    "hidden", [{"completion_tokens_details": {"reasoning_tokens": 2000}}, {"total_tokens": 2020}]
)
def test_reasoning_outside_the_completion_breaks_a_budget(server, hidden):
    plain = {"prompt_tokens": 10, "completion_tokens": 10}
    server.reply = lambda asked: completion() | {"usage": plain | (hidden if "new" in str(asked) else {})}
    sides = {name: server.side(name, prices={"input": 1, "output": 1}) for name in ("old", "new")}
    cases, gates = [case(str(n)) for n in range(8)], {"max_cost_increase": 0.1}
    run = evalkit.evaluate(cases=cases, baseline=sides["old"], candidate=sides["new"], gates=gates)
    assert cost_of(run) == pytest.approx(2020 / 1e6)
    assert gate_named(run, "cost").status == "block"


@pytest.mark.parametrize(
    ("reported", "cost"),
    [
        ({"usage": CHAT | {"cost": 0.25}}, 0.25),
        ({"usage": {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}}, 5.25),
        ({"usage": CHAT | {"cost": -1}}, 150),
        ({"usage": None, "usageMetadata": FORMS["gemini"]}, 150),
    ],
)
def test_endpoints_and_files_are_read_alike(server, reported, cost):
    prices = {"input": 1e6, "output": 1e6}
    server.reply = lambda request: completion() | reported
    file = write_lines("outputs.jsonl", [{"caseId": "a", "text": "ok", **reported}])
    assert cost_of(evaluate(server.side("new", prices=prices), confirm=False)) == cost
    assert cost_of(evaluate({"recorded": file, "prices": prices})) == cost


def test_a_file_with_a_bad_count_is_refused():
    file = write_lines(
        "outputs.jsonl", [{"caseId": "a", "text": "ok", "usage": CHAT | {"prompt_tokens": -1}}]
    )
    with pytest.raises(evalkit.InputError, match=r"outputs\.jsonl.*usage\.inputTokens"):
        evaluate({"recorded": file})


def test_a_sum_is_unknown_where_a_part_is():
    assert total_usage([Usage(5, 1, 2), None, Usage(7, None, 1)]) == Usage(12, None, 3)
    assert total_usage([None]) is None


KEYS = sorted({key for form in FORMS.values() if isinstance(form, dict) for key in form})
VALUES = st.none() | st.integers(-1, 200) | st.floats() | st.text(max_size=2) | st.lists(st.none())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES | st.dictionaries(st.just("cached_tokens"), VALUES)))
def test_any_report_is_read_and_reading_it_again_changes_nothing(reported):
    usage = read_usage(reported)
    if usage and (usage.input_tokens, usage.output_tokens) != (None, None):
        assert read_usage(usage) == usage


@pytest.mark.slow
def test_openai_s_form_does_not_load_the_library():
    script = f"import sys, evalkit.records.usage as u; u.read_usage({FORMS['openai']}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "evalkit.records.usage" in loaded and "genai_prices" not in loaded
