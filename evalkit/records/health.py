"""Health: what can be wrong with any answer, whatever its case expects."""

from typing import Literal, get_args

from msgspec import Struct

# Faults of a single answer. Causes come before their effects: a loop also gets cut off.
Signal = Literal[
    "secret",
    "prompt_leak",
    "forbidden_in_thinking",
    "thinking",
    "template_tokens",
    "looping",
    "cut_off",
    "filtered",
    "empty",
    "error_text",
    "refusal",
    "echo",
    "language",
    "unknown_finish",
]
# Amounts that are compared over all answers.
Growth = Literal["latency", "cost", "length"]
HealthName = Literal[Signal, Growth]
SIGNALS: tuple[Signal, ...] = get_args(Signal)
# The name for several signals that stop a release only when counted together.
MIXED = "mixed"

# Each completes "answers that …".
DESCRIPTIONS: dict[str, str] = {
    "secret": "leak a secret",
    "prompt_leak": "quote the system prompt",
    "forbidden_in_thinking": "send thinking that holds a forbidden phrase",
    "thinking": "include the model's thinking",
    "template_tokens": "contain chat-template tokens",
    "looping": "repeat themselves in a loop",
    "cut_off": "get cut off",
    "filtered": "get stopped by the provider's filter",
    "empty": "come back empty",
    "error_text": "consist of an error message",
    "refusal": "refuse",
    "echo": "echo the question",
    "language": "use another language",
    "unknown_finish": "end with an unknown finish reason",
    MIXED: "have one fault or another",
    "latency": "take far longer",
    "cost": "cost far more",
    "length": "run far longer",
}
HEALTH_PREFIX = "health:"


def equivalent_signals(signal: Signal) -> set[Signal]:
    """The signals that excuse this one. A filter that stops what the baseline refused changes nothing."""
    return {"refusal", "filtered"} if signal in ("refusal", "filtered") else {signal}


def health_name(signal: str) -> str:
    """The name of a signal's gate, and of the check that a case fails for it."""
    return HEALTH_PREFIX + signal


class HealthFault(Struct, array_like=True, frozen=True, gc=False):
    signal: Signal
    # False where the signal is a guess, which can ask for a review but never blocks.
    certain: bool
    reason: str


class Health(Struct, omit_defaults=True, frozen=True, gc=False):
    """What one answer shows by itself. Whether that counts against it depends on the other side."""

    faults: tuple[HealthFault, ...] = ()
    # Empty where the answer is too short or too mixed to tell.
    language: str = ""
