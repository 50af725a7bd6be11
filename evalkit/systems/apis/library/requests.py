"""Converts an OpenAI chat request's messages, tools and settings to pydantic-ai's types.

Settings are written with OpenAI's names, and are sent as follows:

- Under `sampling`, `temperature`, `top_p`, `top_k`, the token limit, `stop`, `seed` and the penalties go to
  the provider's own fields, even if the model will reject them. One that the API lacks, such as `seed` for
  Anthropic, is left out, and the report says so.
- `tool_choice`, `parallel_tool_calls`, `response_format` and `reasoning_effort` become pydantic-ai's nearest
  equivalent.
- Any other key is sent as written: for Gemini in `generationConfig`, and for Bedrock in
  `additionalModelRequestFields`.
- `extra_body` is merged into the provider's own form of request, at any depth. `tools` are added, and a null
  removes a field.
- A Claude model with no token limit gets 16,384, or three times that with `reasoning_effort`.
- Earlier turns, tool calls, images and PDFs are converted from OpenAI's form. A link to an image goes to
  OpenAI and Anthropic, and is an error for the others, since evalkit fetches nothing.
- Thinking that a provider sends apart from the answer is not stored. Its tokens are counted.
"""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from pydantic_ai import messages as parts
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from evalkit.records.cases import message_text
from evalkit.records.outputs import ToolCall
from evalkit.systems.apis.sampling import TOKEN_LIMITS
from evalkit.util.encoding import to_json

# Anthropic needs a limit. This is pydantic-ai's for a model that it does not know. For one that it knows, it
# would take the model's maximum, and stream the reply unasked. Thinking can take twice as much again.
_ANTHROPIC_TOKEN_LIMIT = 16384
# These fetch a linked image themselves. For the others, pydantic-ai would fetch it from this machine.
_TAKE_LINKS = ("openai-responses", "anthropic")


def messages_of(messages: Sequence[Mapping[str, Any]], api: str) -> list[parts.ModelMessage]:
    """Raises ValueError for what the API cannot be sent."""
    converted: list[parts.ModelMessage] = []
    unanswered: list[parts.ToolCallPart] = []
    for number, message in enumerate(messages):
        if message["role"] == "assistant":
            unanswered = list(_tool_calls(message, number))
            said = [parts.TextPart(text)] if (text := message_text(message)) else []
            converted.append(parts.ModelResponse([*said, *unanswered]))
            continue
        part = _request_part(message, unanswered, api)
        # The results of parallel calls must come back in one message.
        if converted and isinstance(last := converted[-1], parts.ModelRequest):
            last.parts = [*last.parts, part]
        else:
            converted.append(parts.ModelRequest([part]))
    return converted


def _tool_calls(message: Mapping[str, Any], number: int) -> Iterator[parts.ToolCallPart]:
    older_form = [message["function_call"]] if message.get("function_call") else []
    for index, given in enumerate(message.get("tool_calls") or older_form):
        call = ToolCall.expand(given)
        arguments = call.get("input") or {}
        yield parts.ToolCallPart(
            call["name"],
            arguments if isinstance(arguments, dict) else {"input": arguments},
            given.get("id") or f"call_{number}_{index}",
        )


def _request_part(
    message: Mapping[str, Any], unanswered: list[parts.ToolCallPart], api: str
) -> parts.ModelRequestPart:
    role, content = message["role"], message.get("content")
    if role in ("system", "developer"):
        return parts.SystemPromptPart(message_text(message))
    if role == "user" and isinstance(content, list):
        return parts.UserPromptPart([_content(part, api) for part in content])
    if role == "user":
        return parts.UserPromptPart(message_text(message))
    if role not in ("tool", "function"):
        raise ValueError(f"it has a message with the role {role!r}")
    call = next((c for c in unanswered if message.get("tool_call_id") in (c.tool_call_id, None)), None)
    if call is None:
        raise ValueError("it has a tool's result, and the assistant's message before it has no such call")
    unanswered.remove(call)
    result = to_json(content) if isinstance(content, dict) else message_text(message)
    return parts.ToolReturnPart(call.tool_name, result, call.tool_call_id)


