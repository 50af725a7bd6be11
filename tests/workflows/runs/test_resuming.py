import json
import os
import shutil
import signal
import subprocess
import threading
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from support import (
    BIN,
    case,
    command,
    completion,
    data_of,
    gate_named,
    recorded,
    verdict_in,
    write_lines,
    write_parameters,
)

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(name) for name in "abc"]


def ok(request):
    return "ok"


def released(request):
    return "ok"


def evaluate(candidate=ok, reuse=False, **parameters):
    return evalkit.evaluate(
        {"cases": CASES, "baseline": released, "candidate": candidate} | parameters, "run", reuse=reuse
    )


def refusal(*arguments, **parameters):
    before = {path.name: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(evalkit.InputError) as raised:
        evaluate(*arguments, **parameters)
    assert {path.name: path.read_bytes() for path in Path("run").iterdir()} == before
    return str(raised.value)


def test_resuming_retries_failed_calls_only_and_keeps_latencies():
    calls = Counter()

    def answer(request):
        calls[request.id] += 1
        return {"error": "down"} if request.id == "b" and calls["b"] == 1 else "ok"

    first = evaluate(answer)
    second = evaluate(answer)
    assert (first.verdict.status, second.verdict.status) == ("invalid", "pass")
    assert calls == {"a": 1, "b": 2, "c": 1}
    assert second.verdict.calls["candidate"] == 4
    assert first.outputs.latency_ms[:3].tolist() == second.outputs.latency_ms[:3].tolist()
    assert second.manifest.run_id == first.manifest.run_id
    assert "Reused 3 baseline outputs and 2 candidate outputs" in Path("run/summary.md").read_text()


def test_a_finished_folder_needs_reuse_unless_both_sides_are_recorded():
    evaluate()
    assert "--reuse" in refusal()
    assert evaluate(reuse=True).verdict.calls["candidate"] == 3
    shutil.rmtree("run")
    side = recorded(dict.fromkeys("abc", "P"))
    assert [evaluate(side, baseline=side).verdict.status for _ in range(2)] == ["pass", "pass"]
    assert "recorded" in refusal(recorded(dict.fromkeys("abc", "F")), baseline=side)


def test_other_inputs_or_settings_are_refused_by_name(server):
    cold, warm = (server.side("m", sampling={"temperature": value}) for value in (0, 0.7))
    evaluate(cold)
    assert "sampling: temperature=0 → temperature=0.7" in refusal(warm, reuse=True)
    assert "another input for b" in refusal(
        cold, reuse=True, cases=[CASES[0], case("b", question="?"), CASES[2]]
    )
    assert "new cases d; cases now missing c" in refusal(cold, reuse=True, cases=[*CASES[:2], case("d")])
    assert evaluate(cold | {"timeout": 5, "name": "renamed"}, reuse=True).verdict.status == "pass"


NOTEBOOK_CELL = """
import dataclasses, string, types
STATE = {"tone": "kind", "calls": 0}
SETTINGS = types.SimpleNamespace(llm={"model": "a"})
SAY = "{}".format
PROMPT = "ok"
TEMPLATE = string.Template("$a")
CACHE, LOG = {}, []
def helper(): return PROMPT
@dataclasses.dataclass
class Bot:
    tone: str = "warm"
    calls: int = 0
    def retune(self, tone): self.tone = tone
    def __call__(self, request):
        self.calls += 1
        return self.tone
bot = Bot()
def answer(request, suffix="", style=None, seen=[]):
    STATE["calls"] += 1
    seen.append(SAY(SETTINGS.llm))
    CACHE[request.id] = 1
    LOG.append(request.id)
    return helper() + " " + bot(request) + TEMPLATE.safe_substitute() + suffix
"""


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("PROMPT = 'ok!'", "the value of PROMPT"),
        ("def helper(): return PROMPT * 2", "function helper"),
        ("bot.retune('cold')", "the value of bot.tone"),
        ("TEMPLATE = string.Template('$b')", "the value of TEMPLATE.template"),
        ("STATE['tone'] = 'curt'", "the value of STATE"),
        ("SETTINGS.llm['model'] = 'b'", "the value of SETTINGS.llm"),
        ("SAY = '{}!'.format", "the value of SAY"),
        ("bound = {'suffix': '!'}", 'suffix="!"'),
        ("bound = {'style': ['terse']}", "the value of style"),
    ],
)
def test_a_functions_identity_covers_what_it_refers_to_but_not_its_state(edit, named):
    namespace = {"__name__": "__main__", "bound": {}}
    exec(NOTEBOOK_CELL, namespace)
    evaluate(namespace["answer"])
    namespace["LOG"].append("from another run")
    assert evaluate(namespace["answer"], reuse=True).verdict.status == "pass"
    exec(edit, namespace)
    assert named in refusal(partial(namespace["answer"], **namespace["bound"]), reuse=True)


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(
    ("file", "named"), [("deep.py", "module deep"), ("prompt.txt", "the value of PROMPT")]
)
def test_an_edited_helper_or_prompt_is_refused(isolate, file, named):
    Path("app.py").write_text(
        "PROMPT = open('prompt.txt').read()\ndef answer(r):\n    import lazy\n    return PROMPT"
    )
    Path("lazy.py").write_text("import deep")
    Path("deep.py").write_text("# ok")
    Path("prompt.txt").write_text("# ok")
    side = {"python": "app:answer", "isolate": isolate}
    write_parameters("p.yaml", cases=CASES[:1], baseline=recorded({"a": "P"}), candidate=side)
    assert command("capture", "p.yaml", "--out", "run").returncode == 0
    Path(file).write_text("# ok, edited")
    done = command("gate", "p.yaml", "--out", "run")
    assert done.returncode == 2
    assert named in done.stderr


