"""One span, and what it says in OpenTelemetry's GenAI conventions or in OpenInference."""

import re
from dataclasses import dataclass, field
from math import nan
from typing import Any, Literal

import msgspec

from evalkit.files.interop.replies import passage_record
from evalkit.records.usage import Usage, read_usage

Json = dict[str, Any]
# `step` is other work with a model, such as embedding. `other` is no part of either convention, or a chain.
Kind = Literal["model", "agent", "tool", "retrieval", "reranking", "step", "other"]
_OPERATIONS: dict[str, Kind] = {
    "execute_tool": "tool",
    "retrieval": "retrieval",
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
    "embeddings": "step",
    "create_agent": "step",
}
_OPENINFERENCE: dict[str, Kind] = {
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retrieval",
    "RERANKER": "reranking",
}
_NUMBERED = re.compile(r"(\d+)\.(.+)")
REQUEST_IDS = (
    "request.id", "request_id", "gen_ai.request.id", "http.request.header.x-request-id", "x-request-id",
)  # fmt: skip


@dataclass(slots=True)
class Span:
    attributes: Json
    name: str = ""
    trace_id: Any = None
    id: Any = None
    parent_id: Any = None
    # Nanoseconds since 1970.
    start: float = nan
    end: float = nan
    is_server: bool = False
    # None unless its status is an error.
    status_message: str | None = None
    kind: Kind = field(init=False)
    # The model's choices, in the form of `asked`. Empty if the span leaves its content out.
    answers: list[Json] = field(init=False)

    def __post_init__(self) -> None:
        self.kind = _kind_of(self.attributes)
        self.answers = (
            self._messages("output", "gen_ai.completion.") if self.kind in ("model", "agent") else []
        )

    def get(self, *names: str) -> Any:
        """The first of these attributes that it has."""
        for name in names:
            if (value := self.attributes.get(name)) is not None:
                return value
        return None

    def label(self, *names: str) -> Any:
        """An id, which is a list of one if it came from a header."""
        found = self.get(*names)
        return next(iter(found), None) if isinstance(found, list | tuple) else found

    @property
    def error(self) -> Json | None:
        if (kind := self.get("error.type")) or self.status_message is not None:
            return {"type": kind, "message": self.status_message}
        return None

    @property
    def model(self) -> str | None:
        return (name := self.get("gen_ai.response.model", "llm.model_name")) and str(name)

    @property
    def usage(self) -> Usage | None:
        prefixes = ("gen_ai.usage.", "llm.token_count.")
        return read_usage(
            {key.split(".", 2)[2]: v for key, v in self.attributes.items() if key.startswith(prefixes)}
        )

    @property
    def finish_reasons(self) -> list[str]:
        reasons = self.get("gen_ai.response.finish_reasons", "llm.finish_reason")
        reasons = reasons or [answer.get("finish_reason") for answer in self.answers]
        return [str(one) for one in (reasons if isinstance(reasons, list | tuple) else [reasons]) if one]

    @property
    def settings(self) -> Json:
        """What the model was asked with, such as its `temperature`."""
        given = parsed(self.get("llm.invocation_parameters"))
        own = {key.removeprefix("gen_ai.request."): value for key, value in self.attributes.items()}
        return (given if isinstance(given, dict) else {}) | own

    @property
    def offers_tools(self) -> bool:
        offered = self._records("gen_ai.tool.definitions") or _numbered(self.attributes, "llm.tools.")
        return bool(offered or self.settings.get("tools"))

    @property
    def asked(self) -> list[Json]:
        """The messages that were sent, each as a `role`, a `content` and its `calls`."""
        messages = self._messages("input", "gen_ai.prompt.")
        if messages and (instructions := _text(self._records("gen_ai.system_instructions"))):
            messages.insert(0, {"role": "system", "content": instructions, "calls": []})
        return messages

    @property
    def text(self) -> str | None:
        if not self.answers:
            return None
        # An agent's messages are its steps, and a model's are alternatives.
        return str(self.answers[-1 if self.kind == "agent" else 0]["content"])

    @property
    def tool_call(self) -> Json:
        """The call that a tool's span stands for."""
        result = parsed(self.get("gen_ai.tool.call.result", "output.value"))
        # LangChain records the whole message that holds the result.
        message = result.get("data", result) if isinstance(result, dict) else None
        message = message if isinstance(message, dict) and "tool_call_id" in message else {}
        return {
            "id": self.get("gen_ai.tool.call.id", "tool.id", "tool_call.id") or message.get("tool_call_id"),
            "name": str(self.get("gen_ai.tool.name", "tool.name") or self.name.removeprefix("execute_tool ")),
            "input": parsed(self.get("gen_ai.tool.call.arguments", "input.value")),
            "outputSummary": message.get("content", result) if result is not None else self.status_message,
        }

    @property
    def passages(self) -> list[Json]:
        prefix = "reranker.output_documents." if self.kind == "reranking" else "retrieval.documents."
        documents = self._records("gen_ai.retrieval.documents") or _numbered(
            self.attributes, prefix, "document."
        )
        return [passage_record(found | {"metadata": parsed(found.get("metadata"))}) for found in documents]

    def _messages(self, direction: str, older_prefix: str) -> list[Json]:
        if messages := self._records(f"gen_ai.{direction}.messages"):
            return list(map(_from_parts, messages))
        flat = _numbered(self.attributes, f"llm.{direction}_messages.", "message.")
        return list(map(_from_flat, flat or _numbered(self.attributes, older_prefix)))

    def _records(self, name: str) -> list[Json]:
        # Collectors cut long attributes short, which leaves text that is not JSON.
        return _dicts(parsed(self.get(name)))


def _kind_of(attributes: Json) -> Kind:
    if kind := attributes.get("openinference.span.kind"):
        return _OPENINFERENCE.get(str(kind).upper(), "other")
    if operation := attributes.get("gen_ai.operation.name"):
        return _OPERATIONS.get(str(operation), "model")
    if "gen_ai.tool.name" in attributes:
        return "tool"
    return "model" if any(key.startswith("gen_ai.") for key in attributes) else "other"


def parsed(value: Any) -> Any:
    """What a text holds, if that is a JSON object or list."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return msgspec.json.decode(value)
        except (ValueError, RecursionError):
            return value
    return value


def _dicts(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list | tuple) else []


def _numbered(attributes: Json, prefix: str, inner: str = "") -> list[Json]:
    """The list that was flattened into keys such as `llm.input_messages.0.message.role`."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and (found := _NUMBERED.fullmatch(key, len(prefix))):
            items.setdefault(int(found[1]), {})[found[2].removeprefix(inner)] = value
    return [items[number] for number in sorted(items)]


def _text(parts: list[Json], key: str = "content") -> str:
    return "\n".join(str(part.get(key) or "") for part in parts if part.get("type", "text") == "text")


def _call(call: Json, prefix: str = "") -> Json:
    name, arguments = call.get(f"{prefix}name", call.get("name")), f"{prefix}arguments"
    return {
        "id": call.get("id"),
        "name": str(name),
        "input": parsed(call.get(arguments, call.get("arguments"))),
    }


def _from_parts(message: Json) -> Json:
    parts = _dicts(message.get("parts"))
    calls = [_call(part) for part in parts if part.get("type") == "tool_call"]
    return message | {"content": _text(parts) or str(message.get("content") or ""), "calls": calls}


def _from_flat(message: Json) -> Json:
    text = message.get("content") or _text(_numbered(message, "contents.", "message_content."), "text")
    calls = [_call(call, "function.") for call in _numbered(message, "tool_calls.", "tool_call.")]
    return message | {"content": str(text), "calls": calls}
