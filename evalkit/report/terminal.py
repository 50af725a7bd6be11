"""The verdict as a few lines for a terminal or a CI log."""

from evalkit.analysis.run_data import RunData
from evalkit.records.results import BUILT_IN_METRICS, MetricResult, Verdict
from evalkit.report import labels
from evalkit.util.wording import counted

MOST_METRICS, MOST_CASES = 8, 5


def printable(text: str) -> str:
    """Models' and users' text may hold escape sequences; a terminal must not obey them."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def verdict_text(verdict: Verdict, run: RunData | None = None) -> str:
    """With a run, it also names the worst cases of a gate that names none."""
    lines = [f"{verdict.status.upper()}: {labels.headline(verdict)}"]
    lines += [f"  {gate.status:<7} {gate.name}: {gate.detail}" for gate in verdict.reasons]
    if run and (worst := _worst_cases(run)):
        lines.insert(2, f"{'':10}worst cases: {worst}")
    if verdict.compared and verdict.stage == "offline":
        scores = [name for name, m in verdict.metrics.items() if m.cases and name not in BUILT_IN_METRICS]
        names = list(dict.fromkeys([*labels.leading_metrics(verdict), *scores]))[:MOST_METRICS]
        lines += ["", *(_metric_line(name, verdict.metrics[name]) for name in names)]
        lines.append(labels.movement_counts(verdict.movement))
    if verdict.spend:
        lines.append(f"Total cost {labels.spend(verdict)}")
    if verdict.stages:
        lines.append(labels.stage_statuses(verdict))
    lines += [f"Note: {note}" for note in verdict.notes]
    return printable("\n".join(lines))


def _worst_cases(run: RunData) -> str:
    """Empty where the gate's own finding names them."""
    gate = run.verdict.reasons[0] if run.leading_cases else None
    if gate is None or (gate.cases and gate.cases[0] in gate.detail):
        return ""
    metric, worst = run.verdict.main_metric, run.worst_first[: min(MOST_CASES, len(run.leading_cases))]
    return ", ".join(
        result.case_id + (f" ({labels.case_means(metric, result)})" if result.case_id in run.losses else "")
        for result in worst
    )


def _metric_line(name: str, result: MetricResult) -> str:
    label = "Pass rate" if name == "pass_rate" else labels.metric_label(name)
    means, cases = labels.before_and_after(name, result), counted(result.cases, "case")
    return f"{label} {means} on {cases}: {labels.difference(name, result)}"
