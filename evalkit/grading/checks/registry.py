"""The table of check types, and what they share: negation, `extract` and `path`.

The prefix `not-` negates any type. Composed and decomposed accents are equal everywhere.

Type:
    equals: The text equals `value`, spaces included. An object or list is compared with the parsed JSON.
    contains, icontains: The text has `value` as a substring. The `i` ignores letter case.
    contains-any, contains-all, icontains-any, icontains-all: It has one, or all, of a list or of a
        comma-separated text such as `"2,500",gone`.
    phrase: It states the phrase, or one of a list. `not-phrase` matches as `forbiddenClaims` does.
    starts-with: It starts with `value`.
    regex: The pattern matches somewhere.
    number: The number that it gives as its result is within `tolerance` of `value`.
    levenshtein: It is at most `threshold` edits from `value`; by default 5.
    word-count: It has `value` words, or between `{min, max}`. Each Chinese or Japanese character is a word,
        and so are three Thai letters.
    is-json: All of it is JSON that fits the JSON Schema in `value`, if there is one. A code fence fails.
    contains-json: It holds a complete JSON object that fits. JSON that is cut off fails.
    json-field: The JSON at `path` equals `value`, or is within `tolerance` of it.
    latency, cost: Its milliseconds, or its cost, are at most `threshold`.
    finish-reason: The finish reason is `value`. `stop`, `length`, `tool_calls` and `content_filter` also
        match other providers' names for them.
    is-refusal: The answer refuses.
    cites-passage: It cites at least one retrieved passage as `[id]`, and nothing else. `value` may be another
        pattern for citations.
    python: Your function says so, or its score reaches `threshold`.

When `extract` or `path` finds nothing, or a number or finish reason is absent, the check fails even if it is
negated. A schema's `$ref` is never fetched.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.files.readers.json_path import compile_path
from evalkit.grading.checks import json_checks, record_checks, text_checks
from evalkit.grading.checks.base import CheckFunction, CheckInput, as_json
from evalkit.grading.checks.python_check import python_check
from evalkit.grading.checks.user_patterns import compile_pattern, find_matches
from evalkit.grading.errors import CannotGrade, NothingToCheck
from evalkit.grading.metrics.definitions import metric_name
from evalkit.grading.user_function import UserFunction
from evalkit.records.cases import Case, Check
from evalkit.records.cells import comma_separated
from evalkit.records.outputs import Output
from evalkit.records.parameters import function_name
from evalkit.records.trials import CheckResult
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError, suggest
from evalkit.util.wording import quoted, shorten


def _equals(check: Check) -> CheckFunction:
    is_json = check.path is not None or isinstance(check.value, dict | list)
    return json_checks.json_equals(check) if is_json else text_checks.equals(check)


_BUILDERS: dict[str, Callable[[Check], CheckFunction]] = {
    "equals": _equals,
    **{f"{i}contains{form}": text_checks.contains for i in ("", "i") for form in ("", "-any", "-all")},
    "phrase": text_checks.phrase,
    "starts-with": text_checks.starts_with,
    "regex": text_checks.regex,
    "number": text_checks.number,
    "levenshtein": text_checks.levenshtein,
    "word-count": text_checks.word_count,
    "is-json": json_checks.is_json,
    "contains-json": json_checks.contains_json,
    "json-field": json_checks.json_equals,
    "latency": record_checks.latency_or_cost,
    "cost": record_checks.latency_or_cost,
    "finish-reason": record_checks.finish_reason,
    "is-refusal": record_checks.is_refusal,
    "cites-passage": record_checks.cites_passage,
}
CHECK_TYPES = (*_BUILDERS, "python")
_ONLY_FOR = {"threshold": ("levenshtein", "latency", "cost", "python"), "tolerance": ("number", "json-field")}


class CompiledCheck:
    def __init__(self, check: Check, project: Path) -> None:
        check.type = self.kind = check.type.strip().lower().replace("_", "-")
        base = self.kind.removeprefix("not-")
        _validate(check, base)
        self.check, self.weight, self.negated = check, check.weight, base != self.kind
        self.name = check.name or " ".join(filter(None, [self.kind, check.path, _label(check.value)]))
        self.function: UserFunction | None = None
        # For a Python check with a threshold: the metric under which its score is reported.
        self.score_name: str | None = None
        if base == "python":
            self.function = UserFunction(check.value, project, "check")
            self._run = python_check(self.function, check.threshold)
            if check.threshold is not None:
                self.score_name = metric_name(check.name or function_name(check.value) or self.name)
        else:
            self._run = _BUILDERS[base](check)
        self._forbidden_items = {
            str(index): _BUILDERS[base](replace(check, value=[item]))
            for index, item in enumerate(_forbidden_items(check))
        }
        self._extract = compile_pattern(check.extract, check.ignore_case) if check.extract else None
        self._find = None if check.path is None else compile_path(check.path)

    def __call__(self, output: Output, case: Case) -> CheckResult:
        return self.run(output, case)[0]

    def run(self, output: Output, case: Case) -> tuple[CheckResult, float | None]:
        """The result, and the score if the check gave one."""
        try:
            answer = self._select(CheckInput(output.text or "", output, case))
            holds, reason, score = self._run(answer)
        except NothingToCheck as error:
            return CheckResult(self.kind, self.name, False, str(error)), None
        except CannotGrade as error:
            return CheckResult(self.kind, self.name, None, str(error)), None
        result = CheckResult(self.kind, self.name, holds != self.negated, reason)
        if holds and self._forbidden_items:
            result.offences = tuple(
                index for index, run in self._forbidden_items.items() if run(answer).holds
            )
        return result, score

    def applies_to(self, output: Output, case: Case) -> bool:
        """Whether the answer has the part that `extract` or `path` chooses."""
        try:
            self._select(CheckInput(output.text or "", output, case))
        except (NothingToCheck, CannotGrade) as error:
            return isinstance(error, CannotGrade)
        return True

    def _select(self, answer: CheckInput) -> CheckInput:
        if self._extract:
            if not (found := find_matches(self._extract, answer.text)):
                raise NothingToCheck(f"nothing in the answer matches {quoted(self._extract.pattern)}")
            answer = answer._replace(text=found[-1])
        if self._find:
            value = self._find(as_json(answer))
            if value is None and self.check.value is not None:
                raise NothingToCheck(f"the answer has nothing at {self.check.path}")
            answer = answer._replace(text=value if isinstance(value, str) else to_json(value), value=value)
        return answer


def _validate(check: Check, base: str) -> None:
    """`base` is the check's type without `not-`."""
    if base not in CHECK_TYPES:
        names = [check.type.removesuffix(base) + name for name in CHECK_TYPES]
        raise InputError(f"type: {check.type!r} is not a check; {suggest(check.type, names)}")
    for setting, kinds in _ONLY_FOR.items():
        if getattr(check, setting) is not None and base not in kinds:
            raise InputError(f"{setting}: applies only to {', '.join(kinds)}")
    if base == "json-field" and check.path is None:
        raise InputError("path: is missing")


def _forbidden_items(check: Check) -> list[Any]:
    if check.type in ("not-contains-any", "not-icontains-any") and isinstance(check.value, str):
        return list(comma_separated(check.value))
    is_list_of_forbidden = check.type in ("not-contains-any", "not-icontains-any", "not-phrase")
    return check.value if is_list_of_forbidden and isinstance(check.value, list) else []


def _label(value: Any) -> str:
    if value is msgspec.UNSET:
        return ""
    return getattr(value, "__name__", "") if callable(value) else shorten(to_json(value), 60)
