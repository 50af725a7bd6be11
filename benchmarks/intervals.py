"""Coverage and width of `paired_interval`, and false alarms of `run_noise`, on simulated suites.

Usage: python benchmarks/intervals.py [coverage | noise] [--suites N] [--alpha A]
"""

import argparse
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evalkit.stats import paired_interval, run_noise

Array = np.typing.NDArray[Any]
Random = np.random.Generator
Draw = Callable[[Random, int], tuple[Array, Array]]


class Scenario(NamedTuple):
    draw: Draw
    bounds: tuple[float, float] | None = None
    grouped: bool = False


def flips(regress: float, fix: float) -> Draw:
    def draw(random: Random, cases: int) -> tuple[Array, Array]:
        luck = random.random(cases)
        return luck < 1 - fix, luck >= regress

    return draw


def scores(shift: float, sd: float, collapse: float = 0.0) -> Draw:
    def draw(random: Random, cases: int) -> tuple[Array, Array]:
        baseline = random.beta(8, 2, cases)
        candidate = np.clip(baseline + random.normal(shift, sd, cases), 0, 1)
        return baseline, np.where(random.random(cases) < collapse, 0, candidate)

    return draw


def pass_shares(random: Random, cases: int) -> tuple[Array, Array]:
    rates = random.beta(0.6, 0.2, cases)
    return random.binomial(5, rates) / 5, random.binomial(5, rates * 0.95) / 5


def ratings(random: Random, cases: int) -> tuple[Array, Array]:
    baseline = random.choice([2, 3, 4, 5], cases, p=[0.05, 0.15, 0.4, 0.4])
    candidate = np.clip(baseline + random.choice([-1, 0, 1], cases, p=[0.1, 0.8, 0.1]), 1, 5)
    return baseline, np.where(random.random(cases) < 0.04, 1, candidate)


def latencies(random: Random, cases: int) -> tuple[Array, Array]:
    typical = random.lognormal(6, 0.6, cases)
    return typical * random.lognormal(0, 0.3, cases), typical * random.lognormal(0.1, 0.7, cases)


SCENARIOS = {
    "no flips": Scenario(flips(0, 0)),
    "3% regress, 1% fixed": Scenario(flips(0.03, 0.01)),
    "1% regress, 1% fixed": Scenario(flips(0.01, 0.01)),
    "1% regress": Scenario(flips(0.01, 0)),
    "3% regress": Scenario(flips(0.03, 0)),
    "10% regress": Scenario(flips(0.1, 0)),
    "15% regress, 15% fixed": Scenario(flips(0.15, 0.15)),
    "48% regress, 15% fixed": Scenario(flips(0.48, 0.15)),
    "90% regress, 5% fixed": Scenario(flips(0.9, 0.05)),
    "pass shares of 5 trials": Scenario(pass_shares),
    "scores, sd 0.01": Scenario(scores(-0.002, 0.01)),
    "scores, sd 0.15": Scenario(scores(-0.05, 0.15)),
    "scores, 5% collapse": Scenario(scores(0, 0.02, collapse=0.05)),
    "scores, 1% collapse": Scenario(scores(0, 0.02, collapse=0.01)),
    "scores, 0.3% collapse": Scenario(scores(0, 0.02, collapse=0.003)),
    "1 to 5 ratings, no bounds given": Scenario(ratings),
    "latency, no bounds given": Scenario(latencies),
    "latency, bounds (0, inf)": Scenario(latencies, bounds=(0, math.inf)),
    "uneven groups, 10% regress, 3% fixed": Scenario(flips(0.1, 0.03), grouped=True),
    "uneven groups, scores": Scenario(scores(-0.05, 0.15), grouped=True),
}


