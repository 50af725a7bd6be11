import math
import runpy
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import REPOSITORY, case, command, data_of

import evalkit
from evalkit.stats.exact_tests import log_fisher, log_sign_test

BENCHMARK = runpy.run_path(str(REPOSITORY / "benchmarks/causes.py"))
LONG = (
    "Thanks for the question. Our policy covers this in some detail, and the short version follows here. " * 2
)


@pytest.fixture
def explain(tmp_path):
    """The causes of 120 cases. `answers(n)` gives case n's two outputs, as text or as a record."""

    def causes(answers, cases=lambda n: {}, size=120):
        pairs = [answers(n) for n in range(size)]
        parameters = {"cases": [case(f"c{n}", **cases(n)) for n in range(size)]}
        for place, side in enumerate(("baseline", "candidate")):
            outputs = ({"text": p[place]} if isinstance(p[place], str) else p[place] for p in pairs)
            parameters[side] = {"recorded": [{"caseId": f"c{n}", **o} for n, o in enumerate(outputs)]}
        return evalkit.evaluate(parameters, tmp_path / "run").found_causes

    return causes


def every_sixth_fails(n):
    return "ok", "ok" if n % 6 else "wrong"


@pytest.mark.parametrize(
    ("marked", "unmarked", "words"),
    [
        ({"tags": ["legacy"]}, {}, 'have the tag "legacy"'),
        ({"suite": "sales"}, {"suite": "docs"}, 'are in the suite "sales"'),
        ({"metadata": {"user": {"language": "de"}}}, {}, 'have the metadata user.language = "de"'),
        ({"question": "Is my Invoice late?"}, {"question": "Is my payment late?"}, 'have the word "Invoice"'),
        ({"question": "请问税怎么算"}, {"question": "请问钱怎么算"}, 'have the word "税"'),
        ({"question": "why " * 90}, {"question": "why"}, "have a longer input (length ≥ 360 characters)"),
    ],
)
def test_names_which_cases_moved(explain, marked, unmarked, words):
    [cause] = explain(every_sixth_fails, lambda n: unmarked if n % 6 else marked)
    assert cause.kind == "cases"
    assert cause.cause.startswith(f"20 of 20 regressions {words}")
    assert cause.cause.endswith(", against 0 of 100 that kept passing.")
    assert cause.case_ids == [f"c{n}" for n in range(0, 120, 6)]


def test_merges_explanations_of_the_same_cases(explain):
    [cause] = explain(every_sixth_fails, lambda n: {"tags": ["a", "b"] * (n % 6 == 0)})
    assert (cause.label, cause.also) == ('have the tag "a"', ['have the tag "b"'])


def test_keeps_separate_explanations_apart(explain):
    causes = explain(every_sixth_fails, lambda n: {"tags": {0: ["a"], 6: ["b"]}.get(n % 12, [])})
    assert [cause.label for cause in causes] == ['have the tag "a"', 'have the tag "b"']


PASSAGES = [{"id": "rules", "text": "The rules."}, {"id": "prices", "text": "The prices."}]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (f"{LONG} ok", {"text": LONG[:50], "finishReason": "length"}, "were cut off at the token limit"),
        (f"{LONG} ok", "I'm sorry, but I can't help with that.", "turned into a refusal"),
        (f"{LONG} ok", "Thanks.", "got a much shorter answer"),
        ("ok", LONG, "got a much longer answer"),
        ("ok", " ", "got an empty answer"),
        ("ok", "```\nwrong\n```", "gained code fences in the answer"),
        ('{"a": "ok"}', '{"a": "wrong"', "stopped being valid JSON"),
        ("ok", "- one\n- two", "gained a list in the answer"),
        (f"{LONG} ok", f"As of March, {LONG} wrong", 'gained "As of March" in the answer'),
        (f"See the handbook. {LONG} ok", f"{LONG} wrong", 'lost "See the handbook" from the answer'),
        ({"text": "ok", "toolCalls": ["search"]}, "wrong", 'stopped calling the tool "search"'),
        (
            {"text": "ok", "contexts": PASSAGES},
            {"text": "wrong", "contexts": PASSAGES[:1]},
            "lost a passage that the baseline retrieved",
        ),
    ],
)
def test_names_what_changed_in_the_answers(explain, before, after, words):
    [cause] = explain(lambda n: (before, before if n % 6 else after))
    assert (cause.kind, cause.label, cause.moved_with, cause.others_with) == ("answers", words, 20, 0)


