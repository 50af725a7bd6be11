"""The calls that a release would cost, worked out without making any."""

from typing import NamedTuple

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.grading.judge.majority import MOST_OPINIONS
from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenGates
from evalkit.records.outputs import SIDES, Side
from evalkit.systems.recorded import Recorded
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.verdict.trials.rerun_rules import SPARE_PROBES
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.judging.pairs import deciding_wins, repeats_among
from evalkit.workflows.runs.judging.second_opinions import SecondOpinions


class Cost(NamedTuple):
    # Baseline, candidate, judge or embeddings.
    model: str
    purpose: str
    calls: int
    is_exact: bool = False


def estimate(source: ParameterSource, gates_from: str | None = None) -> list[Cost]:
    """For a new folder, and without retries. What is not exact is an upper bound."""
    with read_inputs(source, gates_from=gates_from, with_keys=False) as inputs:
        cases, gates = inputs.cases, freeze_gates(inputs.parameters, inputs.cases)
        live = inputs.live_systems
        costs = [
            Cost(side, "first trials", len(cases) * gates.repeats * (side in live), True) for side in SIDES
        ]
        reruns = gates.rerun_budget if gates.confirm and live else 0
        probes = 0
        if reruns and "candidate" in live:
            probes = min(
                reruns, max(0, SPARE_PROBES - gates.repeats) * sum(case.tier == "high" for case in cases)
            )
        costs += [
            Cost("candidate", "further trials of high-risk cases", probes),
            Cost(" or ".join(live), "re-runs, only of cases that move", reruns - probes),
        ]
        firsts = [sum(_first_trials(inputs, side, case) for side in SIDES) for case in cases]
        once, each, embedded = (
            [inputs.evaluator.measures.wanted(case).most_calls()[part] for case in cases] for part in range(3)
        )
        judge = "judge" if inputs.parameters.has_llm_judge else "local judge"
        pairs = len(cases) if gates.pairwise else 0
        costs += [
            Cost(judge, "grading first trials", sum(once) + sum(map(int.__mul__, each, firsts))),
            Cost(judge, "grading further trials and re-runs", reruns * max(each, default=0)),
            Cost(judge, "comparing answers that differ", 2 * pairs + repeats_among(pairs)),
            Cost(
                "embeddings",
                "all trials",
                sum(map(int.__mul__, embedded, firsts)) + reruns * max(embedded, default=0),
            ),
        ]
        if inputs.parameters.has_llm_judge:
            costs += _follow_ups(inputs, gates, firsts, reruns)
    return [cost for cost in costs if cost.calls or cost.is_exact]


def _follow_ups(inputs: Inputs, gates: FrozenGates, firsts: list[int], reruns: int) -> list[Cost]:
    """The calls that follow from what an LLM judge, or a phrase, found at first."""
    cases, further = inputs.cases, MOST_OPINIONS - 1
    calls = [SecondOpinions(case, inputs.evaluator, gates).deciding.most_calls() for case in cases]

    def for_every_trial(each: list[int]) -> int:
        return further * (sum(map(int.__mul__, each, firsts)) + reruns * max(each, default=0))

    on_answers = for_every_trial([judge for _, judge, _ in calls])
    # Whether a case's outputs will bring grades of their own is not known yet.
    deciding = [deciding_wins(case, not inputs.evaluator.can_fail(case)) for case in cases]
    pairs = sum(map(bool, deciding)) if gates.pairwise else 0
    with_phrases = sum(bool(case.expectations.required_facts) and case.grading != "judge" for case in cases)
    return [
        Cost("judge", "second opinions, if it is torn on every answer", on_answers + 2 * further * pairs),
        Cost("judge", "looking for rewordings, only in cases that regress", with_phrases),
        Cost("embeddings", "second opinions", for_every_trial([embedded for _, _, embedded in calls])),
    ]


def _first_trials(inputs: Inputs, side: Side, case: Case) -> int:
    system = inputs.systems[side]
    return len(system.outputs(case)) if isinstance(system, Recorded) else inputs.parameters.repeats
