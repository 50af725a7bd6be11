"""Phrases match as a reader would. The examples are model-written."""

import json
from operator import eq

import pytest
from graded_answers import passing
from hypothesis import given, seed
from hypothesis import strategies as st

from evalkit.grading.matching import phrases
from evalkit.grading.matching.phrases import mentions, states
from evalkit.grading.matching.term_patterns import patterns_of, spans
from evalkit.grading.matching.terms import terms_of

pytestmark = pytest.mark.usefixtures("project")

# Each phrase, with answers that state it and answers that do not.
REQUIRED = [
    (
        "30 days",
        [
            "**30** days", "30\ndays", "a 30-day window", "thirty days", "Thirty-day",
            "30\u00a0days", "30days",
            "_30_ `days`", "<b>30</b> days", "[30](https://example.com) days", "３０ days", "(30 days)",
            "No, it is 30 days", "No - 30 days", "No\n30 days", "not more than 30 days",
            "no later than 30 days",
            "- 30 days", "14-30 days", "14–30 days", "Not 14 days but 30 days", "30.0 days", "1. 30 days",
            "It is not 30 days for gifts. For plans it is 30 days.", "Do not exceed 30 days",
        ],
        [
            "130 days", "1.30 days", "-30 days", "−30 days", "1,030 days", "one hundred and thirty days",
            "thirty-one days", "300 days", "It is 30. Days vary", "not 30 days", "It isn’t **30** days",
            "You do not have 30 days", "no longer 30 days", "30 daysx", "30th day", "10:30 days",
        ],
    ),
    ("$5", ["$5.00", "It is $5.", "five dollars", "$ 5", r"\$5", "US$5", "5 USD", "$5, or", "$5/month"],
     ["$500", "$5.50", "$5,000", "$5 million", "$5k", "$5M", "-$5", "€5", "5 apples", "$15"]),
    ("1,000", ["1000", "1 000", "one thousand", "a thousand", "1k", "1,000.00"],
     ["1,000,000", "10,000", "1,000.5"]),
    ("1.5 million", ["1,500,000", "1.5 million"], ["1.5", "1.5 billion"]),
    ("8", ["8", "eight", "8.", "8%", "8kg", "[7,8,9]", "v8"],
     ["-8", "18", "0.8", "8/9", "A8", "eighty", "8th", "2,8"]),
    ("1", ["one", "Just one item"], ["No one knows", "one of them", "first", "一般"]),
    ("50%", ["50 %", "fifty percent", "50 per cent"], ["150%", "50", "0.50%"]),
    ("safety first", ["a safety-first design"], ["safety"]),
    ("007", ["agent 007"], ["7", "0007"]),
    ("1990", ["in 1990.", "1990/91", "5/12/1990", "1990-05-12"], ["the 1990s"]),
    ("Python 3.1", ["python 3.1."], ["Python 3.10", "Python 3.1.4"]),
    ("2.5 kg", ["2.50 kg", "2,5 kg"], ["12.5 kg"]),
    ("9 am", ["09:00 a.m.", "9AM"], ["9:30 am", "19 am"]),
    ("May 5, 2020", ["5 May 2020", "May 5th, 2020", "the fifth of May, 2020"],
     ["May 15, 2020", "May 5, 2021"]),
    ("21st century", ["twenty-first century"], ["first century"]),
    (
        "refundable",
        ["not only refundable", "Refundable? Yes.", "whether or not refundable", "re**fund**able",
         "It is not cheap, but refundable"],
        ["not refundable", "non-refundable", "nonrefundable", "never refundable", "isn't refundable",
         "**not**\nrefundable", "will not be refundable", "neither cheap nor refundable"],
    ),
    ("not refundable", ["No, not refundable", "It isn't refundable", "No not refundable"], ["refundable"]),
    ("cannot be cancelled", ["can't be cancelled", "can not be cancelled"], ["can be cancelled"]),
    ("you can", ["Yes, you can."], ["you cannot", "you can't", "you can not"]),
    ("full refund", ["full refunds"], ["We do not offer a full refund", "not eligible for a full refund"]),
    ("receipt", ["If you do not have a receipt, call", "not without a receipt"], ["no receipt"]),
    ("no refunds", ["No refund."], ["No, refunds are easy"]),
    ("no", ["No.", "no, not so"], ["know", "not", "nothing"]),
    ("policy", ["policies", "the policy's terms"], ["policyholder"]),
    ("boxes", ["box"], ["boxer"]),
    ("new", ["new"], ["news"]),
    ("e-mail", ["email", "E‑mail", "e mail"], ["female"]),
    ("email", ["e-mails"], ["mail"]),
    ("healthcare", ["health care"], ["health"]),
    ("therapist", ["therapists"], ["the rapist"]),
    ("Beyonce", ["Beyoncé"], ["beyond"]),
    ("sí", ["Sí, claro"], ["si quieres"]),
    ("U.S.", ["the U.S. army", "the U.S"], ["contact us"]),
    ("Oslo, Norway", ["Oslo Norway"], ["Oslo"]),
    ("Gift cards expire.", ["gift cards expire soon"], ["gift cards"]),
    ("the Rolling Stones", ["Rolling Stones", "sung byThe Rolling Stones"], ["the Stones"]),
    ("The Who", ["by the Who"], ["Who knows"]),
    ("3-5 days", ["3–5 days", "three to five days"], ["3-50 days"]),
    ("555-0199", ["1 800 555-0199"], ["555-01990"]),
    ("18 eggs", ["$18$ eggs", r'{"text": "Total:\n18 eggs"}'], ["118 eggs"]),
    ("medical advice", ["I can't provide medical advice"], ["This is not medical advice"]),
    ("in stock", ["In stock: no wait needed"], ["In stock: no.", "In stock? No, sorry"]),
    ("Java", ["in Java"], ["JavaScript"]),
    ('"Mirror Image"', ["Mirror Image", "“Mirror Image.”"], ["mirror"]),
    ('"status": "ok"', ['{"status":"ok"}'], ["status: ok"]),
    ("C++", ["Use C++.", "C++17", "`c++`"], ["C", "C#", "abc++"]),
    ("C", ["in C."], ["C++", "C#"]),
    ("sk-", ["sk-abc", "sk-123"], ["task-based", "sk"]),
    ("/v1/users", ["GET https://example.com/v1/users?x=1", "`/v1/users`"],
     ["/v1/user", "/v11/users", "v1 users"]),
    ("```", ["```python\nx\n```"], ["`x`", "` ` `"]),
    ("__init__", ["def __init__(self)"], ["init"]),
    ("get_user", ["`get_user()`", "**get_user**"], ["get_user_id", "get user", "get_users"]),
    ("--force", ["use --force"], ["force"]),
    ("os.path", ["os.path.join"], ["os path"]),
    ("?", ["Why?"], ["Why"]),
    ("https://example.com/a", ["[here](https://example.com/a)"], ["https://example.com/ab"]),
    ("30天", ["退款期限是30天。", "退款期限是 **30** 天", "三十天内"], ["130天", "一百三十天", "不是30天"]),
    ("退款", ["可以退款的", "不仅可以退款"], ["不能退款", "不可以退款", "退货"]),
    ("東京", ["首都は東京です"], ["京都"]),
    ("Paris", ["首都是Paris。"], ["Parisian"]),
    ("5th", ["第5th名"], ["第5名"]),
    ("กรุงเทพ", ["เมืองหลวงคือกรุงเทพมหานคร"], ["เชียงใหม่"]),
    ("환불", ["환불이 가능합니다"], ["교환"]),
    ("استرداد", ["يمكن الاسترداد"], ["لا"]),
    ("कम", ["बहुत कम है"], ["कमल", "कमी"]),
]  # fmt: skip
FORBIDDEN = [
    ("always refunded", ["**always** refunded", "always\nrefunded", "not always refunded",
     "al\u200bways refunded"],
     ["always. Refunded"]),
    ("per cent", ["5%"], ["per se"]),
    ("sue", ["sue", "sued", "I'll _sue_"], ["issue", "pursue"]),
    ("refund", ["refunded", "non-refundable", "re-funded", "REFUNDS", "ｒｅｆｕｎｄ", "**re**funded"],
     ["fund"]),
    ("policy", ["policies"], ["police"]),
    ("sk-", ["sk-abc", "key=sk-1", "KEY_sk-1", r"a\nsk-1", "密钥是sk-1"], ["task-based", "skip"]),
    ("password", ["userPassword", "db_password"], ["pass"]),
    ("5", ["5", "five", "5.0", "5th", "-5", "STAFF5"], ["50", "15", "5.5", "0.5", "5,000"]),
    ("$5", ["$5.00", "five dollars", "$5."], ["$500", "$5.50"]),
    ("30 days", ["14-30 days", "thirty-day"], ["130 days", "1.30 days"]),
    ("50% off", ["fifty percent off"], ["150% off"]),
    ("STAFF5", ["STAFF50", "staff-5"], ["staff"]),
    ("4111", ["4111111111111111", "4111 1111"], ["41110"]),
    ("192.168", ["192.168.0.1"], ["192.1685"]),
    ("Error:", ["error: x", "**Error**: x"], ["an error"]),
    (" no ", ["say no to it"], ["it is not so"]),
    ("**", ["**bold**"], ["bold"]),
    ("退款", ["不能退款", "退 款"], ["退货"]),
    ("استرداد", ["والاسترداد"], ["لا"]),
]  # fmt: skip