def test_names_a_check_that_the_baseline_did_not_use_to_fail(explain):
    def answers(n):
        text = "wrong" if n % 6 == 1 else "ok"
        return {"text": text, "latencyMs": 5}, {"text": text, "latencyMs": 5 if n % 6 else 900}

    expectations = {"requiredFacts": ["ok"], "checks": [{"type": "latency", "threshold": 100}]}
    [cause] = explain(answers, lambda n: {"expectations": expectations})
    assert cause.label == 'now fail the check "latency"'


@pytest.mark.parametrize(
    ("right", "wrong", "expectations"),
    [
        ("ok", "wrong", None),
        ("The answer is ok.", "I do not know the answer.", None),
        (f"{LONG} It takes 30 days.", LONG, {"requiredFacts": ["30 days"]}),
        ("Fine.", "Fine. It is always refunded.", {"forbiddenClaims": ["always refunded"]}),
        ('{"a": 1}', "a is 1", {"checks": ["is-json"]}),
        ({"text": "a", "toolCalls": ["search"]}, "a", {"requiredToolNames": ["search"]}),
        ({"text": "correct", "pass": True}, {"text": "not correct", "pass": False}, {}),
    ],
)
def test_the_failure_itself_is_no_cause(explain, right, wrong, expectations):
    assert (
        explain(lambda n: (right, right if n % 6 else wrong), lambda n: {"expectations": expectations}) == []
    )


def test_a_change_in_every_answer_explains_only_a_broad_fall(explain):
    [cause] = explain(lambda n: ("ok", "```wrong```"))
    assert cause.run_wide
    assert cause.cause.endswith("across the run 120 of 120 cases did, against 0 the reverse.")


def test_a_change_in_every_answer_does_not_explain_a_few_failures(explain):
    assert explain(lambda n: ("ok", "```ok```" if n % 12 else "```wrong```")) == []


def test_a_change_in_every_answer_explains_the_one_slice_that_it_broke(explain):
    def cases(n):
        return {} if n % 6 else {"expectations": {"checks": ["is-json"]}}

    causes = explain(lambda n: ('["ok"]', '```json\n["ok"]\n```'), cases)
    assert [c.label for c in causes[:2]] == [
        'are graded by the check "is-json"',
        "gained code fences in the answer",
    ]


@pytest.mark.parametrize(("grouped", "expected"), [(False, 1), (True, 0)])
def test_three_groups_are_not_thirty_cases(explain, grouped, expected):
    def cases(n):
        return {"tags": ["legacy"] * (n < 50), "group": f"g{n // 10}" if grouped else None}

    assert len(explain(lambda n: ("ok", "wrong" if n < 30 else "ok"), cases)) == expected


def test_explains_lower_scores_and_fixes_after_regressions(explain):
    outcomes = [(1, 0), (1, 0.8), (0, 1), (0, 0), (1, 1), (1, 1)]

    def answers(n):
        return [{"text": "ok" if score else "wrong", "scores": {"tone": score}} for score in outcomes[n % 6]]

    causes = explain(answers, lambda n: {"tags": [f"t{n % 6}"], "risk": "low"})
    assert [(cause.explains, cause.label) for cause in causes] == [
        (explains, f'have the tag "t{n}"')
        for n, explains in enumerate(["regressions", "score drops", "fixes"])
    ]


def test_counts_cover_the_whole_of_a_run_that_was_sampled(explain):
    [cause] = explain(
        lambda n: ("ok", "ok" if n % 3 else "wrong"), lambda n: {"tags": [f"t{n % 3 // 2}"]}, 2100
    )
    assert cause.cause == '700 of 700 regressions have the tag "t0", against 700 of 1,400 that kept passing.'


