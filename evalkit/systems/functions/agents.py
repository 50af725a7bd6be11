"""Makes a function of a LangChain runnable or a pydantic-ai agent. It is given the whole conversation."""

import sys
import uuid
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, NamedTuple

from evalkit.records.cases import last_question, message_text
from evalkit.systems.functions.library_replies import as_answer, library_record
from evalkit.util.frameworks import is_agent, is_chain

Messages = list[dict[str, Any]]
Answer = Callable[[Messages, dict[str, Any]], Awaitable[Any]]
_QUESTIONS = ("question", "input", "query", "user_input", "message", "prompt", "text")
_HISTORIES = ("chat_history", "history")
_WRITE_A_FUNCTION = "name a function that takes `request` and calls it"


def agent_behind(target: Any) -> Any:
    """The chain or agent that it is, or whose `invoke` or `run` it is. None for any other function."""
    if getattr(target, "__name__", None) in ("invoke", "ainvoke", "run", "run_sync"):
        target = getattr(target, "__self__", target)
    return target if is_chain(target) or is_agent(target) else None


def answering_with(agent: Any, arguments: dict[str, Any]) -> Answer:
    """A function of a case's messages and vars."""
    return _chain_caller(agent, arguments) if is_chain(agent) else _agent_caller(agent, arguments)


class _Inputs(NamedTuple):
    """What a chain takes. One with no keys takes a text, or perhaps a list of messages."""

    keys: list[str]
    required: list[str]
    takes_list: bool = False


def _inputs_of(chain: Any) -> _Inputs:
    if builder := getattr(chain, "builder", None):
        # A graph's state need not have a JSON schema.
        return _Inputs(list(builder.schemas[builder.input_schema]), [])
    schema = chain.get_input_jsonschema()
    schema = schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    keys = [key for key in schema.get("properties", ()) if key != "root"]
    takes_list = any(form.get("type") == "array" for form in schema.get("anyOf", [schema]))
    if not keys and schema.get("type") == "object":
        return _Inputs([key for prompt in chain.get_prompts() for key in prompt.input_variables], [])
    # A first step that passes its input on does not declare what the prompts after it take.
    slots = (
        (slot for prompt in chain.get_prompts() for slot in getattr(prompt, "messages", ())) if keys else ()
    )
    passed_on = [slot.variable_name for slot in slots if hasattr(slot, "variable_name")]
    return _Inputs([*keys, *passed_on], schema.get("required", []), takes_list)


def _chain_caller(chain: Any, arguments: dict[str, Any]) -> Answer:
    # Found at the first call, where a failure is reported as the user's code's.
    inputs = cache(lambda: _inputs_of(chain))
    ends_with_parser = hasattr(getattr(chain, "last", None), "parse_result")

    async def answer(messages: Messages, variables: dict[str, Any]) -> Any:
        # Each call is a new session, so that nothing that the chain remembers reaches another trial.
        session = uuid.uuid4().hex
        converted = sys.modules["langchain_core.messages"].convert_to_messages(messages)
        if hasattr(chain, "get_session_history"):
            # It takes the earlier messages from its own store, whatever its input holds.
            await chain.get_session_history(session).aadd_messages(converted[:-1])
            messages, converted = messages[-1:], converted[-1:]
            key = chain.input_messages_key
            given = variables | arguments | {key: last_question(messages)} if key else converted
        else:
            given = _chain_input(inputs(), messages, converted, variables | arguments)
        reply = await chain.ainvoke(given, {"configurable": {"thread_id": session, "session_id": session}})
        is_data = isinstance(reply, dict | list | int | float) and (
            ends_with_parser or not (library_record(reply) or (isinstance(reply, dict) and "text" in reply))
        )
        return as_answer(reply) if is_data and (ends_with_parser or not _echoes(reply, given)) else reply

    return answer


def _echoes(reply: Any, given: Any) -> bool:
    """Whether it is a state that holds the input too, which must not be graded as the answer."""
    return isinstance(reply, dict) and isinstance(given, dict) and not given.keys().isdisjoint(reply)


def _chain_input(inputs: _Inputs, messages: Messages, converted: list[Any], values: dict[str, Any]) -> Any:
    if not messages:
        return values
    if not inputs.keys:
        return converted if inputs.takes_list else _lone_question(messages)
    free = [key for key in inputs.keys if key not in values]
    history = next((key for key in _HISTORIES if key in free), None)
    others = [key for key in inputs.required or free if key in free and key not in (history, "messages")]
    question = next((key for key in _QUESTIONS if key in free), None)
    if "messages" in free:
        return values | {"messages": converted} | ({question: last_question(messages)} if question else {})
    if question is None and len(set(others)) != 1:
        raise TypeError(
            f"it is not clear which of the chain's inputs ({', '.join(inputs.keys)}) takes the question; "
            f"give the others as vars or arguments, or {_WRITE_A_FUNCTION}"
        )
    given = {question or others[0]: _lone_question(messages[-1:] if history else messages)}
    return values | given | ({history: converted[:-1]} if history else {})


def _lone_question(messages: Messages) -> str:
    content = messages[-1].get("content")
    if len(messages) > 1:
        raise TypeError(
            "the chain has no input for the earlier messages of this case; "
            f"give it one named chat_history or messages, or {_WRITE_A_FUNCTION}"
        )
    if isinstance(content, list) and not all("text" in part for part in content):
        raise TypeError(f"the chain takes the question as text, and this one has a file; {_WRITE_A_FUNCTION}")
    return message_text(messages[-1])


def _agent_caller(agent: Any, arguments: dict[str, Any]) -> Answer:
    # It imports pydantic-ai, which the user's agent has loaded already.
    from evalkit.systems.apis.library.requests import messages_of

    async def answer(messages: Messages, variables: dict[str, Any]) -> Any:
        if not messages or messages[-1]["role"] != "user":
            raise TypeError(f"an agent needs a user's message to answer; for this case, {_WRITE_A_FUNCTION}")
        # The agent's model decides what to do with a linked image, so any API that takes links will do.
        history, (asked,) = (messages_of(part, "anthropic") for part in (messages[:-1], messages[-1:]))
        prompt = getattr(asked.parts[0], "content", None)
        if history:
            # pydantic-ai takes it that a history holds the agent's system prompts already.
            settings = {key: arguments[key] for key in arguments.keys() & {"deps", "model"}}
            if parts := await agent.system_prompt_parts(prompt=prompt, **settings):
                history.insert(0, type(asked)(parts))
        return await agent.run(prompt, message_history=history, infer_name=False, **arguments)

    return answer
