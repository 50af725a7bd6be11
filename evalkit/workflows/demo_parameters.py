"""The parameters of the built-in demo."""

from typing import Any

from evalkit.files.readers.yaml_files import read_yaml
from evalkit.util.project import bundled_folder


def demo_parameters(name: str = "release") -> dict[str, Any]:
    parameters: dict[str, Any] = read_yaml(bundled_folder() / f"parameters/{name}.yaml")[0]
    return parameters | {"cases": str(bundled_folder() / parameters["cases"])}
