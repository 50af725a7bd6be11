"""How redaction treats each field of a record. A field that is not listed here is text."""

import dataclasses
import re
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from msgspec import Struct

from evalkit.records.validation import normalize_key

# kept: evalkit's own words, hashes and times, which are never hidden.
# id: a case's id.
# label: a name, hidden only where a pattern matches.
# gate: a gate's name, which is kept except for the label of the tag or suite that it may end in.
# code: a label from a system's reply, which is also hidden with its case unless it is a usual one.
# text: anything that a user or a model wrote.
# free: text in keys and values of any shape.
Role = Literal["kept", "id", "label", "gate", "code", "text", "free"]

_KEPT = """
    Adjudication.pair Adjudication.run_id Adjudication.time CaseResult.baseline_output_hash
    CaseResult.candidate_output_hash CaseResult.decision CaseResult.failed_checks CaseResult.grades_hash
    Check.type CheckResult.kind Component.hash Decision.commit Decision.outputs Decision.run_id
    Decision.time FrozenCases.hash FrozenEvaluator.hash FrozenEvaluator.judged FrozenGates.hash
    FrozenGates.noise_run FrozenSystem.hash Grade.grader Judgment.key Judgment.task
    Manifest.created_at Manifest.evalkit_version Manifest.git_commit Manifest.redaction Manifest.run_id
    Metric.name Policy.commit Preference.pair Verdict.created_at Verdict.run_id Vote.pair Vote.time
    Decision.draft_id Decision.seen Unblinding.time Health.language Trial.remembered_from
    SimulatedUser.played_by
"""
_IDS = """
    Adjudication.case_id ApprovedScore.other_cases Case.id CaseResult.case_id Decision.case_id Decision.cases
    GateResult.cases Gates.must_fix ApprovedScore.must_still_pass
    Output.case_id Policy.tightened Slot.case_id Vote.case_id
"""
_LABELS = """
    Adjudication.by Case.group Case.revision Case.suite Case.tags CaseResult.group CaseResult.suite
    CaseResult.tags Component.parts Decision.by FrozenSystem.name Output.time ToolCall.name Vote.by
    Unblinding.by Gates.tags Gates.suites
"""
_GATES = "Decision.gate GateResult.name"
_CODES = "Failure.type Output.finish_reason Output.model"
USUAL_CODE = re.compile(
    r"stop|length|max_tokens|end_turn|tool_calls|tool_use|content_filter|error|exception|exit|timeout|quota"
    r"|connection|unreachable|aborted|bad_reply|reply_too_large|cannot_start|http_\d{3}"
)
_LISTED: dict[Role, str] = {"kept": _KEPT, "id": _IDS, "label": _LABELS, "gate": _GATES, "code": _CODES}
ROLES = {name: role for role, names in _LISTED.items() for name in names.split()}


class Field(NamedTuple):
    name: str
    # The name as it is written in a `fields` rule, normalized.
    step: str
    role: Role
    annotation: Any


@cache
def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (
        issubclass(kind, Struct) or dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    )


def leaves(annotation: Any) -> list[Any]:
    """The types of the values inside lists, unions and so on. A dictionary's keys are names."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return []
    inside = arguments[1:] if origin is dict else arguments
    return [leaf for kind in inside for leaf in leaves(kind)] if arguments else [annotation]


@cache
def text_fields(kind: type) -> list[Field]:
    """The fields that could hold anything private."""
    fields = []
    for name, annotation in get_type_hints(kind).items():
        held = set(leaves(annotation)) - {int, float, bool, type(None)}
        # A field keeps its role in a subclass.
        listed = (ROLES.get(f"{base.__name__}.{name}") for base in kind.__mro__)
        role: Role = next(filter(None, listed), "free" if held & {Any, object} else "text")
        if held and role != "kept" and name not in _constants(kind):
            fields.append(Field(name, normalize_key(name), role, annotation))
    return fields


def _constants(kind: type) -> set[str]:
    return set(get_type_hints(kind)) - set(kind.__struct_fields__) if issubclass(kind, Struct) else set()
