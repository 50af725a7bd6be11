"""Reads the JSON in which DeepEval saves a test run.

DeepEval's tests pair by their name if you gave one, else by their input. A test passes if all its metrics do,
and each metric's score is kept. A test whose metric broke has no grade.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from evalkit.files.interop.results.case_fields import case_labels
from evalkit.files.interop.results.model import LOWER_IS_BETTER, Results, Row, ScorerGrade, new_row
from evalkit.files.interop.results.risk_ratings import ratings_in
from evalkit.files.interop.results.values import canonical_text, fingerprint
from evalkit.util.wording import shorten

Json = dict[str, Any]
# DeepEval names a case by its position, or by the pytest function that it ran in.
_MADE_UP_NAME = re.compile(r"(conversational_)?test_case_\d+|test_\w+\[.*\]")


def run_in(document: Any) -> Json | None:
    run = document.get("testRunData", document) if isinstance(document, dict) else None
    return run if isinstance(run, dict) and run.keys() & {"testCases", "conversationalTestCases"} else None


def read(run: Json, label: str) -> Results:
    system = canonical_text(run.get("identifier") or Path(label).stem)
    tests = [*run.get("testCases", ()), *run.get("conversationalTestCases", ())]
    inputs = Counter(name for name, _ in {(test["name"], fingerprint(_asked(test))) for test in tests})
    rows = [_row(test, inputs[test["name"]] == 1, system, label) for test in tests]
    settings = {key: canonical_text(value) for key, value in (run.get("hyperparameters") or {}).items()}
    is_higher = _directions(tests)
    for row in rows:
        row.output.scores = {
            name if is_higher.get(name, True) else name + LOWER_IS_BETTER: score
            for name, score in row.output.scores.items()
        }
    higher = {name for name in is_higher if is_higher[name]}
    return Results(label, "DeepEval", rows, {system: settings}, higher_is_better=higher)


def _asked(test: Json) -> list[Json]:
    """Only the user's turns of a conversation, since the others differ between the sides."""
    turns = test.get("turns") or [{"role": "user", "content": test["input"]}]
    return [{"role": "user", "content": turn["content"]} for turn in turns if turn["role"] == "user"]


def _row(test: Json, has_own_name: bool, system: str, label: str) -> Row:
    messages, metadata = _asked(test), test.get("metadata") or test.get("additionalMetadata") or {}
    asked = fingerprint(messages)
    case = case_labels({"tags": test.get("tags") or [], **metadata}) | {
        "id": test["name"] if has_own_name and not _MADE_UP_NAME.fullmatch(test["name"]) else f"case-{asked}",
        "input": {"messages": messages},
        "reference": test.get("expectedOutput"),
    }
    answers = [turn for turn in test.get("turns", ()) if turn["role"] == "assistant"] or [test]
    calls = [call for answer in answers for call in answer.get("toolsCalled") or ()]
    tokens = {"inputTokens": test.get("inputTokenCount"), "outputTokens": test.get("outputTokenCount")}
    metrics, seconds = test.get("metricsData") or [], test.get("completionTime")
    output = {
        "text": answers[-1].get("actualOutput", answers[-1].get("content")),
        "toolCalls": [
            {"name": call["name"], "input": call.get("inputParameters"), "outputSummary": call.get("output")}
            for call in calls
        ],
        "calledNoTool": answers[-1].get("toolsCalled") == [] and not calls,
        "contexts": list(map(canonical_text, answers[-1].get("retrievalContext") or ())),
        "latencyMs": None if seconds is None else seconds * 1000,
        "cost": test.get("tokenCost"),
        "usage": {key: count for key, count in tokens.items() if count is not None},
        "scores": {canonical_text(m["name"]): None if m.get("error") else m.get("score") for m in metrics},
    }
    deciding = [metric for metric in metrics if not metric.get("flaky")]
    return new_row(
        f"{label}, {test['name']}",
        system,
        case,
        output,
        marks={"success": _grade(deciding)} if deciding else {},
        asked=asked,
        expected=fingerprint(
            [test.get("expectedOutput"), sorted(f"{m['name']} {m.get('threshold')}" for m in metrics)]
        ),
        ratings=ratings_in(metadata),
    )


def _grade(metrics: list[Json]) -> ScorerGrade:
    """A test passes if all its metrics do. DeepEval fails one whose metric broke, which is unscored here."""
    decided = [metric for metric in metrics if not metric.get("error") and metric.get("success") is not None]
    reasons = [
        shorten(f"{metric['name']} gave {metric.get('score')}. {metric.get('reason') or ''}", 600)
        for metric in decided
        if not metric["success"]
    ]
    if not reasons and len(decided) < len(metrics):
        return ScorerGrade(None)
    return ScorerGrade(float(not reasons), is_verdict=True, reason="; ".join(reasons) or None)


def _directions(tests: list[Json]) -> dict[str, bool]:
    """Whether higher is better, as each metric's verdicts show. For some that depends on the version."""
    return {
        canonical_text(metric["name"]): (metric["score"] > metric["threshold"]) == metric["success"]
        for test in tests
        for metric in test.get("metricsData") or ()
        if None not in map(metric.get, ("score", "threshold", "success"))
        and metric["score"] != metric["threshold"]
        and not metric.get("error")
    }
