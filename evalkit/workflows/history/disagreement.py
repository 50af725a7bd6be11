"""How often the judge disagrees: with the checks, with itself, and with people.

Disagreement is counted on the pairs that the judge compared. It is `rising` when the later half of the latest
judge's runs has more than the earlier half, by Fisher's exact test at 5% shared over four kinds:

| With | Out of | Counts when |
|---|---|---|
| the checks | cases in which only one side passes | the judge does not prefer that side |
| itself | pairs seen in both orders | the two choices differ |
| people's votes | cases with a blind vote | most voters chose otherwise |
| people's decisions | cases with a decision | the decision is `grader-wrong` |
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from evalkit import stats
from evalkit.files.store.catalog import CatalogedRun, LeftOut
from evalkit.records.votes import normalize_reviewer
from evalkit.stats.exact_tests import two_sided_fisher
from evalkit.util.errors import InputError
from evalkit.verdict.people.votes import as_choice
from evalkit.workflows.history.database import Database

AGAINST = {
    "checks": "with the checks",
    "itself": "with itself, between the two orders",
    "votes": "with people's votes",
    "decisions": "with people's decisions",
}
# The chance of calling a steady judge's disagreement rising or falling, over all four kinds.
ALPHA = 0.05
TOO_FEW = "too few runs to tell"
_COLUMNS = ["number", "run_id", "line", "judge", "against", "disagreed", "cases", "rate", "low", "high"]
_COUNTS = """
    select number, any_value(line) as line, any_value(judge) as judge,
        count(*) filter (apart and judge_winner != if(baseline_pass, 'baseline', 'candidate')) as checks,
        count(*) filter (apart) as apart,
        count(*) filter (seen and decision = 'grader-wrong') as decisions,
        count(*) filter (seen and decision is not null) as decided
    from (
        select *, judge_winner is not null as seen, seen and baseline_pass != candidate_pass as apart
        from compared
    ) join (select run_id, judge from eval_runs) using (run_id)
    where judge is not null group by number order by number
"""


def judge_disagreement(database: Database) -> tuple[pd.DataFrame, list[LeftOut]]:
    """Also returns the runs whose judgments or votes could not be read."""
    rows, unreadable = [], []
    for counts in database.table(_COUNTS).to_pylist():
        run = database.runs[counts["number"] - 1]
        disagreements = {"checks": (counts["checks"], counts["apart"])}
        try:
            disagreements |= dict(_from_files(run))
        except InputError as error:
            unreadable.append(database.unreadable(run, error))
        disagreements["decisions"] = counts["decisions"], counts["decided"]
        run_columns = counts["number"], run.manifest.run_id, counts["line"], counts["judge"]
        for against, (disagreed, cases) in disagreements.items():
            if cases:
                share = stats.agreement([[disagreed, cases - disagreed], [0, 0]]).share
                rows.append((*run_columns, against, disagreed, cases, *share))
    return pd.DataFrame(rows, columns=_COLUMNS), unreadable


def _from_files(run: CatalogedRun) -> Iterator[tuple[str, tuple[int, int]]]:
    preferences = run.folder.preferences()
    order_mattered = [
        preference.picks[0] != preference.picks[1]
        for preference in preferences.values()
        if len(preference.picks) > 1
    ]
    yield "itself", (sum(order_mattered), len(order_mattered))
    latest = {(vote.case_id, normalize_reviewer(vote.by)): vote for vote in run.folder.votes()}
    differing: dict[str, list[bool]] = {}
    for vote in latest.values():
        if (judged := preferences.get(vote.case_id)) and judged.winner:
            differing.setdefault(vote.case_id, []).append(as_choice(vote.winner) != as_choice(judged.winner))
    yield "votes", (sum(2 * sum(votes) > len(votes) for votes in differing.values()), len(differing))


def directions(table: pd.DataFrame) -> dict[str, tuple[str, Any, Any]]:
    """For each kind: whether it is rising, and the counts of the earlier and later halves of the runs.

    Only the latest judge's runs count.
    """
    found = {}
    for against, runs in table[table["judge"] == table["judge"].iloc[-1]].groupby("against", sort=False):
        half = len(runs) // 2
        early, late = (period[["disagreed", "cases"]].sum().tolist() for period in (runs[:half], runs[half:]))
        direction = TOO_FEW
        if half:
            p = two_sided_fisher(*early, *late)
            way = "rising" if late[0] / late[1] > early[0] / early[1] else "falling"
            direction = way if p < ALPHA / len(AGAINST) else "no clear change"
        found[str(against)] = direction, early, late
    return found
