"""A sweep over a grid of the candidate's settings, from the command and from Python."""

import re
from collections import Counter
from pathlib import Path

import pytest
from support import case, completion, write_parameters

import evalkit
from evalkit.cli import main

CASES = [case(f"c{n}") for n in range(4)]


@pytest.mark.slow
def test_the_command_tries_each_prompt_with_each_model_against_the_candidate_as_written(
    project, server, capsys
):
    def asked(request):
        return request["body"]["model"], request["body"]["messages"][0]["content"].split()[0]

    server.reply = lambda request: completion("ok" if asked(request) == ("m2", "Long") else "no")
    Path("long.md").write_text("Long {{question}}")
    parameters = write_parameters(cases=CASES, candidate=server.side("m0", prompt="Old {{question}}"))
    grid = ["--model", "m1", "--model", "m2", "--prompt", "Short {{question}}", "--prompt-file", "long.md"]
    assert main(["sweep", parameters, *grid, "--sample", "3", "--out", "outputs/grid"]) == 0
    pairs = [("m0", "Old"), *((model, prompt) for model in ("m1", "m2") for prompt in ("Short", "Long"))]
    assert Counter(map(asked, server.requests)) == dict.fromkeys(pairs, 3)
    printed = capsys.readouterr().out.splitlines()
    assert re.match(r"m2, long.md +3 +100.0% +\+100.0 \(", printed[1]) and printed[-1].endswith(
        "outputs/grid/sweep.html"
    )
    assert not list(Path("outputs").rglob("verdict.json"))


@pytest.mark.slow
def test_a_nested_setting_keeps_its_neighbours_and_long_values_keep_apart(project):
    def answer(question, k, tone):
        return "ok" if (k, tone, question[-1]) == (2, "warm", "b") else "no"

    prompts = [f"{'Say this. ' * 9}{{{{question}}}} {end}" for end in "aba"]
    candidate = {"python": answer, "arguments": {"k": 0, "tone": "warm"}}
    table = evalkit.sweep(cases=CASES, candidate=candidate, grid={"arguments.k": [1, 2], "prompt": prompts})
    assert list(table["pass_rate"]) == [1, 0, 0, 0]
    assert table["candidate"][0].startswith("arguments.k=2, prompt 2 (")


@pytest.mark.slow
def test_a_candidate_that_never_answers_is_named_and_its_error_redacted(project, server, capsys):
    server.reply = lambda r: (
        (404, {"error": "Ask a@example.com"}, {}) if r["body"].get("seed") else completion()
    )
    parameters = write_parameters(cases=CASES, candidate=server.side("m"), redact={"patterns": ["email"]})
    assert main(["sweep", parameters, "--set", "sampling.seed=7"]) == 2
    printed = capsys.readouterr().out
    assert "Note on sampling.seed=7: candidate: http_404" in printed and "a@example.com" not in printed


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"modle": ["a"]}, "did you mean 'model'?"),
        ({"prompt": "{{question}}"}, "expected a list"),
        ({"model": ["a", "b"]}, "only an endpoint is sent its `model`"),
        ({"arguments.a": range(11), "arguments.b": range(10)}, "110 combinations"),
        ({"prompt_file": ["absent.md"]}, "cannot read absent.md"),
    ],
)
def test_a_faulty_grid_is_refused_before_any_call(project, grid, message):
    calls = []
    with pytest.raises(evalkit.InputError, match=re.escape(message)):
        evalkit.sweep(cases=CASES, candidate=lambda request: calls.append(request), grid=grid)
    assert calls == []
