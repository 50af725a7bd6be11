"""People's rulings on regressions that only the judge saw, kept in the project for later runs."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from evalkit.comparison.evidence import Evidence
from evalkit.errors import Problems
from evalkit.project import project_folder
from evalkit.records.decisions import Decision
from evalkit.records.judgments import Adjudication
from evalkit.records.rows import read_rows
from evalkit.secrets import Secrets
from evalkit.store.journal import Journal

FILE = "adjudications.jsonl"


def read_adjudications(folder: Path, problems: Problems) -> dict[str, Adjudication]:
    """The latest for each pair of outputs."""
    rows = read_rows(folder / FILE, Adjudication, FILE, problems) if (folder / FILE).exists() else ()
    return {one.pair: one for _, one in rows}


def keep_adjudications(evidence: Mapping[str, Evidence], decisions: Iterable[Decision]) -> None:
    made = []
    for decision in decisions:
        one = evidence.get(decision.case_id or "")
        if one and one.preference and one.is_disputed and decision.decision != "read":
            label = "regression" if decision.is_against_release else decision.decision
            when = decision.run_id or "", decision.time or ""
            made.append(
                Adjudication(one.preference.pair, one.case.id, label, decision.by, decision.note, *when)
            )
    with closing(Journal(project_folder() / FILE, Adjudication, Secrets())) as journal:
        journal.extend(made)
