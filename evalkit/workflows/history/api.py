"""`load_history`, and the `History` that it returns."""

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

RUNS_FOLDER = "outputs"


class History:
    """Release runs, oldest first. Every answer but `sql` and `export` leaves invalid runs out."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def __repr__(self) -> str:
        return f"<History: {len(self)} runs, {len(self.skipped)} skipped>"

    def __len__(self) -> int:
        return len(self.database.runs)

    @property
    def skipped(self) -> list[LeftOut]:
        """Each folder that does not count, and why."""
        return self.database.left_out

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row a run. Scores compare only within one `line`, and `line_break` says what began it."""
        return self.sql("from eval_runs order by number")

    @property
    def metrics(self) -> list[str]:
        return trends.metrics(self.database)

    def sql(self, query: str, *values: object) -> pd.DataFrame:
        """A SELECT over `eval_case_results` and `eval_runs`. `values` replace its question marks."""
        return self.database.frame(query, *values)

    def export(self, path: str | Path, query: str | None = None) -> int:
        """Write `eval_case_results`, or a query's result, as .csv, .jsonl or .parquet. Returns the rows."""
        table = self.database.table(query) if query else self.database.results
        export.export(table, output_path(path))
        return len(table)

    def trend(self, metric: str = "pass_rate") -> pd.DataFrame:
        """Each candidate's mean with its 95% interval, and its baseline's mean."""
        return trends.trend(self.database, metric)

    def regressing_tags(self) -> pd.DataFrame:
        """Which tags regress most?"""
        return regressions.regressing_tags(self.database)

    def prompt_revisions(self) -> pd.DataFrame:
        """Which prompt revisions helped high-risk cases? One row a run whose sides differ in a prompt."""
        return regressions.prompt_revisions(self.database)

    def judge_disagreement(self) -> pd.DataFrame:
        """Is judge disagreement rising? One row for each judged run and each thing it can disagree with."""
        return self._disagreement[0]

    def tradeoffs(self) -> pd.DataFrame:
        """How do latency and cost move with quality? Each candidate's means, and their changes."""
        return trends.tradeoffs(self.database)

    def case(self, case_id: str) -> pd.DataFrame:
        """When did this case first break? One row a run; the answer is the first in which `broke` is true."""
        return regressions.case_history(self.database, case_id)

    def first_breaks(self) -> pd.DataFrame:
        """The same for every case that ever broke, those that still fail first."""
        return regressions.first_breaks(self.database)

    def changed_inputs(self) -> pd.DataFrame:
        """Cases that got another input under the same id and revision, with the run that first had it."""
        return self._changed_inputs[0]

    @property
    def partly_read(self) -> list[LeftOut]:
        """Runs that count, although their cases, judgments or votes cannot be read."""
        return [*self._changed_inputs[1], *self._disagreement[1]]

    @cached_property
    def _disagreement(self) -> tuple[pd.DataFrame, list[LeftOut]]:
        return disagreement.judge_disagreement(self.database)

    @cached_property
    def _changed_inputs(self) -> tuple[pd.DataFrame, list[LeftOut]]:
        return regressions.changed_inputs(self.database)


def load_history(*folders: str | Path, storage_options: Mapping[str, Any] | None = None) -> History:
    """The runs under the folders, by default outputs/. A folder may be an address, as in s3://bucket/runs."""
    found: list[CatalogedRun | LeftOut] = []
    if not folders and output_path(RUNS_FOLDER).is_dir():
        folders = (RUNS_FOLDER,)
    for folder in map(str, folders):
        if "://" in folder:
            found += read_catalog(folder, scrub(re.sub(r"\?.*", "", folder)), storage_options or {})
        else:
            found += read_catalog(str(locate(folder).resolve()), display_path(locate(folder)), {})
    return History(Database(found))
