"""People's rulings on regressions that only the judge saw, kept in the project for later runs.

Where you disagree with the judge, rule on the case with `accepted`, `grader-wrong` or `regression`. The
ruling is added to `adjudications.jsonl` in the project folder; commit that file to share it. Later runs use
it when they have the same two answers to that case. A `regression` ruling blocks even if no judge compares
them. Withdrawing the decision, in any run that uses the ruling, takes it out of use.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.rows import read_rows
from evalkit.files.store.journal import Journal
from evalkit.records.decisions import Decision
from evalkit.records.judgments import Adjudication
from evalkit.util.errors import Problems
from evalkit.util.project import project_folder
from evalkit.util.secrets import Secrets

FILE = "adjudications.jsonl"


class _Line(Adjudication):
    # If so, it takes back the rulings on this pair that were decision in the run `run_id`.
    withdrawn: bool = False


def read_adjudications(folder: Path, problems: Problems) -> dict[str, Adjudication]:
    """The latest for each pair of outputs that has not been withdrawn."""
    return {
        pair: msgspec.convert(lines[-1], Adjudication, from_attributes=True)
        for pair, lines in _not_withdrawn(folder, problems).items()
        if lines
    }


def _not_withdrawn(folder: Path, problems: Problems) -> dict[str, list[_Line]]:
    by_pair: dict[str, list[_Line]] = defaultdict(list)
    if not (folder / FILE).exists():
        return by_pair
    for _, line in read_rows(folder / FILE, _Line, FILE, problems):
        earlier = by_pair[line.pair]
        if not line.withdrawn:
            earlier.append(line)
            continue
        # As in a run's own journal, an overruled objection counts again and an overruled waiver does not.
        earlier[:] = [
            ruling
            for ruling in earlier
            if ruling.run_id != line.run_id and (ruling.label == "regression" or ruling is earlier[-1])
        ]
    return by_pair


def keep_adjudications(run: RunData, added: Sequence[Decision]) -> None:
    """`run` has the added decisions already."""
    withdrawals = [decision for decision in added if decision.decision == "withdrawn" and decision.case_id]
    lines = list(_withdrawn_rulings(run, withdrawals)) if withdrawals else []
    # After a withdrawal, whatever is left in force on the case is its ruling.
    changed = {decision.case_id for decision in added if decision.case_id and decision.decision != "read"}
    latest = {
        decision.case_id: decision for decision in run.decisions_in_force if decision.case_id in changed
    }
    for case_id, decision in latest.items():
        evidence = run.evidence[case_id or ""]
        if evidence.preference and evidence.is_disputed and decision.decision not in ("read", "withdrawn"):
            label = "regression" if decision.is_against_release else decision.decision
            when = decision.run_id or "", decision.time or ""
            lines.append(
                _Line(evidence.preference.pair, evidence.case.id, label, decision.by, decision.note, *when)
            )
    with closing(Journal(project_folder() / FILE, _Line, Secrets())) as journal:
        journal.extend(lines)


def _withdrawn_rulings(run: RunData, withdrawals: Sequence[Decision]) -> Iterator[_Line]:
    # Lines that cannot be read are reported when the next run reads the file.
    kept = [line for lines in _not_withdrawn(project_folder(), Problems()).values() for line in lines]
    for withdrawal in withdrawals:
        rulings = {
            line.pair: line
            for line in kept
            if (line.case_id, line.run_id) == (withdrawal.case_id, run.manifest.run_id)
        }
        preference = run.evidence[withdrawal.case_id or ""].preference
        if not withdrawal.withdraws and preference and preference.adjudication:
            rulings[preference.pair] = msgspec.convert(preference.adjudication, _Line, from_attributes=True)
        for ruling in rulings.values():
            yield msgspec.structs.replace(
                ruling, withdrawn=True, by=withdrawal.by, note=withdrawal.note, time=withdrawal.time or ""
            )
