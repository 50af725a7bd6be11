"""Displays a part of a report with its heading, or nothing at all where the part has nothing to say."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from IPython.display import display

from evalkit.analysis.run_data import AnyRun, RunData, data_of
from evalkit.report import blocks, charts
from evalkit.report.live import follow
from evalkit.report.markup import Block, fold, note, tag
from evalkit.report.stepper import Stepper

_display: Callable[..., Any] = display


class Heading(NamedTuple):
    title: str
    about: str = ""
    is_folded: bool = False

    def over(self, *parts: str, css: str = "") -> Block:
        about = note(" ".join(self.about.split())) if self.about else ""
        if self.is_folded:
            return Block.of(fold(self.title, about, *parts, css=css))
        return Block.of(tag("div", tag("h2", self.title)), about, *parts)


_CHARTS = {
    Heading("How did cases move at each risk?"): charts.movement_by_risk,
    Heading("Under which tags did they move?"): charts.movement_by_tag,
    Heading("Which slices moved beyond chance?", is_folded=True): charts.slices,
    Heading("Is the difference more than noise?", is_folded=True): charts.differences,
    Heading("Which tags moved at which risk?", is_folded=True): charts.risk_by_tag,
    Heading("How many cases always pass, vary or fail?", is_folded=True): charts.flow,
}


def show_run(run: AnyRun, stepper: Stepper) -> None:
    """The verdict, the charts and the stepper."""
    follow(blocks.verdict, run, stepper)
    for heading, chart in _CHARTS.items():
        show_chart(chart, run, stepper, heading)
    data = data_of(run)
    _display(blocks.planned_tests(data), blocks.failure_origins(data), blocks.judge_record(data), stepper)


def show_block(view: Callable[[RunData], Block], run: AnyRun, stepper: Stepper, heading: Heading) -> None:
    def with_heading(data: RunData) -> Block:
        block = view(data)
        return heading.over(block.content) if block.text else block

    follow(with_heading, run, stepper)


def show_chart(view: Callable[[RunData], Any], run: AnyRun, stepper: Stepper, heading: Heading) -> None:
    """A chart is an output of its own, so the styles hide it while the heading before it is folded."""
    # The whole run's chart, and the one for the stepper's filters.
    draw = lru_cache(maxsize=2)(view)

    def is_empty() -> bool:
        figure = draw(data_of(run))
        return isinstance(figure, charts.Chart) and not figure.data

    follow(lambda _: Block.of() if is_empty() else heading.over(css="ek-over-chart"), run, stepper)
    follow(lambda data: Block.of() if is_empty() else draw(data), run, stepper, filters=True)
