"""Finds which changes break which cases, by choosing mixes of them to try.

A mix is a set of changes. A case passes at its baseline's rate in a mix that lacks its cause, and at its
candidate's rate in a mix that has it. Each case has a posterior over every small cause, and "none of these".

1. The gate's trials and its model of pass rates give each case's rate with and without the changes.
2. The possible causes are one change, two or three together, any of two or three, or none of these.
3. The next mix is the one whose outcome is expected to tell most about the open cases.
4. A cause is named at a posterior of 0.9995. It is then tried first on the other cases, which join it at
   0.995.
5. A case is left unexplained when "none of these" reaches 0.97, or after 80 trials.

More than 16 changes are searched in groups first. A case that already failed is traced by the check that it
newly fails. One that fell only on a score is traced by whether the score is nearer the baseline's or the
candidate's.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._inputs import Floats
from .rate_model import FIRST_GUESS, RATES, PassCounts, RateModel

Mix = frozenset[int]
# A mix has the cause if it holds all the changes of any one of these sets.
Cause = tuple[Mix, ...]
# Tries a mix once on some cases. Gives whether each passed, less those whose call failed. None means stop.
TryMix = Callable[[Mix, list[str]], Mapping[str, bool] | None]

# benchmarks/blame.py measures the error rates and the calls that these values give.
# The posterior at which a new cause is named, a case joins a known one, and a case is left unexplained.
_NAMED_AT, _JOINED_AT, _GIVEN_UP_AT = 0.9995, 0.995, 0.97
_MOST_TRIALS_OF_A_CASE = 80
# By the number of changes in a cause: the prior that it needs them all, and that any of them is enough.
_PRIOR_OF_ALL, _PRIOR_OF_ANY = {1: 0.8, 2: 0.12, 3: 0.02}, {2: 0.05, 3: 0.01}
# The share of a case's prior that goes to the causes already found for other cases.
_SHARED = 0.9
# More changes than this are searched in groups first.
_MOST_GROUPS = 16
_RANDOM_MIXES = 400
# A few cases find a cause. The rest then need only confirm it, so they wait.
_FIRST_CASES, _MOST_CASES = 2, 200
# A change is taken to need another once this many mixes that lack that one have failed, and none has run.
_FAILURES_TO_LEARN, _MOST_FAILED_MIXES = 5, 40


class Fall(NamedTuple):
    """A case that the gate saw fall, and the model of pass rates that it was judged by."""

    counts: PassCounts
    model: RateModel


def find_causes(
    changes: int, falls: Mapping[str, Fall], try_mix: TryMix, in_order: int = 0, seed: int = 0
) -> dict[str, Cause]:
    """The cause of each case that has one. The first `in_order` changes each need all those before them."""
    found: dict[str, Cause] = {}
    groups = _split(list(range(changes)), _MOST_GROUPS)
    while falls and groups:
        search = _Search(groups, falls, sum(min(group) < in_order for group in groups), seed)
        may_go_on = search.run(try_mix)
        found |= search.causes
        unfinished = (
            {*search.open, *search.suspected_groups} if may_go_on and search.suspected_groups else set()
        )
        falls = {case: fall for case, fall in falls.items() if case in unfinished}
        groups = list(_narrowed(groups, set().union(*search.suspected_groups.values())))
    return found


def has_cause(mix: Mix, cause: Cause) -> bool:
    return any(part <= mix for part in cause)


def _split(changes: list[int], most: int) -> list[Mix]:
    return [frozenset(part.tolist()) for part in np.array_split(changes, most) if len(part)]


def _narrowed(groups: list[Mix], suspected: set[Mix]) -> Iterator[Mix]:
    """Splits the suspected groups, and joins the neighbours among the others."""
    for is_suspected, neighbours in groupby(groups, suspected.__contains__):
        if is_suspected:
            for group in neighbours:
                yield from _split(sorted(group), max(2, (_MOST_GROUPS - 2) // len(suspected) - 1))
        else:
            yield Mix().union(*neighbours)


class _Search:
    """One search, in which a group of changes counts as one change."""

    def __init__(self, groups: list[Mix], falls: Mapping[str, Fall], in_order: int, seed: int) -> None:
        self._groups, self._falls = groups, falls
        priors = _possible_causes(len(groups))
        self._possible, self._prior = list(priors), np.array(list(priors.values())) / sum(priors.values())
        # By mix and change, whether it is in the mix. By mix and cause, whether the mix has it.
        self._mixes = _mixes_to_choose_from(len(groups), in_order, seed)
        self._breaks = np.array([self._mixes_with(cause) for cause in self._possible]).T.astype(float)
        # By mix, how often it ran and whether it failed to.
        self._runs, self._failed = np.zeros(len(self._mixes)), np.zeros(len(self._mixes), dtype=bool)
        self._worth = np.ones(len(self._mixes))
        self._trials: dict[str, list[tuple[int, bool]]] = {case: [] for case in falls}
        self._calls = Counter[str]()
        # The cases that are not settled, clearest fall first.
        self.open = sorted(falls, key=lambda case: -falls[case].model.regression_evidence(falls[case].counts))
        self._found = np.zeros(len(self._possible))
        self.causes: dict[str, Cause] = {}
        # For the cases whose cause lies in groups of several changes, those groups.
        self.suspected_groups: dict[str, set[Mix]] = {}
        self._is_narrowing = False

    def run(self, try_mix: TryMix) -> bool:
        """Returns False if it was told to stop."""
        while self.open and self._worth.any() and self._failed.sum() < _MOST_FAILED_MIXES:
            # The clearest case is followed down to single changes first. The others then only confirm it.
            if not self.causes and self._is_narrowing:
                break
            cases = self.open[: min(_FIRST_CASES + 2 * len(self.causes), _MOST_CASES)]
            beliefs = [self._belief(case) for case in cases]
            settled = [
                case for case, belief in zip(cases, beliefs, strict=True) if self._settle(case, belief)
            ]
            if settled:
                self.open = [case for case in self.open if case not in settled]
                continue
            gains = np.array([self._information(belief) for belief in beliefs]) * self._worth
            mix = int(gains.sum(axis=0).argmax())
            # A case that would learn much more from another mix waits for that one.
            share = gains[:, mix] / np.maximum(gains.max(axis=1), 1e-12)
            chosen = [case for case, own in zip(cases, share, strict=True) if own >= share.max() / 2]
            passed = try_mix(self._changes_in(Mix(np.flatnonzero(self._mixes[mix]).tolist())), chosen)
            if passed is None:
                return False
            self._record(mix, chosen, passed)
        return True

    def _changes_in(self, groups: Mix) -> Mix:
        return Mix().union(*(self._groups[index] for index in groups))

    def _mixes_with(self, cause: Cause) -> NDArray[np.bool_]:
        return np.asarray(np.any([self._mixes[:, sorted(part)].all(axis=1) for part in cause], axis=0))

    def _belief(self, case: str) -> "_Belief":
        counts, model = self._falls[case]
        before, after, unexplained = _chances_of_trials(model, counts)
        mixes = [mix for mix, _ in self._trials[case]]
        passed = np.array([passed for _, passed in self._trials[case]], dtype=bool)
        passes, failures = int(passed.sum()), int((~passed).sum())
        # By cause, the passes and failures in the mixes that have it, and in those that do not.
        with_it = (np.array([passed, ~passed]) @ self._breaks[mixes]).astype(int)
        without = np.array([[passes], [failures]]) - with_it
        prior = self._prior
        if self._found.any():
            prior = (1 - _SHARED) * prior + _SHARED * self._found / self._found.sum()
        # About one case in twenty regresses in a bad release. Even a clear fall may have no small cause.
        doubt = float(np.clip(1 / (1 + model.regression_evidence(counts) / 20), 0.1, 0.8))
        weights = np.append(
            (1 - doubt) * prior * after[*with_it] * before[*without], doubt * unexplained[passes, failures]
        )
        return _Belief(
            weights / weights.sum(),
            _next_pass(after, *with_it),
            np.append(_next_pass(before, *without), _next_pass(unexplained, passes, failures)),
        )

    def _information(self, belief: "_Belief") -> Floats:
        """By mix, what one more trial of the case is expected to tell about its cause."""

        def expected(with_it: Floats, without: Floats) -> Floats:
            change = belief.chances[:-1] * (with_it - without[:-1])
            return np.asarray(belief.chances @ without + self._breaks @ change)

        noise = expected(_entropy(belief.rate_with), _entropy(belief.rate_without))
        return np.maximum(_entropy(expected(belief.rate_with, belief.rate_without)) - noise, 1e-12)

    def _settle(self, case: str, belief: "_Belief") -> bool:
        """Names the case's cause if that is certain. Returns whether the case needs no more trials."""
        likeliest = int(belief.chances[:-1].argmax())
        # Causes that no mix can tell apart count as one, and the smallest of them are named.
        usable = (self._worth > 0).astype(float)
        own = self._breaks[:, likeliest]
        alike = np.flatnonzero(usable @ own + (usable * (1 - 2 * own)) @ self._breaks == 0)
        if belief.chances[alike].sum() < (_JOINED_AT if self._found[likeliest] else _NAMED_AT):
            return bool(belief.chances[-1] >= _GIVEN_UP_AT) or self._calls[case] >= _MOST_TRIALS_OF_A_CASE
        smallest = [self._possible[i] for i in alike[self._prior[alike] == self._prior[alike].max()]]
        together = Mix().union(*(part for cause in smallest for part in cause))
        if len(together) <= max(_PRIOR_OF_ALL):
            if wide := {self._groups[index] for index in together if len(self._groups[index]) > 1}:
                self.suspected_groups[case] = wide
                self._is_narrowing |= case == self.open[0]
            else:
                cause = smallest[0] if len(smallest) == 1 else (together,)
                self.causes[case] = tuple(map(self._changes_in, cause))
            self._found[alike] += self._prior[alike] / self._prior[alike].sum()
        return True

    def _record(self, mix: int, cases: list[str], passed: Mapping[str, bool]) -> None:
        for case, outcome in passed.items():
            self._trials[case].append((mix, outcome))
        self._runs[mix] += bool(passed)
        self._failed[mix] = not self._runs[mix]
        self._calls.update(cases if self._runs[mix] else ())
        # A repeat is worth less than it seems, since some systems give the same answer every time.
        self._worth = 0.9**self._runs * ~self._failed
        if self._failed.any():
            # By mix and pair of changes, whether the mix has the first without the second.
            parts = (self._mixes[:, :, None] & ~self._mixes[:, None, :]).reshape(len(self._mixes), -1)
            failures = parts[self._failed].sum(axis=0) * ~parts[self._runs > 0].any(axis=0)
            doubt = (parts * failures).max(axis=1)
            self._worth *= 0.7**doubt * (doubt < _FAILURES_TO_LEARN)


