"""What the exports share."""

from collections.abc import Collection
from typing import Any

import msgspec

from evalkit.records.cases import Case, CaseInput

# A case in another tool's form, and the names of what that form cannot hold.
Exported = tuple[dict[str, Any], list[str]]
_HOW_LOST = {
    "script": "`script` (its user turns are sent at once, without answers or their own expectations)",
    "simulatedUser": "`simulatedUser` (its goal is sent as a message)",
}


def unexported_fields(case: Case, carried: Collection[str]) -> list[str]:
    """The parts of the input and the expectations that the case sets, except those in `carried`."""
    parts = (case.input, case.expectations)
    given = (field for part in parts for field in _set_fields(part))
    return [_HOW_LOST.get(name, f"`{name}`") for name in given if name not in carried]


def _set_fields(record: msgspec.Struct) -> list[str]:
    blank = type(record)()
    fields = zip(record.__struct_fields__, record.__struct_encode_fields__, strict=True)
    return [written for name, written in fields if getattr(record, name) != getattr(blank, name)]


def labels(case: Case) -> dict[str, Any]:
    """For a tool's own metadata. The case's metadata comes too."""
    own = {"suite": case.suite, "mustPass": case.must_pass, "tags": case.tags}
    own |= {"group": case.group, "revision": case.revision}
    return (
        case.metadata
        | {"id": case.id, "risk": case.risk}
        | {key: value for key, value in own.items() if value}
    )


def lone_question(given: CaseInput) -> str | None:
    """The text, if the input is a single message from the user."""
    only = given.messages[0] if len(given.messages) == 1 and not given.is_conversation else {}
    is_plain = only.keys() == {"role", "content"} and only["role"] == "user"
    return only["content"] if is_plain and isinstance(only["content"], str) else None
