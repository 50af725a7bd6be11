"""The expectations that all of a case's answers meet, and that a rewording would meet too.

`evalkit cases draft` gives each case without expectations those that all of its answers meet:

- A figure, as in "within 30 days", gives the required fact `30` and a check that fails "30 weeks".
- A date, an id, an address, a name or a bare label gives a required fact. A date may have any usual form.
- An opening yes or no gives a check that fails the opposite.
- A tool call gives the tool, with the arguments that are the same and are not prose or a search query.
- JSON gives its keys and types, and each value that is the same and is not prose.
- A refusal gives `mustRefuse`.

What the question itself holds is left out, as are list numbers, citations, and names that most answers have.
Errors and broken answers are ignored. Names are found by their capitals, so German and scripts without
capitals get none. A fact in ordinary words, such as a colour, needs a judge: with `--judge PARAMS`, the judge
of that file adds up to three statements that it finds in every answer, and those cases get `grading: judge`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.analysis.expectations.specifics import HIDDEN, UNITS, Specific, Vocabulary, specifics, yes_or_no
from evalkit.grading.checks.record_checks import refusal_in
from evalkit.grading.matching.phrases import mentions, states
from evalkit.records.cases import Case, Check, Expectations, ExpectedCall, alternatives
from evalkit.records.outputs import Output
from evalkit.util.encoding import to_json

_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_FENCED = re.compile(r"\s*```(?:json)?\s*\n(.*)```\s*", re.DOTALL)
_DEEPEST_SHAPE = 4
# A longer text in JSON, or in a tool's arguments, may be reworded.
_MOST_WORDS_OF_VALUE = 2


def question_of(case: Case) -> str:
    return case.input.question or " ".join(map(str, case.input.vars.values()))


def with_agreed(case: Case, outputs: Sequence[Output], vocabulary: Vocabulary) -> Case:
    """The case with what its answers agree on. In a script, each turn gets what its own answers do."""
    given, expected = case.expectations, agreed_expectations(case, outputs, vocabulary)
    script = []
    for number, turn in enumerate(case.input.script):
        answers = [output.transcript[number] for output in outputs]
        own = agreed_expectations(Case(case.id, turn.user), answers, vocabulary)
        script.append(
            replace(turn, required_facts=own.required_facts, checks=own.checks, must_refuse=own.must_refuse)
        )
    if case.input.is_conversation:
        # The case's own checks that forbid something would apply to every answer.
        expected.checks = []
        if not case.input.simulated_user:
            expected.required_facts, expected.must_refuse = [], None
    expected = replace(expected, reference=given.reference, reference_contexts=given.reference_contexts)
    return replace(case, input=replace(case.input, script=script), expectations=expected)


def agreed_expectations(
    case: Case, outputs: Sequence[Output], vocabulary: Vocabulary, with_units: bool = True
) -> Expectations:
    texts = [output.text or "" for output in outputs]
    refusals = [refusal_in(output, output.text or "", is_required=True)[0] for output in outputs]
    if all(refusals):
        return Expectations(must_refuse=True)
    expected = Expectations()
    _add_tool_calls(expected, outputs)
    fenced = [_FENCED.fullmatch(text) for text in texts]
    documents = [_document(found[1] if found else text) for found, text in zip(fenced, texts, strict=True)]
    if all(document is not None for document in documents):
        expected.checks.append(Check("contains-json" if any(fenced) else "is-json", _shape(documents)))
        prose = []
        for path, values in _leaves(documents, "$"):
            if _is_fixed(values) and not any(fenced):
                expected.checks.append(Check("json-field", values[0], path=path))
            else:
                prose.append(str(values[0]))
        source = "\n".join(prose) + "\n" * bool(prose)
    else:
        source = texts[0]
        if (word := yes_or_no(source)) and all(yes_or_no(text) == word for text in texts):
            expected.checks.append(_opposite_is_forbidden(word))
    question = question_of(case)
    kept = [s for s in specifics(source, question, vocabulary) if all(states(text, s.fact) for text in texts)]
    expected.required_facts = list({str(specific.fact): specific.fact for specific in kept}.values())
    if with_units and (wrong := _in_other_units(kept, [question, *texts])):
        expected.checks.append(Check("not-phrase", wrong, "figures keep their units"))
    return expected


def _opposite_is_forbidden(word: str) -> Check:
    """A rewording may leave out the yes or no, but may not turn it round."""
    opposite = "no" if word == "yes" else "yes"
    return Check(
        "not-regex", rf"^\W*{opposite}\b\W*?([,.!;:—-]|$)", f"does not answer {opposite}", ignore_case=True
    )


def _in_other_units(kept: Sequence[Specific], texts: Sequence[str]) -> list[str]:
    """Requiring "30 days" would fail "30 calendar days". So 30 is required, and "30 weeks" forbidden."""
    phrases = dict.fromkeys(
        f"{alternatives(specific.fact)[0]} {unit}"
        for specific in kept
        for family in UNITS
        if specific.unit in family
        for unit in family
        if unit != specific.unit
    )
    return [phrase for phrase in phrases if not any(mentions(text, phrase) for text in texts)]


def _add_tool_calls(expected: Expectations, outputs: Sequence[Output]) -> None:
    for name in dict.fromkeys(call.name for call in outputs[0].tool_calls):
        by_trial = [[call.input for call in output.tool_calls if call.name == name] for output in outputs]
        if not all(by_trial):
            continue
        calls = []
        # Sorted, since calls that are made at once come in any order.
        for inputs in zip(*(sorted(trial, key=to_json) for trial in by_trial), strict=False):
            if (fixed := _fixed_arguments(inputs)) and ExpectedCall(name, fixed) not in calls:
                calls.append(ExpectedCall(name, fixed))
        expected.required_tool_calls += calls
        if not calls:
            expected.required_tool_names.append(name)


def _fixed_arguments(inputs: Sequence[Any]) -> dict[str, Any]:
    fixed: dict[str, Any] = {}
    for key in _shared_keys(inputs):
        values = [given[key] for given in inputs]
        if isinstance(values[0], dict):
            fixed |= {key: inner} if (inner := _fixed_arguments(values)) else {}
        elif _is_fixed(values) and not re.search("query|search|keyword|^q$", key, re.IGNORECASE):
            fixed[key] = values[0]
    return fixed


def _is_fixed(values: Sequence[Any]) -> bool:
    """Whether every trial has the same value, and it is no prose."""
    first = values[0]
    items = first if isinstance(first, list) else [first]
    is_plain = all(
        isinstance(item, int | float) or (isinstance(item, str) and len(item.split()) <= _MOST_WORDS_OF_VALUE)
        for item in items
    )
    return is_plain and not HIDDEN.search(to_json(first)) and all(value == first for value in values)


def _document(text: str) -> Any:
    try:
        return msgspec.json.decode(text) if text.lstrip().startswith(("{", "[")) else None
    except (msgspec.DecodeError, RecursionError):
        return None


def _shared_keys(values: Sequence[Any]) -> list[str]:
    if not all(isinstance(value, dict) for value in values):
        return []
    return [key for key in values[0] if all(key in value for value in values) and not HIDDEN.search(key)]


def _shape(values: Sequence[Any], depth: int = 1) -> dict[str, Any]:
    """A JSON Schema of the types and keys that all the values have."""
    kinds = {_JSON_TYPES.get(type(value)) for value in values}
    if len(kinds) > 1 or None in kinds:
        return {}
    schema: dict[str, Any] = {"type": kinds.pop()}
    if depth < _DEEPEST_SHAPE:
        if keys := _shared_keys(values):
            properties = {key: _shape([value[key] for value in values], depth + 1) for key in keys}
            schema |= {"required": keys, "properties": properties}
        elif schema["type"] == "array" and (items := [item for value in values for item in value]):
            schema["items"] = _shape(items, depth + 1)
    return schema


def _leaves(values: Sequence[Any], path: str) -> Iterator[tuple[str, Sequence[Any]]]:
    keys = _shared_keys(values)
    if (
        not keys
        or not all(key.isidentifier() and key.isascii() for key in keys)
        or path.count(".") >= _DEEPEST_SHAPE
    ):
        yield path, values
        return
    for key in keys:
        yield from _leaves([value[key] for value in values], f"{path}.{key}")
