import asyncio
import json
import os
import sys
import threading
import weakref
from functools import partial
from pathlib import Path

import pytest
from support import case, command, commit_all, recorded, verdict_in, write_lines, write_parameters

import evalkit
from evalkit.verdict.evidence.system_changes import known_differences

pytestmark = pytest.mark.usefixtures("project")


def ok(request):
    return "ok"


def evaluate(candidate, ids="a", **parameters):
    return evalkit.evaluate(
        {"cases": [case(i) for i in ids], "baseline": ok, "candidate": candidate} | parameters
    )


def answers(run, column="text"):
    rows = run.outputs.query("side == 'candidate' and not rerun")
    return dict(zip(rows.case_id, rows[column], strict=True))


def test_a_function_gets_a_private_request_without_expectations():
    seen = []

    def answer(request):
        seen.append(json.dumps(vars(request)))
        request.messages.append({"role": "assistant", "content": "left over"})
        return {"text": "ok", "latency_ms": 5, "scores": {"style": 1}}

    cases = [case("a", expectations={"forbiddenClaims": ["hidden"]})]
    run = evalkit.evaluate({"cases": cases, "baseline": answer, "candidate": partial(answer), "repeats": 2})
    assert len({json.loads(request)["trial_id"] for request in seen}) == 4
    assert not any("hidden" in request or "left over" in request for request in seen)
    assert run.verdict.metrics["latency_ms"].candidate == 5


def test_async_functions_work_from_a_running_loop():
    async def answer(request):
        await asyncio.sleep(0)
        return "ok"

    async def notebook_cell():
        return evaluate(answer)

    assert asyncio.run(notebook_cell()).verdict.status == "pass"


def test_a_function_that_fails_costs_that_case_alone():
    release = threading.Event()

    def answer(request):
        faults = {
            "r": lambda: 1 / 0,
            "x": sys.exit,
            "h": release.wait,
            "n": lambda: None,
            "s": lambda: next(iter(())),
        }
        return faults.get(request.id, lambda: "ok")()

    errors = answers(evaluate({"python": answer, "timeout": 2}, "arxhns"), "error")
    release.set()
    assert errors["r"].startswith("exception: ZeroDivisionError: division by zero (test_local_systems.py:")
    assert [str(errors[i]).split(":")[0] for i in "xhns"] == [
        "exception",
        "timeout",
        "bad_reply",
        "exception",
    ]
    assert not isinstance(errors["a"], str)


class Gauge:
    def __init__(self):
        self.now, self.most, self.order = 0, 0, []

    async def answer(self, request, side):
        self.now += 1
        self.most = max(self.most, self.now)
        self.order.append(side)
        await asyncio.sleep(0.005)
        self.now -= 1
        return "ok"


@pytest.mark.parametrize(("settings", "most"), [({}, 5), ({"serial": True}, 1)])
def test_calls_are_bounded_and_the_sides_interleaved(settings, most):
    gauge = Gauge()
    baseline, candidate = (partial(gauge.answer, side=side) for side in "bc")
    evaluate({"python": candidate, **settings}, "abcdefgh", baseline=baseline, concurrency=5)
    assert gauge.most == most
    assert "".join(gauge.order) == "bccb" * 4


def test_a_rate_limit_spaces_the_starts(monkeypatch):
    pauses, sleep = [], asyncio.sleep

    async def note_pause(seconds):
        pauses.append(seconds)
        await sleep(0)

    monkeypatch.setattr("asyncio.sleep", note_pause)
    evaluate({"python": ok, "rate_limit": 1 / 3600}, "abc")
    assert sorted(round(pause / 3600) for pause in pauses)[-3:] == [0, 1, 2]


def test_hooks_run_around_every_call_even_one_that_fails():
    log = []

    def answer(request):
        log.append("call")
        raise RuntimeError

    hooks = {"setup": lambda request: log.append("up"), "teardown": lambda request: log.append("down")}
    evaluate({"python": answer, "serial": True, **hooks}, "ab")
    assert log == ["up", "call", "down"] * 2


AGENT = """
import os, pathlib, time
state = []
def reset(request): state[:] = ["fresh"]
def answer(request, greeting="ok"):
    print("noise on standard output")
    if request.id == "x": os._exit(3)
    if request.id == "h": time.sleep(600)
    found = sorted(os.listdir(".")) if request.workdir else []
    if request.workdir: pathlib.Path("litter").touch()
    return f"{greeting} {state} {found} {os.environ.get('MODE')} {os.getpid()}"
"""


def test_an_isolated_function_has_its_own_process_environment_and_folder():
    Path("agent.py").write_text(AGENT)
    Path("seed").mkdir()
    Path("seed/start.txt").touch()
    spec = {"python": "agent:answer", "arguments": {"greeting": "ok!"}, "env": {"MODE": "test"}}
    texts = answers(evaluate(spec | {"fresh_folder": "seed", "setup": "agent:reset", "serial": True}, "ab"))
    assert texts["a"] == texts["b"]
    assert texts["a"].startswith("ok! ['fresh'] ['start.txt'] test ")
    assert not texts["a"].endswith(f" {os.getpid()}")


