"""How many false alarms health adds on unchanged systems, and what it makes of real models' answers.

    EVALKIT_REFERENCE_DATA=... python benchmarks/health.py [--runs 200]

An unchanged release has 300 cases (60 of high risk) that the system gets right, and is gated with the default
settings. Its answers are broken now and then, on both sides alike. The checks alone would pass every such
release, so each one that is held is health's doing.
"""

import argparse
import json
import os
import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from pathlib import Path

import evalkit

RISKS = ["high"] * 60 + ["medium"] * 120 + ["low"] * 120
CASES = [
    {"id": str(n), "risk": risk, "input": f"Can I return order {n}?", "requiredFacts": ["30 days"]}
    for n, risk in enumerate(RISKS)
]
GOOD = "Orders can be returned within 30 days of purchase."
BROKEN = [
    {"text": GOOD, "finishReason": "length"},
    {"text": "You have 30 days. " * 8},
    {"text": f"{GOOD}<|im_end|>"},
    {"text": "Los pedidos se pueden devolver en un plazo de 30 days desde la compra."},
]
# The share of answers that are broken, the kinds of fault, and the share of cases that they fall on.
SYSTEMS = {
    "never broken": (0.0, BROKEN, 1.0),
    "0.2% cut off": (0.002, BROKEN[:1], 1.0),
    "1% cut off": (0.01, BROKEN[:1], 1.0),
    "3% cut off": (0.03, BROKEN[:1], 1.0),
    "3% cut off, all in a tenth of the cases": (0.03, BROKEN[:1], 0.1),
    "15% cut off": (0.15, BROKEN[:1], 1.0),
    "8% with one of four faults": (0.08, BROKEN, 1.0),
}
HEALTHY = ("gpt4_1106_preview", "claude-3-opus-20240229", "mistral-large-2402")
DEGENERATE = ("guanaco-7b", "phi-2", "gemma-2b-it", "Nanbeige2-8B-Chat")


def system_with(rates, faults, dice):
    async def answer(request):
        is_broken = dice.random() < rates[int(request.id)]
        reply = dice.choice(faults) if is_broken else {"text": GOOD + " It is free." * dice.randrange(3)}
        # Heavy tails, as real latencies and costs have.
        return reply | {"latencyMs": 800 * dice.lognormvariate(0, 1), "cost": dice.lognormvariate(-7, 0.7)}

    return answer


def unchanged_release(job):
    name, seed = job
    dice, (share, faults, reach) = random.Random(f"{name} {seed}"), SYSTEMS[name]
    rates = [share / reach if dice.random() < reach else 0.0 for _ in CASES]
    sides = {side: system_with(rates, faults, dice) for side in ("baseline", "candidate")}
    with tempfile.TemporaryDirectory() as out:
        verdict = evalkit.evaluate({"cases": CASES, **sides}, out).verdict
    return verdict.status, sum(verdict.calls.values()) / (2 * len(CASES))


def real_change(models):
    folder = Path(os.environ["EVALKIT_REFERENCE_DATA"], "alpaca-eval")
    cases = list(map(json.loads, (folder / "questions.jsonl").read_text().splitlines()))
    baseline, candidate = ({"recorded": str(folder / f"{model}.jsonl")} for model in models)
    with tempfile.TemporaryDirectory() as out:
        verdict = evalkit.evaluate(
            {"cases": cases, "baseline": baseline, "candidate": candidate}, out
        ).verdict
    held = [f"{gate.name} ({gate.status})" for gate in verdict.reasons if gate.name.startswith("health")]
    return f"| {' | '.join(models)} | {', '.join(held) or 'healthy'} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers) as pool:
        print("| Unchanged system | Blocked | Review | Calls |\n|---|---|---|---|")
        for name in SYSTEMS:
            statuses, calls = zip(
                *pool.map(unchanged_release, [(name, seed) for seed in range(arguments.runs)]), strict=True
            )
            shares = [f"{Counter(statuses)[status] / len(statuses):.1%}" for status in ("block", "review")]
            print(f"| {name} | {' | '.join(shares)} | {sum(calls) / len(calls):.2f}× |", flush=True)
        print("\n| Baseline | Candidate | Health |\n|---|---|---|")
        changes = [*permutations(HEALTHY, 2), *((old, new) for new in DEGENERATE for old in HEALTHY)]
        print("\n".join(pool.map(real_change, changes)))


if __name__ == "__main__":
    main()
