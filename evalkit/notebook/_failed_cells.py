"""When the cell that opens a run fails, the rest of the notebook must not go on showing the last one."""

import re
from collections.abc import Collection
from typing import Any


class _Opening:
    """Watches the cell that reads some parameters, and the cell that sets them."""

    def __init__(self, shell: Any, parameters: Collection[str]) -> None:
        self._variables, self._parameters = shell.user_ns, set(parameters)
        # The variables as the cell found them, while it is running.
        self._before: dict[str, Any] | None = None
        # What the cell set when it last succeeded.
        self._opened: dict[str, Any] = {}
        shell.events.register("post_run_cell", self._after_cell)

    def begin(self) -> None:
        self._before = dict(self._variables)

    def _after_cell(self, result: Any) -> None:
        before, self._before = self._before, None
        has_failed = not (result and result.success)
        has_bad_parameters = has_failed and result and self._sets_parameters(result.info.raw_cell)
        if self._opened and (before is not None or has_bad_parameters):
            self._close_last(forget=has_failed)
        if before is not None and not has_failed:
            self._opened = {
                name: value
                for name, value in self._variables.items()
                if value is not before.get(name) and not name.startswith("_")
            }

    def _sets_parameters(self, code: str) -> bool:
        assigned = self._parameters.intersection(re.findall(r"^(\w+)\s*=", code, re.MULTILINE))
        return 2 * len(assigned) > len(self._parameters)

    def _close_last(self, forget: bool) -> None:
        from ipywidgets import Widget

        for name, value in self._opened.items():
            is_current = self._variables.get(name) is value
            if forget and is_current:
                del self._variables[name]
            # Closing a stepper takes it off the screen, with every output that follows it.
            if isinstance(value, Widget) and (forget or not is_current):
                value.close()
        self._opened = {}


_OPENINGS: dict[tuple[str, ...], _Opening] = {}


def forget_last_run_on_failure(shell: Any, parameters: tuple[str, ...]) -> None:
    """If the running cell fails, or later the cell with these parameters does, undo what it last opened."""
    if parameters not in _OPENINGS:
        _OPENINGS[parameters] = _Opening(shell, parameters)
    _OPENINGS[parameters].begin()
