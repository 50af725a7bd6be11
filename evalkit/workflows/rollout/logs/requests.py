"""The request in a logged record: its messages, and all else that a replay passes on."""

from typing import Any

from evalkit.records.cases import CaseInput
from evalkit.records.outputs import Output
from evalkit.records.validation import normalize_key, validate
from evalkit.util.secrets import is_secret_name
from evalkit.workflows.rollout.logs.facts import Exchange

_IDENTITY = frozenset(("user", "userid", "tenant", "tenantid", "groups", "roles"))
_TOOL_KEYS = frozenset(("tools", "functions", "toolcalls", "functioncall", "toolcallid"))
_OWN_PARTS = frozenset(("messages", "contextrefs", "vars"))
# The candidate has its own model and address, and one whole reply is read.
_NOT_REPLAYED = frozenset(("model", "stream", "streamoptions", "n", "headers", "url", "method", "requestid"))


def exchange_of(output: Output, request: Any, record: dict[str, Any], uses_tools: bool) -> Exchange:
    """`request` is a case's input or a chat request's body. Who asked may be in `record` instead."""
    request = CaseInput.expand(request)
    request = request if isinstance(request, dict) else {}
    given = validate(
        {key: v for key, v in request.items() if normalize_key(key) in _OWN_PARTS}, CaseInput, []
    )
    metadata = record["metadata"] if isinstance(record.get("metadata"), dict) else {}
    others = {
        key: value for key, value in (metadata | record).items() if normalize_key(key) in _IDENTITY and value
    }
    others |= {
        key: value
        for key, value in request.items()
        if normalize_key(key) not in _OWN_PARTS | _NOT_REPLAYED and not is_secret_name(key)
    }
    given.vars = validate({"vars": others}, CaseInput, []).vars | given.vars
    are_messages_valid = all(
        isinstance(m.get("role"), str) and m.keys() & {"content", "tool_calls"} for m in given.messages
    )
    uses_tools |= any(map(_has_tools, (request, record, given.vars, *given.messages)))
    return Exchange(
        output, given.messages if are_messages_valid else [], given.vars, given.context_refs, uses_tools
    )


def _has_tools(part: dict[str, Any]) -> bool:
    return part.get("role") in ("tool", "function") or any(
        v and normalize_key(key) in _TOOL_KEYS for key, v in part.items()
    )