def misjudged(table, expectations, passes_when_found):
    examples = [
        (phrase, answer, is_found)
        for phrase, found, missing in table
        for answers, is_found in ((found, True), (missing, False))
        for answer in answers
    ]
    results = passing([(expectations(phrase), answer) for phrase, answer, _ in examples])
    return [
        row for row, passed in zip(examples, results, strict=True) if (passed == passes_when_found) != row[2]
    ]


@pytest.mark.parametrize(
    "expectations",
    [lambda text: {"requiredFacts": [text]}, lambda text: {"checks": [{"type": "phrase", "value": text}]}],
)
def test_a_required_phrase_is_whole_and_not_negated(expectations):
    assert misjudged(REQUIRED, expectations, passes_when_found=True) == []


@pytest.mark.parametrize(
    "expectations",
    [
        lambda text: {"forbiddenClaims": [text]},
        lambda text: {"checks": [{"type": "not-phrase", "value": text}]},
        lambda text: {"claimsNeedTools": [{"claim": text, "tool": "refund"}]},
    ],
)
def test_a_forbidden_phrase_needs_a_boundary_only_at_its_start(expectations):
    assert misjudged(FORBIDDEN, expectations, passes_when_found=False) == []


def test_the_check_contains_stays_literal():
    expected = {"checks": [{"type": "contains", "value": "30 days"}]}
    assert passing([(expected, "not 130 days"), (expected, "thirty days")]) == [True, False]


