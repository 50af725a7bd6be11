"""The verdict as a few lines for a terminal or a CI log."""

from evalkit.records.results import BUILT_IN_METRICS, Verdict
from evalkit.report import labels
from evalkit.util.wording import counted

MOST_METRICS = 8


def printable(text: str) -> str:
    """Models' and users' text may hold escape sequences; a terminal must not obey them."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def verdict_text(verdict: Verdict) -> str:
    lines = [f"{verdict.status.upper()}: {labels.headline(verdict)}"]
    lines += [f"  {gate.status:<7} {gate.name}: {gate.detail}" for gate in verdict.reasons]
    rate = verdict.metrics["pass_rate"]
    if verdict.compared and verdict.stage == "offline":
        lines.append("")
        if rate.cases:
            rates, change = labels.before_and_after("pass_rate", rate), labels.difference("pass_rate", rate)
            lines.append(f"Pass rate {rates} on {counted(rate.cases, 'case')}: {change}")
        graded = {name: m for name, m in verdict.metrics.items() if m.cases and name not in BUILT_IN_METRICS}
        lines += ["{} {} → {}: {}".format(*row) for row in labels.metric_rows(graded)[:MOST_METRICS]]
        lines.append(labels.movement_counts(verdict.movement))
    if verdict.spend:
        lines.append(f"Total cost {labels.spend(verdict)}")
    if verdict.stages:
        lines.append(labels.stage_statuses(verdict))
    lines += [f"Note: {note}" for note in verdict.notes]
    return printable("\n".join(lines))
