"""Which run this is, and every cause with its two shares side by side."""

from itertools import groupby

from markupsafe import Markup

from evalkit.analysis.causes import Cause, find_causes
from evalkit.analysis.run_data import RunData
from evalkit.report import blocks, palette
from evalkit.report.blocks.why import unexplained
from evalkit.report.case_links import buttons
from evalkit.report.explore.pieces import bar, block
from evalkit.report.labels import CAUSE_KINDS, movement_counts
from evalkit.report.markup import Block, note, tag
from evalkit.util.wording import counted, shorten


def status_line(run: RunData) -> Block:
    manifest, verdict = run.manifest, run.verdict
    sides = " → ".join(shorten(side.name, 60) for side in (manifest.baseline, manifest.candidate))
    counts = movement_counts(verdict.movement)
    pill = tag("span", verdict.status, css=f"ek-pill ek-{verdict.status}")
    moves = f"{counted(len(run.case_results), 'case')}: {counts}." if counts else ""
    return block(
        tag("p", pill, " ", tag("b", sides), " in ", tag("code", str(run.folder))),
        tag("p", moves or " ".join(gate.detail for gate in verdict.reasons)),
    )


def causes(run: RunData) -> Block:
    found = find_causes(run)
    if not found:
        return blocks.causes(run)
    case_buttons = buttons(run, [(cause.title, cause.case_ids) for cause in found])
    parts = [unexplained(run)]
    for explains, group in groupby(zip(found, case_buttons, strict=True), key=lambda pair: pair[0].explains):
        parts += [tag("h4", explains.capitalize()), tag("ol", *(_item(*pair) for pair in group))]
    reading = "Best first. Each is an association, not proof: read its cases before you act on it."
    return block(tag("div", *parts, css="ekx-causes"), note(reading))


def _item(cause: Cause, button: Markup) -> Markup:
    colour = palette.BETTER if cause.explains == "fixes" else palette.WORSE
    shares = [("moved", colour, cause.moved_with / cause.moved)]
    if cause.others:
        shares.append(("others", palette.NEUTRAL, cause.others_with / cause.others))
    bars = (
        tag("div", tag("span", name), bar([(fill, share)]), tag("span", f" {share:.0%}"))
        for name, fill, share in shares
    )
    also = tag("div", f"Most of them also {'; '.join(cause.also)}.", css="ek-muted") if cause.also else ""
    return tag(
        "li",
        tag("span", "Across the run" if cause.run_wide else CAUSE_KINDS[cause.kind], " ", css="ek-muted"),
        tag("div", tag("div", cause.cause), also),
        tag("div", *bars, css="ekx-shares"),
        button,
    )
