"""What the latency gate gives with a budget of +20%, when latencies are lognormal with a sigma of 0.6."""

from collections import Counter

import numpy as np

from evalkit.verdict.gates.cost_and_latency import latency_gate

RELEASES = 10_000


def main() -> None:
    print("| Candidate | Cases | `pass` | `review` | `block` |\n|---|---|---|---|---|")
    for factor, cases in ((1, 10), (1, 100), (1, 1000), (1.5, 100), (2, 100)):
        draws = np.random.default_rng(0).lognormal(6, 0.6, (RELEASES, 2, cases))
        gates = (latency_gate(before, factor * after, None, 0.2, "") for before, after in draws)
        statuses = Counter(gate.status for gate in gates)
        shares = " | ".join(f"{statuses[status] / RELEASES:.1%}" for status in ("pass", "review", "block"))
        name = "unchanged" if factor == 1 else f"{factor:g} times as slow"
        print(f"| {name} | {cases:,} | {shares} |")


if __name__ == "__main__":
    main()
