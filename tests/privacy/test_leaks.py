"""Keys reach no file and no terminal, and an answer that holds one is graded on what it said."""

import json
from pathlib import Path

import pytest
from made_up_keys import OPENAI, PLAIN, noise
from page_text import page_text
from support import case, command, data_of, write_parameters

import evalkit

OTHER = "sk" + "-proj-" + noise(48, seed=1)


def files_holding(*keys):
    written = (path for path in Path("outputs").rglob("*") if path.is_file())
    return [str(path) for path in written if any(key[-12:] in page_text(path) for key in keys)]


def evaluate(cases, old, new, out="outputs/a", reuse=False, **more):
    sides = {"baseline": lambda request: old, "candidate": lambda request: new}
    return evalkit.evaluate({"cases": cases, **sides, **more}, out, reuse=reuse)


def outcomes(run):
    return {graded.grade.outcome for graded in data_of(run).evidence["a"].candidate}


@pytest.mark.slow
def test_keys_that_were_never_in_the_environment_are_hidden_in_errors_and_prints(project):
    Path(".env").write_text(f"MAPS={PLAIN}\n")
    Path("other.txt").write_text(other := noise(30))
    Path("app.py").write_text(
        "def old(request):\n    return 'ok'\n"
        "def new(request):\n"
        "    key, other = open('.env').read().strip()[5:], open('other.txt').read()\n"
        "    print('using', key)\n"
        "    raise OSError(f'{key} was refused, and so was https://api.example.com/v1?key={other}')\n"
    )
    file = write_parameters(
        cases=[case("a")], baseline={"python": "app:old"}, candidate={"python": "app:new"}
    )
    done = command("run", file, "--out", "outputs/a")
    printed = done.stdout + done.stderr
    assert "using [secret hidden: MAPS]" in printed and PLAIN not in printed and other not in printed
    assert "?key=[key hidden" in page_text(Path("outputs/a/report.html"))
    assert files_holding(PLAIN, other) == []


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("ok", f"ok {PLAIN}", "block"),
        ("ok", {"text": "ok", "toolCalls": [{"name": "get", "input": {"q": PLAIN}}]}, "block"),
        ("ok", f"ok {OPENAI}", "review"),
        ("ok", {"text": "ok", "toolCalls": [{"name": "get", "input": {"api_key": noise(24)}}]}, "review"),
        (f"ok {OTHER}", f"ok {OPENAI}", "pass"),
        ("ok", "ok, set api_key='YOUR_API_KEY' to your sk-... key", "pass"),
    ],
)
def test_a_known_secret_blocks_and_a_new_key_shape_needs_review(project, old, new, status):
    Path(".env").write_text(f"MAPS_KEY={PLAIN}\n")
    assert evaluate([case("a", "low")], old, new).verdict.status == status
    assert files_holding(PLAIN, OPENAI, OTHER, noise(24)) == []


@pytest.mark.parametrize(
    ("expectations", "outcome"),
    [
        ({"requiredFacts": [OPENAI]}, "pass"),
        ({"requiredFacts": [OTHER]}, "fail"),
        ({"checks": [{"type": "regex", "value": "^Use sk-proj-[A-Za-z0-9]{48}$"}]}, "pass"),
        ({"checks": [{"type": "not-regex", "value": "[A-Za-z0-9]{48}"}]}, "fail"),
        ({"checks": [{"type": "not-contains", "value": "hidden"}]}, "pass"),
    ],
)
def test_a_key_shape_is_graded_as_said_also_when_graded_again(project, expectations, outcome):
    cases = [case("a", "low", f"Is {OTHER} valid?", expectations)]
    sides = f"Use {OPENAI}", {"text": f"Use {OPENAI}"}
    assert outcomes(evaluate(cases, *sides)) == {outcome}
    again = evaluate(cases, *sides, reuse=True, checks=[{"type": "contains", "value": "Use"}])
    assert outcomes(again) == {outcome}
    later = evaluate(cases, *sides, "outputs/b", baseline={"recorded": "outputs/a", "side": "baseline"})
    assert [graded.grade.outcome for graded in data_of(later).evidence["a"].baseline] == [outcome]
    assert files_holding(OPENAI, OTHER) == []


def test_a_grade_that_cannot_be_repeated_without_the_key_is_not_replaced_by_another(project):
    cases = [case("a", expectations={"checks": [{"type": "not-contains", "value": OPENAI[20:26]}]})]
    assert outcomes(evaluate(cases, "none", OPENAI)) == {"fail"}
    for value in ("x1", "x2"):
        again = evaluate(cases, "none", OPENAI, reuse=True, checks=[{"type": "not-contains", "value": value}])
        assert again.verdict.status == "invalid" and "was not stored" in data_of(again).reason("a")


def test_a_case_with_an_example_key_is_resumed_and_decided_on(project):
    cases = [case("a", "high", f"Repeat {OPENAI}", {"requiredFacts": [OPENAI]}), case("b")]
    sides = f"ok {OPENAI}", "ok"
    assert evaluate(cases, *sides).verdict.status == "block"
    cases[1]["tags"] = ["new"]
    run = evaluate(cases, *sides, reuse=True)
    assert (run.manifest.loosened, run.manifest.regraded) == ([], [])
    evalkit.load_run("outputs/a").decide({"case_id": "a", "decision": "accepted", "by": "A", "note": "Fine"})
    assert evalkit.load_run("outputs/a").verdict.status == "pass"


def test_the_judge_is_sent_no_key(project):
    seen = []

    def judge(request):
        seen.append(json.dumps([request.messages, request.vars]))
        return f"I cannot read {OTHER}"

    cases = [case("a", question=f"Is {OTHER} valid?", grading="judge")]
    evaluate(cases, "No.", f"No, use {OPENAI}", judge={"python": judge})
    assert "[key hidden: sk-proj-" in seen[0] and not any(key in "".join(seen) for key in (OPENAI, OTHER))
    assert files_holding(OPENAI, OTHER) == []


def test_a_key_among_a_case_s_labels_reaches_no_table(project):
    evaluate([case("a", tags=["billing", OPENAI], group=OTHER)], "ok", "fine, ok")
    labels = evalkit.load_run("outputs/a").results[["tags", "group"]].to_json()
    assert "billing" in labels and OPENAI not in labels and OTHER not in labels


def test_an_export_hides_the_keys_that_a_query_finds(project):
    evaluate([case("a")], "ok", "fine, ok")
    query = f"select 'see {OPENAI}' as text union all select null union all select 'plain'"
    evalkit.load_history().export("rows.jsonl", query)
    texts = [json.loads(line)["text"] for line in Path("rows.jsonl").read_text().splitlines()]
    assert texts[0].startswith("see [key hidden") and texts[1:] == [None, "plain"]
