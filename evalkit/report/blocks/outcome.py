"""The verdict with its reasons, and the gates."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import Side
from evalkit.records.results import STATUSES, GateResult, Verdict
from evalkit.report import labels
from evalkit.report.blocks.culprits import culprits
from evalkit.report.case_links import buttons
from evalkit.report.markup import Block, bullets, key_figure, table, tag, with_code
from evalkit.report.terminal import verdict_text
from evalkit.util.wording import counted, listing, shorten

# Enough for a long list of input errors, which keep their lines.
LONGEST_DETAIL = 20_000
_ALWAYS_COUNTED = ("regressed", "fixed")


def verdict(run: RunData) -> Block:
    return verdict_banner(run.verdict, run)


def verdict_banner(verdict: Verdict, run: RunData | None = None) -> Block:
    """Without a run, as after bad input, it has only the status and its reasons."""
    title = tag("div", tag("strong", verdict.status.upper()), " ", with_code(labels.headline(verdict)))
    case_buttons = _buttons(run, verdict.reasons) if run else [Markup()] * len(verdict.reasons)
    reasons = (
        tag("li", tag("code", gate.name), _detail(_without_ids(gate) if button else gate.detail), button)
        for gate, button in zip(verdict.reasons, case_buttons, strict=True)
    )
    parts = [tag("header", title, _sides(run) if run else ""), tag("ul", *reasons, css="ek-reasons")]
    if run and run.case_results and verdict.stage == "offline":
        parts.insert(1, culprits(run))
        parts += [*_caveats(run), tag("div", _main_figure(verdict), _movement(verdict), css="ek-figures")]
    return Block(tag("section", *parts, css=f"ek-banner ek-{verdict.status}"), verdict_text(verdict))


def gates(run: RunData) -> Block:
    """Every gate, worst first, and the verdict's notes."""
    ordered = sorted(run.verdict.gates, key=lambda gate: (STATUSES.index(gate.status), not gate.waived))
    rows = (
        [_status(gate), tag("code", gate.name), tag("div", _detail(gate.detail), button, css="ek-led")]
        for gate, button in zip(ordered, _buttons(run, ordered), strict=True)
    )
    notes = [note[:LONGEST_DETAIL] for note in run.verdict.notes]
    return Block.of(
        tag("div", table(["Status", "Gate", "What it found"], rows), css="ek-gates"),
        tag("div", tag("p", tag("b", "Also worth knowing")), bullets(notes)) if notes else "",
    )


def _buttons(run: RunData, gates: Sequence[GateResult]) -> list[Markup]:
    return buttons(run, [(f"gate {gate.name}", gate.cases) for gate in gates])


def _status(gate: GateResult) -> Markup:
    if gate.waived:
        return tag("span", "waived", css="ek-pill ek-review")
    return tag("span", gate.status, css=f"ek-pill ek-{gate.status}")


def _detail(text: str) -> Markup:
    cut = "… (the rest is in verdict.json)" if len(text) > LONGEST_DETAIL else ""
    return tag("span", text[:LONGEST_DETAIL], cut, css="ek-detail")


def _without_ids(gate: GateResult) -> str:
    """Keeps the banner short. The button beside it and the table of gates both have the cases."""
    return gate.detail.removesuffix(f": {listing(gate.cases)}")


def side_name(run: RunData, side: Side) -> Markup:
    name = run.manifest.system(side).name
    # A side that was given no name is called by its role.
    return tag("span", side.capitalize(), "" if name == side else tag("b", f" {shorten(name, 60)}"))


def _sides(run: RunData) -> Markup:
    traffic = run.folder.traffic_summary()
    cases = traffic.basis if traffic else counted(run.manifest.cases.count, "case")
    return tag("p", side_name(run, "baseline"), " → ", side_name(run, "candidate"), f", on {cases}")


def _caveats(run: RunData) -> Iterator[Markup]:
    """What a reader of the headline alone must not miss."""
    waivers = {
        "case": sum(result.waived for result in run.case_results),
        "gate": sum(gate.waived for gate in run.verdict.gates),
    }
    if waived := " and ".join(counted(count, noun) for noun, count in waivers.items() if count):
        yield tag("p", f"People have waived {waived}; the sign-off says who, and why.", css="ek-caveat")
    if regraded := {d.case_id for d in run.decisions_in_force if d.decision == "grader-wrong"}:
        words = f"These figures count people's grades for {counted(len(regraded), 'case')}, not the grader's."
        yield tag("p", words, css="ek-caveat")
    if run.verdict.movement["incomparable"] and run.verdict.metrics["pass_rate"].cases:
        yield tag("p", "The pass rate leaves out the cases that could not be compared.", css="ek-caveat")


def _main_figure(verdict: Verdict) -> Markup:
    name = verdict.main_metric
    result = verdict.metrics[name]
    if not result.cases:
        why = "no case is graded" if verdict.compared else "no case has a result on both sides"
        return key_figure("unknown", f"Pass rate: {why}")
    caption = (
        f"{'Pass rate' if name == 'pass_rate' else shorten(name, 60)} on {counted(result.cases, 'case')}: "
    )
    change = tag("b", labels.difference(name, result))
    return key_figure(labels.before_and_after(name, result), caption + change + ", 95% interval")


def _movement(verdict: Verdict) -> Markup:
    counts = (
        key_figure(f"{count:,}", labels.movement_label(name), border=name)
        for name, count in verdict.movement.items()
        if count or name in _ALWAYS_COUNTED
    )
    return tag("div", *counts, css="ek-movement")
