"""Every run's case results as one tidy DataFrame, with the cases' own metadata."""

from contextlib import suppress

import pandas as pd
import pyarrow.compute

from evalkit.records.cases import Case
from evalkit.util.errors import InputError
from evalkit.workflows.history.database import Database

_RUNS = "select run_id, number, candidate, status, line, case_set from eval_runs where status != 'invalid'"
_LEFT_OUT = ["created_at", "baseline_output_hash", "candidate_output_hash", "grades_hash"]


def result_frame(database: Database) -> pd.DataFrame:
    # The table is in the order of the runs already. Sorting it again in SQL would double the memory.
    table = database.results.drop_columns(_LEFT_OUT)
    compared = table.filter(pyarrow.compute.field("movement") != "incomparable").to_pandas()
    results = database.frame(f"{_RUNS} order by number").merge(compared, on="run_id")
    cases = _cases(database)
    if not cases:
        return results
    index = pd.MultiIndex.from_tuples(cases, names=["case_set", "case_id"])
    own = pd.DataFrame(index=index)
    for part, values in {
        "metadata": [case.metadata for case in cases.values()],
        "vars": [case.input.vars for case in cases.values()],
    }.items():
        columns = pd.json_normalize(values).set_axis(index)
        # As objects, the runs' rows share each text. As strings, each would have a copy.
        columns = columns.astype(dict.fromkeys(columns.select_dtypes(exclude=["number", "bool"]), object))
        own = own.join(columns.rename(columns={name: f"{part}.{name}" for name in (*results, *own)}))
    return results.join(own, on=["case_set", "case_id"])


def _cases(database: Database) -> dict[tuple[str, str], Case]:
    """By the hash of their set and their id. Of the runs on one set, the first that has them is read."""
    found, read = dict[tuple[str, str], Case](), set[str]()
    for run in database.runs:
        if (case_set := run.manifest.cases.hash) not in read:
            # A folder that CI has published has the results, and not the cases.
            with suppress(InputError):
                cases = map(database.redactor.case, run.folder.cases(run.manifest))
                found |= {(case_set, case.id): case for case in cases}
                read.add(case_set)
    return found