def measure(scenario: Scenario, cases: int, suites: int) -> tuple[float, float]:
    """The share of intervals that hold the true difference, and their mean width over the ideal one."""
    random = np.random.default_rng(cases)
    before, after = scenario.draw(random, 2_000_000)
    population = after.astype(float) - before
    truth, sd = population.mean(), population.std()
    covered, widths, ideals = 0, 0.0, 0.0
    for _ in range(suites):
        # All cases of a group share one outcome, the worst that dependence can be.
        groups = np.arange(cases)
        if scenario.grouped:
            groups = groups[: cases // 4].repeat(random.geometric(1 / 4, cases // 4))
        baseline, candidate = (side[groups] for side in scenario.draw(random, cases))
        labels = groups.tolist() if scenario.grouped else None
        seed = int(random.integers(4))
        interval = paired_interval(baseline, candidate, groups=labels, bounds=scenario.bounds, seed=seed)
        covered += interval.low <= truth <= interval.high
        widths += interval.high - interval.low
        ideals += 2 * 1.96 * sd * np.linalg.norm(np.bincount(groups)) / len(groups)
    return covered / suites, widths / ideals if sd else math.nan


# Each draws a system, and returns a function that runs it for some trials a case.
System = Callable[[Random, int], Callable[[int], Array]]


def flaky(share: float, low: float, high: float) -> System:
    def system(random: Random, cases: int) -> Callable[[int], Array]:
        rates = np.where(np.arange(cases) < share * cases, random.uniform(low, high, cases), 1)
        return lambda trials: (random.random((cases, trials)) < rates[:, None]).astype(float)

    return system


def wobbly(unevenness: float, collapse: float = 0.0) -> System:
    def system(random: Random, cases: int) -> Callable[[int], Array]:
        sds = 0.03 * random.lognormal(0, unevenness, (cases, 1))
        return lambda trials: (
            random.normal(0.7, sds, (cases, trials)) * (random.random((cases, trials)) >= collapse)
        )

    return system


SYSTEMS = {
    "pass/fail, all flaky": flaky(1, 0.2, 0.8),
    "pass/fail, all fail 1 time in 10": flaky(1, 0.9, 0.9),
    "pass/fail, 20% flaky": flaky(0.2, 0.2, 0.8),
    "scores, equally noisy": wobbly(0),
    "scores, unequally noisy": wobbly(1),
    "scores, 5% of trials collapse": wobbly(0, collapse=0.05),
}


def false_alarms(system: System, cases: int, alpha: float, separate: bool, suites: int) -> str:
    """How often an unchanged system's drop exceeds the band: in all, and where the band is above zero."""
    random = np.random.default_rng(cases)
    alarms, bands = np.empty(suites), np.empty(suites)
    for suite in range(suites):
        run = system(random, cases)
        if separate:
            bands[suite] = run_noise(run(2), repeats=(1, 1), alpha=alpha, seed=suite).band
            drops = (run(200) - run(200)).mean(axis=0)
        else:
            baseline, candidate = run(2), run(2)
            bands[suite] = run_noise(baseline, candidate, alpha=alpha, seed=suite).band
            drops = baseline.mean() - candidate.mean()
        alarms[suite] = np.mean(drops > bands[suite] + 1e-12)
    return f"{alarms.mean():.2%}" + ("" if bands.all() else f" ({alarms[bands > 0].mean():.2%})")


def print_table(header: list[str], rows: dict[str, list[str]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name, cells in rows.items():
        print("| " + " | ".join([name, *cells]) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["coverage", "noise"], default="coverage")
    parser.add_argument("--suites", type=int, default=2000, help="simulated suites for each figure")
    parser.add_argument("--alpha", type=float, default=0.05, help="the noise band's error rate")
    options = parser.parse_args()
    rows = {}
    if options.table == "noise":
        columns = [(cases, separate) for separate in (False, True) for cases in (10, 30)]
        for name, system in SYSTEMS.items():
            rows[name] = [false_alarms(system, n, options.alpha, own, options.suites) for n, own in columns]
        labels = [f"{'separate' if separate else 'same'} run, {cases} cases" for cases, separate in columns]
        print_table(["System", *labels], rows)
        return
    sizes = [10, 30, 100, 300, 1000]
    for name, scenario in SCENARIOS.items():
        results = [measure(scenario, cases, options.suites) for cases in sizes]
        widths = ["" if math.isnan(width) else f"{width:.2f}×" for _, width in results[-2:]]
        rows[name] = [f"{coverage:.1%}" for coverage, _ in results] + widths
    print_table(["Scenario", *map(str, sizes), "Width, 300", "Width, 1000"], rows)


if __name__ == "__main__":
    main()