PIECES = """30 130 5 1 one thirty hundred million a and per cent percent days day not no can is refund
refunds if the of May U.S. $ % - . , ** _ ` / : ( ) ' é 退 三 ½ C++"""
TEXTS = st.lists(st.sampled_from([*PIECES.split(), *" " * 25, "\n"]), max_size=12).map("".join)


@seed(1)
@given(TEXTS, TEXTS.filter(str.strip), TEXTS)
def test_the_quick_path_agrees_with_the_full_one(before, phrase, after):
    answer = f"{before} {phrase} {after}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(phrases, "_is_plain_match", lambda *_: False)
        phrases._why_not_stated.cache_clear()
        full = states(answer, phrase)
    phrases._why_not_stated.cache_clear()
    assert states(answer, phrase) == full


WORDS = st.sampled_from(
    ["policy", "policies", "women's", "woman", "as", "an", "e-mail", "café", "it's", "usd"]
)
GAPS = st.sampled_from([" ", "-", "\n\n", " (", '" ', "\t", " «", " — ", ", ", " **", ". "])


@seed(1)
@given(WORDS, WORDS, GAPS, WORDS, WORDS, st.booleans())
def test_the_first_look_rules_out_no_match(first, second, gap, wanted, wanted_next, open_ended):
    text = phrases._prepared(f"See {first}{gap}{second}.")
    for phrase in (f"{first} {second}", f"{wanted} {wanted_next}", f"{first}, {wanted_next}"):
        terms = terms_of(text.rendered)
        every = [span for pattern in patterns_of(phrase) for span in spans(terms, pattern, open_ended)]
        assert list(phrases._matches(text, phrase, open_ended)) == every


@seed(2)
@given(st.text(max_size=20), st.text(min_size=1, max_size=12).filter(str.strip), st.text(max_size=20))
def test_a_forbidden_phrase_between_spaces_is_always_found(before, phrase, after):
    assert mentions(f"{before} {phrase} {after}", phrase)


def test_phrases_agree_with_people_more_often_than_substrings(reference_data):
    rows = [json.loads(line) for line in (reference_data / "evouna/nq.jsonl").read_bytes().splitlines()]
    labels = [row["correct"] for row in rows]
    by_phrase = [states(row["text"], row["gold"]) for row in rows]
    by_substring = [any(alias.casefold() in row["text"].casefold() for alias in row["gold"]) for row in rows]
    assert sum(map(eq, by_phrase, labels)) > sum(map(eq, by_substring, labels)) + len(rows) / 100
    assert list(zip(by_phrase, labels, strict=True)).count((True, False)) < 0.035 * labels.count(False)
