"""Which tags regress, which prompts helped, and when a case broke.

A trend's line breaks at every change of case set, evaluator or judge. A prompt is an endpoint's system
prompt, or an entry of `revisions` or `arguments` with `prompt` in its name. It `helped` or `hurt` when the
interval excludes zero. A case breaks when it is `regressed`, is `suspect` with its first trials failing, or
passed in one run and fails on both sides of the next.
"""

import re

import pandas as pd

from evalkit import stats
from evalkit.files.store.catalog import LeftOut
from evalkit.records.approval import changed_inputs as with_other_input
from evalkit.records.approval import input_hashes
from evalkit.records.manifest import Component
from evalkit.util.errors import InputError, suggest
from evalkit.util.names import normalize_name
from evalkit.util.wording import listing, shorten
from evalkit.verdict.evidence.system_changes import Change, known_differences
from evalkit.workflows.history.database import Database

# A case can also break between two runs, and then fails on both sides of the second. A fix that was
# blocked never shipped, so its absence from the next run is no break.
_TIMELINE = """
    select case_id, number, run_id, candidate, status, risk, movement, evidence, candidate_pass, line,
        movement = 'regressed' or (movement = 'suspect' and not candidate_pass) or coalesce(
            movement = 'still_failing' and lag(
                movement in ('preserved_pass', 'changed_quality') or (movement = 'fixed' and status = 'pass')
            ) over earlier, false
        ) as broke,
        coalesce(line != lag(line) over earlier, false) as measure_changed
    from compared {where} window earlier as (partition by case_id order by number)
"""
_PROMPT_COLUMNS = [
    *("number", "run_id", "candidate", "prompt_before", "prompt_after", "also_changed", "cases"),
    *("baseline_rate", "candidate_rate", "delta", "low", "high", "fixed", "regressed", "finding"),
]


def regressing_tags(database: Database) -> pd.DataFrame:
    return database.frame(
        """
        select tag,
            count(*) filter (movement = 'regressed') as regressed,
            count(*) as compared,
            regressed / count(*) as share,
            count(distinct case_id) filter (movement = 'regressed') as cases,
            count(distinct number) filter (movement = 'regressed') as runs,
            count(*) filter (movement = 'suspect') as suspect,
            count(*) filter (movement = 'fixed') as fixed
        from (select unnest(list_distinct(tags)) as tag, movement, case_id, number from compared)
        group by tag order by regressed desc, share desc, tag
        """
    )


def prompt_revisions(database: Database) -> pd.DataFrame:
    runs = database.table(
        """
        select number, list(baseline_pass_rate) as before, list(candidate_pass_rate) as after,
            list(coalesce('group ' || "group", 'case ' || case_id)) as groups,
            count(*) filter (movement = 'fixed') as fixed,
            count(*) filter (movement = 'regressed') as regressed
        from compared where high_risk and candidate_pass_rate is not null group by number order by number
        """
    )
    rows = []
    for number, before, after, groups, fixed, regressed in (run.values() for run in runs.to_pylist()):
        manifest = database.manifests[number - 1]
        changes = known_differences(manifest.baseline, manifest.candidate)
        if not (prompts := [change for change in changes if _is_prompt(change)]):
            continue
        interval = stats.paired_interval(before, after, groups=groups, bounds=(0.0, 1.0))
        # The same prompt may be named twice, by its file and under `revisions`.
        prompt = min(prompts, key=lambda change: (change.name in ("arguments", "code"), -len(change.name)))
        others = [name for change in changes for name in _names(change) if "prompt" not in name.lower()]
        revisions = (_revision(prompt.name, side) for side in (prompt.before, prompt.after))
        rows.append(
            [
                *(number, manifest.run_id, manifest.candidate.name, *revisions, listing(others), len(before)),
                *(sum(before) / len(before), sum(after) / len(after), *interval, fixed, regressed),
                _effect(interval, fixed, regressed),
            ]
        )
    table = pd.DataFrame(rows, columns=_PROMPT_COLUMNS)
    return table.sort_values("delta", ascending=False, kind="stable", ignore_index=True)


def _is_prompt(change: Change) -> bool:
    return any("prompt" in name.lower() for name in _names(change))


def _names(change: Change) -> list[str]:
    """Those of the arguments or values that changed, or else the component's own."""
    if change.name == "arguments":
        sides = [side for side in (change.before, change.after) if side]
        return change.parts if len(sides) == 2 else [name for side in sides for name in side.parts]
    return change.values or [change.name]


def _revision(name: str, prompt: Component | None) -> str:
    """With its hash, since a file keeps its name from one revision to the next."""
    if prompt is None:
        return "none"
    if name not in ("arguments", "code"):
        return f"{shorten(prompt.summary, 50)} ({prompt.hash[:6]})"
    keys = (key for key in prompt.parts if name == "arguments" or key.startswith("value "))
    hashes = [prompt.parts[key] for key in keys if "prompt" in key.lower()]
    written = re.search(r'(?i)prompt\w*=("(?:[^"\\]|\\.)*"?)', prompt.summary)
    return f"{shorten(written[1], 50) if written else 'an argument'} ({hashes[0][:6]})" if hashes else "none"


def _effect(interval: stats.Interval, fixed: int, regressed: int) -> str:
    if interval.low > 0 or interval.high < 0:
        return "helped" if interval.low > 0 else "hurt"
    if fixed == regressed:
        return "mixed" if fixed else "no effect seen"
    return "may have helped" if fixed > regressed else "may have hurt"


def case_history(database: Database, case_id: str) -> pd.DataFrame:
    redacted_id = database.redactor.case_id(normalize_name(case_id))
    timeline = database.frame(_TIMELINE.format(where="where case_id = ?") + "order by number", redacted_id)
    if timeline.empty:
        known = database.table("select distinct case_id from compared")["case_id"].to_pylist()
        hint = f"; {suggest(redacted_id, known)}" if known else ""
        raise InputError(f"no valid run compared a case {case_id!r}{hint}")
    return timeline


def first_breaks(database: Database) -> pd.DataFrame:
    return database.frame(
        f"""
        select case_id, arg_max(risk, number) as risk,
            min(number) filter (broke) as first_broke,
            arg_min(run_id, number) filter (broke) as run_id,
            arg_min(candidate, number) filter (broke) as candidate,
            arg_min(measure_changed, number) filter (broke) as measure_changed,
            count(*) filter (broke) as times_broken,
            arg_max(candidate_pass, number) as passes_now
        from ({_TIMELINE.format(where="")}) group by case_id having times_broken > 0
        order by passes_now, list_position(['high', 'medium', 'low'], arg_max(risk, number)),
            first_broke desc, case_id
        """
    )


def changed_inputs(database: Database) -> tuple[pd.DataFrame, list[LeftOut]]:
    """Also returns the runs whose cases could not be read."""
    rows, unreadable, known, previous = [], [], dict[str, str](), None
    for number, run in enumerate(database.runs, start=1):
        if run.manifest.cases.hash == previous:
            continue
        try:
            cases = run.folder.cases(run.manifest)
        except InputError as error:
            unreadable.append(database.unreadable(run, error))
            continue
        found = with_other_input(known, cases)
        rows += [(database.redactor.case_id(case_id), number, run.manifest.run_id) for case_id in found]
        known, previous = known | input_hashes(cases), run.manifest.cases.hash
    return pd.DataFrame(rows, columns=["case_id", "number", "run_id"]), unreadable
