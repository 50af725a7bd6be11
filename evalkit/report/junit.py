"""junit.xml: one test for each gate and each case, for the CI's test view."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from typing import NamedTuple

from evalkit.analysis.run_data import RunData
from evalkit.records.results import CaseResult, GateResult, Verdict
from evalkit.report.labels import headline, movement_label
from evalkit.util.wording import shorten

# GitLab reads at most 30 MB, so only this many cases get their reason.
MOST_REASONS = 10_000
_ILLEGAL = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_GATE_OUTCOMES = {"pass": None, "block": "failure", "review": "failure", "invalid": "error"}


class _Test(NamedTuple):
    name: str
    outcome: str | None
    message: str
    seconds: float = 0.0


def junit(verdict: Verdict, run: RunData | None) -> str:
    suites = {"gates": list(map(_gate, verdict.gates))}
    if verdict.caveat:
        # JUnit has no headline. A test view lists skipped tests, and folds away those that passed.
        suites["gates"].insert(0, _Test("verdict", "skipped", headline(verdict)))
    if run:
        for suite, test in _cases(run):
            suites.setdefault(f"cases.{suite}" if suite else "cases", []).append(test)
    root = ET.Element("testsuites", _totals("evalkit", [test for tests in suites.values() for test in tests]))
    for name, tests in suites.items():
        element = ET.SubElement(root, "testsuite", _totals(escape_controls(name), tests))
        for test in tests:
            attributes = {
                "classname": escape_controls(name),
                "name": escape_controls(test.name),
                "time": f"{test.seconds:.3f}",
            }
            case = ET.SubElement(element, "testcase", attributes)
            if test.outcome:
                # GitLab shows the text, and GitHub's actions the attribute.
                message = escape_controls(shorten(test.message, 4000))
                ET.SubElement(case, test.outcome, message=message).text = message
    return ET.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _gate(gate: GateResult) -> _Test:
    outcome = "skipped" if gate.waived else _GATE_OUTCOMES[gate.status]
    return _Test(gate.name, outcome, f"{gate.status}: {gate.detail}")


def _cases(run: RunData) -> Iterator[tuple[str, _Test]]:
    blamed = {case_id for gate in run.verdict.reasons for case_id in gate.cases}
    for place, result in enumerate(run.worst_first):
        outcome, message = None, ""
        if result.movement not in ("preserved_pass", "changed_quality", "fixed") or result.case_id in blamed:
            outcome = _outcome(result, run.verdict, result.case_id in blamed)
            message = movement_label(result.movement)
            if result.waived:
                message += ", waived"
            message += f" ({result.evidence})"
            if place < MOST_REASONS and (reason := run.reason(result.case_id)):
                message += f": {shorten(reason, 400)}"
        seconds = result.candidate.get("latency_ms", 0) / 1000
        yield result.suite, _Test(result.case_id, outcome, message, seconds)


def _outcome(result: CaseResult, verdict: Verdict, is_blamed: bool) -> str:
    """A case fails its test only if it counts against a release that did not pass."""
    if result.movement == "incomparable":
        return "error"
    counts_against = result.movement == "regressed" and not result.waived and verdict.status != "pass"
    return "failure" if counts_against or is_blamed else "skipped"


def _totals(name: str, tests: list[_Test]) -> dict[str, str]:
    outcomes = [test.outcome for test in tests]
    kinds = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {label: str(outcomes.count(outcome)) for label, outcome in kinds.items()}
    return {"name": name, "tests": str(len(tests)), **counts, "time": f"{sum(t.seconds for t in tests):.3f}"}


def escape_controls(text: str) -> str:
    """Control characters are not dropped, so that ids which differ only in them stay distinct."""
    return _ILLEGAL.sub(lambda found: ascii(found[0])[1:-1], text)
