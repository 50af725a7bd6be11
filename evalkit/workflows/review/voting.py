"""Turns reviewers' answers into votes, and stores them."""

from collections.abc import Sequence
from typing import NamedTuple

from evalkit.analysis.stored_run import StoredRun
from evalkit.files.store import RunFolder
from evalkit.records.votes import Unblinding, Vote, person
from evalkit.util.encoding import as_name, repair
from evalkit.util.errors import InputError, Problems
from evalkit.util.wording import counted, quoted
from evalkit.verdict.reach_verdict import now
from evalkit.workflows.decisions.record import SECONDS_TO_WAIT_FOR_OTHERS, Additions, renew
from evalkit.workflows.review.sample import Pick, ReviewSample


class Answer(NamedTuple):
    # Where it stands, for a message.
    place: str
    item_id: str
    by: str
    pick: Pick
    note: str


def record(folder: RunFolder, answers: Sequence[Answer], from_file: bool = False) -> StoredRun:
    """Stores all of the answers or none, and renews the verdict."""
    return renew(folder, lambda run: Additions(votes=_new_votes(run, answers, from_file)))


def note_unblinding(folder: RunFolder, name: str) -> None:
    """Keeps in the run folder that this person has seen the sides, which ends their voting."""
    if all(person(shown.by) != person(name) for shown in folder.unblindings):
        with folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS):
            folder.unblindings.extend([Unblinding(as_name(repair(name)), now())])


def _new_votes(run: StoredRun, answers: Sequence[Answer], from_file: bool) -> list[Vote]:
    cards, problems, time = ReviewSample(run).cards, Problems(), now()
    if strange := [answer for answer in answers if answer.item_id not in cards]:
        raise InputError(
            f"{strange[0].place}: this run has no item {quoted(strange[0].item_id)}"
            f" ({counted(len(strange), 'unknown item')} in all). It was made from another run or other"
            " outputs, or its id was edited; name the run that it came from"
        )
    stored = {(vote.pair, person(vote.by)): (vote.winner, vote.note) for vote in run.folder.votes}
    ever_cast = {((vote.pair, person(vote.by)), (vote.winner, vote.note)) for vote in run.folder.votes}
    unblinded = {person(shown.by): shown.time for shown in run.folder.unblindings}
    seen: dict[tuple[str, str], Answer] = {}
    votes = []
    for answer in answers:
        card, name = cards[answer.item_id], as_name(repair(answer.by))
        key, said = (card.pair, person(name)), (card.winners[answer.pick], repair(answer.note).strip())
        if not name:
            problems.append(f"{answer.place}: needs the reviewer's name")
        elif (other := seen.setdefault(key, answer)).pick != answer.pick:
            problems.append(
                f"{answer.place}: {name} chose otherwise at {other.place}; import only the answer that stands"
            )
        elif stored.get(key) != said and person(name) in unblinded:
            # Without the row's place, so that a file gives one problem for each such person.
            problems.append(
                f"the sides were shown to {name} at {unblinded[person(name)]}, so a new or changed vote of "
                "theirs would not be blind. Leave their answers out"
            )
        elif stored.get(key) != said and from_file and (key, said) in ever_cast:
            problems.append(
                f"{answer.place}: {name} has changed this vote since, so the file seems to be an older one. "
                "Import their latest, or add a note to this answer if it is to count again"
            )
        elif stored.get(key) != said:
            stored[key] = said
            votes.append(Vote(card.case_id, name, said[0], card.pair, time, said[1]))
    problems.raise_if_any()
    return votes
