"""The causes in the order in which they bear on the verdict."""

from evalkit.analysis.causes.cause import Cause
from evalkit.analysis.causes.search import find_causes
from evalkit.analysis.run_data import RunData


def leading_causes(run: RunData) -> list[Cause]:
    """Where a score holds the release, the causes of its fall come first."""
    is_on_score = bool(run.losses and run.leading_cases)
    return sorted(find_causes(run), key=lambda cause: not (is_on_score and cause.explains == "score drops"))
