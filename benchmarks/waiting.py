"""Time that is not spent on work: starting up, idle connections, and idle workers.

Usage: python benchmarks/waiting.py [start] [lines] [cluster] [batches]

Set PYTHONPATH to time another checkout.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

import workload

BIN = Path(sys.executable).parent
IN_FLIGHT, SECONDS_A_CALL = 64, 0.2
OWN_CODE = {side: {"python": "system:answer"} for side in workload.SIDES} | {"confirm": False}
BUSY_SYSTEM = "def answer(request):\n    return f'right {sum(n * n for n in range(3_000_000))}'\n"


def seconds(*words: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(words, capture_output=True)
    return time.perf_counter() - start


def gate(parameters: dict[str, object]) -> float:
    Path("p.yaml").write_text(json.dumps({"cases": "cases.jsonl", **parameters}))
    took = seconds(BIN / "evalkit", "gate", "p.yaml", "--out", out := tempfile.mkdtemp(dir="."))
    assert json.loads(Path(out, "verdict.json").read_text())["status"] != "invalid"
    return took


def start() -> None:
    Path("bad.yaml").write_text("cases: cases.jsonl\nbasline: {}\n")
    jobs = {
        "bare Python": [sys.executable, "-c", "pass"],
        "evalkit --help": [BIN / "evalkit", "--help"],
        "an error in the parameters": [BIN / "evalkit", "gate", "bad.yaml"],
        "the same, with its reports in --out": [BIN / "evalkit", "gate", "bad.yaml", "--out", "bad"],
    }
    best = {name: min(seconds(*words) for _ in range(10)) for name, words in jobs.items()}
    for name, took in best.items():
        print(f"{name}: {took * 1000:.0f} ms, {took / best['bare Python']:.1f}×")


def lines() -> None:
    """The share of the lines that are in use, from a phase's first call to its last."""
    workload.write_inputs(3000, workload.SHAPES["short"])
    with workload.server(SECONDS_A_CALL) as address:
        sides = {side: {"endpoint": address, "model": f"15-flaky-{side}"} for side in workload.SIDES}
        recorded = {side: {"recorded": f"{side}.jsonl"} for side in workload.SIDES}
        judged = {"judge": {"endpoint": address, "model": "judge"}, "pairwise": False}
        gate({**sides, "concurrency": IN_FLIGHT})
        calls = workload.spans(address)
        gate(
            {
                **recorded,
                **judged,
                "metrics": [{"name": "clarity", "rubric": "Clear."}],
                "concurrency": IN_FLIGHT,
            }
        )
        phases = {
            "first trials": [call for call in calls if not call[1]],
            "re-runs": [call for call in calls if call[1]],
            "judge calls": workload.spans(address),
        }
    for name, made in phases.items():
        length = max(call[3] for call in made) - min(call[2] for call in made)
        busy = sum(end - begun for *_, begun, end in made) / length / IN_FLIGHT
        print(f"{name}: {len(made):,} calls in {length:.1f} s, lines {busy:.0%} busy")


@contextmanager
def dask_cluster(workers: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    with ExitStack() as stack:

        def dask(ready: str, *words: str) -> None:
            line = [BIN / "dask", *words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(line, cwd="/", stderr=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            next(said for said in process.stderr or () if ready in said)

        dask("Scheduler at", "scheduler", "--host", address)
        for _ in range(workers):
            dask("Registered to", "worker", address, "--no-nanny", "--nthreads", "1", "--host", "127.0.0.1")
        yield address


def cluster() -> None:
    workload.write_inputs(60, workload.SHAPES["short"])
    Path("system.py").write_text(BUSY_SYSTEM)
    print(f"no cluster: {gate(OWN_CODE):.1f} s")
    for workers in (1, 2):
        with dask_cluster(workers) as address:
            print(f"{workers} worker(s): {gate({**OWN_CODE, 'cluster': address}):.1f} s")


def batches() -> None:
    """The time is that of the whole command, with its start, its grading and its reports."""
    Path("system.py").write_text("def answer(request):\n    return 'right'\n")
    with dask_cluster(2) as address:
        for cases in (2000, 10_000):
            workload.write_inputs(cases, workload.SHAPES["short"])
            rate = 2 * cases / gate({**OWN_CODE, "cluster": address})
            print(f"{cases:,} cases on a system that takes no time: {rate:.0f} calls a second", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, lines, cluster, batches)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            (parts.get(name) or sys.exit(__doc__))()
