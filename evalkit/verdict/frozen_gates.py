"""The gates as the manifest records them."""

from collections.abc import Sequence

from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenGates
from evalkit.records.parameters import Parameters
from evalkit.util.encoding import digest

# The default budget. benchmarks/verdict.py measures the error rates and calls that it gives.
LEAST_RERUN_BUDGET = 300
BUDGET_FOR_CASE, BUDGET_FOR_HIGH_RISK_CASE = 6, 25
CONFIRM_ALL_FACTOR = 3


def default_rerun_budget(cases: int, high_risk: int, confirms_all: bool) -> int:
    budget = max(LEAST_RERUN_BUDGET, BUDGET_FOR_CASE * cases, BUDGET_FOR_HIGH_RISK_CASE * high_risk)
    return budget * CONFIRM_ALL_FACTOR if confirms_all else budget


def freeze_gates(parameters: Parameters, cases: Sequence[Case], noise_run: str | None = None) -> FrozenGates:
    budget = parameters.rerun_budget
    if budget is None:
        high_risk = sum(case.tier == "high" for case in cases)
        budget = default_rerun_budget(len(cases), high_risk, parameters.confirm == "all")
    frozen = FrozenGates(
        "",
        parameters.gates,
        parameters.metrics,
        parameters.repeats,
        parameters.confirm,
        budget,
        parameters.seed,
        noise_run,
        parameters.has_llm_judge and parameters.pairwise,
    )
    frozen.hash = digest(frozen)
    return frozen
