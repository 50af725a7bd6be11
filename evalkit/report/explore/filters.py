"""Linked filters: choosing a bar narrows the other bars and the stepper."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import anywidget
import traitlets
from markupsafe import Markup

from evalkit.analysis.causes import find_causes
from evalkit.analysis.coverage import Facets, facets
from evalkit.analysis.run_data import AnyRun, RunData, data_of
from evalkit.records.results import MOVEMENTS, CaseResult
from evalkit.report import palette
from evalkit.report.case_links import links, on_click
from evalkit.report.explore.pieces import bar, block, legend
from evalkit.report.labels import movement_counts, movement_label
from evalkit.report.markup import asset, tag
from evalkit.util.errors import InputError, suggest
from evalkit.util.wording import counted, shorten

if TYPE_CHECKING:
    from evalkit.report.stepper import Stepper

MOST_FACETS, MOST_BARS = 12, 40
_WORSE = ("regressed", "suspect")


class Filters(anywidget.AnyWidget):
    """Python draws the bars, so a saved notebook holds the same picture as a live one."""

    _esm = asset("explore/filters.js")
    _html = traitlets.Unicode().tag(sync=True)

    def __init__(self, run: AnyRun, stepper: "Stepper") -> None:
        super().__init__()
        self._source, self._stepper = run, stepper
        self.chosen: dict[str, str] = {}
        self._refresh()
        self.on_msg(self._clicked)
        stepper.observe(self._refresh, "revision")

    @property
    def _run(self) -> RunData:
        return data_of(self._source)

    @property
    def case_ids(self) -> list[str]:
        """The cases that pass every filter, worst first."""
        return [result.case_id for result in self._passing(self._run.worst_first)]

    def choose(self, by: str, value: str | None) -> None:
        """As a click on a bar does, such as `choose("tag", "billing")`. None removes that filter."""
        if by not in self._facets:
            raise InputError(f"there is no filter {by!r}; {suggest(by, self._facets)}")
        if value is None:
            self.chosen.pop(by, None)
        elif value in self._facets[by]:
            self.chosen[by] = value
        else:
            raise InputError(f"no case has the {by} {value!r}; {suggest(str(value), self._facets[by])}")
        self._apply()

    def clear(self) -> None:
        self.chosen = {}
        self._apply()

    def __repr__(self) -> str:
        return f"<Filters: {self._label() or 'none chosen'}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/html": self._render(live=False)}, metadata

    def _clicked(self, _widget: object, click: dict[str, str], _buffers: object) -> None:
        if "by" not in click:
            self.clear()
            return
        # Bars are identified by index, since not every text survives a round trip through HTML.
        by = list(self._facets)[int(click["by"])]
        value = list(self._facets[by])[int(click["value"])]
        self.choose(by, None if self.chosen.get(by) == value else value)

    def _apply(self) -> None:
        self._stepper.narrow(self.case_ids if self.chosen else None, self._label())
        self._html = self._render(live=True)

    def _refresh(self, _change: object = None) -> None:
        self._facets = _facets(self._run)
        self.chosen = {by: v for by, v in self.chosen.items() if v in self._facets.get(by, ())}
        self._html = self._render(live=True)

    def _label(self) -> str:
        return " and ".join(f"{by}: {shorten(value, 80)}" for by, value in self.chosen.items())

    def _passing(self, results: list[CaseResult], ignoring: str = "") -> list[CaseResult]:
        for by, value in self.chosen.items():
            if by != ignoring:
                ids = {result.case_id for result in self._facets[by][value]}
                results = [result for result in results if result.case_id in ids]
        return results

    def _bars(self, by: str) -> list[tuple[int, str, list[CaseResult]]]:
        """Each value's index, name and cases. A filter does not narrow its own bars."""
        ids = {result.case_id for result in self._passing(self._run.case_results, ignoring=by)}
        return [
            (place, value, [result for result in results if result.case_id in ids])
            for place, (value, results) in enumerate(self._facets[by].items())
            if place < MOST_BARS or value == self.chosen.get(by)
        ]

    def _render(self, live: bool) -> str:
        run, panels = self._run, {by: self._bars(by) for by in list(self._facets)[:MOST_FACETS]}
        if not run.case_results:
            return block(tag("p", "There are no cases to filter.")).html
        clicks = self._live_clicks(panels) if live else self._offline_clicks(panels)
        present = [movement for movement in MOVEMENTS if run.verdict.movement[movement]]
        status = f"{len(self.case_ids):,} of {counted(len(run.case_results), 'case')}"
        head = [tag("b", status), f" · {self._label() or 'choose a bar'} "]
        if live and self.chosen:
            head.append(tag("button", "Clear", data_clear="all"))
        colours = legend((movement_label(movement), palette.MOVEMENT[movement]) for movement in present)
        left_out = ", ".join(list(self._facets)[MOST_FACETS:])
        return block(
            tag("div", tag("div", *head, role="status"), colours, css="ekx-head"),
            tag("div", *(self._panel(by, bars, clicks) for by, bars in panels.items()), css="ekx-panels"),
            tag("p", f"Not drawn: {shorten(left_out, 300)}.", css="ek-muted") if left_out else "",
        ).html

    def _live_clicks(self, panels: dict[str, list[Any]]) -> Iterator[dict[str, str]]:
        for number, bars in enumerate(panels.values()):
            yield from ({"data_by": str(number), "data_value": str(place)} for place, _, _ in bars)

    def _offline_clicks(self, panels: dict[str, list[Any]]) -> Iterator[dict[str, str]]:
        groups = [
            (f"{by}: {value}", [result.case_id for result in results])
            for by, bars in panels.items()
            for _, value, results in bars
        ]
        return map(on_click, links(self._run, groups))

    def _panel(self, by: str, bars: list[Any], clicks: Iterator[dict[str, str]]) -> Markup:
        longest = max(len(results) for _, _, results in bars) or 1
        rows = [
            _row(value, results, longest, value == self.chosen.get(by), next(clicks))
            for _, value, results in bars
        ]
        if more := len(self._facets[by]) - len(bars):
            rows.append(tag("div", f"and {more:,} more, with no more regressions", css="ek-muted"))
        size = f" ({len(self._facets[by]):,})" if len(self._facets[by]) > 5 else ""
        title = tag("header", tag("b", shorten(by, 40), size), tag("span", "worse / cases", css="ek-muted"))
        return tag(
            "section", title, tag("div", *rows, css="ekx-rows"), css="ekx-wide" if by == "cause" else ""
        )


