"""The shadow stage: its time and memory on large logs, and how often its verdict is right.

python benchmarks/shadow.py speed [--requests 1000000] [--format outputs|chat]
python benchmarks/shadow.py verdicts [--runs 400]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import numpy as np

from evalkit.records.results import STATUSES
from evalkit.workflows.rollout.logs import read_log
from evalkit.workflows.rollout.settings import RolloutParameters, ShadowSettings
from evalkit.workflows.rollout.shadow import gates
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

WORDS = [f"word{number}" for number in range(100)]
BARE_LOOP = "import json, sys\nfor name in sys.argv[1:]:\n    for line in open(name): json.loads(line)"
# Each type is half as common as the one before it.
ERROR_TYPES = [f"fault_{letter}" for letter in "abcdefghijkl"]


def write_log(path: Path, requests: int, form: str, seed: int) -> None:
    random = Random(seed)
    texts = [" ".join(random.choices(WORDS, k=random.randint(10, 40))) for _ in range(1000)]
    with path.open("w") as file:
        for number in range(requests):
            moment = datetime.fromtimestamp(1.8e9 + number / 20, UTC).isoformat()
            record = {"time": moment, "latencyMs": round(random.lognormvariate(6.5, 0.4))}
            text, finish = random.choice(texts), "length" if random.random() < 0.01 else "stop"
            if random.random() < 0.01:
                record["error"] = {"type": "timeout", "message": "no answer in time"}
            elif form == "outputs":
                record |= {"text": text, "finishReason": finish}
            else:
                choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
                record["response"] = {"model": "m", "choices": [choice]}
            if form == "chat":
                record["request"] = {"model": "m", "messages": [{"role": "user", "content": text[:60]}]}
            record["caseId" if form == "outputs" else "request_id"] = f"req-{number:08}"
            file.write(json.dumps(record) + "\n")


def timed(folder: str, *arguments: str) -> tuple[float, float, float]:
    """Seconds by the clock and of the processor, and the largest process's MiB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def speed(requests: int, form: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        names = ["production.jsonl", "shadow.jsonl"]
        for seed, name in enumerate(names):
            write_log(Path(folder, name), requests, form, seed)
        Path(folder, "p.yaml").write_text(
            "baseline: {recorded: production.jsonl}\ncandidate: {recorded: shadow.jsonl}"
        )
        size = sum(Path(folder, name).stat().st_size for name in names)
        print(f"{requests:,} requests a side, {size / 2**20:,.0f} MiB in all")
        jobs = {
            "bare json.loads loop": ["-c", BARE_LOOP, *names],
            "evalkit.shadow(), no page": ["-c", "import evalkit; evalkit.shadow('p.yaml')"],
            "evalkit shadow, with page": ["-m", "evalkit", "shadow", "p.yaml"],
        }
        figures = {name: timed(folder, *arguments) for name, arguments in jobs.items()}
    bare = next(iter(figures.values()))
    for name, (clock, processor, memory) in figures.items():
        print(
            f"{name:27} {clock:6.1f} s ({clock / bare[0]:.2f}×), "
            f"CPU {processor:6.1f} s ({processor / bare[1]:.2f}×), {memory:5.0f} MiB"
        )


def simulated_log(random, size, errors=0.01, cut_off=0.02, slower=1.0, new_type=0.0, kept=1.0, types=12):
    draws, times = random.random((4, size)), random.lognormal(6.5, 0.5, size) * slower
    kinds = np.minimum(random.geometric(0.5, size), types) - 1
    records = []
    for number in np.flatnonzero(draws[3] < kept).tolist():
        error = ERROR_TYPES[kinds[number]] if draws[0, number] < errors else None
        record = {"caseId": number + 1, "text": "an answer", "latencyMs": float(times[number])}
        record["error"] = "out_of_memory" if draws[1, number] < new_type else error
        records.append(record | {"finishReason": "length" if draws[2, number] < cut_off else "stop"})
    return read_log(records)


def verdicts(runs: int) -> None:
    scenarios = [
        ("unchanged", 200, {}),
        ("unchanged", 2000, {}),
        ("unchanged, 10% errors and cut-offs on both sides", 2000, {"errors": 0.1, "cut_off": 0.1}),
        ("unchanged, 20% mirrored", 2000, {"kept": 0.2}),
        ("errors from 1% to 3%", 2000, {"errors": 0.03}),
        ("cut-offs from 2% to 5%", 2000, {"cut_off": 0.05}),
        ("a new error type in 0.5%", 2000, {"new_type": 0.005}),
        ("50% slower", 2000, {"slower": 1.5}),
        ("5% dropped", 2000, {"kept": 0.95}),
        ("unchanged, two types of error", 2000, {"types": 2}),
    ]
    print("| Shadow | Production's requests | block | review | pass |\n|---|---|---|---|---|")
    for seed, (name, size, change) in enumerate(scenarios):
        random, statuses = np.random.default_rng(seed), Counter()
        is_unchanged = name.startswith("unchanged")
        percent = 100 * change.get("kept", 1) if is_unchanged else 100
        parameters = RolloutParameters(shadow=ShadowSettings(mirror_percent=percent))
        for _ in range(runs):
            production = simulated_log(random, size, **(change | {"kept": 1} if is_unchanged else {}))
            pairs = PairedLogs.of(production, simulated_log(random, size, **change))
            found = gates.on_mirror(pairs, production, parameters)
            statuses[min((one.gate.status for one in found), key=STATUSES.index)] += 1
        shares = " | ".join(f"{statuses[status] / runs:.1%}" for status in ("block", "review", "pass"))
        print(f"| {name} | {size:,} | {shares} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "verdicts"], nargs="?", default="speed")
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--format", choices=["outputs", "chat"], default="outputs")
    parser.add_argument("--runs", type=int, default=400)
    given = parser.parse_args()
    if given.what == "speed":
        speed(given.requests, given.format)
    else:
        verdicts(given.runs)
