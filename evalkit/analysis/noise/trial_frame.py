"""A baseline's repeated trials as a tidy DataFrame."""

import math
from collections.abc import Sequence

import pandas as pd

from evalkit.analysis import frames
from evalkit.analysis.run_data import RunData


def trial_frame(run: RunData, metrics: Sequence[str], has_pass_rate: bool) -> pd.DataFrame:
    valid, invalid = run.baseline_trials(), run.baseline_trials(valid=False)
    rows = []
    for case_id in run.evidence:
        trials = sorted(
            valid[case_id] + invalid[case_id], key=lambda g: (g.output.trial, g.trial.started or 0)
        )
        for number, graded in enumerate(trials, start=1):
            error = graded.reason if graded.passed is None else None
            values = {} if graded.passed is None else graded.values()
            measured = {name: values.get(name, math.nan) for name in metrics}
            rows.append(
                {"error": error, "text": graded.output.text, **measured, "case_id": case_id, "trial": number}
            )
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys(["case_id", "trial", *metrics, "error", "text"])))
    if not has_pass_rate:
        frame["pass_rate"] = math.nan
    cases = frames.cases(run).set_index("case_id")
    return frame.join(cases.rename(columns={name: f"case.{name}" for name in frame}), on="case_id")
