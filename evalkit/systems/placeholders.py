r"""Fills `{{question}}`, `{{vars.NAME}}` and the like from a request.

The placeholders are `{{question}}` (the last user message), `{{messages}}`, `{{id}}`, `{{trial_id}}`,
`{{context_refs}}` and `{{vars.NAME}}`. An unknown name, or a case that lacks the variable, is refused before
any call. Other braces, such as those of a JSON example, are sent as written, and `\{{name}}` sends
`{{name}}`.
"""

import re
from collections.abc import Callable
from typing import Any

from evalkit.records.cases import Case
from evalkit.records.validation import normalize_key
from evalkit.systems.base import Request
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError, suggest

# Other braces, such as those of a JSON example, are text. So is a placeholder after a backslash.
_PLACEHOLDER = re.compile(r"(\\?)\{\{\s*([^\W\d][\w.-]*)\s*\}\}")
_FIELDS = {
    normalize_key(name): name for name in ("id", "messages", "question", "context_refs", "vars", "trial_id")
}


def placeholders_in(template: Any) -> list[str]:
    """Their names, in a text or in nested settings. Refuses one that no case could fill."""
    if isinstance(template, dict | list):
        values = template.values() if isinstance(template, dict) else template
        return [name for value in values for name in placeholders_in(value)]
    if not isinstance(template, str):
        return []
    names = [name for escape, name in _PLACEHOLDER.findall(template) if not escape]
    for name in names:
        if normalize_key(name.split(".")[0]) not in _FIELDS:
            raise InputError(
                f"unknown placeholder {name!r}; {suggest(name, _FIELDS.values())}. A case's variable is "
                f"{{{{vars.{name}}}}}, and \\{{{{{name}}}}} is sent as it stands, without the backslash"
            )
    return names


def unfilled(names: list[str], case: Case) -> str | None:
    """The first of these placeholders that the case has nothing for."""
    request = Request(case.id, case.input.messages, case.input.context_refs, case.input.vars)
    for name in names:
        try:
            _look_up(name, request)
        except (LookupError, TypeError):
            return name
    return None


def fill(template: Any, request: Request) -> Any:
    """In nested settings. A placeholder that stands alone keeps its value's type."""
    if isinstance(template, dict):
        return {key: fill(value, request) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(item, request) for item in template]
    if not isinstance(template, str):
        return template
    alone = _PLACEHOLDER.fullmatch(template)
    return _look_up(alone[2], request) if alone and not alone[1] else fill_text(template, request)


def fill_text(template: str, request: Request, escape: Callable[[str], str] = str) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        value = _look_up(found[2], request)
        return escape(value if isinstance(value, str) else to_json(value))

    return _PLACEHOLDER.sub(replace, template)


def _look_up(name: str, request: Request) -> Any:
    first, *rest = name.split(".")
    value = getattr(request, _FIELDS[normalize_key(first)])
    for key in rest:
        value = value[key]
    return value
