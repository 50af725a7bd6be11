"""`evalkit init`: writes a starter project, and leaves every file that exists as it is."""

import shlex
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.util import git
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import bundled_folder, display_path, project_folder

if TYPE_CHECKING:
    from evalkit.workflows.old_notebooks.renew import Renewal

_TEMPLATES = Path(__file__).parent.parent / "starter"
# Each line for .gitignore, with the lines that would do its job already.
_IGNORED = {
    "/outputs/": {"outputs", "outputs/", "outputs/*", "/outputs", "/outputs/*"},
    "__pycache__/": {"__pycache__", "*.pyc", "*.py[cod]"},
    ".ipynb_checkpoints/": {".ipynb_checkpoints"},
}
_CI_FILE = {"github": ".github/workflows/evalkit.yml", "gitlab": ".gitlab-ci.yml"}
_NEXT_STEPS = """
Next:
  1. Try it: {change_folder}evalkit run parameters/release.yaml
  2. Put your own system in parameters/release.yaml, and your own cases in parameters/cases.jsonl.
  3. Look into a run with `evalkit lab`.
  4. To gate pull requests, run `evalkit init --ci github` or `evalkit init --ci gitlab`."""
_CI_STEPS = """
For CI, follow the steps at the top of {file}.
CI installs evalkit from the URL in the variable EVALKIT_SOURCE, which you must set."""
_NOT_AT_THE_TOP = """
CI services read their files only at the top of a repository, so those written here will not run.
To gate pull requests, run this command in {top}."""


def write_starter(folder: str, services: Sequence[str] = ()) -> int:
    project = Path(folder).expanduser()
    is_new = not (project / "parameters/release.yaml").exists()
    outcomes = {name: _copy(source, project / name) for name, source in _sources(is_new, services).items()}
    outcomes[".gitignore"] = _add_ignored(project / ".gitignore")
    for name, outcome in outcomes.items():
        print(f"{outcome:<9}{project / name}")
    if is_new or not services:
        is_here = project.resolve() == Path.cwd()
        steps = _NEXT_STEPS.format(change_folder="" if is_here else f"cd {shlex.quote(str(project))} && ")
        print(steps.rpartition("\n")[0] if services else steps)
    for service in services:
        print(_CI_STEPS.format(file=project / _CI_FILE[service]))
        if outcomes[_CI_FILE[service]] == "kept":
            print("That file was there already. To see evalkit's own, run this in an empty folder.")
    if services and (top := git.repository(project.resolve())) != project.resolve():
        print(_NOT_AT_THE_TOP.format(top=top))
    return 0


def renew_notebooks(folder: str) -> int:
    from evalkit.workflows.old_notebooks.renew import renew

    with chdir(Path(folder).expanduser()):
        notebooks = project_folder() / "notebooks"
        paths = [path for path in notebooks.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts]
        if not paths:
            raise InputError(f"there are no notebooks in {notebooks}")
        problems = Problems()
        for path in sorted(paths):
            with problems.collecting():
                print("\n".join(map(_describe_renewal, renew(path))) or f"kept     {display_path(path)}")
    problems.raise_if_any()
    return 0


def _describe_renewal(renewal: "Renewal") -> str:
    line = f"renewed  {display_path(renewal.path)} (backup: {renewal.backup.name})"
    if renewal.cells_to_edit:
        cells = ", ".join(map(str, renewal.cells_to_edit))
        line += f"\n         Your own code uses names that are gone, in cell {cells}. See CHANGELOG.md."
    return line


def _sources(is_new: bool, services: Sequence[str]) -> dict[str, Path]:
    """A project that has its own parameters does not get the stand-in system and its cases again."""
    sources = {"notebooks/release.ipynb": bundled_folder() / "notebooks/release.ipynb"}
    for name in ("release.yaml", "cases.jsonl", "stand_in.py") if is_new else ("release.yaml",):
        sources[f"parameters/{name}"] = _TEMPLATES / "parameters" / name
    if "github" in services:
        sources |= {f".github/workflows/{path.name}": path for path in sorted(_TEMPLATES.glob("github/*"))}
    if "gitlab" in services:
        sources[".gitlab-ci.yml"] = _TEMPLATES / "gitlab-ci.yml"
    return sources


def _copy(source: Path, target: Path) -> str:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(source.read_bytes())
    except FileExistsError:
        return "kept"
    return "wrote"


def _add_ignored(path: Path) -> str:
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    missing = [line for line, alike in _IGNORED.items() if not {line, *alike} & set(text.splitlines())]
    if not missing:
        return "kept"
    with path.open("a") as file:
        file.write(("" if text.endswith("\n") or not text else "\n") + "\n".join(missing) + "\n")
    return "added to" if text else "wrote"
