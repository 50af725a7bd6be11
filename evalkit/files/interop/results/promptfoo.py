"""Reads promptfoo's results, in versions 1 to 3 and as JSON Lines. A system is a provider with a prompt.

evalkit reads `.json` (versions 1 to 3), `.jsonl` and `.yaml`. A system is a provider with a prompt. The id is
`metadata.id` or the description, or a hash of the vars where that is not unique. `success` is the grade,
`score` and named scores are metrics, and the test's metadata gives the labels. `--repeat` gives repeats.

promptfoo passes a test that has no assertions. Here nothing grades it. Its `score` is only shown, and not
gated, if it moves only when a test passes or fails.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evalkit.files.interop.results.case_fields import TAG_NAMES, as_input, as_messages, case_labels
from evalkit.files.interop.results.model import Results, ScorerGrade, new_row
from evalkit.files.interop.results.risk_ratings import ratings_in
from evalkit.files.interop.results.times import typical_times
from evalkit.files.interop.results.values import as_answer, canonical_text, fingerprint
from evalkit.records.cases import last_question
from evalkit.records.directions import direction_of
from evalkit.records.validation import normalize_key
from evalkit.util.wording import shorten

Json = dict[str, Any]
_FAILED_ASSERTION, _FAILED_CALL = 1, 2
OVERALL_SCORE = "score"


class _System(NamedTuple):
    place: int
    provider: str
    prompt: str
    template: str


class _Test(NamedTuple):
    """What tells tests apart. `testIdx` does not: it is a position, and changes with repeats."""

    name: str
    vars: str
    assertions: str


def is_result(row: Any) -> bool:
    return isinstance(row, dict) and "success" in row and isinstance(row.get("prompt"), dict)


def summary_in(document: Any) -> Json | None:
    if not isinstance(document, dict):
        return None
    for part in (document, document.get("results")):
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
    systems = _systems(results, cases, heads)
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
        about = {key: value for key, value in given.items() if normalize_key(key) in TAG_NAMES}
        # A sheet of tests turns each of its columns into a var, a `priority` too.
        about |= ratings_in(given) | (case.get("metadata") or {})
        prompt, output = last_question(as_messages(row["prompt"].get("raw") or "")), _output(row)
        marks = {} if unchecked or "error" in output else _marks(row, case)
        if marks and row.get("score") is not None:
            output["scores"] = {OVERALL_SCORE: row["score"]} | (output["scores"] or {})
        rows.append(
            new_row(
                f"{label}, result {number}",
                names[system],
                {"id": ids[test], "input": as_input(given), **case_labels(about)},
                output,
                marks=marks,
                ratings=ratings_in(about),
                asked=test.vars,
                expected=test.assertions if case else None,
                wordings=[prompt, *(value for value in given.values() if isinstance(value, str))],
            )
        )
    known = {name: {"provider": system.provider, "prompt": system.template} for system, name in names.items()}
    gaps = []
    if not any(row.get("gradingResult") or row.get("error") for row in results) and not any(cases):
        gaps.append(
            f"{label} does not say what was asserted, and promptfoo passes a test that asserts nothing"
        )
    times = typical_times((name, summary.get("timestamp")) for name in known)
    asserted = {name for case in cases for name in _asserted_metrics(case)}
    return Results(label, "promptfoo", rows, known, times=times, higher_is_better=asserted, gaps=gaps)


def score_repeats_grade(sides: Sequence[Results]) -> bool:
    """Whether each case's score moves only when it passes or fails, which other gates already weigh."""
    scores = defaultdict(set)
    for results in sides:
        for row in results.rows:
            if results.format == "promptfoo" and OVERALL_SCORE in row.output.scores:
                scores[row.case.id, row.output.passed].add(row.output.scores[OVERALL_SCORE])
    return bool(scores) and all(len(found) == 1 for found in scores.values())


def _asserted_metrics(case: Json) -> Iterator[str]:
    """An assertion scores 1 when it holds, even under the name `Harmful`. Code may score anything."""
    for assertion in case.get("assert") or ():
        name, is_code = assertion.get("metric"), assertion.get("type") in ("javascript", "python", "ruby")
        if name and not (is_code and direction_of(name) == "lower"):
            yield name
        yield from _asserted_metrics(assertion)


def _name(case: Json) -> str:
    metadata = case.get("metadata") or {}
    return canonical_text(metadata.get("evalkit_id") or metadata.get("id") or case.get("description") or "")


