import math
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.grading.metrics.overlap import bleu, passage_similarity, rouge


@pytest.mark.parametrize(
    ("answer", "reference", "expected"),
    [
        ("a b c d e", "a b c d f", (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** (1 / 4)),
        ("a b c d", "a b c d e f", math.exp(1 - 6 / 4)),
        ("今日は晴れ", "今日は晴天", (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** (1 / 4)),
        ("Paris", "Paris", 1),
        ("Paris", "Lyon", 0),
        ("", "Paris", 0),
    ],
)
def test_bleu_by_hand(answer, reference, expected):
    assert bleu(answer, reference) == pytest.approx(expected)


def test_bleu_reads_past_the_first_sentence():
    assert bleu("The shop opens at nine. Dogs fly.", "The shop opens at nine. It closes at five.") < 0.7


@pytest.mark.parametrize(
    ("answer", "reference", "in_order", "any_order"),
    [
        ("police killed the gunman", "the gunman kills police", 2 / 4, 1),
        ("the the the cat", "The cat sat down, slowly.", 4 / 9, 4 / 9),
        ("кошка спит дома", "Кошка спит", 4 / 5, 4 / 5),
        ("我喜欢猫", "猫喜欢我", 2 / 4, 1),
        ("किताब नई", "किताब पुरानी", 1 / 2, 1 / 2),
        ("", "cat", 0, 0),
    ],
)
def test_rouge_by_hand(answer, reference, in_order, any_order):
    assert rouge(answer, reference, "rougeL") == pytest.approx(in_order)
    assert rouge(answer, reference, "rouge1") == pytest.approx(any_order)


def test_passage_similarity_by_hand():
    assert passage_similarity("kitten", "sitting") == pytest.approx(1 - 3 / 7)


@given(st.text(min_size=1).filter(str.strip))
def test_a_text_matches_itself_however_its_accents_are_stored(text):
    same = unicodedata.normalize("NFD", text)
    assert bleu(text, same) == rouge(text, same, "rougeL") == passage_similarity(text, same) == 1


@given(st.text("ab é猫."), st.text("ab é猫."))
def test_scores_are_shares(a, b):
    assert 0 <= bleu(a, b) <= 1
    assert 0 <= rouge(a, b, "rougeL") <= rouge(a, b, "rouge1") == rouge(b, a, "rouge1") <= 1