class _Belief(NamedTuple):
    # The posterior of each cause, and last that of none.
    chances: Floats
    # For each, the chance that the next trial passes in a mix that has the cause, and in one that does not.
    rate_with: Floats
    rate_without: Floats


def _possible_causes(changes: int) -> dict[Cause, float]:
    priors: dict[Cause, float] = {}
    for size in range(1, min(changes, 3 if changes <= _MOST_GROUPS else 2) + 1):
        sets = list(combinations(range(changes), size))
        priors |= {(Mix(chosen),): _PRIOR_OF_ALL[size] / len(sets) for chosen in sets}
        if size > 1:
            priors |= {tuple(Mix([n]) for n in chosen): _PRIOR_OF_ANY[size] / len(sets) for chosen in sets}
    return priors


def _mixes_to_choose_from(changes: int, in_order: int, seed: int) -> NDArray[np.bool_]:
    """Random ones of every size, each change alone and left out, and the two sides."""
    random = np.random.default_rng(seed)
    drawn = random.random((_RANDOM_MIXES, changes)) < random.uniform(0.15, 0.9, (_RANDOM_MIXES, 1))
    alone = np.eye(changes + 1, changes, dtype=bool)
    mixes = np.vstack((drawn, alone, ~alone))
    drawn_lengths = random.integers(in_order + 1, size=(_RANDOM_MIXES, 1))
    lengths = np.vstack((drawn_lengths, mixes[_RANDOM_MIXES:, :in_order].sum(axis=1, keepdims=True)))
    mixes[:, :in_order] = np.arange(in_order) < lengths
    return np.unique(mixes, axis=0)


