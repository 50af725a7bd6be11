"""A real scheduler and two workers on loopback, in a folder of their own."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest
from support import BIN, case, command, commit_all, data_of, write_parameters

import evalkit

pytest.importorskip("distributed", reason="needs the extra `dask`")

APP = """
import os, pathlib, time

def answer(request, mood="good"):
    word = pathlib.Path("prompts/word.txt").read_text()
    broken = mood == "bad" and int(request.id) % 4 == 0
    return {"text": "no" if broken else word, "metadata": {"pid": os.getpid(), "cwd": os.getcwd()}}

def timed(request):
    start = time.time()
    time.sleep(0.05)
    return {"text": "ok", "metadata": {"span": [start, time.time()]}}

def dying(request, marker):
    if request.id == "7" and not os.path.exists(marker):
        pathlib.Path(marker).write_text(str(os.getpid()))
        os.kill(os.getpid(), 9)
    return "ok"

def named(request):
    return "ok " + os.environ["MODEL"]

def where(output):
    return {"pass": True, "reason": str(os.getpid())}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Dask:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.address = stack, folder, f"tcp://127.0.0.1:{free_port()}"
        self.scheduler = self.start("scheduler", "--host", self.address)
        self.workers = []
        self.fill()

    def start(self, *words):
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = os.environ | {"TMPDIR": str(self.folder), "MODEL": "old"}
        process = subprocess.Popen(
            [BIN / "dask", *words, *quiet], cwd=self.folder, env=env, stderr=subprocess.PIPE, text=True
        )
        self.stack.callback(process.communicate)
        self.stack.callback(process.kill)
        return process

    def fill(self):
        """Replace workers that have died."""
        alive = [worker for worker in self.workers if worker.poll() is None]
        options = ["--no-nanny", "--nthreads", "2", "--host", "127.0.0.1"]
        new = [self.start("worker", self.address, *options) for _ in range(2 - len(alive))]
        for worker in new:
            next(line for line in worker.stderr if "Registered to" in line)
        self.workers = alive + new


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(stack, tmp_path_factory.mktemp("workers"))


@pytest.fixture
def dask(running, project):
    running.fill()
    Path("app.py").write_text(APP)
    Path("prompts").mkdir()
    Path("prompts/word.txt").write_text("ok")
    return running


def release(function="answer", cases=24, **more):
    side = {"python": f"app:{function}"}
    return {"cases": [case(str(n)) for n in range(cases)], "baseline": side, "candidate": side, **more}


def test_results_equal_a_local_runs_with_no_shared_disk(dask):
    parameters = release(checks=[{"type": "python", "value": "app:where"}], confirm="all", remember=False)
    parameters["candidate"] = {"python": "app:answer", "arguments": {"mood": "bad"}}
    Path(".env").write_text("KEY=1")

    here, there = evalkit.evaluate(parameters), evalkit.evaluate(parameters | {"cluster": dask.address})

    steady = [c for c in here.results if not any(part in c for part in ("latency", "run_id", "created_at"))]
    assert there.results[steady].equals(here.results[steady])
    assert (there.verdict.status, there.verdict.calls) == ("block", here.verdict.calls)
    trials = [graded for evidence in data_of(there).evidence.values() for graded in evidence.candidate]
    pids = {worker.pid for worker in dask.workers}
    assert {graded.output.metadata["pid"] for graded in trials} == pids
    assert {int(graded.grade.checks[-1].reason) for graded in trials} <= pids
    folders = {Path(graded.output.metadata["cwd"]) for graded in trials}
    assert all(folder.is_relative_to(dask.folder) and not folder.exists() for folder in folders)


def test_a_worker_never_serves_an_earlier_runs_files_and_takes_a_git_baseline(dask):
    commit_all()
    assert evalkit.evaluate(release(cases=4, cluster=dask.address)).verdict.status == "pass"
    Path("app.py").write_text(APP.replace("else word", "else word[::-1]"))
    from_main = {"baseline": {"python": "app:answer", "git": "main"}, "confirm": False}

    run = evalkit.evaluate(release(cases=4, cluster=dask.address) | from_main)

    assert set(zip(run.outputs.side, run.outputs.text, strict=True)) == {
        ("baseline", "ok"),
        ("candidate", "ko"),
    }


def test_hidden_and_ignored_files_stay_at_home(dask):
    for name in (".env", "key.pem"):
        Path(name).write_text("secret")
    Path(".gitignore").write_text("*.pem")
    commit_all()

    def listing(request):
        return "ok " + " ".join(sorted(path.name for path in Path().iterdir()))

    run = evalkit.evaluate(
        release(cases=1, cluster=dask.address) | {"baseline": listing, "candidate": listing}
    )
    assert set(run.outputs.text) == {"ok app.py prompts"}


