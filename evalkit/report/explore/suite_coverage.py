"""What the suite covers, where it is thin, and which cases repeat each other."""

import pandas as pd
from markupsafe import Markup

from evalkit.analysis import coverage as analysis
from evalkit.analysis.run_data import RunData
from evalkit.report import palette
from evalkit.report.case_links import buttons
from evalkit.report.explore.pieces import bar, block, legend
from evalkit.report.markup import Block, note, table, tag, with_code
from evalkit.util.wording import counted, listing, shorten

MOST_PANELS, MOST_SLICES, MOST_SETS = 12, 8, 8
# With four cases, a fault that affects a third of a slice is missed one time in five: (2/3)^4.
THIN = 5
_PASSED, _FAILED = palette.MOVEMENT["preserved_pass"], palette.MOVEMENT["still_failing"]


def coverage(run: RunData) -> Block:
    if not run.case_results:
        return block(tag("p", "This run has no case results."))
    slices = analysis.coverage(run)
    panels = [_panel(str(by), rows) for by, rows in slices.groupby("by", sort=False)]
    hidden = len(panels) - MOST_PANELS
    colours = legend([("the baseline passes", _PASSED), ("it does not", _FAILED)])
    return block(
        tag("div", tag("div", _thin(slices)), colours, css="ekx-head"),
        tag("div", *panels[:MOST_PANELS], css="ekx-panels ekx-whole"),
        note(f"Not drawn: {counted(hidden, 'metadata key')}.") if hidden > 0 else "",
    )


def _thin(slices: pd.DataFrame) -> str:
    # A kind of check that few cases need is not a gap in coverage.
    named = slices[(slices["slice"] != analysis.NONE) & (slices["by"] != "check")]
    thin = named[named["protected"] < THIN].sort_values("protected", kind="stable")
    lists = [
        f"{shorten(str(by), 40)} "
        + listing(f"{shorten(str(r.slice), 40)} ({r.protected})" for r in rows.itertuples())
        for by, rows in thin.groupby("by", sort=False)
    ]
    if not lists:
        return f"No slice is thin: each has {THIN} or more cases that the baseline passes."
    return f"Thin, with fewer than {THIN} cases that the baseline passes: {'; '.join(lists[:MOST_PANELS])}."


def _panel(by: str, slices: pd.DataFrame) -> Markup:
    ordered = slices if by == "risk" else slices.sort_values("cases", ascending=False, kind="stable")
    longest = int(slices["cases"].max()) or 1
    rows = [
        tag(
            "div",
            tag("span", shorten(name, 90)),
            bar([(_PASSED, passed / longest), (_FAILED, (cases - passed) / longest)]),
            tag("span", f" {passed:,} / {cases:,}"),
            title=shorten(name, 300),
        )
        for name, cases, passed in ordered[["slice", "cases", "protected"]][:MOST_SLICES].itertuples(
            index=False
        )
    ]
    rest = ordered["cases"][MOST_SLICES:]
    more = note(f"and {len(rest):,} more, of at most {counted(rest.max(), 'case')}") if len(rest) else ""
    title = tag("header", tag("b", shorten(by, 40)), tag("span", " passed / cases", css="ek-muted"))
    return tag("section", title, tag("div", *rows, css="ekx-rows"), more)


def near_duplicates(run: RunData) -> Block:
    sets = analysis.near_duplicates(run)
    if sets.empty:
        return block(tag("p", "No two cases have nearly the same input."))
    ungrouped = int((~sets["grouped"]).sum())
    finding = f"{sets['cases'].sum():,} cases fall into {counted(len(sets), 'set')} of near-duplicates."
    if ungrouped:
        finding += f" Without a `group`, and so counted as independent cases: {counted(ungrouped, 'set')}."
    shown = sets.sort_values("grouped", kind="stable")[:MOST_SETS]
    case_buttons = buttons(run, [(f"near-duplicates of {ids[0]}", ids) for ids in shown["case_ids"]])
    rows = [
        [shorten(text, 140), listing((shorten(i, 40) for i in ids), 2), "yes" if grouped else "no", button]
        for (_, text, grouped, ids), button in zip(shown.itertuples(index=False), case_buttons, strict=True)
    ]
    return block(
        tag("p", with_code(finding)),
        tag("div", table(["One of the inputs", "Cases", "Grouped", ""], rows), css="ekx-table"),
        note(f"Left out: {counted(len(sets) - len(shown), 'set')}.") if len(sets) > len(shown) else "",
    )
