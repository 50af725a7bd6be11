"""Checks that the two logs are separate, and that enough of each could be read."""

from collections.abc import Mapping

from evalkit.records.outputs import Side
from evalkit.records.results import GateResult, Status
from evalkit.util.errors import InputError
from evalkit.util.wording import counted
from evalkit.workflows.rollout.logs.log import Log

# Shares of a log's lines. Rotation mangles a few. Beyond that, the unread lines may be the failures.
_REVIEW_ABOVE, _INVALID_ABOVE = 0.001, 0.05


def require_separate(logs: Mapping[Side, Log]) -> None:
    if shared := [file for file in logs["baseline"].files if file in logs["candidate"].files]:
        raise InputError(f"baseline and candidate both read {shared[0].name}; give each side its own log")


def logs_gate(logs: Mapping[Side, Log]) -> GateResult:
    status: Status = "pass"
    details = []
    for side, log in logs.items():
        damage, facts = log.damage, [counted(len(log), "request")]
        if log.repeated:
            facts.append(f"{counted(log.repeated, 'more record')} under the same ids")
        if damage.torn:
            facts.append(f"{counted(damage.torn, 'torn last line')} skipped")
        if damage.unreadable:
            facts.append(f"{counted(damage.unreadable, 'unreadable line')} (first: {damage.first_place})")
            share = damage.unreadable / (damage.unreadable + len(log.records))
            if share > _INVALID_ABOVE:
                status = "invalid"
            elif share > _REVIEW_ABOVE and status == "pass":
                status = "review"
        details.append(f"the {side}'s log has {', '.join(facts)}")
    advice = "" if status == "pass" else ". What could not be read may hold failures"
    return GateResult("logs", status, "; ".join(details) + advice)