@pytest.mark.slow
def test_an_isolated_function_that_exits_or_hangs_costs_that_case_alone():
    Path("agent.py").write_text(AGENT)
    run = evaluate({"python": "agent:answer", "isolate": True, "timeout": 3, "concurrency": 1}, "xhb")
    errors = answers(run, "error")
    assert errors["x"].startswith("exit: it ended with status 3")
    assert errors["h"].startswith("timeout")
    assert answers(run)["b"].startswith("ok")


SCRIPT = """
import json, sys, time
request = json.load(sys.stdin)
kind = request["id"]
if kind == "x": sys.exit("went wrong")
if kind == "h": time.sleep(600)
while kind == "f": sys.stdout.write("x" * 65536)
print("plain words" if kind == "p" else json.dumps({"text": "ok " + request["messages"][0]["content"]}))
"""


@pytest.mark.slow
def test_a_command_speaks_json_and_each_fault_costs_one_case():
    Path("bot.py").write_text(SCRIPT)
    run = evaluate({"command": [sys.executable, "bot.py"], "timeout": 6, "fresh_folder": True}, "axhfp")
    errors = answers(run, "error")
    assert answers(run)["a"] == "ok Question a"
    assert errors["x"] == "exit: it ended with status 1. went wrong"
    assert [errors[i].split(":")[0] for i in "hfp"] == ["timeout", "reply_too_large", "bad_reply"]


def test_an_edited_module_is_imported_again_in_the_same_process():
    Path("edited_app.py").write_text("import edited_helper\ndef answer(request): return edited_helper.WORD")
    for word, movement in (("ok", "preserved_pass"), ("wrong", "regressed")):
        Path("edited_helper.py").write_text(f"WORD = {word!r}")
        assert evaluate({"python": "edited_app:answer"}).results.movement[0] == movement


def test_paths_and_modules_start_at_the_project_folder(project, monkeypatch):
    Path("reader.py").write_text("def answer(request): return open('word.txt').read()")
    Path("word.txt").write_text("ok")
    side = {"python": "reader:answer"}
    write_parameters(
        cases=write_lines("cases.jsonl", [case("a")]),
        baseline=side,
        candidate=side | {"isolate": True},
        allow_self_comparison=True,
    )
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    run = evalkit.evaluate("parameters/release.yaml", out="outputs/x")
    assert (run.verdict.status, run.path) == ("pass", project / "outputs/x")
    assert known_differences(run.manifest.baseline, run.manifest.candidate) == []


@pytest.mark.parametrize(
    "spec",
    [{"python": "shop.app:answer"}, {"command": [sys.executable, "-m", "shop.app"]}],
    ids=["python", "command"],
)
def test_git_runs_mains_version_of_the_same_code_and_prompts(project, spec):
    Path("src/shop").mkdir(parents=True)
    Path("src/shop/__init__.py").touch()
    Path("src/shop/words.py").write_text("WORD = 'ok'")
    Path("src/shop/app.py").write_text(
        "import json\nfrom shop.words import WORD\n"
        "def answer(request): return WORD + open('prompt.md').read()\n"
        "if __name__ == '__main__': print(json.dumps(answer(None)))"
    )
    Path("prompt.md").write_text(" old")
    spec = spec | {"revisions": {"prompt": "prompt.md"}}
    cases = write_lines("cases.jsonl", [case("a", "high")])
    write_parameters(cases=cases, baseline=spec | {"git": "main"}, candidate=spec, confirm=False)
    commit_all()
    Path("src/shop/words.py").write_text("WORD = 'no'")
    Path("prompt.md").write_text(" new")
    # As after `pip install -e .`: the working tree is importable from anywhere.
    done = command(
        "gate", "parameters/release.yaml", "--out", "run", env={"PYTHONPATH": str(project / "src")}
    )
    assert done.returncode == 1, done.stderr
    run = evalkit.load_run("run")
    assert run.outputs.text.tolist() == ["ok old", "no new"]
    assert [change.name for change in known_differences(run.manifest.baseline, run.manifest.candidate)] == [
        "code",
        "prompt",
    ]
    assert "module shop.words" in Path("run/summary.md").read_text()
    assert len(run.manifest.git_commit) == 40
    assert run.manifest.git_dirty
    again = command(
        "gate", "parameters/release.yaml", "--out", "run", "--reuse", env={"PYTHONPATH": str(project / "src")}
    )
    assert (again.returncode, verdict_in("run")["calls"]["baseline"]) == (1, 1)


def test_git_reads_an_endpoints_prompt_from_that_revision(server):
    Path("prompt.md").write_text("old")
    commit_all()
    Path("prompt.md").write_text("new")
    side = server.side("m", system_prompt_file="prompt.md")
    evaluate(side, baseline=side | {"git": "main"}, concurrency=1)
    assert [request["body"]["messages"][0]["content"] for request in server.requests] == ["old", "new"]
    with pytest.raises(evalkit.InputError, match="git knows no revision 'mian'"):
        evaluate(side | {"git": "mian"})


