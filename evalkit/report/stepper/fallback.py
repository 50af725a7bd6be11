"""The stepper without a kernel: its script and the cases in one piece of HTML, of bounded size."""

import re
import uuid
from collections import Counter
from itertools import takewhile
from typing import Any

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Output
from evalkit.records.results import CaseResult
from evalkit.report.labels import NEEDS_ATTENTION, movement_label
from evalkit.report.markup import packed, script_json, table, tag
from evalkit.report.stepper import assets
from evalkit.report.stepper.details import Details, opening_trial
from evalkit.report.stepper.overview import Subjects, overview
from evalkit.util.secrets import Secrets
from evalkit.util.wording import counted, shorten

# Of the compressed cases. With the charts and their library, the page then stays under 10 MB.
MOST_BYTES = 6_500_000
# Of the same cases as JSON, which Python must write, and a phone must hold in its memory.
MOST_UNPACKED_BYTES = 25_000_000
# With fewer bytes a case is unreadable, and with more it crowds out the others.
LEAST_BYTES_PER_CASE, MOST_BYTES_PER_CASE = 2500, 250_000
# Larger batches compress no better, since gzip looks back only 32 kB.
BYTES_PER_BATCH = 200_000
MOST_TABLE_ROWS, MOST_CELL_LINES, MOST_CELL_CHARACTERS = 60, 8, 240
_MOST_READ_CHARACTERS = 20_000
_CODE = re.compile(r"(```.*?(?:```|$)|`[^`\n]+`)", re.DOTALL)


def fallback_html(run: RunData, narrowing: dict[str, Any]) -> str:
    name, run_overview = f"eks-{uuid.uuid4().hex[:12]}", overview(run)
    run_overview["appliedDrafts"] = [made.draft_id for made in run.all_decisions if made.draft_id]
    wanted = set(narrowing["caseIds"]) if narrowing else None
    results = [result for result in run.worst_first if wanted is None or result.case_id in wanted]
    plain = _plain(run, results, run_overview)
    cases = _cases_that_fit(run, results)
    left_out = Counter(result.movement for result in results[cases.count :])
    run_overview |= {
        "leftOut": left_out,
        "only": shorten(narrowing["label"] or "the chosen cases") if narrowing else None,
    }
    data = packed(run.folder.secrets.hide(script_json(run_overview))) + Markup().join(cases.batches)
    return (
        f'<div id="{name}" class="eks mathjax_ignore tex2jax_ignore"><style>{assets.styles()}</style>'
        f"{plain}{data}"
        f'<script type="module">{assets.script()}\nstartOffline(document.getElementById("{name}"));</script>'
        "</div>"
    )


class _PackedCases:
    """Compresses cases in batches, and so learns how many more bytes of JSON will fit."""

    def __init__(self, secrets: Secrets) -> None:
        self.count = 0
        self.batches: list[Markup] = []
        self.room = MOST_UNPACKED_BYTES
        self._secrets, self._unpacked = secrets, 0
        self._waiting: list[str] = []
        self._waiting_bytes = 0

    def add(self, entry: str) -> None:
        size = len(entry.encode())
        self._waiting.append(entry)
        self._waiting_bytes += size
        self.count += 1
        self.room -= size
        if self._waiting_bytes >= BYTES_PER_BATCH:
            self.finish_batch()

    def finish_batch(self) -> None:
        self.batches.append(packed(self._secrets.hide(f"[{','.join(self._waiting)}]")))
        self._unpacked += self._waiting_bytes
        self._waiting, self._waiting_bytes = [], 0
        capacity = self._unpacked * MOST_BYTES // sum(map(len, self.batches))
        self.room = min(capacity, MOST_UNPACKED_BYTES) - self._unpacked


