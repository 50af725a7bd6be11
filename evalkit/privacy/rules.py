"""Checks redaction rules, since one that is misspelt would hide nothing.

Patterns are case-sensitive unless they start with `(?i)`. The named ones go by shape and hide too much rather
than too little: `phone` takes any run of nine digits, and `card` ignores the checksum. None finds names or
street addresses.

Field:
    messages, vars, input: The conversation, the variables, or all the input, that of tool calls too.
    expectations, reference, requiredFacts: What is expected, or any one part of it.
    output.text, contexts, toolCalls, error, output: The answer, its passages, tool calls or error, or all of
        them.
    vars.NAME, metadata.NAME, toolCalls.input.NAME: One key, at any depth, as in `metadata.user.address`.
    prompts: The prompts and settings of the systems and the judge, and rubrics.
    reason, findings, note: Why checks and the judge decided as they did; what the judge's scores are based
        on; people's notes.
    script, goal, transcript: The user's turns of a conversation. `transcript` hides all outputs too.

A rule for `messages`, `output.text` or `expectations` covers every turn of a conversation.

A rule that would hide nothing is refused before any call: an unknown field, variable, id or tag, or `emails`
for `email`. Keys inside `metadata` and tool calls cannot be checked in advance.
"""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from evalkit.privacy.patterns import NAMED, Patterns
from evalkit.privacy.roles import Field, is_record, leaves, text_fields
from evalkit.privacy.walk import Path
from evalkit.records.cases import Case, Expectations
from evalkit.records.outputs import Output
from evalkit.records.redaction import Redaction
from evalkit.records.validation import fields_of, normalize_key
from evalkit.util.errors import InputError, suggest

_OTHER_NAMES = {
    "creditcard": "card",
    "cardnumber": "card",
    "phonenumber": "phone",
    "telephone": "phone",
    "emailaddress": "email",
    "ipaddress": "ip",
}
# A `fields` rule may start with one of these, or with any field inside a case or an output.
_RECORDS = {"case": Case, "output": Output}
# A rule that covers one of these hides the user's turns wherever a conversation keeps them.
_USERS_WORDS = (
    ("case", "input", "messages", "content"),
    ("case", "input", "script", "user"),
    ("case", "input", "simulateduser", "goal"),
    ("output", "transcript", "user"),
)
_OTHER_FIELDS = ("note", "prompts", "reason", "findings")


def field_path(name: str) -> Path:
    return tuple(normalize_key(step) for step in name.replace("[]", "").replace("[*]", "").split("."))


def in_every_turn(rule: Path) -> Iterator[Path]:
    """The rule, and the places where a conversation keeps the same texts."""
    yield rule
    covers_user = any(path[at : at + len(rule)] == rule for path in _USERS_WORDS for at in range(len(path)))
    if covers_user and rule != ("output",):
        yield from (("script", "user"), ("transcript", "user"), ("simulateduser", "goal"))
    if "transcript" in rule[:2] and rule[0] in ("output", "transcript"):
        # The output repeats the last answer, and every turn's tool calls.
        yield ("output", *rule[rule.index("transcript") + 1 :])
    if rule[0] == "output":
        yield ("transcript", *rule[1:])
    if rule[-1] == "expectations":
        yield from (("script", name) for name in fields_of(Expectations))
    elif "expectations" in rule:
        yield ("script", *rule[rule.index("expectations") + 1 :])


def is_expectation(path: Path) -> bool:
    return "expectations" in path or ("script" in path and path[-1] != "user")


def check_rules(rules: Redaction | None, cases: Sequence[Case] | None = None) -> None:
    """With the cases, it also refuses a rule that names none of them, or none of their variables."""
    if rules is None:
        return
    problems = [
        f"patterns: {problem}" for pattern in rules.patterns for problem in _pattern_problems(pattern)
    ]
    problems += (
        f"fields: {name}: {problem}" for name in rules.fields for problem in _field_problems(name, cases)
    )
    if cases:
        names = {name.casefold() for case in cases for name in (case.id, *case.tags)}
        unknown = (name for name in rules.cases if name.strip().casefold() not in names)
        problems += (f"cases: no case has the id or tag {name}; correct or remove it" for name in unknown)
    if problems:
        raise InputError(*problems)


def _pattern_problems(pattern: str) -> Iterator[str]:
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


def _field_problems(name: str, cases: Sequence[Case] | None) -> Iterator[str]:
    path = field_path(name)
    if len(path) == 1 and path[0] in _OTHER_FIELDS:
        return
    roots = [Field(step, step, "text", kind) for step, kind in _RECORDS.items()]
    choices = [field for root in roots for field in _with_descendants(root)]
    for place, step in enumerate(path):
        found = [field for field in choices if field.step == step]
        if not found:
            names = {field.name for field in choices}
            if place == 0:
                names.update(_OTHER_FIELDS)
            advice = suggest(step, names) if names else f"{path[place - 1]} has no parts"
            if place == 0:
                advice += " (a variable is vars.NAME)"
            yield f"is not a field that holds text; {advice}"
            return
        if any(field.role == "free" for field in found):
            variables = {normalize_key(key) for case in cases or () for key in case.input.vars}
            if cases and step == "vars" and path[place + 1 :] and path[place + 1] not in variables:
                yield f"no case has that variable; {suggest(path[place + 1], variables or ['none'])}"
            return
        choices = [part for field in found for part in _subfields(field)]


def _subfields(field: Field) -> list[Field]:
    records = filter(is_record, leaves(field.annotation))
    return [part for kind in records for part in text_fields(kind) if part.role in ("text", "free")]


def _with_descendants(field: Field) -> Iterator[Field]:
    yield field
    for part in _subfields(field):
        # A transcript's turns are outputs again, so following them would never end.
        yield from [part, *_subfields(part)] if part.step == "transcript" else _with_descendants(part)
