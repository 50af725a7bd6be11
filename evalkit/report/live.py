"""Displays a run in a live notebook, where the verdict follows the decisions made in the stepper."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ipywidgets
from IPython.display import display
from plotly.graph_objects import Figure

from evalkit.analysis.run_data import AnyRun, data_of
from evalkit.report import blocks, charts
from evalkit.report.markup import Block, tag

if TYPE_CHECKING:
    from evalkit.report.stepper import Stepper

_OUT_OF_DATE = "This output is from before a decision. Run its cell again, or reload a presented page."
_CHARTS = {
    "Differences, with 95% intervals": charts.differences,
    "Movement by risk": charts.movement_by_risk,
    "Movement by tag": charts.movement_by_tag,
    "Movement by risk and tag": charts.risk_by_tag,
    "From baseline to candidate": charts.flow,
    "Slices, with 95% intervals": charts.slices,
}


def show(run: AnyRun, stepper: "Stepper") -> None:
    """The verdict, the charts and the stepper."""
    follow(blocks.verdict, run, stepper)
    for heading, chart in _CHARTS.items():
        _display(Block.of(tag("h3", heading)))
        follow(chart, run, stepper)
    data = data_of(run)
    _display(blocks.planned_tests(data), blocks.failure_origins(data), blocks.judge_record(data), stepper)


def follow(view: object, run: AnyRun, stepper: "Stepper") -> None:
    """Display `view(data_of(run))`, or `view` itself if it is not a function.

    A block is redrawn after each decision. Any other output gets a note that it is out of date.
    """
    first = view(data_of(run)) if callable(view) else view
    if first is None:
        return
    # Other outputs could be redrawn in an Output widget, but those often stop Voila from showing the stepper.
    live = _LiveBlock(first if isinstance(first, Block) else Block.of())
    handle = _display(live, display_id=True)
    if not isinstance(first, Block):
        _display(first)

    def redraw(_: object) -> None:
        latest = view(data_of(run)) if callable(view) and isinstance(first, Block | Figure) else None
        if isinstance(latest, Block):
            live.draw(latest)
        elif isinstance(latest, Figure) and latest.to_json() == Figure.to_json(first):
            live.draw(Block.of())
        else:
            live.draw(Block.of(tag("p", tag("b", _OUT_OF_DATE))))
        # The widget reaches Voila and a reloaded tab; this updates the copy that the notebook saves.
        if handle:
            handle.update(live)

    stepper.observe(redraw, "revision")


_display: Callable[..., Any] = display


class _LiveBlock(ipywidgets.HTML):  # type: ignore[misc]
    """A widget where there is a kernel, and plain HTML where there is none."""

    def __init__(self, block: Block) -> None:
        super().__init__(layout={"margin": "0"})
        self.draw(block)

    def draw(self, block: Block) -> None:
        self._text, self.value = block.text, block.html

    def __repr__(self) -> str:
        return self._text

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), "text/html": self.value, "text/plain": repr(self)}
