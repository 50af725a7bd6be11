"""Checks on answers that are, or hold, JSON."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NoReturn

import msgspec

from evalkit.grading.checks import text_checks
from evalkit.grading.checks.base import CheckFunction, CheckInput, CheckOutcome, as_json, same_json
from evalkit.grading.checks.user_patterns import compile_pattern, find_matches
from evalkit.grading.errors import CannotGrade, NothingToCheck
from evalkit.grading.matching.words import normalize
from evalkit.records.cases import Check
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.wording import shorten

# Bounds the time spent on an answer that is full of brackets.
MOST_FALSE_STARTS = 2000
_OBJECT_START = re.compile(r'\{\s*["}]')
_ARRAY_START = re.compile(r"\[")


def json_equals(check: Check) -> CheckFunction:
    if check.value is msgspec.UNSET:
        raise InputError("value: is missing")
    if check.tolerance is not None:
        return text_checks.number(check)

    def run(answer: CheckInput) -> CheckOutcome:
        expected, actual = check.value, as_json(answer)
        seen = f"got {shorten(to_json(actual))}"
        if isinstance(expected, str) and isinstance(actual, str):
            expected, actual = normalize(expected, check.ignore_case), normalize(actual, check.ignore_case)
        return CheckOutcome(same_json(expected, actual), seen)

    return run


def is_json(check: Check) -> CheckFunction:
    schema_error = _schema_validator(check)

    def run(answer: CheckInput) -> CheckOutcome:
        try:
            fault = schema_error(as_json(answer))
        except NothingToCheck as not_json:
            fault = str(not_json)
        return CheckOutcome(fault is None, fault or "the answer is such JSON")

    return run


def contains_json(check: Check) -> CheckFunction:
    schema_error = _schema_validator(check)
    wants_array = isinstance(check.value, dict) and check.value.get("type") == "array"

    def run(answer: CheckInput) -> CheckOutcome:
        fault: str | None = "the answer holds no complete JSON"
        for value in _embedded_json(answer.text, _ARRAY_START if wants_array else _OBJECT_START):
            if (fault := schema_error(value)) is None:
                break
        return CheckOutcome(fault is None, fault or "the answer holds such JSON")

    return run


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _embedded_json(text: str, start: re.Pattern[str]) -> Iterator[Any]:
    decode, position, false_starts = json.JSONDecoder(parse_constant=_not_json).raw_decode, 0, 0
    while found := start.search(text, position):
        try:
            value, position = decode(text, found.start())
            yield value
        except (ValueError, RecursionError) as error:
            # Resume after the error, so that a complete object inside a truncated one does not count.
            position = max(getattr(error, "pos", 0), found.start() + 1)
            false_starts += 1
            if false_starts > MOST_FALSE_STARTS:
                return


def _schema_validator(check: Check) -> Callable[[Any], str | None]:
    if check.value is msgspec.UNSET or check.value is None:
        return lambda value: None
    if not isinstance(check.value, dict):
        raise InputError("value: expected a JSON Schema")
    return _compile_schema(to_json(check.value))


@lru_cache(maxsize=1024)
def _compile_schema(text: str) -> Callable[[Any], str | None]:
    import jsonschema
    import referencing.exceptions

    schema = json.loads(text)
    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"value: is not a valid JSON Schema: {shorten(error.message)}") from None

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[jsonschema.ValidationError]:
        # jsonschema's own uses `re`, which cannot be timed out.
        if isinstance(value, str) and not find_matches(compile_pattern(wanted, False), value):
            yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")

    timed = jsonschema.validators.extend(kind, {"pattern": pattern})  # type: ignore[no-untyped-call]
    # An empty registry: by default a $ref to a URL would be fetched.
    validator = timed(
        {key: part for key, part in schema.items() if key != "$schema"}, registry=referencing.Registry()
    )

    def schema_error(value: Any) -> str | None:
        try:
            error = jsonschema.exceptions.best_match(validator.iter_errors(value))
        except referencing.exceptions.Unresolvable as unresolved:
            raise CannotGrade(f"the schema refers to {unresolved.ref}, which is not inside it") from None
        return (
            None if error is None else f"{error.json_path} does not fit the schema: {shorten(error.message)}"
        )

    return schema_error