def _row(value: str, results: list[CaseResult], longest: int, chosen: bool, click: dict[str, str]) -> Markup:
    counts = Counter(result.movement for result in results)
    moves = movement_counts(counts)
    return tag(
        "button",
        tag("span", shorten(value, 160)),
        bar((palette.MOVEMENT[movement], counts[movement] / longest) for movement in MOVEMENTS),
        tag("span", f" {_worse(results):,} / {len(results):,}"),
        css="" if results else "ekx-empty",
        title=f"{shorten(value, 300)}: {moves or 'no cases'}",
        aria_pressed=str(chosen).lower(),
        **click,
    )


def _worse(results: list[CaseResult]) -> int:
    return sum(result.movement in _WORSE for result in results)


def _facets(run: RunData) -> Facets:
    """The facets that have several values, with the values that hold the most regressions first."""
    by_id = {result.case_id: result for result in run.case_results}
    found: Facets = {
        "movement": {
            movement_label(movement): [result for result in run.case_results if result.movement == movement]
            for movement in MOVEMENTS
            if run.verdict.movement[movement]
        },
        "cause": {cause.title: [by_id[i] for i in cause.case_ids] for cause in find_causes(run)},
    }
    for by, values in facets(run).items():
        ranked = sorted(values.items(), key=lambda item: (-_worse(item[1]), -len(item[1])))
        if len(values) > 1:
            found[by] = values if by == "risk" else dict(ranked)
    return {by: values for by, values in found.items() if values}
