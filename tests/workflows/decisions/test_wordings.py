"""`grader-wrong` with a wording adds it to the case file, and a withdrawal takes it out."""

import json
from pathlib import Path

import pytest
from support import command

import evalkit

pytestmark = pytest.mark.usefixtures("project")
ROWS = [
    {"id": name, "input": f"Is {name} 30 days?", "risk": "high", "requiredFacts": ["30 days", "free"]}
    for name in "ab"
]
YAML = """# Refunds
- {id: a, input: 'Is a so?', requiredFacts: [30 days]}
- id: b
  input: Is b so?
  risk: high
"""
FILES = {
    "lines.jsonl": "".join(json.dumps(row) + "\r\n" for row in ROWS),
    "list.json": json.dumps(ROWS, indent=2),
    "block.yaml": YAML + "  requiredFacts:\n    - 30 days  # policy\n    - free\n",
    "flow.yaml": YAML + "  requiredFacts: [free, ['30 days', 4 weeks]]\n",
    "nested.yaml": YAML + "  requiredFacts:\n    - - 30 days\n      - 4 weeks\n",
    "lone.yaml": YAML + "  requiredFacts: 30 days\n",
}


def old(request):
    return "It is free for 30 days."


def new(request):
    return "It is free for a month, in all." if request.id == "b" else old(request)


def release(file, out=None, **options):
    return evalkit.evaluate({"cases": file, "baseline": old, "candidate": new}, out, **options)


def ruling(wording="a month, in all", decision="grader-wrong"):
    return evalkit.Decision(decision, "Reviewer", "Same thing.", "b", wording=wording)


def blocked(name="lines.jsonl"):
    Path(name).write_bytes(FILES[name].encode())
    run = release(name, "outputs/run")
    assert run.verdict.status == "block"
    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_nobody_rules_on_a_wording_twice(name):
    run = blocked(name)
    run.decide(ruling())
    assert (run.verdict.status, release(name).verdict.status) == ("pass", "pass")
    kept = Path(name).read_bytes().decode().splitlines(keepends=True)
    assert len([line for line in FILES[name].splitlines(keepends=True) if line not in kept]) <= 1
    run.decide(ruling(None, "withdrawn"))
    assert (run.verdict.status, release(name).verdict.status) == ("block", "block")


def test_grading_the_same_folder_again_takes_the_wording_as_approved():
    blocked().decide(ruling())
    assert release("lines.jsonl", "outputs/run", reuse=True).verdict.status == "pass"


@pytest.mark.parametrize(
    ("decision", "message"),
    [(ruling("a year"), "no failed answer of the candidate has"), (ruling("is"), "the question has"),
     (ruling(decision="accepted"), "goes with `grader-wrong`")],
)  # fmt: skip
def test_a_faulty_wording_changes_nothing(decision, message):
    run = blocked()
    with pytest.raises(evalkit.InputError, match=message):
        run.decide(decision)
    assert Path("lines.jsonl").read_bytes().decode() == FILES["lines.jsonl"]
    assert evalkit.load_run(run.path).verdict.status == "block"


def test_cases_that_cannot_be_edited_are_refused():
    Path("cases.csv").write_text("id,question,must contain,risk\nb,Is b so?,30 days,high\n")
    for source, message in (("cases.csv", "edit the case by hand"), (ROWS, "in no file of this project")):
        with pytest.raises(evalkit.InputError, match=message):
            release(source).decide(ruling())


@pytest.mark.slow
def test_the_command():
    options = "--case b --as grader-wrong --by Reviewer --note Same --wording".split()  # noqa: SIM905
    done = command("decide", blocked().path, *options, "a month")
    assert (done.returncode, 'Added "a month" to b' in done.stdout) == (0, True)
