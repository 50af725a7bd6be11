"""A stored run as tidy DataFrames."""

import msgspec
import pandas as pd

from evalkit.analysis.causes import find_causes
from evalkit.analysis.run_data import RunData
from evalkit.analysis.slices import compare_slices, slice_members
from evalkit.files.store import results_table
from evalkit.records.cases import last_question
from evalkit.records.decisions import Decision
from evalkit.records.outputs import SIDES
from evalkit.util.garbage_collection import infrequent_gc


def results(run: RunData) -> pd.DataFrame:
    """The rows of results.parquet."""
    frame: pd.DataFrame = results_table.to_arrow(run.case_results, run.verdict).to_pandas()
    for column in ("tags", "failed_checks", "new_faults"):
        frame[column] = frame[column].map(list)
    return frame


@infrequent_gc()
def outputs(run: RunData) -> pd.DataFrame:
    rows = []
    for case_id, one in run.evidence.items():
        question = last_question(one.case.input.messages)
        for side in SIDES:
            for number, graded in enumerate(one.side(side)):
                output, usage = graded.output, graded.output.usage
                rows.append(
                    {
                        "case_id": case_id,
                        "side": side,
                        "trial": number,
                        "rerun": graded.trial.rerun,
                        "question": question,
                        "text": output.text,
                        "passed": graded.passed,
                        "reason": "" if graded.passed else graded.reason,
                        "error": output.error and str(output.error),
                        "finish_reason": output.finish_reason,
                        "tool_calls": msgspec.to_builtins(output.tool_calls),
                        "contexts": msgspec.to_builtins(output.contexts),
                        "latency_ms": output.latency_ms,
                        "cost": output.cost,
                        "input_tokens": usage and usage.input_tokens,
                        "output_tokens": usage and usage.output_tokens,
                        "model": output.model,
                        **{
                            f"score_{name}": v
                            for name, v in (graded.grade.metrics if graded.grade else {}).items()
                        },
                    }
                )
    return pd.DataFrame(rows, columns=None if rows else ["case_id", "side", "trial", "text"])


def slices(run: RunData, metric: str = "pass_rate") -> pd.DataFrame:
    """The metric by risk, suite and tag. `moved` is corrected for the number of slices."""
    table = compare_slices(run, metric, *slice_members(run, metric))
    columns = ["cases", "baseline", "candidate", "delta", "low", "high", "p", "q", "moved"]
    rows = [(*row.name, *(getattr(row, column) for column in columns)) for row in table]
    return pd.DataFrame(rows, columns=["by", "slice", *columns]).sort_values(
        ["q", "delta"], ignore_index=True
    )


def decisions(run: RunData) -> pd.DataFrame:
    in_force = set(map(id, run.decisions_in_force))
    rows = [(*msgspec.structs.astuple(decision), id(decision) in in_force) for decision in run.all_decisions]
    return pd.DataFrame(rows, columns=[*Decision.__struct_fields__, "in_force"])


def causes(run: RunData) -> pd.DataFrame:
    columns = ["cause", "kind", "explains", "moved", "others_with", "others", "case_ids"]
    return pd.DataFrame(
        [[getattr(found, name) for name in columns] for found in find_causes(run)], columns=columns
    )
