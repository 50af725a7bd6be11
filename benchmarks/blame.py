"""How often `evalkit.blame` names the right changes, and at what cost, on simulated releases.

    python benchmarks/blame.py [--runs 100] [--releases ...]

Each release has 12 changes and 300 cases, a fifth of them of high risk. Their pass rates come from
Beta(0.211, 0.063), and the culprits take 6 cases from 0.95 to 0.1. It goes through `evalkit.evaluate`
with the default gates, and then `evalkit.blame`. It counts only if the gate flags a case of each culprit.
"""

import argparse
import io
import os
import random
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path
from statistics import fmean, quantiles

import evalkit

CHANGES, CASES, BROKEN = 12, 300, 6
# The number of changes in each culprit.
RELEASES = {"one": [1], "together": [2], "separate": [1, 1], "none": []}
# Outside the function, so that it is no part of either side.
WORLD = type("World", (), {})()


async def system(request, **changes):
    rate = WORLD.rates[request.id]
    if (culprit := WORLD.culprits.get(request.id)) and all(changes[name] for name in culprit):
        rate = 0.1
    return "ok" if WORLD.dice.random() < rate else "no"


def gate(release, seed):
    """Returns the parameters and the run."""
    dice = WORLD.dice = random.Random(f"{release}-{seed}")
    names, ids = [f"c{n}" for n in range(CHANGES)], [f"q{n}" for n in range(CASES)]
    guilty = iter(dice.sample(names, CHANGES))
    culprits = [frozenset(next(guilty) for _ in range(size)) for size in RELEASES[release]]
    broken = dice.sample(ids, BROKEN) if culprits else []
    WORLD.culprits = {case: culprits[n % len(culprits)] for n, case in enumerate(broken)}
    WORLD.rates = {case: 0.95 if case in broken else dice.betavariate(0.211, 0.063) for case in ids}
    risks = ["high", "medium", "medium", "low", "low"]
    parameters = {
        "cases": [
            {"id": case, "risk": risks[n % 5], "input": case, "requiredFacts": ["ok"]}
            for n, case in enumerate(ids)
        ],
        "baseline": {"python": system, "arguments": dict.fromkeys(names, 0)},
        "candidate": {"python": system, "arguments": dict.fromkeys(names, 1)},
        "remember": False,
    }
    return parameters, evalkit.evaluate(parameters, f"outputs/{release}-{seed}")


def measure(release, seed):
    parameters, run = gate(release, seed)
    flagged = run.results.query("movement in ('regressed', 'suspect')")["case_id"]
    truth = {case: WORLD.culprits[case] for case in flagged if case in WORLD.culprits}
    if set(truth.values()) != set(WORLD.culprits.values()):
        return None
    began = time.process_time()
    with redirect_stderr(io.StringIO()):
        found = evalkit.blame(parameters, run.path)
    named = {
        frozenset(c.removeprefix("arguments.") for c in one.changes): one.cases for one in found.culprits
    }
    right = [WORLD.culprits.get(case) == changes for changes, cases in named.items() for case in cases]
    return {
        "exact": set(named) == set(truth.values()) and all(right),
        "innocent": bool(set().union(*named) - set().union(*truth.values())),
        "explained": sum(right),
        "flagged": len(truth),
        "calls": found.calls,
        "seconds": time.process_time() - began,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--releases", nargs="+", choices=RELEASES, default=list(RELEASES))
    arguments = parser.parse_args()
    print("| Culprits | Releases | Exact | Innocent | Cases explained | Calls | 90th centile | CPU s |")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("parameters").mkdir()
        for release in arguments.releases:
            rows = list(filter(None, (measure(release, seed) for seed in range(arguments.runs))))
            mean = {key: fmean(row[key] for row in rows) for key in rows[0]}
            print(
                f"| {release} | {len(rows)} | {mean['exact']:.0%} | {mean['innocent']:.0%} "
                f"| {mean['explained']:.1f} of {mean['flagged']:.1f} | {mean['calls']:.0f} "
                f"| {quantiles([row['calls'] for row in rows], n=10)[-1]:.0f} | {mean['seconds']:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
