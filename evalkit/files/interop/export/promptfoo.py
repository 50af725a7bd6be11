"""Cases as a promptfoo config. promptfoo runs templates and files that a text names, so texts are escaped."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from evalkit.files.interop.cases.promptfoo.assertions import SHARED_TYPES, TEXT_TYPES
from evalkit.files.interop.export.parts import Exported, labels, lone_question, unexported_fields
from evalkit.records.cases import Case, Check, Fact, as_statement
from evalkit.util.encoding import to_json

_CARRIED = ("messages", "vars", "requiredFacts", "forbiddenClaims", "mustRefuse", "checks", "threshold")
_TEMPLATE_OR_FILE = re.compile(r'\{[{%#]|#\}|(?:^|")(?:file://|package:)|"\$ref"')
# Syntax that JavaScript lacks, or reads otherwise.
_PYTHON_PATTERN = re.compile(r"\(\?(?:P|[a-zA-Z]+[):]|[>#(|])|\\[AZzpPNKG]|[*+?}]\+|\{,\d|\[\[:")


def config(cases: Sequence[Case]) -> tuple[Any, list[list[str]]]:
    questions = [lone_question(case.input) for case in cases]
    is_simple = all(text and not _would_run(text) and text[-1] != "\n" for text in questions)
    variable = "question" if is_simple else "messages"
    while any(variable in case.input.vars for case in cases):
        variable += "_"
    prompt = f"{{{{{variable}}}}}"
    tests = [_test(case, variable, is_simple) for case in cases]
    document = {
        "description": "Cases from evalkit. Name your providers here, or with `promptfoo eval -r`.",
        "prompts": [to_json([{"role": "user", "content": prompt}]) if is_simple else prompt],
        "providers": ["echo"],
        "defaultTest": {"options": {"disableVarExpansion": True}},
        "tests": [test for test, _ in tests],
    }
    return document, [lost for _, lost in tests]


def _test(case: Case, variable: str, is_simple: bool) -> Exported:
    expected, lost = case.expectations, unexported_fields(case, (*_CARRIED, "reference"))
    kind = "llm-rubric" if case.grading == "judge" else "icontains"
    facts = map(as_statement, expected.required_facts) if case.grading == "judge" else expected.required_facts
    required = [_phrase_assertion(kind, fact) for fact in facts]
    required += ({"type": f"not-{kind}", "value": _escaped(claim)} for claim in expected.forbidden_claims)
    if expected.must_refuse is not None:
        required.append({"type": "is-refusal" if expected.must_refuse else "not-is-refusal"})
    checks = []
    for check in expected.checks:
        if reason := _why_unsupported(check):
            lost.append(f"the check `{check.type}`{reason}")
        else:
            checks.append(_assertion(check))
    if expected.threshold and len(checks) < len(expected.checks):
        lost.append("`threshold` (the remaining checks must all hold)")
    elif expected.threshold:
        # A test's own threshold would outvote the other expectations.
        checks = [{"type": "assert-set", "threshold": expected.threshold, "assert": checks}]
    if not required + checks:
        lost.append("every expectation, so promptfoo passes any answer")
    metadata = labels(case)
    if expected.reference:
        metadata["reference"] = expected.reference
        lost.append("`reference` as a grade (it is in the metadata)")
    if not case.input.written_messages:
        lost.append("a prompt (there are `vars` and no messages)")
    variables, metadata = _plain_only(case.input.vars, lost), _plain_only(metadata, lost)
    variables[variable] = (
        lone_question(case.input) if is_simple else _escaped_json(case.input.written_messages)
    )
    named = {} if _would_run(case.id) else {"description": case.id}
    return named | {"vars": variables, "assert": required + checks, "metadata": metadata}, lost


def _phrase_assertion(kind: str, fact: Fact) -> dict[str, Any]:
    if isinstance(fact, str):
        return {"type": kind, "value": _escaped(fact)}
    return {"type": f"{kind}-any", "value": list(map(_escaped, fact))}


def _why_unsupported(check: Check) -> str:
    """Words to follow the check's name if promptfoo does not support it. Otherwise empty."""
    kind = _type(check).removeprefix("not-")
    if kind not in SHARED_TYPES:
        return " (promptfoo has none like it)"
    if check.extract or check.path:
        return " with `extract` or `path`"
    if check.ignore_case and kind in ("equals", "starts-with", "regex", "levenshtein"):
        return " with `ignoreCase`"
    if kind == "regex" and _PYTHON_PATTERN.search(str(check.value)):
        return " with a pattern that JavaScript reads otherwise"
    is_structure = isinstance(check.value, dict) or (kind == "equals" and isinstance(check.value, list))
    if is_structure and _would_run(check.value):
        return " with a value that promptfoo would run or fetch"
    return ""


def _type(check: Check) -> str:
    kind = check.type.strip().lower().replace("_", "-")
    if kind.removeprefix("not-") == "phrase":
        return kind.replace("phrase", "icontains-any" if isinstance(check.value, list) else "icontains")
    return re.sub(r"\bcontains(?!-json)", "icontains", kind) if check.ignore_case else kind


def _assertion(check: Check) -> dict[str, Any]:
    value: Any = check.value
    kind, threshold = _type(check), check.threshold
    if kind.endswith(("latency", "cost")):
        value, threshold = UNSET, value if threshold is None else threshold
    elif kind.endswith(("-any", "-all")) and isinstance(value, list):
        value = [_escaped(str(item)) for item in value]
    elif kind.removeprefix("not-") in TEXT_TYPES and isinstance(value, str | int):
        value = _escaped(str(value))
    settings: dict[str, Any] = {"threshold": threshold, "weight": None if check.weight == 1 else check.weight}
    settings |= {"value": value, "metric": None if _would_run(check.name) else check.name}
    return {"type": kind} | {key: item for key, item in settings.items() if item not in (None, UNSET)}


def _would_run(value: Any) -> bool:
    return bool(_TEMPLATE_OR_FILE.search(to_json(value)))


def _plain_only(values: dict[str, Any], lost: list[str]) -> dict[str, Any]:
    kept = {key: value for key, value in values.items() if not _would_run({key: value})}
    if len(kept) < len(values):
        lost.append("vars or metadata that promptfoo would run or fetch")
    return kept


def _escaped(text: str) -> str:
    """A template that gives the text itself."""
    if not _would_run(text):
        return text
    return '{{ "" }}' + re.sub(r"[{#]", lambda found: f'{{{{ "{found[0]}" }}}}', text)


def _escaped_json(messages: list[dict[str, Any]]) -> str:
    # Outside a string, JSON has no brace or hash in these places.
    return re.sub(r"\{(?=[{%#])|#(?=\})", lambda found: f"\\u{ord(found[0]):04x}", to_json(messages))
