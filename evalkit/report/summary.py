"""summary.md: the verdict as a pull-request comment."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from evalkit.analysis.causes import leading_causes
from evalkit.analysis.origins import find_origins
from evalkit.analysis.run_data import RunData
from evalkit.records.health import health_name
from evalkit.records.results import CaseResult, Verdict
from evalkit.report import blame_text, labels, target
from evalkit.report.gate_titles import gate_title
from evalkit.report.junit import escape_controls
from evalkit.util.wording import counted, shorten
from evalkit.verdict.evidence.system_changes import known_differences

# GitHub refuses a comment of 65,536 bytes.
MOST_BYTES = 60_000
MOST_ROWS = 25
MOST_CAUSES = 3
MOST_HEADLINE_CHARACTERS = 2000
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# A zero-width space keeps these from becoming a mention, a reference or a link.
_ACTIVE = re.compile(r"(@|[#!](?=\d)|:(?=//)|www(?=\.))")


def escape(text: str, most: int = 600) -> str:
    return _escaped(escape_controls(shorten(text, most)))


def _escaped(text: str) -> str:
    plain = html.escape(_MARKUP.sub(r"\\\g<0>", text), quote=False)
    return _ACTIVE.sub("\\1\N{ZERO WIDTH SPACE}", plain)


def summary(verdict: Verdict, run: RunData | None) -> str:
    blocks = [f"## evalkit: {verdict.status.upper()}. {_headline(verdict)}"]
    if run and run.case_results:
        blocks += _culprits(run)
    reasons = [(gate_title(gate.name), line) for gate in verdict.reasons for line in gate.detail.splitlines()]
    blocks.append("\n".join(f"- **{escape(name)}**: {escape(line)}" for name, line in reasons[:MOST_ROWS]))
    blocks.append(labels.stage_statuses(verdict))
    if run and verdict.stage != "offline":
        blocks += _decisions_and_gates(run)
    elif run and run.case_results:
        blocks += _details(run)
    kept, size = [], 0
    for block in filter(None, blocks):
        size += len(block.encode()) + len("\n\n")
        if size > MOST_BYTES:
            kept.append("The rest did not fit here; see report.html.")
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def _headline(verdict: Verdict) -> str:
    """The headline may hold people's names, which are escaped, and a command, which stays as code."""
    headline = labels.headline(verdict)
    if verdict.rerun_command and headline.count("`") == 2:
        words, command, _ = headline.split("`")
        return f"{escape(words)} `{escape_controls(command)}`"
    return escape(headline, MOST_HEADLINE_CHARACTERS)


def _culprits(run: RunData) -> Iterator[str]:
    if found := blame_text.stored_blame(run):
        yield from (_with_code(sentence) for sentence, _ in blame_text.findings(found))
        for setting in found.diffs:
            # Backticks that are indented this far cannot end the block.
            lines = (f"{line[0]}    {line[2:]}" for line in blame_text.marked_diff(found, setting))
            yield "\n".join(["```diff", *map(escape_controls, lines), "```"])
        yield escape(
            " ".join([*blame_text.remarks(found), blame_text.method(found)]), MOST_HEADLINE_CHARACTERS
        )


def _with_code(sentence: str) -> str:
    """Backticks mark code, where they come in pairs."""
    pieces = escape_controls(shorten(sentence, MOST_HEADLINE_CHARACTERS)).split("`")
    if len(pieces) % 2 == 0 or "``" in sentence:
        return escape(sentence, MOST_HEADLINE_CHARACTERS)
    return "".join(f"`{piece}`" if place % 2 else _escaped(piece) for place, piece in enumerate(pieces))


