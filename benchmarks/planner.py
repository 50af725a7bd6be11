"""Checks the planner against the real gate: how often is the drop that it plans for caught?

    python benchmarks/planner.py [RELEASES]

A noise study measures a made-up system, and the planner sizes a suite for a drop. Real releases of that size
then compare the system with a copy that is worse by that drop. The cases are low-risk, so that no gate on
single cases helps. "Caught" is any verdict but a pass.
"""

import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import chdir
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import evalkit
from evalkit import stats

MEASURED_CASES = 200


class Scenario(NamedTuple):
    name: str
    # The cases' true pass rates, in turn.
    rates: tuple[float, ...]
    drop: float
    repeats: int = 1

    @property
    def is_deterministic(self) -> bool:
        return set(self.rates) <= {0, 1}


MOSTLY_STEADY, NOISY = (1, 1, 1, 1, 1, 1, 1, 0.9, 0.6, 0), (1, 0.95, 0.8, 0.7, 0.4)
DETERMINISTIC = Scenario("deterministic", (1, 1, 1, 1, 1, 1, 1, 1, 1, 0), 0.12)
SCENARIOS = [
    DETERMINISTIC,
    Scenario("mostly steady", MOSTLY_STEADY, 0.1),
    Scenario("mostly steady", MOSTLY_STEADY, 0.06, repeats=3),
    Scenario("mostly steady", MOSTLY_STEADY, 0.05, repeats=5),
    Scenario("noisy", NOISY, 0.14),
    Scenario("noisy", NOISY, 0.08, repeats=3),
    Scenario("noisy", NOISY, 0.07, repeats=5),
]


def suite(size: int) -> list[dict[str, Any]]:
    return [
        {"id": str(n), "risk": "low", "input": f"Question {n}", "requiredFacts": ["ok"]} for n in range(size)
    ]


def system(scenario: Scenario, size: int, drop: float, dice: Random) -> Callable[[Any], Awaitable[str]]:
    factor = 1 - drop / fmean(scenario.rates)
    rates = [scenario.rates[n % len(scenario.rates)] * factor for n in range(size)]
    if scenario.is_deterministic:
        # A worse deterministic system is still deterministic: some of its cases now always fail.
        rates = [float(dice.random() < rate) for rate in rates]

    async def answer(request: Any) -> str:
        return "ok" if dice.random() < rates[int(request.id)] else "wrong"

    return answer


def check(scenario: Scenario, releases: int) -> tuple[int, int]:
    """The cases that the planner asks for, and in how many releases of that size the drop is caught."""
    dice, settings = Random(0), {"repeats": scenario.repeats, "remember": False, "concurrency": 1}
    measured = {"cases": suite(MEASURED_CASES), "baseline": system(scenario, MEASURED_CASES, 0, dice)}
    options = evalkit.measure_noise(measured | settings).plan(scenario.drop).options
    size = int(options.set_index("repeats")["cases"][scenario.repeats])
    caught = 0
    for _ in range(releases):
        baseline, candidate = (system(scenario, size, drop, dice) for drop in (0, scenario.drop))
        sides = {"baseline": baseline, "candidate": candidate, "allow_self_comparison": True}
        # In a project of its own, so that no release learns from an earlier one.
        with tempfile.TemporaryDirectory() as project, chdir(project):
            Path("parameters").mkdir()
            caught += evalkit.evaluate({"cases": suite(size)} | sides | settings).verdict.status != "pass"
    return size, caught


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    print("| System | Drop | Repeats | Cases planned | Caught (80% promised) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for each in SCENARIOS:
            cases, hits = check(each, count)
            share = "{:.0%} ({:.0%} to {:.0%})".format(*stats.share_interval(hits, count))
            print(f"| {each.name} | {each.drop:.0%} | {each.repeats} | {cases} | {share} |", flush=True)
