"""In every notebook, a cell that fails to open a run leaves no variable that holds the last one."""

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from support import REPOSITORY, case, recorded

import evalkit

HELD = """print(sorted(name for name, value in list(globals().items())
    if type(value).__module__.startswith("evalkit") and not name.startswith("_")))"""


def test_a_wrong_or_misspelt_parameter_removes_what_was_opened(project):
    sides = {"baseline": recorded({"a": "PP"}), "candidate": recorded({"a": "PF"})}
    log = [{"caseId": f"r{n}", "input": "Hi", "text": "Hi!", "latencyMs": 90} for n in range(50)]
    traffic = {"baseline": {"recorded": log}, "candidate": {"recorded": log[:40]}}
    release = evalkit.evaluate(cases=[case("a")], **sides).path
    folders = dict.fromkeys(("release", "explore", "review"), release) | {
        "history": release.parent,
        "noise": evalkit.measure_noise(cases=[case("a")], baseline=sides["baseline"], repeats=2).path,
        "shadow": evalkit.shadow(traffic).path,
        "canary": evalkit.canary(traffic).path,
    }
    assert folders.keys() == {path.stem for path in REPOSITORY.glob("notebooks/*.ipynb")}
    cells, checks = [], {}
    for name, folder in folders.items():
        own = nbformat.read(REPOSITORY / f"notebooks/{name}.ipynb", as_version=4).cells
        parameters, *later = (cell.source for cell in own if cell.cell_type == "code")
        opening = "\n".join(later[: 1 + next(n for n, code in enumerate(later) if "(globals())" in code)])
        setting = f"{parameters}\n{'folders' if name == 'history' else 'stored_run'} = "
        for fault, failing in {"wrong": [f"{setting}7", opening], "misspelt": [f"{setting}Noen"]}.items():
            checks[name, fault] = before, after = new_code_cell(HELD), new_code_cell(HELD)
            opened = map(new_code_cell, [f"{setting}{str(folder)!r}", opening])
            cells += [*opened, before, *map(new_code_cell, failing), after]
    NotebookClient(new_notebook(cells=cells), kernel_name="python3", allow_errors=True).execute()
    held = {key: [cell.outputs[0].text.strip() != "[]" for cell in pair] for key, pair in checks.items()}
    assert held == {key: [True, False] for key in checks}
