import numpy as np
import pytest

from evalkit.stats import paired_interval, paired_test, slice_table


@pytest.mark.parametrize("grouped", [False, True])
def test_a_row_is_the_comparison_of_its_cases(grouped):
    baseline, candidate = np.random.default_rng(0).random((2, 400))
    groups = np.arange(400) // (3 if grouped else 1)
    slices = {("tag", "odd"): np.arange(1, 400, 2), 7: [4, 5, 6], "mask": baseline > 0.5}
    rows = slice_table(baseline, candidate, slices, groups=groups)
    assert [row.name for row in rows] == list(slices)
    for row, index in zip(rows, slices.values(), strict=True):
        before, after, labels = baseline[index], candidate[index], groups[index]
        one_sided = min(paired_test(before, after, groups=labels), paired_test(after, before, groups=labels))
        assert [row.cases, row.baseline, row.candidate] == pytest.approx(
            [len(before), before.mean(), after.mean()]
        )
        assert (row.delta, row.low, row.high) == pytest.approx(paired_interval(before, after, groups=labels))
        assert row.p == pytest.approx(min(1, 2 * one_sided))


def test_slices_that_moved_are_found_in_both_directions():
    baseline, candidate = np.random.default_rng(0).random((2, 3000)) < 0.6
    candidate[:100], candidate[100:200] = False, True
    rows = slice_table(baseline, candidate, dict(enumerate(np.arange(3000).reshape(30, 100))), fdr=0.01)
    assert [row.name for row in rows if row.moved] == [0, 1]


def test_an_unchanged_system_rarely_shows_any_discovery():
    random = np.random.default_rng(0)
    slices = {name: random.choice(500, 60, replace=False) for name in range(15)}
    tables = [slice_table(*random.random((2, 500)), slices) for _ in range(300)]
    assert np.mean([any(row.p <= 0.05 for row in table) for table in tables]) > 0.3
    assert np.mean([any(row.moved for row in table) for table in tables]) <= 0.07


def test_no_slices_give_no_rows():
    assert slice_table([1], [0], {}) == []


@pytest.mark.parametrize("members", [[], [2], [-1], [0.5], [True]])
def test_a_bad_slice_is_named(members):
    with pytest.raises(ValueError, match="slice 'billing'"):
        slice_table([1, 0], [0, 1], {"billing": members})
