"""`evalkit init`, and the project that it writes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import command, commit_all, git, verdict_in


@pytest.fixture
def starter(project):
    assert command("init").returncode == 0
    return project


def gate(*options):
    return command("gate", "parameters/release.yaml", "--out", "outputs/run", *options).returncode


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_it_writes_only_what_a_first_run_needs_and_passes_without_git(starter):
    written = {path.name for path in Path().rglob("*") if path.is_file()}
    assert written == {".gitignore", "release.ipynb", "release.yaml", "cases.jsonl", "stand_in.py"}
    assert gate() == 0
    assert verdict_in("outputs/run")["metrics"]["pass_rate"]["candidate"] == 1


def test_no_file_is_overwritten(project):
    Path(".gitlab-ci.yml").write_text("ours")
    Path(".gitignore").write_text("*.pyc")

    first, second = (command("init", "--ci", "gitlab").stdout for _ in range(2))

    assert Path(".gitlab-ci.yml").read_text() == "ours"
    assert Path(".gitignore").read_text() == "*.pyc\n/outputs/\n.ipynb_checkpoints/\n"
    assert "kept     .gitlab-ci.yml" in first
    assert "wrote    parameters/release.yaml" in first
    assert "wrote" not in second


def test_a_file_in_place_of_the_folder_is_reported(project):
    Path("taken").write_text("ours")
    done = command("init", "taken")
    assert done.returncode == 2
    assert "taken" in done.stderr
    assert "internal error" not in done.stderr


@pytest.fixture
def branch(starter):
    """The starter with its comment on `git: main` followed, on a branch."""
    edit("parameters/release.yaml", "  # git: main", "  git: main")
    commit_all()
    git("switch", "--create", "change")
    edit("parameters/stand_in.py", "30 days", "14 days")


def test_a_branch_cannot_loosen_its_gates(branch):
    edit("parameters/release.yaml", "high_risk_regressions: 0", "high_risk_regressions: 9")
    assert gate("--gates-from", "main") == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"id": "refund-window", "risk": "high"', '"id": "another-name", "risk": "low"'),
        ('"refund-window", "risk": "high"', '"refund-window", "risk": "low"'),
        ('"30 days"', '"days"'),
    ],
    ids=["removed", "lower risk", "expects less"],
)
def test_a_branch_that_drops_or_weakens_a_case_needs_review(branch, old, new):
    edit("parameters/cases.jsonl", old, new)
    assert gate("--gates-from", "main") == 3
    gates = {gate["name"]: gate for gate in verdict_in("outputs/run")["gates"]}
    assert "refund-window" in gates["cases_kept"]["detail"]


def test_below_the_top_of_a_repository_it_says_that_ci_will_not_find_its_files(project):
    git("init")
    assert "will not run" in command("init", "evals", "--ci", "github").stdout
    assert "will not run" not in command("init", "--ci", "github").stdout


def test_the_github_workflows_pass_actionlint(starter):
    if not shutil.which("actionlint"):
        pytest.skip("needs actionlint on PATH")
    Path("parameters/stand_in.py").unlink()
    command("init", "--ci", "github")
    assert not Path("parameters/stand_in.py").exists()
    workflows = list(Path(".github/workflows").iterdir())
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert len(workflows) == 3
    assert done.returncode == 0, done.stdout + done.stderr
