"""What a bridge run found, and how it is shown."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.analysis.split import Split
from evalkit.report import labels
from evalkit.report.captioned_table import CaptionedTable, as_block
from evalkit.report.markup import Block

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Bridge:
    """What `bridge` found. It displays itself in a notebook.

    Attributes:
        old_system, new_system: The two candidates' names.
        changes: Which parts of the measure changed.
        splits: For each metric, how much of its change is the system's and how much the measure's.
        changed_inputs: Cases with another input under the same id and revision.
        calls, notes, path: The calls that it made, its caveats, and its folder.

    Example:
        >>> later = evalkit.evaluate("parameters/release.yaml", cases=cases[:3])
        >>> evalkit.bridge(run.path, later.path).calls
        0
    """

    old_system: str
    new_system: str
    # Which parts of the scoring setup changed.
    changes: list[str]
    # For each metric that both scoring setups have.
    splits: dict[str, Split]
    # Cases with another input under the same id and revision.
    changed_inputs: list[str]
    # Model calls made to the two systems.
    calls: int
    notes: list[str]
    path: Path

    @property
    def table(self) -> "pd.DataFrame":
        """`splits` as a DataFrame, with one row a metric.

        Example:
            >>> later = evalkit.evaluate("parameters/release.yaml", cases=cases[:3])
            >>> evalkit.bridge(run.path, later.path).table.metric[0]
            'pass_rate'
        """
        import pandas as pd

        columns = Split._fields[:5]
        rows = [(metric, *split[: len(columns)]) for metric, split in self.splits.items()]
        return pd.DataFrame(rows, columns=["metric", *columns])

    def __repr__(self) -> str:
        return _block(self).text

    def _repr_html_(self) -> str:
        return _block(self).html


def _block(found: Bridge) -> Block:
    changed = f"the {' and the '.join(found.changes)} changed" if found.changes else "the measure is the same"
    parts = [
        [
            labels.metric_label(metric),
            *(labels.amount(metric, value) for value in (split.before, split.after)),
            *(_signed(metric, value) for value in (split.total, split.system, split.measure)),
        ]
        for metric, split in found.splits.items()
    ]
    cells = [
        [f"{row[0]}, {age} measure", *row[1:]]
        for metric, split in found.splits.items()
        for age, compared in (("old", split.under_old), ("new", split.under_new))
        for row in labels.metric_rows({metric: compared})
    ]
    return as_block(
        CaptionedTable(
            f"From {found.old_system} to {found.new_system}; {changed}.",
            ["Metric", "Old score", "New score", "Change", "By the system", "By the measure"],
            parts,
        ),
        CaptionedTable(
            "Both systems under each measure:",
            ["Metric", "Old system", "New system", *labels.METRIC_COLUMNS[3:]],
            cells,
        ),
        *map(CaptionedTable, found.notes),
    )


def _signed(metric: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    # Rounding removes the floating-point error where the parts cancel, and adding 0.0 turns -0.0 into 0.0.
    return labels.change(metric, round(value, 12) + 0.0)
