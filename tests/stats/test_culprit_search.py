import random

import pytest

from evalkit.stats.culprit_search import Fall, find_causes, has_cause
from evalkit.stats.rate_model import PassCounts, RateModel

FALL = Fall(PassCounts(5, 5, 0, 5), RateModel())


def cause(*parts):
    return tuple(map(frozenset, parts))


def search(truth, changes=12, can_run=lambda mix: True, in_order=0):
    """A case without a cause passes half of its trials. Returns the causes, and each mix of each call."""
    dice, calls = random.Random(0), []

    def rate(case, mix):
        return 0.5 if truth[case] is None else 0.1 if has_cause(mix, truth[case]) else 0.95

    def try_mix(mix, cases):
        calls.extend([mix] * len(cases))
        return {case: dice.random() < rate(case, mix) for case in cases if can_run(mix)}

    return find_causes(changes, dict.fromkeys(truth, FALL), try_mix, in_order), calls


@pytest.mark.parametrize("planted", [cause([3]), cause([3, 8]), cause([3], [8]), cause([1, 3, 8])])
def test_the_smallest_cause_is_found_and_a_flaky_case_gets_none(planted):
    found, calls = search({"flaky": None, "a": planted, "b": planted, "c": cause([5])})

    assert found == {"a": planted, "b": planted, "c": cause([5])}
    assert len(calls) < 300


def test_a_known_cause_is_confirmed_on_further_cases_in_a_few_calls():
    truth = dict.fromkeys(map(str, range(60)), cause([7]))
    found, calls = search(truth)

    assert found == truth and len(calls) < 60 * 13


def test_two_changes_among_hundreds():
    truth = {str(n): cause([211 if n % 4 else 30]) for n in range(24)}
    found, calls = search(truth, changes=400)

    assert found == truth and len(calls) < 650


def test_changes_that_run_only_together_are_named_together():
    found, _ = search({"a": cause([2])}, can_run=lambda mix: (2 in mix) == (9 in mix))

    assert found == {"a": cause([2, 9])}


def test_nothing_is_blamed_if_only_the_two_sides_can_run():
    assert search({"a": cause([2])}, can_run=lambda mix: len(mix) in (0, 12))[0] == {}


def test_commits_are_tried_only_in_their_order():
    found, calls = search({"a": cause([25])}, changes=40, in_order=40)

    assert found == {"a": cause([25])}
    assert all(mix == set(range(len(mix))) for mix in calls)
