import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter

from support import REPOSITORY, case, recorded, write_parameters

# Each imports only from those before it.
LAYERS = """version util stats records files systems grading verdict privacy analysis report workflows
    api plots review notebook papermill_engine cli demo __main__""".split()  # noqa: SIM905
MODULES = {
    path.relative_to(REPOSITORY).with_suffix("").parts[1:]: path
    for path in (REPOSITORY / "evalkit").rglob("*.py")
    if not path.is_relative_to(REPOSITORY / "evalkit/starter")
}


def imports():
    """Each module with each of the package's modules that it imports, within functions too."""
    for module, path in MODULES.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "evalkit":
                for alias in node.names:
                    yield module, (*node.module.split(".")[1:], alias.name)


def test_imports_point_one_way():
    upward = [
        f"{'.'.join(module)} imports {'.'.join(imported)}"
        for module, imported in imports()
        if module != ("__init__",) and LAYERS.index(imported[0]) > LAYERS.index(module[0])
    ]
    assert upward == []


def test_no_folder_has_a_cycle_among_its_modules_and_subfolders():
    known = {module[:depth] for module in MODULES for depth in range(1, len(module) + 1)}
    needs = defaultdict(set)
    for module, imported in imports():
        depth = next((n for n, (a, b) in enumerate(zip(module, imported, strict=False), 1) if a != b), 0)
        if depth and module[depth - 1] != "__init__" and imported[:depth] in known:
            needs[".".join(module[:depth])].add(".".join(imported[:depth]))
    # Raises CycleError, which names the modules.
    assert len(list(TopologicalSorter(needs).static_order())) > len(LAYERS)


def test_gate_loads_no_heavy_library(project):
    cases = [case(str(n), tags=[str(n % 2)]) for n in range(40)]
    sides = [recorded({str(n): letters[n % 2] for n in range(40)}) for letters in ("PP", "PF")]
    write_parameters("p.yaml", cases=cases, baseline=sides[0], candidate=sides[1])
    script = "import sys; from evalkit.cli import main; main(['gate', 'p.yaml']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed.startswith("BLOCK")
    assert not {"pandas", "scipy", "plotly", "IPython"} & set(printed.splitlines()[-1].split())
