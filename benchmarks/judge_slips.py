"""What a judge that slips on 2% of requests does to the verdict on 60 high-risk cases.

Usage: python benchmarks/judge_slips.py [RELEASES]

The judge is a function that knows the right verdict. Like a model at temperature 0, it gives an identical
request the same reply, slip included. In a `reworded` release every answer is right in other words, and in a
`broken` one a single answer is wrong.
"""

import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from itertools import product
from random import Random
from typing import Any

import evalkit

CASES, SLIP_RATE = 60, 0.02
OLD, NEW, WRONG = "You have 30 days.", "You have a month.", "You have a week."
# For each grader, what a case holds and which metrics are listed.
GRADERS: dict[str, tuple[dict[str, Any], list[Any]]] = {
    "statements": ({"grading": "judge", "requiredFacts": ["The limit is 30 days."]}, []),
    "rubric": ({}, [{"name": "correct", "rubric": "The limit is 30 days.", "threshold": 4}]),
    "pairs alone": ({"requiredFacts": ["You have"]}, []),
}


def slipping_judge(seed: int) -> Callable[[Any], dict[str, Any]]:
    def judge(request: Any) -> dict[str, Any]:
        task, material = request.vars["task"], request.vars["material"]
        slips = Random(f"{seed} {json.dumps(request.messages)}").random() < SLIP_RATE
        if task == "pairwise":
            # A slip does the most harm that it can: it invents a regression, or misses one.
            sees_regression = (WRONG in (material["first"], material["second"])) != slips
            baseline = "first" if material["first"] == OLD else "second"
            winner = baseline if sees_regression else "tie"
            lists: dict[str, list[int]] = {"violated_by_first": [], "violated_by_second": []}
            return {"reason": "", "winner": winner, "serious": sees_regression, **lists}
        is_right = (material["answer"] != WRONG) != slips
        if task == "rubric":
            return {"reason": "", "score": 5 if is_right else 1}
        return {"verdicts": [{"reason": "", "holds": is_right}]}

    return judge


def release(grader: str, is_live: bool, is_broken: bool, seed: int) -> Any:
    fields, metrics = GRADERS[grader]
    ids = [str(number) for number in range(CASES)]

    def side(answers: dict[str, str]) -> Any:
        if is_live:
            return lambda request: answers[request.id]
        return {"recorded": [{"caseId": case_id, "text": text} for case_id, text in answers.items()]}

    cases = [
        {
            "id": case_id,
            "risk": "high",
            "messages": [{"role": "user", "content": f"Order {case_id}?"}],
            **fields,
        }
        for case_id in ids
    ]
    parameters = {
        "cases": cases,
        "baseline": side(dict.fromkeys(ids, OLD)),
        "candidate": side(dict.fromkeys(ids, NEW) | ({"7": WRONG} if is_broken else {})),
        "judge": slipping_judge(seed),
        "metrics": metrics,
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return evalkit.evaluate(parameters).verdict


def main(releases: int) -> None:
    print("| Graded by | Sides | Reworded | Broken | Judge calls, reworded | Judge calls, broken |")
    print("|---|---|---|---|---|---|")
    for grader, is_live in product(GRADERS, (True, False)):
        outcomes, calls = [], []
        for is_broken in (False, True):
            # Live and recorded releases get different slips.
            seeds = range(releases, 2 * releases) if is_live else range(releases)
            verdicts = [release(grader, is_live, is_broken, seed) for seed in seeds]
            statuses = Counter(verdict.status for verdict in verdicts)
            outcomes.append(", ".join(f"{count} {status}" for status, count in statuses.most_common()))
            calls.append(f"{sum(verdict.calls['judge'] for verdict in verdicts) / releases:.0f}")
        print(f"| {' | '.join([grader, 'live' if is_live else 'recorded', *outcomes, *calls])} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
