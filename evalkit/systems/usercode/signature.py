"""What a function's first parameter asks for: the whole request, the question, or the messages.

What a function is given depends on its first parameter.

- It gets the request if it is annotated `Request`, or the function uses an attribute of the request on it.
- It gets the last user message's text if it is annotated `str`, or has a name such as `question`, `prompt`,
  `query` or `text`.
- It gets the list of messages if it is annotated `list[dict]`, or named `messages`.
- Otherwise it gets the request.
"""

import dis
import inspect
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Literal

InputKind = Literal["request", "question", "messages"]

_NAMES: dict[str, InputKind] = {
    **dict.fromkeys(("question", "prompt", "query", "text", "message", "user_input"), "question"),
    **dict.fromkeys(("user_message", "user_query", "user_question", "user_prompt"), "question"),
    **dict.fromkeys(("messages", "conversation"), "messages"),
}
_WRAPPERS = ("Optional", "Union", "Annotated", "None")
REQUEST_ATTRIBUTES = ("id", "messages", "question", "context_refs", "vars", "trial_id", "workdir", "as_json")


def input_kind(function: Callable[..., Any]) -> InputKind:
    """The annotation decides, and then the name. A parameter that is used as a request gets one."""
    try:
        first = next(iter(inspect.signature(function).parameters.values()), None)
    except ValueError:  # Built-ins have no signature.
        return "request"
    if first is None or _is_used_as_request(function, first.name):
        return "request"
    # Read as text, since it may be a string that names what was never imported.
    annotation = first.annotation
    written = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    types = [name for name in re.findall(r"(\w+)\b(?!\.)", written) if name not in _WRAPPERS]
    if "Request" in types:
        return "request"
    if types[:1] == ["str"]:
        return "question"
    if types[:1] in (["list"], ["List"], ["Sequence"]) and (
        "dict" in written.lower() or "Message" in written
    ):
        return "messages"
    return _NAMES.get(first.name.lower(), "request")


def _is_used_as_request(function: Any, name: str) -> bool:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return False
    for load, use in pairwise(dis.get_instructions(code)):
        # Python 3.13 loads two variables in one step.
        loaded = load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
        is_load = load.opname.startswith(("LOAD_FAST", "LOAD_DEREF")) and loaded == name
        if is_load and use.opname in ("LOAD_ATTR", "LOAD_METHOD") and use.argval in REQUEST_ATTRIBUTES:
            return True
    return False
