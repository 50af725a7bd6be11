"""Puts a look into words, and into the gates and metrics of a verdict."""

from collections.abc import Iterator

from evalkit.records.results import GateResult, MetricResult
from evalkit.records.stages import Measured
from evalkit.rollout.canary.look import Look
from evalkit.rollout.canary.state import CanaryState
from evalkit.rollout.canary.triggers import Finding
from evalkit.stats import Rate, rate_difference
from evalkit.wording import counted, listing


def share_text(rate: Rate) -> str:
    return f"{rate.share:.2%} ({rate.events:,.0f} of {rate.total:,.0f})" if rate.total else "no data"


def slow_text(finding: Finding) -> str:
    """What a time trigger counts. Empty for the others."""
    if not finding.slow_ms:
        return ""
    old, new = (f"{bound:,.0f}" if bound >= 100 else f"{bound:.3g}" for bound in finding.slow_ms)
    return f"over {new} ms on the canary, or {old} ms on the baseline"


def metric_of(finding: Finding) -> MetricResult:
    old, new = finding.baseline.share, finding.candidate.share
    if old is None or new is None:
        return MetricResult()
    low, high = rate_difference(finding.baseline, finding.candidate)
    return MetricResult(old, new, new - old, low, high, round(finding.candidate.total))


def measured(state: CanaryState) -> Measured:
    look = state.looks[-1]
    basis = f"{look.requests['candidate']:,} canary and {look.requests['baseline']:,} baseline requests"
    metrics = {f"{one.name}_share": metric_of(one) for one in look.measured}
    gates = [*_gates(look), *filter(None, [state.command])]
    return Measured(basis, gates, metrics, list(_notes(state)), state)


def _gates(look: Look) -> Iterator[GateResult]:
    yield from (GateResult(finding.name, finding.status, _detail(finding)) for finding in look.measured)
    if not look.measured:
        yield GateResult("triggers", "review", "none could be measured")
    if look.doubts:
        yield GateResult("data", "review", "; ".join(look.doubts))
    else:
        old, new = look.requests["baseline"], look.requests["candidate"]
        yield GateResult("data", "pass", f"{counted(new, 'request')} on the canary, {old:,} on the baseline")
    if look.loosened:
        changes = f"loosened after the first look, whose triggers still apply: {listing(look.loosened, 20)}"
        yield GateResult("triggers_frozen", "review", changes)


def _notes(state: CanaryState) -> Iterator[str]:
    look = state.looks[-1]
    if state.rolled_back:
        yield f"The rollback was decided at look {len(state.looks):,}, and is final for this folder."
        if not state.command:
            yield "No `on_rollback` command is set, so evalkit has changed nothing."
        elif state.command.status == "pass":
            yield "The `on_rollback` command has run once, and succeeded."
    if state.frozen.ignore:
        yield f"Ignored, as the parameters ask: {listing(state.frozen.ignore, 9)}."
    if missing := [finding.name for finding in look.findings if finding.state == "not measured"]:
        yield f"Not measured, since neither side has the data: {listing(missing, 9)}."
    yield from look.notes


def _detail(finding: Finding) -> str:
    if finding.state == "one side only":
        has, lacks = ("baseline", "canary") if finding.baseline.total else ("canary", "baseline")
        return f"the {has} has the data for this, and the {lacks} has none"
    outcome = {
        "worse": "worse than the baseline",
        "within margin": f"shown to be within the margin ({finding.allowed:.2%})",
    }.get(finding.state, f"not yet shown to be worse, or within the margin ({finding.allowed:.2%})")
    slow = f", counting requests {slow_text(finding)}" if finding.slow_ms else ""
    return f"{outcome}: {share_text(finding.candidate)} against {share_text(finding.baseline)}{slow}"
