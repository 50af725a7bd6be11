"""Times every feature through every interface, and prints the table. It needs `chromium` on PATH.

Usage: python benchmarks/speed.py [--cases 30 3000 100000] [--shapes short long] [--only WORD]
`--only lab --cases 30 3000 --shapes short` times `evalkit lab` alone, in under a minute.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import workload
from playwright.sync_api import sync_playwright
from stepper import TIME_STEPS

from evalkit.util.project import bundled_folder

BIN = Path(sys.executable).parent
STEPS = 25
# In a small process of its own, since a child's peak memory starts at its parent's.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_OPENED = "import evalkit; run = evalkit.load_run('outputs/run'); "
# In the order in which they need each other. A job's exit status may be any verdict but `invalid`.
COMMANDS = {
    "`gate`, recorded outputs": "gate recorded.yaml --out outputs/run",
    "`gate`, live endpoints": "gate live.yaml --out live",
    "`score`, all again": "score stricter.yaml --out live",
    "`gate`, a judged rubric": "gate judged.yaml --out judged",
    "`gate`, redacted": "gate redacted.yaml --out redacted",
    "`decide`": "decide outputs/run --case c0 --as accepted --by Tester --note Timed",
    "`report`": "report outputs/run",
    "`compare`, two CSV files, with the page": "compare baseline.csv candidate.csv --out compared",
    "`review --page`": "review outputs/run --page blind.html",
    "`cases export`": "cases export cases.jsonl --to promptfoo --out promptfoo.yaml",
    "`promote`": "promote outputs/run --by Tester --reason Timed",
    "`history`": "history outputs",
    "`shadow`, with the page": "shadow traffic.yaml --out shadow",
    "`canary`, with the page": "canary traffic.yaml --out canary",
}
CALLS = {
    "`evaluate`": "import evalkit; evalkit.evaluate('recorded.yaml', 'called')",
    "`load_run`, `.results`": _OPENED + "run.results",
    "`load_run`, `.outputs`": _OPENED + "run.outputs",
    "`load_run`, `.causes`, `.slices()`": _OPENED + "run.causes; run.slices()",
}
NOTEBOOKS = {
    "release": "-p stored_run outputs/run",
    "explore": "-p stored_run outputs/run",
    "noise": "-p parameters_file live.yaml -p noise_repeats 1 -p out noise",
    "review": "-p stored_run outputs/run",
    "history": "-p folders outputs",
    "shadow": "-p stored_run shadow",
}


def write_parameters(address: str, shape: workload.Shape) -> None:
    recorded = {side: {"recorded": f"{side}.jsonl"} for side in workload.SIDES}
    live = {side: {"endpoint": address, "model": f"{shape.words}-{side}"} for side in workload.SIDES}
    common = {"cases": "cases.jsonl", "concurrency": 64, "confirm": False}
    judge = {"judge": {"endpoint": address, "model": "judge"}, "pairwise": False}
    files = {
        "recorded": common | recorded,
        "live": common | live,
        "stricter": common | live | {"checks": [{"type": "not-icontains", "value": "always"}]},
        "judged": common | recorded | judge | {"metrics": [{"name": "clarity", "rubric": "It is clear."}]},
        "redacted": common | recorded | {"redact": {"patterns": ["email", "w12\\d+rd"]}},
        "traffic": recorded,
    }
    for name, parameters in files.items():
        Path(f"{name}.yaml").write_text(json.dumps(parameters))


def timed(*words: str | Path) -> str:
    """Wall seconds, and the peak MiB of the largest process."""
    done = subprocess.run([sys.executable, "-S", "-c", _STOPWATCH, *words], capture_output=True, text=True)
    status, seconds, peak = map(float, done.stdout.split())
    is_verdict = Path(words[0]).name == "evalkit" and status in (1, 3)
    if status and not is_verdict and "NotPassed" not in done.stderr:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stderr[-2000:]}")
    return f"{seconds:.1f} / {peak / 1024:,.0f}"


def in_browser(evalkit: Path, with_page: bool) -> Iterator[tuple[str, str]]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(300_000)

        def opened(name: str, address: str, start: float) -> Iterator[tuple[str, str]]:
            page.goto(address)
            page.wait_for_selector(".eks-sides")
            yield f"{name}: until the first case shows", f"{time.perf_counter() - start:.1f}"
            # For the charts to be drawn, which is no part of a step.
            page.wait_for_timeout(2000)
            yield f"{name}: a step (ms)", f"{statistics.median(page.evaluate(TIME_STEPS, STEPS)):.0f}"

        if with_page:
            file = Path("outputs/run/report.html").absolute()
            yield from opened("page", file.as_uri(), time.perf_counter())
        start, line = time.perf_counter(), [evalkit, "lab", "outputs/run", "--no-browser", "--port", "0"]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as lab:
            try:
                address = next(said for said in lab.stdout or () if said.startswith("Ready at")).split()[-1]
                yield from opened("`lab`", address, start)
            finally:
                lab.terminate()


def measure(evalkit: Path, only: str) -> Iterator[tuple[str, str]]:
    jobs = {name: [evalkit, *line.split()] for name, line in COMMANDS.items()}
    jobs |= {f"Python: {name}": [sys.executable, "-c", code] for name, code in CALLS.items()}
    for name, line in NOTEBOOKS.items():
        source = bundled_folder() / f"notebooks/{name}.ipynb"
        jobs[f"papermill: {name}"] = [
            BIN / "papermill",
            source,
            "out.ipynb",
            "--no-progress-bar",
            *line.split(),
        ]
    for place, (name, words) in enumerate(jobs.items()):
        if only in name or not place:
            yield name, timed(*words)
    if only in ("", "lab"):
        yield from in_browser(evalkit, with_page=not only)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", type=int, default=[30, 3000, 100_000])
    parser.add_argument("--shapes", nargs="+", choices=list(workload.SHAPES), default=list(workload.SHAPES))
    parser.add_argument("--only", default="", help="only the rows whose name holds this, and the first")
    parser.add_argument("--evalkit", type=Path, default=BIN / "evalkit", help="another release's command")
    arguments = parser.parse_args()
    evalkit = arguments.evalkit.absolute()
    columns, cells = [], defaultdict[str, list[str]](list)
    for cases in arguments.cases:
        for shape in arguments.shapes:
            columns.append(f"{cases:,} {shape}")
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch), workload.server() as address:
                workload.write_inputs(cases, workload.SHAPES[shape])
                write_parameters(address, workload.SHAPES[shape])
                for name, cell in measure(evalkit, arguments.only):
                    cells[name].append(cell)
                    print(f"{columns[-1]}: {name}: {cell}", file=sys.stderr, flush=True)
    rows = [
        ["Seconds / peak MiB", *columns],
        ["---"] * (len(columns) + 1),
        *([n, *c] for n, c in cells.items()),
    ]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
