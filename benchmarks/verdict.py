"""How often the verdict is right, and at what cost, on simulated releases.

    python benchmarks/verdict.py [--runs 200] [--cases 300] [--suites ...] [--releases ...]

Each release goes through `evalkit.evaluate` with the default gates. A fifth of its cases are of high risk,
and the rest are split between medium and low. Each case has a true pass rate, drawn anew for every release.
"""

import argparse
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import evalkit

# The first is fitted to GPT-4's trials on CRUXEval, and the last to a GPT-4o agent's on τ-bench.
SUITES = {
    "typical": lambda dice: dice.betavariate(0.211, 0.063),
    "curated": lambda dice: dice.betavariate(1.2, 0.1),
    "constant": lambda dice: 0.97,
    "deterministic": lambda dice: float(dice.random() < 0.9),
    "agent": lambda dice: dice.betavariate(0.64, 0.86),
}
BLOCKED, HELD, PASSED = ("blocked", {"block"}), ("held", {"block", "review", "invalid"}), ("passed", {"pass"})


class Release(NamedTuple):
    counts: tuple[str, set[str]]
    # Cases that are given a rate on each side: their risk, how many, and the two rates.
    planted: tuple[str, int, float, float] | None = None
    # The risks whose rates are multiplied for the candidate, and by what.
    scaled: tuple[tuple[str, ...], float] = ((), 1)
    # Trials of each case that an earlier run of the same baseline left.
    remembered: int = 0
    # Ordinary releases with the same baseline that came before.
    earlier_runs: int = 0
    # What both sides' rates have been multiplied by since then.
    drift: float = 1
    # The share of cases that break, with `fail_fast`.
    broken: float = 0


RELEASES = {
    "unchanged": Release(HELD),
    "high-1-0.5": Release(BLOCKED, ("high", 1, 1, 0.5)),
    "high-0.9-0": Release(PASSED, ("high", 1, 0.9, 0)),
    "high-1-0.8": Release(HELD, ("high", 1, 1, 0.8)),
    "4-medium": Release(BLOCKED, ("medium", 4, 1, 0)),
    "rest-0.95": Release(HELD, scaled=(("medium", "low"), 0.95)),
    "high-0.9": Release(HELD, scaled=(("high",), 0.9)),
    "later-unchanged": Release(HELD, earlier_runs=2),
    "later-high-1-0.5": Release(BLOCKED, ("high", 1, 1, 0.5), earlier_runs=2),
    "later-rest-0.85": Release(HELD, scaled=(("medium", "low"), 0.85), remembered=5),
    "later-drift": Release(BLOCKED, remembered=5, drift=0.85),
    "fail-fast": Release(BLOCKED, broken=0.5),
}
# The hosted model behind both sides, which can change while they stay the same systems.
WORLD = {}


async def baseline(request):
    return _answer("baseline", request)


async def candidate(request):
    return _answer("candidate", request)


def _answer(side, request):
    # Looked up by name, so that evalkit does not see it, as it would not see a hosted model.
    world = globals()["WORLD"]
    return "right" if world["dice"].random() < world[side][int(request.id)] else "wrong"


def draw_rates(suite, release, risks, dice):
    before = [SUITES[suite](dice) for _ in risks]
    scaled, factor = release.scaled
    after = [
        rate * (factor if risk in scaled else 1) * (dice.random() >= release.broken)
        for rate, risk in zip(before, risks, strict=True)
    ]
    if release.planted:
        risk, count, old, new = release.planted
        for case in dice.sample([n for n, own in enumerate(risks) if own == risk], count):
            before[case], after[case] = old, new
    return before, after


def simulate(suite, name, size, seed):
    """The verdict, and the calls as a multiple of one trial a side."""
    release, dice = RELEASES[name], random.Random(f"{suite} {name} {seed}")
    risks = [("high", "medium", "low", "medium", "low")[n % 5] for n in range(size)]
    cases = [
        {"id": str(n), "risk": risk, "input": f"Question {n}", "requiredFacts": ["right"]}
        for n, risk in enumerate(risks)
    ]
    before, after = draw_rates(suite, release, risks, dice)
    sides = {"cases": cases, "baseline": baseline, "candidate": candidate}
    with tempfile.TemporaryDirectory() as folder:
        WORLD.update(dice=dice, baseline=before, candidate=before)
        for number in range(release.earlier_runs):
            evalkit.evaluate(out=Path(folder, f"run-{number}"), **sides)
        if release.remembered:
            evalkit.evaluate(out=Path(folder, "earlier"), repeats=release.remembered, confirm=False, **sides)
        before, after = ([rate * release.drift for rate in rates] for rates in (before, after))
        WORLD.update(dice=dice, baseline=before, candidate=after)
        verdict = evalkit.evaluate(out=Path(folder, "now"), fail_fast=bool(release.broken), **sides).verdict
    return verdict.status, sum(verdict.calls.values()) / (2 * size)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=200, help="of each release on each suite")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--releases", nargs="+", choices=RELEASES, default=list(RELEASES))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    print(f"| Release | {' | '.join(arguments.suites)} |\n{'|---' * (1 + len(arguments.suites))}|")
    with ProcessPoolExecutor(arguments.workers) as pool:
        for name in arguments.releases:
            word, statuses = RELEASES[name].counts
            cells = []
            for suite in arguments.suites:
                jobs = [pool.submit(simulate, suite, name, arguments.cases, n) for n in range(arguments.runs)]
                verdicts, calls = zip(*(job.result() for job in jobs), strict=True)
                cells.append(f"{fmean(status in statuses for status in verdicts):.1%}, {fmean(calls):.2f}×")
            print(f"| {name}: {word} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
