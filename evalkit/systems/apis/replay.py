"""Which of a logged request's fields an endpoint is sent again. An API refuses any that it does not know."""

from collections.abc import Mapping
from typing import Any

from evalkit.records.validation import normalize_key

# OpenAI's chat API, apart from the fields that the candidate sets itself.
_FIELDS = """audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
    max_tokens metadata modalities parallel_tool_calls prediction presence_penalty prompt_cache_key
    reasoning_effort response_format safety_identifier seed service_tier stop store temperature tool_choice
    tools top_logprobs top_p user verbosity web_search_options"""


def replayed(logged: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: logged[name] for name in _FIELDS.split() if logged.get(name) is not None}
    if not fields.get("store"):
        # The API takes metadata only with a completion that it is to store.
        fields.pop("metadata", None)
    user = fields.get("user", next((v for key, v in logged.items() if normalize_key(key) == "userid"), None))
    fields.pop("user", None)
    return fields | ({"user": str(user)} if isinstance(user, str | int) else {})