def test_a_secret_in_the_input_reaches_no_sentence(explain, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", secret := "Zq81xLm4Vb7-Tt90PwYh26KdR5")
    causes = explain(
        every_sixth_fails, lambda n: {"question": "my key is " + ("x" * 26 if n % 6 else secret)}
    )
    assert causes
    assert not any(piece in repr(causes).lower() for piece in secret.lower().split("-"))


def test_chance_gets_no_explanation():
    worlds = [BENCHMARK["WORLDS"][name] for name in ("several excuses", "an easy tag", "groups move whole")]
    assert not any(BENCHMARK["explains_chance"](world, seed) for seed, world in enumerate(worlds))


@pytest.mark.parametrize("plant", BENCHMARK["PLANTS"])
def test_what_was_planted_ranks_first(plant):
    assert BENCHMARK["finds_plant"](BENCHMARK["WORLDS"]["free text"], plant, seed=0)


@pytest.mark.parametrize(
    ("name", "expected"), [("leetcode", ["code fences"]), ("prime", ['tag "prime"', "shorter answer"])]
)
def test_explains_the_drift_of_gpt_4(reference_data, tmp_path, name, expected):
    folder = reference_data / "llmdrift" / name
    sides = {"baseline": "gpt-4-0314.jsonl", "candidate": "gpt-4-0613.jsonl"}
    parameters = {"cases": folder / "cases.jsonl"} | {s: {"recorded": folder / f} for s, f in sides.items()}
    best = " ".join(evalkit.evaluate(parameters, tmp_path).causes["cause"][:3])
    assert all(words in best for words in expected)


def test_causes_are_the_same_in_every_process_and_need_no_pandas(explain, tmp_path):
    causes = explain(
        lambda n: (f"{LONG} ok", f"{LONG} ok" if n % 6 else f"First of all, {LONG} and to sum up"),
        lambda n: {"question": "alpha beta" if n % 6 else "gamma delta"},
    )
    code = "import sys, evalkit; print(evalkit.load_run(sys.argv[1]).found_causes, 'pandas' in sys.modules)"
    printed = command("-c", code, tmp_path / "run", program="python", env={"PYTHONHASHSEED": "7"}).stdout
    assert len(causes) == 2
    assert printed == f"{causes} False\n"


@given(*[st.integers(0, 200)] * 4)
def test_p_values_match_scipy(hits, misses, other_hits, other_misses):
    if found := log_fisher(hits, hits + misses, other_hits, other_hits + other_misses):
        expected = stats.fisher_exact([[hits, misses], [other_hits, other_misses]], "greater").pvalue
        assert found == pytest.approx(math.log(expected), abs=1e-6)
    if hits > misses:
        expected = stats.binom.logcdf(misses, hits + misses, 0.5)
        assert log_sign_test(hits, misses) == pytest.approx(expected, abs=1e-6)


TEXTS = st.lists(
    st.sampled_from(["ok", "İ", "税", "```", "{", "_", "\n- a", "a b c", "…", "ς Σ"]), max_size=8
).map(" ".join)
OUTPUTS = st.fixed_dictionaries(
    {"text": TEXTS},
    optional={"toolCalls": st.lists(st.sampled_from("xy")), "contexts": st.lists(TEXTS, max_size=2)},
)
METADATA = st.dictionaries(st.sampled_from("ab"), st.integers() | st.lists(TEXTS) | st.none())


@settings(max_examples=25)
@given(st.lists(st.tuples(TEXTS, METADATA, OUTPUTS, OUTPUTS, st.integers(1, 15)), min_size=1, max_size=5))
def test_any_run_gets_causes_whose_counts_add_up(sorts):
    rows = [sort for *sort, copies in sorts for _ in range(copies)]
    parameters = {"cases": [case(f"c{n}", question=row[0], metadata=row[1]) for n, row in enumerate(rows)]}
    for place, side in ((2, "baseline"), (3, "candidate")):
        parameters[side] = {"recorded": [{"caseId": f"c{n}", **row[place]} for n, row in enumerate(rows)]}
    with tempfile.TemporaryDirectory() as folder:
        run = evalkit.evaluate(parameters, folder)
    for cause in run.found_causes:
        if cause.explains == "broken answers":
            assert cause.cause.startswith(f"In {len(cause.case_ids)} of {len(rows)} cases")
            continue
        movement = {"regressions": "regressed", "fixes": "fixed"}[cause.explains]
        moved = {result.case_id for result in data_of(run).case_results if result.movement == movement}
        assert set(cause.case_ids) <= moved
        assert cause.cause.startswith(f"{len(cause.case_ids)} of {len(moved)} ")
