"""Checks that `max_spend` can be kept, and estimates what a call will cost.

`--dry-run` takes four characters as a token and 300 tokens as an answer, or `max_tokens` if that is less. It
does not foresee reasoning, images, a conversation's later turns or an agent's steps.

The real total, judges included, is `spend` in `verdict.json`. Recorded and remembered outputs add nothing to
it.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from evalkit.records.cases import Case, message_text
from evalkit.records.usage import Usage
from evalkit.systems.base import System
from evalkit.systems.endpoint import Endpoint
from evalkit.util.encoding import to_json

# The providers' own rule of thumb for English.
CHARACTERS_A_TOKEN = 4
# Round guesses: the length of an answer or a judge's reply, and of a judge's instructions.
ANSWER_TOKENS, INSTRUCTION_TOKENS = 300, 400


def unknown_prices(systems: Mapping[str, System]) -> list[str]:
    """A side that is a function, a command or a service may report its cost. Its first reply shows that."""
    return [
        f"the {role}'s prices are not known. Set its `prices: {{input: ..., output: ...}}` for a million "
        "tokens, with zeros if it is free"
        for role, system in systems.items()
        if not system.prices and (system.spec.endpoint or role not in ("baseline", "candidate", "target"))
    ]


def cost_of_a_call(role: str, system: System, cases: Sequence[Case]) -> float | None:
    """A rough mean, from the length of what is sent. None if the system has no prices."""
    if not (system.prices and cases):
        return None
    sent = fmean(_characters_sent(system, case) for case in cases) / CHARACTERS_A_TOKEN
    limits = (system.spec.sampling.get(name) for name in ("max_tokens", "max_completion_tokens"))
    written = min([ANSWER_TOKENS, *(limit for limit in limits if isinstance(limit, int))])
    if role == "judge":
        sent += INSTRUCTION_TOKENS + ANSWER_TOKENS
    if role == "embeddings":
        sent, written = sent + ANSWER_TOKENS, 0
    return system.prices.cost(Usage(round(sent), written))


def _characters_sent(system: System, case: Case) -> int:
    given = case.input
    texts = [
        *map(message_text, given.messages),
        *(turn.user for turn in given.script),
        system.prompt_template,
    ]
    if isinstance(system, Endpoint):
        texts += [system.prompt, to_json(system.fixed.get("tools", ""))]
        texts += (system.corpus[ref] for ref in given.context_refs if system.corpus)
    if system.prompt_template or not isinstance(system, Endpoint) or system.placeholders:
        texts += map(str, given.vars.values())
    return sum(map(len, texts))
