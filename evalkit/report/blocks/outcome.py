"""The verdict with its reasons, and the gates."""

import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.results import STATUSES, GateResult, Verdict, gated_metric
from evalkit.report import labels
from evalkit.report.blocks.sides import side_name
from evalkit.report.blocks.why import cause_in_brief
from evalkit.report.case_links import buttons
from evalkit.report.gate_titles import gate_title
from evalkit.report.markup import Block, bullets, key_figure, table, tag, with_code
from evalkit.report.terminal import verdict_text
from evalkit.util.wording import counted, listing, shorten

# Enough for a long list of input errors, which keep their lines.
LONGEST_DETAIL = 20_000
MOST_FIGURES, MOST_DOUBTS = 3, 5
_ALWAYS_COUNTED = ("regressed", "fixed")


def verdict(run: RunData) -> Block:
    return verdict_banner(run.verdict, run)


def verdict_banner(verdict: Verdict, run: RunData | None = None) -> Block:
    """Without a run, as after bad input, it has only the status and its reasons."""
    title = tag("div", tag("strong", verdict.status.upper()), " ", with_code(labels.headline(verdict)))
    case_buttons = _buttons(run, verdict.reasons) if run else [Markup()] * len(verdict.reasons)
    reasons = [_reason(verdict, *pair) for pair in zip(verdict.reasons, case_buttons, strict=True)]
    parts = [tag("header", title, _sides(run) if run else "")]
    parts += [tag("ul", *reasons, css="ek-reasons")] if reasons else []
    if run and run.case_results and verdict.stage == "offline":
        figures = tag("div", *_main_figures(run), _movement(run), css="ek-figures")
        parts += [cause_in_brief(run), _doubts(verdict), *_caveats(run)]
        # A figure leads where it is what the verdict rests on.
        is_on_figure = not reasons or gated_metric(verdict.reasons[0].name) == verdict.main_metric
        parts.insert(1 if is_on_figure else len(parts), figures)
    return Block(tag("section", *parts, css=f"ek-banner ek-{verdict.status}"), verdict_text(verdict, run))


def _reason(verdict: Verdict, gate: GateResult, button: Markup) -> Markup:
    status = _status(gate) if gate.status != verdict.status else ""
    name = tag("h3", shorten(gate_title(gate.name), 80), " ", status, title=f"--gate {gate.name}")
    finding = tag("div", _detail(_without_ids(gate) if button else gate.detail), button, css="ek-led")
    return tag("li", name, finding, css="ek-part")


def _doubts(verdict: Verdict) -> Markup:
    """A pass has no reasons to read, so what it does not show takes their place."""
    doubts = [*filter(None, [labels.unseen_fall(verdict)]), *(shorten(note, 400) for note in verdict.notes)]
    if verdict.status != "pass" or not doubts:
        return Markup()
    return tag("div", tag("h3", "Worth knowing"), bullets(doubts[:MOST_DOUBTS]), css="ek-part")


def gates(run: RunData) -> Block:
    """Every gate, worst first, with its stored name, and the verdict's notes."""
    ordered = sorted(run.verdict.gates, key=lambda gate: (STATUSES.index(gate.status), not gate.waived))
    rows = (
        [
            _status(gate),
            tag("div", tag("b", gate_title(gate.name)), " ", tag("code", gate.name)),
            tag("div", _detail(gate.detail), button, css="ek-led")
            if gate.status == "pass"
            else tag("span", "See the verdict above.", css="ek-muted"),
        ]
        for gate, button in zip(ordered, _buttons(run, ordered), strict=True)
    )
    notes = [note[:LONGEST_DETAIL] for note in run.verdict.notes]
    return Block.of(
        tag("div", table(["Status", "Gate, and its name for --gate", "What it found"], rows), css="ek-gates"),
        tag("div", tag("p", tag("b", "Also worth knowing")), bullets(notes)) if notes else "",
    )


def _buttons(run: RunData, gates: Sequence[GateResult]) -> list[Markup]:
    return buttons(run, [(gate_title(gate.name), _cases_of(run, gate)) for gate in gates])


def _cases_of(run: RunData, gate: GateResult) -> list[str]:
    """A gate on a mean names no cases, so its button leads to those that got worse."""
    is_on_main_metric = gate.status != "pass" and gated_metric(gate.name) == run.verdict.main_metric
    return gate.cases or (list(run.losses) if is_on_main_metric else [])


def _status(gate: GateResult) -> Markup:
    if gate.waived:
        return tag("span", "waived", css="ek-pill ek-review")
    return tag("span", gate.status, css=f"ek-pill ek-{gate.status}")


def _detail(text: str) -> Markup:
    cut = "… (the rest is in verdict.json)" if len(text) > LONGEST_DETAIL else ""
    return tag("span", text[:LONGEST_DETAIL], cut, css="ek-detail")


def _without_ids(gate: GateResult) -> str:
    """Keeps the banner short. The button beside it has the cases."""
    return re.sub(f"(; [a-z ]+)?: {re.escape(listing(gate.cases))}(?=$|[.;] )", "", gate.detail)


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
    if run.verdict.movement["incomparable"] and "pass_rate" in labels.leading_metrics(run.verdict):
        yield tag("p", "The pass rate leaves out the cases that could not be compared.", css="ek-caveat")


def _main_figures(run: RunData) -> Iterator[Markup]:
    verdict = run.verdict
    if not verdict.metrics[verdict.main_metric].cases and not any(r.judge_winner for r in run.case_results):
        why = "no case is graded" if verdict.compared else "no case has a result on both sides"
        yield key_figure("unknown", f"Pass rate: {why}")
    for name in labels.leading_metrics(verdict)[:MOST_FIGURES]:
        result = verdict.metrics[name]
        label = "Pass rate" if name == "pass_rate" else f"Mean {shorten(labels.metric_label(name), 60)}"
        change = tag("b", labels.difference(name, result))
        caption = f"{label} on {counted(result.cases, 'case')}: " + change + ", 95% interval"
        yield key_figure(labels.before_and_after(name, result), caption)


def _movement(run: RunData) -> Markup:
    verdict, is_on_losses = run.verdict, bool(run.verdict.reasons and run.losses)
    counts = [
        key_figure(f"{count:,}", labels.movement_label(name), border=name)
        for name, count in verdict.movement.items()
        # Beside a verdict that rests on something else, "0 regressed" would seem to contradict it.
        if count or (name in _ALWAYS_COUNTED and (not verdict.reasons or verdict.movement["regressed"]))
        if not (is_on_losses and name in ("changed_quality", "preserved_pass"))
    ]
    if is_on_losses:
        caption = f"worse in {shorten(labels.metric_label(verdict.main_metric), 30)}"
        counts.insert(0, key_figure(counted(len(run.losses), "case"), caption, border="regressed"))
    return tag("div", *counts, css="ek-movement")
