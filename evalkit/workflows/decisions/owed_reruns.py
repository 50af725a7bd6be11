"""A block stops the re-runs. Once people waive it, this finds whether the verdict still needs them."""

import dataclasses
import shlex
from typing import NoReturn

from evalkit.analysis.run_data import RunData
from evalkit.records.decisions import Decision
from evalkit.records.outputs import SIDES
from evalkit.records.trials import Trial
from evalkit.verdict.comparison import Comparison
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.verdict.trials.rerun_rounds import RerunRounds


def rerun_command(run: RunData, known: VerdictInputs, comparison: Comparison) -> str:
    """The command that makes the re-runs that are owed. Empty if none are, or they could not lift a block."""
    manifest, verdict = run.manifest, run.verdict
    if not known.decisions or verdict.stage != "offline" or verdict.own_status not in ("block", "review"):
        return ""
    owed = _owed_cases(run)
    if not any(owed.intersection(gate.cases) for gate in verdict.reasons):
        return ""
    cleared = [
        Decision("accepted", "", "", result.case_id, outputs=result.outputs_hash)
        for result in run.case_results
        if result.case_id in owed
    ]
    at_best = dataclasses.replace(known, decisions=[*known.decisions, *cleared])
    if reach_verdict(manifest, run.evidence, at_best, comparison)[0].status == "block":
        return ""
    parameters = manifest.recipe.parameter_file if manifest.recipe else None
    words = ["evalkit", "gate", parameters or "PARAMS", "--out", str(run.folder), "--reuse"]
    if manifest.policy:
        words += ["--gates-from", manifest.policy.revision]
    return shlex.join(words)


def _owed_cases(run: RunData) -> set[str]:
    """Those that the next `evalkit gate --reuse` would start with."""
    live = [side for side in SIDES if run.manifest.is_live(side)]
    if not (live and run.manifest.gates.confirm):
        return set()
    plan = next(
        iter(RerunRounds(run.manifest, run.verdict, run.case_results, run.evidence, live, _never_called)),
        None,
    )
    return {case.id for case, _ in iter(plan.next_trial, None)} if plan else set()


async def _never_called(trial: Trial) -> NoReturn:
    raise AssertionError("the plan is only read, so no trial arrives")
