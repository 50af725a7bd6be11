"""Paths into JSON, written in JMESPath."""

from collections.abc import Callable
from typing import Any

from evalkit.util.errors import InputError


def compile_path(path: str) -> Callable[[Any], Any]:
    """A function that gives the value at `path`, or None where there is none."""
    import jmespath
    from jmespath.exceptions import JMESPathError

    try:
        expression = jmespath.compile(path.removeprefix("$").removeprefix(".") or "@")
    except JMESPathError:
        raise InputError(
            f'{path!r} is not a JMESPath expression; write order.id, items[0].name or "odd-key".value'
        ) from None

    def find(document: Any) -> Any:
        try:
            return expression.search(document)
        except JMESPathError:
            return None

    return find
