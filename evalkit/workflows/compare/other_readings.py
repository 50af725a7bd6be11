"""Asks what is meant where results can be read in two ways, and the other way gives a worse verdict.

Where the files can be read in two ways, evalkit tries both. If the other reading gives a worse verdict, it
stops with exit status 2, and `evalkit.compare` raises `InputError`. Otherwise it goes on.

- `--baseline-system NAME` says which of one file's two systems is the baseline.
- `--keep-order` says that two inputs are the right way round, whatever their names and times suggest.
- `--better spice=higher` says which way a score is better. It also takes `lower`, and `neither` to only show
  it.
- `--risk 1=high` says that a value such as `priority` 1 is a high risk. The other values are medium.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.judgments import Judgment
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric
from evalkit.records.results import Status
from evalkit.util.errors import InputError
from evalkit.util.project import output_path, scratch_folder
from evalkit.workflows.release import steps
from evalkit.workflows.runs.opening import new_run_id

Given = dict[str, Any]
# From the first reading's parameters and run, the parameters that another reading changes.
OtherReading = Callable[[Given, RunData], Given]
# For each verdict, the verdicts of another reading that are bad enough to ask the user.
_WORSE: dict[Status, tuple[Status, ...]] = {"pass": ("review", "block", "invalid"), "review": ("block",)}


class Ambiguity(NamedTuple):
    # Says what is unclear, and names the option that settles it.
    question: str
    # Empty if no other reading can be tried, so that it might give any verdict.
    other_readings: Sequence[OtherReading]


def gate_or_ask(
    parameters: Given, ambiguities: Sequence[Ambiguity], assumed: Sequence[Metric], out: str | Path | None
) -> RunData:
    """`assumed` are the scores of unknown direction, as the first reading takes them.

    The readings are tried in scratch folders, so that `out` is still free for the answer to a question.
    """
    judgments: list[Judgment] = []

    def try_reading(reading: Given) -> RunData:
        with scratch_folder() as scratch:
            run = _gate(reading, scratch / "run", judgments)
            judgments[:] = run.folder.judgments
            return run

    if ambiguities:
        first = parameters | {"metrics": [*parameters["metrics"], *assumed]}
        run = try_reading(first)
        if worse := _WORSE.get(run.verdict.status):
            questions = []
            for question, others in ambiguities:
                statuses = (try_reading(first | other(first, run)).verdict.status for other in others)
                cannot_be_tried = not others and run.verdict.status == "pass"
                if cannot_be_tried or any(status in worse for status in statuses):
                    questions.append(question)
            if questions:
                raise InputError(*questions)
    return _gate(parameters, out, judgments)


def _gate(parameters: Given, out: str | Path | None, judgments: Sequence[Judgment]) -> RunData:
    """Starts from the replies that the judge has given so far, so that none is paid for twice."""
    if judgments:
        out = out or f"outputs/{new_run_id()}"
        folder = RunFolder(output_path(out))
        with folder.writing():
            folder.judgments.extend(judgments)
    return steps.gate(parameters, out)


def with_sides_swapped(parameters: Given, run: RunData) -> Given:
    return {"baseline": parameters["candidate"], "candidate": parameters["baseline"]}


def with_metric(metric: Metric, parameters: Given, run: RunData) -> Given:
    return {"metrics": [*(other for other in parameters["metrics"] if other.name != metric.name), metric]}


def with_high_risk(outputs: Sequence[Output], parameters: Given, run: RunData) -> Given:
    """Takes outputs and not ids, since a case set may have given them other ids in the run."""
    raised = {output.case_id for output in outputs}
    cases = (evidence.case for evidence in run.evidence.values())
    return {"cases": [replace(case, risk="high") if case.id in raised else case for case in cases]}
