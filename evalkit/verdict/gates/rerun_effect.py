"""Which gates a re-run can change."""

from evalkit.records.results import GateResult
from evalkit.verdict.gates import cost_and_latency, coverage, health, named_limits, scores


def rerun_can_change(gate: GateResult) -> bool:
    """A gate that counts only first trials keeps its result, whatever the re-runs show."""
    return not any(
        module.counts_first_trials(gate.name)
        for module in (cost_and_latency, coverage, health, named_limits, scores)
    )
