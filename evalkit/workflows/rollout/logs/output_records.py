"""evalkit's own output records, with `caseId` as the request id and an optional `input`."""

from datetime import datetime
from math import nan
from typing import Annotated, Any

import msgspec
import numpy as np

from evalkit.records.outputs import Output
from evalkit.records.validation import fields_of, normalize_key, validate
from evalkit.workflows.rollout.logs.facts import Columns, Exchange, LoggedEnding, RequestFacts
from evalkit.workflows.rollout.logs.fields import failure, first, number, seconds
from evalkit.workflows.rollout.logs.requests import exchange_of

MARKS = frozenset(("caseId", "text", "error", "toolCalls", "finishReason"))
_SPELLINGS = {folded: field.encode_name for folded, field in fields_of(Output).items()}
_SPELLINGS |= {"timestamp": "time"}
_WITH_ZONE = Annotated[datetime, msgspec.Meta(tz=True)]
_IDS = ("caseId", "requestId", "request_id", "id")
_TEXTS = ("text", "output", "answer", "completion", "content", "response")


def spelling(key: str) -> str:
    return _SPELLINGS.get(normalize_key(key), key)


def facts(record: dict[str, Any]) -> RequestFacts:
    return first(record, _IDS), seconds(record.get("time")), number(record.get("latencyMs")), _ending(record)


def _text(record: dict[str, Any]) -> str | None:
    return next((text for key in _TEXTS if isinstance(text := record.get(key), str)), None)


def _ending(record: dict[str, Any]) -> LoggedEnding:
    get = record.get
    error, finish, text = get("error"), get("finishReason"), _text(record)
    blank: bool | None
    if get("toolCalls") or (text is None and get("text") is not None):
        blank = False
    elif text is None:
        # A log may leave every text out. Only one that also gives no ending says that nothing came.
        blank = "text" in record or not finish or None
    else:
        blank = not text or text.isspace()
    return failure(error).type if error else "", finish, blank


def columns(records: list[dict[str, Any]]) -> Columns:
    """The `facts` of many records at once, in half the time. Raises for any with an odd id or latency."""
    ids = [record["caseId"].strip() for record in records]
    if not (all(ids) and "".join(ids).isascii()):
        raise ValueError("an id needs tidying")
    endings = [
        ("", record.get("finishReason"), False)
        if not record.get("error") and (text := record.get("text")) and not text.isspace()
        else _ending(record)
        for record in records
    ]
    times = [record.get("time") for record in records]
    try:
        stamps = list(map(datetime.timestamp, msgspec.convert(times, list[_WITH_ZONE])))
    except msgspec.ValidationError:
        stamps = list(map(seconds, times)) if any(times) else [nan] * len(times)
    return Columns(ids, stamps, np.array([record.get("latencyMs") for record in records], float), endings)


def exchange(record: dict[str, Any]) -> Exchange:
    known = {"caseId": "", "error": None, "text": record.get("text") or _text(record)}
    output = validate(record | known, Output, [])
    output.error = failure(record["error"]) if record.get("error") else None
    request = first(record, ("input", "request")) or {key: record.get(key) for key in ("messages", "vars")}
    return exchange_of(output, request, record, uses_tools=False)
