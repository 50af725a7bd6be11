"""How often the verdict is right, and at what cost, on simulated releases.

    EVALKIT_REFERENCE_DATA=... python benchmarks/verdict.py [--runs 200] [--systems tau-bench ...]

Each release has 300 cases (60 high, 120 medium and 120 low risk) whose pass rates are drawn from a real
system's recorded trials, and goes through `evalkit.evaluate` with the default gates. The textbook rules are
simulated beside it on the same rates.
"""

import argparse
import json
import os
import random
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import evalkit

RISKS = ["high"] * 60 + ["medium"] * 120 + ["low"] * 120
CASES = [
    {"id": str(n), "risk": risk, "input": "?", "requiredFacts": ["right"]} for n, risk in enumerate(RISKS)
]
FILES = {
    "gpt-4": "cruxeval/gpt-4-0613.jsonl",
    "gpt-4-cot": "cruxeval/gpt-4-0613-cot.jsonl",
    "codellama": "cruxeval/codellama-13b.jsonl",
    "codellama-python": "cruxeval/codellama-python-13b.jsonl",
    "tau-bench": "tau-bench/gpt-4o.jsonl",
}
MADE_UP = {"deterministic": [1.0] * 9 + [0.0], "every case at 0.97": [0.97]}
# The cases that change, and their pass rate before and after.
RELEASES = {
    "unchanged": ([], 1, 1),
    "high 1 to 0": ([0], 1, 0),
    "high 1 to 0.5": ([0], 1, 0.5),
    "high 0.9 to 0": ([0], 0.9, 0),
    "4 medium 1 to 0": ([60, 61, 62, 63], 1, 0),
    "broad decline": None,
}
COLUMNS = [
    ("unchanged", "blocked", {"block"}),
    ("unchanged", "not passed", {"block", "review", "invalid"}),
    ("high 1 to 0", "blocked", {"block"}),
    ("high 1 to 0.5", "blocked", {"block"}),
    ("high 0.9 to 0", "passed", {"pass"}),
    ("4 medium 1 to 0", "blocked", {"block"}),
    ("broad decline", "blocked", {"block"}),
]
TEXTBOOK = {"one trial": 1, "majority of 5": 5, "15 trials, exact test": 15}


def recorded_rates(system):
    if system in MADE_UP:
        return MADE_UP[system]
    trials = defaultdict(list)
    for line in Path(os.environ["EVALKIT_REFERENCE_DATA"], FILES[system]).read_text().splitlines():
        row = json.loads(line)
        trials[row["caseId"]].append(row["pass"] if "pass" in row else row["scores"]["reward"])
    return [sum(grades) / len(grades) for grades in trials.values()]


def draw_release(rates, release, dice):
    baseline = dice.choices(rates, k=len(RISKS))
    if RELEASES[release] is None:
        return baseline, [
            rate * (1 if risk == "high" else 0.85) for rate, risk in zip(baseline, RISKS, strict=True)
        ]
    candidate, (changed, before, after) = list(baseline), RELEASES[release]
    for case in changed:
        baseline[case], candidate[case] = before, after
    return baseline, candidate


def system_with(rates, dice):
    async def answer(request):
        return "right" if dice.random() < rates[int(request.id)] else "wrong"

    return answer


def textbook_verdict(baseline, candidate, trials, seed):
    """No high-risk regression and at most two of medium risk, each case judged alone on a fixed count."""
    before, after = np.random.default_rng(seed).binomial(trials, [baseline, candidate]).tolist()
    regressed = Counter(
        risk
        for risk, b, c in zip(RISKS, before, after, strict=True)
        if (evalkit.stats.count_test(b, trials, c, trials) <= 0.005 if trials > 5 else c < trials / 2 < b)
    )
    return "block" if regressed["high"] or regressed["medium"] > 2 else "pass"


def simulate(job):
    system, rates, release, seed = job
    dice = random.Random(f"{system} {release} {seed}")
    baseline, candidate = draw_release(rates, release, dice)
    sides = {"baseline": system_with(baseline, dice), "candidate": system_with(candidate, dice)}
    with tempfile.TemporaryDirectory() as out:
        verdict = evalkit.evaluate({"cases": CASES, **sides}, out).verdict
    others = {rule: (textbook_verdict(baseline, candidate, n, seed), n) for rule, n in TEXTBOOK.items()}
    return {"evalkit": (verdict.status, sum(verdict.calls.values()) / (2 * len(CASES)))} | others


def row(label, outcomes, rule):
    shares = [
        np.mean([one[rule][0] in counted for one in outcomes[release]]) for release, _, counted in COLUMNS
    ]
    calls = [np.mean([one[rule][1] for one in runs]) for runs in outcomes.values()]
    cells = [label, *(f"{share:.1%}" for share in shares), f"{calls[0]:.2f}×", f"{max(calls):.2f}×"]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=200, help="of each change; twice as many are unchanged")
    parser.add_argument("--systems", nargs="+", choices=[*FILES, *MADE_UP], default=[*FILES, *MADE_UP])
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    head = ["", *(f"{release}: {what}" for release, what, _ in COLUMNS), "calls, unchanged", "calls, highest"]
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    pooled = defaultdict(list)
    with ProcessPoolExecutor(arguments.workers) as pool:
        for system in arguments.systems:
            rates, outcomes = recorded_rates(system), {}
            for release in RELEASES:
                seeds = range(arguments.runs * (2 if release == "unchanged" else 1))
                outcomes[release] = list(
                    pool.map(simulate, [(system, rates, release, seed) for seed in seeds])
                )
                pooled[release] += outcomes[release] if system in FILES else []
            print(row(system, outcomes, "evalkit"), flush=True)
    for rule in ("evalkit", *TEXTBOOK) if pooled["unchanged"] else ():
        print(row(f"the real systems together: {rule}", pooled, rule))


if __name__ == "__main__":
    main()
