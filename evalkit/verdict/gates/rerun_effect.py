"""Which gates a re-run, or a fresh call of the baseline, can change."""

from evalkit.records.health import health_name
from evalkit.records.results import GateResult
from evalkit.verdict.gates import cost_and_latency, coverage, health, named_limits, scores

# Timings are never remembered, and one leak of a secret is enough.
_WITHOUT_MEMORY = (
    cost_and_latency.LATENCY,
    cost_and_latency.FIRST_TOKEN,
    health_name("latency"),
    health_name("secret"),
)


def rerun_can_change(gate: GateResult) -> bool:
    """A gate that counts only first trials keeps its result, whatever the re-runs show."""
    return not any(
        module.counts_first_trials(gate.name)
        for module in (cost_and_latency, coverage, health, named_limits, scores)
    )


def may_rest_on_memory(gate: GateResult) -> bool:
    """Whether it holds the release on the baseline's first trials, which no re-run will check."""
    ignores_memory = gate.name in _WITHOUT_MEMORY or named_limits.counts_first_trials(gate.name)
    return gate.status != "pass" and not rerun_can_change(gate) and not ignores_memory
