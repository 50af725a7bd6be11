"""Each gate's name in words. The stored name is still the one that `--gate` takes."""

from evalkit.records.health import DESCRIPTIONS, HEALTH_PREFIX
from evalkit.report.labels import metric_label

# A title names what the gate looks at, so that it fits a gate that holds as well as one that fails.
TITLES = {
    "high_risk_regressions": "High-risk cases",
    "medium_risk_regressions": "Medium-risk cases",
    "regressions": "Cases",
    "pass_rate": "Overall pass rate",
    "min_pass_rate": "Minimum pass rate",
    "large_loss": "Share of working cases lost",
    "failing_cases": "Cases that already failed",
    "improvement_floor": "Promised fixes",
    "read_dropped_cases": "Cases that must be read",
    "health": "Broken answers",
    "cost": "Cost",
    "latency": "Response time",
    # Judges and people.
    "judge_regressions": "High-risk cases, in the judge's view",
    "judge_ungraded": "Cases that only the judge compares",
    "judge_preference": "The judge's preference",
    "judge_agreement": "The judge's agreement with people",
    "blind_review": "People's blind votes",
    "marked_regressions": "Regressions that people found",
    # Whether the run can be trusted.
    "cases_graded": "Cases without a check",
    "test_plan": "Tests for this change",
    "gates_frozen": "Rules changed after the run",
    "cases_kept": "Cases and rules kept",
    "sides_differ": "Difference between the sides",
    "sides_in_order": "Which side is newer",
    "baseline_works": "The baseline's own results",
    "baseline_files": "The baseline's files",
    "approval_stands": "The baseline's approval",
    "answers_fresh": "Answers from a cache",
    "results_complete": "Missing results",
    "stopped_early": "Cases that were not run",
    "invalid_pairs": "Cases that could not be compared",
    "protects_something": "Cases that the run protects",
    "input": "The run's input",
    "finished": "Unfinished run",
    "target": "The target",
    "no_release": "Kind of run",
    "noise_run": "Kind of run",
    # Shadow and canary.
    "earlier_stages": "Earlier stages",
    "later_stages": "Later stages",
    "same_candidate": "Whose traffic this is",
    "traffic": "Stored traffic",
    "logs": "Readable logs",
    "pairs": "Requests in both logs",
    "data": "Amount of traffic",
    "dropped": "Requests that the shadow lacks",
    "errors": "Errors",
    "new_error_types": "New kinds of error",
    "cut_off": "Answers cut off",
    "blank": "Empty answers",
    "other_endings": "Answers that ended badly",
    "graded": "Graded sample",
    "lost_grades": "Missing grades",
    "replay": "Replayed requests",
    "retries": "Retried requests",
    "latency_p50": "Typical response time",
    "latency_p95": "Slowest responses",
    "queue_p95": "Time in the queue",
    "triggers": "Rollback triggers",
    "triggers_frozen": "Triggers changed after the start",
    "rollback_command": "The rollback command",
}


def gate_title(name: str) -> str:
    if name.startswith(HEALTH_PREFIX) and (words := DESCRIPTIONS.get(name.removeprefix(HEALTH_PREFIX))):
        return f"Answers that {words}"
    kind, _, subject = name.partition(":")
    if kind == "metric":
        return _capitalised(metric_label(subject))
    title = TITLES.get(kind) or _capitalised(kind.replace("_", " "))
    return f"{title} of the {subject.replace(':', ' ', 1)}" if subject else title


def _capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]
