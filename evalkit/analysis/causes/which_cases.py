"""Which cases moved: searches their labels, words and amounts, alone and in pairs."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from evalkit.analysis.causes import traits
from evalkit.analysis.causes.cause import FEWEST_CASES, Association
from evalkit.analysis.causes.chance import fisher_log_p, log_likelihood_ratio
from evalkit.analysis.causes.contrast import Contrast, Mask, Pair, Sample
from evalkit.analysis.causes.words import as_written, clipped, split_words
from evalkit.util.wording import quoted

K = TypeVar("K", bound=Hashable)
_MOST_MOVED, _MOST_OTHERS, _MOST_FEATURES = 600, 800, 1500
# How many of the most promising features are tested exactly, and how many are tried as one half of a pair.
_TESTED, _PAIRED = 40, 16
_QUANTILES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# The chance that a feature which adds nothing is let into a pair.
_NEEDLESS_FEATURE_RATE = 0.02


class Feature(NamedTuple):
    words: Callable[[], str]
    holds: Callable[[Pair], bool]
    has: Mask
    # How many features of its kind were candidates, for the correction for multiple tests.
    alternatives: int


class Rule(NamedTuple):
    parts: tuple[Feature, ...]
    has: Mask
    log_p: float
    # The log p-value that it must reach, given all that was searched.
    log_alpha: float

    @property
    def rank(self) -> float:
        """Of two rules that fit equally well, the one chosen from fewer candidates is likelier to be real."""
        return self.log_p + math.log(max(part.alternatives for part in self.parts))

    def words(self) -> str:
        return " and ".join(part.words() for part in self.parts)

    def holds(self, pair: Pair) -> bool:
        return self.parts[0].holds(pair) and (len(self.parts) == 1 or self.parts[1].holds(pair))


def which_cases(contrast: Contrast, alpha: float) -> list[Association]:
    """`alpha` is the chance of any finding when cases move at random."""
    if not contrast.others:
        return []
    sample = Sample(contrast, _MOST_MOVED, _MOST_OTHERS)
    features = [*_labels(sample), *_words(sample, contrast.run.folder.secrets.hide)]
    rules = (
        [rule for rule in _rules(sample, features, alpha) if _is_significant(sample, rule)]
        if features
        else []
    )
    associations: list[tuple[Rule, Association]] = []
    unexplained = np.ones_like(sample.moved)
    for rule in sorted(rules, key=lambda rule: rule.rank):
        if fisher_log_p(sample, rule.has, unexplained) <= rule.log_alpha:
            associations.append((rule, Association("cases", rule.words(), rule.holds, rule.log_p)))
            unexplained &= ~rule.has
        for earlier, association in associations:
            alike = (earlier.has & rule.has).sum() >= 0.8 * (earlier.has | rule.has).sum()
            if alike and earlier is not rule and len(rule.parts) == 1:
                association.also.append(rule.words())
    return [association for _, association in associations]


def _is_significant(sample: Sample, rule: Rule) -> bool:
    return rule.log_p <= rule.log_alpha and sample.independent_cases(rule.has) >= FEWEST_CASES


def _rules(sample: Sample, features: list[Feature], alpha: float) -> Iterator[Rule]:
    """Labels, words and their three sorts of pair each get a share of `alpha`, split among their members."""
    table = np.array([feature.has for feature in features], dtype=np.float32)
    weights, moved = sample.weights.astype(np.float32), len(sample.moved_pairs)
    totals = float(weights[:moved].sum()), float(weights.sum())

    def best(rows: np.ndarray, most: int) -> list[tuple[int, int]]:
        """The most promising combinations of a row with a feature, as pairs of indexes."""
        scores = log_likelihood_ratio(rows[:, :moved] @ table[:, :moved].T, rows @ table.T, *totals).round(2)
        if len(rows) > 1:
            # A pair that fits no better than one of its halves would only crowd out those that do.
            alone = log_likelihood_ratio(table[:, :moved] @ weights[:moved], table @ weights, *totals)
            scores[scores < np.maximum(alone, alone[leaders, None]) + 1] = 0
        order = np.argsort(-scores, axis=None, kind="stable")[:most]
        return [divmod(int(place), len(features)) for place in order if scores.flat[place] > 0]

    singles = [place for _, place in best(weights[None], _TESTED)]
    for feature in (features[place] for place in singles):
        log_alpha = math.log(0.35 * alpha / feature.alternatives)
        yield Rule((feature,), feature.has, fisher_log_p(sample, feature.has), log_alpha)
    leaders = singles[:_PAIRED]
    found = best(table[leaders] * weights, _TESTED) if len(leaders) > 1 else []
    for places in sorted({tuple(sorted((leaders[row], place))) for row, place in found}):
        first, second = (features[place] for place in places)
        if _narrows(sample, first, second) and _narrows(sample, second, first):
            has, log_alpha = (
                first.has & second.has,
                math.log(0.1 * alpha / (first.alternatives * second.alternatives)),
            )
            yield Rule((first, second), has, fisher_log_p(sample, has), log_alpha)


def _narrows(sample: Sample, wide: Feature, added: Feature) -> bool:
    return fisher_log_p(sample, added.has, wide.has) <= math.log(_NEEDLESS_FEATURE_RATE / added.alternatives)


def _masks(sample: Sample, found: Sequence[dict[K, None]]) -> tuple[dict[K, Mask], int]:
    """Which cases have each key that is common among the moved ones, and how many keys are common."""
    moved = Counter(chain.from_iterable(found[: len(sample.moved_pairs)]))
    places = {
        key: n for n, (key, count) in enumerate(moved.most_common(_MOST_FEATURES)) if count >= FEWEST_CASES
    }

    keys = list(chain.from_iterable(found))
    numbers = {key: n for n, key in enumerate(dict.fromkeys(chain(places, keys)))}
    rows = np.fromiter(map(numbers.__getitem__, keys), np.intp, len(keys))
    columns = np.repeat(np.arange(len(found)), list(map(len, found)))
    table = np.zeros((len(places), len(found)), dtype=bool)
    table[rows[rows < len(places)], columns[rows < len(places)]] = True
    return dict(zip(places, table, strict=True)), int((np.bincount(rows) >= FEWEST_CASES).sum())


def _labels(sample: Sample) -> Iterator[Feature]:
    masks, alternatives = _masks(sample, [dict.fromkeys(traits.labels(pair)) for pair in sample.pairs])
    limits = list(_limits(sample))
    alternatives += len(limits)
    for label, has in masks.items():
        yield Feature(partial(traits.label_words, label), traits.has_label(label), has, alternatives)
    for limit, has in limits:
        yield Feature(partial(traits.amount_words, *limit), partial(_is_beyond, *limit), has, alternatives)


def _limits(sample: Sample) -> Iterator[tuple[tuple[str | None, float, bool], Mask]]:
    found = [traits.amounts(pair.case) for pair in sample.pairs]
    for key, _ in Counter(chain.from_iterable(found)).most_common(20):
        values = np.array([amounts.get(key, np.nan) for amounts in found], dtype=float)
        known = np.sort(values[~np.isnan(values)])
        for limit in sorted({float(known[int(share * len(known))]) for share in _QUANTILES}):
            yield (key, limit, True), values >= limit
            yield (key, limit, False), values <= limit


def _is_beyond(key: str | None, limit: float, above: bool, pair: Pair) -> bool:
    value = traits.amounts(pair.case).get(key, math.nan)
    return value >= limit if above else value <= limit


def _words(sample: Sample, hide: Callable[[str], str]) -> Iterator[Feature]:
    # A secret is hidden before it is split, since a piece of one would not be recognised later.
    texts = [hide(traits.input_text(pair.case)) for pair in sample.pairs]
    masks, alternatives = _masks(sample, [dict.fromkeys(split_words(text)) for text in texts])

    def words(word: str) -> str:
        return f"have the word {quoted(as_written(word, texts[masks[word].argmax()]), 40)} in the input"

    for word, has in masks.items():
        yield Feature(partial(words, word), partial(_has_word, word), has, alternatives)


def _has_word(word: str, pair: Pair) -> bool:
    text = clipped(traits.input_text(pair.case))
    return word in text.lower() and word in split_words(text)
