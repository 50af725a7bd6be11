"""junit.xml: one test for each gate and each case, for the CI's test view."""

import html
import re
from collections import Counter
from collections.abc import Iterator

from evalkit.analysis.run_data import RunData
from evalkit.records.results import CaseResult, Verdict
from evalkit.report.labels import headline, movement_label
from evalkit.util.wording import shorten

# GitLab reads at most 30 MB, so only this many cases get their reason.
MOST_REASONS = 10_000
_TESTS_AT_ONCE = 1000
_ILLEGAL = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")
_NEEDS_ESCAPING = re.compile(f'[&<>"]|{_ILLEGAL.pattern}')
_GATE_OUTCOMES = {"pass": None, "block": "failure", "review": "failure", "invalid": "error"}


class _Suite:
    """Writes each test's element at once, since a tree of them takes a kilobyte for each case."""

    def __init__(self, name: str) -> None:
        self.name = _escaped(name)
        self.elements: list[str] = []
        self.outcomes: list[str] = []
        self.seconds = 0.0

    def add(self, name: str, outcome: str | None, message: str, seconds: float = 0.0) -> None:
        opening = f'<testcase classname="{self.name}" name="{_escaped(name)}" time="{seconds:.3f}"'
        self.seconds += seconds
        if not outcome:
            self.elements.append(f"{opening} />")
            return
        # GitLab shows the text, and GitHub's actions the attribute.
        text = _escaped(shorten(message, 4000))
        self.elements.append(f'{opening}><{outcome} message="{text}">{text}</{outcome}></testcase>')
        self.outcomes.append(outcome)


def junit(verdict: Verdict, run: RunData | None) -> Iterator[str]:
    """The file in parts, each of whole elements."""
    gates = _Suite("gates")
    if verdict.caveat:
        # JUnit has no headline. A test view lists skipped tests, and folds away those that passed.
        gates.add("verdict", "skipped", headline(verdict))
    for gate in verdict.gates:
        outcome = "skipped" if gate.waived else _GATE_OUTCOMES[gate.status]
        gates.add(gate.name, outcome, f"{gate.status}: {gate.detail}")
    suites = [gates, *(_case_suites(run) if run else ())]
    yield f"<?xml version='1.0' encoding='utf-8'?>\n<testsuites {_totals('evalkit', suites)}>"
    for suite in suites:
        yield f"<testsuite {_totals(suite.name, [suite])}>"
        for start in range(0, len(suite.elements), _TESTS_AT_ONCE):
            yield "".join(suite.elements[start : start + _TESTS_AT_ONCE])
        yield "</testsuite>"
    yield "</testsuites>\n"


def _case_suites(run: RunData) -> list[_Suite]:
    suites: dict[str, _Suite] = {}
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
        if result.suite not in suites:
            suites[result.suite] = _Suite(f"cases.{result.suite}" if result.suite else "cases")
        suites[result.suite].add(
            result.case_id, outcome, message, result.candidate.get("latency_ms", 0) / 1000
        )
    return list(suites.values())


def _outcome(result: CaseResult, verdict: Verdict, is_blamed: bool) -> str:
    """A case fails its test only if it counts against a release that did not pass."""
    if result.movement == "incomparable":
        return "error"
    counts_against = result.movement == "regressed" and not result.waived and verdict.status != "pass"
    return "failure" if counts_against or is_blamed else "skipped"


def _totals(name: str, suites: list[_Suite]) -> str:
    outcomes = Counter(outcome for suite in suites for outcome in suite.outcomes)
    return (
        f'name="{name}" tests="{sum(len(suite.elements) for suite in suites)}" '
        f'failures="{outcomes["failure"]}" errors="{outcomes["error"]}" skipped="{outcomes["skipped"]}" '
        f'time="{sum(suite.seconds for suite in suites):.3f}"'
    )


def _escaped(text: str) -> str:
    """For an attribute in double quotes, or an element's text."""
    if _NEEDS_ESCAPING.search(text):
        return html.escape(escape_controls(text), quote=False).replace('"', "&quot;")
    return text


def escape_controls(text: str) -> str:
    """Control characters are not dropped, so that ids which differ only in them stay distinct."""
    return _ILLEGAL.sub(lambda found: ascii(found[0])[1:-1], text)
