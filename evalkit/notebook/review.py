"""What review.ipynb calls."""

from collections.abc import Mapping
from typing import Any

from evalkit.notebook._parameters import read_options, run_to_read
from evalkit.records.validation import Positive, Record
from evalkit.review import BlindReview

__all__ = ["open_review"]


class _Options(Record):
    stored_run: str | None = None
    parameters_file: str | None = None
    reviewer: str = ""
    size: Positive | None = None
    unblind: bool = False


def open_review(namespace: Mapping[str, Any]) -> BlindReview:
    """Start a blind review of `stored_run`, or else of the latest run.

    Where there is no run, this makes one from the project's parameter file, or else from the demo.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The review.

    Example:
        >>> open_review({"stored_run": "outputs/example", "reviewer": "QA"})
        <BlindReview of outputs/example>
    """
    options = read_options(namespace, _Options)
    run = run_to_read(options.stored_run, options.parameters_file)
    return BlindReview(run, options.size, options.reviewer, options.unblind)
