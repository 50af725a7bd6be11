"""Makes a function of a LangChain runnable or a pydantic-ai agent. It is given the whole conversation.

- A chat model, or a graph with `messages`, gets the whole conversation.
- A chain that takes a dict gets the question under `question`, `input`, `query` or its one open key. It gets
  the earlier messages under `chat_history`, `history` or its prompt's placeholder, and the case's `vars` and
  the side's `arguments` under their own names.
- A chain that takes a text gets the question.
- A pydantic-ai agent gets the question, with the earlier messages as its history and its own system prompt.
  `arguments`, such as `deps`, go to `run`.

A chain with no place for earlier messages gives an error on a case that has some. Every call has a new
`thread_id` and `session_id`, so a checkpointer carries nothing from one trial to the next. In a conversation,
the history holds the earlier answers, and not the tool calls behind them.
"""

import sys
import uuid
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, NamedTuple, get_origin

from evalkit.records.cases import last_question, message_text
from evalkit.systems.functions.library_replies import as_answer, library_record
from evalkit.util.frameworks import is_agent, is_chain

Messages = list[dict[str, Any]]
Answer = Callable[[Messages, dict[str, Any]], Awaitable[Any]]
_QUESTIONS = ("question", "input", "query", "user_input", "message", "prompt", "text")
_HISTORIES = ("messages", "chat_history", "history")
_SCRATCHPAD = "agent_scratchpad"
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
    # The keys that its prompts fill with messages.
    slots: list[str]
    # Those that it declares as text.
    as_text: list[str]
    takes_list: bool = False


def _inputs_of(chain: Any) -> _Inputs:
    if builder := getattr(chain, "builder", None):
        # A graph's state need not have a JSON schema.
        keys = list(builder.schemas[builder.input_schema])
        return _Inputs(keys, [], [], [])
    schema = chain.get_input_jsonschema()
    schema = schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    # LangChain calls an input that it knows nothing about `root`.
    keys = [key for key in schema.get("properties", ()) if key != "root"]
    if not keys and dict not in (chain.InputType, get_origin(chain.InputType)):
        return _Inputs(
            [], [], [], [], any(form.get("type") == "array" for form in schema.get("anyOf", [schema]))
        )
    # A first step that passes its input on does not declare what the prompts after it take.
    prompts = chain.get_prompts()
    keys = keys or [key for prompt in prompts for key in prompt.input_variables] or ["question"]
    parts = (part for prompt in prompts for part in getattr(prompt, "messages", ()))
    slots = [key for part in parts if (key := getattr(part, "variable_name", _SCRATCHPAD)) != _SCRATCHPAD]
    required = [key for key in schema.get("required", ()) if key != "root"]
    as_text = [key for key, form in schema.get("properties", {}).items() if form.get("type") == "string"]
    return _Inputs(list(dict.fromkeys(keys + slots)), required, slots, as_text)


def _chain_caller(chain: Any, arguments: dict[str, Any]) -> Answer:
    # Found at the first call, where a failure is reported as an error of the user's code.
    inputs = cache(lambda: _inputs_of(chain))

    async def answer(messages: Messages, variables: dict[str, Any]) -> Any:
        # Each call is a new session, so that nothing that the chain remembers reaches another trial.
        session, values = uuid.uuid4().hex, variables | arguments
        if hasattr(chain, "get_session_history"):
            # It takes the earlier messages from its own store, whatever its input holds.
            await chain.get_session_history(session).aadd_messages(_converted(messages[:-1]))
            key = chain.input_messages_key
            given = values | {key: _lone_question(messages[-1:])} if key else _converted(messages[-1:])
        else:
            given = _chain_input(inputs(), messages, values) if messages else values
        reply = await chain.ainvoke(given, {"configurable": {"thread_id": session, "session_id": session}})
        return _chain_reply(chain, reply, given)

    return answer


def _converted(messages: Messages) -> Any:
    return sys.modules["langchain_core.messages"].convert_to_messages(messages)


def _chain_reply(chain: Any, reply: Any, given: Any) -> Any:
    """Data that is neither an output record nor a known state is the answer itself, as JSON."""
    if not isinstance(reply, dict | list | int | float):
        return reply
    if hasattr(getattr(chain, "last", None), "parse_result"):
        return as_answer(reply)
    if not (isinstance(reply, dict) and isinstance(given, dict) and given.keys() & reply.keys()):
        is_known = library_record(reply) or (isinstance(reply, dict) and "text" in reply)
        return reply if is_known else as_answer(reply)
    # A state holds the input too, which must not be graded as the answer.
    added = {key: value for key, value in reply.items() if key not in given or value != given[key]}
    if library_record(added) or "text" in added:
        return added
    if len(added) != 1 or "messages" in added:
        raise TypeError(f"it is not clear which of {', '.join(reply)} is the answer; {_WRITE_A_FUNCTION}")
    return as_answer(*added.values())


def _chain_input(inputs: _Inputs, messages: Messages, values: dict[str, Any]) -> Any:
    if not inputs.keys:
        return _converted(messages) if inputs.takes_list else _lone_question(messages)
    free = [key for key in inputs.keys if key not in values]
    history = next((key for key in (*_HISTORIES, *inputs.slots) if key in free), None)
    others = [key for key in inputs.required or free if key in free and key != history]
    question = next((key for key in _QUESTIONS if key in free), None)
    if history and (not (question or others) or (history == "messages" and not inputs.required)):
        # A graph keeps the question among its messages, even if its state has a key for it too.
        return (
            values
            | {history: _converted(messages)}
            | ({question: last_question(messages)} if question else {})
        )
    if question is None and len(others) != 1:
        raise TypeError(
            f"it is not clear which of the chain's inputs ({', '.join(inputs.keys)}) takes the question; "
            f"give the others as vars or arguments, or {_WRITE_A_FUNCTION}"
        )
    given = values | {question or others[0]: _lone_question(messages[-1:] if history else messages)}
    if history is None:
        return given
    earlier = _converted(messages[:-1])
    if history in inputs.as_text and history not in inputs.slots:
        earlier = sys.modules["langchain_core.messages"].get_buffer_string(earlier)
    return given | {history: earlier}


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
