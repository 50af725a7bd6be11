"""The `python` check: a user's function that returns True or False, or a score for its threshold."""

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
