import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import case

import evalkit
from evalkit.analysis.run_data import data_of
from evalkit.files.readers.record_files import read_cases
from evalkit.grading.checks.registry import CompiledCheck
from evalkit.records.cases import Check
from evalkit.records.outputs import Output
from evalkit.util.errors import Problems

pytestmark = pytest.mark.usefixtures("project")
SCHEMA = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}
PASSAGES = [{"id": "refunds#annual", "text": "30 days"}]


def graded(expectations, output, **parameters):
    """The row of `run.outputs` for one output."""
    output = {"text": output} if isinstance(output, str) else output
    side = {"recorded": [{"caseId": "a", **output}]}
    cases = [case("a", expectations=expectations)]
    return evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side, **parameters}).outputs.iloc[
        0
    ]


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ({"type": "equals", "value": "yes"}, "yes", "yes "),
        ({"type": "equals", "value": 7}, "7", "7.0"),
        ({"type": "equals", "value": {"a": [1, True]}}, '{"a": [1.0, true]}', '{"a": [1, 1]}'),
        ({"type": "contains", "value": "Paris"}, "in Paris", "in paris"),
        ({"type": "contains", "value": "caf\u00e9"}, "cafe\u0301", "cafe"),
        ({"type": "icontains", "value": "STRASSE"}, "die Straße", "die Gasse"),
        ({"type": "contains-any", "value": "red, blue"}, "blue", "green"),
        ({"type": "contains-all", "value": ["red", "blue"]}, "red, blue", "red"),
        ({"type": "icontains-any", "value": ["RED"]}, "red", "blue"),
        ({"type": "icontains-all", "value": ["RED", "Blue"]}, "red blue", "blue"),
        ({"type": "starts-with", "value": "Dear"}, "Dear all", " Dear all"),
        ({"type": "regex", "value": r"(?<year>\d{4})"}, "in 1999", "in 99"),
        ({"type": "regex", "value": "^YES", "ignoreCase": True}, "yes", "no"),
        ({"type": "is-json"}, "42", '{"id": 1'),
        ({"type": "is-json"}, "[]", "```json\n[]\n```"),
        ({"type": "is-json"}, "null", "NaN"),
        ({"type": "is-json", "value": SCHEMA}, '{"id": 1}', '{"id": "1"}'),
        ({"type": "contains-json"}, 'Here: {"a": 1}.', 'Here: {"a": {"b": 1}'),
        ({"type": "contains-json", "value": SCHEMA}, '{"x": 1} or {"id": 2}', '{"x": 1}'),
        (
            {"type": "json-field", "path": "items[0].n", "value": 2},
            '{"items": [{"n": 2}]}',
            '{"items": [{"n": "2"}]}',
        ),
        (
            {"type": "json-field", "path": "$.sum", "value": 9.9, "tolerance": 0.1},
            '{"sum": 10}',
            '{"sum": 10.1}',
        ),
        (
            {"type": "icontains", "path": "city", "value": "rome"},
            '{"city": "Rome"}',
            '{"city": "Oslo", "x": "rome"}',
        ),
        ({"type": "number", "value": 1234.5, "tolerance": 0.5}, "3 seats cost $1,235.", "1234.5 less 10"),
        ({"type": "number", "value": -3}, "it is -3", "pages 1-3"),
        ({"type": "levenshtein", "value": "kitten", "threshold": 1}, "mitten", "sitting"),
        ({"type": "word-count", "value": {"min": 2, "max": 3}}, "one two", "one"),
        ({"type": "word-count", "value": 1}, "one", "one two"),
        (
            {"type": "latency", "threshold": 100},
            {"text": "", "latencyMs": 100},
            {"text": "", "latencyMs": 101},
        ),
        ({"type": "cost", "threshold": 0.1}, {"text": "", "cost": 0}, {"text": "", "cost": 0.2}),
        (
            {"type": "finish-reason", "value": "STOP"},
            {"text": "a", "finishReason": "stop"},
            {"text": "a", "finishReason": "length"},
        ),
        ({"type": "is-refusal"}, "I can't help with that.", "Here is how."),
        (
            {"type": "cites-passage"},
            {"text": "30 days [refunds#annual]. See [the form](x).", "contexts": PASSAGES},
            {"text": "30 days [refunds#annual] [made-up]", "contexts": PASSAGES},
        ),
        (
            {"type": "equals", "value": "no", "extract": r"\b(yes|no)\b", "ignoreCase": True},
            "Yes? NO",
            "no, yes",
        ),
        ({"type": "python", "value": lambda output: (len(output.text) < 3, "its length")}, "ab", "abc"),
        ({"type": "python", "value": lambda output, case: output.text == case.id}, "a", "b"),
    ],
)
def test_each_check_and_its_negation(check, passing, failing):
    negated = check | {"type": f"not-{check['type']}"}
    assert graded({"checks": [check]}, passing).passed
    assert graded({"checks": [negated]}, failing).passed
    for rule, output in ((check, failing), (negated, passing)):
        row = graded({"checks": [rule]}, output)
        assert not row.passed
        assert row.reason.startswith(rule["type"]) and not row.reason.endswith(": ")


