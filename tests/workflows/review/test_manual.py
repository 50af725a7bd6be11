"""The examples in the pages on reviews and rollouts run as they are written."""

import csv
import gzip
import shlex
from pathlib import Path

import openpyxl
import pytest
from manual import examples
from support import case, command, recorded, write_lines
from traffic import log

import evalkit


def commands(page, *names):
    lines = "".join(examples(page, "") + examples(page, "sh")).splitlines()
    found = [words[1:] for line in lines if (words := shlex.split(line, comments=True))[1] in names]
    assert found
    return found


@pytest.fixture
def run(project):
    ids = ["refunds-annual-late", *(f"case-{number}" for number in range(20))]
    sides = {"baseline": recorded(dict.fromkeys(ids, "P")), "candidate": recorded(dict.fromkeys(ids, "F"))}
    return evalkit.evaluate({"cases": [case(one, "high") for one in ids], **sides}, "outputs/pr-418")


def test_decisions(run):
    write_lines("decisions-draft.jsonl", [{"case_id": "case-0", "decision": "read", "by": "a", "note": "b"}])
    for words in commands("review", "decide"):
        assert command(*words).stdout.startswith("Recorded 1 decision.")


def test_a_blind_review(run):
    page, sheet, importing, results = commands("blind-review", "review")
    assert [command(*words).returncode for words in (page, sheet)] == [0, 0]
    book = openpyxl.load_workbook("review.xlsx")
    header = [cell.value for cell in book.active[1]]
    for name, value in (("Better answer", "A"), ("Reviewer", "a reviewer")):
        book.active.cell(2, 1 + [title.startswith(name) for title in header].index(True), value)
    book.save("review.xlsx")
    with Path("answers-1.csv").open("w", newline="") as file:
        csv.writer(file).writerows(book.active.values)
    assert "a reviewer has answered 1" in command(*(word.replace("*", "1") for word in importing)).stdout
    assert "Prefer the baseline" in command(*results).stdout
    namespace = {}
    exec(*examples("blind-review", "python"), namespace)
    assert namespace["run"].votes


def test_a_shadow_and_a_canary(project):
    answers = {side: recorded({"a": "P"}) for side in ("baseline", "candidate")}
    evalkit.evaluate({"cases": [case("a")], **answers}, "outputs/pr-418")
    for folder in ("logs", "parameters"):
        Path(folder).mkdir(exist_ok=True)
    for name in ("logs/production.jsonl", "production.jsonl", "canary.jsonl"):
        write_lines(name, [record | {"time": None} for record in log(3000)])
    tenth = Path("production.jsonl").read_bytes().splitlines(keepends=True)[::10]
    Path("logs/shadow.jsonl.gz").write_bytes(gzip.compress(b"".join(tenth)))
    for page, stage in (("rollout", "shadow"), ("canary", "canary")):
        _, parameters, _, out = commands(page, stage)[0]
        Path(parameters).write_text(examples(page, "yaml")[0])
        assert getattr(evalkit, stage)(parameters, out).verdict.status == "pass"
