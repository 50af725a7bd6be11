"""Turns reviewers' answers into votes, and stores them.

The notebook hides the results until the reviewer has answered every case. Once a person has seen them, the
run takes no new or changed vote from that person.

The run folder's `unblindings.jsonl` keeps who has seen the results, in the notebook or with
`evalkit review DIR --by NAME`. If a notebook shows them before it has a name, it records the next name that
is given there. Import a reviewer's file before they look at the results. The run folder and its report show
the sides to anyone and record no name, so reviewers should not read them first. Names are not authenticated.

Each vote is stored as it is cast, and renews the verdict. That removes `report.html`, which
`evalkit report DIR` writes again. Several people can review one run at once, each in their own copy of the
notebook, and resume under the same name.
"""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.votes import Unblinding, Vote, normalize_reviewer
from evalkit.util.clock import now
from evalkit.util.encoding import replace_surrogates
from evalkit.util.errors import InputError, Problems
from evalkit.util.names import normalize_name
from evalkit.util.wording import counted, quoted
from evalkit.workflows.decisions.record import Additions, renew
from evalkit.workflows.review.sample import Pick, ReviewSample
from evalkit.workflows.runs.linked_stages import SECONDS_TO_WAIT_FOR_OTHERS


class ReviewerAnswer(NamedTuple):
    # Its file and row, for error messages.
    place: str
    item_id: str
    by: str
    pick: Pick
    note: str


def record_votes(folder: RunFolder, answers: Sequence[ReviewerAnswer], from_file: bool = False) -> RunData:
    """Stores all of the answers or none, and renews the verdict."""
    return renew(folder, lambda run: Additions(votes=_new_votes(run, answers, from_file)))


def note_unblinding(folder: RunFolder, name: str) -> None:
    """Keeps in the run folder that this person has seen the sides, which ends their voting."""
    if all(
        normalize_reviewer(unblinding.by) != normalize_reviewer(name) for unblinding in folder.unblindings
    ):
        with folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS):
            folder.unblindings.extend([Unblinding(normalize_name(replace_surrogates(name)), now())])


def _new_votes(run: RunData, answers: Sequence[ReviewerAnswer], from_file: bool) -> list[Vote]:
    items, problems, time = ReviewSample(run).items, Problems(), now()
    if unknown := [answer for answer in answers if answer.item_id not in items]:
        raise InputError(
            f"{unknown[0].place}: this run has no item {quoted(unknown[0].item_id)}"
            f" ({counted(len(unknown), 'unknown item')} in all). It was made from another run or other"
            " outputs, or its id was edited; name the run that it came from"
        )
    stored = {(vote.pair, normalize_reviewer(vote.by)): (vote.winner, vote.note) for vote in run.folder.votes}
    ever_cast = {
        ((vote.pair, normalize_reviewer(vote.by)), (vote.winner, vote.note)) for vote in run.folder.votes
    }
    unblinded = {normalize_reviewer(unblinding.by): unblinding.time for unblinding in run.folder.unblindings}
    seen: dict[tuple[str, str], ReviewerAnswer] = {}
    votes = []
    for answer in answers:
        item, name = items[answer.item_id], normalize_name(replace_surrogates(answer.by))
        winner, note = item.winners[answer.pick], replace_surrogates(answer.note).strip()
        key, choice = (item.pair, normalize_reviewer(name)), (winner, note)
        if not name:
            problems.append(f"{answer.place}: needs the reviewer's name")
        elif (other := seen.setdefault(key, answer)).pick != answer.pick:
            problems.append(
                f"{answer.place}: {name} chose otherwise at {other.place}; import only the right answer"
            )
        elif stored.get(key) == choice:
            continue
        elif normalize_reviewer(name) in unblinded:
            # Without the row's place, so that a file gives one problem for each such person.
            problems.append(
                f"the sides were shown to {name} at {unblinded[normalize_reviewer(name)]}, so a new or "
                "changed vote of theirs would not be blind. Leave their answers out"
            )
        elif from_file and (key, choice) in ever_cast:
            problems.append(
                f"{answer.place}: {name} has changed this vote since, so the file seems to be an older one. "
                "Import their latest, or add a note to this answer if it is to count again"
            )
        else:
            stored[key] = choice
            votes.append(Vote(item.case_id, name, winner, item.pair, time, note))
    problems.raise_if_any()
    return votes
