"""The patterns, and the walk over records."""

import unicodedata

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.privacy import Redactor, patterns, redact_cases, redact_message
from evalkit.records.cases import Case, CaseInput
from evalkit.records.judgments import Adjudication, Claim, Findings, Judgment, Preference
from evalkit.records.outputs import Output
from evalkit.records.redaction import Redaction
from evalkit.records.trials import Grade, Trial
from evalkit.records.votes import Vote
from evalkit.util.wording import shorten
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial

PRIVATE = {
    "email": [
        "jane.o'neil+news@mail.example.co.uk",
        "jürgen@bücher.example",
        "a%40example.org",
        "联" * 300 + "a@example.org",
    ],
    "phone": [
        "+49 (0)30 1234567",
        "(415) 555-0132",
        "415.555.0132",
        "020 7946 0958",
        "555-0132",
        "+14155550132",
    ],
    "card": [
        "4929 1234 5678 9012",
        "4929-1234-5678-9012",
        "378282246310005",
        "4929\u00a01234\u00a05678\u00a09012",
    ],
    "iban": ["DE89 3704 0044 0532 0130 00", "GB29NWBK60161331926819"],
    "ssn": ["078-05-1120"],
    "ip": ["192.0.2.17", "2001:db8::8a2e:370:7334"],
}
EXAMPLES = [(name, text) for name, texts in PRIVATE.items() for text in texts]


def hidden(text, *names):
    return redact_message(text, Redaction(patterns=list(names)))


def asking(question):
    return Case("a", CaseInput([{"role": "user", "content": question}]))


@pytest.mark.parametrize(("name", "text"), EXAMPLES)
@pytest.mark.parametrize("frame", ["it is {}, I think", "Tel.{}.", '{{"to": "{}"}}'])
def test_a_named_pattern_hides_its_kind(name, text, frame):
    assert hidden(frame.format(text), name) in (frame.format("[redacted]"), "[redacted].")


def test_named_patterns_leave_ordinary_figures():
    text = "On 2026-03-14 12:30:45, 1,204 of 3,000 cases (p = 0.000123456789012) cost $1,250,000.50 on v1.2.3"
    assert hidden(text, *PRIVATE) == text


@given(st.sampled_from(EXAMPLES), st.integers(1, 40))
def test_a_match_that_a_cut_has_split_is_hidden(example, kept):
    name, text = example
    assert hidden(shorten(f"# {text} # # #", kept + 3), name).replace("[redacted]", "").strip("# …") == ""


def test_overlapping_matches_are_both_hidden_whole():
    assert hidden("xabcdx", "abc", "bcd") == "x[redacted]x"


def test_decomposed_accents_do_not_escape():
    assert hidden(unicodedata.normalize("NFD", "for José"), "José") == "for [redacted]"


def test_a_text_that_cannot_be_searched_in_time_is_withheld(monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.01)
    assert hidden("a" * 60 + "!", "(a|aa)+$") == "[redacted]"


def test_cases_for_export_are_copies():
    original = asking("Mail a@example.org")
    assert redact_cases([original], Redaction(["email"])) == [asking("Mail [redacted]")]
    assert original == asking("Mail a@example.org")


def judged():
    """An answer that holds an address, and a judge that speaks of it in other words."""
    trial = Trial("candidate", Output("a", text="Mail zqx@example.org", pass_reason="it names zqx"))
    findings = Findings([Claim("zqx has a mailbox", 1.0)], questions=["Who is zqx?"], reasons={"tone": "zqx"})
    grade = Grade(trial.slot, "hash", "pass", inapplicable={"recall": "no zqx"}, findings=findings)
    ruling = Adjudication("pair", "a", "accepted", "A", "zqx agreed", "run", "time")
    preference = Preference("pair", "baseline", "names zqx", violated=["zqx"], adjudication=ruling)
    return Evidence(asking("Hello"), [], [GradedTrial(trial, grade)], preference)


@pytest.mark.parametrize(
    "rules",
    [Redaction(["email"]), Redaction(fields=["text"]), Redaction(cases=["A"]), Redaction(everything=True)],
)
def test_a_judge_s_paraphrase_goes_with_what_it_speaks_of(rules):
    redactor = Redactor(rules)
    shown = redactor.evidence(judged())
    assert "zqx" not in str(shown)
    assert (shown.preference.winner, shown.candidate[0].grade.findings.answer[0].in_passages) == (
        "baseline",
        1,
    )
    assert redactor.sentences("1 case: names zqx; 2 × Who is z…") == "1 case: [redacted]; 2 × [redacted]…"


def test_a_case_that_no_rule_touches_keeps_its_reasons():
    assert Redactor(Redaction(["phone"], ["vars"], ["other"])).evidence(judged()) == judged()


def test_a_record_that_redaction_does_not_know_is_withheld():
    class Later(msgspec.Struct):
        words: dict[str, list[str]]
        count: int

    redactor = Redactor(Redaction(everything=True))
    assert redactor.remark(Later({"k": ["zqx"]}, 3)) == Later({"k": ["[redacted]"]}, 3)
    others = [Vote("a", "A", "tie", "pair", "time", "zqx"), Judgment("key", "task", "zqx")]
    assert "zqx" not in str([redactor.remark(record) for record in others])
