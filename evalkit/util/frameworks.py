"""Recognises the objects of LangChain, LangGraph and pydantic-ai, without importing any of them."""

from typing import Any

_PACKAGES = ("langchain", "langgraph", "pydantic_ai")


def is_framework_code(definition: Any) -> bool:
    """Whether a class or function belongs to one of them, or to an integration such as langchain_openai."""
    return str(getattr(definition, "__module__", "")).startswith(_PACKAGES)


def is_chain(value: Any) -> bool:
    """A LangChain runnable, which may be a model, a chain or a graph."""
    return hasattr(type(value), "ainvoke") and hasattr(type(value), "get_input_schema")


def is_agent(value: Any) -> bool:
    """A pydantic-ai agent."""
    return hasattr(type(value), "run_sync") and any(map(is_framework_code, type(value).__mro__))


def is_runnable(value: Any) -> bool:
    """Whether evalkit can call it as a system."""
    return callable(value) or is_chain(value) or is_agent(value)
