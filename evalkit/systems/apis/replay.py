"""Which of a logged request's fields an endpoint is sent again. An API refuses any that it does not know."""

from collections.abc import Mapping
from typing import Any

from evalkit.records.validation import normalize_key

# OpenAI's chat API, apart from the fields that the candidate sets itself.
_FIELDS = """audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
    max_tokens metadata modalities parallel_tool_calls prediction presence_penalty prompt_cache_key
    reasoning_effort response_format safety_identifier seed service_tier stop store temperature tool_choice
    tools top_logprobs top_p user verbosity web_search_options"""
# What vLLM, SGLang, llama.cpp and OpenRouter add to it to shape an answer.
_COMPATIBLE_FIELDS = """top_k min_p top_a typical_p repetition_penalty repeat_penalty repeat_last_n
    length_penalty min_tokens ignore_eos stop_token_ids stop_regex include_stop_str_in_output no_stop_trim
    skip_special_tokens spaces_between_special_tokens allowed_token_ids bad_words best_of use_beam_search
    truncate_prompt_tokens mirostat mirostat_tau mirostat_eta dynatemp_range dynatemp_exponent top_n_sigma
    xtc_probability xtc_threshold dry_multiplier dry_base dry_allowed_length dry_penalty_last_n
    dry_sequence_breakers samplers n_predict guided_json guided_regex guided_choice guided_grammar
    structured_outputs grammar json_schema regex ebnf chat_template_kwargs add_generation_prompt
    continue_final_message"""
_TAKEN = (*_FIELDS.split(), *_COMPATIBLE_FIELDS.split())


def replayed(logged: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """The candidate's own settings replace the logged ones, and a null among them removes one."""
    fields = {name: logged[name] for name in _TAKEN if logged.get(name) is not None}
    if not fields.get("store"):
        # The API takes metadata only with a completion that it is to store.
        fields.pop("metadata", None)
    user = fields.get("user", next((v for key, v in logged.items() if normalize_key(key) == "userid"), None))
    fields.pop("user", None)
    fields |= {"user": str(user)} if isinstance(user, str | int) else {}
    return {name: value for name, value in (fields | dict(own)).items() if value is not None}
