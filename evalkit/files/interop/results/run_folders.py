"""Reads a stored run as results. Its grades are taken as they are, so none of its checks is run.

A run folder brings its stored grades, metrics and redaction, but not its gates. None of its code runs.
"""

from msgspec.structs import replace

from evalkit.files.interop.results.model import Results, Row, ScorerGrade
from evalkit.files.interop.results.times import typical_times
from evalkit.files.store import RunFolder
from evalkit.records.cases import Expectations
from evalkit.records.outputs import SIDES
from evalkit.records.trials import Grade
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError


def read(folder: RunFolder) -> Results:
    manifest, trials, grades = folder.manifest(), folder.current_trials(), folder.current_grades()
    if manifest.kind == "try":
        raise InputError(f"{folder} holds a try, which judges no release; run `evalkit gate`")
    cases = {case.id: case for case in folder.cases(manifest)}
    if any(slot not in grades and not trial.output.error for slot, trial in trials.items()) or (
        len({slot[:2] for slot in trials}) < len(SIDES) * len(cases)
    ):
        raise InputError(f"{folder} lacks outputs or grades; finish it with `evalkit gate`")
    evaluator, rows = manifest.evaluator, []
    for slot, trial in trials.items():
        case, grade = cases[slot.case_id], grades.get(slot)
        expected, asked = case.expectations, case.input.without_expectations()
        kept = Expectations(reference=expected.reference, reference_contexts=expected.reference_contexts)
        rows.append(
            Row(
                slot.side,
                replace(case, input=asked, expectations=kept, grading="checks"),
                replace(trial.output, passed=None, scores=dict(grade.metrics) if grade else {}),
                _marks(grade) if grade and not trial.output.error else {},
                asked=digest(asked),
                expected=digest([*case.all_expectations, evaluator.checks, evaluator.code, evaluator.judge]),
                rerun=slot.rerun,
            )
        )
    systems: dict[str, dict[str, str]] = {side: {"system": manifest.system(side).name} for side in SIDES}
    metrics = [
        replace(metric, rubric=None, python=None, better="higher" if metric.sign > 0 else "lower")
        for metric in manifest.gates.metrics
    ]
    times = typical_times((side, manifest.created_at) for side in SIDES)
    return Results(
        str(folder), "evalkit run", rows, systems, times=times, metrics=metrics, redaction=manifest.redaction
    )


def _marks(grade: Grade) -> dict[str, ScorerGrade]:
    if grade.outcome == "ungraded":
        return {"grade": ScorerGrade(None)}
    if all(check.kind == "metric" for check in grade.checks):
        return {}
    reason = "; ".join(f"{check.name}: {check.reason}" for check in grade.checks if check.passed is False)
    return {"grade": ScorerGrade(float(grade.outcome == "pass"), True, reason or None)}
