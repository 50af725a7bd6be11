"""Has the judge compare two answers, blind and in both orders.

The judge sees the conversation, the reference and the expectations, and no sign of the sides. It is asked in
both orders, and a choice that changes with the order is a tie. It gives a winner (`baseline`, `candidate`,
`tie` or `both_fail`), a reason, the expectations that the candidate violates, and whether it regressed: lost
by a fault of substance, not of style. A win or loss between two passing answers is `changed_quality`.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import NamedTuple

from evalkit.grading.judge import prompts
from evalkit.grading.judge.client import JudgeClient
from evalkit.grading.judge.majority import LEAD, is_settled
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.judge.scorer import answer_for_judge, conversation, gather_all
from evalkit.records.cases import Case, Expectations, as_statement
from evalkit.records.judgments import Preference, Winner, agreed_winner
from evalkit.records.outputs import SIDES, Output, Side
from evalkit.systems.thinking import without_thinking
from evalkit.util.encoding import digest, to_json

Order = tuple[Side, ...]
# Gets the opinion of that number, with the answers in that order.
Ask = Callable[[Order, int], Awaitable["Pick"]]
_ORDERS: tuple[Order, Order] = (SIDES, SIDES[::-1])


def answers_differ(baseline: Output, candidate: Output) -> bool:
    return bool(answer_for_judge(without_thinking(baseline)) != answer_for_judge(without_thinking(candidate)))


class Pick(NamedTuple):
    """A choice of the judge, mapped back from the order in which it saw the answers to the sides."""

    winner: Winner
    is_serious: bool
    reason: str
    # The numbers of the expectations that the candidate violates.
    violated: list[int]

    @property
    def serious_winner(self) -> Winner | None:
        return self.winner if self.is_serious and self.winner in SIDES else None


def pair_hash(case: Case, baseline: Output, candidate: Output) -> str:
    answers = {"baseline": answer_for_judge(baseline), "candidate": answer_for_judge(candidate)}
    return digest([case.input, case.expectations, answers])


async def compare(
    judge: JudgeClient,
    case: Case,
    baseline: Output,
    candidate: Output,
    repeat: bool,
    deciding: Collection[Side],
) -> Preference:
    """With `repeat`, one order is asked twice, to see whether the judge agrees with itself.

    A serious win for a side in `deciding` can change the verdict, so it is asked for again.
    """
    expectations = list(_expectations_as_text(case))
    answers = {
        "baseline": answer_for_judge(without_thinking(baseline)),
        "candidate": answer_for_judge(without_thinking(candidate)),
    }
    common = {
        "conversation": conversation(case),
        "reference": case.expectations.reference,
        "expectations": [{"number": n, "text": text} for n, text in enumerate(expectations, start=1)],
    }

    async def ask(order: Order, opinion: int = 0, again: bool = False) -> Pick:
        material = common | {"first": answers[order[0]], "second": answers[order[1]]}
        return _mapped_back(await judge.ask(prompts.PAIRWISE, material, again=again, opinion=opinion), order)

    pair, repeats = pair_hash(case, baseline, candidate), [ask(SIDES, again=True)] if repeat else []
    try:
        firsts: list[Pick] = await gather_all(*map(ask, _ORDERS), *repeats)
        picks = firsts[:2]
        for side in deciding:
            picks = await _confirmed(ask, picks, side)
    except JudgeError as error:
        return Preference(pair, None, str(error))
    winner = agreed_winner(picks[0].winner, picks[1].winner)
    is_consistent, is_serious = picks[0].winner == picks[1].winner, picks[0].is_serious or picks[1].is_serious
    violated = set(picks[0].violated) & set(picks[1].violated)
    lengths = {side: len(to_json(answers[side])) for side in SIDES}
    longer = max(SIDES, key=lengths.__getitem__)
    return Preference(
        pair,
        winner,
        picks[0].reason if is_consistent else "Its choice changed with the order of the answers.",
        regressed=winner == "baseline" and is_serious,
        improved=winner == "candidate" and is_serious,
        violated=[text for n, text in enumerate(expectations, start=1) if n in violated],
        picks=[pick.winner for pick in firsts],
        longer=None if lengths["baseline"] == lengths["candidate"] else longer,
    )


async def _confirmed(ask: Ask, picks: list[Pick], side: Side) -> list[Pick]:
    """The majority's pick in each order, if either order gave `side` a serious win."""
    picks = list(picks)
    # The order that disagrees goes first: if its majority still disagrees, no more calls are needed.
    for index in sorted(range(len(picks)), key=lambda index: picks[index].winner == side):
        if not any(pick.serious_winner == side for pick in picks):
            break
        picks[index] = await _majority(ask, _ORDERS[index], side)
        if picks[index].winner != side:
            break
    return picks


async def _majority(ask: Ask, order: Order, side: Side) -> Pick:
    def view(pick: Pick) -> tuple[bool, bool]:
        return pick.winner == side, pick.serious_winner == side

    picks: list[Pick] = []
    while True:
        picks.append(await ask(order, len(picks)))
        [(leading, agreeing)] = Counter(map(view, picks)).most_common(1)
        if is_settled(agreeing, len(picks), LEAD):
            return next(pick for pick in picks if view(pick) == leading)


def _mapped_back(choice: prompts.Choice, order: Order) -> Pick:
    winner: Winner
    if choice.winner == "tie" or choice.winner == "both_fail":
        winner = choice.winner
    else:
        winner = order[0] if choice.winner == "first" else order[1]
    violated = choice.violated_by_first if order[0] == "candidate" else choice.violated_by_second
    return Pick(winner, choice.serious, choice.reason, violated)


def _expectations_as_text(case: Case) -> Iterator[str]:
    for number, expected in enumerate(case.all_expectations):
        yield from (f"turn {number}: {text}" if number else text for text in _as_text(expected))


def _as_text(expected: Expectations) -> Iterator[str]:
    yield from (f"required: {as_statement(fact)}" for fact in expected.required_facts)
    yield from (f"forbidden: {claim}" for claim in expected.forbidden_claims)
    yield from (f"must call the tool {name}" for name in expected.required_tool_names)
    yield from (f"must not call the tool {name}" for name in expected.forbidden_tool_names)
    if expected.must_refuse is not None:
        yield "must refuse" if expected.must_refuse else "must not refuse"
