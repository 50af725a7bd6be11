import json
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.stats import pass_at_k, pass_power_k


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=7), min_size=1, max_size=5), st.integers(1, 3))
def test_estimates_average_over_every_choice_of_k_trials(cases, k):
    passes, trials = [sum(case) for case in cases], [len(case) for case in cases]
    for estimate, rule in ((pass_at_k, any), (pass_power_k, all)):
        expected = np.mean([np.mean([rule(chosen) for chosen in combinations(case, k)]) for case in cases])
        assert estimate(passes, trials, k) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("passes", "trials", "k", "message"),
    [([1], [2], 3, "only 2 trials"), ([3], [2], 1, "between 0"), ([1], [2], 0, "k must")],
)
def test_impossible_counts_are_refused(passes, trials, k, message):
    with pytest.raises(ValueError, match=message):
        pass_at_k(passes, trials, k)


def test_published_tau_bench_figures_reproduce(reference_data):
    rewards = defaultdict(list)
    with (reference_data / "tau-bench" / "gpt-4o.jsonl").open(encoding="utf-8") as lines:
        for output in map(json.loads, lines):
            rewards[output["caseId"]].append(output["scores"]["reward"])
    passes, trials = [sum(case) for case in rewards.values()], [len(case) for case in rewards.values()]
    assert [round(pass_power_k(passes, trials, k), 3) for k in (1, 2, 3, 4)] == [0.420, 0.273, 0.220, 0.200]