def _content(part: Any, api: str) -> parts.UserContent:
    match part:
        case str(text) | {"text": str(text)}:
            return text
        case {"image_url": str(url) | {"url": str(url)}}:
            detail = isinstance(part["image_url"], dict) and part["image_url"].get("detail")
            hints = {"detail": detail} if detail and api == "openai-responses" else None
            if url.startswith("data:"):
                return _file(url, hints)
            if api not in _TAKE_LINKS:
                raise ValueError("it links to an image, which evalkit does not fetch; name a file")
            return parts.ImageUrl(url, vendor_metadata=hints)
        case {"file": {"file_data": str(url)}} if url.startswith("data:"):
            return _file(url, None)
        case {"input_audio": {"data": str(data), "format": str(kind)}}:
            return _file(f"data:audio/{'mpeg' if kind == 'mp3' else kind};base64,{data}", None)
    given = part.get("type") if isinstance(part, dict) else type(part).__name__
    raise ValueError(f"it has a part of the type {given!r}, which holds no text, image or file")


def _file(url: str, hints: dict[str, Any] | None) -> parts.BinaryContent:
    header, _, data = url.removeprefix("data:").partition(",")
    return parts.BinaryContent(base64.b64decode(data), media_type=header.split(";")[0], vendor_metadata=hints)


def parameters_of(body: Mapping[str, Any], takes_schema: bool) -> ModelRequestParameters:
    """The tools, and the format of the answer. The prompt is never changed to ask for a format."""
    functions = [tool.get("function", tool) for tool in body.get("tools") or [] if _is_function(tool)]
    parameters = ModelRequestParameters(function_tools=list(map(_tool, functions)))
    parameters.prompted_output_template = False
    match body.get("response_format"):
        case {"json_schema": {"schema": dict(schema)} as given} if takes_schema:
            parameters.output_mode = "native"
            parameters.output_object = OutputObjectDefinition(
                schema, name=given.get("name"), strict=given.get("strict")
            )
        case {"type": "json_object"}:
            parameters.output_mode = "prompted"
    return parameters


def _is_function(tool: Mapping[str, Any]) -> bool:
    return bool(tool.get("type", "function") == "function")


def _tool(function: Mapping[str, Any]) -> ToolDefinition:
    schema = function.get("parameters") or function.get("input_schema")
    return ToolDefinition(
        name=function["name"],
        description=function.get("description"),
        parameters_json_schema=schema or {"type": "object", "properties": {}},
        # Left open, pydantic-ai would make it strict where it can.
        strict=bool(function.get("strict")),
    )


def own_tools(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Tools of a provider's own types, which are sent as written. The chat API alone nests a custom one."""
    tools = (tool for tool in body.get("tools") or [] if not _is_function(tool))
    return [{"type": "custom", **tool["custom"]} if "custom" in tool else tool for tool in tools]


def profile_of(sampling: Mapping[str, Any]) -> ModelProfile:
    """What the user asks for is sent even if pydantic-ai does not know that the model supports it."""
    needs = {
        "response_format": ("supports_json_schema_output", "supports_json_object_output"),
        "reasoning_effort": ("supports_thinking",),
        "tool_choice": ("bedrock_supports_tool_choice",),
    }
    return cast(
        ModelProfile, {key: True for name, keys in needs.items() if sampling.get(name) for key in keys}
    )


def settings_of(body: Mapping[str, Any], sampling: Mapping[str, Any], api: str) -> ModelSettings:
    """Settings that need converting, and those of a judge's defaults or a logged request."""
    plain = ("temperature", "top_p", "seed", "presence_penalty", "frequency_penalty")
    settings = {name: body.get(name) for name in plain if name not in sampling}
    if stop := "stop" not in sampling and body.get("stop"):
        settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    choice, effort = body.get("tool_choice"), body.get("reasoning_effort")
    settings["max_tokens"] = next(filter(None, map(body.get, TOKEN_LIMITS)), None)
    if api == "anthropic" or (api == "bedrock" and "anthropic." in body["model"]):
        settings["max_tokens"] = settings["max_tokens"] or _ANTHROPIC_TOKEN_LIMIT * (3 if effort else 1)
    settings["tool_choice"] = [choice.get("function", choice)["name"]] if isinstance(choice, dict) else choice
    settings["thinking"] = False if effort == "none" else effort
    if api in ("openai-responses", "anthropic"):
        settings["parallel_tool_calls"] = body.get("parallel_tool_calls")
    return cast(ModelSettings, {name: value for name, value in settings.items() if value is not None})
