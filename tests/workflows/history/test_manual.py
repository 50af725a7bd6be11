"""The examples in the pages on privacy, the baseline and history do what they say."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from manual import examples
from support import case, command, commit_all, data_of, recorded

import evalkit

pytestmark = pytest.mark.usefixtures("project")
CASES = [case("refund-annual", "high"), case("b")]


def release(out, answer="P", **more):
    baseline, candidate = (recorded({"refund-annual": letter, "b": "P"}) for letter in ("P", answer))
    return evalkit.evaluate({"cases": CASES, "baseline": baseline, "candidate": candidate} | more, out)


def run_commands(page, but=None):
    lines = [line for block in examples(page, "") for line in block.splitlines()]
    chosen = [line for line in lines if line.startswith("evalkit ") and not (but and re.search(but, line))]
    assert chosen
    for line in chosen:
        done = command(*shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, f"{line}: {done.stderr}"


def test_privacy():
    (python,), (rules,) = examples("privacy", "python"), examples("privacy", "yaml")
    exec(python, {})
    given = {"messages": [{"role": "user", "content": "About ACCT-1"}], "vars": {"customer": "Kim"}}
    cases = [case("refund-annual-002"), case("a", tags=["legal"]), case("b") | {"input": given}]
    side = recorded(dict.fromkeys(("refund-annual-002", "a", "b"), "P"))
    run = evalkit.evaluate({"cases": cases, "baseline": side, "candidate": side} | yaml.safe_load(rules))
    assert not re.search("ACCT-1|Kim", repr(data_of(run.published()).evidence["b"].case))


def test_the_baseline():
    for name, answer in {"pr-418": "P", "pr-419": "F", "march": "F", "april": "P"}.items():
        release(f"outputs/{name}", answer)
    run_commands("baseline")
    run = release("outputs/next", **yaml.safe_load(examples("baseline", "yaml")[0]))
    assert run.verdict.movement["fixed"] == 1


def test_history_which_names_the_commit_that_broke_a_case():
    Path("app.txt").write_text("code")
    commit_all()
    release("outputs/first")
    commit = release("outputs/second", "F").manifest.git_commit
    run_commands("history", but="--demo|s3:")
    assert commit[:10] in command("history", "--case", "refund-annual").stdout
