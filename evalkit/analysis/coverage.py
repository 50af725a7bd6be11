"""What the suite covers, and which of its cases are near-duplicates.

`coverage(run)` gives how many cases of each slice the baseline passes, and which slices are thin.
`near_duplicates(run)` gives sets of inputs that share 70% of their words and word pairs, system prompts
aside. Both are in `evalkit.analysis.coverage`, and return DataFrames.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from evalkit.analysis.causes.traits import flattened
from evalkit.analysis.causes.words import split_words
from evalkit.analysis.run_data import AnyRun, RunData, data_of
from evalkit.records.cases import RISKS, Case, message_text
from evalkit.records.results import CaseResult
from evalkit.verdict.evidence.case_evidence import Evidence

# For each way to slice the cases, each value's cases.
Facets = dict[str, dict[str, list[CaseResult]]]
NONE = "(none)"
SIMILAR = 0.7
# Two inputs at the limit of SIMILAR share a band 99 times in 100.
_BANDS, _BAND_SIZE = 12, 3
_MOST_VALUES = 200


def facets(run: RunData) -> Facets:
    """Risk, suite, tag, tool use, check and each metadata key. A case with no value is under NONE."""
    found: Facets = {by: defaultdict(list) for by in ("risk", "suite", "tag", "tool", "check")}
    found["risk"] |= {risk: [] for risk in RISKS}
    for result in run.worst_first:
        for by, value in dict.fromkeys(_values(run.evidence[result.case_id])):
            found.setdefault(by, defaultdict(list))[value].append(result)
    # A key such as a ticket number, whose value differs in nearly every case, makes no useful slices.
    most = min(_MOST_VALUES, max(10, len(run.case_results) // 2))
    kept = {by: values for by, values in found.items() if len(values) <= most or "." not in by}
    for values in kept.values():
        placed = {result.case_id for results in values.values() for result in results}
        if values and (rest := [result for result in run.worst_first if result.case_id not in placed]):
            values[NONE] += rest
    return {by: dict(values) for by, values in kept.items() if values}


def _values(evidence: Evidence) -> Iterator[tuple[str, str]]:
    case = evidence.case
    yield "risk", case.tier
    if case.suite:
        yield "suite", case.suite
    yield from (("tag", tag) for tag in case.tags)
    yield from ((f"metadata.{key}", str(value)) for key, value in flattened(case.metadata))
    for graded in evidence.baseline + evidence.candidate:
        yield from (("tool", call.name) for call in graded.output.tool_calls)
        if graded.grade:
            yield from (("check", check.kind) for check in graded.grade.checks)


def coverage(run: AnyRun) -> pd.DataFrame:
    """Count the cases in each slice of the suite: by risk, suite, tag, tool, check and metadata key.

    Args:
        run: The run.

    Returns:
        One row a slice. `protected` counts the cases that the baseline passes, since no other can regress.

    Example:
        >>> from evalkit.analysis.coverage import coverage
        >>> coverage(run).query("by == 'risk'").set_index("slice").cases.to_dict()
        {'high': 1, 'medium': 2, 'low': 1}
    """
    rows = []
    for by, values in facets(data_of(run)).items():
        for value, results in values.items():
            movement = Counter(result.movement for result in results)
            high = sum(result.tier == "high" for result in results)
            protected = sum(result.baseline_passes > 0 for result in results)
            moved = (movement[name] for name in ("regressed", "suspect", "fixed"))
            rows.append((by, value, len(results), high, protected, *moved))
    columns = ["by", "slice", "cases", "high_risk", "protected", "regressed", "suspect", "fixed"]
    return pd.DataFrame(rows, columns=columns)


def near_duplicates(run: AnyRun) -> pd.DataFrame:
    """Find the sets of cases whose inputs are nearly the same.

    Args:
        run: The run.

    Returns:
        One row a set, largest first. `grouped` says whether its cases share a `group`, so that the
        statistics already count them as one.

    Example:
        >>> from evalkit.analysis.coverage import near_duplicates
        >>> len(near_duplicates(run))
        0
    """
    cases = [evidence.case for evidence in data_of(run).evidence.values()]
    texts = list(map(_asked, cases))
    rows = []
    for places in sorted(_clusters([_shingles(text) for text in texts]), key=len, reverse=True):
        groups = {cases[place].group for place in places}
        grouped = len(groups) == 1 and None not in groups
        rows.append((len(places), texts[places[0]], grouped, [cases[place].id for place in places]))
    return pd.DataFrame(rows, columns=["cases", "input", "grouped", "case_ids"])


def _asked(case: Case) -> str:
    """Without the system prompt, which would make every case look like every other."""
    said = (message_text(m) for m in case.input.written_messages if m["role"] not in ("system", "developer"))
    return " ".join([*said, *(str(value) for _, value in flattened(case.input.vars))])


def _shingles(text: str) -> np.ndarray:
    words = split_words(text) or [text]
    pieces = {*words, *map(" ".join, pairwise(words))}
    return np.array([zlib.crc32(piece.encode(errors="replace")) for piece in pieces], dtype=np.uint64)


def _clusters(shingles: list[np.ndarray]) -> list[list[int]]:
    """By MinHash. A text is compared only with the first and the last of its band, so time stays linear."""
    factors, offsets = np.random.default_rng(0).integers(
        2**64, size=(2, _BANDS * _BAND_SIZE, 1), dtype=np.uint64
    )
    signatures = [((factors | 1) * pieces + offsets).min(axis=1).reshape(_BANDS, -1) for pieces in shingles]
    parents = list(range(len(shingles)))

    def root(place: int) -> int:
        while parents[place] != place:
            parents[place] = parents[parents[place]]
            place = parents[place]
        return place

    for band in range(_BANDS):
        ends: dict[bytes, list[int]] = {}
        for place, signature in enumerate(signatures):
            first_and_last = ends.setdefault(signature[band].tobytes(), [place, place])
            for other in sorted(set(first_and_last)):
                if root(other) != root(place) and _are_similar(shingles[other], shingles[place]):
                    parents[root(place)] = root(other)
            first_and_last[1] = place
    members = defaultdict(list)
    for place in range(len(shingles)):
        members[root(place)].append(place)
    return [places for places in members.values() if len(places) > 1]


def _are_similar(first: np.ndarray, other: np.ndarray) -> bool:
    shared = len(set(first.tolist()).intersection(other.tolist()))
    return shared >= SIMILAR * (len(first) + len(other) - shared)
