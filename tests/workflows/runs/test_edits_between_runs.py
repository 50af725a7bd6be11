"""What is edited between two commands on one folder cannot slip into a pass."""

import sys
import tempfile
from pathlib import Path

import pytest
from support import case, commit_all, gate_named, recorded

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [case(name) for name in "abc"]
APP = """
import json, os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

def reply(case_id):
    with open("calls.txt", "a") as log:
        log.write(case_id)
    cache = Path("cache.json")
    cache.write_text((cache.read_text() if cache.exists() else "") + case_id)
    if case_id == "b" and os.environ.get("DOWN"):
        raise ConnectionError
    with ThreadPoolExecutor() as pool:
        return " ".join(pool.map(Path.read_text, sorted(Path("prompts").iterdir())))

def answer(request):
    return reply(request.id)

if __name__ == "__main__":
    print(json.dumps(reply(json.load(sys.stdin)["id"])))
"""
SCRIPT = """
echo call >> calls.txt
if grep -q '"id":"b"' && [ -n "$DOWN" ]; then exit 1; fi
echo "\\"$(cat prompts/*)\\""
"""
SIDES = {
    "in process": {"python": "edited_app:answer"},
    "isolated": {"python": "edited_app:answer", "isolate": True},
    "python command": {"command": [sys.executable, "edited_app.py"]},
    "shell command": {"command": "sh app.sh"},
}


def evaluate(candidate, **parameters):
    baseline = recorded(dict.fromkeys("abc", "P"))
    given = {"cases": CASES, "baseline": baseline, "candidate": candidate, "concurrency": 1, "confirm": False}
    return evalkit.evaluate(given | parameters, "run", reuse=True)


@pytest.fixture
def app(project):
    Path("edited_app.py").write_text(APP)
    Path("app.sh").write_text(SCRIPT)
    Path("prompts").mkdir()
    Path("prompts/system.md").write_text("ok")
    Path("cache.json").write_text("warm")


@pytest.mark.usefixtures("app")
@pytest.mark.parametrize("kind", SIDES)
def test_a_run_does_not_resume_across_an_edit_of_a_file_that_its_calls_read(monkeypatch, kind):
    side = SIDES[kind]
    monkeypatch.setenv("DOWN", "1")
    assert evaluate(side).verdict.status == "invalid"
    monkeypatch.delenv("DOWN")

    Path("prompts/system.md").write_text("no")
    with pytest.raises(evalkit.InputError, match=r"called before prompts/system\.md changed"):
        evaluate(side)
    Path("prompts/system.md").write_text("ok")
    Path("prompts/more.md").write_text("Also this.")
    with pytest.raises(evalkit.InputError, match="called before prompts"):
        evaluate(side)

    Path("prompts/more.md").unlink()
    Path("calls.txt").write_text("Another run wrote here.")
    Path("notes.txt").write_text("Nothing reads this.")
    run = evaluate(side)
    assert (run.verdict.status, run.verdict.calls["candidate"]) == ("pass", 4)


@pytest.mark.usefixtures("app")
def test_data_that_a_side_from_git_borrows_is_watched_too():
    Path(".gitignore").write_text("prompts/\n*.json\n")
    commit_all()
    side = SIDES["isolated"] | {"git": "main"}
    evaluate(side)
    assert evaluate(side).verdict.status == "pass"
    Path("prompts/system.md").write_text("no")
    with pytest.raises(evalkit.InputError, match=r"prompts/system\.md"):
        evaluate(side)


def test_a_module_that_a_script_loads_is_watched_and_temporary_files_are_not(project, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(project / "tmp"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    Path("bot.py").write_text("""print('"ok"')""")
    Path("bot.sh").write_text(f"{sys.executable} -c 'import bot'")
    side = {"command": "sh bot.sh"}
    assert [evaluate(side).verdict.status for _ in range(2)] == ["pass", "pass"]
    Path("bot.py").write_text("""print('"no"')""")
    with pytest.raises(evalkit.InputError, match=r"called before bot\.py changed"):
        evaluate(side)


def test_a_new_key_is_no_edit_and_a_new_setting_is():
    def answer(request):
        return Path(".env").read_text()[:2]

    Path(".env").write_text("ok=1\nAPP_API_KEY=first")
    evaluate(answer)
    Path(".env").write_text("ok=1\nAPP_API_KEY=second")
    assert evaluate(answer).verdict.status == "pass"
    Path(".env").write_text("ok=2\nAPP_API_KEY=second")
    with pytest.raises(evalkit.InputError, match=r"\.env changed"):
        evaluate(answer)


def test_a_side_that_never_answered_may_have_its_file_fixed():
    def answer(request):
        return Path("prompt.md").read_text()

    assert evaluate(answer).verdict.status == "invalid"
    Path("prompt.md").write_text("ok")
    assert [evaluate(answer).verdict.status for _ in range(2)] == ["pass", "pass"]


def judged(expectations, **parameters):
    answers = {"baseline": "Refunds take 30 days.", "candidate": "Refunds take 14 days."}
    sides = {side: {"recorded": [{"caseId": "a", "text": text}]} for side, text in answers.items()}
    return evaluate(**sides, cases=[case("a", "high", expectations=expectations)], **parameters)


@pytest.mark.parametrize(
    "versions",
    [
        [["30 days"], ["days"]],
        [["30 days"], [["30 days", "14 days"]]],
        [["30 days"], ["days"], ["days", "Refunds"]],
        [["days"], ["30 days"], ["days", "Refunds"]],
    ],
)
def test_expectations_weakened_after_capture_need_review(versions):
    runs = [judged({"requiredFacts": facts}) for facts in versions]
    assert runs[-1].verdict.status == "review"
    assert "a expects less" in gate_named(runs[-1], "gates_frozen").detail


def test_stricter_expectations_and_a_return_to_the_first_ones_pass():
    first = {"requiredFacts": ["days"], "forbiddenClaims": ["no refunds ever"]}
    stricter = {"requiredFacts": ["Days", "refunds take"], "forbiddenClaims": ["no refunds"]}
    first["checks"] = [{"type": "contains", "value": "days"}]
    stricter["checks"] = [{"type": "contains", "value": " days.", "name": "ends well"}]
    assert [judged(version).verdict.status for version in (first, stricter, first)] == ["pass"] * 3


@pytest.mark.parametrize(
    ("strict", "lenient"),
    [
        ({"type": "contains", "value": "30 days"}, {"type": "contains", "value": "days"}),
        (lambda output: "30" in output.text, lambda output: "days" in output.text),
    ],
    ids=["value", "code"],
)
def test_a_shared_check_weakened_after_capture_needs_review(strict, lenient):
    assert judged({}, checks=[strict]).verdict.status != "pass"
    assert [gate.name for gate in judged({}, checks=[lenient]).verdict.reasons] == ["gates_frozen"]
