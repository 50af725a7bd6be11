"""Links from a sentence or a bar to its cases in the stepper."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.report.markup import script_json, tag
from evalkit.util.wording import counted, shorten

# For the case ids of one block or chart, so that the page stays small however many cases moved.
MOST_BYTES = 120_000
_QUOTES_AND_COMMA = len("&#34;&#34;,")
_NARROW = (
    "this.dispatchEvent(new CustomEvent('evalkit:narrow', "
    "{bubbles: true, detail: JSON.parse(this.dataset.link)}))"
)

# A label, and the ids of its cases.
Group = tuple[str, Sequence[str]]


def links(run: RunData, groups: Sequence[Group]) -> list[dict[str, Any]]:
    """For each group, the `evalkit:narrow` event's detail. A long list keeps its worst cases."""
    rank = {result.case_id: place for place, result in enumerate(run.worst_first)}
    found, room = {}, MOST_BYTES
    # Smallest first, so that the room they leave goes to the larger ones.
    for done, place in enumerate(sorted(range(len(groups)), key=lambda place: len(groups[place][1]))):
        label, ids = shorten(groups[place][0], 160), sorted(groups[place][1], key=lambda i: rank.get(i, 0))
        share = room // (len(groups) - done)
        sizes = (len(script_json(i).encode()) + _QUOTES_AND_COMMA for i in ids[: share // _QUOTES_AND_COMMA])
        totals = list(accumulate(sizes, initial=0))
        kept = bisect_right(totals, share) - 1
        room -= totals[kept]
        if kept < len(ids):
            label += f" (the worst {kept:,} of {len(ids):,})"
        found[place] = {"runId": run.manifest.run_id, "caseIds": ids[:kept], "label": label}
    return [found[place] for place in range(len(groups))]


def buttons(run: RunData, groups: Sequence[Group]) -> list[Markup]:
    """A button for each group; nothing for an empty one."""
    shown, present = [], {result.case_id for result in run.case_results}
    # Where filters have left some of a run's cases, a button leads to those alone.
    groups = [(label, [i for i in ids if i in present]) for label, ids in groups]
    for (_, ids), link in zip(groups, links(run, groups), strict=True):
        kept = len(link["caseIds"])
        caption = (
            f"Show {counted(kept, 'case')}" if kept == len(ids) else f"Show {kept:,} of {len(ids):,} cases"
        )
        shown.append(tag("button", caption, **on_click(link)) if kept else Markup())
    return shown


def on_click(link: dict[str, Any]) -> dict[str, str]:
    """The attributes of an element that narrows the stepper."""
    return {"onclick": _NARROW, "data_link": script_json(link)}
