"""A large run stays on disk and keeps its comparison. It must conclude just what a small one does."""

import json
import random
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from decided_runs import said
from support import case, data_of, scripted, write_lines

import evalkit
from evalkit.analysis import run_data
from evalkit.analysis.causes import find_causes
from evalkit.files.store import RunFolder, cache, on_disk
from evalkit.records.votes import Vote
from evalkit.util.errors import InputError
from evalkit.verdict.people.votes import pair_hash
from evalkit.workflows.decisions.record import Additions, renew

pytestmark = pytest.mark.usefixtures("project")
IDS = [f"c{number}" for number in range(14)]
ANSWERS = [{"text": "ok"}] * 6 + [{"text": "wrong"}, {"text": "ok, but", "finishReason": "length"}]


def as_large():
    return patch.object(on_disk, "MOST_CASES_IN_MEMORY", 0)


@contextmanager
def from_cache_alone():
    with as_large(), patch.object(run_data, "read_evidence", side_effect=AssertionError("it read all")):
        yield


def parameters(seed):
    """Files with failures, faults, an error, repeats, scores, costs, tags and groups."""
    draw, repeats = random.Random(seed), 1 + seed % 2
    cases = [
        case(
            name,
            draw.choice(["high", "medium", "low"]),
            tags=[draw.choice("ab")],
            group=draw.choice([None, "g"]),
        )
        for name in IDS
    ]
    given = {"cases": str(write_lines("cases.jsonl", cases))}
    for side, answers in (("baseline", ANSWERS[:7]), ("candidate", ANSWERS[4:])):
        rows = [
            {"caseId": name, "trial": trial, "scores": {"quality": draw.random()}, "cost": draw.random()}
            | ({"error": "down"} if (side, name) == ("candidate", "c0") else draw.choice(answers))
            for name in IDS
            for trial in range(repeats)
        ]
        given[side] = {"recorded": str(write_lines(f"{side}.jsonl", rows))}
    limits = {"invalid_pairs": 1, "min_reviewed_cases": 2, "max_cost_increase": 0.1, "min_pass_rate": 0.7}
    return given | {"gates": limits | {"read_dropped_cases": True, "tags": {"a": {"regressions": 1}}}}


def conclusions(folder):
    run = data_of(evalkit.load_run(folder))
    run.verdict.created_at = run.verdict.run_id = ""
    return run.verdict, run.case_results, find_causes(run), Path(folder, "junit.xml").read_text()


def random_step(draw, run):
    name, kind = draw.choice(IDS[:5]), draw.choice(["case"] * 3 + ["grade", "grade", "gate", "vote"])
    if kind == "vote":
        winner, pair = draw.choice(["baseline", "candidate"]), pair_hash(data_of(run).evidence[name])
        vote = Vote(name, draw.choice(["Ann", "Bo"]), winner, pair, "2001-01-01T00:00:00Z")
        return lambda folder: renew(RunFolder(Path(folder)), lambda _: Additions(votes=[vote]))
    if kind == "gate":
        gate = draw.choice([gate for gate in run.verdict.gates if gate.status != "pass" or gate.waived])
        decision = said("withdrawn" if gate.waived else "accepted", gate=gate.name)
    elif kind == "grade":
        decision = said("grader-wrong", name, side=draw.choice(["baseline", "candidate"]))
    else:
        decision = said(draw.choice(["accepted", "regression", "read", "withdrawn", "withdrawn"]), name)
    return lambda folder: evalkit.load_run(folder).decide(decision)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_decisions_and_votes_give_what_a_full_recomputation_gives(seed):
    given, draw = parameters(seed), random.Random(seed)
    with as_large():
        evalkit.evaluate(given, "large")
    evalkit.evaluate(given, "small")
    assert conclusions("large") == conclusions("small")
    assert not list(Path("small").glob("*.cache"))
    for _ in range(12):
        step = random_step(draw, evalkit.load_run("small"))
        with suppress(InputError):
            step("small")
        with suppress(InputError), from_cache_alone():
            step("large")
        assert conclusions("large") == conclusions("small")
    assert len(list(RunFolder(Path("large")).decisions)) > 3


def test_live_systems_are_run_again_and_resumed_alike():
    cases = str(write_lines("cases.jsonl", [case(name, "high") for name in IDS]))

    def gate(folder):
        sides = {"baseline": scripted(c1="PF|P"), "candidate": scripted(c2="F", c3="E|P", c4="F|P")}
        given = {"cases": cases, "concurrency": 1, "remember": False, **sides}
        assert evalkit.evaluate(given, folder).verdict.status == "invalid"
        run = evalkit.evaluate(given, folder, reuse=True)
        run.decide(said("accepted", "c2"))
        verdict = run.verdict
        return verdict.status, verdict.calls, [(r.movement, r.evidence) for r in data_of(run).case_results]

    with as_large():
        large = gate("large")
    assert large == gate("small")
    assert large[2][2][0] == "regressed"


def fail_a_passing_trial():
    grades = [json.loads(line) for line in Path("run/grades.jsonl").read_text().splitlines()]
    next(g for g in grades if g["outcome"] == "pass" and g["slot"][:2] != ["baseline", "c0"])["outcome"] = (
        "fail"
    )
    write_lines("run/grades.jsonl", grades)


def change_cache(change):
    path = Path("run/comparison.cache")
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    "spoil",
    [
        fail_a_passing_trial,
        lambda: change_cache(lambda content: content[:-200]),
        lambda: change_cache(lambda content: content.replace(b"\xc3", b"\xc2")),
        lambda: Path("run/comparison.cache").unlink(),
    ],
)
def test_a_stale_or_damaged_comparison_is_made_again(spoil):
    with as_large():
        evalkit.evaluate(parameters(0), "run")
    spoil()
    shutil.copytree("run", "small")
    for number, how in enumerate((as_large, from_cache_alone), start=1):
        evalkit.load_run("small").decide(said("read", f"c{number}"))
        with how():
            evalkit.load_run("run").decide(said("read", f"c{number}"))
        assert conclusions("run") == conclusions("small")


def test_another_version_does_not_use_the_comparison():
    with as_large():
        run = evalkit.evaluate(parameters(0), "run")
    other_code = patch.object(cache, "_code_hash", return_value="other")
    with other_code, from_cache_alone(), pytest.raises(AssertionError, match="it read all"):
        run.decide(said("read", "c1"))


def test_a_secret_in_a_case_does_not_reach_the_cache(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "q8Zr41mKx07TbWn5")
    given = parameters(0)
    write_lines("cases.jsonl", [case(name, tags=["a", secret]) for name in IDS])
    with as_large():
        evalkit.evaluate(given, "run").decide(said("read", "c1"))
    assert Path("run/comparison.cache").exists()
    assert not any(secret.encode() in path.read_bytes() for path in Path("run").iterdir())