@lru_cache(maxsize=1024)
def _chances_of_trials(model: RateModel, counts: PassCounts) -> tuple[Floats, Floats, Floats]:
    """By passes and failures, their chance without the cause, with it, and if there is none."""
    # Widened, since a mix is not quite either side, and a broken case need not be like the rest of the suite.
    wide = RateModel((model.shares + FIRST_GUESS) / 2)
    pooled = wide.posterior(counts[0] + counts[2], counts[1] + counts[3])
    rates = (
        0.98 * wide.posterior(*counts[:2]) + 0.02 * FIRST_GUESS * (RATES > 0.5),
        0.98 * wide.posterior(*counts[2:]) + 0.02 * FIRST_GUESS * (RATES < 0.5),
        (pooled + 1 / len(RATES)) / 2,
    )
    powers = np.arange(_MOST_TRIALS_OF_A_CASE + 2)[:, None]
    before, after, unexplained = ((RATES**powers * r / r.sum()) @ ((1 - RATES) ** powers).T for r in rates)
    return before, after, unexplained


def _next_pass(chances: Floats, passes: Sequence[int] | int, failures: Sequence[int] | int) -> Floats:
    return np.asarray(chances[np.add(passes, 1), failures] / chances[passes, failures])


def _entropy(chance: Floats) -> Floats:
    return np.asarray(-chance * np.log(chance) - (1 - chance) * np.log1p(-chance))
