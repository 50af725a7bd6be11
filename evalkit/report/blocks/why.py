"""The likely causes of the movement, and what differs between the sides."""

from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice

from markupsafe import Markup

from evalkit.analysis.causes import Cause, find_causes, leading_causes
from evalkit.analysis.run_data import RunData
from evalkit.records.manifest import FrozenSystem
from evalkit.records.outputs import SIDES
from evalkit.report import labels
from evalkit.report.blocks.culprits import culprits
from evalkit.report.blocks.sides import side_name
from evalkit.report.case_links import buttons
from evalkit.report.markup import Block, note, table, tag, with_code
from evalkit.util.wording import counted, listing, shorten
from evalkit.verdict.evidence.system_changes import Change, known_differences

MOST_CAUSES = 5
MOST_DIFFS = 6
MOST_DIFF_LINES = 200
_MOST_OPEN_LINES = 30
_LINE_STYLES = {"+": "ek-added", "-": "ek-removed", "@": "ek-muted"}


def cause_in_brief(run: RunData) -> Markup:
    """For the verdict's banner: the best evidence of why cases got worse, with the rest folded away."""
    if run.verdict.status == "invalid":
        return Markup()
    blamed, method = culprits(run)
    is_held = run.verdict.status != "pass"
    stated = [set(gate.cases) for gate in run.verdict.reasons]
    found = [
        cause
        for cause in leading_causes(run)[:MOST_CAUSES]
        if cause.explains != "broken answers" or set(cause.case_ids) not in stated
    ]
    best = [cause for cause in found if is_held and cause.explains != "fixes"][: 1 if blamed else 2]
    parts = [*blamed, _cause_list(run, best) if best else ""]
    changed = known_differences(run.manifest.baseline, run.manifest.candidate)
    if changed and not blamed:
        words = listing((shorten(str(change), 140) for change in changed), 3)
        parts.append(tag("p", "What changed: " if best else "", words))
    if is_held and not blamed:
        parts.append(unexplained(run))
    if others := [cause for cause in found if cause not in best]:
        method.append(_cause_list(run, others))
    if method:
        reading = note("A pattern among cases is an association, not proof: read its cases.") if found else ""
        parts.append(tag("details", tag("summary", "More on why cases moved"), *method, reading))
    if not any(parts):
        return Markup()
    heading = "Cause" if blamed else "Likely cause" if best else "What changed" if changed else "Causes"
    return tag("div", tag("h3", heading), tag("div", *parts), css="ek-part")


def causes(run: RunData) -> Block:
    found = leading_causes(run) if run.case_results else []
    if not found:
        return Block.of(tag("p", _why_no_cause(run)))
    best = found[:MOST_CAUSES]
    more = f" `run.causes` has {len(found) - len(best):,} more." if len(found) > len(best) else ""
    reading = note(f"Best first. Each is an association, not proof: read its cases.{more}")
    return Block.of(unexplained(run), _cause_list(run, best), reading)


def _cause_list(run: RunData, found: list[Cause]) -> Markup:
    case_buttons = buttons(run, [(cause.label, cause.case_ids) for cause in found])
    items = (
        tag("li", tag("span", cause.cause), " ", button, css="ek-led")
        for cause, button in zip(found, case_buttons, strict=True)
    )
    return tag("ol", *items, css="ek-causes")


def unexplained(run: RunData) -> str:
    """A sentence for when cases regressed, and none of the causes found explains that."""
    fell = any(run.verdict.movement[name] for name in ("regressed", "suspect"))
    is_explained = any(cause.explains in ("broken answers", "regressions") for cause in find_causes(run))
    if fell and not is_explained:
        return tag("p", "Nothing sets the regressions apart from the rest, beyond chance.")
    return ""


def _why_no_cause(run: RunData) -> str:
    movement = run.verdict.movement
    if not run.verdict.compared:
        return "No cause was found: no case has a result on both sides."
    if not movement["regressed"] + movement["suspect"] and not (run.verdict.reasons and run.losses):
        return "No cause was found: no case regressed, so there is no fall to explain."
    return "No cause was found: nothing sets the cases that moved apart from the rest, beyond chance."


def what_differs(run: RunData) -> Block:
    baseline, candidate = run.manifest.baseline, run.manifest.candidate
    found = known_differences(baseline, candidate)
    rows = [[tag("code", change.name), *(shorten(s, 400) for s in change.summaries())] for change in found]
    rows.append(
        [tag("span", text, css="ek-muted") for text in ("taken from", _origin(baseline), _origin(candidate))]
    )
    columns = ["", *(side_name(run, side) for side in SIDES)]
    return Block.of(
        "" if found else tag("p", with_code(labels.NOTHING_KNOWN_DIFFERS)),
        tag("div", table(columns, rows), css="ek-sides"),
        *_diffs(found),
    )


def _origin(system: FrozenSystem) -> str:
    if recorded := system.components.get("recorded"):
        return f"recorded: {shorten(recorded.summary, 300)}"
    git = system.components.get("git")
    return f"live calls ({system.kind})" + (f" at git revision {git.summary}" if git else "")


def _diffs(changes: list[Change]) -> Iterator[Markup]:
    texts = [(change.name, lines) for change in changes if (lines := _diff_lines(change))]
    for name, lines in texts[:MOST_DIFFS]:
        added, removed = (sum(line[0] == mark for line in lines) for mark in "+-")
        shown = [tag("div", line, css=_LINE_STYLES.get(line[0], "")) for line in lines[:MOST_DIFF_LINES]]
        if len(lines) > len(shown):
            shown.append(_in_manifest(counted(len(lines) - len(shown), "more line")))
        summary = tag("summary", tag("code", name), f" {counted(added, 'line')} added, {removed:,} removed")
        yield tag(
            "details",
            summary,
            tag("div", *shown, css="ek-diff"),
            open="open" if len(lines) <= _MOST_OPEN_LINES else "",
        )
    if len(texts) > MOST_DIFFS:
        yield _in_manifest(counted(len(texts) - MOST_DIFFS, "more changed text"))


def _diff_lines(change: Change) -> list[str]:
    """Empty unless both texts were kept: a missing one would read as if every line had changed."""
    sides = change.before, change.after
    if any(side and side.text is None for side in sides):
        return []
    before, after = ((side.text or "").splitlines() if side else [] for side in sides)
    file_headers = 2
    return list(islice(unified_diff(before, after, lineterm="", n=2), file_headers, None))


def _in_manifest(what: str) -> Markup:
    return tag("div", f"Left out: {what}. The whole texts are in manifest.json.", css="ek-muted")
