"""A sweep's grid of cases by candidates. A cell opens both answers in the stepper's view of a case."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from evalkit.records.cases import RISKS
from evalkit.records.results import CaseResult
from evalkit.report import labels
from evalkit.report.markup import asset, packed, script_json
from evalkit.report.stepper import assets
from evalkit.report.stepper.details import MOST_MARKDOWN_CHARACTERS, Details
from evalkit.report.sweep.candidates import Candidate, measured, short_names
from evalkit.util.wording import shorten

# Of the compressed answers, so that the page can still be sent by mail. The last rows then have none.
MOST_BYTES = 20_000_000
# Shared among the cells before compression, within the two limits below.
_UNPACKED_BYTES, _LEAST_BYTES_PER_CELL, _MOST_BYTES_PER_CELL = 300_000_000, 5000, 250_000
# The browser unpacks only the batch that holds the cell which is opened.
_BYTES_PER_BATCH = 400_000


class _Row(NamedTuple):
    # The case's result with each candidate, and the texts of the baseline's cell and of theirs.
    results: list[CaseResult]
    texts: list[str]

    @property
    def differs(self) -> bool:
        moved = (result.movement not in ("preserved_pass", "still_failing") for result in self.results)
        return any(moved) or len(set(self.texts)) > 1

    def rank(self) -> tuple[bool, bool, int, int]:
        worse = sum(result.movement in ("regressed", "suspect") for result in self.results)
        return not self.differs, not worse, RISKS.index(self.results[0].tier), -worse


def grid_html(candidates: Sequence[Candidate]) -> str:
    first, metric = candidates[0].run, next(iter(measured(candidates)), "pass_rate")
    by_id = [{result.case_id: result for result in one.run.case_results} for one in candidates]
    rows = sorted((_row([side[case_id] for side in by_id], metric) for case_id in by_id[0]), key=_Row.rank)
    hide = first.folder.secrets.hide
    batches, sizes, room = [], [], MOST_BYTES
    for batch in _batches(candidates, rows):
        batches.append(packed(hide(f"[{','.join(batch)}]")))
        sizes.append(len(batch))
        if (room := room - len(batches[-1])) <= 0:
            break
    overview = {
        "baseline": first.manifest.baseline.name,
        "candidates": [shorten(one.name, 200) for one in candidates],
        "shortNames": [shorten(name, 60) for name in short_names(candidates)],
        "measure": labels.metric_label(metric),
        "risks": RISKS,
        "batchSizes": sizes,
        "rows": [_brief(row, first.evidence[row.results[0].case_id].case.input.question) for row in rows],
    }
    return (
        f'<div id="eks-sweep" class="eks"><style>{assets.styles()}</style>'
        "<noscript>The grid needs JavaScript. Open this file in a browser.</noscript>"
        f"{packed(hide(script_json(overview)))}{Markup().join(batches)}"
        f'<script type="module">{assets.script()}\n{asset("sweep/grid.js")}</script></div>'
    )


def _row(results: list[CaseResult], metric: str) -> _Row:
    baseline = next((result.baseline for result in results if metric in result.baseline), {})
    sides = baseline, *(result.candidate for result in results)
    return _Row(results, [_cell_text(side.get(metric), metric) for side in sides])


def _cell_text(value: float | None, metric: str) -> str:
    if value is None:
        return "?"
    if metric != "pass_rate":
        return labels.amount(metric, value)
    return {1.0: "✓", 0.0: "✗"}.get(value, f"{value:.0%}")


def _brief(row: _Row, question: str) -> dict[str, Any]:
    first = row.results[0]
    return {
        "id": first.case_id,
        "risk": first.tier,
        "tags": first.tags,
        "question": shorten(question, 160),
        "differs": row.differs,
        "texts": row.texts,
        "movements": [result.movement for result in row.results],
    }


def _batches(candidates: Sequence[Candidate], rows: list[_Row]) -> Iterator[list[str]]:
    """Each row's details as JSON. They lie side by side, so that what they share is compressed away."""
    details = [Details(one.run, MOST_MARKDOWN_CHARACTERS / len(candidates)) for one in candidates]
    share = _UNPACKED_BYTES // (len(rows) * len(candidates))
    allowance = min(max(share, _LEAST_BYTES_PER_CELL), _MOST_BYTES_PER_CELL)
    batch, size = [], 0
    for row in rows:
        cells = (side.fitting(result, allowance) for side, result in zip(details, row.results, strict=True))
        batch.append(f"[{','.join(cells)}]")
        if (size := size + len(batch[-1])) >= _BYTES_PER_BATCH or row is rows[-1]:
            yield batch
            batch, size = [], 0