def test_a_corrected_expectation_regrades_both_sides_and_keeps_the_earlier_grades():
    def answer(request):
        return "fine" if request.id == "a" else "ok"

    strict = [case("a", "high"), *CASES[1:]]
    lenient = [
        case("a", "high", expectations={"checks": [{"type": "contains-any", "value": "ok, fine"}]}),
        *CASES[1:],
    ]
    assert evaluate(answer, cases=strict, confirm=False).verdict.status == "block"
    earlier = Path("run/grades.jsonl").read_text()
    run = evaluate(answer, cases=lenient, confirm=False, reuse=True)
    assert (run.verdict.status, run.verdict.calls["candidate"]) == ("review", 3)
    assert [gate.name for gate in run.verdict.reasons] == ["gates_frozen"]
    assert "1 case got other expectations (a)" in " ".join(run.verdict.notes)
    assert len(Path("run/grades.jsonl").read_text().removeprefix(earlier).splitlines()) == 2
    assert evaluate(answer, cases=strict, confirm=False, reuse=True).verdict.status == "block"
    assert evalkit.load_run("run").outputs.passed.tolist()[:2] == [True, False]


@pytest.mark.parametrize(
    ("loosened", "named"),
    [
        ({"gates": {"medium_risk_regressions": 3}}, "medium_risk_regressions went from 2 to 3"),
        ({"rerun_budget": 0, "gates": {"medium_risk_regressions": 3}}, "rerun_budget went from 300 to 0"),
        ({"cases": [case("a", "low"), *CASES[1:]]}, "a went from medium risk to low"),
    ],
)
def test_gates_loosened_after_capture_give_at_best_review(loosened, named):
    assert evaluate(lambda request: "no").verdict.status == "block"
    for _ in range(2):
        run = evaluate(lambda request: "no", reuse=True, **loosened)
        assert run.verdict.status == "review"
        assert named in gate_named(run, "gates_frozen").detail


def test_prices_can_be_added_to_a_stored_run(server):
    gates = {"max_cost_per_case": 1}
    assert gate_named(evaluate(server.side("m"), gates=gates), "cost").status == "review"
    priced = server.side("m", prices={"input": 1, "output": 1})
    assert evaluate(priced, gates=gates, reuse=True).verdict.status == "pass"


def test_the_stages_share_one_folder_and_only_capture_calls(server, monkeypatch):
    monkeypatch.setenv("SIDE_KEY", "x")
    side = server.side("m", api_key_env="SIDE_KEY")
    write_parameters(
        "p.yaml", cases=write_lines("cases.jsonl", CASES), baseline=side, candidate=side | {"model": "m2"}
    )
    assert command("score", "p.yaml", "--out", "run").returncode == 2
    assert command("capture", "p.yaml", "--out", "run").returncode == 0
    assert not Path("run/verdict.json").exists()
    assert evalkit.load_run("run").verdict.status == "invalid"
    assert "Graded 6 outputs" in command("score", "p.yaml", "--out", "run", env={"SIDE_KEY": ""}).stdout
    assert command("gate", "p.yaml", "--out", "run").returncode == 0
    assert len(server.requests) == 6

    write_lines("cases.jsonl", [*CASES[:2], case("c", expectations={"requiredFacts": ["OK"]})])
    assert "Graded 2 outputs" in command("score", "p.yaml", "--out", "run").stdout
    assert not Path("run/verdict.json").exists()
    assert not Path("run/summary.md").exists()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_pays_again_only_for_calls_in_flight(server, stop):
    stuck, release = threading.Semaphore(0), threading.Event()

    def reply(request):
        if len(server.requests) > 30 and not release.is_set():
            stuck.release()
            release.wait(60)
        return completion()

    server.reply = reply
    cases = write_lines("cases.jsonl", [case(str(n)) for n in range(40)])
    write_parameters(
        "p.yaml", cases=cases, baseline=server.side("a"), candidate=server.side("b"), concurrency=4
    )
    arguments = ["gate", "p.yaml", "--out", "run"]
    with subprocess.Popen([BIN / "evalkit", *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert all(stuck.acquire(timeout=60) for _ in range(4))
        assert "in use by another" in command(*arguments).stderr
        os.kill(process.pid, stop)
        assert "Traceback" not in process.stderr.read()
    release.set()
    with Path("run/trials.jsonl").open("a") as torn:
        torn.write('{"side": "basel')
    assert command(*arguments).returncode == 0
    assert len(server.requests) == 80 + 4
    assert verdict_in("run")["movement"]["preserved_pass"] == 40


def test_a_moved_folder_opens_whole_and_a_newer_format_is_refused(tmp_path_factory, monkeypatch):
    run = evaluate(recorded({"a": "PF", "b": "E", "c": "P"}), checks=[lambda output: True])
    elsewhere = shutil.move("run", tmp_path_factory.mktemp("elsewhere"))
    opened = evalkit.load_run(elsewhere)
    assert opened.verdict == run.verdict
    assert data_of(opened).case_results == data_of(run).case_results
    assert opened.outputs.equals(run.outputs)

    manifest = Path(elsewhere, "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    with pytest.raises(evalkit.InputError, match="format version 2"):
        evalkit.load_run(elsewhere)
