"""evalkit's own output records, with `caseId` as the request id and an optional `input`."""

from typing import Any

from evalkit.records.cases import CaseInput
from evalkit.records.conform import conform, fields_of, fold
from evalkit.records.outputs import Output
from evalkit.rollout.logs.facts import Exchange, Facts, failure, number, seconds

MARKS = frozenset(("caseId", "text", "error", "toolCalls", "finishReason"))
_SPELLINGS = {folded: field.encode_name for folded, field in fields_of(Output).items()}
_SPELLINGS |= {"timestamp": "time"}
_IDS = ("caseId", "requestId", "request_id", "id")


def spelling(key: str) -> str:
    return _SPELLINGS.get(fold(key), key)


def facts(record: dict[str, Any]) -> Facts:
    get = record.get
    error, finish, text = get("error"), get("finishReason"), get("text")
    if text is None:
        # A log may leave every text out. Only one that also gives no ending says that nothing came.
        blank = "text" in record or not finish
    else:
        blank = isinstance(text, str) and (not text or text.isspace())
    ending = failure(error).type if error else "", finish, blank and not get("toolCalls")
    return get("caseId") or _id(record), seconds(get("time")), number(get("latencyMs")), ending


def _id(record: dict[str, Any]) -> Any:
    return next((record[key] for key in _IDS if record.get(key) is not None), None)


def exchange(record: dict[str, Any]) -> Exchange:
    output = conform(record | {"caseId": "", "error": None}, Output, [])
    output.error = failure(record["error"]) if record.get("error") else None
    given = record.get("input") or {key: record.get(key) for key in ("messages", "vars")}
    asked = conform(given, CaseInput, []) or CaseInput()
    identity = {key: record[key] for key in ("user", "user_id", "userId") if record.get(key)}
    offers_tools = record.get("tools") or (isinstance(given, dict) and given.get("tools"))
    uses_tools = bool(offers_tools or record.get("toolCalls"))
    return Exchange(output, asked.messages, identity | asked.vars, asked.context_refs, uses_tools)