def _details(run: RunData) -> Iterator[str]:
    verdict, manifest, main = run.verdict, run.manifest, run.verdict.main_metric
    moved = labels.movement_counts(verdict.movement)
    sides = f"**{escape(manifest.baseline.name)}** → **{escape(manifest.candidate.name)}**"
    yield f"{sides} on {counted(manifest.cases.count, 'case')}: {moved}."
    yield _table(labels.METRIC_COLUMNS, labels.metric_rows({main: verdict.metrics[main]} | verdict.metrics))

    if comparison := target.compare_with_target(run):
        yield f"### {target.HEADING}"
        yield escape(comparison.sentence)
        yield _table(target.COLUMNS, comparison.rows) if comparison.rows else ""

    yield "### What changed"
    found = known_differences(manifest.baseline, manifest.candidate)
    yield _bullets(map(str, found))
    if (revision := manifest.baseline.components.get("git")) and "git" not in manifest.candidate.components:
        yield escape(f"The baseline ran from {revision.summary}, so any file changed since may be a cause.")
    elif not found:
        yield labels.NOTHING_KNOWN_DIFFERS

    if causes := leading_causes(run)[:MOST_CAUSES]:
        yield "### Why cases may have moved"
        yield _bullets(found.cause for found in causes)

    if origins := find_origins(run):
        yield escape(origins.sentence)

    leading = set(run.leading_cases)
    worse = [r for r in run.worst_first if r.movement in labels.NEEDS_ATTENTION or r.case_id in leading]
    if run.manifest.stopped_at_block:
        worse = [r for r in worse if run.evidence[r.case_id].candidate]
    if worse:
        yield "### Cases to look at"
        rows = [
            [
                r.case_id,
                r.tier,
                f"{r.movement} (waived)" if r.waived else r.movement,
                r.evidence,
                shorten(_why(run, r), 160),
            ]
            for r in worse[:MOST_ROWS]
        ]
        yield _table(["Case", "Risk", "Movement", "Trials passed", "Why"], rows)
        if len(worse) > MOST_ROWS:
            yield f"{len(worse) - MOST_ROWS:,} more are in report.html and results.parquet."

    yield from _decisions_and_gates(run)


def _why(run: RunData, result: CaseResult) -> str:
    if reason := run.reason(result.case_id):
        return reason
    if result.case_id in run.losses:
        metric = run.verdict.main_metric
        return f"{labels.metric_label(metric)} {labels.case_means(metric, result)}"
    preference = run.evidence[result.case_id].preference
    if preference and result.judge_winner == "baseline":
        return f"the judge prefers the baseline: {preference.reason}"
    return ", ".join(map(health_name, result.new_faults))


def _decisions_and_gates(run: RunData) -> Iterator[str]:
    verdict, manifest = run.verdict, run.manifest
    if decisions := [decision for decision in run.decisions_in_force if decision.decision != "read"]:
        yield f"### Waived or decided by people ({len(decisions):,})"
        rows = [[d.subject, d.decision, d.by, d.time or "", (d.commit or "")[:10], d.note] for d in decisions]
        yield _table(["On", "Decision", "By", "When", "Commit", "Note"], rows[:MOST_ROWS])

    if withdrawals := [decision for decision in run.all_decisions if decision.decision == "withdrawn"]:
        yield f"### Withdrawn ({len(withdrawals):,})"
        rows = [[d.subject, d.by, d.time or "", d.note] for d in withdrawals]
        yield _table(["On", "By", "When", "Note"], rows[-MOST_ROWS:])

    yield "### Gates"
    rows = [
        [gate_title(gate.name), gate.name, gate.status, gate.detail if gate.status == "pass" else "see above"]
        for gate in verdict.gates
    ]
    yield _table(["Gate", "Name", "Status", "Detail"], rows)
    yield _bullets(verdict.notes)
    commit = f", commit {escape(manifest.git_commit[:10])}" if manifest.git_commit else ""
    calls = counted(sum(verdict.calls.values()), "model call")
    cost = f": {calls}, {verdict.reruns:,} of them re-runs" if any(verdict.calls.values()) else ""
    spend = f" Total cost {labels.spend(verdict)}." if verdict.spend else ""
    yield f"Run {escape(manifest.run_id)}{commit}{cost}.{spend}"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *([escape(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
