"""Cases as a promptfoo config. promptfoo runs templates and files that a text names, so texts are escaped."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from evalkit.files.interop.cases.promptfoo.assertions import SHARED_TYPES, TEXT_TYPES
from evalkit.files.interop.export.parts import Exported, labels, lone_question, parts_beyond
from evalkit.records.cases import Case, Check, Fact
from evalkit.util.encoding import to_json

_CARRIED = ("messages", "vars", "requiredFacts", "forbiddenClaims", "mustRefuse", "checks", "threshold")
_ACTIVE = re.compile(r'\{[{%#]|#\}|(?:^|")(?:file://|package:)|"\$ref"')
# Syntax that JavaScript lacks, or reads otherwise.
_PYTHON_PATTERN = re.compile(r"\(\?(?:P|[a-zA-Z]+[):]|[>#(|])|\\[AZzpPNKG]|[*+?}]\+|\{,\d|\[\[:")


def config(cases: Sequence[Case]) -> tuple[Any, list[list[str]]]:
    questions = [lone_question(case.input) for case in cases]
    is_simple = all(text and not _is_active(text) and text[-1] != "\n" for text in questions)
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
    expected, lost = case.expectations, parts_beyond(case, (*_CARRIED, "reference"))
    kind = "llm-rubric" if case.grading == "judge" else "icontains"
    facts = expected.required_statements if case.grading == "judge" else expected.required_facts
    binding = [_phrase_assertion(kind, fact) for fact in facts]
    binding += ({"type": f"not-{kind}", "value": _inert(claim)} for claim in expected.forbidden_claims)
    if expected.must_refuse is not None:
        binding.append({"type": "is-refusal" if expected.must_refuse else "not-is-refusal"})
    checks = []
    for check in expected.checks:
        if obstacle := _obstacle(check):
            lost.append(f"the check `{check.type}`{obstacle}")
        else:
            checks.append(_assertion(check))
    if expected.threshold and len(checks) < len(expected.checks):
        lost.append("`threshold` (the remaining checks must all hold)")
    elif expected.threshold:
        # A test's own threshold would outvote the other expectations.
        checks = [{"type": "assert-set", "threshold": expected.threshold, "assert": checks}]
    if not binding + checks:
        lost.append("every expectation, so promptfoo passes any answer")
    metadata = labels(case) | ({"reference": expected.reference} if expected.reference else {})
    lost += ["`reference` as a grade (it is in the metadata)"] * bool(expected.reference)
    lost += ["a prompt (there are `vars` and no messages)"] * (not case.input.messages)
    variables, metadata = _plain_only(case.input.vars, lost), _plain_only(metadata, lost)
    variables[variable] = lone_question(case.input) if is_simple else _inert_json(case.input.messages)
    named = {} if _is_active(case.id) else {"description": case.id}
    return named | {"vars": variables, "assert": binding + checks, "metadata": metadata}, lost


def _phrase_assertion(kind: str, fact: Fact) -> dict[str, Any]:
    if isinstance(fact, str):
        return {"type": kind, "value": _inert(fact)}
    return {"type": f"{kind}-any", "value": list(map(_inert, fact))}


def _obstacle(check: Check) -> str:
    """Words to follow the check's name if promptfoo cannot make it. Else nothing."""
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
    return (
        " with a value that promptfoo would run or fetch" if is_structure and _is_active(check.value) else ""
    )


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
        value = [_inert(str(item)) for item in value]
    elif kind.removeprefix("not-") in TEXT_TYPES and isinstance(value, str | int):
        value = _inert(str(value))
    settings: dict[str, Any] = {"threshold": threshold, "weight": None if check.weight == 1 else check.weight}
    settings |= {"value": value, "metric": None if _is_active(check.name) else check.name}
    return {"type": kind} | {
        key: one for key, one in settings.items() if one is not None and one is not UNSET
    }


def _is_active(value: Any) -> bool:
    return bool(_ACTIVE.search(to_json(value)))


def _plain_only(values: dict[str, Any], lost: list[str]) -> dict[str, Any]:
    kept = {key: value for key, value in values.items() if not _is_active({key: value})}
    lost += ["vars or metadata that promptfoo would run or fetch"] * (len(kept) < len(values))
    return kept


def _inert(text: str) -> str:
    """A template that gives the text itself."""
    if not _is_active(text):
        return text
    return '{{ "" }}' + re.sub(r"[{#]", lambda found: f'{{{{ "{found[0]}" }}}}', text)


def _inert_json(messages: list[dict[str, Any]]) -> str:
    # Outside a string, JSON has no brace or hash in these places.
    return re.sub(r"\{(?=[{%#])|#(?=\})", lambda found: f"\\u{ord(found[0]):04x}", to_json(messages))
