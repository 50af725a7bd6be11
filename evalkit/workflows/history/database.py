"""DuckDB over the runs' own results. It lives in memory, so the folders stay the only copy.

Table:
    eval_case_results: One row for each `run_id` and `case_id`, with the columns of `results.parquet`. A
        metric that a run lacks is null.
    eval_runs: One row for each `run_id`, with `number`, `started_at`, `status`, `baseline`, `candidate`,
        `baseline_hash`, `candidate_hash`, `git_commit`, the hashes `case_set`, `evaluator` and `judge`,
        `line`, `line_break`, `folder`, `promoted`, and the `waivers` that a pass depends on.

A query is one SELECT, and cannot reach files, addresses or DuckDB's extensions. In an exported CSV file, text
that a spreadsheet would run as a formula gets a leading `'`. If any run has redaction rules, they apply to
the whole history.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from evalkit.files.store.catalog import CatalogedRun, LeftOut
from evalkit.files.store.results_table import from_arrow, results_schema
from evalkit.privacy import Redactor
from evalkit.util.errors import InputError
from evalkit.util.wording import shorten
from evalkit.verdict.people.decisions import in_force
from evalkit.verdict.people.waiver_wording import describe_waivers
from evalkit.workflows.baseline.recipe import scoring_setup_of
from evalkit.workflows.history.promotions import promotions
from evalkit.workflows.history.redaction import HistoryRedactor

if TYPE_CHECKING:
    import pandas as pd

# No query can read or write a file, fetch an extension, reach an address, or undo that.
_SANDBOX: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}
_RUNS = pa.schema(
    {
        "run_id": pa.string(),
        "number": pa.int64(),
        "started_at": pa.timestamp("s", tz="UTC"),
        **dict.fromkeys(("status", "baseline", "candidate", "baseline_hash", "candidate_hash"), pa.string()),
        **dict.fromkeys(("git_commit", "case_set", "evaluator", "judge"), pa.string()),
        "line": pa.int64(),
        "line_break": pa.string(),
        "folder": pa.string(),
        "waivers": pa.string(),
        "promoted": pa.string(),
    }
)
# The results that the answers use. An invalid run may lack any of its cases.
_COMPARED = """
    create view compared as
    select r.*, number, line, status, candidate, r.risk = 'high' or must_pass as high_risk
    from eval_case_results r join eval_runs using (run_id)
    where status != 'invalid' and movement != 'incomparable'
"""


class Database:
    def __init__(self, found: Sequence[CatalogedRun | LeftOut]) -> None:
        # Oldest first. A run's `number` is its position here, from 1.
        self.runs, left_out = _without_copies(found)
        self._promotions = promotions(run for run in found if isinstance(run, CatalogedRun))
        self.redactor = HistoryRedactor([run.manifest for run in self.runs])
        self.left_out = [LeftOut(*map(self.redactor.text, folder)) for folder in left_out]
        self.manifests = [self.redactor.manifest(run.manifest) for run in self.runs]
        tables = [self.redactor.results(run.results, run.manifest) for run in self.runs]
        self.results = pa.concat_tables(tables or [results_schema().empty_table()], promote_options="default")
        self._connection = duckdb.connect(config=_SANDBOX)
        self._connection.register("eval_case_results", self.results)
        self._connection.register("eval_runs", pa.Table.from_pylist(self._run_rows(), _RUNS))
        for statement in (_COMPARED, "set TimeZone = 'UTC'", "set lock_configuration = true"):
            self._connection.execute(statement)

    def table(self, query: str, *values: object) -> Any:
        """The result of one SELECT, as an Arrow table. `values` replace its question marks."""
        try:
            kinds = [statement.type for statement in self._connection.extract_statements(query)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise InputError(
                    "the history is read-only: give one SELECT, such as `from eval_case_results`"
                )
            return pa.table(self._connection.sql(query, params=list(values) or None))
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise InputError(f"SQL: {shorten(str(error), 600)}") from None

    def frame(self, query: str, *values: object) -> "pd.DataFrame":
        table = self.table(query, *values)
        # DuckDB sums whole numbers as decimals, which pandas cannot compute with.
        fields = [
            field.with_type(pa.float64() if field.type.scale else pa.int64())
            if pa.types.is_decimal(field.type)
            else field
            for field in table.schema
        ]
        frame: pd.DataFrame = table.cast(pa.schema(fields)).to_pandas()
        return frame

    def unreadable(self, run: CatalogedRun, error: InputError) -> LeftOut:
        return LeftOut(self.redactor.text(run.folder.name), str(error))

    def _run_rows(self) -> list[dict[str, Any]]:
        rows, line, previous = [], 1, None
        for number, (run, redacted) in enumerate(zip(self.runs, self.manifests, strict=True), start=1):
            measure, changed = scoring_setup_of(run.manifest), list[str]()
            if run.verdict.status != "invalid":
                changed, previous = measure.changes_since(previous or measure), measure
            if changed:
                line += 1
            values = (
                *(redacted.run_id, number, _started(run), run.verdict.status),
                *(
                    redacted.baseline.name,
                    redacted.candidate.name,
                    redacted.baseline.hash,
                    redacted.candidate.hash,
                ),
                *(redacted.git_commit, measure.cases, measure.evaluator, measure.judge),
                *(line, " and ".join(changed) or None, self.redactor.text(run.folder.name)),
                self.redactor.text(_waivers(run)) or None,
                self.redactor.text(self._promotions.get(run.manifest.run_id, "")) or None,
            )
            rows.append(dict(zip(_RUNS.names, values, strict=True)))
        return rows


def _waivers(run: CatalogedRun) -> str:
    """The waivers that a pass needed. For older verdicts, which do not say, the decisions are read."""
    verdict = run.verdict
    if verdict.status != "pass":
        return ""
    if verdict.waivers is not None:
        return verdict.waivers
    try:
        journal, preferences = run.folder.decisions(), run.folder.preferences()
    except InputError:
        return "unknown, since its decisions cannot be read"
    results = from_arrow(run.results, verdict) if journal else []
    real_ids = Redactor.of(run.manifest).real_ids
    for result in results:
        result.case_id = real_ids.get(result.case_id, result.case_id)
    return describe_waivers(
        verdict.stage, verdict.gates, in_force(journal, run.manifest, results), preferences
    )


def _started(run: CatalogedRun) -> datetime:
    return datetime.fromisoformat(run.manifest.created_at)


def _without_copies(found: Sequence[CatalogedRun | LeftOut]) -> tuple[list[CatalogedRun], list[LeftOut]]:
    """Of a run's copies, the one with the latest verdict has the latest decisions."""
    left_out = [entry for entry in found if isinstance(entry, LeftOut)]
    runs = [entry for entry in found if isinstance(entry, CatalogedRun)]
    kept: dict[str, CatalogedRun] = {}
    for run in sorted(
        runs, key=lambda run: (run.verdict.created_at, run.decided, -run.written), reverse=True
    ):
        try:
            _started(run)
        except ValueError:
            left_out.append(LeftOut(run.folder.name, "manifest.json is damaged (created_at is not a time)"))
            continue
        if (first := kept.setdefault(run.manifest.run_id, run)).folder.path != run.folder.path:
            left_out.append(LeftOut(run.folder.name, f"it is a copy of {first.folder.name}"))
    order = sorted(kept.values(), key=lambda run: (_started(run).timestamp(), run.manifest.run_id))
    return order, sorted(set(left_out))
