"""Reads what the OpenAI and Anthropic SDKs, LangChain and pydantic-ai return, without importing them."""

import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalkit.files.interop.replies import (
    content_text,
    is_responses_reply,
    message_record,
    passage_record,
    reply_record,
)
from evalkit.records.cases import is_chat, message_text
from evalkit.records.usage import read_usage, total_usage
from evalkit.systems.usercode.modules import is_installed
from evalkit.util.encoding import to_json

Json = dict[str, Any]
# Where a chain or a graph keeps its answer and its documents.
_ANSWERS = ("structured_response", "answer", "output", "result", "response", "generation")
_DOCUMENTS = ("context", "source_documents", "documents", "docs")
_OWN_KEYS = ("text", "toolCalls", "tool_calls", "pass", "scores")
_ALSO_READ = ("contexts", "usage", "cost", "finishReason", "finish_reason")


def library_record(reply: Any) -> Json | None:
    """The fields of an output record. None for a reply of another kind, such as an output record itself."""
    if hasattr(reply, "new_messages") and hasattr(reply, "output"):
        return _from_agent_run(reply)
    if _is_ai_message(reply):
        return _from_ai_messages([reply])
    if isinstance(reply, list):
        return _from_state({"messages": reply})
    if getattr(reply, "kind", None) == "response":
        return _from_model_response(reply)
    if isinstance(reply, Mapping):
        is_body = "choices" in reply or is_responses_reply(reply) or reply.keys() >= {"role", "content"}
        if is_body and not isinstance(reply.get("text"), str):
            return reply_record(reply)
        is_output_record = reply.get("error") or any(reply.get(key) is not None for key in _OWN_KEYS)
        return None if is_output_record else _from_state(reply)
    if _is_own_structure(reply):
        return {"text": as_answer(reply)}
    if not hasattr(reply, "model_dump"):
        return None
    fields = reply.model_dump(warnings=False)
    return reply_record({"choices": [fields]} if "finish_reason" in fields else fields)


def chat_record(reply: Any, question: str) -> Json:
    """The tool calls since the question in an agent loop's own messages, and the answer that ends them."""
    messages = (reply.get("messages") or reply.get("transcript")) if isinstance(reply, Mapping) else reply
    if not isinstance(messages, list) or any(map(_is_ai_message, messages)):
        return {}
    if not is_chat(messages := _plain(messages)):
        return {}
    # The user's role also carries Anthropic's tool results, which have no text, and a loop's own reminders.
    said = {n: text for n, m in enumerate(messages) if m["role"] == "user" and (text := message_text(m))}
    asked = [n for n, text in said.items() if question in text] or list(said)
    turn = messages[asked[-1] + 1 :] if asked else messages
    answers = [message_record(message) for message in turn if message["role"] == "assistant"]
    last = answers[-1] if messages[-1]["role"] == "assistant" else {}
    return last | {"toolCalls": [call for answer in answers for call in answer["toolCalls"]]}


