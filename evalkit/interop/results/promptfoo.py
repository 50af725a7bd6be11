"""Reads promptfoo's results, in versions 1 to 3 and as JSON Lines. A system is a provider with a prompt."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from evalkit.interop.results.describing import TAG_NAMES, as_input, as_messages, labels
from evalkit.interop.results.found import Mark, Results, as_answer, fingerprint, new_row, plain
from evalkit.records.cases import last_question
from evalkit.records.conform import fold
from evalkit.wording import shorten

Json = dict[str, Any]
_FAILED_ASSERTION, _FAILED_CALL = 1, 2


class _System(NamedTuple):
    place: int
    provider: str
    prompt: str


class _Test(NamedTuple):
    """What tells tests apart. `testIdx` does not: it is a position, and changes with repeats."""

    name: str
    vars: str
    assertions: str


def is_result(row: Any) -> bool:
    return isinstance(row, dict) and "success" in row and isinstance(row.get("prompt"), dict)


def summary_in(document: Any) -> Json | None:
    for part in (document, document.get("results")) if isinstance(document, dict) else ():
        if isinstance(part, dict) and isinstance(part.get("results"), list) and "stats" in part:
            return part
    return None


def read(summary: Json, label: str) -> Results:
    results, table = summary["results"], summary.get("table") or {}
    heads = summary.get("prompts") or table.get("head", {}).get("prompts") or []
    # Before version 3, only the table says what a test was.
    older = {
        fingerprint(line["test"].get("vars")): line["test"]
        for line in table.get("body", ())
        if "test" in line
    }
    cases = [row.get("testCase") or older.get(fingerprint(row.get("vars")), {}) for row in results]
    values = [_vars(row, case) for row, case in zip(results, cases, strict=True)]
    tests = [
        _Test(_name(case), fingerprint(given), fingerprint(_assertions(case)))
        for case, given in zip(cases, values, strict=True)
    ]
    systems = [_system(row, heads) for row in results]
    ids, names = _ids(tests), _names(systems)
    # Version 1 shows whether anything was asserted only by a prefix in its table.
    cells = (cell for line in table.get("body", ()) for cell in line["outputs"])
    unchecked = summary.get("version") == 1 and not any(
        str(c).startswith(("[PASS]", "[FAIL]")) for c in cells
    )
    rows = []
    for number, (row, case, given, test, system) in enumerate(
        zip(results, cases, values, tests, systems, strict=True), start=1
    ):
        about = {key: value for key, value in given.items() if fold(key) in TAG_NAMES}
        prompt, output = last_question(as_messages(row["prompt"].get("raw") or "")), _output(row)
        rows.append(
            new_row(
                f"{label}, result {number}",
                names[system],
                {"id": ids[test], "input": as_input(given), **labels(about | (case.get("metadata") or {}))},
                output,
                marks={} if unchecked or "error" in output else _marks(row, case),
                asked=test.vars,
                expected=test.assertions if case else None,
                wordings=[prompt, *(value for value in given.values() if isinstance(value, str))],
            )
        )
    known = {name: _components(system, heads) for system, name in names.items()}
    notes = []
    if not any(row.get("gradingResult") or row.get("error") for row in results) and not any(cases):
        notes.append(f"{label} does not say what was asserted, so its passes are taken on trust.")
    return Results(label, "promptfoo", rows, known, notes)


def _name(case: Json) -> str:
    metadata = case.get("metadata") or {}
    return plain(metadata.get("evalkit_id") or metadata.get("id") or case.get("description") or "")


def _vars(row: Json, case: Json) -> Json:
    """Without those that promptfoo adds while it runs."""
    given = (case.get("vars") or {}) | (row.get("vars") or {})
    return {key: value for key, value in given.items() if not key.startswith("_") and key != "sessionId"}


def _assertions(case: Json) -> list[Any]:
    """What is asserted, in any order, and not which model grades it or how that is reached."""
    each = (
        plain([one.get(key) for key in ("type", "value", "threshold", "weight")] + _assertions(one))
        for one in case.get("assert") or ()
    )
    return [case.get("threshold"), sorted(each)]


def _ids(tests: Sequence[_Test]) -> dict[_Test, str]:
    """The name, with as many hashes after it as it takes to tell the test from others."""
    distinct = set(tests)
    described, asked = Counter(test[:1] for test in distinct), Counter(test[:2] for test in distinct)
    ids = {}
    for test in distinct:
        is_enough = test.name and described[test[:1]] == 1
        name = test.name if is_enough else f"{test.name or 'case'}-{test.vars}"
        ids[test] = name if asked[test[:2]] == 1 else f"{name}-{test.assertions}"
    return ids


def _prompt_label(prompt: Any) -> str:
    return plain(prompt if isinstance(prompt, str) else prompt.get("label") or prompt.get("display") or "")


def _system(row: Json, heads: Sequence[Any]) -> _System:
    """Rows come in the order in which calls ended, so the system's place is taken from the heads."""
    provider, prompt = row.get("provider") or {}, _prompt_label(row["prompt"])
    name = plain(provider.get("label") or provider.get("id") or "")
    if (place := row.get("promptIdx")) is None:
        fitting = (
            number
            for number, head in enumerate(heads)
            if _prompt_label(head) == prompt
            and (isinstance(head, str) or head.get("provider") in (None, name, provider.get("id")))
        )
        return _System(next(fitting, len(heads)), name, prompt)
    if place < len(heads):
        # A single test may name a provider of its own, and still belongs to its column.
        return _System(place, plain(heads[place].get("provider") or name), _prompt_label(heads[place]))
    return _System(place, name, prompt)


