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
    """A review in which people compare the two sides' answers without knowing which is which.

    Args:
        run: A run, or its folder.
        size: How many cases to show; by default 30, or what the gate needs if that is more.
        reviewer: The name of the person who reviews here.
        unblind: Show the results at once, and not only when `reviewer` is done.

    Example:
        >>> evalkit.review.BlindReview(run, reviewer="QA")
        <BlindReview of outputs/example>
    """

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
        """Review in a notebook.

        Returns:
            A widget that shows one case at a time, and stores each vote.

        Example:
            >>> review.widget()
            <Blind review>
        """
        from evalkit.workflows.review.widget import ReviewWidget

        return ReviewWidget(
            {
                "open": lambda _: {"name": self.name, "items": self.items(), "reviewer": self.reviewer},
                "resume": self.resume,
                "vote": lambda answer: self.vote(**answer),
            }
        )

    def items(self) -> list[BlindItem]:
        """List what the widget shows. It stays on this machine, so it is not redacted.

        Returns:
            Each case with its `id` in this review, and its two answers in a hidden order.

        Example:
            >>> len(review.items())
            1
        """
        return self._sample.blind_items(self.size)

    def resume(self, reviewer: str) -> dict[str, dict[str, str]]:
        """Make a person the reviewer.

        Args:
            reviewer: Their name.

        Returns:
            Their answers so far, by item id.

        Example:
            >>> review.resume("QA")
            {}
        """
        self.reviewer = reviewer
        if self.name in _SHOWN_WITHOUT_A_NAME and reviewer.strip():
            # The first person to give a name is the one who has the sides on screen.
            self.note_sides_shown()
            _SHOWN_WITHOUT_A_NAME.discard(self.name)
        return self._sample.answers_of(reviewer, self._folder.votes)

    def vote(self, item: str, pick: Pick, by: str, note: str = "") -> None:
        """Store one vote, and update the verdict.

        Args:
            item: The `id` of one of `items()`.
            pick: "A", "B" or "tie".
            by: Who votes.
            note: Why.

        Example:
            >>> review.vote(review.items()[0].id, "A", by="QA")
        """
        if self.name in _SHOWN_WITHOUT_A_NAME:
            self.resume(by)
        if self._sides_were_shown:
            raise InputError("the sides have been shown here, so a vote would not be blind")
        if pick not in get_args(Pick):
            raise InputError(f"{pick!r} is not a choice; {suggest(pick, get_args(Pick))}")
        record_votes(self._folder, [ReviewerAnswer("the vote", item, by, pick, note)])

    def write_page(self, path: str | Path) -> int:
        """Write a redacted page to send to reviewers. It needs only a browser.

        Args:
            path: An .html file.

        Returns:
            The number of cases in it.

        Example:
            >>> review.write_page("review.html")
            1
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: a page's name must end in .html")
        items = self._items_to_send()
        _writable(path).write_text(blind_page(self._sample.name, items, self.reviewer), "utf-8")
        return len(items)

    def write_sheet(self, path: str | Path) -> int:
        """Write a redacted spreadsheet to send to reviewers.

        Args:
            path: An .xlsx or .csv file.

        Returns:
            The number of cases in it.

        Example:
            >>> review.write_sheet("review.csv")
            1
        """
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
        """How many of the chosen cases pages and sheets leave out, because redaction hides what differs.

        Example:
            >>> review.withheld
            0
        """
        return len(set(self._sample.chosen(self.size)) - set(self._sample.chosen(self.size, redacted=True)))

    def import_answers(self, *paths: str | Path) -> Run:
        """Store the answers that reviewers sent back, all or none.

        Args:
            paths: Filled-in sheets, and files downloaded from the page.

        Returns:
            The run, with its updated verdict.

        Example:
            >>> import pandas
            >>> count = review.write_sheet("review.csv")
            >>> sheet = pandas.read_csv("review.csv")
            >>> sheet[sheet.filter(like="Better answer").columns[0]] = "A"
            >>> sheet.to_csv("answers.csv", index=False)
            >>> len(review.import_answers("answers.csv").votes)
            1
        """
        answers = [answer for path in paths for answer in sheets.read_answers(locate(path), self.reviewer)]
        return Run(record_votes(self._folder, answers, from_file=True))

    def progress(self) -> Block:
        """Say who has answered how many cases. This shows no side.

        Returns:
            A block to display or print.

        Example:
            >>> print(review.progress())
            The answers differ in 1 of the 4 cases...
        """
        return results.progress(self._sample, self.size)

    def preference(self) -> Block:
        """Say which side people prefer. Once it has, this review takes no more votes.

        Returns:
            A block to display or print. It is hidden until the reviewer is done.

        Example:
            >>> print(review.preference())
            No...
        """
        return self._when_done(results.preference)

    def agreement(self) -> Block:
        """Say how well people agree with each other and with the judge.

        Returns:
            A block, hidden as `preference` is.

        Example:
            >>> print(review.agreement())
            No...
        """
        return self._when_done(results.agreement)

    def disagreements(self) -> Block:
        """List the cases on which they disagree.

        Returns:
            A block, hidden as `preference` is.

        Example:
            >>> print(review.disagreements())
            No...
        """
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
        """Record that the reviewer has seen the sides. Neither this review nor that person can vote again.

        Example:
            >>> review.note_sides_shown()
        """
        self._sides_were_shown = True
        if self.reviewer.strip():
            note_unblinding(self._folder, self.reviewer)
        else:
            _SHOWN_WITHOUT_A_NAME.add(self.name)


def _writable(path: str | Path) -> Path:
    target = output_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    return target
