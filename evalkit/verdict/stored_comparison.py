"""Keeps a large run's comparison in its folder, so that a decision need not read every output again."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evalkit.files.store import RunFolder
from evalkit.files.store.cache import Cache
from evalkit.files.store.on_disk import Lines
from evalkit.records.manifest import Manifest
from evalkit.records.results import CaseResult
from evalkit.records.trials import Grade, Trial
from evalkit.verdict.comparison import Comparison
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials, price
from evalkit.verdict.evidence.graded_trial import TrialFiles

_NAME = "comparison"
_CASES_A_PART = 1000
_decode_cases = msgspec.msgpack.Decoder(tuple[list[Evidence], list[CaseResult]]).decode


class Compared(NamedTuple):
    evidence: dict[str, Evidence]
    comparison: Comparison


def store_comparison(cache: Cache, evidence: Mapping[str, Evidence], comparison: Comparison) -> None:
    encode = msgspec.msgpack.Encoder(enc_hook=_leave_out_reader).encode

    def parts() -> Iterator[bytes]:
        yield encode(replace(comparison, results=[]))
        cases, results = iter(evidence.values()), iter(comparison.results)
        while some := list(islice(cases, _CASES_A_PART)):
            yield encode((some, list(islice(results, _CASES_A_PART))))

    # A trial that replaced a failed one is held whole, and may have a value that MessagePack lacks.
    with suppress(TypeError, OverflowError):
        cache.write(_NAME, parts())


def _leave_out_reader(value: object) -> None:
    if not (isinstance(value, TrialFiles) or callable(value)):
        raise TypeError(f"a {type(value).__name__} cannot be stored")


def stored_comparison(cache: Cache, folder: RunFolder, manifest: Manifest) -> Compared | None:
    """None unless it is whole, and was made from the folder as it is now."""
    parts, cases = cache.read(_NAME), list[Evidence]()
    try:
        comparison = msgspec.msgpack.decode(next(parts, b""), type=Comparison)
        for some, results in map(_decode_cases, parts):
            cases += some
            comparison.results += results
    except ValueError:
        return None
    if len(cases) != manifest.cases.count:
        return None
    trials, grades = Lines(folder.trials.path, Trial), Lines(folder.grades.path, Grade)
    files = TrialFiles(trials.reader(partial(price, manifest=manifest)), grades.reader())
    for graded in all_trials(cases):
        graded.files = files
    read_case = folder.cases_on_disk(manifest).reader()
    for case in cases:
        case.read_case = read_case
    return Compared({case.id: case for case in cases}, comparison)
