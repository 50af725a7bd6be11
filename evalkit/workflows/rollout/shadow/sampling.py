"""Which of a mirror's requests to read, and which to keep whole."""

from collections.abc import Mapping, Sequence

import numpy as np

from evalkit.records.outputs import Side
from evalkit.workflows.rollout.examples import DIFFERENCES, SAMPLE, Example
from evalkit.workflows.rollout.health import TEXTS_READ
from evalkit.workflows.rollout.logs import Exchange, read_exchanges
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

MOST_FOR_A_GATE = 50


def read_pairs(
    pairs: PairedLogs, results: Sequence[ShadowGateResult], size: int, seed: int
) -> tuple[dict[int, Example], dict[int, Example]]:
    """By their rows in the shadow's log: all that was read, and those of it that were drawn at random.

    `size` of the latter are the sample. One pass reads them all, since seeking in a gzip file is slow.
    """
    random = np.random.default_rng(seed)
    sample, others = (
        pairs.in_shadow[random.choice(len(pairs), min(count, len(pairs)), replace=False)].tolist()
        for count in (size, TEXTS_READ)
    )
    drawn = list(dict.fromkeys(sample + others))[: max(size, TEXTS_READ)]
    examples = [row for result in results for row in result.examples[:MOST_FOR_A_GATE].tolist()]
    suites = dict.fromkeys(examples + drawn, DIFFERENCES) | dict.fromkeys(sample, SAMPLE)
    rows = np.array(sorted(suites), np.intp)
    partners = np.full(len(pairs.shadow), -1)
    partners[pairs.in_shadow] = pairs.in_production
    from_production = iter(read_exchanges(pairs.production, partners[rows][partners[rows] >= 0]))
    read = {}
    for row, mirrored in zip(rows.tolist(), read_exchanges(pairs.shadow, rows), strict=True):
        sides: dict[Side, Exchange] = {"baseline": next(from_production)} if partners[row] >= 0 else {}
        read[row] = Example.of(sides | {"candidate": mirrored}, suites[row], [pairs.production.hash, row])
    return read, {row: read[row] for row in sorted(drawn)}


def choose(read: Mapping[int, Example], results: Sequence[ShadowGateResult]) -> list[Example]:
    """The sample, and each gate's examples, whose ids it also sets as the gate's `cases`."""
    example_rows: set[int] = set()
    for result in results:
        rows = result.examples[:MOST_FOR_A_GATE].tolist()
        example_rows.update(rows)
        result.gate.cases = [read[row].case.id for row in rows]
        for row in rows:
            read[row].case.tags.append(result.gate.name)
    return [example for row, example in read.items() if row in example_rows or example.case.suite == SAMPLE]