def as_answer(value: Any) -> str:
    """A structured answer is graded as JSON."""
    if _is_ai_message(value):
        return content_text(value.content)
    return value if isinstance(value, str) else to_json(_plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else value


def _is_own_structure(reply: Any) -> bool:
    """The user's own class is a structured answer. An unknown library's would bring its prompt with it."""
    file = getattr(sys.modules.get(type(reply).__module__), "__file__", None)
    is_structure = hasattr(reply, "model_dump") or dataclasses.is_dataclass(reply)
    return is_structure and not (file and is_installed(Path(file)))


def _is_ai_message(value: Any) -> bool:
    return getattr(value, "type", None) in ("ai", "AIMessageChunk")


def _from_ai_messages(messages: list[Any]) -> Json:
    """LangChain's messages of one turn: the model's, and the results of its tools."""
    answers = list(filter(_is_ai_message, messages))
    results = {m.tool_call_id: m.content for m in messages if hasattr(m, "tool_call_id")}
    calls = [
        {"name": call["name"] or "", "args": call["args"], "outputSummary": results.get(call["id"])}
        for answer in answers
        for call in (*answer.tool_calls, *answer.invalid_tool_calls)
    ]
    # A tool with `return_direct` gives the answer itself.
    last, about = messages[-1], answers[-1].response_metadata
    endings = (about.get(key) for key in ("finish_reason", "stop_reason", "stopReason", "done_reason"))
    cut_short = (about.get("incomplete_details") or {}).get("reason")
    return message_record({"content": last.content, "refusal": last.additional_kwargs.get("refusal")}) | {
        "toolCalls": calls,
        "contexts": [found for m in messages for found in _passages(getattr(m, "artifact", None))],
        "finishReason": next(filter(None, endings), cut_short or about.get("status")),
        "model": about.get("model_name") or about.get("model"),
        "usage": total_usage(read_usage(answer.usage_metadata) for answer in answers),
    }


def _from_state(state: Mapping[str, Any]) -> Json | None:
    """The dict that a chain or a graph ends with."""
    messages = state["messages"] if isinstance(state.get("messages"), list) else []
    asked = [n for n, message in enumerate(messages) if getattr(message, "type", None) == "human"]
    turn = messages[asked[-1] + 1 :] if asked else messages
    record = _from_ai_messages(turn) if any(map(_is_ai_message, turn)) else {}
    # A graph's messages hold all its tool calls, as its intermediate steps do for an older agent.
    if "intermediate_steps" in state:
        record["toolCalls"] = [
            {"name": action.tool, "input": action.tool_input, "outputSummary": str(result)}
            for action, result in state["intermediate_steps"]
        ]
    record["calledNoTool"] = record.get("toolCalls") == []
    answer = next((state[key] for key in _ANSWERS if state.get(key) is not None), None)
    if answer is not None:
        record |= _from_ai_messages([answer]) if _is_ai_message(answer) else {"text": as_answer(answer)}
    if passages := next(filter(None, (_passages(state.get(key)) for key in _DOCUMENTS)), None):
        record["contexts"] = passages
    return record | {key: state[key] for key in _ALSO_READ if key in state} if "text" in record else None


def _passages(documents: Any) -> list[Json]:
    found = documents if isinstance(documents, list) else []
    return [passage_record(vars(document)) for document in found if hasattr(document, "page_content")]


def _from_model_response(response: Any) -> Json:
    """One reply from pydantic-ai's direct API."""
    return {
        "text": response.text or "",
        "toolCalls": [{"name": call.tool_name, "args": call.args} for call in response.tool_calls],
        "finishReason": response.finish_reason,
        "model": response.model_name,
        "usage": read_usage(response.usage),
    }


def _from_agent_run(run: Any) -> Json:
    """The result of a pydantic-ai agent's run."""
    messages = run.new_messages()
    responses = [message for message in messages if message.kind == "response"]
    parts = [part for message in messages for part in message.parts]
    results = {part.tool_call_id: part.content for part in parts if part.part_kind.endswith("tool-return")}
    # A structured answer arrives as a call to a tool that is not one of the agent's own.
    answer_tool = getattr(run, "_output_tool_name", None)
    calls = [
        {"name": part.tool_name, "args": part.args, "outputSummary": _plain(results.get(part.tool_call_id))}
        for part in parts
        if part.part_kind.endswith("tool-call") and part.tool_name != answer_tool
    ]
    return {
        "text": as_answer(run.output),
        "toolCalls": calls,
        "calledNoTool": not calls,
        "finishReason": "stop" if answer_tool else responses[-1].finish_reason,
        "model": responses[-1].model_name,
        # Unlike the responses' own, this includes other agents that the run delegated to.
        "usage": read_usage(run.usage if hasattr(run.usage, "input_tokens") else run.usage()),
    }
