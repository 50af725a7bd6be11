"""Traffic that is not evidence about the release's candidate passes no stage."""

import shutil
import time

import pytest
from canary_support import Vllm
from support import completion, gate_named, write_lines
from traffic import log, sides

import evalkit

pytestmark = pytest.mark.usefixtures("project")
OLD, NEW = "gpt-4o-2024-05-13", "gpt-4o-2024-08-06"
STAGES = pytest.mark.parametrize("stage", [evalkit.shadow, evalkit.canary])


def gate(old=OLD, new=NEW):
    def side(model):
        return {"recorded": [{"caseId": "a", "text": "ok", "pass": True, "model": model}]}

    run = evalkit.evaluate(
        {"cases": [{"id": "a", "input": "Hello"}], "baseline": side(old), "candidate": side(new)}, "release"
    )
    assert run.verdict.status == "pass"


def traffic(model, days_ago=0, changes=None):
    start = time.time() - days_ago * 86_400
    return [
        r | {"time": start, "latencyMs": 100 + n % 20} for n, r in enumerate(log(200, changes, model=model))
    ]


def finding(stage, production, candidate, **more):
    run = stage(sides(production, candidate, release="release", shadow={"sample": 3}, **more))
    found = gate_named(run, "same_candidate")
    if stage is evalkit.shadow:
        assert run.verdict.status == found.status
    return "" if found.status == "pass" else found.detail


@STAGES
@pytest.mark.parametrize(
    ("old", "new", "days_ago", "said"),
    [
        (OLD, "llama-3", 400, "400 days before the release"),
        (None, None, 30, "30 days before the release"),
        (OLD, "llama-3", 0, "another model than"),
        (OLD, "gpt-4o-mini", 0, "another model than"),
        (OLD, "gpt-4o-2024-11-20", 0, "another model than"),
        (NEW, OLD, 0, "100% of the candidate's answers are from the release's baseline model"),
        (OLD, OLD, 0, "from the release's baseline model"),
        (NEW, NEW, 0, "from the release's candidate model"),
    ],
)
def test_other_traffic_needs_review(stage, old, new, days_ago, said):
    gate()
    assert said in finding(stage, traffic(old, days_ago), traffic(new, days_ago))


@STAGES
@pytest.mark.parametrize(
    ("old", "new", "days_ago"),
    [(OLD, NEW, 2), (None, None, 0), ("gpt-4o", "gpt-4o", 0), (OLD, f"openai/{NEW.upper()}", 0)],
)
def test_the_candidates_own_traffic_passes(stage, old, new, days_ago):
    gate()
    assert finding(stage, traffic(old, days_ago), traffic(new, days_ago)) == ""


def test_a_model_that_the_release_keeps_a_fallback_and_an_alias_pass():
    gate(new=OLD)
    assert finding(evalkit.shadow, traffic(OLD), traffic(OLD, changes={3: {"model": "spare"}})) == ""
    assert "served_as" in finding(evalkit.shadow, traffic("chat"), traffic("chat"))
    assert finding(evalkit.shadow, traffic("chat"), traffic("chat"), served_as="chat") == ""


@STAGES
def test_a_copied_log_and_swapped_files_need_review(stage):
    gate()
    shutil.copy(write_lines("a.jsonl", traffic(None)), "b.jsonl")
    assert "copies" in finding(stage, "a.jsonl", "b.jsonl")
    files = write_lines("shadow.jsonl", traffic(None)), write_lines("production.jsonl", traffic(None))
    assert "swapped" in finding(stage, *files)
    assert finding(stage, *reversed(files)) == ""
    with pytest.raises(evalkit.InputError, match=r"both read b\.jsonl"):
        stage(sides("?.jsonl", "b.jsonl"))


def test_a_replay_to_another_model_needs_review(server):
    gate()
    server.reply = lambda _: (200, completion("fine") | {"model": OLD}, {})
    parameters = sides(traffic(OLD), None, release="release", shadow={"sample": 3})
    run = evalkit.shadow(parameters | {"candidate": server.side(OLD)})
    assert gate_named(run, "same_candidate").status == "review"


@pytest.mark.parametrize(("gated", "status"), [("m", "pass"), ("m2", "review")])
def test_a_canarys_servers_must_serve_the_gated_model(gated, status):
    gate(old="m", new=gated)
    with Vllm() as old, Vllm() as new:
        source = {"scrapes": {"baseline": old.metrics, "candidate": new.metrics}}
        for _ in range(2):
            run = evalkit.canary({"canary": source, "release": "release"}, "out")
            old.serve(9000)
            new.serve(9000)
    assert run.verdict.status == status
