"""What explore.ipynb calls."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from evalkit.analysis import coverage as analysis
from evalkit.api.run import Run, load_run
from evalkit.notebook._display import RunSections, display, show_section
from evalkit.notebook._parameters import read_options, run_to_read
from evalkit.records.validation import Record
from evalkit.report import explore
from evalkit.report.stepper import Stepper

__all__ = ["coverage", "filters_for", "open_run", "preview", "show"]

coverage = analysis.coverage

_SECTIONS: RunSections = {
    "status": explore.status_line,
    "causes": explore.causes,
    "spending": explore.spending_by_movement,
    "coverage": explore.coverage,
    "near_duplicates": explore.near_duplicates,
}


class _Options(Record):
    stored_run: str | None = None


def open_run(namespace: Mapping[str, Any]) -> Run:
    """Open `stored_run`, or else the latest run, or else run the project's parameter file, or else the demo.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The run, with its redaction rules applied.

    Example:
        >>> open_run({}).path.name
        'example'
    """
    return load_run(run_to_read(read_options(namespace, _Options).stored_run)).published()


def show(run: Run, section: str, stepper: Stepper | None = None) -> None:
    """Display a section of the explore notebook.

    Args:
        run: The run.
        section: status, causes, spending, coverage or near_duplicates.
        stepper: With this, the section is updated after each decision that is made in it.

    Example:
        >>> show(run, "status")
        block baseline → candidate in outputs/example...
    """
    show_section(_SECTIONS, section, run, stepper)


def filters_for(run: Run, stepper: Stepper) -> explore.Filters:
    """Make bars of the cases by risk, tag, cause and so on. A click on one narrows the stepper.

    Args:
        run: The run.
        stepper: The stepper to narrow.

    Returns:
        A widget. `choose(by, value)` does what a click does, and `case_ids` are the cases that are left.

    Example:
        >>> filters = filters_for(run, run.stepper())
        >>> filters.choose("risk", "high")
        >>> filters.case_ids
        ['refund']
    """
    return explore.Filters(run, stepper)


def preview(frame: pd.DataFrame, rows: int = 6) -> None:
    """Display a DataFrame's first rows. Unlike pandas' own display, it never typesets "$5 or $6" as maths.

    Args:
        frame: Any DataFrame.
        rows: How many rows to show.

    Example:
        >>> preview(run.results[["case_id", "movement"]], rows=1)
        case_id...The first 1 of 4 rows.
    """
    display(explore.preview(frame, rows))
