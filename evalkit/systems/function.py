"""A Python function, called in this process."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evalkit.records.manifest import Component
from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.base import Request, SourceTree, System, as_output, call_user_function, timed
from evalkit.systems.usercode.fingerprint import fingerprint
from evalkit.systems.usercode.loading import accepts, load_function
from evalkit.systems.usercode.signature import REQUEST_ATTRIBUTES, input_kind
from evalkit.util import secrets
from evalkit.util.errors import InputError


class Function(System):
    def __init__(self, spec: SystemSpec, tree: SourceTree) -> None:
        super().__init__(spec, tree)
        prepared = prepare_function(spec.python, spec.arguments, tree.folder, tree.folder)
        self.function, self.components, self.fingerprints["code"] = prepared
        self._answer = timed(taking_requests(self.function))

    async def answer(self, request: Request) -> Output:
        with self.opened.during_call():
            return as_output(await call_user_function(self._answer, request), request)


class Prepared(NamedTuple):
    # With its arguments bound.
    function: "partial[Any]"
    components: dict[str, Component]
    fingerprint: Callable[[], dict[str, str]]


def prepare_function(target: Any, arguments: dict[str, Any], folder: Path, project: Path) -> Prepared:
    texts = {key: secrets.expand(value) for key, value in arguments.items() if isinstance(value, str)}
    bound = partial(load_function(target, folder), **arguments | texts)
    label = target if isinstance(target, str) else getattr(bound.func, "__name__", type(bound.func).__name__)
    if not accepts(bound, 1):
        extra = f" and the arguments {', '.join(bound.keywords)}" if bound.keywords else " alone"
        raise InputError(f"{label} cannot be called with a request{extra}; check its signature")
    # Plain arguments can be shown by value; the others count as part of the code.
    plain = {key: v for key, v in bound.keywords.items() if isinstance(v, str | int | float | None)}
    others = {key: value for key, value in bound.keywords.items() if key not in plain}
    module = target.split(":")[0] if isinstance(target, str) else None
    code = partial(fingerprint, partial(bound.func, *bound.args, **others), project, module)
    described = {"code": components.of_parts(label, code())}
    return Prepared(bound, described | ({"arguments": components.of_settings(plain)} if plain else {}), code)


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
