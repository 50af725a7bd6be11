"""How often the canary's default triggers decide rightly, on simulated traffic.

Each run has 100 looks at 20,000 canary requests, with nine times as many on the baseline.

    python benchmarks/canary.py [--runs 400] [--seed 0] [--only TEXT]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from evalkit.stats import Rate
from evalkit.workflows.rollout.canary.decision import LookResult, take_look
from evalkit.workflows.rollout.canary.traffic import Histogram, TrafficCounts
from evalkit.workflows.rollout.canary_settings import Triggers

LOOKS, STEP, BASELINE_TIMES = 100, 200, 9
VLLM_BOUNDS = 1000 * np.array([0, 0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240])
# The bounds that `Histogram.of` gives a log. Counting into them saves binning anew at each look.
LOG_BOUNDS = 1.01 ** np.arange(2000)
Draw = Callable[[np.random.Generator, int], np.ndarray]


def lognormal(random: np.random.Generator, count: int) -> np.ndarray:
    return random.lognormal(np.log(1200), 0.6, count)


def pareto(random: np.random.Generator, count: int) -> np.ndarray:
    """So heavy a tail that it has no variance."""
    return 400 * (1 + random.pareto(1.1, count))


@dataclass(frozen=True)
class Service:
    errors: float = 0.01
    cut_off: float = 0.02
    filtered: float = 0.005
    latency: Draw = lognormal
    slowed: float = 1.0
    from_metrics: bool = False

    def traffic(self, random: np.random.Generator, step: int) -> Iterator[TrafficCounts]:
        bounds = VLLM_BOUNDS if self.from_metrics else LOG_BOUNDS
        errors, endings, times = 0, np.zeros(3, int), np.zeros((2, len(bounds) + 1), int)
        for look in range(1, LOOKS + 1):
            failed = int(random.binomial(step, self.errors))
            errors += failed
            shares = [self.cut_off, self.filtered, 1 - self.cut_off - self.filtered]
            endings += random.multinomial(step - failed, shares)
            drawn = [self.slowed * self.latency(random, step - failed)]
            drawn += [self.latency(random, step - failed) / 6] if self.from_metrics else []
            for counts, milliseconds in zip(times, drawn, strict=False):
                counts += np.bincount(np.searchsorted(bounds, milliseconds), minlength=len(counts))
            durations = (Histogram(bounds, n[:-1].cumsum(), int(n.sum())) if n.any() else None for n in times)
            cut_off, filtered = (Rate(int(count), int(endings.sum())) for count in endings[:2])
            yield TrafficCounts(look * step, errors, cut_off, filtered, *durations)


def looks(old: Service, new: Service, random: np.random.Generator) -> Iterator[LookResult]:
    triggers = Triggers()
    sides = zip(old.traffic(random, STEP * BASELINE_TIMES), new.traffic(random, STEP), strict=True)
    for baseline, candidate in sides:
        yield take_look({"baseline": baseline, "candidate": candidate}, triggers, triggers, 0)


def first_times(run: Iterator[LookResult], same: bool) -> tuple[float, float, float]:
    """The canary requests at the first rollback, the first promotion, and the first false alarm.

    An unchanged canary is watched to the end, and an alarm counts even where the margin overrules it.
    """
    block = promotion = alarm = np.inf
    for look in run:
        requests = look.requests["candidate"]
        if any(finding.worse >= 1 for finding in look.findings):
            alarm = min(alarm, requests)
        if look.status != "review" and min(block, promotion) == np.inf:
            block, promotion = (requests, np.inf) if look.status == "block" else (np.inf, requests)
            if not same:
                break
    return block, promotion, alarm


def scenarios() -> Iterator[tuple[str, Service, Service]]:
    usual = Service()
    for rate in (0.001, 0.01, 0.05, 0.2):
        same = Service(rate, rate, rate)
        yield f"unchanged, all rates {rate:.1%}", same, same
    for name, same in (
        ("", Service(latency=pareto)),
        (", buckets", Service(latency=pareto, from_metrics=True)),
    ):
        yield f"unchanged, Pareto latency{name}", same, same
    yield "errors 1% to 3%", usual, replace(usual, errors=0.03)
    yield "cut off 2% to 6%", usual, replace(usual, cut_off=0.06)
    for rate, edge in ((0.001, 0.00625), (0.01, 0.0175), (0.2, 0.25)):
        yield f"errors {rate:.1%} to {edge:.3%}, the margin", Service(rate), Service(edge)
    for name, old in (("", usual), (", buckets", Service(from_metrics=True))):
        for slowed in (1.05, 1.25, 1.5):
            yield f"{slowed - 1:.0%} slower{name}", old, replace(old, slowed=slowed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the scenarios whose name holds this")
    options = parser.parse_args()
    print("| Canary | Rolled back | by 1,200 | Promoted | Requests to decide: median, 95% | Any alarm |")
    print("|---|---|---|---|---|---|")
    for number, (name, old, new) in enumerate(scenarios()):
        if options.only in name:
            random = np.random.default_rng([options.seed, number])
            runs = [first_times(looks(old, new, random), old == new) for _ in range(options.runs)]
            block, promotion, alarm = np.array(runs).T
            shares = (f"{np.mean(one):.1%}" for one in (block < np.inf, block <= 1200, promotion < np.inf))
            median, most = np.quantile(np.minimum(block, promotion), [0.5, 0.95], method="higher")
            alarms = f"{np.mean(alarm < np.inf):.1%}" if old == new else ""
            print(f"| {name} | {' | '.join(shares)} | {median:,.0f}, {most:,.0f} | {alarms} |", flush=True)


if __name__ == "__main__":
    main()
