"""The words and number formats that every view shares."""

from collections.abc import Mapping

from evalkit.records.results import (
    MOVEMENTS,
    CaseResult,
    MetricResult,
    Movement,
    Stage,
    Status,
    Verdict,
    gated_metric,
)
from evalkit.records.stages import STAGE_NAMES
from evalkit.util.units import Unit, in_units, money, unit_for
from evalkit.util.wording import counted

HEADLINES: dict[Status, str] = {
    "pass": "Every gate holds: this change may ship",
    "block": "This change should not ship",
    "review": "A person must decide before this change ships",
    "invalid": "This run cannot tell whether the change may ship",
}
_LATER_HEADLINES: dict[tuple[Stage, Status], str] = {
    ("shadow", "pass"): "Every shadow gate holds: this change may go on to a canary",
    ("canary", "pass"): "Promote the canary",
    ("canary", "block"): "Roll the canary back",
    ("canary", "review"): "Keep watching the canary",
}
_WAIVED_HEADLINES: dict[Stage, str] = {
    "offline": "This change may ship",
    "shadow": "This change may go on to a canary",
    "canary": _LATER_HEADLINES["canary", "pass"],
}
_STAGE_OUTCOMES: dict[Status, str] = {
    "block": "blocks it",
    "invalid": "is invalid",
    "review": "has not passed yet",
}
HELD_ADVICE = "Go no further with this release. Settle the run that the verdict names, and this one follows."
NOTHING_KNOWN_DIFFERS = (
    "Nothing known differs between the sides. Name what a system depends on under `revisions` to see it here."
)
NEEDS_ATTENTION: tuple[Movement, ...] = ("regressed", "suspect", "incomparable")
METRIC_COLUMNS = ["Metric", "Baseline", "Candidate", "Difference (95% interval)", "Cases"]
CAUSE_KINDS = {"cases": "Which cases", "answers": "In the answers"}
_METRIC_NAMES = {
    "pass_rate": "pass rate",
    "latency_ms": "latency",
    "ttft_ms": "time to first token",
}


def headline(verdict: Verdict) -> str:
    if verdict.is_held:
        return _held_headline(verdict)
    if verdict.caveat:
        opening = (
            _WAIVED_HEADLINES[verdict.stage] if verdict.status == "pass" else "Some cases are not settled yet"
        )
        return f"{opening}. {verdict.caveat}"
    return _LATER_HEADLINES.get((verdict.stage, verdict.status), HEADLINES[verdict.status])


def _held_headline(verdict: Verdict) -> str:
    """Names the earliest stage with the worst status, since later stages may only be waiting for it."""
    for status, outcome in _STAGE_OUTCOMES.items():
        for stage in verdict.stages:
            if verdict.stages[stage] == status:
                words = "was rolled back" if (stage, status) == ("canary", "block") else outcome
                return f"This release is held: its {STAGE_NAMES[stage]} {words}"
    return "This release is held by another of its stages"


def stage_statuses(verdict: Verdict) -> str:
    if not verdict.stages:
        return ""
    statuses = (f"{name} {verdict.stages.get(stage, 'not run')}" for stage, name in STAGE_NAMES.items())
    return f"Stages: {', '.join(statuses)}."


def metric_label(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric)


def axis_label(metric: str, unit: Unit | None = None) -> str:
    """Such as "latency (s)". Without a unit, it is that of the stored values."""
    unit = unit or unit_for(metric)
    symbol = unit.currency or unit.time
    return metric_label(metric) + unit.per + (f" ({symbol})" if symbol else "")


def movement_label(movement: str) -> str:
    return movement.replace("_", " ")


def movement_counts(counts: Mapping[Movement, int]) -> str:
    """Such as "3 regressed, 40 preserved pass"."""
    return ", ".join(f"{counts[name]:,} {movement_label(name)}" for name in MOVEMENTS if counts.get(name))


def amount(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "unknown"
    if metric == "pass_rate":
        return f"{value * 100:+.1f}" if sign else f"{value:.1%}"
    unit = unit_for(metric, value)
    return unit.write(value, signed=bool(sign)) + unit.per


def spend(verdict: Verdict) -> str:
    """Such as "0.42 (baseline 0.1, candidate 0.3, judge 0.02)". Empty if no call has a known cost."""
    if not verdict.spend:
        return ""
    spent = sorted(verdict.spend.items())
    parts = ", ".join(f"{role.replace('_', ' ')} {money(cost)}" for role, cost in spent)
    unknown = f", without {counted(verdict.unpriced, 'answer')} of unknown cost" if verdict.unpriced else ""
    return f"{money(sum(verdict.spend.values()))} ({parts}){unknown}"


def change(metric: str, value: float) -> str:
    """With its sign, and in points for the pass rate."""
    return amount(metric, value, "+") + (" points" if metric == "pass_rate" else "")


def before_and_after(metric: str, result: MetricResult) -> str:
    if metric != "pass_rate" and result.baseline is not None and result.candidate is not None:
        return in_units(metric, "{} → {}", result.baseline, result.candidate)
    return f"{amount(metric, result.baseline)} → {amount(metric, result.candidate)}"


def case_means(metric: str, result: CaseResult) -> str:
    return in_units(metric, "{} → {}", result.baseline[metric], result.candidate[metric])


def difference(metric: str, result: MetricResult) -> str:
    if result.delta is None:
        return "unknown"
    if metric == "pass_rate":
        low, high = amount(metric, result.low, "+"), amount(metric, result.high, "+")
        return f"{change(metric, result.delta)} ({low} to {high})"
    unit = unit_of(metric, result)
    sizes = result.delta, result.low, result.high
    written = ("unknown" if size is None else unit.write(size, signed=True) for size in sizes)
    return "{} ({} to {})".format(*written) + unit.per


def unit_of(metric: str, result: MetricResult) -> Unit:
    """For the change in a metric. Money keeps the unit of its means, so that they can be compared."""
    if metric == "cost":
        return unit_for(metric, result.baseline, result.candidate)
    return unit_for(metric, result.delta, result.low, result.high)


def shown_metrics(metrics: dict[str, MetricResult]) -> dict[str, MetricResult]:
    """Without the pass rate, where only other metrics were measured."""
    if not any(result.cases for result in metrics.values()):
        return metrics
    return {name: result for name, result in metrics.items() if result.cases or name != "pass_rate"}


def leading_metrics(verdict: Verdict) -> list[str]:
    """The main metric, and any other whose gate fails. A pass rate that held explains no failed gate."""
    failed = [gated_metric(gate.name) for gate in verdict.reasons]
    return [
        name
        for name in dict.fromkeys([verdict.main_metric, *failed, "pass_rate"])
        if name in verdict.metrics and verdict.metrics[name].cases
        if name in failed or verdict.metrics[name].delta or not verdict.reasons
    ]


def unseen_fall(verdict: Verdict) -> str:
    """Empty if the smallest fall that the run would catch is not known."""
    if not (detectable := verdict.metrics["pass_rate"].detectable):
        return ""
    return f"A broad fall of under {detectable * 100:.1f} points in the pass rate could go unseen."


def metric_rows(metrics: dict[str, MetricResult]) -> list[list[str]]:
    return [
        [
            metric_label(name),
            amount(name, result.baseline),
            amount(name, result.candidate),
            difference(name, result),
            f"{result.cases:,}",
        ]
        for name, result in shown_metrics(metrics).items()
    ]
