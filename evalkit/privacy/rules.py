"""Checks redaction rules, since one that is misspelt would hide nothing."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from evalkit.privacy.patterns import NAMED, Patterns
from evalkit.privacy.roles import Field, is_record, leaves, text_fields
from evalkit.privacy.walk import Path
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.redaction import Redaction
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError, suggest

_OTHER_NAMES = {
    "creditcard": "card",
    "cardnumber": "card",
    "phonenumber": "phone",
    "telephone": "phone",
    "emailaddress": "email",
    "ipaddress": "ip",
}
# Where a rule may start, beside the fields of cases and outputs.
_RECORDS = {"case": Case, "output": Output}
_ELSEWHERE = ("note", "prompts", "reason", "findings")


def field_path(name: str) -> Path:
    return tuple(normalize_key(step) for step in name.replace("[]", "").replace("[*]", "").split("."))


def check_rules(rules: Redaction | None, cases: Sequence[Case] | None = None) -> None:
    """With the cases, it also refuses a rule that names none of them, or none of their variables."""
    if rules is None:
        return
    problems = [f"patterns: {fault}" for pattern in rules.patterns for fault in _pattern_faults(pattern)]
    problems += (f"fields: {name}: {fault}" for name in rules.fields for fault in _field_faults(name, cases))
    if cases:
        names = {name.casefold() for case in cases for name in (case.id, *case.tags)}
        unknown = (name for name in rules.cases if name.strip().casefold() not in names)
        problems += (f"cases: no case has the id or tag {name}; correct or remove it" for name in unknown)
    if problems:
        raise InputError(*problems)


def _pattern_faults(pattern: str) -> Iterator[str]:
    if pattern.lower() in NAMED:
        return
    near = get_close_matches(normalize_key(pattern), [*NAMED, *_OTHER_NAMES], n=1, cutoff=0.8)
    if near and normalize_key(pattern).isalpha():
        name = _OTHER_NAMES.get(near[0], near[0])
        yield f"{pattern} would hide only that word; did you mean {name!r}? If not, write (?:{pattern})"
    try:
        Patterns([pattern])
    except InputError as error:
        yield str(error)


def _field_faults(name: str, cases: Sequence[Case] | None) -> Iterator[str]:
    path = field_path(name)
    if len(path) == 1 and path[0] in _ELSEWHERE:
        return
    roots = [Field(step, step, "text", kind) for step, kind in _RECORDS.items()]
    choices = [field for root in roots for field in _within(root)]
    for place, step in enumerate(path):
        found = [field for field in choices if field.step == step]
        if not found:
            names = {field.name for field in choices} | set(() if place else _ELSEWHERE)
            advice = suggest(step, names) if names else f"{path[place - 1]} has no parts"
            yield f"is no field that holds text; {advice}" + " (a variable is vars.NAME)" * (not place)
            return
        if any(field.role == "free" for field in found):
            variables = {normalize_key(key) for case in cases or () for key in case.input.vars}
            if cases and step == "vars" and path[place + 1 :] and path[place + 1] not in variables:
                yield f"no case has that variable; {suggest(path[place + 1], variables or ['none'])}"
            return
        choices = [part for field in found for part in _parts(field)]


def _parts(field: Field) -> list[Field]:
    records = filter(is_record, leaves(field.annotation))
    return [part for kind in records for part in text_fields(kind) if part.role in ("text", "free")]


def _within(field: Field) -> Iterator[Field]:
    yield field
    for part in _parts(field):
        yield from _within(part)
