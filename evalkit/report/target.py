"""The second comparison: the candidate beside the target."""

from typing import NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.files.store.catalog import target_folder
from evalkit.report import labels
from evalkit.report.markup import Block, fold, tag, wide_table
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, shorten

HEADING = "Beside the target"
COLUMNS = ["Metric", "Target", *labels.METRIC_COLUMNS[2:]]


class TargetComparison(NamedTuple):
    sentence: str
    rows: list[list[str]]


def compare_with_target(run: RunData) -> TargetComparison | None:
    folder = target_folder(run.folder)
    try:
        if (verdict := folder.verdict()) is None:
            return None
        if not any(verdict.movement.values()):
            raise InputError(verdict.gates[0].detail)
        name = run.publishable(folder.manifest().baseline.name)
    except InputError as error:
        return TargetComparison(
            f"The target gates nothing, and could not be compared: {shorten(str(error), 400)}", []
        )
    moved = verdict.movement
    sentence = (
        f"The target, {name}, gates nothing. The candidate fails "
        f"{counted(moved['regressed'] + moved['suspect'], 'case')} that it passes, "
        f"and passes {moved['fixed']:,} that it fails."
    )
    if incomparable := moved["incomparable"]:
        sentence += (
            f" {counted(incomparable, 'case')} could not be compared: {shorten(' '.join(verdict.notes), 300)}"
        )
    return TargetComparison(sentence, labels.metric_rows(verdict.metrics))


def target(run: RunData) -> Block:
    """Empty for a run without a target."""
    if (found := compare_with_target(run)) is None:
        return Block.of()
    return Block.of(
        fold(HEADING, tag("p", found.sentence), wide_table(COLUMNS, found.rows) if found.rows else "")
    )
