import ast
import subprocess
import sys

from support import REPOSITORY, case, recorded, write_parameters

LAYERS = [
    "version",
    "collector",
    "wording",
    "errors",
    "project",
    "git",
    "secrets",
    "stats",
    "records",
    "store",
    "interop",
]
LAYERS += [
    "usercode",
    "systems",
    "capture",
    "judging",
    "scoring",
    "cluster",
    "comparison",
    "gates",
    "privacy",
    "analysis",
]
LAYERS += [
    "views",
    "pipeline",
    "run",
    "notebook",
    "papermill_engine",
    "review",
    "history",
    "rollout",
    "cli",
    "demo",
]
LAYERS += ["__init__", "__main__"]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".") for alias in node.names
            )
            yield from (name.split(".")[1] for name in names if name.startswith("evalkit."))


def test_imports_point_one_way():
    package = REPOSITORY / "evalkit"
    upward = [
        f"{path.relative_to(package)} imports {part}"
        for path in package.rglob("*.py")
        if not path.is_relative_to(package / "starter")
        for part in imported_parts(path)
        if LAYERS.index(part) > LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
    ]
    assert upward == []


def test_gate_loads_no_heavy_library(project):
    cases = [case(str(n), tags=[str(n % 2)]) for n in range(40)]
    sides = [recorded({str(n): letters[n % 2] for n in range(40)}) for letters in ("PP", "PF")]
    write_parameters("p.yaml", cases=cases, baseline=sides[0], candidate=sides[1])
    script = "import sys; from evalkit.cli import main; main(['gate', 'p.yaml']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert printed.startswith("BLOCK")
    assert not {"pandas", "scipy", "plotly", "IPython"} & set(printed.splitlines()[-1].split())
