"""Displays a run in a live notebook, where outputs follow the stepper's filters and decisions."""

import json
from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.core.formatters import DisplayFormatter
from IPython.core.getipython import get_ipython
from IPython.display import display

from evalkit.analysis.run_data import AnyRun, RunData, data_of
from evalkit.analysis.subset import Subset
from evalkit.report.cell_outputs import output_html
from evalkit.report.markup import PLOTLY, Block, asset, tag
from evalkit.report.stepper import Stepper
from evalkit.report.stepper.widget import reply_to
from evalkit.util.encoding import encode

View = Callable[[RunData], object]
# What a cell displays, by media type, and the metadata of each.
Bundle = tuple[dict[str, Any], dict[str, Any]]

_display: Callable[..., Any] = display


def follow(view: View, run: AnyRun, stepper: Stepper, *, filters: bool = False) -> None:
    """Display `view(data_of(run))`, and draw it again after each decision.

    With `filters`, it is drawn for the cases that pass the stepper's filters. A verdict must not be.
    """
    first = view(data_of(run))
    if first is None:
        return
    if isinstance(first, ipywidgets.Widget):
        _display(first)
        return
    LiveOutput(first, view, run, stepper, filters).show()


class LiveOutput(anywidget.AnyWidget):
    """A widget where there is a kernel, and the plain output of the whole run where there is none.

    Filters belong to a browser tab, so each tab asks for its own drawing, and none is stored. After a
    decision a chart waits to be asked too, so that it delays no case, and costs nothing once it is cleared.
    """

    _esm = asset("chart_fit.js") + asset("chart_links.js") + asset("live.js")
    _css = asset("live.css")
    _output = traitlets.Dict().tag(sync=True)
    _stepper = traitlets.Unicode().tag(sync=True)
    _follows_filters = traitlets.Bool().tag(sync=True)
    _is_behind = traitlets.Bool().tag(sync=True)
    _handle: Any = None

    def __init__(self, first: object, view: View, run: AnyRun, stepper: Stepper, filters: bool) -> None:
        self._value, self._view, self._run, self._bundle = first, view, run, _bundle(first)
        super().__init__(_output=_drawing(self._bundle), _stepper=stepper.model_id, _follows_filters=filters)
        self.on_msg(self._answer)
        stepper.observe(self._after_decision, "revision")
        # A widget that is closed loses its `comm`.
        stepper.observe(self._remove, "comm")

    def show(self) -> None:
        self._handle = _display(self, display_id=True)

    def __repr__(self) -> str:
        return repr(self._value)

    def _repr_mimebundle_(self, **options: Any) -> Bundle:
        as_widget, _ = super()._repr_mimebundle_(**options) or ({}, {})
        data, metadata = self._bundle
        return as_widget | data, metadata

    def _after_decision(self, _change: object) -> None:
        if self._follows_filters:
            self._is_behind = True
        else:
            self._draw_again()

    def _draw_again(self) -> None:
        before, self._bundle = self._bundle, self._bundle_for(data_of(self._run))
        with self.hold_sync():
            self._output, self._is_behind = _drawing(self._bundle), False
        # The widget reaches Voila and a reloaded tab; this updates the copy that the notebook saves.
        if self._handle and self._bundle != before:
            self._handle.update(self)

    def _remove(self, _change: object) -> None:
        self.close()
        if self._handle:
            self._handle.update(Block.of())

    def _bundle_for(self, run: RunData) -> Bundle:
        try:
            return _bundle(self._view(run))
        except Exception as error:
            # No cell is running, so there is nowhere else for the error to show.
            return _bundle(Block.of(tag("p", f"This could not be drawn. {type(error).__name__}: {error}")))

    def _answer(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        reply, value = reply_to(request, {"draw": self._drawing_of, "plotly": _plotly_script})
        self.send(reply, [encode(value)])

    def _drawing_of(self, case_ids: list[str] | None) -> dict[str, Any] | None:
        """None for the whole run's drawing: with no filter, or with one that makes no difference."""
        if self._is_behind:
            self._draw_again()
        if case_ids is None:
            return None
        if not case_ids:
            return _drawing(_bundle(Block.of(tag("p", "No case passes these filters."))))
        bundle = self._bundle_for(_subset(data_of(self._run), frozenset(case_ids)))
        return None if bundle == self._bundle else _drawing(bundle)


# Every output asks for the same cases in turn.
@lru_cache(maxsize=1)
def _subset(run: RunData, case_ids: frozenset[str]) -> Subset:
    return Subset(run, [place for place, result in enumerate(run.case_results) if result.case_id in case_ids])


def _bundle(value: Any) -> Bundle:
    if value is None:
        return {}, {}
    if hasattr(type(value), "to_plotly_json") and getattr(value, "_ipython_display_", None):
        # Plotly's own display depends on the user's settings, and has a button that uploads the chart.
        figure = json.loads(value.to_json()) | {"config": {"showSendToCloud": False, "responsive": True}}
        return {PLOTLY: figure, "text/plain": "<Figure>"}, {}
    shell = get_ipython()
    formatter: Any = shell.display_formatter if shell else DisplayFormatter()
    data, metadata = formatter.format(value)
    # An image may come as bytes, which a notebook holds in base 64.
    return {kind: b64encode(v).decode() if isinstance(v, bytes) else v for kind, v in data.items()}, metadata


def _drawing(bundle: Bundle) -> dict[str, Any]:
    data, metadata = bundle
    if PLOTLY in data:
        return {"figure": data[PLOTLY]}
    return {"html": str(output_html({"output_type": "display_data", "data": data, "metadata": metadata}))}


def _plotly_script(_: None) -> str:
    return files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")
