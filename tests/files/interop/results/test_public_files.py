"""Each real file of another tool gives its own figure, or a reason."""

import json

import pytest
from result_files import movements
from support import data_of

from evalkit import InputError, compare

pytestmark = pytest.mark.usefixtures("project")
# Part of a file's path, and its pass rate as the file states it, or the reason why it has none.
INSPECT = {
    "paired/baseline": 0.75,
    "paired/candidate": 7 / 11,
    "no-samples": "holds no samples",
    "04-00_popularity.json": 2 / 3,
    "mmlu-summary-choices": 0,
    "log_formats": 0,
    "log_streaming": 0.75,
    "log_tool_call_error": "its samples are not scored",
    "15-17-00": "its samples are not scored",
    "15-18-04": 0.8,
}
PROMPTFOO = {
    "promptfooconfig": "is promptfoo's configuration",
    "simple-cli": "have no assertions",
    "simple-test": "have no assertions",
    "node-package": "holds 8 systems",
}


def why_no_figure(*paths):
    try:
        verdict = compare(*paths).verdict
    except InputError as error:
        return str(error)
    assert (verdict.status != "pass", verdict.metrics["pass_rate"].cases) == (True, 0)
    return " ".join(verdict.notes)


@pytest.fixture
def tools(reference_data):
    return reference_data / "other-tools"


@pytest.mark.parametrize(
    ("names", "errors"),
    [
        (["promptfoo/paired/results.json"], ["case-000003"]),
        (["inspect/paired/baseline.eval", "inspect/paired/candidate.eval"], ["case-000003"]),
        (["inspect/paired/baseline.json", "inspect/paired/candidate.json"], ["case-000003"]),
        (["lm-eval/paired/baseline", "lm-eval/paired/candidate"], []),
    ],
)
def test_paired_files(tools, names, errors):
    run = compare(*(tools / name for name in names))
    assert [run.verdict.movement[name] for name in ("regressed", "fixed", "still_failing")] == [2, 1, 2]
    assert [case_id for case_id, moved in movements(run).items() if moved == "incomparable"] == errors
    assert data_of(run).evidence["case-000000"].case.risk == "high"


def test_every_inspect_log(tools):
    for path in (tools / "inspect").rglob("*.[ej]*"):
        expected = next(value for part, value in INSPECT.items() if part in str(path))
        if isinstance(expected, str):
            assert expected in why_no_figure(path, path)
        else:
            assert compare(path, path).verdict.metrics["pass_rate"].baseline == pytest.approx(expected)


def test_every_promptfoo_file(tools):
    for path in (tools / "promptfoo").rglob("*.*[nl]"):
        if reason := next(
            (
                value
                for part, value in PROMPTFOO.items()
                if part in str(path) and ("config" in part or "output" in path.name)
            ),
            None,
        ):
            assert reason in why_no_figure(path)
        elif path.suffix == ".json":
            document = json.loads(path.read_text())
            stats, outputs = (document.get("stats") or document["results"]["stats"]), compare(path).outputs
            counts = [sum(outputs.passed.eq(grade)) for grade in (True, False)] + [outputs.error.count()]
            assert counts == [stats["successes"], stats["failures"], stats.get("errors", 0)]


def test_lm_eval_samples_that_were_cut_say_so(tools):
    for pattern in ("samples_*", "results_*"):
        run = compare(*sorted((tools / "lm-eval/public").glob(pattern)))
        assert movements(run) == {"16": "preserved_pass", "17": "still_failing", "18": "fixed"}
        assert "only 3 of the 100 documents" in " ".join(run.verdict.notes)


@pytest.mark.parametrize("by_cases", [False, True])
def test_llmdrift_table_gives_the_published_figures(reference_data, by_cases):
    folder = reference_data / "llmdrift"
    mapped = {
        "columns": {"id": "dataset,id", "tags": "dataset"},
        "match": "equals",
        "extract": r"\b(yes|no)\b",
    }
    options = {"cases": folder / "prime/cases.jsonl"} if by_cases else mapped
    run = compare(
        folder / "PRIME_FULL_EVAL.csv", baseline_system="gpt-4-0314", candidate_system="gpt-4-0613", **options
    )
    rate, moved = run.verdict.metrics["pass_rate"], run.verdict.movement
    assert (rate.baseline, rate.candidate) == pytest.approx((0.84, 0.511))
    assert (moved["regressed"], moved["fixed"], movements(run)["prime-0"]) == (476, 147, "regressed")
    prime = run.slices().query("by == 'tag' and slice == 'prime'").iloc[0]
    assert (prime.baseline, prime.candidate) == pytest.approx((0.976, 0.024))
