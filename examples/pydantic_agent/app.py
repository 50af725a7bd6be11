"""A shop's order agent. It needs no glue: evalkit takes the agent itself."""

import os

from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

SHIPPED = {7}
provider = OpenAIProvider(
    base_url=os.getenv("EXAMPLE_URL", "http://127.0.0.1:8084/v1"),
    api_key=os.getenv("EXAMPLE_API_KEY", "none"),
)


def order_status(order: int) -> str:
    """Say where an order is."""
    return "It has shipped." if order in SHIPPED else "It is being packed."


def delivery_day(order: int) -> str:
    """Say when an order will arrive."""
    return "It arrives on Tuesday." if order in SHIPPED else "It arrives on Friday."


def cancel_order(order: int) -> str:
    """Cancel an order."""
    return "It is too late to cancel it." if order in SHIPPED else "It is cancelled."


def agent(questions_kept):
    def recent(messages):
        asked = [n for n, m in enumerate(messages) if any(p.part_kind == "user-prompt" for p in m.parts)]
        return messages[asked[-questions_kept:][0] :]

    return Agent(
        OpenAIChatModel("gpt-4.1-mini", provider=provider),
        instructions="Help the customer with their order. Ask for its number if you do not know it.",
        tools=[order_status, delivery_day, cancel_order],
        capabilities=[ProcessHistory(recent)],
    )


released = agent(questions_kept=10)
proposed = agent(questions_kept=2)
