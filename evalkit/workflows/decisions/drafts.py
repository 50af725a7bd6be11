"""Tells whether a decision that was drafted on a screen still applies when it reaches the run folder.

In `report.html` a decision is a draft, which the verdict does not count. "Download drafts" saves them as JSON
Lines for `evalkit decide DIR --from FILE`. The browser keeps drafts across reloads and tabs, and the page
warns if it cannot. A draft stays until you discard it, or a newer page of the same run shows it applied.

These drafts are skipped, with the reason, and the rest of the file is recorded:

- one that was applied before, so applying a file twice changes nothing;
- one on a case or gate that was decided after its page was made, unless it is an objection that was written
  after that decision;
- a waiver of a gate that passes, or where someone has objected to a case since;
- one that was made on outputs that have changed.

To decide a skipped draft again, use the newer page.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from evalkit.records.decisions import Decision
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError

NOTHING_SEEN = "0"


class StaleDraft(InputError):
    """The run has changed since the draft's author looked at it."""


def with_identities(drafts: Sequence[Decision]) -> list[Decision]:
    """Give each draft without an id one made from its content, so that it too is applied only once."""
    copies, identified = Counter[str](), []
    for draft in drafts:
        content = digest(draft)
        copies[content] += 1
        # Only a screen knows the outputs' hash. If it does not say what it showed, assume no decision.
        seen = draft.seen or (NOTHING_SEEN if draft.outputs else None)
        identified.append(
            replace(draft, draft_id=draft.draft_id or f"{content}-{copies[content]}", seen=seen)
        )
    return identified


class NewerDecisions:
    """The stored decisions that a draft's author cannot have seen. Their own drafts are not among them."""

    def __init__(self, journal: Sequence[Decision], own_ids: Collection[str]) -> None:
        self._journal = journal
        self._latest: dict[tuple[str | None, str | None], int] = {}
        self._latest_objection = 0
        for line, decision in enumerate(journal, start=1):
            if decision.decision != "read" and decision.draft_id not in own_ids:
                self._latest[decision.case_id, decision.gate] = line
                if decision.is_against_release:
                    self._latest_objection = line

    def refuse_conflict(self, draft: Decision) -> None:
        if draft.seen is None or draft.decision == "read":
            return
        line = self._latest.get((draft.case_id, draft.gate), 0)
        if draft.gate and draft.decision == "accepted":
            line = max(line, self._latest_objection)
        if line <= self._lines_seen(draft.seen):
            return
        newer = self._journal[line - 1]
        # An objection that was written after the waiver outranks it, whether or not its author knew of it.
        if draft.is_against_release and (draft.time or "") > (newer.time or ""):
            return
        on = f" on {newer.subject}" if newer.subject != draft.subject else ""
        raise StaleDraft(
            f"{draft.subject}: `{draft.decision}` conflicts with a newer decision: {newer.by} recorded "
            f"`{newer.decision}`{on} at {newer.time}. Read it, and decide again if you still mean to"
        )

    def _lines_seen(self, seen: str) -> int:
        """None of them, if the screen showed another copy of the folder, with other decisions."""
        count, _, time = seen.partition("@")
        lines = int(count) if count.isdecimal() else 0
        return lines if 0 < lines <= len(self._journal) and self._journal[lines - 1].time == time else 0
