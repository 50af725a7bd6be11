import json
from pathlib import Path

import pytest
import yaml
from support import command

import evalkit
from evalkit.files.interop.cases import load_cases
from evalkit.util.errors import Problems

CONFIG = "promptfooconfig.yaml"


def write(**config):
    Path(CONFIG).write_text(yaml.safe_dump({"prompts": ["{{q}}"]} | config, sort_keys=False))


def load(path=CONFIG, **options):
    problems = Problems()
    cases, _, notes = load_cases(Path(path).absolute(), problems, **options)
    return cases, "\n".join(problems), "\n".join(notes)


def passes(tests, **config):
    """Whether each test passes when the system repeats its question."""
    write(tests=tests, **config)
    sides = dict.fromkeys(("baseline", "candidate"), lambda request: request.question)
    return evalkit.evaluate({"cases": CONFIG, **sides}).results.candidate_pass.tolist()


def one(question, *assertions, **more):
    listed = [dict(zip(("type", "value", "weight"), parts, strict=False)) for parts in assertions]
    return {"vars": {"q": question}, "assert": listed, **more}


def test_assertions_keep_their_meaning(project):
    expected = [
        (one("Yes", ("equals", "Yes")), True),
        (one("Yes ", ("equals", "Yes")), False),
        (one("3.5", ("equals", 3.5), ("contains", 3)), True),
        (one("true", ("equals", True)), True),
        (one("Abc", ("contains", "abc")), False),
        (one("Abc", ("icontains", "{{ q | lower }}")), True),
        (one("a b", ("not-contains-all", "a, z")), True),
        (one('{"a": 1}', ("equals", {"a": 1}), ("is-json", "{required: [a]}")), True),
        (one("{}", ("is-json", {"required": ["a"]})), False),
        (one("12\n\n", ("regex", r"^\d+$")), False),
        (one("١٢", ("regex", r"\d")), False),
        (one("a$", ("regex", r"a[$]$")), True),
        (one("a", ("contains", "a", 3), ("contains", "z"), threshold=0.75), True),
        (one("a ", ("contains", "a"), ("contains", "z"), threshold=0.75), False),
        (one("a!", ("contains", "a"), ("contains", "z", 0)), True),
        (one("a?", ("contains", "z"), threshold=0), False),
    ]
    assert passes([test for test, _ in expected]) == [outcome for _, outcome in expected]
    assert "Stricter than promptfoo: with a threshold of 0" in load()[2]


def test_the_default_test_comes_first_and_gives_way(project):
    default = {"vars": {"q": "x", "n": 1}, "threshold": 0.5, "metadata": {"risk": "High", "team": "a"}}
    own = one("b", ("contains", "b"), metadata={"team": "b"})
    apart = one("c", ("contains", "c"), options={"disableDefaultAsserts": True}, threshold=1)
    write(defaultTest=default | {"assert": [{"type": "is-json"}]}, tests=[own, apart])
    first, second = load()[0]
    assert [check.type for check in first.expectations.checks] == ["is-json", "contains"]
    assert (first.input.vars, first.risk, first.metadata) == ({"q": "b", "n": 1}, "high", {"team": "b"})
    assert (first.expectations.threshold, second.expectations.threshold) == (0.5, 1)
    assert [check.type for check in second.expectations.checks] == ["contains"]


def test_lists_and_scenarios_multiply_tests_and_ids_survive_reordering(project):
    tests = [{"description": "Greets", "vars": {"q": ["a", "b"], "to": ["x", "y"], "whole": [1, 2]}}]
    tests += [one("same", ("contains", "a")), one("same", ("contains", "b")), one("z", description="Alone")]
    scenarios = [{"config": [{"vars": {"n": 1}}, {"vars": {"n": 2}}], "tests": [one("{{n}}!")]}]
    write(tests=tests, scenarios=scenarios)
    before = {case.id: case for case in load()[0]}
    assert [case.input.messages[0]["content"] for case in before.values()] == [
        *"aabb", "same", "same", "z", "1!", "2!",
    ]  # fmt: skip
    assert before["Alone"].input.vars == {"q": "z"}
    write(tests=tests[::-1], scenarios=scenarios)
    assert {case.id: case for case in load()[0]} == before


def test_files_are_followed_from_the_config(project):
    Path("suite/more").mkdir(parents=True)
    for name, text in {
        CONFIG: "prompts: [file://chat.json]\ndefaultTest: file://default.yaml\ntests: file://more/*.yaml\n"
        "shared: {polite: {type: llm-rubric, value: Is polite}}",
        "chat.json": '[{"role": "system", "content": "{{policy}}"}, {"role": "user", "content": "{{q}}"}]',
        "default.yaml": "vars: {policy: file://policy.md}",
        "policy.md": 'Say "30 days"\n',
        "more/a.yaml": "- vars: {q: no}\n  assert: [{$ref: '#/shared/polite'}, {type: equals, value: Yes}]",
    }.items():
        Path("suite", name).write_text(text)
    (case,), problems, notes = load(f"suite/{CONFIG}")
    assert [message["content"] for message in case.input.messages] == ['Say "30 days"', "no"]
    assert (case.grading, case.expectations.required_facts) == ("judge", ["Is polite"])
    assert (case.expectations.checks[0].value, problems) == ("Yes", "")
    assert "statement that the `judge`" in notes


