"""Blind review: people compare the two sides' answers without knowing which is which."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from evalkit.analysis.run_data import RunData
from evalkit.api.run import Run
from evalkit.files.store import RunFolder
from evalkit.report.markup import Block, tag, with_code
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import locate, output_path
from evalkit.workflows.review import results, sheets
from evalkit.workflows.review.items import BlindItem
from evalkit.workflows.review.page import blind_page
from evalkit.workflows.review.sample import Pick, ReviewSample
from evalkit.workflows.review.voting import ReviewerAnswer, note_unblinding, record_votes

if TYPE_CHECKING:
    from evalkit.workflows.review.widget import ReviewWidget

__all__ = ["BlindReview"]

_HIDDEN = (
    "Hidden, since it would show the sides. Run this cell again when you have answered every case, "
    "or set `unblind = True` if you are not reviewing."
)

# The reviews whose sides were shown before a reviewer gave a name. It outlasts a re-run of the cell.
_SHOWN_WITHOUT_A_NAME: set[str] = set()


class BlindReview:
    """`size` is the number of cases to show. Results stay hidden until `reviewer` is done, or `unblind`."""

    def __init__(
        self, run: Run | str | Path, size: int | None = None, reviewer: str = "", unblind: bool = False
    ) -> None:
        if size is not None and size < 1:
            raise InputError(f"the number of cases to review must be 1 or more, not {size}")
        self._folder = RunFolder(run.path if isinstance(run, Run) else locate(run))
        # Opened again, since the run that was given may be a redacted view.
        self._sample = ReviewSample(RunData.open(self._folder))
        self.name = self._sample.name
        self.size, self.reviewer, self._unblind, self._sides_were_shown = size, reviewer, unblind, False

    def __repr__(self) -> str:
        return f"<BlindReview of {self._folder}>"

    def widget(self) -> "ReviewWidget":
        from evalkit.workflows.review.widget import ReviewWidget

        return ReviewWidget(
            {
                "open": lambda _: {"name": self.name, "items": self.items(), "reviewer": self.reviewer},
                "resume": self.resume,
                "vote": lambda answer: self.vote(**answer),
            }
        )

    def items(self) -> list[BlindItem]:
        """What the widget shows. It stays on this machine, so it is not redacted."""
        return self._sample.blind_items(self.size)

    def resume(self, reviewer: str) -> dict[str, dict[str, str]]:
        """Make this person the reviewer, and return their answers so far by item id."""
        self.reviewer = reviewer
        if self.name in _SHOWN_WITHOUT_A_NAME and reviewer.strip():
            # The first person to give a name is the one who has the sides on screen.
            self.note_sides_shown()
            _SHOWN_WITHOUT_A_NAME.discard(self.name)
        return self._sample.answers_of(reviewer, self._folder.votes)

    def vote(self, item: str, pick: Pick, by: str, note: str = "") -> None:
        if self.name in _SHOWN_WITHOUT_A_NAME:
            self.resume(by)
        if self._sides_were_shown:
            raise InputError("the sides have been shown here, so a vote would not be blind")
        if pick not in get_args(Pick):
            raise InputError(f"{pick!r} is not a choice; {suggest(pick, get_args(Pick))}")
        record_votes(self._folder, [ReviewerAnswer("the vote", item, by, pick, note)])

    def write_page(self, path: str | Path) -> int:
        """Returns the number of cases in it, as `write_sheet` does."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: a page's name must end in .html")
        items = self._items_to_send()
        _writable(path).write_text(blind_page(self._sample.name, items, self.reviewer), "utf-8")
        return len(items)

    def write_sheet(self, path: str | Path) -> int:
        items = self._items_to_send()
        sheets.write_sheet(_writable(path), items, self.reviewer)
        return len(items)

    def _items_to_send(self) -> list[BlindItem]:
        if items := self._sample.blind_items(self.size, redacted=True):
            return items
        if self._sample.items:
            raise InputError("redaction hides all that differs; review here, with `evalkit lab --review`")
        raise InputError("there is nothing to review: no case has two different first answers")

    @property
    def withheld(self) -> int:
        """How many of the chosen cases pages and sheets leave out, as redaction hides what differs."""
        return len(set(self._sample.chosen(self.size)) - set(self._sample.chosen(self.size, redacted=True)))

    def import_answers(self, *paths: str | Path) -> Run:
        """From sheets, and files downloaded from the page. Stores all or none, and renews the verdict."""
        answers = [answer for path in paths for answer in sheets.read_answers(locate(path), self.reviewer)]
        return Run(record_votes(self._folder, answers, from_file=True))

    def progress(self) -> Block:
        """Who has answered how many cases, which shows no side."""
        return results.progress(self._sample, self.size)

    def preference(self) -> Block:
        return self._when_done(results.preference)

    def agreement(self) -> Block:
        return self._when_done(results.agreement)

    def disagreements(self) -> Block:
        return self._when_done(results.disagreements)

    def _when_done(self, block: Callable[[results.VoteResults], Block]) -> Block:
        votes = results.VoteResults(RunData.open(self._folder))
        if not votes.by_case:
            return Block.of(tag("p", results.NO_VOTES))
        if not (self._unblind or self.resume(self.reviewer).keys() >= set(self._sample.chosen(self.size))):
            return Block.of(tag("p", with_code(_HIDDEN), css="ek-muted"))
        self.note_sides_shown()
        return block(votes)

    def note_sides_shown(self) -> None:
        """From here on this review takes no vote, and the run takes none from `reviewer`."""
        self._sides_were_shown = True
        if self.reviewer.strip():
            note_unblinding(self._folder, self.reviewer)
        else:
            _SHOWN_WITHOUT_A_NAME.add(self.name)


def _writable(path: str | Path) -> Path:
    target = output_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    return target
