"""How the judge behaved when it compared pairs: its biases, and whether it agrees with itself.

The report shows how often the judge picks the first answer and the longer one, how often it agrees with
itself across the two orders, and how often it repeats itself on one pair in five (at most 40) that is asked
again.
"""

from collections.abc import Iterable
from typing import NamedTuple

from evalkit import stats
from evalkit.records.judgments import Preference
from evalkit.records.outputs import SIDES


class Habit(NamedTuple):
    name: str
    hits: int
    of: int
    # The share that a judge without the bias would show, where there is one.
    fair: float | None = None

    @property
    def share(self) -> stats.Estimate | None:
        return stats.share_interval(self.hits, self.of) if self.of else None

    @property
    def is_leaning(self) -> bool:
        share = self.share
        return share is not None and self.fair is not None and not share.low <= self.fair <= share.high


def judge_habits(preferences: Iterable[Preference]) -> list[Habit]:
    usable = [preference for preference in preferences if preference.winner]
    # The first pick was made with the baseline shown first, and the second with the candidate.
    firsts = [
        pick == first
        for preference in usable
        for pick, first in zip(preference.picks, SIDES, strict=False)
        if pick in SIDES
    ]
    longer = [
        preference.winner == preference.longer
        for preference in usable
        if preference.winner in SIDES and preference.longer
    ]
    steady = [preference.picks[0] == preference.picks[1] for preference in usable]
    again = [preference.picks[0] == preference.picks[2] for preference in usable if len(preference.picks) > 2]
    return [
        Habit("Position: picks that went to the answer shown first", sum(firsts), len(firsts), 0.5),
        Habit("Length: wins that went to the longer answer", sum(longer), len(longer), 0.5),
        Habit("Order: pairs judged alike in both orders", sum(steady), len(steady)),
        Habit("Repeatability: pairs judged alike when asked again", sum(again), len(again)),
    ]
