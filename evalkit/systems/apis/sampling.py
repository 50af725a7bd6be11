"""Where each API takes the sampling settings, which are written with OpenAI's names.

pydantic-ai could place them, but it silently drops those that it believes a model rejects. A run would then
pass with a setting that fails in production.
"""

from collections.abc import Mapping
from typing import Any

# pydantic-ai converts these, since their values differ between the APIs as well as their names.
CONVERTED = ("tool_choice", "parallel_tool_calls", "response_format", "reasoning_effort")
TOKEN_LIMITS = ("max_completion_tokens", "max_tokens")
_NOWHERE = dict.fromkeys(("seed", "presence_penalty", "frequency_penalty", "logit_bias"))
# For each API, the paths in its request. None: it has no such setting. "*": any setting that is not listed.
_PLACES: dict[str, dict[str, str | None]] = {
    "openai-responses": _NOWHERE
    | dict.fromkeys(TOKEN_LIMITS, "max_output_tokens")
    | {"stop": None, "reasoning_effort": "reasoning.effort", "verbosity": "text.verbosity", "*": "*"},
    "anthropic": _NOWHERE | dict.fromkeys(TOKEN_LIMITS, "max_tokens") | {"stop": "stop_sequences", "*": "*"},
    "gemini": dict.fromkeys(TOKEN_LIMITS, "generationConfig.maxOutputTokens")
    | {
        "top_p": "generationConfig.topP",
        "top_k": "generationConfig.topK",
        "stop": "generationConfig.stopSequences",
        "presence_penalty": "generationConfig.presencePenalty",
        "frequency_penalty": "generationConfig.frequencyPenalty",
        "logit_bias": None,
        "parallel_tool_calls": None,
        "*": "generationConfig.*",
    },
    "bedrock": _NOWHERE
    | dict.fromkeys(TOKEN_LIMITS, "inferenceConfig.maxTokens")
    | {
        "temperature": "inferenceConfig.temperature",
        "top_p": "inferenceConfig.topP",
        "stop": "inferenceConfig.stopSequences",
        "parallel_tool_calls": None,
        "*": "additionalModelRequestFields.*",
    },
}


def not_taken(api: str, sampling: Mapping[str, Any]) -> list[str]:
    """The settings that the API has no place for."""
    names = [
        name for name, value in sampling.items() if value is not None and not _PLACES[api].get(name, "*")
    ]
    if api in ("anthropic", "bedrock") and sampling.get("response_format") == {"type": "json_object"}:
        names.append("response_format without a schema")
    return names


def placed(api: str, sampling: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as part of the API's request."""
    places, request = _PLACES[api], dict[str, Any]()
    for name, value in sampling.items():
        place = places.get(name, None if name in CONVERTED else places["*"])
        if place and value is not None:
            value = [value] if name == "stop" and isinstance(value, str) else value
            for key in reversed(place.split(".")):
                value = {name if key == "*" else key: value}
            request = merged(request, value)
    return request


def merged(request: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Objects are merged at any depth, tools are added to those there, and a null removes a field."""
    result = dict(request)
    for key, value in more.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        elif key == "tools" and isinstance(value, list):
            result[key] = [*result.get(key, []), *value]
        else:
            result[key] = value
    return result
