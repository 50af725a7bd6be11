"""`audit`."""

from pathlib import Path

from evalkit.analysis.run_data import RunData, data_of
from evalkit.api.run import Run
from evalkit.api.trying import Try
from evalkit.files.store import RunFolder
from evalkit.records.audit import Audit
from evalkit.util.project import locate
from evalkit.workflows.cases import audit as workflow


def audit(run: Run | Try | str | Path, *, python: bool = False) -> Audit:
    """Find the wrong answers that a suite's checks would pass, as `evalkit audit` does. It calls no model.

    Args:
        run: A release or a try, or its folder. The result is also written there, as audit.json.
        python: Whether to run your Python checks too. Leave it off if they call a model.

    Returns:
        The share of spoilt answers that the checks caught, and the cases that missed them.

    Example:
        >>> evalkit.audit(run).by_kind["the question"].caught > 0
        True
    """
    data = RunData.open(RunFolder(locate(run))) if isinstance(run, str | Path) else data_of(run)
    return workflow.audit(data, python)
