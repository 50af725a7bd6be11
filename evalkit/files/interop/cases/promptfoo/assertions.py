r"""Turns one promptfoo test's assertions into a case's expectations.

An assertion that has the name of one of evalkit's checks becomes that check, with `not-`, `weight` and
`threshold`; `metric` is its name. `llm-rubric` and `model-graded-closedqa` become statements for the judge.
An `assert-set` gives its assertions, unless both it and the test would need a threshold.

A `regex` keeps JavaScript's meaning of `$`, `\d`, `\w` and `\b`. An `__expected` cell with no known type must
equal the answer; if it looks like a mistyped type, the import says so.

evalkit is stricter in five ways, and says which apply:

- A test with no assertion is an error, unless a shared check, a metric or a grade from outside covers it.
- A test's `threshold` weighs the checks alone, and cannot outvote a rubric.
- With `threshold: 0`, every assertion must hold.
- `contains-json` fails JSON that is cut off.
- `is-refusal` fails an empty answer.

Any other assertion, and any `transform`, is an error that names the test's line and, where there is one, the
nearest metric. With `--keep-unsupported`, the import writes each as a check such as `promptfoo:javascript`,
holding the original. Every run refuses those until you replace or remove them.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalkit.files.interop.cases.promptfoo import files
from evalkit.files.interop.cases.promptfoo.templates import as_javascript_text, render
from evalkit.files.readers.yaml_files import parse_yaml
from evalkit.records import cells
from evalkit.util.errors import InputError, suggest

TEXT_TYPES = (
    *(f"{i}contains{form}" for i in ("", "i") for form in ("", "-any", "-all")),
    *("equals", "starts-with", "regex", "levenshtein", "finish-reason"),
)
# The types that are checks of the same name in evalkit.
SHARED_TYPES = (*TEXT_TYPES, "is-json", "contains-json", "latency", "cost", "word-count", "is-refusal")
_RUBRICS = ("llm-rubric", "model-graded-closedqa")
_CODE = ("javascript", "python", "ruby", "webhook")
_NEAREST_METRICS = {
    "similar": "embedding_similarity",
    "factuality": "factual_correctness",
    "model-graded-factuality": "factual_correctness",
    "answer-relevance": "response_relevancy",
    "context-faithfulness": "faithfulness",
    "context-recall": "context_recall",
    "context-relevance": "context_precision",
    "bleu": "bleu",
    "rouge-n": "rouge1",
    "rouge-l": "rouge",
}
_OTHERS = """
    agent-rubric classifier contains-html contains-sql contains-xml conversation-relevance g-eval gleu
    guardrails human is-html is-sql is-valid-function-call is-valid-openai-function-call
    is-valid-openai-tools-call is-xml max-score meteor moderation perplexity perplexity-score pi rouge-s
    search-rubric select-best skill-used tool-call-f1 trace-error-spans trace-span-count
    trace-span-duration trajectory
