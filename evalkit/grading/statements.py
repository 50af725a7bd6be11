"""The phrases that a case requires or forbids, each with the answers that it applies to."""

from collections.abc import Mapping
from typing import NamedTuple

from evalkit.records.cases import Case, Fact, as_statement

LAST, EVERY = slice(-1, None), slice(None)


class Statement(NamedTuple):
    fact: Fact
    is_required: bool
    # It holds if it does in any of these answers.
    turns: slice
    # From 0, if a turn of the script has it, and not the case as a whole.
    own_turn: int | None = None

    @property
    def text(self) -> str:
        return as_statement(self.fact)


def statements_of(case: Case) -> list[Statement]:
    """The required ones come first. A judge's verdicts are stored in this order."""
    # A simulated user may go on talking after it has its answer.
    facts_in = EVERY if case.input.simulated_user else LAST
    required = [Statement(fact, True, facts_in) for fact in case.expectations.required_facts]
    forbidden = [Statement(claim, False, EVERY) for claim in case.expectations.forbidden_claims]
    for number, turn in enumerate(case.input.script):
        own = slice(number, number + 1)
        required += (Statement(fact, True, own, number) for fact in turn.required_facts)
        forbidden += (Statement(claim, False, own, number) for claim in turn.forbidden_claims)
    return required + forbidden


def in_any_turn(verdicts: Mapping[int, tuple[bool, str]]) -> tuple[bool, str]:
    """Whether a statement holds in any of the turns, and why. `verdicts` are by turn, from 0."""
    for number, (holds, reason) in verdicts.items():
        if holds:
            return True, f"in turn {number + 1}, {reason}" if reason and len(verdicts) > 1 else reason
    return verdicts[max(verdicts)]
