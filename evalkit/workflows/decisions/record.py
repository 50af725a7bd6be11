"""Records people's decisions and renews the verdict. It needs the run folder alone, and calls nothing.

If any decision of a command is faulty, none is recorded. A decision that is made in a notebook removes
`report.html` and the executed `release.ipynb`, which showed the old verdict; `evalkit report DIR` renders
them again.

A pass that depends on people's decisions names them in every headline, in the history and in an approval.
That includes regraded cases, reused rulings, and waivers in another stage. If only unsettled cases are left
after a block is waived, the headline gives the command that re-runs them.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.decisions import Decision
from evalkit.records.votes import Vote
from evalkit.util.errors import InputError, Problems
from evalkit.util.garbage_collection import infrequent_gc
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.reach_verdict import reach_verdict
from evalkit.verdict.stage_statuses import held_by
from evalkit.workflows.decisions.batch import Batch
from evalkit.workflows.decisions.drafts import StaleDraft
from evalkit.workflows.decisions.owed_reruns import rerun_command
from evalkit.workflows.decisions.wordings import update_case_file
from evalkit.workflows.runs.judging.adjudications import keep_adjudications
from evalkit.workflows.runs.linked_stages import SECONDS_TO_WAIT_FOR_OTHERS, changing_verdict
from evalkit.workflows.runs.verdict_files import write_verdict


class Additions(NamedTuple):
    decisions: Sequence[Decision] = ()
    votes: Sequence[Vote] = ()


class Receipt(NamedTuple):
    run: RunData
    recorded: list[Decision]
    applied_before: list[Decision]
    # For each stale draft, why it was skipped.
    skipped: list[str]


def decide(folder: RunFolder, drafts: Sequence[Decision], skip_stale: bool = False) -> Receipt:
    """Records all of the decisions or none, apart from drafts that were applied before.

    With `skip_stale`, a draft that is out of date is left out too, and the others are recorded.
    """
    recorded: list[Decision] = []
    applied_before: list[Decision] = []
    skipped: list[str] = []

    def add_drafts(run: RunData) -> Additions:
        batch, problems = Batch(run, drafts), Problems()
        for draft in batch.drafts:
            if batch.was_applied(draft):
                applied_before.append(draft)
                continue
            try:
                recorded.append(batch.add(draft))
            except InputError as error:
                if skip_stale and isinstance(error, StaleDraft):
                    skipped.extend(error.problems)
                else:
                    problems.extend(error.problems)
        problems.raise_if_any()
        update_case_file(run, recorded)
        return Additions(recorded)

    return Receipt(renew(folder, add_drafts), recorded, applied_before, skipped)


@infrequent_gc()
def renew(folder: RunFolder, change: Callable[[RunData], Additions]) -> RunData:
    """Stores what people have added, with the verdict that follows. The page with the old one is removed."""
    # Refuse a path that is no run folder before locking creates it.
    folder.manifest()
    with changing_verdict(folder, wait=SECONDS_TO_WAIT_FOR_OTHERS):
        run = RunData.open(folder, to_decide=True)
        if run.manifest.kind != "release" or (not run.case_results and run.verdict.stage == "offline"):
            raise InputError(f"there is nothing to decide: {run.verdict.gates[0].detail}")
        added, known = change(run), VerdictInputs.of(folder, run.manifest)
        if not (added.decisions or added.votes):
            return RunData.open(folder)
        known = dataclasses.replace(
            known, decisions=[*known.decisions, *added.decisions], votes=[*known.votes, *added.votes]
        )
        # Worked out before anything is removed, so that the folder lacks a verdict only for a moment.
        verdict, results = reach_verdict(run.manifest, run.evidence, known, run.compare())
        # Keep the gates of linked stages, even if the release's folder has since been moved.
        verdict = held_by(verdict, [gate for gate in run.verdict.gates if gate not in run.verdict.own_gates])
        renewed = RunData(folder, run.manifest, verdict, results, run.evidence)
        renewed.cache = run.cache
        verdict.rerun_command = rerun_command(renewed, known, run.compare())
        with folder.verdict_set_aside():
            folder.decisions.extend(added.decisions)
            folder.votes.extend(added.votes)
        write_verdict(renewed)
        keep_adjudications(renewed, added.decisions)
        return renewed
