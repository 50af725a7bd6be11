"""Times evalkit beside Ragas, pydantic-evals and promptfoo, on one job.

Each tool asks two models on a local server every case, 64 at a time, checks two phrases in each answer of 100
words, and writes its results. The peers stop there. `evalkit gate` also checks health, compares the sides and
looks for causes, and `evalkit run` also executes the notebook and renders the page. Re-runs are off, so that
all make the same calls. A run counts only if it made those calls and found the right number of passes.

Usage: python benchmarks/peers.py FOLDER [CASES...]

The first use installs the peers in FOLDER; promptfoo needs Node.js 22.22 or newer. The timing then runs in a
network namespace that has only loopback, so that no peer can report to its makers. That needs Linux, with
`unshare` and `ip`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import workload

IN_FLIGHT, REPEATS = 64, 3
MODELS = {"baseline": "100-baseline", "candidate": "100-worse-candidate"}
SDK = "openai[aiohttp]==3.77.0"
PYTHON_PEERS = {
    "ragas": ["ragas==0.4.3", "langchain-community==0.4.1", SDK],
    "pydantic-evals": ["pydantic-evals==2.85.0", SDK],
}
PROMPTFOO = "promptfoo@0.126.0"
# No peer should spend time on a report that cannot be sent, and promptfoo gets its quickest settings.
SETTINGS = {
    "RAGAS_DO_NOT_TRACK": "true",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_DEBUG_LOG": "1",
    "PROMPTFOO_DISABLE_ADAPTIVE_SCHEDULER": "1",
}
# A command, and how to read from its files how many answers passed.
Job = tuple[list[str | Path], Callable[[], int]]


def install(folder: Path) -> None:
    for name, requirements in PYTHON_PEERS.items():
        if not (folder / name).exists():
            subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
            subprocess.run([folder / name / "bin/pip", "install", "--quiet", *requirements], check=True)
    if not (folder / "promptfoo").exists():
        npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder / "promptfoo"]
        subprocess.run([*npm, PROMPTFOO], check=True)


def python_peer(folder: Path, name: str, address: str) -> Job:
    script = Path(__file__).resolve().with_name("peer_jobs") / f"with_{name.replace('-', '_')}.py"
    command = [folder / name / "bin/python", script, address, str(IN_FLIGHT), *MODELS.values()]
    return command, lambda: int(Path("passed.txt").read_text())


def promptfoo(folder: Path, address: str, questions: list[str]) -> Job:
    checks = [{"type": "contains", "value": "right"}, {"type": "not-contains", "value": "never"}]
    server = {"apiBaseUrl": address, "apiKey": "none"}
    config = {
        "prompts": ["{{question}}"],
        "providers": [{"id": f"openai:chat:{model}", "config": server} for model in MODELS.values()],
        "tests": [{"vars": {"question": question}, "assert": checks} for question in questions],
    }
    Path("promptfoo.json").write_text(json.dumps(config))
    options = f"-c ../promptfoo.json -o out.json -j {IN_FLIGHT} --no-cache --no-write --no-table --no-share"
    command = [folder / "promptfoo/node_modules/.bin/promptfoo", "eval", *options.split()]
    return command, lambda: json.loads(Path("out.json").read_text())["results"]["stats"]["successes"]


def evalkit(subcommand: str, address: str, cases: int) -> Job:
    parameters = {"cases": str(Path("cases.jsonl").resolve()), "confirm": False, "concurrency": IN_FLIGHT}
    sides = {side: {"endpoint": address, "model": model} for side, model in MODELS.items()}
    Path("evalkit.yaml").write_text(json.dumps(parameters | sides))

    def passed() -> int:
        rates = json.loads(Path("run/verdict.json").read_text())["metrics"]["pass_rate"]
        return round(sum(rates[side] for side in MODELS) * cases)

    return [Path(sys.executable).with_name("evalkit"), subcommand, "../evalkit.yaml", "--out", "run"], passed


def compare(folder: Path, address: str, cases: int) -> None:
    workload.write_inputs(cases, workload.SHAPES["short"])
    rows = map(json.loads, Path("cases.jsonl").read_text().splitlines())
    questions = [row["input"]["messages"][0]["content"] for row in rows]
    expected = 2 * cases, 2 * cases - sum(map(workload.gets_worse, questions))
    jobs = {name: python_peer(folder, name, address) for name in PYTHON_PEERS}
    jobs["promptfoo"] = promptfoo(folder, address, questions)
    jobs |= {f"evalkit {subcommand}": evalkit(subcommand, address, cases) for subcommand in ("gate", "run")}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    # The tools take turns, so that a slow minute of the machine falls on all of them.
    for _ in range(REPEATS):
        for name, (command, count_passes) in jobs.items():
            with chdir(home := tempfile.mkdtemp(dir=Path.cwd())):
                environment = SETTINGS | {"PATH": os.environ["PATH"], "HOME": home}
                start = time.perf_counter()
                done = subprocess.run(command, env=environment, capture_output=True, text=True)
                times[name].append(time.perf_counter() - start)
                if (calls := len(workload.spans(address))) != expected[0] or count_passes() != expected[1]:
                    sys.exit(f"{name} did not do the job, in {calls} calls:\n{done.stdout}{done.stderr}")
    medians = (f"{name} {statistics.median(taken):.2f} s" for name, taken in times.items())
    print(f"{cases:,} cases: {', '.join(medians)}", flush=True)


def main(folder: str, *sizes: str) -> None:
    if "PEERS_ARE_ISOLATED" not in os.environ:
        install(Path(folder))
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$0" "$@"']
        again = subprocess.run(
            [*isolated, sys.executable, *sys.argv], env=os.environ | {"PEERS_ARE_ISOLATED": "1"}
        )
        sys.exit(again.returncode)
    peers = Path(folder).resolve()
    for cases in map(int, sizes or ("300", "3000")):
        with workload.server() as address, tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            compare(peers, address, cases)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
