"""Which source files a module consists of, found without running it."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from evalkit.util.encoding import file_digest

_ENVIRONMENTS = {Path(sys.prefix), Path(sys.base_prefix)}


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python or a library, and so not to the project."""
    return "site-packages" in path.parts or any(
        path.is_relative_to(prefix / "lib") for prefix in _ENVIRONMENTS
    )


def import_roots(project: Path) -> list[Path]:
    """Where the user's own modules come from: the project, then the path, libraries aside."""
    on_path = [root for entry in sys.path if not is_installed(root := Path(entry).absolute())]
    return [root for root in dict.fromkeys([project, project / "src", *on_path]) if root.is_dir()]


def find_module(name: str, roots: list[Path]) -> Path | None:
    for root in roots:
        stem = root.joinpath(*name.split("."))
        for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if path.is_file():
                return path
    return None


def module_files(name: str, roots: list[Path]) -> dict[str, str]:
    """Hashes of the module, and of every module under `roots` that it imports, however indirectly."""
    files: dict[str, str] = {}
    waiting, seen = [name], {""}
    while waiting:
        module = waiting.pop()
        if module in seen:
            continue
        seen.add(module)
        waiting.append(module.rpartition(".")[0])
        is_evalkit = module.split(".")[0] == "evalkit" and not module.startswith("evalkit.demo")
        if not is_evalkit and (path := find_module(module, roots)):
            files[module] = file_digest(path)
            waiting.extend(_imports(path, module))
    return files


def _imports(path: Path, module: str) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:
        return  # Importing it reports that better, if it is ever imported.
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else []
            parent = [*start, node.module] if node.module else start
            yield from (".".join([*parent, alias.name]) for alias in node.names)
