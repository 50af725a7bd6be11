"""The two passes over a log."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.errors import InputError
from evalkit.records.encoding import as_name, digest, repair
from evalkit.records.outputs import Failure, Output, Side
from evalkit.records.parameter_files import Places
from evalkit.rollout.logs.facts import Ending, Exchange, Facts
from evalkit.rollout.logs.lines import Lines, name_of, opened, records_on, sources_of
from evalkit.rollout.logs.log import RECORD, Damage, Log, Rows, one_a_request
from evalkit.rollout.settings import RolloutParameters

# What a line of an unforeseen shape raises.
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def read_side(side: Side, parameters: RolloutParameters, places: Places) -> Log:
    spec = getattr(parameters, side)
    if spec is None or spec.kinds != ["recorded"]:
        raise InputError(f"{places.of(side)}: expected a log, as in {{recorded: traffic.jsonl}}")
    try:
        return read_log(spec.recorded, parameters.id_attribute)
    except InputError as error:
        raise InputError(f"{places.of(side, 'recorded')}: {error}") from None


def read_log(given: Any, id_attribute: str | None = None) -> Log:
    """Keeps no text. A log may be empty, but one with lines must have some that can be read."""
    sources, reader = sources_of(given), _Reader(id_attribute)
    files = [Lines(source) for source in sources]
    parts = [part for number, lines in enumerate(files) for part in reader.read(number, lines)]
    records = np.concatenate([np.empty(0, RECORD), *parts])
    if reader.damage.unreadable and not len(records):
        raise InputError(
            f"{reader.damage.first_place}: this is no log that evalkit reads. It takes UTF-8 JSON Lines of "
            "output records, of OpenAI-style requests and responses, or of OTLP exports"
        )
    for column, limit in (("latency", 1e18), ("time", _LAST_SECOND)):
        records[column][(records[column] < 0) | (records[column] > limit)] = np.nan
    endings = [Ending.of(*logged) for logged in reader.endings]
    content = digest([len(records), [lines.checksum for lines in files]])
    return Log(
        sources, records, one_a_request(records, endings), endings, reader.damage, content, id_attribute
    )


class _Reader:
    def __init__(self, id_attribute: str | None) -> None:
        self.id_attribute, self.damage = id_attribute, Damage()
        self.endings: defaultdict[Any, int] = defaultdict(count().__next__)

    def read(self, source: int, file: Lines) -> Iterator[NDArray[np.void]]:
        endings, id_attribute = self.endings, self.id_attribute
        offset = number = last_filled = 0
        unreadable: list[int] = []
        for lines in file:
            rows = []
            for line in lines:
                number, size = number + 1, len(line)
                if size and not line.isspace():
                    last_filled = number
                    try:
                        (facts, _), records = records_on(line, id_attribute)
                        for record in records:
                            name, time, latency, ending = facts(record)
                            key = _key(name, file.source, offset)
                            rows.append((key, time, latency, endings[ending], source, offset, size))
                    except _UNREADABLE:
                        unreadable.append(number)
                        last_unreadable = line
                offset += size + 1
            yield np.array(rows, RECORD)
        is_torn = unreadable[-1:] == [last_filled] and _stops_short(last_unreadable)
        self.damage.torn += is_torn or file.cut_short
        if len(unreadable) > is_torn:
            self.damage.unreadable += len(unreadable) - is_torn
            self.damage.first_place = self.damage.first_place or f"{name_of(file.source)}:{unreadable[0]}"


def _stops_short(line: bytes) -> bool:
    return line.lstrip().startswith((b"{", b"\0")) and line.count(b"{") + (b"\0" in line) > line.count(b"}")


def _key(name: Any, source: object, offset: int) -> int:
    """A record with no id is a request of its own, which nothing pairs with."""
    return hash((source, offset) if name is None or name == "" else as_name(str(name)))


def fetch(log: Log, rows: Rows) -> list[Exchange]:
    """The requests at these rows, each put together from all its records. `output.case_id` is the id."""
    requests = log.requests[rows]
    found: dict[int, list[tuple[Facts, Exchange]]] = {key: [] for key in requests["key"].tolist()}
    wanted = log.records[np.isin(log.records["key"], requests["key"])]
    for number in np.unique(wanted["source"]).tolist():
        source, places = log.sources[number], wanted[wanted["source"] == number][["offset", "size"]]
        with opened(source) as file:
            for offset, size in dict.fromkeys(places.tolist()):
                file.seek(offset)
                for facts, exchange in _exchanges(file.read(size), log.id_attribute):
                    if (key := _key(facts[0], source, offset)) in found:
                        found[key].append((facts, exchange))
    if not all(found.values()):
        raise InputError(f"{log.name} was rewritten while it was being read; use a copy that stands still")
    return [_joined(found[request["key"]], request, log.endings[request["ending"]]) for request in requests]


def find(log: Log, request_id: str) -> Exchange:
    rows = np.flatnonzero(log.requests["key"] == _key(request_id, None, 0))
    if not len(rows):
        raise InputError(f"{log.name} has no request {request_id!r}")
    return fetch(log, rows)[0]


def _exchanges(line: bytes, id_attribute: str | None) -> Iterator[tuple[Facts, Exchange]]:
    with suppress(*_UNREADABLE):
        kind, records = records_on(line, id_attribute)
        for record in records:
            # Texts of an odd shape take nothing from the facts. Nothing is known of their tools.
            exchange = Exchange(Output(""), uses_tools=True)
            with suppress(*_UNREADABLE):
                exchange = kind.exchange(record)
            yield kind.facts(record), exchange


def _joined(parts: list[tuple[Facts, Exchange]], request: np.void, ending: Ending) -> Exchange:
    facts, answered = max(reversed(parts), key=lambda part: Ending.of(*part[0][3]).severity)
    asked = next((one for _, one in parts if one.messages), answered)
    output, latency, time = answered.output, float(request["latency"]), float(request["time"])
    output.case_id, output.trial = as_name(repair(str("" if facts[0] is None else facts[0]))), 0
    output.finish_reason = repair(ending.finish) or None
    output.error = output.error or (Failure(ending.error) if ending.error else None)
    output.latency_ms = latency if isfinite(latency) else None
    output.time = datetime.fromtimestamp(time, UTC).isoformat() if isfinite(time) else None
    uses_tools = any(one.uses_tools or Ending.of(*its[3]).finish == "tool_calls" for its, one in parts)
    return Exchange(output, asked.messages, asked.vars, asked.context_refs, uses_tools)
