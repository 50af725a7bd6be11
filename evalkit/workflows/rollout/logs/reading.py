"""The two passes over a log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.records.outputs import Failure, Output, Side
from evalkit.records.usage import total_usage
from evalkit.util.encoding import digest, parse_json, replace_surrogates
from evalkit.util.errors import InputError
from evalkit.util.names import normalize_name
from evalkit.workflows.rollout.logs import traces
from evalkit.workflows.rollout.logs.facts import Ending, Exchange, LoggedEnding, RequestFacts
from evalkit.workflows.rollout.logs.lines import (
    SPANS,
    Format,
    Lines,
    Source,
    columns_of,
    name_of,
    opened,
    records_on,
    sources_of,
)
from evalkit.workflows.rollout.logs.log import RECORD, Log, LogDamage, Rows, merge_by_request
from evalkit.workflows.rollout.logs.spans import add_trace
from evalkit.workflows.rollout.settings import RolloutParameters

# What a line of an unforeseen shape raises.
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def read_side(side: Side, parameters: RolloutParameters, places: SourceLocations) -> Log:
    spec = getattr(parameters, side)
    if spec is None or spec.kinds != ["recorded"]:
        raise InputError(f"{places.of(side)}: expected a log, as in {{recorded: traffic.jsonl}}")
    try:
        return read_log(spec.recorded, parameters.id_attribute)
    except InputError as error:
        raise InputError(f"{places.of(side, 'recorded')}: {error}") from None


def read_log(given: Any, id_attribute: str | None = None) -> Log:
    """Keeps no text. A log may be empty, but one with lines must have some that can be read."""
    sources, damage, parts, checksums = sources_of(given), LogDamage(), [], []
    numbered: defaultdict[LoggedEnding, int] = defaultdict(count().__next__)
    spans: list[NDArray[np.void]] = []
    for number, source in enumerate(sources):
        for part in (reader := _Reader(source, numbered, id_attribute)):
            part["source"] = number
            parts.append(part.view(np.uint8))
        reader.add_damage(damage)
        spans += reader.spans
        checksums.append(reader.file.checksum)
    # Joined as bytes, which numpy copies several times faster than records.
    records = np.concatenate([np.empty(0, np.uint8), *parts]).view(RECORD)
    if damage.unreadable and not len(records):
        raise InputError(
            f"{damage.first_place}: this is no log that evalkit reads. It takes UTF-8 JSON Lines of "
            "output records, of OpenAI-style requests and responses, or of OTLP exports"
        )
    for column, limit in (("latency", 1e18), ("time", _LAST_SECOND)):
        records[column][(records[column] < 0) | (records[column] > limit)] = np.nan
    endings = [Ending.of(*logged) for logged in numbered]
    content = digest([len(records), checksums])
    requests = merge_by_request(records, endings)
    if spans:
        traces.complete(requests, np.concatenate(spans), np.array([bool(ending.error) for ending in endings]))
    return Log(sources, records, requests, endings, damage, content, id_attribute)


class _Reader:
    """Reads one file. `endings` numbers the distinct endings, and is shared by a log's files."""

    def __init__(self, source: Source, endings: Mapping[LoggedEnding, int], id_attribute: str | None) -> None:
        self.file, self.endings, self.id_attribute = Lines(source), endings, id_attribute
        self.offset = self.number = self.unreadable = self.first_unreadable = 0
        # The last line that is not empty, if it could not be read.
        self.unreadable_last_line = b""
        self.spans: list[NDArray[np.void]] = []

    def __iter__(self) -> Iterator[NDArray[np.void]]:
        for lines in self.file:
            sizes = np.fromiter(map(len, lines), np.int64, len(lines))
            offsets = self.offset + np.cumsum(sizes + 1) - sizes - 1
            try:
                records, places = self._all_at_once(lines), np.arange(len(lines))
            except _UNREADABLE:
                records, places = self._one_by_one(lines, offsets.tolist())
            records["offset"], records["size"] = offsets[places], sizes[places]
            self.offset, self.number = int(offsets[-1] + sizes[-1] + 1), self.number + len(lines)
            yield records

    def _all_at_once(self, lines: list[bytes]) -> NDArray[np.void]:
        ids, times, latencies, endings = columns_of(lines)
        records = np.empty(len(lines), RECORD)
        records["key"] = np.fromiter(map(hash, ids), np.int64, len(lines))
        records["ending"] = np.fromiter(map(self.endings.__getitem__, endings), np.int32, len(lines))
        records["time"], records["latency"] = times, latencies
        self.unreadable_last_line = b""
        return records

    def _one_by_one(self, lines: list[bytes], offsets: list[int]) -> tuple[NDArray[np.void], Rows]:
        """The records, and the line that each is on."""
        rows, positions, spans = [], [], []
        for position, line in enumerate(lines):
            if not line or line.isspace():
                continue
            self.unreadable_last_line = b""
            try:
                kind, records = records_on(line, self.id_attribute, with_servers=True)
                for record in records:
                    name, time, latency, ending = kind.facts(record)
                    key = _key(name, self.file.source, offsets[position])
                    if kind is SPANS:
                        trace, is_server = hash(record["span"].trace_id or key), record["is_server"]
                        spans.append((trace, key, is_server, time, latency, self.endings[ending]))
                        if is_server:
                            continue
                    rows.append((key, time, latency, self.endings[ending], 0, 0, 0))
                    positions.append(position)
            except _UNREADABLE:
                self.first_unreadable = self.first_unreadable or self.number + position + 1
                self.unreadable, self.unreadable_last_line = self.unreadable + 1, line
        if spans:
            self.spans.append(np.array(spans, traces.SPAN))
        return np.array(rows, RECORD), np.array(positions, np.intp)

    def add_damage(self, damage: LogDamage) -> None:
        is_torn = _stops_short(self.unreadable_last_line)
        damage.torn += is_torn or self.file.cut_short
        if others := self.unreadable - is_torn:
            damage.unreadable += others
            damage.first_place = damage.first_place or f"{name_of(self.file.source)}:{self.first_unreadable}"


