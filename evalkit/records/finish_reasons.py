"""The one table of providers' finish reasons, and what each says about how an answer ended."""

from functools import lru_cache
from typing import Literal

# `missing`: the system gave no reason. `unknown`: it gave one that this table lacks.
Finish = Literal["stop", "tool_calls", "length", "filtered", "repetition", "error", "unknown", "missing"]

# The errors that are not the model's own doing.
_SERVER_FAILURES = "error abort aborted cancelled failed timeout insufficient_system_resource network_error"
# From the APIs of OpenAI, Azure, Anthropic, Gemini, Bedrock, Cohere, Mistral, DeepSeek, vLLM, TGI and
# llama.cpp, and from OpenTelemetry's conventions.
_REASONS: dict[Finish, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token complete completed done end finish finished success",
    "tool_calls": "tool_calls tool_call tool_use function_call",
    "length": """length max_tokens max_output_tokens max_length model_length model_context_window_exceeded
        token_limit error_limit limit incomplete""",
    "filtered": """content_filter content_filtered refusal safety recitation blocklist prohibited_content spii
        image_safety image_recitation image_prohibited_content model_armor guardrail_intervened error_toxic
        sensitive""",
    "repetition": "repetition",
    "error": f"""{_SERVER_FAILURES} malformed_function_call malformed_tool_use malformed_model_output
        unexpected_tool_call""",
    "missing": "none null",
}
_FINISHES = {reason: finish for finish, reasons in _REASONS.items() for reason in reasons.split()}


@lru_cache(maxsize=256)
def finish_of(reason: str | None) -> Finish:
    return _FINISHES.get(_normalize(reason) or "none", "unknown")


@lru_cache(maxsize=256)
def is_server_failure(reason: str | None) -> bool:
    """Whether a retry is fair. Retrying a malformed tool call would hide the model's mistake."""
    return _normalize(reason) in _SERVER_FAILURES.split()


def _normalize(reason: str | None) -> str:
    """Also reads "FinishReason.STOP", "tool-calls" and Gemini's "content_filter: RECITATION"."""
    name = (reason or "").partition(":")[0].rpartition(".")[2].strip().lower()
    return name.replace("-", "_").replace(" ", "_")
