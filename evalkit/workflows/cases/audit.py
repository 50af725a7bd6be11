"""Audits a stored run's checks, and writes audit.json.

The audit reads the baseline's answers of a release, or a try's, and exits with 0 whatever it finds.

Key of audit.json:
    share_caught, caught, spoilt, by_kind: The wrong answers that the checks failed.
    weak_cases: The cases that pass the question or most other cases' answers, riskiest first.
    gaps: Each case that passes any wrong answer. Under `add` are expectations that would catch more, and that
        all of its passing answers meet.
    brittle_checks: Checks that fail one of the system's answers, though it has the figures, names and tool
        calls of one that passes. They show only with several trials.
    not_audited: Cases with no passing answer, and those that a judge, a score or an outside grader grades.

Python checks may call a model, so their cases are audited only with `--python`. Health is left out, since it
says nothing about a case's checks. A changed figure or a negation may fall on a detail that does not matter,
so do not expect 100%. The release page gives the share from up to 400 cases.
"""

import msgspec
from msgspec.structs import replace

from evalkit.analysis.expectations.audit import Auditor
from evalkit.analysis.run_data import RunData
from evalkit.privacy.patterns import MARK
from evalkit.records.audit import Audit
from evalkit.util.encoding import encode
from evalkit.util.errors import InputError
from evalkit.util.project import project_folder
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.workflows.bridge.stored_evaluator import refuse_foreign_code
from evalkit.workflows.runs.linked_stages import SECONDS_TO_WAIT_FOR_OTHERS


def audit(run: RunData, with_python: bool = False) -> Audit:
    """The result is redacted as reports are."""
    if run.manifest.stage != "offline":
        raise InputError(f"{run.folder} holds the {run.manifest.stage} stage; audit a release or a try")
    run = RunData.open(run.folder) if run.redactor else run
    if with_python:
        refuse_foreign_code(run, {}, project_folder())
    found = _published(Auditor(run, with_python).audit(), run)
    with run.folder.writing(wait=SECONDS_TO_WAIT_FOR_OTHERS):
        run.folder.write_report("audit.json", msgspec.json.format(encode(found)).decode() + "\n")
    return found


def _published(found: Audit, run: RunData) -> Audit:
    """A piece of a hidden text would match no pattern, so a case with anything hidden is never quoted."""
    shown = run.published()
    if (redactor := shown.redactor) is None:
        return found
    rename = redactor.case_id

    def is_open(case_id: str) -> bool:
        return _records(shown.evidence[rename(case_id)]) == _records(run.evidence[case_id])

    gaps = [
        replace(g, case_id=rename(g.case_id), add=g.add if is_open(g.case_id) else {}) for g in found.gaps
    ]
    brittle = [
        check if is_open(check.case_id) else type(check)(rename(check.case_id), MARK, MARK, MARK)
        for check in found.brittle_checks
    ]
    return replace(
        found,
        weak_cases=list(map(rename, found.weak_cases)),
        gaps=gaps,
        brittle_checks=brittle,
        not_audited={reason: list(map(rename, ids)) for reason, ids in found.not_audited.items()},
    )


def _records(evidence: Evidence) -> list[object]:
    return [evidence.case, *((graded.trial, graded.grade) for graded in evidence.trials)]
