"""Calls a user's check or metric: `function(output)` or `function(output, case)`."""

import copy
import inspect
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalkit.grading.errors import CannotGrade
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.systems.usercode.loading import accepts, describe_exception, load_function
from evalkit.util.errors import InputError
from evalkit.util.event_loop import run_sync
from evalkit.util.wording import shorten

# Beyond this, squaring a score for its variance would overflow.
LARGEST_SCORE = 1e100


class UserFunction:
    def __init__(self, target: Any, project: Path, role: str) -> None:
        """`target` is a function or "module:function". `role` is "check" or "metric", for messages."""
        self.function, self._role = load_function(target, project), role
        # The case is passed only where it is required, so that an optional parameter keeps its default.
        self._takes_case = not accepts(self.function, 1)
        if self._takes_case and not accepts(self.function, 2):
            raise InputError("the function must take (output) or (output, case)")

    def __call__(self, output: Output, case: Case) -> Any:
        # A copy, so that what the function changes reaches no other check.
        output = copy.deepcopy(output)
        try:
            result = self.function(output, case) if self._takes_case else self.function(output)
            return run_sync(result) if inspect.iscoroutine(result) else result
        except (Exception, SystemExit) as error:
            raise CannotGrade(f"the {self._role} raised {describe_exception(error)}") from None

    def as_score(self, result: Any) -> float:
        # float() alone would also accept the text "0.5".
        if hasattr(result, "__float__") and not isinstance(result, str):
            with suppress(TypeError, ValueError, OverflowError):
                if math.fabs(result) < LARGEST_SCORE:
                    return float(result)
        raise self.bad_result("a finite number", result)

    def bad_result(self, expected: str, result: Any) -> CannotGrade:
        return CannotGrade(f"the {self._role} must return {expected}, and gave {shorten(ascii(result), 60)}")