def test_an_earlier_run_serves_as_a_side_only_for_the_same_inputs():
    earlier = evaluate(recorded({"a": "F", "b": "P"}), "ab").path
    run = evaluate(ok, "a", baseline={"recorded": earlier, "side": "baseline"})
    assert (run.verdict.status, run.verdict.calls["baseline"]) == ("pass", 0)
    with pytest.raises(evalkit.InputError, match="side: is missing"):
        evaluate({"recorded": earlier})
    with pytest.raises(evalkit.InputError, match="input: differs from the one"):
        evaluate({"recorded": earlier, "side": "candidate"}, cases=[case("a", question="Another")])


def test_a_function_that_is_cancelled_from_within_costs_that_case_alone():
    async def answer(request):
        raise asyncio.CancelledError

    assert "CancelledError" in answers(evaluate(answer), "error")["a"]


def test_keys_and_passwords_in_arguments_and_exceptions_reach_no_file(monkeypatch):
    monkeypatch.setenv("MINE", "sk-test-4f9a1c77e2")
    monkeypatch.setenv("CACHE_KEY", "refund-policy-v4")

    def answer(request, api_key, store="postgres://app:hunter2-pw@db/x"):
        raise RuntimeError("." * 1980 + f"{api_key}" if request.id == "a" else store)

    side = {
        "python": answer,
        "arguments": {"api_key": "${MINE}"},
        "revisions": {"db": "https://app:hunter2-pw@db"},
    }
    run = evaluate(side, ["a", "refund-policy-v4"])
    stored = b"".join(path.read_bytes() for path in run.path.iterdir())
    assert b"RuntimeError" in stored
    assert b"hunter2" not in stored
    assert b"sk-te" not in stored


def test_git_and_identity_reach_code_outside_a_project_in_a_subfolder(project):
    Path("parameters").rmdir()
    Path("evals/parameters").mkdir(parents=True)
    Path("lib").mkdir()
    Path("lib/core.py").write_text("WORD = 'ok'")
    Path("evals/adapter.py").write_text("def answer(request):\n    import core\n    return core.WORD")
    side = {"python": "adapter:answer"}
    write_parameters(
        "evals/p.yaml", cases=[case("a", "high")], baseline=side | {"git": "main"}, candidate=side
    )
    commit_all()

    def gate(*options):
        return command("gate", "p.yaml", *options, cwd="evals", env={"PYTHONPATH": str(project / "lib")})

    assert gate("--out", "run").returncode == 0
    Path("lib/core.py").write_text("WORD = 'no'")
    assert gate().returncode == 1
    assert "changed in module core" in gate("--out", "run", "--reuse").stderr


def test_a_commands_hooks_come_from_its_git_revision():
    hook = "import pathlib\ndef seed(request): pathlib.Path(request.workdir, 'state').write_text('\"{}\"')"
    Path("seeding.py").write_text(hook.format("ok"))
    commit_all()
    Path("seeding.py").write_text(hook.format("no"))
    side = {"command": "cat state", "setup": "seeding:seed", "fresh_folder": True}
    assert evaluate(side, baseline=side | {"git": "main"}, confirm=False).outputs.text.tolist() == [
        "ok",
        "no",
    ]


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("key", ["sk-test-4f9a1c77e2", "/b3Xk9+Qw1zLm0Pa7Rt", "4" * 32])
def test_a_key_that_the_system_loads_by_itself_reaches_no_file(isolate, key):
    Path("app.py").write_text(
        "import os\nos.environ['APP_API_KEY'] = open('.env').read()\n"
        "def answer(request): return 'ok ' + os.environ['APP_API_KEY']"
    )
    Path(".env").write_text(key)
    side = {"python": "app:answer", "isolate": isolate}
    write_parameters(
        "p.yaml", cases=[case("a", "high")], baseline=recorded({"a": "P"}), candidate=side, confirm=False
    )
    assert command("gate", "p.yaml", "--out", "run").returncode == 1
    assert not any(key.encode() in path.read_bytes() for path in Path("run").iterdir())


def test_a_git_revision_borrows_node_modules_unless_they_link_to_the_working_tree(project):
    Path("package.json").write_text("{}")
    commit_all()
    Path("node_modules").mkdir()
    Path("node_modules/reply").write_text('"ok"')
    side = {"command": "sh -c 'cat node_modules/reply'", "git": "main"}
    assert evaluate(side).verdict.status == "pass"
    Path("node_modules/own").symlink_to(project / "parameters")
    assert evaluate(side).verdict.status == "invalid"


def test_clients_that_a_function_makes_for_each_call_do_not_pile_up():
    alive, most_alive = weakref.WeakSet(), []

    class Client:
        """Refers to itself, as the clients of SDKs do, so only the garbage collector frees it."""

        def __init__(self):
            self.resources = [[self] for _ in range(50)]

    def answer(request):
        alive.add(Client())
        most_alive.append(len(alive))
        return "ok"

    evaluate(answer, ids=[str(number) for number in range(400)], concurrency=1)
    assert len(most_alive) >= 400
    assert max(most_alive) < 200
