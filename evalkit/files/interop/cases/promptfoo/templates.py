"""Renders the part of Nunjucks that only puts variables into text, and refuses the rest.

No code in a config is run, and nothing is fetched. Templates are rendered in a sandbox that knows variables,
`if`, `for` and the filters `upper`, `lower`, `trim`, `capitalize`, `length`, `first`, `last`, `default`,
`join`, `load`, `dump` and `safe`. Calls, arithmetic, `set` and `env` are refused.
"""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import SandboxedEnvironment

from evalkit.files.readers.limits import LONGEST_LINE, check_size
from evalkit.util.encoding import parse_json
from evalkit.util.errors import InputError

MOST_LOOP_TURNS = 100_000
# A chain of filters can double a text at each link.
MOST_CHAINED_FILTERS = 4
_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.Getattr, nodes.Getitem, nodes.Filter),
    *(nodes.If, nodes.CondExpr, nodes.For, nodes.Compare, nodes.Operand, nodes.Not, nodes.And, nodes.Or),
)
_SAME_FILTERS = ("upper", "lower", "trim", "capitalize", "length", "first", "last", "default")
_TURNS_LEFT = "turns left"


def as_javascript_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(as_javascript_text, value))
    if isinstance(value, bool | dict):
        return _dump(value)
    return "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")


def _dump(value: Any, indent: int = 0) -> str:
    separators = (",", ": " if indent else ":")
    return json.dumps(value, ensure_ascii=False, indent=min(indent, 10) or None, separators=separators)


def _join(items: Any, separator: str = "") -> str:
    check_size("the text", len(items) * len(separator), LONGEST_LINE, "shorten it")
    return separator.join(map(as_javascript_text, items))


@jinja2.pass_context
def _counted(context: jinja2.runtime.Context, items: Any) -> Iterator[Any]:
    for item in items:
        if next(context[_TURNS_LEFT], None) is None:
            raise InputError(f"its loops take more than {MOST_LOOP_TURNS:,} turns")
        yield item


class _Sandbox(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: Any) -> Any:
        """Data alone: no attribute of a Python object can be reached."""
        if isinstance(obj, jinja2.runtime.LoopContext) and attribute in ("index", "index0", "first", "last"):
            return getattr(obj, attribute)
        if isinstance(obj, list | str) and attribute == "length":
            return len(obj)
        try:
            return obj[attribute]
        except (LookupError, TypeError):
            return self.undefined(name=str(attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.getattr(obj, argument)


_SANDBOX = _Sandbox(keep_trailing_newline=True, finalize=as_javascript_text, optimized=False)
_SANDBOX.globals.clear()
_SANDBOX.filters = {name: _SANDBOX.filters[name] for name in _SAME_FILTERS}
_SANDBOX.filters |= {"load": parse_json, "dump": _dump, "join": _join, "safe": lambda value: value}
_SANDBOX.filters["counted"] = _counted


def render(text: str, variables: Mapping[str, Any]) -> str:
    if "{{" not in text and "{%" not in text:
        return text
    try:
        pieces, size = [], 0
        for piece in _compiled(text).generate({**variables, _TURNS_LEFT: iter(range(MOST_LOOP_TURNS))}):
            pieces.append(piece)
            size += len(piece)
            check_size("the text", size, LONGEST_LINE, "shorten it")
        return "".join(pieces)
    except (jinja2.TemplateError, InputError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"the template cannot be rendered: {error}") from None


@lru_cache(256)
def _compiled(text: str) -> jinja2.Template:
    tree = _SANDBOX.parse(text)
    for node in list(tree.find_all(nodes.Node)):
        if not isinstance(node, _ALLOWED):
            raise InputError(f"evalkit takes variables, filters, if and for, and no {type(node).__name__}")
        if isinstance(node, nodes.Name) and node.name in ("env", "self"):
            raise InputError(f"evalkit gives templates no `{node.name}`")
        if isinstance(node, nodes.Filter) and len(list(node.find_all(nodes.Filter))) >= MOST_CHAINED_FILTERS:
            raise InputError(f"it chains more than {MOST_CHAINED_FILTERS} filters")
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, "counted", [], [], None, None, lineno=node.lineno)
    return _SANDBOX.from_string(tree)
