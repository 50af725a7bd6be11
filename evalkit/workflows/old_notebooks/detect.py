"""Tells whether a notebook is a copy from before 0.3.0."""

import re
from collections.abc import Mapping
from typing import Any

OLD_IMPORT = re.compile(
    r"^\s*(from|import) evalkit\.(views|history|rollout|pipeline|store|project)\b"
    r"|^\s*from evalkit\.review import .*\b(open_review|people_section|what_people_said)\b",
    re.MULTILINE,
)
# A key of the notebook's metadata. Old imports that remain after a renewal are in the user's own cells.
RENEWED = "evalkit_renewed"


def is_outdated(notebook: Mapping[str, Any]) -> bool:
    if RENEWED in notebook.get("metadata", {}):
        return False
    code = ("".join(cell["source"]) for cell in notebook.get("cells", ()) if cell["cell_type"] == "code")
    return any(map(OLD_IMPORT.search, code))


def outdated_message(name: str) -> str:
    return (
        f"{name} is a copy from before evalkit 0.3.0, and imports modules that no longer exist. Run "
        "`evalkit init --renew-notebooks` in the project. It keeps your own cells and parameter values"
    )
