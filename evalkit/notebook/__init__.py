"""What the notebooks call, so that their cells stay short.

Each notebook has a submodule of its name, with a function that opens what its parameters describe:
`release`, `explore`, `noise`, `history`, `review`, `shadow` and `canary`. They are separate so that a
notebook imports only what it shows.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from evalkit.analysis.run_data import RunData, data_of
from evalkit.api.run import Run

if TYPE_CHECKING:
    from evalkit.report.stepper import Stepper

__all__ = ["follow", "heading"]


def follow(plot: Callable[[Run], object] | object, run: Run, stepper: "Stepper") -> None:
    """Display a chart or a table that follows the stepper's filters and decisions.

    The function is called again after each decision, and with a run that holds only the cases that pass the
    filters. That run's counts and means are those of its cases, and its status is the whole run's. In the
    other direction, a click on a plotly mark or a selection of marks narrows the stepper, if the figure has
    case ids in its `custom_data`. A saved notebook and a published page show the whole run.

    Args:
        plot: A function of `evalkit.plots`, or your own, which may return anything that a cell can display.
            A DataFrame that you made already follows by its `case_id` column. Any other value, such as a
            finished figure, cannot be made again and is displayed as it is.
        run: The run to draw.
        stepper: The widget in which filters are set and decisions are made.

    Example:
        >>> evalkit.notebook.follow(evalkit.plots.movement_by_risk, run, run.stepper())
        Chart(...)
    """
    from evalkit.report import live

    def view(data: RunData) -> object:
        if callable(plot):
            return plot(Run(data))
        if "case_id" in getattr(plot, "columns", ()):
            from evalkit.analysis import frames

            return frames.brought_up_to_date(plot, made_from, data)
        return plot

    made_from = data_of(run)
    live.follow(view, run, stepper, filters=True)


def heading(title: str, text: str = "", level: int = 3) -> None:
    """Display a heading from a code cell, for a section that only some runs have.

    Args:
        title: The heading.
        text: A paragraph to put under it.
        level: As in HTML: 2 is larger than 3.

    Example:
        >>> evalkit.notebook.heading("How long did answers take?", "Higher is slower.")
        How long did answers take?...Higher is slower.
    """
    from evalkit.notebook._display import display
    from evalkit.report.markup import Block, tag

    display(Block.of(tag(f"h{level}", title), tag("p", text) if text else ""))
