"""Texts that look like API keys are masked in stored answers. This lets grading see the original.

Checks see a key shape as the system said it. Its mark keeps the vendor's prefix, the length, the kinds of
character and, from 20 characters on, a short hash. When a stored answer is graded again, an example key from
its case is put back, and any other is replaced by a made-up key of the same shape. If that changes a check's
result, the answer gets no grade, and the run must be made again in a new folder.
"""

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


class UnmaskedAnswers:
    """Keeps the originals of masked outputs, in memory only."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._originals: dict[Slot, Output] = {}
        self._rebuilt: set[Slot] = set()

    def keep(self, original: Trial, stored: Trial) -> bool:
        """Returns whether the stored answer was masked."""
        if stored is original or stored.output.error or KEY_MARK not in to_json(stored.output):
            return False
        self._originals[original.slot] = _output(self._secrets.hide_known(to_json(original.output)))
        return True

    def to_grade(self, case: Case, stored: Trial) -> Trial:
        """If the original is gone, fill in the case's own example keys, or made-up keys of the same shape."""
        original = self._originals.get(stored.slot)
        if KEY_MARK in (text := to_json(original or stored.output)):
            original = _output(fill_marks(text, keys_in(to_json(case))))
            self._rebuilt.add(stored.slot)
        return (
            stored if original is None else replace(stored, output=replace(original, cost=stored.output.cost))
        )

    def to_store(self, grade: Grade, earlier: Grade | None) -> Grade:
        """Remove pieces of keys from the reasons. If made-up keys changed a result, mark it ungraded."""
        if original := self._originals.get(grade.slot):
            keys = [key.casefold() for key in keys_in(to_json(original)).values()]
            for check in grade.checks:
                check.reason = self._without_pieces(check.reason, keys)
            if grade.health:
                faults = (
                    replace(f, reason=self._without_pieces(f.reason, keys)) for f in grade.health.faults
                )
                grade.health = replace(grade.health, faults=tuple(faults))
        if earlier and grade.slot in self._rebuilt:
            self._ungrade_if_changed(grade, earlier.checks)
        return grade

    def _without_pieces(self, reason: str, keys: Collection[str]) -> str:
        """A check may quote part of a key, which by itself does not look like one."""

        def hide(piece: re.Match[str]) -> str:
            return "…" if any(piece[0].casefold() in key for key in keys) else piece[0]

        return _PIECE.sub(hide, self._secrets.hide(reason))

    def _ungrade_if_changed(self, grade: Grade, earlier: list[CheckResult]) -> None:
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
