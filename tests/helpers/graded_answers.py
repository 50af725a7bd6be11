"""Grades many answers in one run."""

from support import case

import evalkit


def passing(rows):
    """Whether each answer meets its expectations, through a whole run."""
    cases = [case(str(n), expectations=expected) for n, (expected, _) in enumerate(rows)]
    outputs = [{"caseId": str(n), "text": text, "toolCalls": []} for n, (_, text) in enumerate(rows)]
    run = evalkit.evaluate(
        {"cases": cases, "baseline": {"recorded": outputs}, "candidate": {"recorded": outputs}}
    )
    passed = run.outputs[run.outputs["side"] == "candidate"].set_index("case_id")["passed"]
    return [bool(passed[str(n)]) for n in range(len(rows))]
