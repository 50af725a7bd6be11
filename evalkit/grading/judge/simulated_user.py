"""A model that plays the user. Its replies are cached, so both sides hear the same until they differ.

The model is named under `simulated_user` in the parameters, like a judge; there is no default. It replies
with `{"message": "…", "done": false}`, and plays until it says that it is done.

- It sees the goal and what the user and the assistant said. It never sees expectations, variables, system
  prompts or tool results.
- It may go on after it has its answer, so the case's `requiredFacts` may be in any answer.
- Its replies are stored and reused within a run. Both sides and all repeats therefore hear the same words
  until their answers differ.
- If it fails, the case is `incomparable`. Its calls are counted apart, and add nothing to a side's cost or
  latency.
- The model and its settings are part of the case's input. With others, a folder does not resume and no trial
  is remembered.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from evalkit.grading.judge.client import JudgeClient
from evalkit.grading.judge.prompts import USER_TURN, UserTurn
from evalkit.grading.judge.replies import JudgeError
from evalkit.records.cases import Case, message_text
from evalkit.records.conversations import said_in
from evalkit.records.manifest import Component
from evalkit.records.outputs import Exchange
from evalkit.systems.base import CallError
from evalkit.util.encoding import digest


def played_by(case: Case, model: Mapping[str, Component]) -> Case:
    """The case with the model's hash in its input, so that no trial is reused under another model."""
    if not (user := case.input.simulated_user):
        return case
    user = replace(user, played_by=digest({name: component.hash for name, component in model.items()}))
    return replace(case, input=replace(case.input, simulated_user=user))


async def next_message(client: JudgeClient, case: Case, turns: list[Exchange]) -> str | None:
    """None once the user has finished. The model gets the goal and what was said, and nothing else."""
    assert case.input.simulated_user
    goal = case.input.simulated_user.goal

    def check(reply: UserTurn) -> None:
        if reply.done and not turns:
            raise JudgeError("done: the conversation has not begun, so write the first message")
        if not reply.done and not reply.message.strip():
            raise JudgeError("message: is empty, and `done` is false")

    said = [{"role": role, "text": text} for role, text in _said(case, turns)]
    try:
        reply = await client.ask(USER_TURN, {"goal": goal, "conversation": said}, check=check)
    except JudgeError as error:
        raise CallError("simulated_user", f"before turn {len(turns) + 1}, {error}") from None
    return None if reply.done else reply.message


def _said(case: Case, turns: list[Exchange]) -> Iterator[tuple[str, str]]:
    """What a real user would have seen: no system prompt, tool result or thinking."""
    for message in case.input.messages:
        if message["role"] in ("user", "assistant") and (text := message_text(message)):
            yield message["role"], text
    for turn in turns:
        yield from (("user", turn.user), ("assistant", said_in(turn)))
