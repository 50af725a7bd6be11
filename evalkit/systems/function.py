"""A Python function, chain or agent, called in this process.

A function is called from several threads at once, unless it is async. A thread cannot be killed, so a call
that times out goes on in the background. `os._exit` or a crash in C code ends the whole run, and an async
function that blocks without awaiting holds up every other call. `isolate: true` prevents all of these.

All async functions, chains and agents run on one event loop, so a shared client works. A synchronous function
that calls `asyncio.run` or `run_sync` uses a new loop for each call, which breaks a shared client. Make it
`async def`, or for `run_sync` set `isolate: true`. The error says the same.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.records.cases import around_last_user_message, files_in
from evalkit.records.manifest import Component
from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.base import Request, SourceTree, System, call_user_function
from evalkit.systems.functions.agents import Answer, agent_behind, answering_with
from evalkit.systems.functions.replies import output_of, read_to_the_end
from evalkit.systems.functions.tracing import CallSpans, watch_tracers
from evalkit.systems.usercode.fingerprint import fingerprint
from evalkit.systems.usercode.loading import accepts, load_target
from evalkit.systems.usercode.signature import REQUEST_ATTRIBUTES, input_kind
from evalkit.util import secrets
from evalkit.util.errors import InputError


class Function(System):
    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree)
        prepared = prepare_function(spec.python, spec.arguments, tree.folder, tree.folder)
        self.function, self.given, self.components, self.fingerprints["code"] = prepared
        self._answer = read_to_the_end(taking_requests(self.function))

    async def answer(self, request: Request) -> Output:
        with self.opened.during_call(), CallSpans() as spans:
            reply = await call_user_function(self._answer, request)
        return output_of(reply, request, spans.take())


class Prepared(NamedTuple):
    # With its arguments bound.
    function: Callable[..., Any]
    # The user's own function, chain or agent, with its positional and its named arguments.
    given: tuple[Any, tuple[Any, ...], dict[str, Any]]
    components: dict[str, Component]
    fingerprint: Callable[[], dict[str, str]]


def prepare_function(target: Any, arguments: dict[str, Any], folder: Path, project: Path) -> Prepared:
    arguments = arguments | {key: secrets.expand(v) for key, v in arguments.items() if isinstance(v, str)}
    watch_tracers()
    found = load_target(target, folder)
    if (agent := agent_behind(found)) is None:
        function = partial(found, **arguments)
        found, positional, arguments = function.func, function.args, function.keywords
    else:
        found, positional, function = agent, (), partial(_ask_agent, answering_with(agent, arguments))
    label = target if isinstance(target, str) else getattr(found, "__name__", type(found).__name__)
    if not accepts(function, 1):
        extra = f" and the arguments {', '.join(arguments)}" if arguments else " alone"
        raise InputError(f"{label} cannot be called with a request{extra}; check its signature")
    # Plain arguments can be shown by value; the others count as part of the code.
    plain = {key: v for key, v in arguments.items() if isinstance(v, str | int | float | None)}
    others = {key: value for key, value in arguments.items() if key not in plain}
    module = target.split(":")[0] if isinstance(target, str) else None
    made_of = partial(found, *positional, **others) if agent is None else (agent, others)
    code = partial(fingerprint, made_of, project, module)
    described = {"code": components.of_parts(label, code())}
    described |= {"arguments": components.of_settings(plain)} if plain else {}
    return Prepared(function, (found, positional, arguments), described, code)


async def _ask_agent(answer: Answer, request: Request) -> Any:
    return await answer(request.messages, request.vars)


def taking_requests(function: Callable[..., Any]) -> Callable[[Request], Any]:
    """The function, given the part of each request that it asks for."""
    field = input_kind(function)
    if field == "request":
        return function

    @contextmanager
    def part_of(request: Request) -> Iterator[Any]:
        part = getattr(request, field)
        if not request.messages:
            raise TypeError(f"it takes the {field}, and this case has only vars; have it take `request`")
        if field == "question" and files_in(around_last_user_message(request.messages)[1]):
            raise TypeError(
                "it takes the question, and would not get this case's files; have it take `messages`"
            )
        try:
            yield part
        except AttributeError as error:
            if error.obj is not part or error.name not in REQUEST_ATTRIBUTES:
                raise
            raise TypeError(
                f"by its parameter it asks for the {field} alone, which has no .{error.name}; "
                "name the parameter `request`, or annotate it as evalkit.Request"
            ) from None

    def answer(request: Request) -> Any:
        with part_of(request) as part:
            return function(part)

    async def answer_async(request: Request) -> Any:
        with part_of(request) as part:
            return await function(part)

    return answer_async if inspect.iscoroutinefunction(function) else answer
