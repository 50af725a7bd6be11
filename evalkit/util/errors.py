"""The error that users see in place of a traceback, and helpers for wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from evalkit.util.wording import listing

MOST_PROBLEMS_SHOWN = 100


class InputError(Exception):
    """Input that the user has to fix.

    Attributes:
        problems: Each says where it is and what to do.

    Example:
        >>> try:
        ...     evalkit.evaluate(cases=cases, baseline=old)
        ... except evalkit.InputError as error:
        ...     print(*error.problems)
        parameters: candidate: is missing
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(dict.fromkeys(problems))

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        lines = [f"  {problem}" for problem in self.problems[:MOST_PROBLEMS_SHOWN]]
        if left_out := len(self.problems) - len(lines):
            lines.append(f"  ... and {left_out:,} more")
        return "\n".join([f"{len(self.problems):,} problems:", *lines])

    def _render_traceback_(self) -> list[str]:
        """What IPython prints in place of the traceback."""
        return str(self).splitlines()


class Problems(list[str]):
    """Collects problems, so that the user learns of all of them at once."""

    @contextmanager
    def collecting(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(f"{where}: {problem}" if where else problem for problem in error.problems)

    def raise_if_any(self) -> None:
        if self:
            raise InputError(*self)


def suggest(name: str, valid: Iterable[str]) -> str:
    """Point to the nearest valid name, or list them when none is near."""
    names = sorted(valid)
    if near := get_close_matches(name, names, n=1):
        return f"did you mean {near[0]!r}?"
    return f"choose from {listing(names, most=40)}"
