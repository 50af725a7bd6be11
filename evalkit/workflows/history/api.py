"""`load_history`, and the `History` that it returns.

Folders are searched to any depth, except `noise/`, `sweeps/`, `tries/`, `bridges/` and `demo-history/`.

- A damaged or unfinished folder, or a shadow or canary stage, is named and skipped (`history.skipped`).
- Copies of a run count once, as the one with the latest verdict.
- An `invalid` run is in the two tables, and in no answer.

Any fsspec address works once its package is installed, such as `s3fs` or `gcsfs`. Credentials come from that
package's usual places, or from `load_history(address, storage_options={...})`.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.files.store.catalog import CatalogedRun, LeftOut, read_catalog
from evalkit.util.project import display_path, locate, output_path
from evalkit.util.secrets import scrub
from evalkit.workflows.history import disagreement, export, regressions, trends
from evalkit.workflows.history.database import Database
from evalkit.workflows.history.result_frame import result_frame

RUNS_FOLDER = "outputs"


class History:
    """Release runs, oldest first, as `load_history` returns them. Only `sql` and `export` see invalid runs.

    Example:
        >>> len(history)
        1
    """

    def __init__(self, database: Database) -> None:
        self.database = database

    def __repr__(self) -> str:
        return f"<History: {len(self)} runs, {len(self.skipped)} skipped>"

    def __len__(self) -> int:
        return len(self.database.runs)

    @property
    def skipped(self) -> list[LeftOut]:
        """Each folder that does not count, and why.

        Example:
            >>> history.skipped
            []
        """
        return self.database.left_out

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row a run. Scores compare only within one `line`, and `line_break` says what began it.

        `promoted` says when and by whom the run's candidate was made the approved baseline.

        Example:
            >>> list(history.runs.folder)
            ['outputs/example']
        """
        return self.sql("from eval_runs order by number")

    @cached_property
    def results(self) -> pd.DataFrame:
        """One row for each case that a valid run compared, with the case's metadata and vars.

        It has the run's `number`, `candidate`, `status` and `line`, and each metric on both sides, as
        `baseline_NAME` and `candidate_NAME`. A key whose name is taken is `metadata.KEY` or `vars.KEY`.

        Example:
            >>> list(history.results.query("movement == 'regressed'").case_id)
            ['refund']
        """
        return result_frame(self.database)

    @property
    def main_metric(self) -> str:
        """`pass_rate`, or the first score if no run has a pass rate.

        Example:
            >>> history.main_metric
            'pass_rate'
        """
        return trends.main_metric(self.database)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that `trend` can follow.

        Example:
            >>> "pass_rate" in history.metrics
            True
        """
        return trends.metrics(self.database)

    def sql(self, query: str, *values: object) -> pd.DataFrame:
        """Query the tables `eval_case_results` and `eval_runs`.

        Args:
            query: One SELECT.
            values: They replace its question marks.

        Returns:
            The rows.

        Example:
            >>> list(history.sql("from eval_case_results where movement = ?", "regressed").case_id)
            ['refund']
        """
        return self.database.frame(query, *values)

    def export(self, path: str | Path, query: str | None = None) -> int:
        """Write a table to a file.

        Args:
            path: A .csv, .jsonl or .parquet file.
            query: A SELECT; by default all of `eval_case_results` is written.

        Returns:
            The number of rows.

        Example:
            >>> history.export("results.csv")
            4
        """
        table = self.database.table(query) if query else self.database.results
        export.export(table, output_path(path))
        return len(table)

    def trend(self, metric: str | None = None) -> pd.DataFrame:
        """How has quality moved?

        Args:
            metric: One of `metrics`; by default `main_metric`.

        Returns:
            One row a run: the candidate's mean with its 95% interval, and the baseline's mean. Both
            are of the cases that have the metric on both sides, if any has.

        Example:
            >>> list(history.trend()["mean"])
            [0.75]
        """
        return trends.trend(self.database, metric or self.main_metric)

    def regressing_tags(self) -> pd.DataFrame:
        """Which tags regress most?

        Returns:
            One row a tag, with its regressions in all and as a share.

        Example:
            >>> history.regressing_tags().tag[0]
            'billing'
        """
        return regressions.regressing_tags(self.database)

    def prompt_revisions(self) -> pd.DataFrame:
        """Which prompt revisions helped high-risk cases?

        Returns:
            One row for each run whose sides differ in a prompt.

        Example:
            >>> len(history.prompt_revisions())
            0
        """
        return regressions.prompt_revisions(self.database)

    def judge_disagreement(self) -> pd.DataFrame:
        """Is judge disagreement rising?

        Returns:
            One row for each judged run and each thing that the judge can disagree with.

        Example:
            >>> len(history.judge_disagreement())
            0
        """
        return self._disagreement[0]

    def tradeoffs(self) -> pd.DataFrame:
        """How do latency and cost move with quality?

        Returns:
            One row a run: the candidate's means, and their changes from the baseline's. A mean and its
            change are of the same cases. With a remembered baseline, few cases are timed on both sides.

        Example:
            >>> len(history.tradeoffs())
            1
        """
        return trends.tradeoffs(self.database)

    def case(self, case_id: str) -> pd.DataFrame:
        """When did this case first break?

        Args:
            case_id: The case.

        Returns:
            One row a run. The answer is the first in which `broke` is true.

        Example:
            >>> list(history.case("refund").broke)
            [True]
        """
        return regressions.case_history(self.database, case_id)

    def first_breaks(self) -> pd.DataFrame:
        """When did each case first break?

        Returns:
            One row for each case that ever broke, with those that still fail first.

        Example:
            >>> list(history.first_breaks().case_id)
            ['refund']
        """
        return regressions.first_breaks(self.database)

    def changed_inputs(self) -> pd.DataFrame:
        """Which cases got another input under the same id and revision?

        Returns:
            One row a change, with the run that first had it.

        Example:
            >>> len(history.changed_inputs())
            0
        """
        return self._changed_inputs[0]

    @property
    def partly_read(self) -> list[LeftOut]:
        """Runs that count, although their cases, judgments or votes cannot be read.

        Example:
            >>> history.partly_read
            []
        """
        return [*self._changed_inputs[1], *self._disagreement[1]]

    @cached_property
    def _disagreement(self) -> tuple[pd.DataFrame, list[LeftOut]]:
        return disagreement.judge_disagreement(self.database)

    @cached_property
    def _changed_inputs(self) -> tuple[pd.DataFrame, list[LeftOut]]:
        return regressions.changed_inputs(self.database)


def load_history(*folders: str | Path, storage_options: Mapping[str, Any] | None = None) -> History:
    """Read the runs that releases have left.

    Args:
        folders: Folders of runs, or addresses such as s3://bucket/runs; by default outputs/.
        storage_options: For fsspec, where an address needs them.

    Returns:
        The runs, with the questions that they answer.

    Example:
        >>> len(evalkit.load_history("outputs"))
        1
    """
    found: list[CatalogedRun | LeftOut] = []
    if not folders and output_path(RUNS_FOLDER).is_dir():
        folders = (RUNS_FOLDER,)
    for folder in map(str, folders):
        if "://" in folder:
            found += read_catalog(folder, scrub(re.sub(r"\?.*", "", folder)), storage_options or {})
        else:
            found += read_catalog(str(locate(folder).resolve()), display_path(locate(folder)), {})
    return History(Database(found))