def _names(systems: Sequence[_System]) -> dict[_System, str]:
    """In order, each named by what differs between them."""
    ordered = sorted(dict.fromkeys(systems), key=lambda system: system.place)
    one_provider = len({system.provider for system in ordered}) == 1
    one_prompt = len({system.prompt for system in ordered}) == 1
    sharing = defaultdict(list)
    for system in ordered:
        parts = [system.provider] * (one_prompt or not one_provider)
        parts += [shorten(system.prompt, 60)] * (not one_prompt)
        sharing[" / ".join(parts) or "promptfoo"].append(system)
    names = {
        system: name if len(group) == 1 else f"{name} ({ordered.index(system) + 1})"
        for name, group in sharing.items()
        for system in group
    }
    return {system: names[system] for system in ordered}


def _components(system: _System, heads: Sequence[Any]) -> dict[str, str]:
    head = heads[system.place] if system.place < len(heads) else None
    template = head.get("raw") if isinstance(head, dict) else None
    return {"provider": system.provider, "prompt": plain(template or system.prompt)}


def _output(row: Json) -> Json:
    response = row.get("response") or {}
    answer, tokens = response.get("output"), response.get("tokenUsage") or {}
    # `error` also holds the reason of an ordinary failed assertion.
    was_graded = (
        row.get("failureReason") == _FAILED_ASSERTION or row.get("gradingResult") or answer is not None
    )
    error = response.get("error") or row.get("error")
    if row.get("failureReason") == _FAILED_CALL or response.get("error") or (error and not was_graded):
        return {"error": as_answer(error) or "promptfoo recorded an error", "trial": row.get("repeatIndex")}
    calls = answer.get("tool_calls") if isinstance(answer, dict) else answer
    is_cached = response.get("cached")
    return {
        "trial": row.get("repeatIndex"),
        "text": as_answer(answer) or "",
        "toolCalls": [call for call in calls if _is_tool_call(call)] if isinstance(calls, list) else [],
        "finishReason": response.get("finishReason"),
        # An answer from the cache says nothing of how long the model takes.
        "latencyMs": None if is_cached else row.get("latencyMs"),
        # The row says 0 where the provider gave no cost.
        "cost": row.get("cost") or response.get("cost"),
        "usage": None
        if is_cached
        else {"inputTokens": tokens.get("prompt"), "outputTokens": tokens.get("completion")},
        "scores": row.get("namedScores"),
        "metadata": {"score": row["score"]} if "score" in row else None,
    }


def _is_tool_call(call: Any) -> bool:
    return isinstance(call, dict) and isinstance(call.get("function"), dict) and "name" in call["function"]


def _marks(row: Json, case: Json) -> dict[str, Mark]:
    grading = row.get("gradingResult") or {}
    parts = [part for part in grading.get("componentResults") or () if part]
    # promptfoo passes a test that asserts nothing, which is no evidence.
    if row["success"] and not parts and not case.get("assert") and grading.get("reason") == "No assertions":
        return {}
    if broken := [part for part in parts if (part.get("metadata") or {}).get("graderError")]:
        return {"assertions": Mark(None, reason=f"the grader failed: {broken[0].get('reason')}")}
    reasons = [str(part["reason"]) for part in parts if not part.get("pass") and part.get("reason")]
    reason = "; ".join(reasons) or grading.get("reason") or row.get("error")
    return {"assertions": Mark(float(row["success"] is True), True, None if row["success"] else reason)}
