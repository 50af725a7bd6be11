"""Writes the verdict and the reports that need no kernel."""

from contextlib import suppress
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.files.store.folder import Report
from evalkit.privacy import redact_message, rules_in
from evalkit.records.results import Verdict
from evalkit.report.junit import junit
from evalkit.report.summary import summary
from evalkit.util.errors import InputError
from evalkit.verdict.stage_statuses import with_release_status


def write_verdict(run: RunData) -> None:
    """The verdict includes the status of any stages that are linked to the run."""
    run.verdict = with_release_status(run.verdict, run.folder)
    published = run.published()
    with run.folder.writing_verdict(published.verdict, published.case_results):
        reports = _text_reports(published.verdict, published)
    for name, parts in reports.items():
        run.folder.write_report(name, iter(parts))


def write_text_reports(folder: RunFolder, verdict: Verdict, run: RunData | None) -> None:
    for name, parts in _text_reports(verdict, run).items():
        folder.write_report(name, iter(parts))


def _text_reports(verdict: Verdict, run: RunData | None) -> dict[Report, list[str]]:
    return {"summary.md": [summary(verdict, run)], "junit.xml": list(junit(verdict, run))}


def publishable_error(message: str, source: ParameterSource | None, path: Path | None) -> str:
    """Redacted by the rules of the parameters, and of the run that the folder holds."""
    with suppress(InputError, OSError):
        if path and (rules := RunFolder(path).manifest().redaction):
            message = redact_message(message, rules)
    return redact_message(message, rules_in(source)) if source else message


def record_failure(path: Path, message: str) -> None:
    """Leave an `invalid` verdict for CI to publish. A run that has its own verdict is not touched."""
    folder = RunFolder(path)
    with suppress(InputError, OSError), folder.writing():
        if not (folder.holds_run and folder.verdict()):
            from evalkit.report.page import failure_page

            verdict = Verdict.invalid("input", folder.secrets.hide(message))
            folder.write_verdict(verdict, [])
            write_text_reports(folder, verdict, None)
            folder.write_report("report.html", failure_page(verdict))
