"""What the notebooks call, so that their cells stay short.

Each notebook has a submodule of its name, with a function that opens what its parameters describe:
`release`, `explore`, `noise`, `history`, `review` and `rollout`. They are separate so that a notebook
imports only what it shows.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from evalkit.api.run import Run

if TYPE_CHECKING:
    from evalkit.report.stepper import Stepper

__all__ = ["follow", "heading"]


def follow(plot: Callable[[Run], object] | object, run: Run, stepper: "Stepper") -> None:
    """Display a chart, with a notice above it once a decision has made it out of date.

    Args:
        plot: A function of `evalkit.plots`, or your own, which may return anything that a cell can display.
            A figure, table or other value that you made already is displayed as it is.
        run: The run to draw.
        stepper: The widget in which decisions are made.

    Example:
        >>> evalkit.notebook.follow(evalkit.plots.movement_by_risk, run, run.stepper())
        Chart(...)
    """
    from evalkit.report import live

    live.follow((lambda _: plot(run)) if callable(plot) else plot, run, stepper)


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
