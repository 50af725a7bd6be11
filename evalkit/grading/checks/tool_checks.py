"""Expectations about the tools that an agent called."""

from collections.abc import Iterator
from typing import Any

from evalkit.grading.checks.base import same_json
from evalkit.grading.matching.phrases import mentions
from evalkit.grading.matching.words import normalize
from evalkit.records.cases import Expectations, ExpectedCall
from evalkit.records.outputs import ToolCall
from evalkit.records.trials import CheckResult
from evalkit.util.encoding import to_json
from evalkit.util.wording import counted, listing, quoted, shorten

# The kinds of check below. None of them can be made on a system that does not report its calls.
TOOL_CHECK_KINDS = (
    "required tool", "forbidden tool", "allowed tools", "tool budget", "tool order", "tool arguments",
    "unbacked claim",
)  # fmt: skip


def check_trace(expected: Expectations, calls: list[ToolCall], answer: str) -> Iterator[CheckResult]:
    names = [normalize(call.name) for call in calls]
    required = [normalize(name) for name in expected.required_tool_names]
    for name in dict.fromkeys(required):
        times, made = required.count(name), names.count(name)
        reason = f"it was called {counted(made, 'time')}"
        if times > 1 and made < times:
            reason += f", not {times}"
        yield CheckResult("required tool", f"required tool {name}", made >= times, reason)
    for name in map(normalize, expected.forbidden_tool_names):
        reason = f"it was called {counted(names.count(name), 'time')}"
        yield CheckResult("forbidden tool", f"forbidden tool {name}", name not in names, reason)
    if expected.allowed_tool_names is not None:
        allowed = set(map(normalize, (*expected.allowed_tool_names, *expected.required_tool_names)))
        others = [name for name in dict.fromkeys(names) if name not in allowed]
        reason = f"it called {listing(others)}" if others else ""
        yield CheckResult("allowed tools", "allowed tools", not others, reason, offences=tuple(others))
    if expected.max_tool_calls is not None:
        name, reason = f"at most {counted(expected.max_tool_calls, 'tool call')}", f"it made {len(calls)}"
        yield CheckResult("tool budget", name, len(calls) <= expected.max_tool_calls, reason)
    if expected.tool_order:
        remaining = iter(names)
        in_order = all(normalize(name) in remaining for name in expected.tool_order)
        reason = f"it called {listing(names, 12) or 'no tool'}"
        yield CheckResult("tool order", f"tool order {' → '.join(expected.tool_order)}", in_order, reason)
    if expected.required_tool_calls:
        yield from _required_calls(expected.required_tool_calls, calls)
    for backed in expected.claims_need_tools:
        unbacked = normalize(backed.tool) not in names and mentions(answer, backed.claim)
        reason = f"the answer says so, and {backed.tool} was never called" if unbacked else ""
        yield CheckResult(
            "unbacked claim", f"{quoted(backed.claim)} needs {backed.tool}", not unbacked, reason
        )


def _required_calls(wanted: list[ExpectedCall], calls: list[ToolCall]) -> Iterator[CheckResult]:
    """Each expected call needs a call of its own, so this is a bipartite matching."""
    taken_by: dict[int, int] = {}

    def assign(want: int, tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if (
                index not in tried
                and normalize(call.name) == normalize(wanted[want].name)
                and (not wanted[want].input or _includes(call.input, wanted[want].input))
            ):
                tried.add(index)
                if index not in taken_by or assign(taken_by[index], tried):
                    taken_by[index] = want
                    return True
        return False

    for want, expected in enumerate(wanted):
        met = assign(want, set())
        seen = [
            shorten(to_json(call.input)) for call in calls if normalize(call.name) == normalize(expected.name)
        ]
        reason = (
            f"no call of its own fits; it was called with {listing(seen, 3)}" if seen else "it was not called"
        )
        name = f"tool call {expected.name} {shorten(to_json(expected.input), 80)}"
        yield CheckResult("tool arguments", name, met, "" if met else reason)


def _includes(actual: Any, expected: Any) -> bool:
    """Whether the actual value includes the expected one. At any depth, an object may have more keys."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(key in actual and _includes(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(actual) == len(expected) and all(map(_includes, actual, expected))
    if isinstance(expected, str) and isinstance(actual, str):
        return normalize(actual) == normalize(expected)
    return same_json(expected, actual)
