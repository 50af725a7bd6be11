"""Gives a figure that a notebook's cell has made the style of evalkit's own charts."""

from typing import Any

import plotly.graph_objects as go
from plotly.colors import qualitative

from evalkit.report import palette
from evalkit.report.charts.chart import Chart, chart_text

# For a trace that is named after a movement, a side or a verdict.
_BY_NAME: dict[str, str] = {
    **{str(name): colour for name, colour in (*palette.MOVEMENT.items(), *palette.SIDE.items())},
    "pass": palette.BETTER,
    "review": palette.MOVEMENT["suspect"],
    "block": palette.WORSE,
    "invalid": palette.MOVEMENT["incomparable"],
}
_SEQUENCE = (palette.BETTER, palette.WORSE, palette.SIDE["candidate"], palette.NEUTRAL)
_IN_PLACE_OF_PLOTLYS = dict(zip(qualitative.Plotly, _SEQUENCE, strict=False))
# A longer label would leave a phone no room for the bars.
_LONGEST_LABEL = 24


class OwnFigure(Chart):
    """It may hold any text, so unlike a `Chart` it is searched when a page is redacted."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return super()._repr_mimebundle_() | {"text/plain": "<Figure>"}


def styled(figure: go.Figure, empty: str) -> Chart:
    if not any(map(_has_points, figure.data)):
        return Chart.empty(empty)
    layout = figure.layout.to_plotly_json()
    layout.pop("template", None)
    # Plotly Express sets this margin on every figure that has no title.
    if layout.get("margin") == {"t": 60} and not figure.layout.title.text:
        del layout["margin"]
    own = OwnFigure(figure.data, layout)
    # Plotly Express gives these titles to a figure of several columns, and they tell a reader nothing.
    for title in (own.layout.legend.title, own.layout.xaxis.title, own.layout.yaxis.title):
        if title.text in ("variable", "value"):
            title.text = None
    own.update_shapes(line_color=palette.INK, selector=lambda shape: shape.line.color is None)
    labels: dict[str, set[str]] = {"x": set(), "y": set()}
    for trace in own.data:
        _recolour(trace)
        _keep_text_plain(trace)
        for axis, found in labels.items():
            found.update(_texts(getattr(trace, axis, None)))
    for found, update in zip(labels.values(), (own.update_xaxes, own.update_yaxes), strict=True):
        shown = {label: chart_text(label, _LONGEST_LABEL) for label in sorted(found)}
        update(labelalias={label: alias for label, alias in shown.items() if alias != label})
        # Otherwise labels such as "2024" would be taken for numbers.
        update(autotypenumbers="strict")
    return own


def _has_points(trace: Any) -> bool:
    given = [values for axis in "xyz" if (values := getattr(trace, axis, None)) is not None]
    # A kind of trace that has no such axes, as a pie has none, is always drawn.
    return not given or all(any(map(_is_known, values)) for values in given)


def _is_known(value: object) -> bool:
    return value is not None and not (isinstance(value, float) and value != value)


def _texts(values: Any) -> list[str]:
    return [] if values is None else [value for value in values if isinstance(value, str)]


def _recolour(trace: Any) -> None:
    for name in filter(trace.__contains__, ("error_x", "error_y")):
        # Plotly's own colour for these does not show on a dark page.
        if trace[name].array is not None and not trace[name].color:
            trace[name].color = palette.INK
    for part in (trace[name] for name in ("marker", "line") if name in trace):
        colour = getattr(part, "color", None)
        if isinstance(colour, str) and colour.upper() in qualitative.Plotly:
            part.color = _BY_NAME.get(trace.name) or _IN_PLACE_OF_PLOTLYS.get(colour.upper(), colour)


def _keep_text_plain(trace: Any) -> None:
    if trace.name:
        trace.name = chart_text(trace.name)
    for name in ("text", "hovertext"):
        values: Any = getattr(trace, name, None)
        if not isinstance(values, str) and _texts(values):
            trace[name] = [chart_text(value, 80) if isinstance(value, str) else value for value in values]
