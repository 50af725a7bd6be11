"""Has the judge compare two answers, blind and in both orders."""

from collections.abc import Iterator

from evalkit.judging import tasks
from evalkit.judging.asker import Asker
from evalkit.judging.examiner import conversation, reply_shown, together
from evalkit.judging.replies import Unusable
from evalkit.records.cases import Case
from evalkit.records.encoding import digest, to_json
from evalkit.records.judgments import Preference, Winner, agreed_winner
from evalkit.records.outputs import SIDES, Output, Side


def answers_differ(baseline: Output, candidate: Output) -> bool:
    return bool(reply_shown(baseline) != reply_shown(candidate))


async def compare(judge: Asker, case: Case, baseline: Output, candidate: Output, repeat: bool) -> Preference:
    """With `repeat`, one order is asked twice, to see whether the judge agrees with itself."""
    expectations = list(_in_words(case))
    shown = {"baseline": reply_shown(baseline), "candidate": reply_shown(candidate)}
    common = {
        "conversation": conversation(case),
        "reference": case.expectations.reference,
        "expectations": [{"number": n, "text": text} for n, text in enumerate(expectations, start=1)],
    }
    pair, orders = digest([case.input, case.expectations, shown]), [SIDES, SIDES[::-1], *[SIDES] * repeat]
    try:
        choices: list[tasks.Choice] = await together(
            *(
                judge.ask(
                    tasks.PAIRWISE, common | {"first": shown[first], "second": shown[second]}, again=n > 1
                )
                for n, (first, second) in enumerate(orders)
            )
        )
    except Unusable as error:
        return Preference(pair, None, str(error))
    picks = [_mapped_back(choice, order) for choice, order in zip(choices, orders, strict=True)]
    winner = agreed_winner(picks[0], picks[1])
    violated = set(choices[0].violated_by_second) & set(choices[1].violated_by_first)
    lengths = [len(to_json(shown[side])) for side in SIDES]
    return Preference(
        pair,
        winner,
        choices[0].reason if picks[0] == picks[1] else "Its choice changed with the order of the answers.",
        regressed=winner == "baseline" and (choices[0].serious or choices[1].serious),
        violated=[text for n, text in enumerate(expectations, start=1) if n in violated],
        picks=picks,
        longer=None if lengths[0] == lengths[1] else SIDES[lengths[1] > lengths[0]],
    )


def _mapped_back(choice: tasks.Choice, order: tuple[Side, ...]) -> Winner:
    if choice.winner == "tie" or choice.winner == "both_fail":
        return choice.winner
    return order[choice.winner == "second"]


def _in_words(case: Case) -> Iterator[str]:
    expected = case.expectations
    yield from (f"required: {fact}" for fact in expected.required_statements)
    yield from (f"forbidden: {claim}" for claim in expected.forbidden_claims)
    yield from (f"must call the tool {name}" for name in expected.required_tool_names)
    yield from (f"must not call the tool {name}" for name in expected.forbidden_tool_names)
    if expected.must_refuse is not None:
        yield "must refuse" if expected.must_refuse else "must not refuse"
