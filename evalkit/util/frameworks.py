"""Recognises the objects of LangChain, LangGraph and pydantic-ai, without importing any of them."""

from typing import Any


def is_chain(value: Any) -> bool:
    """A LangChain runnable, which may be a model, a chain or a graph."""
    return hasattr(type(value), "ainvoke") and hasattr(type(value), "get_input_schema")


def is_agent(value: Any) -> bool:
    """A pydantic-ai agent."""
    bases = type(value).__mro__
    return hasattr(bases[0], "run_sync") and any(base.__module__.startswith("pydantic_ai.") for base in bases)


def is_runnable(value: Any) -> bool:
    """Whether evalkit can call it as a system."""
    return callable(value) or is_chain(value) or is_agent(value)
