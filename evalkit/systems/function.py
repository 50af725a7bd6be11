"""A Python function, called in this process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from evalkit.errors import InputError
from evalkit.records.manifest import Component
from evalkit.records.outputs import Output
from evalkit.records.parameters import SystemSpec
from evalkit.systems import components
from evalkit.systems.base import Home, Request, System, as_output, call_user_function
from evalkit.usercode.fingerprint import fingerprint
from evalkit.usercode.loading import accepts, load_function


class Function(System):
    def __init__(self, spec: SystemSpec, home: Home) -> None:
        super().__init__(spec, home)
        self.function, described = prepare_function(spec.python, spec.arguments, home.folder, home.folder)
        self.components |= described

    async def answer(self, request: Request) -> Output:
        return as_output(await call_user_function(self.function, request), request)


def prepare_function(
    target: Any, arguments: dict[str, Any], folder: Path, project: Path
) -> tuple[Callable[..., Any], dict[str, Component]]:
    """The function with its arguments bound, and the components that identify it."""
    function = load_function(target, folder)
    bound = partial(function, **arguments)
    label = target if isinstance(target, str) else getattr(bound.func, "__name__", type(bound.func).__name__)
    if not accepts(bound, 1):
        extra = f" and the arguments {', '.join(bound.keywords)}" if bound.keywords else " alone"
        raise InputError(f"{label} cannot be called with a request{extra}; check its signature")
    # Plain arguments can be shown by value; the others count as part of the code.
    plain = {key: v for key, v in bound.keywords.items() if isinstance(v, str | int | float | None)}
    rest = partial(
        bound.func, *bound.args, **{key: v for key, v in bound.keywords.items() if key not in plain}
    )
    parts = fingerprint(rest, project, target.split(":")[0] if isinstance(target, str) else None)
    described = {"code": components.of_parts(label, parts)}
    return bound, described | ({"arguments": components.of_settings(plain)} if plain else {})