def test_killing_a_worker_loses_no_case_and_counts_none_twice(dask, project):
    dying = {"python": "app:dying", "arguments": {"marker": str(project / "died")}}

    done = command(
        "gate", write_parameters(**release(cluster=dask.address) | {"candidate": dying}), "--out", "run"
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert [w.wait() for w in dask.workers if str(w.pid) == Path("died").read_text()] == [-signal.SIGKILL]
    stored = [json.loads(line) for line in Path("run/trials.jsonl").read_text().splitlines()]
    assert len({(trial["side"], trial["output"]["caseId"]) for trial in stored}) == len(stored) == 48


def test_limits_hold_for_the_whole_cluster(dask):
    run = evalkit.evaluate(release("timed", 8, cluster=dask.address, concurrency=1))
    spans = sorted(
        g.output.metadata["span"]
        for evidence in data_of(run).evidence.values()
        for g in evidence.baseline + evidence.candidate
    )
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))

    run = evalkit.evaluate(
        release("timed", 8, cluster=dask.address) | {"candidate": {"python": "app:timed", "rate_limit": 5}}
    )
    sent = min(evidence.candidate[0].trial.started for evidence in data_of(run).evidence.values())
    starts = sorted(
        evidence.candidate[0].output.metadata["span"][0] for evidence in data_of(run).evidence.values()
    )
    assert all(start >= sent + (n - 1) / 5 for n, start in enumerate(starts))


def test_a_worker_with_another_environment_is_refused(dask, monkeypatch):
    monkeypatch.setenv("MODEL", "new")
    named = {"python": "app:answer", "arguments": {"mood": "${MODEL}"}}
    with pytest.raises(
        evalkit.InputError, match="the candidate differs there in its arguments and variables"
    ):
        evalkit.evaluate(release(cluster=dask.address) | {"candidate": named})


def test_a_local_cluster_needs_no_scheduler(dask):
    done = command(
        "gate",
        write_parameters(**release(cases=4, cluster="local", allow_self_comparison=True)),
        "--out",
        "run",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert os.getpid() != data_of(evalkit.load_run("run")).evidence["0"].candidate[0].output.metadata["pid"]


def test_an_unreachable_scheduler_gives_a_clear_error(dask, monkeypatch):
    monkeypatch.setattr("evalkit.workflows.cluster.client.SECONDS_TO_CONNECT", 0.5)
    with pytest.raises(evalkit.InputError, match="cannot reach a Dask scheduler at tcp"):
        evalkit.evaluate(release(cluster=f"tcp://127.0.0.1:{free_port()}"))


def test_losing_the_scheduler_stops_the_run_and_it_resumes(project, tmp_path_factory):
    Path("app.py").write_text(APP)
    file = write_parameters(**release("timed", 100, concurrency=2, allow_self_comparison=True))
    with ExitStack() as stack:
        dask = Dask(stack, tmp_path_factory.mktemp("doomed"))
        on_cluster = write_parameters(
            "cluster.yaml", **release("timed", 100, concurrency=2, cluster=dask.address)
        )
        with subprocess.Popen(
            [BIN / "evalkit", "gate", on_cluster, "--out", "run"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as gate:
            while not Path("run/trials.jsonl").exists():
                assert gate.poll() is None
                time.sleep(0.05)
            dask.scheduler.kill()
            said = gate.communicate()[0]

    assert (gate.returncode, "the scheduler was lost" in said, "Traceback" in said) == (2, True, False), said
    assert command("gate", file, "--out", "run").returncode == 0


def test_quick_calls_share_tasks_and_each_keeps_its_own_outcome(dask, monkeypatch):
    from evalkit.workflows.cluster.client import Cluster

    def answer(request):
        if request.id == "150":
            raise ValueError("only this one")
        return f"ok {request.id}"

    sizes, send = [], Cluster._attempt_all
    monkeypatch.setattr(
        Cluster, "_attempt_all", lambda self, calls: sizes.append(len(calls)) or send(self, calls)
    )
    run = evalkit.evaluate(release(cases=200, cluster=dask.address, confirm=False) | {"candidate": answer})
    texts = run.outputs.query("side == 'candidate' and error.isna()").set_index("case_id").text
    assert texts.to_dict() == {str(n): f"ok {n}" for n in range(200) if n != 150}
    assert len(sizes) < 400 <= sum(sizes)
    assert run.verdict.calls["candidate"] == 200
