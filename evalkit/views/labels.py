"""The words and number formats that every view shares."""

from decimal import Decimal

from evalkit.records.results import MetricResult, Stage, Status, Verdict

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
NOTHING_KNOWN_DIFFERS = (
    "Nothing known differs between the sides. Name what a system depends on under `revisions` to see it here."
)
CAUSE_KINDS = {"cases": "Which cases", "answers": "In the answers"}
_METRIC_NAMES = {"pass_rate": "pass rate", "latency_ms": "latency (ms)", "cost": "cost a case"}


def headline(verdict: Verdict) -> str:
    return _LATER_HEADLINES.get((verdict.stage, verdict.status), HEADLINES[verdict.status])


def metric_label(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric)


def movement_label(movement: str) -> str:
    return movement.replace("_", " ")


def amount(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "unknown"
    if metric == "pass_rate":
        return f"{value * 100:+.1f}" if sign else f"{value:.1%}"
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{Decimal(f'{value:.3g}'):{sign}f}"


def difference(metric: str, result: MetricResult) -> str:
    if result.delta is None:
        return "unknown"
    delta, low, high = (amount(metric, value, "+") for value in (result.delta, result.low, result.high))
    return f"{delta}{' points' if metric == 'pass_rate' else ''} ({low} to {high})"


def metric_rows(metrics: dict[str, MetricResult]) -> list[list[str]]:
    return [
        [
            metric_label(name),
            amount(name, m.baseline),
            amount(name, m.candidate),
            difference(name, m),
            f"{m.cases:,}",
        ]
        for name, m in metrics.items()
    ]


METRIC_COLUMNS = ["Metric", "Baseline", "Candidate", "Difference (95% interval)", "Cases"]
