"""A sweep's table as text for a terminal."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.report.labels import amount
from evalkit.report.terminal import printable

if TYPE_CHECKING:
    import pandas as pd


def sweep_text(table: "pd.DataFrame") -> str:
    rows: list[dict[Any, Any]] = table.to_dict("records")
    metrics = [name.removesuffix("_delta") for name in table.columns if name.endswith("_delta")]
    lines = [["candidate", "cases", "pass rate", "change (95% interval)", "worse", "better", *metrics]]
    lines[0].append("finding")
    for row in rows:
        interval = "{} ({} to {})".format(
            *(_figure(row, name, "pass_rate", "+") for name in ("delta", "low", "high"))
        )
        lines.append([
            printable(row["candidate"]), f"{row['cases']:,}", _figure(row, "pass_rate", "pass_rate"),
            "" if math.isnan(row["delta"]) else interval,
            f"{row['regressed'] + row['suspect']:,}", f"{row['fixed']:,}",
            *(_figure(row, metric, metric) for metric in metrics), row["finding"],
        ])  # fmt: skip
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines]
    fullest = max(rows, key=lambda row: row["cases"])
    closing = [
        f"The baseline's pass rate is {_figure(fullest, 'baseline_pass_rate', 'pass_rate')}. "
        "Changes are in points, and the intervals allow for the number of candidates.",
        *(f"Note on {row['candidate']}: {row['note']}" for row in rows if row["note"]),
        "A sweep gives no verdict, and its best looks better than it is. Gate the one that you choose.",
        f"Answers and sweep.parquet: {Path(fullest['folder']).parents[1]}",
        f"Page: {table.attrs['page']}",
    ]
    return printable("\n".join([*aligned, "", *closing]))


def _figure(row: dict[Any, Any], column: str, metric: str, sign: str = "") -> str:
    value = row[column]
    return amount(metric, None if value != value else value, sign)
