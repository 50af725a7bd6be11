"""What review.ipynb calls."""

from collections.abc import Mapping
from typing import Any

from evalkit.api.offline import evaluate
from evalkit.files.store import RunFolder
from evalkit.notebook._parameters import read_options
from evalkit.records.validation import Positive, Record
from evalkit.review import BlindReview
from evalkit.util.project import output_path
from evalkit.workflows.demo_parameters import demo_parameters

__all__ = ["open_review"]


class _Options(Record):
    stored_run: str | None = None
    reviewer: str = ""
    size: Positive | None = None
    unblind: bool = False


def open_review(namespace: Mapping[str, Any]) -> BlindReview:
    """Start a blind review of `stored_run`, or else of the latest run under outputs/, or else of the demo.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The review.

    Example:
        >>> open_review({"stored_run": "outputs/example", "reviewer": "QA"})
        <BlindReview of outputs/example>
    """
    options = read_options(namespace, _Options)
    latest = RunFolder.latest(output_path("outputs"))
    run = options.stored_run or (latest.path if latest else evaluate(demo_parameters()))
    return BlindReview(run, options.size, options.reviewer, options.unblind)