"""
ALL_TYPES = frozenset((*SHARED_TYPES, *_RUBRICS, *_CODE, *_NEAREST_METRICS, *_OTHERS.split()))
_KEYS = ("type", "value", "threshold", "weight", "metric", "provider", "rubricPrompt", "config", "assert")
_KEYS_WITH_CODE = ("transform", "contextTransform")
_STRICTER = {
    "contains-json": "Stricter than promptfoo: `contains-json` fails on cut-off JSON and on YAML.",
    "is-refusal": "Stricter than promptfoo: an empty answer is no refusal. The detector is evalkit's own.",
}
_PATTERN_PIECE = re.compile(r"\[\^\]|\[(?:\\.|[^\]\\])*\]|\\k(?=<)|\\.|\$", re.DOTALL)


class Unsupported(InputError):
    """Valid in promptfoo, but not supported by evalkit."""


@dataclass
class Assertions:
    variables: Mapping[str, Any]
    folder: Path
    config: Any
    notes: dict[str, None]
    expectations: dict[str, Any] = field(default_factory=dict)
    # Each with the reason.
    unsupported: list[tuple[dict[str, Any], str]] = field(default_factory=list)

    def add_all(self, assertions: list[Any], threshold: Any) -> None:
        listed = list(self._listed(assertions))
        if len(listed) == 1 and listed[0].get("type") == "assert-set" and threshold is None:
            listed, threshold = list(self._listed(listed[0].get("assert"))), listed[0].get("threshold")
        for assertion in listed:
            is_plain_set = assertion.get("type") == "assert-set" and assertion.get("weight") != 0
            is_plain_set &= threshold is None and "threshold" not in assertion
            members = self._listed(assertion.get("assert")) if is_plain_set else [assertion]
            for member in members:
                try:
                    self._add(member)
                except Unsupported as reason:
                    self.unsupported.append((member, f"{member['type']} ({reason})"))
        if threshold is not None:
            self._set_threshold(threshold)

    def _listed(self, assertions: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
        for given in assertions if isinstance(assertions, list) else [assertions]:
            assertion = files.resolve_ref(given, self.config)
            if files.is_reference(assertion) and not depth:
                for path in files.find(assertion, self.folder):
                    yield from self._listed(files.read_data(path)[0], 1)
            elif isinstance(assertion, list) and not depth:
                yield from self._listed(assertion, 1)
            elif isinstance(assertion, dict) and isinstance(assertion.get("type"), str):
                yield assertion
            else:
                raise InputError("assert: each assertion needs a `type`")

    def _add(self, assertion: dict[str, Any]) -> None:
        kind = assertion["type"].removeprefix("not-")
        _refuse_unsupported(kind, assertion)
        value = self._value(assertion.get("value"))
        if kind in _RUBRICS:
            self._add_rubric(assertion, value)
            return
        if kind in _STRICTER:
            self.notes[_STRICTER[kind]] = None
        check = {
            "type": assertion["type"],
            "name": assertion.get("metric"),
            "weight": assertion.get("weight"),
        }
        if kind in ("levenshtein", "latency", "cost"):
            check["threshold"] = assertion.get("threshold")
        if value is not None:
            check["value"] = _check_value(kind, value)
        self.expectations.setdefault("checks", []).append(check)

    def _add_rubric(self, assertion: dict[str, Any], value: Any) -> None:
        if not isinstance(value, str) or assertion.get("weight") == 0:
            raise Unsupported("only a rubric in words, with some weight, can be a statement for the judge")
        part = "forbiddenClaims" if assertion["type"].startswith("not-") else "requiredFacts"
        self.expectations.setdefault(part, []).append(value)
        self.notes[
            "A rubric became a statement that the `judge` in the parameters finds true or false; its own"
            " threshold and grader are not used. Stricter than promptfoo: no test's threshold outvotes it."
        ] = None

    def _set_threshold(self, threshold: Any) -> None:
        if threshold in (0, "0"):
            self.notes["Stricter than promptfoo: with a threshold of 0, every assertion must hold."] = None
        elif any(check["weight"] != 0 for check in self.expectations.get("checks", ())):
            self.expectations["threshold"] = threshold

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(item) if isinstance(item, str) else item for item in value]
        try:
            if not files.is_reference(value):
                return render(value, self.variables) if isinstance(value, str) else value
            path = files.find(value, self.folder)[0]
        except InputError as error:
            raise Unsupported(str(error)) from None
        is_data = path.suffix.lower() in files.DATA_SUFFIXES
        return files.read_data(path)[0] if is_data else files.read_plain_text(path)


def _refuse_unsupported(kind: str, assertion: dict[str, Any]) -> None:
    family = kind.split(":")[0]
    if kind in _CODE:
        raise Unsupported("code, which evalkit never runs")
    if family in _NEAREST_METRICS:
        raise Unsupported(f"the nearest is the metric {_NEAREST_METRICS[family]}, set in the parameters")
    if kind == "assert-set":
        raise Unsupported("a case has one threshold, and sets do not nest")
    if kind not in (*SHARED_TYPES, *_RUBRICS):
        is_known = family in (*ALL_TYPES, "promptfoo")
        raise Unsupported("evalkit has no such check" if is_known else suggest(kind, SHARED_TYPES))
    for key in assertion:
        if key in _KEYS_WITH_CODE:
            raise Unsupported(f"its `{key}` is code, which evalkit never runs; use `path` or `extract`")
        if key not in (*_KEYS, "normalizeUnicode"):
            raise InputError(f"assert: {key}: unknown key; {suggest(str(key), _KEYS)}")


def _check_value(kind: str, value: Any) -> Any:
    if kind.endswith("-json") and isinstance(value, str):
        return cells.parse_structure(value) or parse_yaml(value, "the schema")[0]
    if kind not in TEXT_TYPES or isinstance(value, dict) or (kind == "equals" and isinstance(value, list)):
        return value
    if isinstance(value, list):
        return list(map(as_javascript_text, value))
    return _python_pattern(as_javascript_text(value)) if kind == "regex" else as_javascript_text(value)


def _python_pattern(pattern: str) -> str:
    """In JavaScript, $ allows no line end after it, and \\w, \\d and \\b know ASCII alone."""
    flags, replacements = "", {"$": r"\Z", "[^]": r"[\s\S]", r"\k": r"\g"}
    if re.search(r"\\[wWdDbB]", pattern):
        flags = "(?a)"
        replacements |= {r"\s": r"(?u:\s)", r"\S": r"(?u:\S)"}
    return flags + _PATTERN_PIECE.sub(lambda found: replacements.get(found[0], found[0]), pattern)
