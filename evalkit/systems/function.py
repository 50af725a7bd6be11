"""A Python function, called in this process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evalkit import secrets
from evalkit.errors import InputError
from evalkit.records.manifest import Component
from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.base import Home, Request, System, as_output, call_user_function, timed
from evalkit.usercode.fingerprint import fingerprint
from evalkit.usercode.loading import accepts, load_function


class Function(System):
    def __init__(self, spec: SystemSpec, home: Home) -> None:
        super().__init__(spec, home)
        prepared = prepare_function(spec.python, spec.arguments, home.folder, home.folder)
        self.function, self.components, self.fingerprints["code"] = prepared

    async def answer(self, request: Request) -> Output:
        return as_output(await call_user_function(timed(self.function), request), request)


class Prepared(NamedTuple):
    # With its arguments bound.
    function: Callable[..., Any]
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
