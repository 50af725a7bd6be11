"""Cases as Ragas samples and DeepEval goldens. Both tools grade with metrics, and have no checks."""

from typing import Any

from evalkit.files.interop.export.parts import Exported, labels, lone_question, unexported_fields
from evalkit.records.cases import Case, as_statement, message_text
from evalkit.util.encoding import to_json


def ragas_sample(case: Case) -> Exported:
    expected = case.expectations
    carried = ["messages", "reference", "referenceContexts", "contextRefs"]
    ids = [item["id"] for item in expected.reference_contexts if isinstance(item, dict) and "id" in item]
    sample: dict[str, Any] = {
        "id": case.id,
        "user_input": _input_text(case),
        "reference": expected.reference,
        "reference_contexts": _passages(case) or None,
        "reference_context_ids": ids or case.input.context_refs or None,
    }
    if case.grading == "judge" and expected.required_facts:
        carried.append("requiredFacts")
        sample["rubrics"] = {
            f"statement_{n}": as_statement(fact) for n, fact in enumerate(expected.required_facts, 1)
        }
    lost = _lost(case, carried)
    if labels(case) != {"id": case.id, "risk": "medium"}:
        lost.append("risk, tags and metadata")
    return _without_none(sample), lost


def deepeval_golden(case: Case) -> Exported:
    expected = case.expectations
    tools: list[dict[str, Any]] = [
        {"name": call.name, "input_parameters": call.input} for call in expected.required_tool_calls
    ]
    detailed = {call.name for call in expected.required_tool_calls}
    tools += ({"name": name} for name in expected.required_tool_names if name not in detailed)
    golden = {
        "name": case.id,
        "input": _input_text(case),
        "expected_output": expected.reference,
        "context": _passages(case) or None,
        "expected_tools": tools or None,
        "additional_metadata": labels(case),
    }
    carried = ["messages", "reference", "referenceContexts", "requiredToolNames", "requiredToolCalls"]
    return _without_none(golden), _lost(case, carried)


def _input_text(case: Case) -> str:
    if (question := lone_question(case.input)) is not None:
        return question
    turns = (f"{message['role'].title()}: {message_text(message)}" for message in case.input.written_messages)
    return "\n".join(turns) or to_json(case.input.vars)


def _lost(case: Case, carried: list[str]) -> list[str]:
    if not case.input.written_messages:
        return unexported_fields(case, [*carried, "vars"])
    lost = unexported_fields(case, carried)
    if lone_question(case.input) is None:
        lost.append("separate turns (they are joined into one text)")
    return lost


def _passages(case: Case) -> list[str]:
    passages = case.expectations.reference_contexts
    texts = (passage.get("text") if isinstance(passage, dict) else passage for passage in passages)
    return [str(text) for text in texts if text]


def _without_none(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value is not None}
