"""Which of a mirror's requests to keep whole."""

from collections.abc import Sequence

import numpy as np

from evalkit.records.outputs import Side
from evalkit.rollout.logs import Exchange, fetch
from evalkit.rollout.shadow.examples import DIFFERENCES, SAMPLE, Example
from evalkit.rollout.shadow.finding import Finding
from evalkit.rollout.shadow.pairing import Paired

MOST_FOR_A_GATE = 50


def choose(pairs: Paired, found: Sequence[Finding], size: int, seed: int) -> list[Example]:
    """A random sample, and examples for each gate. It names the latter in the gates."""
    picked = np.random.default_rng(seed).choice(len(pairs), min(size, len(pairs)), replace=False)
    suites = {row: DIFFERENCES for one in found for row in one.examples[:MOST_FOR_A_GATE].tolist()}
    suites |= dict.fromkeys(pairs.in_shadow[picked].tolist(), SAMPLE)
    rows = np.array(sorted(suites), np.intp)
    partners = np.full(len(pairs.shadow), -1)
    partners[pairs.in_shadow] = pairs.in_production
    from_production = iter(fetch(pairs.production, partners[rows][partners[rows] >= 0]))
    kept = {}
    for row, mirrored in zip(rows.tolist(), fetch(pairs.shadow, rows), strict=True):
        sides: dict[Side, Exchange] = {"baseline": next(from_production)} if partners[row] >= 0 else {}
        kept[row] = Example.of(sides | {"candidate": mirrored}, suites[row], [pairs.production.hash, row])
    for one in found:
        shown = [kept[row].case for row in one.examples[:MOST_FOR_A_GATE].tolist()]
        one.gate.cases = [case.id for case in shown]
        for case in shown:
            case.tags.append(one.gate.name)
    return list(kept.values())
