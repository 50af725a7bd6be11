"""Key-shaped texts are hidden in what is stored, and yet an answer is graded on what the system said."""

import re
from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.trials import CheckResult, Grade, Slot, Trial
from evalkit.util.encoding import to_json
from evalkit.util.secrets import Secrets
from evalkit.util.secrets.marks import KEY_MARK, fill_marks, keys_in

# A shorter piece of a key gives little away, and may be an ordinary word.
_PIECE = re.compile(r"[A-Za-z\d]{6,}")
_CANNOT_REPEAT = (
    "its result depends on a key-shaped text in the answer, which was not stored; run again in a new folder"
)


class AnswersAsSaid:
    """Holds, in memory alone, the outputs that were stored without their key-shaped texts."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._said: dict[Slot, Output] = {}
        self._rebuilt: set[Slot] = set()

    def keep(self, said: Trial, stored: Trial) -> bool:
        """Returns whether a key-shaped text is missing from the stored answer."""
        if stored is said or stored.output.error or KEY_MARK not in to_json(stored.output):
            return False
        self._said[said.slot] = _output(self._secrets.hide_known(to_json(said.output)))
        return True

    def to_grade(self, case: Case, stored: Trial) -> Trial:
        """An earlier command's answer gets the case's own example keys back, or keys of the same shape."""
        said = self._said.get(stored.slot) if self._said else None
        if KEY_MARK in (text := to_json(said or stored.output)):
            said = _output(fill_marks(text, keys_in(to_json(case))))
            self._rebuilt.add(stored.slot)
        return stored if said is None else replace(stored, output=replace(said, cost=stored.output.cost))

    def to_store(self, grade: Grade, earlier: Grade | None) -> Grade:
        """The grade with no piece of a key in its reasons, and none at all if made-up keys changed it."""
        if said := self._said.get(grade.slot):
            keys = [key.casefold() for key in keys_in(to_json(said)).values()]
            for check in grade.checks:
                check.reason = self._without_pieces(check.reason, keys)
            if grade.health:
                faults = (
                    replace(f, reason=self._without_pieces(f.reason, keys)) for f in grade.health.faults
                )
                grade.health = replace(grade.health, faults=tuple(faults))
        if earlier and grade.slot in self._rebuilt:
            self._compare(grade, earlier.checks)
        return grade

    def _without_pieces(self, reason: str, keys: Collection[str]) -> str:
        """A check may quote part of a key, which by itself does not look like one."""

        def hide(piece: re.Match[str]) -> str:
            return "…" if any(piece[0].casefold() in key for key in keys) else piece[0]

        return _PIECE.sub(hide, self._secrets.hide(reason))

    def _compare(self, grade: Grade, earlier: list[CheckResult]) -> None:
        results: dict[str, set[bool | None]] = {}
        for check in earlier:
            if check.passed is not None or check.reason == _CANNOT_REPEAT:
                results.setdefault(check.name, set()).add(check.passed)
        for check in grade.checks:
            if check.passed not in results.get(self._secrets.hide(check.name), {check.passed}):
                check.passed, check.reason = None, _CANNOT_REPEAT
                grade.outcome, grade.score = "ungraded", None


def _output(text: str) -> Output:
    return msgspec.json.decode(text, type=Output)
