"""The parameters of the built-in demo."""

from typing import Any

from evalkit.files.readers.yaml_files import read_yaml
from evalkit.records.manifest import NOTEBOOK_DEMO
from evalkit.util.project import bundled_folder


def demo_parameters(name: str = "release") -> dict[str, Any]:
    parameters: dict[str, Any] = read_yaml(bundled_folder() / f"parameters/{name}.yaml")[0]
    return parameters | {"cases": str(bundled_folder() / parameters["cases"])}


def notebook_demo_parameters(name: str = "release") -> dict[str, Any]:
    """The demo as a notebook falls back on it. Its label keeps it apart from the project's own runs."""
    parameters = demo_parameters(name)
    for side in ("baseline", "candidate"):
        parameters[side].setdefault("revisions", {})[NOTEBOOK_DEMO] = "yes"
    return parameters | {"remember": False}