def _cases_that_fit(run: RunData, results: list[CaseResult]) -> _PackedCases:
    """As many of the worst cases as fit. Those that need attention get their share of the room first."""
    details, subjects = Details(run), Subjects(run)
    cases = _PackedCases(run.folder.secrets)
    leading = set(run.leading_cases)
    urgent = sum(result.movement in NEEDS_ATTENTION or result.case_id in leading for result in results)
    for done, result in enumerate(results):
        if cases.room <= 0:
            break
        if done < urgent:
            # A few huge regressions are shortened further before they may push every other case out.
            reserved = min((len(results) - urgent) * LEAST_BYTES_PER_CASE, cases.room // 4)
            share = (cases.room - reserved) // (urgent - done)
        else:
            share = cases.room // (len(results) - done)
        row = script_json(subjects.row(result))
        allowance = min(max(share - len(row.encode()), LEAST_BYTES_PER_CASE), MOST_BYTES_PER_CASE)
        cases.add(f"[{row},{details.fitting(result, allowance)}]")
    cases.finish_batch()
    return cases


def _plain(run: RunData, results: list[CaseResult], run_overview: dict[str, Any]) -> Markup:
    """For paper, and for a notebook that is not trusted, whose scripts are removed."""
    moved = [result for result in results if result.movement not in ("preserved_pass", "still_failing")]
    shown = moved[:MOST_TABLE_ROWS]
    summary = f"Verdict: {run.verdict.status}. " + (
        f"{run_overview['headline']}. " if run.verdict.caveat else ""
    )
    summary += f"{len(moved):,} of {counted(len(results), 'case')} moved."
    if len(shown) < len(moved):
        summary += f" These are the worst {len(shown)}."
    parts = [tag("p", summary)]
    if shown:
        columns = ["Case", "Question", "Baseline", "Candidate", "Why it failed"]
        parts.append(table(columns, (_plain_row(run, result) for result in shown)))
    keys = ("ruling", "subjects", "by", "time", "commit", "note")
    if lines := [[line[key] for key in keys] for line in run_overview["signOff"] if line["inForce"]]:
        parts.append(table(["Decision", "On", "By", "When", "Commit", "Note"], lines))
    return tag("div", *parts, css="eks-plain")


def _plain_row(run: RunData, result: CaseResult) -> list[str]:
    evidence = run.evidence[result.case_id]
    sides = [(evidence.side(side), side) for side in SIDES]
    outputs = [trials[opening_trial(trials, side)].output if trials else Output() for trials, side in sides]
    answers = [f"No answer: {output.error}" if output.error else output.text or "" for output in outputs]
    status = f"{movement_label(result.movement)}, {result.tier} risk; {shorten(result.evidence)}"
    # A secret that is cut in two could not be found later.
    question, *answers, reason = (
        run.folder.secrets.hide((text or "")[:_MOST_READ_CHARACTERS])
        for text in (evidence.case.input.question, *answers, run.reason(result.case_id))
    )
    texts = (question, *_from_first_difference(answers), reason)
    name = tag("div", tag("b", shorten(result.case_id)), tag("div", status))
    return [name, *map(_opening, texts)]


def _opening(text: str) -> Markup:
    """With its lines and its code kept apart, or a right-to-left text would mirror the code."""
    kept = "\n".join(text[:MOST_CELL_CHARACTERS].split("\n")[:MOST_CELL_LINES])
    parts = _CODE.split(kept if kept == text else f"{kept}…")
    return Markup().join(tag("code", part) if n % 2 else part for n, part in enumerate(parts))


def _from_first_difference(answers: list[str]) -> list[str]:
    """Paper cannot scroll, so a long opening that both answers share is left out."""
    shared = sum(takewhile(bool, map(str.__eq__, *answers)))
    lines_before = answers[0][:shared].split("\n")[-MOST_CELL_LINES // 2 :]
    start = shared - min(len("\n".join(lines_before)), MOST_CELL_CHARACTERS // 2)
    return [f"…{answer[start:]}" for answer in answers] if start and answers[0] != answers[1] else answers
