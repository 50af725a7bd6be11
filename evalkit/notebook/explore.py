"""What explore.ipynb calls."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from evalkit.analysis import coverage as analysis
from evalkit.analysis import grouping
from evalkit.api.run import Run, load_run
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.notebook._display import RunSections, show_section
from evalkit.notebook._parameters import read_options, run_to_read
from evalkit.records.validation import Record
from evalkit.report import blocks, explore
from evalkit.util.errors import InputError
from evalkit.workflows.demo_parameters import demo_parameters, notebook_demo_parameters
from evalkit.workflows.project import parameter_file

if TYPE_CHECKING:
    from evalkit.report.stepper import Stepper

__all__ = [
    "coverage",
    "is_worse",
    "labelled",
    "near_duplicates",
    "open_run",
    "paired",
    "parameters_of",
    "show",
]

coverage, near_duplicates = analysis.coverage, analysis.near_duplicates

_SECTIONS: RunSections = {
    "status": explore.status_line,
    "causes": blocks.causes,
    "culprits": explore.culprits,
}


class _Options(Record):
    stored_run: str | None = None
    parameters_file: str | None = None
    find_culprits: bool = False
    variants: dict[str, list[Any]] | None = None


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
    options = read_options(namespace, _Options)
    return load_run(run_to_read(options.stored_run, options.parameters_file)).published()


def parameters_of(run: Run, parameters_file: str | None = None) -> ParameterSource:
    """Find the parameters with which to call a run's systems again.

    Args:
        run: The run.
        parameters_file: The file that it was gated with; by default the project's own, or the demo's.

    Returns:
        What `evalkit.blame` and `evalkit.sweep` take as their parameters.

    Example:
        >>> parameters_of(run)
        'parameters/release.yaml'
    """
    if parameters_file:
        return parameters_file
    if run.manifest.is_notebook_demo:
        return notebook_demo_parameters()
    if run.manifest.candidate.name == (demo := demo_parameters())["candidate"]["name"]:
        return demo
    if file := parameter_file("release"):
        return file
    raise InputError("this project has no parameter file; set parameters_file to the one that made the run")


def show(run: Run, section: str, stepper: "Stepper | None" = None) -> None:
    """Display a section of the explore notebook.

    Args:
        run: The run.
        section: status, causes or culprits.
        stepper: With this, the section follows the decisions and the filters in it.

    Example:
        >>> show(run, "status")
        block baseline → candidate in outputs/example...
    """
    show_section(_SECTIONS, section, run, stepper)


def labelled(cases: pd.DataFrame, most: int = 12, **columns: str) -> pd.DataFrame:
    """Make columns of any kind fit to group by and to draw.

    A case with a list of values gets a row for each, and a case with no value is under "(none)". Numbers with
    many values become ranges. Other values beyond the `most` that have the most worse cases become "(other)".

    Args:
        cases: `run.results`, or some of its rows.
        most: How many values of each column keep their own label.
        columns: For each new column of labels, the column to make it from.

    Returns:
        A copy with the new columns, sorted so that the labels with the most worse cases come first.

    Example:
        >>> labelled(run.results, tier="customer_tier").groupby("tier", sort=False).size().to_dict()
        {'paid': 2, 'free': 2}
    """
    for name, column in reversed(columns.items()):
        cases = grouping.with_labels(cases, name, column, most)
    return cases


def is_worse(cases: pd.DataFrame) -> "pd.Series[bool]":
    """Say which cases regressed, are suspect, or kept their outcome with a lower score.

    Args:
        cases: `run.results`, or some of its rows.

    Returns:
        True or False for each row.

    Example:
        >>> list(run.results[is_worse].case_id)
        ['refund']
    """
    return grouping.is_worse(cases)


def paired(run: Run, metric: str | None = None) -> pd.DataFrame:
    """Take one metric from `run.results`, for the cases that have it on both sides.

    Args:
        run: The run.
        metric: One of `run.verdict.metrics`. By default the one that the verdict leads with.

    Returns:
        The rows of `run.results`, with the metric in the columns `baseline` and `candidate`, and their
        difference in `change`. `unit` is the case's group or else the case, which statistics count as one.

    Example:
        >>> float(paired(run).change.mean())
        -0.25
    """
    metric = metric or run.verdict.main_metric
    return grouping.paired(run.results, metric, run.verdict.metrics)
