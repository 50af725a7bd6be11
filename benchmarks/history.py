"""Times loading a long history against reading its Parquet files, and measures its memory.

python benchmarks/history.py [--runs 500] [--cases 1000] [--folder DIR]
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evalkit.analysis.run_data import data_of

REPEATS = 3
KINDS_OF_RUN = 5


def write_history(home: Path, runs: int, cases: int) -> None:
    """A few runs go through the gate. The others repeat their results under ids and times of their own."""
    from msgspec.structs import replace

    import evalkit
    from evalkit.files.store import RunFolder

    draw = random.Random(0)

    def side(prompt: str) -> dict[str, object]:
        outputs = [
            {"caseId": f"case-{n}", "text": f"{'ok' if draw.random() < 0.9 else 'no'} {draw.random()}"}
            | {"latencyMs": draw.lognormvariate(6, 0.4), "cost": draw.random() / 100}
            for n in range(cases)
        ]
        return {"recorded": outputs, "revisions": {"prompt": prompt}}

    real = []
    with tempfile.TemporaryDirectory() as scratch:
        for kind in range(KINDS_OF_RUN):
            rows = [
                {"id": f"case-{n}", "input": f"Question {n}", "requiredFacts": ["ok"], "revision": str(kind)}
                | {"risk": ("high", "medium", "low")[n % 3], "tags": [f"area-{n % 20}", f"kind-{n % 7}"]}
                for n in range(cases)
            ]
            parameters = {"cases": rows, "baseline": side("old"), "candidate": side(f"new {kind}")}
            real.append(evalkit.evaluate(parameters, f"{scratch}/{kind}"))
        for number in range(runs):
            run, folder = real[number * KINDS_OF_RUN // runs], RunFolder(home / f"run-{number}")
            started = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number)).isoformat()
            own = {"run_id": f"run-{number}", "created_at": started}
            with folder.writing():
                folder.freeze(
                    replace(run.manifest, **own), [one.case for one in data_of(run).evidence.values()]
                )
                folder.write_verdict(replace(run.verdict, **own), data_of(run).case_results)


def jobs(home: Path) -> dict[str, Callable[[], object]]:
    import duckdb
    import pandas as pd
    import pyarrow.parquet

    from evalkit.workflows.history import answers, load_history

    def files() -> list[str]:
        return list(map(str, home.glob("*/results.parquet")))

    return {
        "pandas.read_parquet, file by file": lambda: [pd.read_parquet(file) for file in files()],
        "pyarrow, all files at once": lambda: pyarrow.parquet.read_table(files()),
        "DuckDB, all files at once": lambda: pyarrow.table(duckdb.read_parquet(files())),
        "load_history": lambda: load_history(home).sql("select count(*) from eval_case_results"),
        "load_history and every answer": lambda: answers.everything(load_history(home), "pass_rate"),
    }


def measure(job: Callable[[], object]) -> dict[str, float]:
    times = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = map(min, zip(*times, strict=True))
    return {"wall": wall, "cpu": cpu, "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="keep the runs here, and use those that are there")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        print(json.dumps(measure(jobs(arguments.folder)[arguments.job])))
        return
    with tempfile.TemporaryDirectory() as scratch:
        home = (arguments.folder or Path(scratch, "runs")).absolute()
        if not home.exists():
            write_history(home, arguments.runs, arguments.cases)
        print("| Job | Seconds | CPU seconds | Peak memory (MiB) |\n|---|---|---|---|")
        for name in jobs(home):
            # A process each, so that the peak is the job's own.
            command = [sys.executable, __file__, "--folder", str(home), "--job", name]
            found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            print(
                f"| {name} | {found['wall']:.2f} | {found['cpu']:.2f} | {found['memory']:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
