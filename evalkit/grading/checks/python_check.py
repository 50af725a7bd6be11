"""The user's own check: `check(output)` or `check(output, case)`."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from evalkit.grading.checks.base import CannotCheck, CheckFunction, CheckInput, CheckOutcome
from evalkit.systems.usercode.loading import accepts, describe_exception
from evalkit.util.encoding import repair
from evalkit.util.errors import InputError
from evalkit.util.event_loop import run_sync
from evalkit.util.wording import shorten


def python_check(function: Callable[..., Any]) -> CheckFunction:
    # The case is passed only where it is required, so that an optional parameter keeps its default.
    count = 1 if accepts(function, 1) else 2
    if not accepts(function, count):
        raise InputError("value: the function must take (output) or (output, case)")

    def run(answer: CheckInput) -> CheckOutcome:
        output = copy.deepcopy(answer.output)
        output.text = answer.text
        try:
            result = function(*(output, answer.case)[:count])
            result = run_sync(result) if inspect.iscoroutine(result) else result
        except (Exception, SystemExit) as error:
            raise CannotCheck(f"the check raised {describe_exception(error)}") from None
        if isinstance(result, Mapping):
            result = result.get("pass"), result.get("reason")
        holds, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        # Truthiness would let a reason, or a score of 0.01, pass.
        if type(holds).__name__ != "bool":
            raise CannotCheck(f"the check must return True or False, and gave {shorten(ascii(holds), 60)}")
        return bool(holds), repair(str(reason or f"the check returned {holds}"))

    return run