def test_expected_columns(project):
    Path("tests.csv").write_text(
        "q,tone,__expected1,__expected2,__description,__metadata:tags[],__threshold\n"
        'a,,007,"not-contains-any: x, y",First,"one,two",0.5\n'
        "b,dry,contians: b,levenshtein(2):c,,,\n"
        "c,dry,grade: Is brief,latency,,,\n"
    )
    write(tests="file://tests.csv")
    (a, b, c), _, notes = load()
    assert (a.id, a.tags, a.expectations.threshold) == ("First", ["one", "two"], 0.5)
    assert a.input.vars == {"q": "a", "tone": ""}
    checks = [(k.type, k.value, k.threshold) for case in (a, b) for k in case.expectations.checks]
    assert checks == [
        ("equals", "007", None),
        ("not-contains-any", ["x", "y"], None),
        ("equals", "contians: b", None),
        ("levenshtein", "c", 2),
    ]
    assert (c.expectations.required_facts, c.expectations.checks[0].threshold) == (["Is brief"], 0.75)
    assert "`contians:` is no assertion type" in notes
    assert [case.id for case in load("tests.csv")[0]] == [a.id, b.id, c.id]


@pytest.mark.parametrize(
    ("test", "named"),
    [
        (one("a", ("python", "file://mine.py")), "python (code"),
        (one("a", ("python", "mine:check")), "python (code"),
        (one("a", ("not-javascript", "1")), "not-javascript (code"),
        (one("a", ("equals", "file://mine.py:check")), "is code, which evalkit never runs"),
        (one("a", ("similar", "b")), "embedding_similarity"),
        (one("a", ("contians", "b")), "did you mean 'contains'"),
        (one("a", ("equals", "{{ env.HOME }}")), "no `env`"),
        (one("a", ("equals", "{{ range.constructor('1')() }}")), "no Call"),
        (one("a", ("equals", "a"), options={"transform": "output"}), "transform"),
        (one("a") | {"assert": [{"type": "equals", "value": "a", "transform": "output"}]}, "`transform`"),
    ],
)
def test_what_is_unsupported_is_named_and_never_passes_or_runs(project, test, named):
    Path("mine.py").write_text("open('ran', 'w')\ndef check(output): return True")
    write(tests=[test])
    cases, problems, _ = load()
    assert cases == []
    assert problems.startswith(f"{CONFIG}:4: unsupported")
    assert named in problems
    Path("kept.jsonl").write_bytes(evalkit.util.encoding.encode(load(keep_unsupported=True)[0][0]))
    with pytest.raises(evalkit.InputError, match=r"'promptfoo:.*' is not a check"):
        evalkit.evaluate({"cases": "kept.jsonl", "baseline": str, "candidate": str})
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ("file://make.py:tests", "is code"),
        ("huggingface://datasets/a/b", "fetches nothing"),
        (f"file://{CONFIG}", "unknown key"),
        ([one("file://make.js")], "is code"),
        ([one("file://absent.md")], "there is no file absent.md"),
        ([{"vars": {"q": "a"}, "asserts": []}], "did you mean 'assert'"),
        ([one("a") | {"assert": [{"$ref": "#/absent"}]}], "there is nothing at #/absent"),
        ([], "holds no tests"),
    ],
)
def test_tests_that_cannot_be_had(project, tests, cause):
    write(tests=tests)
    assert cause in load()[1]


def test_a_template_reaches_data_alone(project):
    prompt = "{{ q.__class__ }}{% for d in docs %}{{ loop.index }}{{ d.t }}{% endfor %}"
    prompt += " {{ (j | load).a }} {{ on }}"
    write(
        prompts=[prompt], tests=[{"vars": {"q": "a", "docs": [{"t": "x"}], "j": '{"a": [1, 2]}', "on": True}}]
    )
    assert load()[0][0].input.messages == [{"role": "user", "content": "1x 1,2 true"}]


def test_import_writes_nothing_until_it_is_told_what_to_do_with_the_unsupported(project):
    write(tests=[one("a", ("contains", "a"), ("javascript", "output.length > 1"))])
    arguments = ["cases", "import", CONFIG, "--out", "cases.jsonl"]
    assert "--keep-unsupported" in command(*arguments).stderr
    assert not Path("cases.jsonl").exists()
    assert (
        "refused by every run until replaced: javascript" in command(*arguments, "--keep-unsupported").stdout
    )
    assert "output.length > 1" in str(
        json.loads(Path("cases.jsonl").read_text())["expectations"]["checks"][1]
    )
    assert "cases.jsonl exists" in command(*arguments, "--keep-unsupported").stderr


def test_promptfoos_own_examples(reference_data):
    found = {}
    for path in (reference_data / "other-tools/promptfoo").rglob("promptfooconfig.*"):
        cases, problems, _ = load(path, keep_unsupported=True)
        found[path.parent.name] = (len(cases), bool(load(path)[1]))
        assert not problems or "there is no file" in problems
    whole = {"getting-started": 2, "gpt-4o-vs-4o-mini": 15, "simple-cli": 4, "simple-csv": 4, "tool-use": 4}
    partial = {"json-output": 2, "named-metrics": 5, "openai-tools-call": 4, "select-best-example": 2}
    partial |= {"self-grading": 10, "simple-test": 5, "rag-eval": 0}
    whole["paired"] = 12
    assert found == {name: (count, name in partial) for name, count in (whole | partial).items()}
