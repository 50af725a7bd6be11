"""`evalkit init`: writes a starter project, and leaves every file that exists as it is."""

import shlex
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.util import git
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import bundled_folder, display_path, project_folder

if TYPE_CHECKING:
    from evalkit.workflows.old_notebooks.renew import Renewal

_TEMPLATES = Path(__file__).parent.parent / "starter"
_IGNORES_OUTPUTS = {"outputs", "outputs/", "outputs/*", "/outputs", "/outputs/", "/outputs/*"}
_NEXT_STEPS = """
Next:
  1. Try it: {change_folder}evalkit run parameters/release.yaml
  2. Put your own system in parameters/release.yaml, and your own cases in parameters/cases.jsonl.
  3. Keep the files for your CI service, delete the others, and follow the steps at their top.
     CI installs evalkit from the URL in the variable EVALKIT_SOURCE, which you must set."""
_NOT_AT_THE_TOP = """
CI services read their files only at the top of a repository, so those written here will not run.
To gate pull requests, run `evalkit init` in {top}."""


def write_starter(folder: str) -> int:
    project = Path(folder).expanduser()
    outcomes = {name: _copy(source, project / name) for name, source in _sources().items()}
    outcomes[".gitignore"] = _ignore_outputs(project / ".gitignore")
    for name, outcome in outcomes.items():
        print(f"{outcome:<9}{project / name}")
    if "kept" in outcomes.values():
        print("\nFiles marked `kept` were there already. To see evalkit's own, run this in an empty folder.")
    is_here = project.resolve() == Path.cwd()
    print(_NEXT_STEPS.format(change_folder="" if is_here else f"cd {shlex.quote(str(project))} && "))
    if (top := git.repository(project.resolve())) != project.resolve():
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
                print(_describe_renewal(path, renew(path)))
    problems.raise_if_any()
    return 0


def _describe_renewal(path: Path, renewal: "Renewal | None") -> str:
    if renewal is None:
        return f"kept     {display_path(path)}"
    line = f"renewed  {display_path(path)} (backup: {renewal.backup.name})"
    if renewal.cells_to_edit:
        cells = ", ".join(map(str, renewal.cells_to_edit))
        line += f"\n         Your own code uses names that are gone, in cell {cells}. See docs/api.md."
    return line


def _sources() -> dict[str, Path]:
    groups = {
        "notebooks": (bundled_folder() / "notebooks").glob("*.ipynb"),
        "parameters": filter(Path.is_file, (_TEMPLATES / "parameters").iterdir()),
        ".github/workflows": (_TEMPLATES / "github").iterdir(),
    }
    sources = {f"{place}/{path.name}": path for place, paths in groups.items() for path in sorted(paths)}
    return sources | {".gitlab-ci.yml": _TEMPLATES / "gitlab-ci.yml"}


def _copy(source: Path, target: Path) -> str:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(source.read_bytes())
    except FileExistsError:
        return "kept"
    return "wrote"


def _ignore_outputs(path: Path) -> str:
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if _IGNORES_OUTPUTS & set(text.splitlines()):
        return "kept"
    with path.open("a") as file:
        file.write("/outputs/\n" if text.endswith("\n") or not text else "\n/outputs/\n")
    return "added to" if text else "wrote"
