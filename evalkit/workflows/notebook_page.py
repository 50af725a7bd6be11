"""Renders any notebook as one page that works offline.

`evalkit page` uses a notebook's saved outputs. It executes the notebook, from the project folder, if there
are none, or with `-p` or `--execute`. The notebook's file never changes. A cell that failed or never ran is
an error, and removes the older page. A `require_pass` that stops on a block is not a failure, so CI must take
its status from the gate.

While the page is made, every run is the redacted one, and the outputs are searched for hidden texts, the
project's `redact` patterns and secrets. Pictures cannot be searched, and prose is searched only for secrets.
In a project with any redaction, or with a shadow or canary run, saved outputs are refused unless the code is
evalkit's own and shows no live text; use `--execute`.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.privacy import rules_in
from evalkit.privacy.patterns import Patterns
from evalkit.records.redaction import Redaction
from evalkit.report.page import fit_to_publish, render_page
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import bundled_folder, display_path, locate, output_path, project_folder
from evalkit.util.secrets import Secrets
from evalkit.workflows.executing import Notebook, execute, failure_in, read_notebook

_ASSIGNED = re.compile(r"^(\w+) *[:=]", re.MULTILINE)


def write_notebook_page(
    notebook: str | Path, out: str | Path, parameters: Mapping[str, Any] | None = None, afresh: bool = False
) -> Path:
    """Write the page of a notebook: a path, or a name such as "history". Returns the page's path.

    The notebook is executed if it has no outputs, is given parameters, or `afresh` is set.
    Its file is never changed. After an error, there is no page at `out`.
    """
    page = output_path(out)
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the page's name must end in .html")
    page.unlink(missing_ok=True)
    source = find_notebook(notebook)
    shown, redacted_runs = read_notebook(source), set[Path]()
    given = parameters or shown["metadata"].get("papermill", {}).get("parameters", {})
    rules = list(_rules_of_project(given))
    if afresh or parameters or not any(cell.get("outputs") for cell in shown["cells"]):
        _check_names(source, shown, parameters or {})
        shown, redacted_runs = execute(source, parameters or {}, project_folder())
    elif rules and (given.get("show_text") or not _has_only_bundled_code(shown)):
        raise InputError(
            f"{display_path(source)}: its saved outputs may show text that this project redacts. "
            "Add --execute, which runs it again on the redacted runs"
        )
    patterns = sorted({pattern for rule in rules for pattern in rule.patterns})
    hiders = [RunData.open(RunFolder(path)).publishable for path in redacted_runs if path.exists()]
    if patterns:
        hiders.append(lambda sentence: Patterns(patterns).hide(sentence, True))
    shown = fit_to_publish(shown, Secrets(), hiders)
    if failure := failure_in(shown):
        raise InputError(f"{display_path(source)} {failure}")
    html = render_page(shown, untitled=source.stem)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(html, "utf-8", errors="replace")
    return page


def find_notebook(notebook: str | Path) -> Path:
    """A file, or else the notebook of that name in the project, or else the one that evalkit ships."""
    known = {
        name: path
        for folder in (bundled_folder(), project_folder())
        for path in folder.glob("notebooks/*.ipynb")
        for name in (f"notebooks/{path.name}", path.name, path.stem)
    }
    if locate(notebook).is_file():
        return locate(notebook)
    if str(notebook) not in known:
        names = sorted({path.stem for path in known.values()})
        raise InputError(f"there is no notebook {notebook}; {suggest(Path(notebook).stem, names)}")
    return known[str(notebook)]


def _check_names(source: Path, notebook: Notebook, parameters: Mapping[str, Any]) -> None:
    """Papermill only warns of a parameter that the notebook does not have."""
    cells = (cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", ()))
    declared = {name for cell in cells for name in _ASSIGNED.findall("".join(cell["source"]))}
    for name in parameters.keys() - declared:
        advice = suggest(name, declared) if declared else "it has no cell with the tag `parameters`"
        raise InputError(f"{display_path(source)} has no parameter {name}; {advice}")


def _rules_of_project(given: Mapping[str, Any]) -> Iterator[Redaction]:
    """The redaction rules of the project's parameter files and runs, and of those that `given` names."""
    named = [locate(value) for value in given.values() if isinstance(value, str) and len(value) < 255]
    files = [*output_path("parameters").glob("*.y*ml"), *filter(Path.is_file, named)]
    yield from filter(None, [rules_in(given), *map(rules_in, files)])
    for path in (*(manifest.parent for manifest in output_path("outputs").rglob("manifest.json")), *named):
        with suppress(InputError):
            if rules := RunFolder(path).manifest().redaction:
                yield rules


def _has_only_bundled_code(notebook: Notebook) -> bool:
    """The bundled notebooks show only redacted runs, however they are executed."""

    def code(of: Notebook) -> set[str]:
        return {
            "".join(cell["source"]).strip()
            for cell in of["cells"]
            if cell["cell_type"] == "code" and "injected-parameters" not in cell["metadata"].get("tags", ())
        }

    bundled = map(read_notebook, bundled_folder().glob("notebooks/*.ipynb"))
    return any(code(notebook) - {""} <= code(original) for original in bundled)