def _vars(row: Json, case: Json) -> Json:
    """Without those that promptfoo adds while it runs."""
    given = (case.get("vars") or {}) | (row.get("vars") or {})
    return {key: value for key, value in given.items() if not key.startswith("_") and key != "sessionId"}


def _assertions(case: Json) -> list[Any]:
    """What is asserted, in any order, and not which model grades it or how that is reached."""
    each = (
        canonical_text(
            [item.get(key) for key in ("type", "value", "threshold", "weight")] + _assertions(item)
        )
        for item in case.get("assert") or ()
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
    return canonical_text(
        prompt if isinstance(prompt, str) else prompt.get("label") or prompt.get("display") or ""
    )


def _systems(results: Sequence[Json], cases: Sequence[Json], heads: Sequence[Any]) -> list[_System]:
    """A single test may name a provider of its own, and still belongs to its column."""
    own = [_system(row, heads) for row in results]
    columns = {
        row["promptIdx"]: system
        for row, case, system in zip(results, cases, own, strict=True)
        if "promptIdx" in row and not case.get("provider")
    }
    return [
        columns.get(row.get("promptIdx"), system) if case.get("provider") else system
        for row, case, system in zip(results, cases, own, strict=True)
    ]


def _system(row: Json, heads: Sequence[Any]) -> _System:
    """By the row's own labels. `promptIdx` may skip a number, so it only tells equal labels apart."""
    provider, prompt = row.get("provider") or {}, _prompt_label(row["prompt"])
    name, place = canonical_text(provider.get("label") or provider.get("id") or ""), row.get("promptIdx")
    fitting = [number for number, head in enumerate(heads) if _fits(head, row, name, prompt)]
    if not (name and prompt) and place is not None and place < len(heads):
        fitting = [place]
        name, prompt = name or canonical_text(heads[place].get("provider") or ""), _prompt_label(heads[place])
    if not fitting:
        return _System(len(heads) if place is None else place, name, prompt, prompt)
    # Rows come in the order in which calls ended, so the system's place is taken from the heads.
    head = heads[place if place in fitting else fitting[0]]
    template = head.get("raw") if isinstance(head, dict) else None
    if place is None or len(fitting) == 1:
        place = fitting[0]
    return _System(place, name, _prompt_label(head), canonical_text(template or prompt))


def _fits(head: Any, row: Json, provider: str, prompt: str) -> bool:
    if isinstance(head, str):
        return canonical_text(head) == prompt
    # A prompt in JSON is spaced differently in the heads and in the rows.
    is_same_prompt = "".join(_prompt_label(head).split()) == "".join(prompt.split())
    return is_same_prompt and head.get("provider") in (None, provider, (row.get("provider") or {}).get("id"))


def _names(systems: Sequence[_System]) -> dict[_System, str]:
    """In order, each named by what differs between them."""
    ordered = sorted(dict.fromkeys(systems), key=lambda system: system.place)
    one_provider = len({system.provider for system in ordered}) == 1
    one_prompt = len({system.prompt for system in ordered}) == 1
    sharing = defaultdict(list)
    for system in ordered:
        if one_prompt:
            name = system.provider
        elif one_provider:
            name = shorten(system.prompt, 60)
        else:
            name = f"{system.provider} / {shorten(system.prompt, 60)}"
        sharing[name or "promptfoo"].append(system)
    names = {
        system: name if len(group) == 1 else f"{name} ({ordered.index(system) + 1})"
        for name, group in sharing.items()
        for system in group
    }
    return {system: names[system] for system in ordered}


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


def _marks(row: Json, case: Json) -> dict[str, ScorerGrade]:
    grading = row.get("gradingResult") or {}
    parts = [part for part in grading.get("componentResults") or () if part]
    # promptfoo passes a test that asserts nothing, which is no evidence.
    if row["success"] and not parts and not case.get("assert") and grading.get("reason") == "No assertions":
        return {}
    if broken := [part for part in parts if (part.get("metadata") or {}).get("graderError")]:
        return {"assertions": ScorerGrade(None, reason=f"the grader failed: {broken[0].get('reason')}")}
    reasons = [str(part["reason"]) for part in parts if not part.get("pass") and part.get("reason")]
    reason = "; ".join(reasons) or grading.get("reason") or row.get("error")
    return {
        "assertions": ScorerGrade(float(row["success"] is True), True, None if row["success"] else reason)
    }
