"""What a provider charges for a model, from the list that comes with genai-prices. Nothing is fetched.

A call's cost is the first of these that is known:

1. The reply's own `cost`, or `usage.cost` as OpenRouter sends it.
2. Its tokens at the system's `prices`. Without `cached_input` or `cache_write`, those tokens cost as other
   input.
3. Its tokens at the provider's list prices in US dollars, if the endpoint is that provider's own address. The
   list comes with the installed genai-prices and is never fetched. It gives the lowest tier, so set `prices`
   for very long prompts, discounts or another currency.

Usage is read in the forms of OpenAI, Anthropic, Gemini, Bedrock, LangChain, pydantic-ai and OpenTelemetry.
Input includes cached tokens. Output includes reasoning, also where a server reports it separately or only in
`total_tokens`. A failed call counts as free.
"""

from datetime import UTC, datetime

from evalkit.records.parameters import Prices

# Few enough to be in a model's lowest tier.
_TOKENS = 1000


def list_prices(address: str, model: str | None) -> Prices | None:
    """In US dollars. Only for a provider's own address: elsewhere, the same model may cost anything."""
    if not (model and address.startswith("https://")):
        return None
    # It takes a quarter of a second to import.
    from genai_prices import Usage, calc_price

    # Some providers are cheaper at certain hours, and a run's prices must not change when it is resumed.
    when = datetime.now(UTC).replace(hour=9, minute=0)

    def price(*counts: str) -> float:
        usage = Usage(**dict.fromkeys(counts, _TOKENS))
        found = calc_price(usage, model, provider_api_url=address, genai_request_timestamp=when)
        return float((found.input_price + found.output_price) * 10**6 / _TOKENS)

    try:
        prices = Prices(
            price("input_tokens"),
            price("output_tokens"),
            price("input_tokens", "cache_read_tokens"),
            price("input_tokens", "cache_write_tokens"),
        )
    except (LookupError, ValueError):
        return None
    # The list also has models that are not priced by the token.
    return prices if prices.input or prices.output else None
