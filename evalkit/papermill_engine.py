"""Papermill loads this as an entry point, so that plain `papermill` writes a notebook that is fit to publish.

A notebook cannot choose its engine, so this takes the default one's place. It hands every notebook that is
not evalkit's to the engine that was there before, and imports nothing more for those.
"""

import re
import sys
from typing import Any

from papermill.engines import papermill_engines

_usual = papermill_engines.get_engine(None)
nb_kernel_name, nb_language = _usual.nb_kernel_name, _usual.nb_language


def execute_notebook(nb: Any, kernel_name: str, **options: Any) -> Any:
    if not _is_evalkit_notebook(nb):
        return _usual.execute_notebook(nb, kernel_name, **options)
    from evalkit.notebook._engine import PublishingEngine

    return PublishingEngine.execute_notebook(nb, kernel_name, **options)


def _is_evalkit_notebook(nb: Any) -> bool:
    """Whether a cell hands the notebook's parameters to evalkit, as the bundled ones and their copies do."""
    code = "\n".join(cell.source for cell in nb.cells if cell.cell_type == "code")
    return bool(
        re.search(r"^(from|import) evalkit\b", code, re.MULTILINE) and re.search(r"\w\(globals\(\)", code)
    )


papermill_engines.register(None, sys.modules[__name__])
