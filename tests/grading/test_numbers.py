"""The `number` check reads an answer's result whole or not at all. The examples are model-written."""

from fractions import Fraction

import pytest
from graded_answers import passing
from hypothesis import given, seed
from hypothesis import strategies as st

from evalkit.grading.errors import NothingToCheck
from evalkit.grading.matching.final_number import final_number

pytestmark = pytest.mark.usefixtures("project")

SPELLINGS = {
    "2½": 2.5, "2 1/2 cups": 2.5, "2 and 1/2": 2.5, "3/4": 0.75, "¾": 0.75, "-3/4": -0.75, "3 750": 3750,
    "3\u202f750": 3750, "3'750": 3750, "３．５": 3.5, "٣٫٥": 3.5, "48 m^2": 48, "48 m²": 48, "48 m2": 48,
    r"48 \text{ m}^{2}": 48, "9.8 m s^-2": 9.8, "9.8 m/s^2": 9.8, "6,5": 6.5, "0,125": 0.125,
    "1.234,5": 1234.5,
    "1,234.5": 1234.5, "1.234.567": 1234567, "1,23,456": 123456, "1{,}000": 1000, r"1\,000": 1000,
    r"\$1,\!000": 1000, r"$\frac{3}{4}$": 0.75, r"2\dfrac{1}{2}": 2.5, r"-\frac12": -0.5, "1e3": 1000,
    r"1.5 \times 10^{3}": 1500, "2^10": 1024, "10³": 1000, "$1.2 million": 1200000, "$5k": 5000, "5m": 5,
    "3万": 30000, "−8": -8, "-$8": -8, "$-8": -8, "- 8": 8, "**-8**": -8, ".5": 0.5, "It is 25%.": 25,
    "eighteen": 18, "One.": 1, "18 kg of CO2": 18, "18 days [2]": 18, "18 on the 3rd day": 18, "16-3=13": 13,
    "USD50": 50, "答案是18。": 18, "Pick 1, 2, 3": 3, "4000000000001": 4000000000001, r"90^\circ": 90,
}  # fmt: skip
GIVING_18 = [
    r"9 * 2 = 18, so $\boxed{18}$ dollars for 9 eggs.",
    r"\[ \boxed{\$18} \] Check: 18 / 2 = 9",
    r"\boxed{\text{18 eggs}} in 7 days",
    r"\boxed{9 \times 2 = 18} in 7 days",
    r"\boxed{17}. Wait, 9 * 2 is more: \boxed{18}, from 9 eggs",
    r"The final answer is $\boxed{18}$. I hope that these 3 steps help.",
    "9 * 2 = <<9*2=18>>18\n#### 18\n\nThat took 2 steps.",
    "#### 1. Eggs\n16 - 7 = 9\n#### 2. Money\n9 * 2 = 18",
    "The answer is 18. That is 9 eggs at $2.",
    "The answer is 17. No, 9 * 2 is more. The answer is 18, from 9 eggs.",
    "The answer is 9 * 2 = 18 dollars for 9 eggs.",
    "The answer is eighteen. That is 9 eggs.",
    "**Answer: 18**\n\nShe sells 9 eggs at $2.",
    "The answer is 18 because x = 9.",
    "**Answer:** She needs 18 minutes to load the 200 GB file.",
    "Answer: The pay for 2 shifts in 7 days is 18.",
    "Answer: She sells 9 eggs for $18.",
    r"\boxed{\text{\$18 for 9 eggs}}",
    "It is 18, not 17.",
    "Answer: 18 dollars\n16 - 7 = 9",
    "Answer: 16 eggs are laid.\n16 - 7 = 9, and 9 * 2 = 18",
    "**Answer:** $18 for 9 eggs",
    "### Final Answer\nShe makes **$18** a day.\n\nCheck: 18 / 2 = 9",
    "Answer: She has 16 eggs and uses 7.\nShe sells 9, and makes $18.",
    "Answer: 16 - 7 = 9 eggs are left.\n9 * 2 = 18",
    "Answer:\n1. She has 9 eggs.\n2. She makes $18.",
    "To get the final answer, multiply 9 by 2.\nThat gives 18.",
    '{"answer": 18, "confidence": 0.9}',
    "<answer>18</answer> after 2 steps",
    "So she makes **$18** a day from 9 eggs.",
    "Each costs **$2**, so 9 cost $18.",
    "**9** eggs cost $18.",
]
# Answers whose result is no single number, each with a number that is part of it.
UNREADABLE = {
    "at 3:45": 45, "1.2.3": 3, "2024-01-05": 5, "12/25/2020": 2020, "10-20": 20, "5 + 3": 3,
    "1/0": 0, "x^2": 2,
    r"\boxed{2\sqrt{3}}": 3, r"\boxed{2\pi}": 2, r"\boxed{\frac{x}{2}}": 2, r"\boxed{17, 18}": 18, "√2": 2,
    "The answer is 17 or 18.": 18, r"It is 18 or so. \boxed{\text{unknown}}": 18, "No one knows": 1,
    "The answer is not 18.": 18,
    "9^99999999": 99999999, "1" * 5000: 1,
}  # fmt: skip


def number(value, **settings):
    return {"checks": [{"type": "number", "value": value, **settings}]}


def test_a_number_is_read_whole():
    results = passing([(number(value), answer) for answer, value in SPELLINGS.items()])
    assert [answer for answer, passed in zip(SPELLINGS, results, strict=True) if not passed] == []


def test_a_boxed_or_stated_answer_comes_before_the_last_number():
    results = passing([(number(18), answer) for answer in GIVING_18])
    assert [answer for answer, passed in zip(GIVING_18, results, strict=True) if not passed] == []


def test_no_part_of_a_result_passes_for_the_whole():
    results = passing([(number(value), answer) for answer, value in UNREADABLE.items()])
    assert [answer for answer, passed in zip(UNREADABLE, results, strict=True) if passed] == []


def test_large_integers_are_exact_and_floats_have_some_slack():
    rows = [
        (number(4000000000000), "4000000000001"),
        (number(2**63 - 1), str(2**63 - 2)),
        (number(str(10**30 + 1)), str(10**30)),
        (number(str(10**30 + 1)), str(10**30 + 1)),
        (number(0.3), "0.30000000000000004"),
        (number(1 / 3), "1/3"),
        (number(0.2, tolerance=0.1), "0.30000000000000004"),
    ]
    assert passing(rows) == [False, False, False, True, True, True, True]


@seed(1)
@given(st.integers(-(10**20), 10**20), st.sampled_from([",", " ", "{,}", "'", ""]))
def test_any_integer_is_read_with_any_separator(value, separator):
    assert final_number(f"After 2 steps it is {value:,} in all.".replace(",", separator)) == value


@seed(2)
@given(
    st.lists(st.sampled_from([*"0019 .,/^-$=*{}\ne²½", r"\boxed{", r"\frac", "answer is ", "####"])).map(
        "".join
    )
)
def test_any_text_gives_a_number_or_a_reason(text):
    try:
        assert isinstance(final_number(text), Fraction)
    except NothingToCheck as reason:
        assert "number" in str(reason)
