"""CPU time and peak memory of `slice_table`, against scipy.stats.bootstrap with as many resamples.

Usage: python benchmarks/slices.py
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import bootstrap

from evalkit.stats import paired_interval, paired_test, slice_table

Array = np.typing.NDArray[Any]
CASES, RESAMPLES = 10_000, 2000


def suite(kind: str, cases: int) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    if kind == "pass/fail":
        passes = random.random(cases) < 0.8
        return passes.astype(float), (passes ^ (random.random(cases) < 0.1)).astype(float)
    scores = random.beta(5, 2, cases)
    return scores, np.clip(scores + random.normal(0, 0.1, cases), 0, 1)


def random_slices(count: int, smallest: int, largest: int) -> dict[int, Array]:
    random = np.random.default_rng(1)
    sizes = np.geomspace(smallest, largest, count).round().astype(int)
    return {name: np.sort(random.choice(CASES, size, replace=False)) for name, size in enumerate(sizes)}


def scipy_table(baseline: Array, candidate: Array, slices: dict[int, Array], seed: int) -> None:
    """scipy at its quickest: percentile intervals of ready-made differences, and no p-values."""
    differences, random = candidate - baseline, np.random.default_rng(seed)
    for index in slices.values():
        sample = (differences[index],)
        bootstrap(sample, np.mean, n_resamples=RESAMPLES, method="percentile", random_state=random)


def cost(work: Callable[..., object]) -> tuple[float, float]:
    """Least CPU milliseconds of three runs, and peak megabytes. New seeds keep draws from being reused."""
    times = []
    for _ in range(3):
        started = time.process_time()
        work(seed=time.perf_counter_ns())
        times.append(time.process_time() - started)
    tracemalloc.start()
    work(seed=time.perf_counter_ns())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times) * 1000, peak / 1e6


def main() -> None:
    layouts = {
        "50 of 100 to 10,000 cases": random_slices(50, 100, CASES),
        "50 of 200 cases": random_slices(50, 200, 200),
        "2,000 of 2 to 20 cases": random_slices(2000, 2, 20),
    }
    print("| Values | Slices | evalkit | scipy | Time ratio |\n|---|---|---|---|---|")
    for kind in ("pass/fail", "scores"):
        for layout, slices in layouts.items():
            arguments = (*suite(kind, CASES), slices)
            ours = cost(partial(slice_table, *arguments, resamples=RESAMPLES))
            theirs = cost(partial(scipy_table, *arguments))
            cells = " | ".join(f"{ms:,.0f} ms, {megabytes:.1f} MB" for ms, megabytes in (ours, theirs))
            print(f"| {kind} | {layout} | {cells} | 1/{theirs[0] / ours[0]:.0f} |")
    print("\n| Scores | `paired_interval` | `paired_test` |\n|---|---|---|")
    for cases in (3000, 100_000):
        costs = [cost(partial(work, *suite("scores", cases))) for work in (paired_interval, paired_test)]
        print(f"| {cases:,} cases | " + " | ".join(f"{ms:.1f} ms, {mb:.1f} MB" for ms, mb in costs) + " |")


if __name__ == "__main__":
    main()
