"""Chooses the stored answers that stand for what the system in use says."""

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.verdict.evidence.graded_trial import GradedTrial


def usual_trials(run: RunData, side: Side | None = None) -> dict[str, list[GradedTrial]]:
    """By case id, the trials with an answer. By default they are the baseline's, or a try's only side's."""
    sides = [side or ("candidate" if run.manifest.kind == "try" else "baseline")]
    if run.manifest.runs_baseline_twice:
        sides = list(SIDES)
    return {
        case_id: [
            graded
            for name in sides
            for graded in evidence.side(name)
            if not graded.output.error and not graded.output.is_blank
        ]
        for case_id, evidence in run.evidence.items()
    }
