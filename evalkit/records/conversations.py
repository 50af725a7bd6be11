"""A conversation's transcript: what its turns add up to, and what had been said before each."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from evalkit.records.cases import Case, CaseInput, Expectations
from evalkit.records.outputs import Exchange, Output
from evalkit.records.usage import total_usage
from evalkit.records.validation import as_given, fields_of, normalize_key
from evalkit.util.encoding import to_json
from evalkit.util.wording import counted

# One turn as a case of its own, with all that was said until then as its messages, and its answer.
AnsweredTurn = tuple[Case, Output]


def as_exchange(user: str, answer: Output) -> Exchange:
    fields = {name: getattr(answer, name) for name in Output.__struct_fields__}
    exchange = Exchange(user=user)
    return replace(exchange, **fields | {"case_id": "", "trial": 0, "transcript": []})


def with_totals(output: Output) -> Output:
    """Fills in what the output does not say itself: the last answer, every tool call, and the sums."""
    turns = output.transcript
    last = {name: getattr(turns[-1], name) for name in Output.__struct_fields__}
    calls = [call for turn in turns for call in turn.tool_calls]
    failed = next((turn for turn in turns if turn.passed is False), turns[-1])
    waited = total(turn.ttft_ms for turn in turns)
    totals = last | {
        "tool_calls": calls,
        "called_no_tool": not calls and any(turn.called_no_tool for turn in turns),
        # A last answer that retrieved nothing draws on what was retrieved before.
        "contexts": next((turn.contexts for turn in reversed(turns) if turn.contexts), []),
        "latency_ms": total(turn.latency_ms for turn in turns),
        "ttft_ms": waited and round(waited / len(turns), 3),
        "cost": total(turn.cost for turn in turns),
        "usage": total_usage(turn.usage for turn in turns) if all(turn.usage for turn in turns) else None,
        "error": next((turn.error for turn in turns if turn.error), None),
        "passed": failed.passed,
        "pass_reason": failed.pass_reason,
    }
    for key in as_given(output):
        del totals[fields_of(Output)[normalize_key(key)].name]
    return replace(output, **totals)


def total(amounts: Iterable[Any]) -> Any:
    """Unknown if any of them is. A missing amount is not 0."""
    listed = list(amounts)
    return None if None in listed else round(sum(listed), 12)


def input_of_turn(given: CaseInput, earlier: Sequence[Exchange], user: str) -> CaseInput:
    """The input that continues the conversation with the user's next message. It has no expectations."""
    messages = list(given.messages)
    for turn in earlier:
        messages += [{"role": "user", "content": turn.user}, {"role": "assistant", "content": said_in(turn)}]
    messages.append({"role": "user", "content": user})
    return CaseInput(messages, given.context_refs, given.vars, [] if earlier else given.attachments)


def said_in(answer: Output) -> str:
    """Providers refuse an empty message, and a tool call that has no result, so a lone call becomes text."""
    if (answer.text or "").strip():
        return answer.text or ""
    calls = (f"[called {call.name} with {to_json(call.input or {})}]" for call in answer.tool_calls)
    return "\n".join(calls) or "[no answer]"


def answered_turns(case: Case, output: Output) -> list[AnsweredTurn]:
    if not case.input.is_conversation:
        return [(case, output)]
    script, turns = case.input.script, list[AnsweredTurn]()
    for number, answer in enumerate(output.transcript):
        expected = script[number].expectations if number < len(script) else Expectations()
        asked = input_of_turn(case.input, output.transcript[:number], answer.user)
        turns.append((replace(case, input=asked, expectations=expected), answer))
    return turns


def transcript_problem(case: Case, output: Output) -> str | None:
    """Why a recorded output cannot be graded as the case's conversation."""
    if not case.input.is_conversation:
        return None
    turns, script = output.transcript, case.input.script
    if not turns:
        return 'the output has no "transcript", so its earlier answers are unknown'
    if not len(script) <= len(turns) <= case.input.most_turns:
        wanted = len(script) if len(turns) < len(script) else case.input.most_turns
        return f"the transcript has {counted(len(turns), 'turn')}, and the case has {wanted}"
    for number, turn in enumerate(turns):
        if turn.is_blank:
            return f'turn {number + 1} of the transcript has no "text" or "toolCalls"'
        if not turn.user:
            return f'turn {number + 1} of the transcript has no "user"'
        if number < len(script) and turn.user.split() != script[number].user.split():
            return f"turn {number + 1} of the transcript answers another message than the script has"
    if [call.name for call in output.tool_calls] != [call.name for turn in turns for call in turn.tool_calls]:
        return 'its "toolCalls" differ from those of the transcript; give each call in its turn'
    return None
