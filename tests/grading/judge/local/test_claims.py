import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.grading.judge.local import split_claims
from evalkit.grading.judge.local.contradictions import flips_negation, has_new_number


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("Dr. Li paid $3.50, e.g. by card. It rained.", ["Dr. Li paid $3.50, e.g. by card.", "It rained."]),
        ("it rained. we didn't. they left.", ["it rained.", "we didn't.", "they left."]),
        ("The fee is\r\nten euros.", ["The fee is ten euros."]),
        ("# Fees\nThey are:\n1. **Pro**: $9 [2]\n2. See [terms](http://x.test)", ["Pro: $9", "See terms"]),
        ("| Plan | Fee |\n|---|---|\n| Pro | $9 |", ["Plan: Pro, Fee: $9"]),
        ("Run:\n```\nmake\nmake test\n```", ["make make test"]),
        ("東京は首都です。人口は多い。", ["東京は首都です。", "人口は多い。"]),
        ("Yes. According to the documents, it is free. Anything else?", ["it is free."]),
        ("No.", ["No."]),
        ("It is free. It is free.", ["It is free."]),
        ("I don't know, but it opened in May.", ["it opened in May."]),
        ("I can't refund you because sales are final.", ["sales are final."]),
        ("I'm happy to confirm that returns are free.", ["returns are free."]),
        ("Thanks for asking, returns are free.", ["returns are free."]),
        ("Thank you for your 3 orders.", ["Thank you for your 3 orders."]),
    ],
)
def test_claims(text, claims):
    assert split_claims(text) == claims


@pytest.mark.parametrize(
    "text",
    [
        "",
        "---",
        "I don’t know.",
        "I'm sorry, but I can't help with that.",
        "The provided documents do not mention version 6.",
        "Hello! How can I help you?",
        "Hi, Sam!",
        "You're welcome! If you have more questions, feel free to ask.",
    ],
)
def test_no_claim(text):
    assert split_claims(text) == []


@given(st.text("ab1 .?:\n#*-|`>[]"))
def test_any_markdown_gives_tidy_claims(text):
    assert all(claim and claim == " ".join(claim.split()) for claim in split_claims(text))


@pytest.mark.parametrize(
    ("claim", "source", "is_new"),
    [
        ("300 days", "30 days", True),
        ("3.5%", "35%", True),
        ("nearly 203 miles", "nearly 200 miles", True),
        ("over 300 miles", "315 miles", False),
        ("$1,200.50", "1200.5 dollars", False),
        ("1.5 million", "1,500,000", False),
        ("25 or 100", "Twenty-five or a hundred", False),
        ("2024-03-09 at 9:00", "March 9, 2024", False),
        ("٣ days", "3 days", False),
    ],
)
def test_numbers_are_compared_by_value(claim, source, is_new):
    assert has_new_number(claim, source) == is_new


@pytest.mark.parametrize(
    ("one", "other", "flipped"),
    [
        ("The tool doesn't scan images.", "The tool scans images.", True),
        ("So you can't pay later.", "So you can pay later.", True),
        ("So you cannot pay later.", "So you can not pay later.", False),
        ("Sale items are not sent back.", "Sale items stay. Gift cards are sent back.", False),
        ("It is not only cheap but fast.", "It is cheap and fast.", False),
    ],
)
def test_a_negation_added_or_dropped(one, other, flipped):
    assert flips_negation(one, other) == flips_negation(other, one) == flipped


def test_a_source_with_both_forms_is_left_to_the_model():
    source = "Pro users can pay later. Free users cannot pay later."
    assert not flips_negation("Pro users can pay later.", source)
    assert not flips_negation("Free users cannot pay later.", source)
