"""`evalkit remember`: calls the baseline alone, so that later runs can use its trials."""

from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store.catalog import MEMORY
from evalkit.util.errors import InputError
from evalkit.util.wording import counted
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import read_inputs
from evalkit.workflows.runs.memory.run_memory import why_not_remembered
from evalkit.workflows.runs.opening import new_run_id, open_run


def remember(source: ParameterSource, out: str | Path | None, gates_from: str | None = None) -> str:
    """Returns a sentence on what it did. The folder has no verdict, and holds the earlier memory too."""
    with read_inputs(source, gates_from=gates_from) as inputs:
        if reason := why_not_remembered(inputs):
            return f"Nothing was called, because {reason}."
        run_id = new_run_id()
        with open_run(inputs, out or f"outputs/{MEMORY}/{run_id}", "measurement", False, run_id) as session:
            first_calls.recall(session)
            if stopped := first_calls.capture(session, ["baseline"]):
                raise InputError(f"stopped early: {RunData.open(session.folder).publishable(stopped)}")
            session.grade_all()
    trials = session.trials.values()
    held = counted(sum(not trial.output.error for trial in trials), "baseline trial")
    drift = " The baseline had changed, so its earlier trials were forgotten." if session.memory.drift else ""
    return f"{session.folder} holds {held}, after {counted(sum(t.calls for t in trials), 'call')}.{drift}"
