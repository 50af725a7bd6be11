"""A sweep as one page that works offline."""

from collections.abc import Sequence
from typing import Any

from evalkit.report.markup import asset
from evalkit.report.page import fit_to_publish, render_page
from evalkit.report.sweep.candidates import Candidate, candidates_table, changes_chart
from evalkit.report.sweep.grid import grid_html
from evalkit.util.wording import counted

_OPENING = """# Which candidate should go to the gate?

This sweep tried {candidates} against one baseline, on {cases}. It releases nothing: it applies no gate,
runs no case again, and its best candidate tends to look better than it is. Choose one, and put it through
`evalkit run`."""
_CANDIDATES = """## How did each candidate do?

The best comes first. Under each figure is its change from the baseline, and the brackets hold 95% intervals.
A candidate is *better* or *worse* when the interval of a change in its pass rate or a score excludes zero.
A gain that comes with a loss in another score, or in any high-risk case, is *mixed*."""
_CHART = """### How sure is each change?

The intervals allow for the number of candidates. One that crosses zero could be chance."""
_CASES = """## Where do the candidates differ?

Cases in which any side differs come first, and among them those that got worse, by risk.
Choose a cell to read the candidate's answer beside the baseline's."""


def sweep_page(candidates: Sequence[Candidate]) -> str:
    """`candidates` are in the order of the sweep's table."""
    first, chart = candidates[0].run, changes_chart(candidates)
    count = counted(len(candidates), "candidate")
    styles = f"<style>{asset('sweep/sweep.css')}</style>"
    cells = [
        _prose(_OPENING.format(candidates=count, cases=counted(len(first.evidence), "case"))),
        _prose(_CANDIDATES, section="Candidates"),
        _output({"text/html": candidates_table(candidates).html + styles}),
        *([_prose(_CHART), _output(chart._repr_mimebundle_())] if chart else []),
        _prose(_CASES, section="Cases"),
    ]
    notebook = fit_to_publish({"metadata": {}, "cells": cells}, first.folder.secrets, [])
    # The grid hides secrets itself, before it is compressed.
    notebook["cells"].append(_output({"text/html": grid_html(candidates)}))
    return render_page(notebook)


def _prose(text: str, **metadata: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "metadata": metadata, "source": text}


def _output(data: dict[str, Any]) -> dict[str, Any]:
    return {"cell_type": "code", "metadata": {}, "outputs": [{"output_type": "display_data", "data": data}]}
