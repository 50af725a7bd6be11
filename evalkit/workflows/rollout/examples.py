"""The few requests that are kept whole, as ordinary cases, so that the stepper and the graders take them.

The run folder keeps the sample and up to 50 examples for each gate as ordinary cases. `evalkit lab DIR` steps
through them, and `evalkit cases add FILE --run DIR --case ID --answer TEXT` makes one a regression case.

The reports hold no live text. A request id that is not plainly a counter, a UUID or a trace id gets a
stand-in, and an error type is shown only if it is a single identifier. `publish_text: true` shows the texts,
under your `redact` rules. The folder's own `trials.jsonl` and `cases-*.jsonl` always hold them, so publish
only the reports.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalkit.files.store import RunFolder
from evalkit.records.cases import Case, CaseInput
from evalkit.records.health import HealthFault, health_name
from evalkit.records.outputs import SIDES, Output, Side
from evalkit.records.trials import CheckResult, Grade, Trial
from evalkit.util.encoding import digest
from evalkit.workflows.rollout.logs import Ending, Exchange

SAMPLE, DIFFERENCES = "sample", "differences"
# A counter, a UUID or a trace id. Any other id may say who asked, or what.
_OPAQUE = re.compile(
    r"(([a-z]{1,3}|request|chatcmpl|resp|trace|case|live)[-_]?)?"
    r"(\d{1,8}|(?=\d*[a-f])[\da-f]{12,32}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})",
    re.IGNORECASE | re.ASCII,
)


@dataclass
class Example:
    case: Case
    outputs: dict[Side, Output]
    # For each side, whether each grade that its log names has a value. Only shared ones stay in `outputs`.
    logged_grades: dict[Side, dict[str, bool]] = field(default_factory=dict)
    # The faults in each side's text that made a gate fail.
    faults: dict[Side, list[HealthFault]] = field(default_factory=lambda: {side: [] for side in SIDES})

    @classmethod
    def of(cls, exchanges: Mapping[Side, Exchange], suite: str, salt: object) -> "Example":
        """`salt` keeps a replacement id from being guessed, and tells apart requests that have no id."""
        asked = next(
            (exchange for exchange in exchanges.values() if exchange.messages), next(iter(exchanges.values()))
        )
        request_id = asked.output.case_id
        is_opaque = _OPAQUE.fullmatch(request_id)
        case_id = request_id if is_opaque else f"request-{digest([salt, request_id])[:12]}"
        metadata = {} if is_opaque else {"requestId": request_id}
        given = CaseInput(asked.messages, asked.context_refs, asked.vars)
        for exchange in exchanges.values():
            exchange.output.case_id = case_id
        outputs = {side: exchange.output for side, exchange in exchanges.items()}
        logged = {side: _logged_grades(output) for side, output in outputs.items()}
        _keep_shared_grades(list(outputs.values()))
        return cls(Case(case_id, given, suite=suite, metadata=metadata), outputs, logged)

    @property
    def trials(self) -> list[Trial]:
        return [Trial(side, output) for side, output in self.outputs.items()]


def _logged_grades(output: Output) -> dict[str, bool]:
    scores = {name: score is not None for name, score in output.scores.items()}
    return scores | ({} if output.passed is None else {"pass": True})


def _keep_shared_grades(outputs: list[Output]) -> None:
    """Often only some live traffic is scored. A grade that one side lacks cannot be compared."""
    for output in outputs:
        other = next((other for other in outputs if other is not output), Output(""))
        output.scores = {
            name: score
            for name, score in output.scores.items()
            if None not in (score, other.scores.get(name))
        }
        if other.passed is None:
            output.passed = None


def whole_answer(output: Output) -> tuple[bool, str]:
    """The one check that needs no expectation."""
    is_empty = (
        output.text is not None and not output.text.strip() and not (output.tool_calls or output.refused)
    )
    ending = Ending.of(output.error.type if output.error else "", output.finish_reason, is_empty)
    if ending.error:
        return False, f"it failed with {output.error or ending.error}"
    if ending.cut_off:
        return False, "it was cut off at the length limit"
    if ending.other_fault == "empty":
        return False, "it is empty"
    if ending.other_fault:
        return False, f"it was stopped with the finish reason {ending.finish}"
    return True, "it ended normally"


def store(folder: RunFolder, examples: Sequence[Example]) -> None:
    """Store the trials that the folder lacks, and grade those that the evaluator has not. Errors fail."""
    trials, grades = folder.current_trials(), folder.current_grades()
    added = folder.trials.extend(
        trial for example in examples for trial in example.trials if trial.slot not in trials
    )
    faults = {
        (example.case.id, side): found for example in examples for side, found in example.faults.items()
    }
    changed = []
    for trial in (*trials.values(), *added):
        if (key := (trial.output.case_id, trial.side)) in faults:
            grade = _grade(trial, faults[key])
            stored = grades.get(grade.slot)
            if stored is None or (not stored.grader and stored != grade):
                changed.append(grade)
    folder.grades.extend(changed)


def _grade(trial: Trial, faults: Sequence[HealthFault]) -> Grade:
    checks = [CheckResult("whole answer", "whole answer", *whole_answer(trial.output))]
    checks += (CheckResult(health_name(f.signal), health_name(f.signal), False, f.reason) for f in faults)
    passed = all(check.passed for check in checks)
    return Grade(trial.slot, "", "pass" if passed else "fail", float(passed), checks)
