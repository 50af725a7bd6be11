"""The calls that a release would cost, worked out without making any."""

import operator
from typing import NamedTuple

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.grading.judge.majority import MOST_OPINIONS
from evalkit.records.cases import Case
from evalkit.records.manifest import FrozenGates
from evalkit.records.outputs import SIDES, Side
from evalkit.records.trials import Trial
from evalkit.systems.base import System
from evalkit.systems.recorded import Recorded
from evalkit.util.project import output_path
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.verdict.trials.first_trials import fresh_slots
from evalkit.verdict.trials.rerun_rules import MOST_PROBES
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.judging.pairs import deciding_wins, repeats_among
from evalkit.workflows.runs.judging.second_opinions import SecondOpinions
from evalkit.workflows.runs.manifest import build_manifest, origin_of
from evalkit.workflows.runs.memory.run_memory import RunMemory
from evalkit.workflows.runs.opening import new_run_id
from evalkit.workflows.runs.spending import cost_of_a_call
from evalkit.workflows.runs.used_files.watch import FileWatch


class Cost(NamedTuple):
    # Baseline, candidate, judge or embeddings.
    model: str
    purpose: str
    calls: int
    is_exact: bool = False
    # A rough estimate of what these calls cost. None where the prices are not known.
    spend: float | None = None


def estimate(source: ParameterSource, gates_from: str | None = None, out: str | None = None) -> list[Cost]:
    """For a new folder, and without retries. What is not exact is an upper bound."""
    with read_inputs(source, gates_from=gates_from, with_keys=False) as inputs:
        cases, gates = inputs.cases, freeze_gates(inputs.parameters, inputs.cases)
        live = inputs.live_systems
        remembered = _remembered(inputs, out)
        turns = {case.id: case.input.most_turns for case in cases}
        simulated = {c.id: turns[c.id] - len(c.input.script) for c in cases if c.input.simulated_user}
        slots = [slot for slot in fresh_slots(turns, gates, remembered) if slot.side in live]
        fresh = {side: sum(turns[slot.case_id] for slot in slots if slot.side == side) for side in SIDES}
        costs = [Cost(side, "first trials", fresh[side], not simulated) for side in SIDES]
        if remembered:
            saved = sum(turns.values()) * gates.repeats - fresh["baseline"]
            costs.append(Cost("baseline", "first trials that are remembered, only if it has changed", saved))
        reruns = gates.rerun_budget if gates.confirm and live else 0
        probes = 0
        if reruns and "candidate" in live:
            high_risk = sum(case.tier == "high" for case in cases)
            probes = min(reruns, max(0, MOST_PROBES - gates.repeats) * high_risk)
        longest = max(turns.values(), default=1)
        by_user = _over_all_trials(
            [simulated.get(slot.case_id, 0) for slot in slots], [1] * len(slots), reruns
        )
        costs += [
            Cost("candidate", "further trials of high-risk cases", probes * longest),
            Cost(" or ".join(live), "re-runs, only of cases that move", (reruns - probes) * longest),
            Cost("simulated user", "all trials", by_user),
        ]
        firsts = [sum(_first_trials(inputs, side, case) for side in SIDES) for case in cases]
        once, each, embedded = (
            [inputs.evaluator.metrics.judge_request(case).most_calls()[part] for case in cases]
            for part in range(3)
        )
        judge = "judge" if inputs.parameters.has_llm_judge else "local judge"
        pairs = len(cases) if gates.pairwise else 0
        costs += [
            Cost(judge, "grading first trials", sum(once) + _over_all_trials(each, firsts, 0)),
            Cost(judge, "grading further trials and re-runs", reruns * max(each, default=0)),
            Cost(judge, "comparing answers that differ", 2 * pairs + repeats_among(pairs)),
            Cost("embeddings", "all trials", _over_all_trials(embedded, firsts, reruns)),
        ]
        if inputs.parameters.has_llm_judge:
            costs += _follow_ups(inputs, gates, firsts, reruns)
        return _with_spend(inputs, [cost for cost in costs if cost.calls or cost.is_exact])


def _with_spend(inputs: Inputs, costs: list[Cost]) -> list[Cost]:
    systems = dict[str, System]([*inputs.live_systems.items(), *inputs.evaluator.judge_models.models.items()])
    a_call = {role: cost_of_a_call(role, system, inputs.cases) for role, system in systems.items()}

    def spend(cost: Cost) -> float | None:
        # A re-run may go to either side.
        each = [price for role, price in a_call.items() if role in cost.model.split()]
        known = [price for price in each if price is not None]
        return cost.calls * max(known, default=0) if known == each else None

    return [cost._replace(spend=spend(cost)) for cost in costs]


def _remembered(inputs: Inputs, out: str | None) -> list[Trial]:
    run_id = new_run_id()
    folder = RunFolder(output_path(out or "outputs/new").parent / run_id)
    manifest, _ = build_manifest(inputs, None, origin_of(run_id, None))
    return RunMemory(inputs, folder, manifest, FileWatch(inputs, folder)).find().trials


def _follow_ups(inputs: Inputs, gates: FrozenGates, firsts: list[int], reruns: int) -> list[Cost]:
    """The second opinions and rewording checks that first grades can lead to."""
    cases, further = inputs.cases, MOST_OPINIONS - 1
    calls = [SecondOpinions(case, inputs.evaluator, gates).deciding.most_calls() for case in cases]
    on_answers = further * _over_all_trials([judge for _, judge, _ in calls], firsts, reruns)
    embeddings = further * _over_all_trials([embedded for _, _, embedded in calls], firsts, reruns)
    # Whether a case's outputs will bring grades of their own is not known yet.
    deciding = [deciding_wins(case, not inputs.evaluator.can_fail(case)) for case in cases]
    pairs = sum(map(bool, deciding)) if gates.pairwise else 0
    with_phrases = sum(
        any(e.required_facts for e in case.all_expectations) and case.grading != "judge" for case in cases
    )
    return [
        Cost("judge", "second opinions, if it is torn on every answer", on_answers + 2 * further * pairs),
        Cost("judge", "looking for rewordings, only in cases that regress", with_phrases),
        Cost("embeddings", "second opinions", embeddings),
    ]


def _over_all_trials(per_trial: list[int], firsts: list[int], reruns: int) -> int:
    """The lists are by case. At worst, every re-run goes to the most expensive case."""
    return sum(map(operator.mul, per_trial, firsts)) + reruns * max(per_trial, default=0)


def _first_trials(inputs: Inputs, side: Side, case: Case) -> int:
    system = inputs.systems[side]
    return len(system.outputs(case)) if isinstance(system, Recorded) else inputs.parameters.repeats