def _stops_short(line: bytes) -> bool:
    """Whether it begins a record, or is the zeros that a crash leaves, and holds no whole JSON."""
    try:
        parse_json(line)
    except ValueError as error:
        return "Extra data" not in str(error) and line.lstrip().startswith((b"{", b"\0"))
    return False


def _key(name: Any, source: object, offset: int) -> int:
    """A record with no id is a request of its own, which nothing pairs with."""
    return hash((source, offset) if name is None or name == "" else normalize_name(str(name)))


def read_exchanges(log: Log, rows: Rows) -> list[Exchange]:
    """The requests at these rows, each put together from all its records. `output.case_id` is the id."""
    requests = log.requests[rows]
    found: dict[int, list[tuple[RequestFacts, Exchange]]] = {key: [] for key in requests["key"].tolist()}
    wanted = log.records[np.isin(log.records["key"], requests["key"])]
    for number in np.unique(wanted["source"]).tolist():
        source, places = log.sources[number], wanted[wanted["source"] == number][["offset", "size"]]
        with opened(source) as file:
            for offset, size in dict.fromkeys(places.tolist()):
                file.seek(offset)
                for kind, record, facts in _records_with_facts(file.read(size), log.id_attribute):
                    # One line of an export may hold hundreds of other requests.
                    if (key := _key(facts[0], source, offset)) in found:
                        found[key].append((facts, _exchange(kind, record)))
    if not all(found.values()):
        raise InputError(f"{log.name} was rewritten while it was being read; use a copy that does not change")
    return [_joined(found[request["key"]], request, log.endings[request["ending"]]) for request in requests]


def find(log: Log, request_id: str) -> Exchange:
    rows = np.flatnonzero(log.requests["key"] == _key(request_id, None, 0))
    if not len(rows):
        raise InputError(f"{log.name} has no request {request_id!r}")
    return read_exchanges(log, rows)[0]


def _records_with_facts(
    line: bytes, id_attribute: str | None
) -> Iterator[tuple[Format, dict[str, Any], RequestFacts]]:
    with suppress(*_UNREADABLE):
        kind, records = records_on(line, id_attribute)
        for record in records:
            yield kind, record, kind.facts(record)


def _exchange(kind: Format, record: dict[str, Any]) -> Exchange:
    try:
        return kind.exchange(record)
    except _UNREADABLE:
        # A record with oddly shaped texts still counts. It may use tools, for all that is known.
        return Exchange(Output(""), uses_tools=True)


def _joined(parts: list[tuple[RequestFacts, Exchange]], request: np.void, ending: Ending) -> Exchange:
    """One request from all of its records. The last of the most severe gives the answer."""
    if traced := [exchange.span for _, exchange in parts if exchange.span]:
        # Stores of traces return their spans in any order.
        parts = sorted(parts, key=lambda part: part[0][1] + part[0][2] / 1000)
    exchanges = [exchange for _, exchange in parts]
    endings = [Ending.of(*logged) for (*_, logged), _ in parts]
    (request_id, *_), answered = parts[max(reversed(range(len(parts))), key=lambda n: endings[n].severity)]
    asked = next((exchange for exchange in exchanges if exchange.messages), answered)
    output, latency, time = answered.output, float(request["latency"]), float(request["time"])
    output.case_id, output.trial = (
        normalize_name(replace_surrogates(str("" if request_id is None else request_id))),
        0,
    )
    output.finish_reason = replace_surrogates(ending.finish) or None
    output.error = output.error or (Failure(ending.error) if ending.error else None)
    output.latency_ms = latency if isfinite(latency) else None
    output.time = datetime.fromtimestamp(time, UTC).isoformat() if isfinite(time) else None
    output.usage = total_usage(part.output.usage for part in exchanges)
    if traced:
        add_trace(output, traced)
    if len(costs := [part.output.cost for part in exchanges if part.output.cost is not None]) > 1:
        output.cost = sum(costs)
    uses_tools = any(part.uses_tools for part in exchanges) or any(e.finish == "tool_calls" for e in endings)
    return Exchange(output, asked.messages, asked.vars, asked.context_refs, uses_tools)
