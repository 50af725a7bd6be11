"""What `evalkit blame` found, with the prompt's diff marked."""

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.blame import DiffLine
from evalkit.report import blame_text
from evalkit.report.case_links import buttons
from evalkit.report.markup import note, tag, with_code

_LINE_STYLES = {"+": "ek-added", "-": "ek-removed", " ": "ek-muted"}


def culprits(run: RunData) -> tuple[list[Markup], list[Markup]]:
    """The findings, and how they were reached. Both are empty if the experiment has not been run."""
    found = blame_text.stored_blame(run)
    if found is None:
        return [], []
    findings = blame_text.findings(found)
    parts = [
        tag("p", with_code(sentence), button, css="ek-led")
        for (sentence, _), button in zip(findings, buttons(run, findings), strict=True)
    ]
    for setting in found.diffs:
        lines = map(_line, blame_text.shown_lines(found, setting))
        parts.append(tag("div", tag("div", tag("b", setting)), *lines, css="ek-diff"))
    remarks = [tag("p", remark) for remark in blame_text.remarks(found)]
    return [tag("div", *parts, css="ek-culprits")], [*remarks, note(blame_text.method(found))]


def _line(line: DiffLine) -> Markup:
    mark = tag("span", "culprit", css="ek-pill ek-block") if line.is_culprit else ""
    return tag("div", tag("span", f"{line.sign} {line.text}"), mark, css=f"ek-led {_LINE_STYLES[line.sign]}")
