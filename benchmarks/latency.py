"""What the latency and cost gates give with a budget of +20%."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from evalkit import Gates
from evalkit.verdict.gates.cost_and_latency import Values, cost_gate, latency_gate

RELEASES = 2000
SIZES = (10, 30, 100, 1000)
LIMITS = Gates(max_latency_increase=0.2, max_cost_increase=0.2)
random = np.random.default_rng(0)


def independent(cases: int) -> Values:
    return random.lognormal(6, 0.6, (2, cases))


def by_case(cases: int) -> Values:
    """Most of the spread is between cases, as when some questions need longer answers."""
    return random.lognormal(6, 0.6, cases) * random.lognormal(0, 0.2, (2, cases))


def stalling(cases: int) -> Values:
    """3% of calls take ten times as long, on either side."""
    return by_case(cases) * np.where(random.random((2, cases)) < 0.03, 10, 1)


def tail(values: Values) -> Values:
    return values * np.where(np.arange(len(values)) % 10 == 0, 10, 1)


CHANGES: dict[str, Callable[[Values], Values]] = {
    "unchanged": lambda values: values,
    "× 1.5": lambda values: values * 1.5,
    "× 2": lambda values: values * 2,
    "a tenth × 10": tail,
}
GATES = {
    "latency": lambda before, after: latency_gate(before, after, LIMITS, ""),
    "cost": lambda before, after: cost_gate(before, after, LIMITS),
}


def main() -> None:
    print("Held (blocked), by the number of cases.\n")
    print(f"| Gate | Noise | Candidate | {' | '.join(f'{size:,}' for size in SIZES)} |")
    print("|---" * (3 + len(SIZES)) + "|")
    for name, gate in GATES.items():
        for draw in (independent, by_case, stalling):
            for label, change in CHANGES.items():
                cells = []
                for size in SIZES:
                    sides = (draw(size) for _ in range(RELEASES))
                    found = Counter(gate(before, change(after)).status for before, after in sides)
                    cells.append(f"{1 - found['pass'] / RELEASES:.1%} ({found['block'] / RELEASES:.1%})")
                print(f"| {name} | {draw.__name__.replace('_', ' ')} | {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
