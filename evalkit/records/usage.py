"""The tokens of a call, read from the form in which any provider or library reports them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar

from msgspec.structs import astuple

from evalkit.records.validation import Count, Record, as_given, normalize_key

# The names of each count, without punctuation, in the forms whose input includes its cached tokens: OpenAI's
# two APIs and their imitations, LangChain, pydantic-ai, OpenTelemetry and OpenInference.
_NAMES = {
    "input": "inputtokens prompttokens requesttokens prompt",
    "output": "outputtokens completiontokens responsetokens completion",
    "total": "totaltokens total",
    "cached": """cachedtokens prompttokensdetailscachedtokens inputtokensdetailscachedtokens cachereadtokens
        cachereadinputtokens promptcachehittokens inputtokendetailscacheread promptdetailscacheread""",
    "written": """cachewritetokens prompttokensdetailscachewritetokens inputtokensdetailscachewritetokens
        cachecreationinputtokens inputtokendetailscachecreation promptdetailscachewrite""",
    "reasoning": """reasoningtokens completiontokensdetailsreasoningtokens outputtokensdetailsreasoningtokens
        outputtokensdetailsthinkingtokens outputtokendetailsreasoning completiondetailsreasoning
        outputreasoningtokens detailsreasoningtokens detailsthoughtstokens""",
}
_COUNT_NAMED = {name: count for count, names in _NAMES.items() for name in names.split()}
# Keys that show a provider whose counts add up in a way of its own, which genai-prices knows.
_PROVIDER_KEYS = {
    "anthropic": ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    "aws": ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
}
_PLAIN_KEYS = frozenset(("inputTokens", "outputTokens", "input_tokens", "output_tokens"))


class Usage(Record, rename="camel"):
    """The tokens of one call, from which a system's `prices` give its cost.

    Args:
        input_tokens, output_tokens: All that was read, and all that was written. None if unknown.
        cached_tokens, cache_write_tokens: The input that came from the provider's cache, and that went in.
        reasoning_tokens: The output that was reasoning.

    Example:
        >>> output = evalkit.Output(text="Yes.", usage=evalkit.Usage(input_tokens=120, output_tokens=2))
    """

    open_ended: ClassVar[bool] = True

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0
    reasoning_tokens: Count = 0

    @classmethod
    def expand(cls, raw: Any) -> Any:
        given = _fields(raw)
        if given is None or given.keys() <= _PLAIN_KEYS:
            return raw if given is None else given
        usage = read_usage(given)
        # A count that is not a number is passed on, so that it is reported as a fault.
        faulty = {
            f"{count}Tokens": value
            for key, value in given.items()
            if (count := _COUNT_NAMED.get(normalize_key(key))) in ("input", "output")
            and normalize_key(key).endswith("tokens")
            and _count(value) is None
        }
        return faulty | (as_given(usage) if usage else {})


def read_usage(reported: Any) -> Usage | None:
    """From a mapping or an SDK's object. A count that makes no sense is unknown. None if there is none."""
    counts: dict[str, int] = {}
    for kind, value in _named_counts(_in_common_form(_fields(reported) or {})):
        if kind and (count := _count(value)) is not None and count >= counts.get(kind, 0):
            counts[kind] = count
    if counts.keys().isdisjoint(("input", "output", "total")):
        return None
    read, written = counts.get("input"), counts.get("output")
    cached, cache_write = counts.get("cached", 0), counts.get("written", 0)
    reasoning = counts.get("reasoning", 0)
    if read is not None:
        unexplained = counts.get("total", 0) - read - (written or 0)
        # Gateways pass on cached tokens that are not part of the input.
        if cached + cache_write > read or unexplained == cached + cache_write != reasoning:
            read += cached + cache_write
        # Some servers leave reasoning out of the output, and some show it only in the total.
        unexplained = counts.get("total", 0) - read - (written or 0)
        if written is None and "total" in counts:
            written = max(unexplained, 0)
        elif written is not None and unexplained > 0:
            written, reasoning = written + unexplained, max(reasoning, unexplained)
    if written is not None and reasoning > written:
        written += reasoning
    return Usage(read, written, cached, cache_write, reasoning)


def reported_cost(reported: Any) -> float | None:
    """The cost that a gateway such as OpenRouter puts among the counts."""
    given = _fields(reported) or {}
    if (cost := given.get("cost")) is None:
        return None
    if isinstance(cost, Mapping):
        cost = cost.get("total_cost")
    if not isinstance(cost, int | float) or isinstance(cost, bool) or not 0 <= cost <= 1e18:
        return None
    # With the user's own provider key, OpenRouter's cost is only its fee.
    upstream = (_fields(given.get("cost_details")) or {}).get("upstream_inference_cost")
    return float(cost + upstream if given.get("is_byok") and isinstance(upstream, int | float) else cost)


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """The sum over the model calls behind one answer. A count that one of them lacks is unknown."""
    rows = [astuple(usage) for usage in usages if usage]
    totals: list[Any] = [None if None in column else sum(column) for column in zip(*rows, strict=True)]
    return Usage(*totals) if rows else None


def _in_common_form(given: Mapping[str, Any]) -> Mapping[str, Any]:
    if "promptTokenCount" in given or "prompt_token_count" in given:
        # Google's SDK spells the keys of its API in snake case.
        camel = {re.sub(r"_(.)", lambda found: found[1].upper(), key): value for key, value in given.items()}
        return _as_provider_counts("google", camel)
    for provider, (input_key, cache_read_key, cache_write_key) in _PROVIDER_KEYS.items():
        if input_key in given and (given.get(cache_read_key) or given.get(cache_write_key)):
            return _as_provider_counts(provider, given)
    return given


def _as_provider_counts(provider: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
    # It takes a quarter of a second to import. Only its `UpdatePrices`, never used here, goes online.
    from genai_prices import extract_usage

    counts = {key: count for key, value in given.items() if (count := _count(value)) is not None}
    with suppress(ValueError):
        usage = extract_usage({"usage": counts, "usageMetadata": counts}, provider_id=provider).usage
        names = ("input", "output", "cache_read", "cache_write", "output_reasoning")
        return {f"{name}_tokens": getattr(usage, f"{name}_tokens") for name in names}
    return {}


def _named_counts(given: Mapping[str, Any]) -> Iterator[tuple[str | None, Any]]:
    for key, value in given.items():
        if type(value) is not int and (details := _fields(value)):
            yield from ((_count_named(key, inner), count) for inner, count in details.items())
        else:
            yield _count_named(key), value


@lru_cache(maxsize=256)
def _count_named(key: str, inner_key: str = "") -> str | None:
    return _COUNT_NAMED.get(normalize_key(key).replace(".", "") + normalize_key(inner_key))


def _fields(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, dict | Mapping):
        return value
    if isinstance(value, Usage):
        return as_given(value)
    if isinstance(value, str) or not hasattr(value, "__dict__"):
        return None
    # A pydantic model keeps apart the fields that its class does not declare.
    return {**vars(value), **(getattr(value, "model_extra", None) or {})}


def _count(value: Any) -> int | None:
    """Tables hold counts as floats, and OTLP's JSON as text."""
    if type(value) is int:
        return value if 0 <= value < 2**53 else None
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and (count := int(value)) == float(value):
            return _count(count)
    return None
