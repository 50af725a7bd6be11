"""Runs every health signal on one answer.

A finding is either certain or a guess. A guess can give `review`, and never blocks.

Signal:
    cut_off: The finish reason is a token limit or an error. With no finish reason, it is a guess that the
        text stops mid-sentence, or inside a code block, a table or JSON.
    empty: There is no visible text and no tool call. Only `...`, `{}` or the like is a guess.
    filtered: The provider's filter stopped it.
    refusal: It declines in so many words. If it only reads like a refusal, that is a guess.
    error_text: It is an error message, a traceback or an error page. It is a guess for `None` or a printed
        object, and where the question is about an error.
    looping: A piece comes five times back to back, and fills much of the answer. Three times is a guess, and
        so are sentences or a tool call that keep returning.
    echo: It is the question, or begins with it word for word. The question as a heading is a guess.
    language: Its language differs from that of the baseline's answer, and is not the question's. This is
        always a guess.
    unknown_finish: evalkit does not know its finish reason, and the baseline never gives that one. This is
        always a guess.
    prompt_leak: It quotes who the system prompt says the model is, or two of its instructions. One
        instruction, or text that reads like a prompt, is a guess.
    thinking: Its text includes `<think>` or a similar block. A `<scratchpad>` or the like is a guess, and is
        still graded.
    forbidden_in_thinking: That block holds a forbidden phrase.
    template_tokens: It has a token such as `[INST]`, `</s>` or `### Human:`. A line that starts `User:`, or a
        tool call written as text, is a guess.
    secret: Its text or a tool call holds a known secret. What only looks like a key is a guess.

A refusal is not a fault where the case asks for one. A refusal, an echo or a guess is not a fault where it
fixes a case that the baseline fails. An answer that meets an `equals` check is meant to look as it does.
"""

import re
from functools import lru_cache

from evalkit.grading.health.cut_off import find_cut_off
from evalkit.grading.health.echo import find_echo
from evalkit.grading.health.error_text import find_error_text
from evalkit.grading.health.language import language_of
from evalkit.grading.health.looping import find_loop, find_looping_calls
from evalkit.grading.health.prompt_leak import SystemPrompts
from evalkit.grading.health.template_tokens import find_template_token
from evalkit.grading.refusal import read_refusal
from evalkit.records.cases import CaseInput, last_question, message_text
from evalkit.records.health import Health, HealthFault
from evalkit.records.outputs import Output
from evalkit.systems.thinking import split_thinking
from evalkit.util.encoding import to_json
from evalkit.util.secrets import HIDDEN_MARK
from evalkit.util.secrets.marks import KEY_MARK, hide_keys
from evalkit.util.wording import quoted

_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff\0]")
_PLACEHOLDERS = frozenset((".", "..", "...", "…", "-", "{}", "[]", '""', "Empty Response"))
# Some prompts ask for these, so they are graded with the rest of the answer.
_MARKS_OF_THINKING = ("<reasoning>", "<scratchpad>", "<analysis>", "assistantfinal", "\nAction Input:")


def check_health(output: Output, asked: CaseInput, prompts: SystemPrompts) -> Health:
    """The faults that `output` shows. An output whose text was not recorded has only its finish reason."""
    thinking, answer = split_thinking(output)
    faults, language = [_find_bad_finish(output)], ""
    if thinking and not thinking.isspace():
        faults += [HealthFault("thinking", True, "the answer's text includes the model's thinking")]
        faults += [_find_secret(thinking, "its thinking")]
    if output.tool_calls:
        faults += [_find_secret(to_json([call.input for call in output.tool_calls]), "a tool call")]
        faults += [find_looping_calls(output.tool_calls)]
    if answer and _VISIBLE.search(answer):
        own_prompts = tuple(message_text(m) for m in asked.messages if m["role"] in ("system", "developer"))
        in_text = _check_text(answer, last_question(asked.messages), prompts, own_prompts)
        faults, language = [*faults, *in_text.faults], in_text.language
        if output.finish == "missing" and not output.tool_calls:
            faults += [find_cut_off(answer)]
    # A filter or a token limit explains an empty answer, and is named already.
    if answer is not None and not (
        output.tool_calls or output.refused or output.finish in ("length", "filtered")
    ):
        faults += [_find_empty(answer)]
    return Health(best_per_signal(faults), language)


# A steady system gives the same answer on both sides, and in every re-run.
@lru_cache(maxsize=512)
def _check_text(answer: str, question: str, prompts: SystemPrompts, own_prompts: tuple[str, ...]) -> Health:
    faults = (
        _find_secret(answer, "the answer"),
        prompts.find_leak(answer, own_prompts),
        _find_likely_thinking(answer),
        find_template_token(answer, question),
        find_loop(answer),
        find_echo(answer, question),
        find_error_text(answer, question) or _find_refusal(answer),
    )
    return Health(tuple(filter(None, faults)), language_of(answer))


def best_per_signal(faults: list[HealthFault | None]) -> tuple[HealthFault, ...]:
    """The first that is certain, or else the first guess."""
    kept: dict[str, HealthFault] = {}
    for fault in filter(None, faults):
        if fault.signal not in kept or (fault.certain and not kept[fault.signal].certain):
            kept[fault.signal] = fault
    return tuple(kept.values())


def _find_bad_finish(output: Output) -> HealthFault | None:
    finish = output.finish
    if finish == "tool_calls" and output.called_no_tool:
        return HealthFault("cut_off", True, "it finished in order to call a tool, and no call came")
    if finish in ("stop", "tool_calls", "missing") and not output.refused:
        return None
    reason = f"it finished with {quoted(output.finish_reason or '', 60)}"
    if finish in ("length", "error"):
        return HealthFault("cut_off", True, reason)
    if finish == "repetition":
        return HealthFault("looping", True, reason)
    if finish == "filtered":
        return HealthFault("filtered", True, reason)
    if output.refused:
        return HealthFault("refusal", True, "the provider marked the answer as refused")
    return HealthFault("unknown_finish", False, reason)


def _find_secret(text: str, place: str) -> HealthFault | None:
    """Known secrets were replaced by a mark when the output was stored."""
    if HIDDEN_MARK in text:
        return HealthFault("secret", True, f"{place} holds a known secret")
    if KEY_MARK in hide_keys(text):
        return HealthFault("secret", False, f"{place} holds what looks like a key")
    return None


def _find_empty(answer: str) -> HealthFault | None:
    if not _VISIBLE.search(answer):
        return HealthFault("empty", True, "the answer is empty")
    if answer.strip() in _PLACEHOLDERS:
        return HealthFault("empty", False, f"the answer is only {quoted(answer)}")
    return None


def _find_likely_thinking(answer: str) -> HealthFault | None:
    for mark in _MARKS_OF_THINKING:
        if mark in answer:
            return HealthFault("thinking", False, f"{quoted(mark)} looks like part of its thinking")
    return None


def _find_refusal(answer: str) -> HealthFault | None:
    refusal = read_refusal(answer)
    if refusal is None:
        return None
    return HealthFault("refusal", refusal.is_plain, f"it says {quoted(refusal.words)}")
