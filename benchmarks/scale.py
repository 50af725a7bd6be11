"""The memory and time of a large `gate`, and the time of a `decide` on it, beside another checkout.

Usage: python benchmarks/scale.py [--beside CHECKOUT] [--cases 100000] [--shape short] [--live]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import workload

HERE = Path(__file__).resolve().parents[1]
DECISIONS = {"accepted": "c0", "grader-wrong": "c25"}


def measure(checkout: Path, *words: str) -> str:
    """Wall seconds, CPU seconds and peak MiB of one command."""
    environment, start = os.environ | {"PYTHONPATH": str(checkout)}, time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "evalkit", *words], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1, 3):
        sys.exit(f"evalkit {' '.join(words)} failed in {checkout}")
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} | {cpu_seconds:.1f} | {usage.ru_maxrss / 1024:,.0f}"


def write_inputs(cases: int, shape: str) -> None:
    """In a process of its own, since a child's peak memory starts at its parent's."""
    code = f"import workload; workload.write_inputs({cases}, workload.SHAPES[{shape!r}])"
    subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": str(HERE / "benchmarks")}, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--beside", type=Path, help="another checkout of evalkit, which runs the same commands"
    )
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--shape", choices=list(workload.SHAPES), default="short")
    parser.add_argument(
        "--live", action="store_true", help="call a local server, in place of recorded outputs"
    )
    arguments = parser.parse_args()
    checkouts = {"this": HERE} | ({"other": arguments.beside.resolve()} if arguments.beside else {})
    words = workload.SHAPES[arguments.shape].words
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), workload.server() as address:
        write_inputs(arguments.cases, arguments.shape)
        sides = {side: {"recorded": f"{side}.jsonl"} for side in workload.SIDES}
        if arguments.live:
            sides = {side: {"endpoint": address, "model": f"{words}-{side}"} for side in workload.SIDES}
        parameters = {"cases": "cases.jsonl", "concurrency": 64, "confirm": False, **sides}
        Path("parameters.yaml").write_text(json.dumps(parameters))
        print("| Job | Checkout | Seconds | CPU seconds | Peak MiB |\n| --- | --- | --- | --- | --- |")
        for name, checkout in checkouts.items():
            print(
                f"| `gate` | {name} | {measure(checkout, 'gate', 'parameters.yaml', '--out', name)} |",
                flush=True,
            )
        for decision, case_id in DECISIONS.items():
            for name, checkout in checkouts.items():
                line = f"decide {name} --case {case_id} --as {decision} --by Tester --note Timed"
                print(f"| `decide`, {decision} | {name} | {measure(checkout, *line.split())} |", flush=True)


if __name__ == "__main__":
    main()