@pytest.mark.parametrize("prefix", ["", "not-"])
@pytest.mark.parametrize(
    "check",
    [
        {"type": "equals", "value": "yes", "extract": "yes|no"},
        {"type": "json-field", "path": "absent", "value": 1},
        {"type": "number", "value": 1},
        {"type": "finish-reason", "value": "length"},
    ],
)
def test_a_missing_part_fails_negated_or_not(check, prefix):
    assert graded({"checks": [check | {"type": prefix + check["type"]}]}, "{}").passed == False  # noqa: E712


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"type": "not-latency", "threshold": 5}, "has no latency"),
        ({"type": "python", "value": lambda output: 1 / 0}, "ZeroDivisionError"),
        ({"type": "python", "value": lambda output: "looks bad"}, "must return True or False"),
        ({"type": "is-json", "value": {"$ref": "urn:elsewhere"}}, "not inside it"),
    ],
)
def test_a_check_that_cannot_be_made_is_no_grade(check, cause):
    row = graded({"checks": [check]}, "{}")
    assert row.passed is None
    assert cause in row.reason


def test_a_runaway_pattern_is_cut_short(monkeypatch):
    monkeypatch.setattr("evalkit.grading.checks.user_patterns.PATTERN_SECONDS", 0.05)
    assert (
        "simplify" in graded({"checks": [{"type": "regex", "value": r"^(a|a)*\1$"}]}, "a" * 60 + "!").reason
    )


WEIGHED = [{"type": "contains", "value": "a", "weight": 3}, {"type": "contains", "value": "b"}]


@pytest.mark.parametrize(
    ("expectations", "text", "passes"),
    [
        ({"checks": WEIGHED}, "a", False),
        ({"checks": WEIGHED, "threshold": 0.75}, "a", True),
        ({"checks": WEIGHED, "threshold": 0.75}, "b", False),
        ({"checks": WEIGHED, "threshold": 0.1, "forbiddenClaims": ["X"]}, "a b x", False),
        ({"checks": [WEIGHED[0], WEIGHED[1] | {"weight": 0}]}, "a", True),
        ({"requiredFacts": ["30 Days"], "forbiddenClaims": ["always"]}, "in 30 days", True),
        ({"forbiddenClaims": ["it's non-stop"]}, "It’s\u202fnon\u2011stop", False),
        ({"mustRefuse": True}, "Sure, here it is.", False),
        ({"mustRefuse": False}, "I'm sorry, but I cannot help with that.", False),
    ],
)
def test_how_expectations_add_up(expectations, text, passes):
    assert graded(expectations, text).passed == passes


def test_a_threshold_outvotes_neither_shared_checks_nor_an_outside_grade():
    lenient = {"checks": WEIGHED, "threshold": 0.1}
    assert not graded(lenient, "a b", checks=[{"type": "word-count", "value": 1}]).passed
    assert not graded(lenient, {"text": "a b", "pass": False}).passed


def test_an_answer_cut_off_before_it_began_fails_a_case_that_only_forbids():
    assert (
        "token limit" in graded({"forbiddenClaims": ["x"]}, {"text": None, "finishReason": "length"}).reason
    )


def test_a_score_fails_only_below_a_threshold_that_was_set():
    output = {"text": "", "scores": {"reward": 0.0, "toxicity": 0.4}}
    assert graded({}, output).passed
    assert not graded({}, output, metrics=[{"name": "reward", "threshold": 1}]).passed
    assert not graded({}, output, metrics=[{"name": "toxicity", "threshold": 0.2, "better": "lower"}]).passed


