"""The `python` check: a user's function that returns True or False, or a score for its threshold.

Write `{"type": "python", "value": "my_checks:is_polite"}`, or in Python the function itself. It is called as
`check(output)` or `check(output, case)`, and returns `True` or `False`, or a pair of that and a reason. Its
code is part of the evaluator's hash.

With a `threshold`, it may return a number, a pair of a number and a reason, or
`{"score": 0.8, "reason": "..."}`. The check passes from the threshold up, and `not-python` passes below it.
The score is also gated as a metric, under the check's `name` or else the function's. List that name under
`metrics` to give it a `margin` or `gated: false`. A number without a `threshold` gives no grade.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from evalkit.grading.checks.base import CheckFunction, CheckInput, CheckOutcome
from evalkit.grading.user_function import UserFunction
from evalkit.util.encoding import replace_surrogates


def python_check(function: UserFunction, threshold: float | None) -> CheckFunction:
    def run(answer: CheckInput) -> CheckOutcome:
        result, reason = function(replace(answer.output, text=answer.text), answer.case), None
        marked_as_failing = False
        if isinstance(result, Mapping):
            reason, passed, score = result.get("reason"), result.get("pass"), result.get("score")
            marked_as_failing = passed is not None and not passed
            result = score if passed is None or (threshold is not None and score is not None) else passed
        elif isinstance(result, tuple) and len(result) == 2:
            result, reason = result

        if _is_bool(result):
            return CheckOutcome(
                bool(result), replace_surrogates(str(reason or f"the check returned {result}"))
            )
        # Truthiness would let a reason, or a score of 0.01, pass.
        if threshold is None:
            raise function.bad_result("True or False (a score needs a `threshold`)", result)
        score = function.as_score(result)
        reason = reason or f"it scored {score:g}; the threshold is {threshold:g}"
        return CheckOutcome(
            score >= threshold and not marked_as_failing, replace_surrogates(str(reason)), score
        )

    return run


def _is_bool(value: Any) -> bool:
    # By name, which covers numpy's too.
    return type(value).__name__ == "bool"
