"""Runs every health signal on one answer."""

import re

from evalkit.records.cases import CaseInput, last_question, message_text
from evalkit.records.encoding import to_json
from evalkit.records.health import Health, HealthFault
from evalkit.records.outputs import Output
from evalkit.records.thinking import split_thinking
from evalkit.scoring.health.cut_off import find_cut_off
from evalkit.scoring.health.echo import find_echo
from evalkit.scoring.health.error_text import find_error_text
from evalkit.scoring.health.language import language_of
from evalkit.scoring.health.looping import find_loop, find_looping_calls
from evalkit.scoring.health.prompt_leak import SystemPrompts
from evalkit.scoring.health.template_tokens import find_template_token
from evalkit.scoring.refusal import find_refusal, is_plain_refusal
from evalkit.secrets import HIDDEN_MARK
from evalkit.secrets.marks import KEY_MARK, hide_keys
from evalkit.wording import quoted

_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff\0]")
_PLACEHOLDERS = frozenset((".", "..", "...", "…", "-", "{}", "[]", '""', "Empty Response"))
# Some prompts ask for these, so they are graded with the rest of the answer.
_LIKE_THINKING = re.compile(r"<(?:reasoning|scratchpad|analysis|reflection)>|assistantfinal|\nAction Input:")


def check_health(output: Output, asked: CaseInput, prompts: SystemPrompts) -> Health:
    """The faults that `output` shows. An output whose text was not recorded has only its finish reason."""
    thinking, answer = split_thinking(output)
    looping_calls = None if output.finish == "repetition" else find_looping_calls(output.tool_calls)
    faults = [_find_bad_finish(output), _find_secret(output, thinking or ""), looping_calls]
    if thinking and not thinking.isspace():
        faults.append(HealthFault("thinking", True, "the answer's text includes the model's thinking"))
    elif answer and (found := _LIKE_THINKING.search(answer)):
        faults.append(HealthFault("thinking", False, f"{quoted(found[0])} looks like part of its thinking"))
    if answer is None:
        return Health(tuple(filter(None, faults)))
    if not _VISIBLE.search(answer):
        # A filter or a token limit explains an empty answer, and is named already.
        if not output.tool_calls and not output.refused and output.finish not in ("length", "filtered"):
            faults.append(HealthFault("empty", True, "the answer is empty"))
        return Health(tuple(filter(None, faults)))

    if not output.tool_calls and answer.strip() in _PLACEHOLDERS:
        faults.append(HealthFault("empty", False, f"the answer is only {quoted(answer)}"))
    question = last_question(asked.messages)
    own_prompts = [message_text(m) for m in asked.messages if m["role"] in ("system", "developer")]
    faults += [
        prompts.find_leak(answer, own_prompts),
        find_template_token(answer, question),
        find_echo(answer, question),
        find_error_text(answer, question) or _find_refusal(output, answer),
    ]
    if output.finish != "repetition" and not looping_calls:
        faults.append(find_loop(answer))
    if output.finish == "missing" and not output.tool_calls:
        faults.append(find_cut_off(answer))
    return Health(tuple(filter(None, faults)), language_of(answer))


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


def _find_secret(output: Output, thinking: str) -> HealthFault | None:
    """Known secrets were replaced by a mark when the output was stored."""
    if HIDDEN_MARK in (output.text or "") or HIDDEN_MARK in thinking:
        return HealthFault("secret", True, "the answer holds a known secret")
    if any(HIDDEN_MARK in to_json(call.input) for call in output.tool_calls):
        return HealthFault("secret", True, "a tool call's arguments hold a known secret")
    said = to_json([output.text, thinking, [call.input for call in output.tool_calls]])
    if KEY_MARK in hide_keys(said):
        return HealthFault("secret", False, "the answer holds what looks like a key")
    return None


def _find_refusal(output: Output, answer: str) -> HealthFault | None:
    if output.refused or output.finish == "filtered":
        return None
    words = find_refusal(answer)
    if words is None:
        return None
    return HealthFault("refusal", is_plain_refusal(answer), f"it says {quoted(words)}")