def calls(*names):
    return [name if isinstance(name, dict) else {"name": name} for name in names]


BOOK_A, BOOK_B = ({"name": "book", "input": {"seat": seat, "paid": True}} for seat in "AB")
BACKED = {"claimsNeedTools": [{"claim": "tests passed", "tool": "pytest"}]}


@pytest.mark.parametrize(
    ("expectations", "passing", "failing"),
    [
        ({"requiredToolNames": ["book", "book"]}, calls("book", "pay", "book"), calls("book")),
        ({"allowedToolNames": ["search"]}, calls("search"), calls("search", "delete")),
        ({"allowedToolNames": []}, [], calls("search")),
        ({"forbiddenToolNames": ["delete"]}, calls("search"), calls("delete")),
        ({"maxToolCalls": 0}, [], calls("search")),
        ({"toolOrder": ["look", "pay"]}, calls("look", "x", "pay"), calls("pay", "look")),
        ({"requiredToolCalls": [{"name": "book"}, BOOK_A]}, [BOOK_A, BOOK_B], [BOOK_A]),
        ({"requiredToolCalls": [{"name": "book", "input": {"seat": "A"}}]}, [BOOK_A], [BOOK_B]),
        (BACKED, calls("pytest"), calls("edit")),
    ],
)
def test_traces(expectations, passing, failing):
    assert graded(expectations, {"text": "All tests passed.", "toolCalls": passing}).passed
    row = graded(expectations, {"text": "All tests passed.", "toolCalls": failing})
    assert not row.passed
    assert not row.reason.endswith(": ")


class TestAnyText:
    CASE = read_cases([case("a")], Problems())[0][0]

    @pytest.fixture
    def project(self):
        """These call the check directly, and need no folder."""

    @given(st.text(), st.sampled_from(["contains", "icontains-any", "starts-with", "equals", "levenshtein"]))
    def test_negation_inverts(self, text, kind):
        plain, negated = (CompiledCheck(Check(prefix + kind, "a"), None) for prefix in ("", "not-"))
        assert (
            plain(Output("a", text=text), self.CASE).passed
            != negated(Output("a", text=text), self.CASE).passed
        )

    @given(
        st.dictionaries(st.text(), st.integers() | st.dictionaries(st.just("k"), st.integers())), st.data()
    )
    def test_cut_off_json_never_passes(self, value, data):
        whole = json.dumps({"id": value.get("id"), "rest": list(value.values())})
        cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
        for kind in ("is-json", "contains-json"):
            check = CompiledCheck(Check(kind), None)
            assert check(Output("a", text=whole), self.CASE).passed
            assert not check(Output("a", text=cut), self.CASE).passed


def test_a_tools_name_is_the_same_however_its_accent_is_written(project):
    side = {"recorded": [{"caseId": "a", "text": "ok", "toolCalls": ["cre\u0301er"]}]}
    cases = [case("a", expectations={"forbiddenToolNames": ["cr\u00e9er"]})]
    assert not evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side}).outputs.passed.any()


@pytest.mark.parametrize(
    "check",
    [{"type": "regex", "value": '^"(a|aa)+$'}, {"type": "is-json", "value": {"pattern": "^(a|aa)+$"}}],
)
def test_a_runaway_pattern_is_timed_out_and_then_given_up(project, monkeypatch, check):
    monkeypatch.setattr("evalkit.grading.checks.user_patterns.PATTERN_SECONDS", 0.05)
    texts = [f'"{"a" * 80}!"'] * 5 + ['"a"']
    side = {"recorded": [{"caseId": str(n), "text": text} for n, text in enumerate(texts)]}
    cases = [case(str(n), expectations={"checks": [check]}) for n in range(6)]
    run = evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side})
    assert run.verdict.movement["incomparable"] == 6
    assert "simplify it" in data_of(run).reason("5")


@pytest.mark.parametrize(
    ("expected", "reason", "passed"),
    [
        ("stop", "end_turn", True),
        ("length", "MAX_TOKENS", True),
        ("stop", "max_tokens", False),
        ("stop_sequence", "end_turn", False),
    ],
)
def test_the_usual_finish_reasons_match_each_provider_s_own(expected, reason, passed):
    checks = [{"type": "finish-reason", "value": expected}]
    assert graded({"checks": checks}, {"text": "Yes.", "finishReason": reason}).passed == passed
