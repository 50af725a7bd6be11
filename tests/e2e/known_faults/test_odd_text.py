"""Odd ids, names and texts on their way through the readers, the store, the reports and the exports."""

import csv
import json
import tempfile
import unicodedata
from contextlib import chdir
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import case, data_of, write_lines

import evalkit
from evalkit.cli import main
from evalkit.review import BlindReview

LOOK_LIKE_VALUES = ["007", "7", "1e3", "1000.0", "1.10", "1.1", "None", "nan", "null", "true", "N/A"]
LOOK_LIKE_CODE = [
    "../x",
    "a|b",
    "=1+1",
    "@team",
    "</script>",
    "<!--",
    "it's",
    '"',
    "a,b",
    "a\\b",
    "{x}",
    "%s",
]
LOOK_ALIKE = ["a", "A", "a b", "a  b", "a\tb", "ab", "a\u200fb", "e\u0301", "x" * 40_000, "x" * 40_001]
UNPRINTABLE = ["a\0b", "a\0c", "\x1b[31m", "a\u2028b", "a\nb", "a\x85b", "a\ufeff", "a\uffff", "😀"]
GROUPS = LOOK_LIKE_VALUES, LOOK_LIKE_CODE, LOOK_ALIKE, UNPRINTABLE


def composed(text):
    return unicodedata.normalize("NFC", text)


pieces = st.sampled_from([text for group in GROUPS for text in group if len(text) < 100])
name = st.lists(pieces, min_size=1, max_size=3).map("".join)


@settings(max_examples=8)
@given(st.lists(name, min_size=1, max_size=4, unique_by=composed))
@example(LOOK_LIKE_VALUES)
@example(LOOK_LIKE_CODE)
@example(LOOK_ALIKE)
@example(UNPRINTABLE)
def test_what_goes_in_comes_out(names):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("parameters").mkdir()
        ids = sorted(map(composed, names))
        run = gated(names)
        check_store(run, names, ids)
        check_reports(run, ids)
        check_review(run, len(ids))
        check_history(ids)
        check_exports(ids)
        # Found again by id and by the hash of its input, each answer is the one that was stored.
        again = evalkit.evaluate(
            release(names) | {"baseline": {"recorded": "outputs/run", "side": "baseline"}}
        )
        assert list(again.results.baseline_output_hash) == list(run.results.baseline_output_hash)


def release(names):
    sides = {side: {"recorded": f"{side}.jsonl", "name": names[-1]} for side in ("baseline", "candidate")}
    return {"cases": "cases.jsonl", **sides}


def gated(names):
    write_lines("cases.jsonl", [case(one, "high", f"{one}?", tags=[one], suite=one) for one in names])
    for side, word in (("baseline", "ok"), ("candidate", "wrong")):
        scores = {composed(one): place / 16 for place, one in enumerate(names[:2])}
        rows = [
            {"caseId": one, "text": f"{one} \ud800 {word}", "contexts": [one], "scores": scores}
            for one in names
        ]
        write_lines(f"{side}.jsonl", rows)
    evalkit.evaluate(release(names), "outputs/run")
    return evalkit.load_run("outputs/run")


def check_store(run, names, ids):
    stored = pd.read_parquet("outputs/run/results.parquet")
    assert sorted(stored.case_id) == ids
    assert set(stored.movement) == {"regressed"}
    assert [list(tags) for tags in stored.tags] == [[case_id] for case_id in stored.case_id]
    assert stored.candidate_output_hash.is_unique
    assert run.manifest.candidate.name == names[-1]
    for one in names:
        assert data_of(run).evidence[composed(one)].baseline[0].output.text == f"{one} \ufffd ok"
    for place, metric in enumerate(names[:2]):
        assert run.verdict.metrics[composed(metric)].candidate == place / 16


def check_reports(run, ids):
    run.decide({"case_id": ids[0], "decision": "accepted", "by": ids[-1], "note": ids[0]})
    assert [
        one.case_id for one in data_of(evalkit.load_run("outputs/run")).case_results if one.waived
    ] == ids[:1]
    tests = ElementTree.parse("outputs/run/junit.xml").iter("testcase")
    assert len(list(tests)) >= len(ids)
    assert not {"\0", "\x1b"} & set(Path("outputs/run/summary.md").read_text("utf-8"))


def check_review(run, size):
    review = BlindReview(run, reviewer="=me")
    review.write_sheet("sheet.xlsx")
    cells = [cell for row in openpyxl.load_workbook("sheet.xlsx").active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    review.write_sheet("sheet.csv")
    header, *rows = csv_rows("sheet.csv")
    with Path("back.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:4], "equal", *row[5:]] for row in rows)])
    review.import_answers("back.csv")
    votes = Path("outputs/run/votes.jsonl").read_bytes().splitlines()
    assert len(votes) == len(rows) == size


def check_history(ids):
    history = evalkit.load_history()
    assert len(history.case(ids[0])) == 1
    for name in ("all.parquet", "all.jsonl", "all.csv"):
        history.export(name)
    assert sorted(pd.read_parquet("all.parquet").case_id) == ids
    assert sorted(row["case_id"] for row in json_rows("all.jsonl")) == ids
    assert len(csv_rows("all.csv")) == 1 + len(ids)


def check_exports(ids):
    for tool, file in (("ragas", "ragas.jsonl"), ("promptfoo", "promptfoo.yaml")):
        assert main(["cases", "export", "cases.jsonl", "--to", tool, "--out", file]) == 0
        assert main(["cases", "import", file, "--out", f"from-{tool}.jsonl"]) == 0
        assert sorted(row["id"] for row in json_rows(f"from-{tool}.jsonl")) == ids


def json_rows(file):
    return [json.loads(line) for line in Path(file).read_bytes().splitlines()]


def csv_rows(file):
    with Path(file).open(encoding="utf-8-sig", newline="") as lines:
        rows = list(csv.reader(lines))
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row)
    return rows
