"""The answers in words and tables, for the notebook and the command alike."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from evalkit.report.captioned_table import CaptionedTable, as_block
from evalkit.report.labels import amount, metric_label, movement_label
from evalkit.report.markup import Block
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.system_changes import known_differences
from evalkit.workflows.history.api import History
from evalkit.workflows.history.disagreement import AGAINST, TOO_FEW, directions

MOST_ROWS = 15
# Fewer runs than this can show any correlation by chance.
LEAST_RUNS_TO_CORRELATE = 4


def overview(history: History) -> Block:
    runs = history.runs
    parts = [
        CaptionedTable(
            "There is no finished run here. `evalkit history --demo` makes a short history to try."
        )
    ]
    if len(runs):
        verdicts = ", ".join(f"{count:,} {status}" for status, count in runs["status"].value_counts().items())
        first, last = (f"{time:%Y-%m-%d}" for time in runs["started_at"].iloc[[0, -1]])
        when = f"on {first}" if first == last else f"from {first} to {last}"
        summary = f"{counted(len(runs), 'run')} {when}: {verdicts}."
        if "invalid" in verdicts:
            summary += " Invalid runs are in the tables for SQL, and in no answer below."
        for run in _rows(runs.dropna(subset="promoted").tail(1)):
            summary += f" Run {_run(run)} was promoted on {run.promoted}."
        parts = [CaptionedTable(summary)]
    if len(waived := runs[runs["waivers"].notna()]):
        rows = [[_run(run), run.waivers] for run in _rows(waived.tail(MOST_ROWS))]
        parts.append(
            CaptionedTable(
                f"Passes that needed waivers{_latest_runs_note(waived)}:", ["Run", "Waivers"], rows
            )
        )
    if skipped := history.skipped:
        parts.append(
            CaptionedTable(f"Skipped {counted(len(skipped), 'folder')}:", ["Folder", "Why"], skipped)
        )
    if partly := history.partly_read:
        parts.append(CaptionedTable("Read only in part:", ["Folder", "Why"], partly))
    if len(changed_inputs := history.changed_inputs()):
        rows = [
            [f"#{number}", listing(cases["case_id"], 10)]
            for number, cases in changed_inputs.groupby("number")
        ]
        sentence = "These cases got another input under the same id and revision. Give them a new `revision`."
        parts.append(CaptionedTable(sentence, ["Run", "Cases"], rows))
    return as_block(*parts)


def trend(history: History, metric: str | None = None) -> Block:
    metric = metric or history.main_metric
    table, runs = history.trend(metric), history.runs
    if table.empty:
        return Block.of()
    waived = set(runs["number"][runs["waivers"].notna()])
    rows = [
        [
            _run(run),
            f"{run.started_at:%Y-%m-%d %H:%M}",
            ("pass, on waivers" if run.number in waived else run.status)
            + (", promoted" if isinstance(run.promoted, str) else ""),
            _figure(metric, run.baseline),
            f"{_figure(metric, run.mean)} ({_figure(metric, run.low)} to {_figure(metric, run.high)})",
            f"{run.cases:,}",
            _commit(history, run),
            f"{run.line_break} changed" if isinstance(run.line_break, str) else "",
        ]
        for run in _rows(table.tail(MOST_ROWS))
    ]
    sentence = f"Each candidate's {metric_label(metric)}{_latest_runs_note(table)}."
    if table["line"].nunique() > 1:
        sentence += (
            " Scores do not compare across a break. To see how much of a step the break caused,"
            " run `evalkit bridge` on the runs on either side of it."
        )
    columns = ["Run", "Started (UTC)", "Verdict", "Baseline", "Candidate (95% interval)", "Cases"]
    return as_block(CaptionedTable(sentence, [*columns, "Commit", "Break"], rows))


def regressing_tags(history: History) -> Block:
    table = history.regressing_tags().query("regressed > 0")
    if table.empty:
        return as_block(CaptionedTable("No tagged case has regressed."))
    rows = [
        [
            row.tag,
            f"{row.regressed:,} of {row.compared:,}",
            f"{row.share:.1%}",
            *(f"{n:,}" for n in (row.cases, row.runs, row.fixed)),
        ]
        for row in _rows(table.head(MOST_ROWS))
    ]
    sentence = f"Most regressions are tagged {rows[0][0]}{_first_rows_note(table)}."
    return as_block(
        CaptionedTable(sentence, ["Tag", "Regressed", "Share", "Different cases", "In runs", "Fixed"], rows)
    )


def prompt_revisions(history: History) -> Block:
    table = history.prompt_revisions()
    if table.empty:
        advice = "Name a function's or service's prompt under `revisions`, as `prompt`, to see it here."
        return as_block(CaptionedTable(f"No run tried another prompt on high-risk cases. {advice}"))
    rows = [
        [
            *(_run(row), row.prompt_after, row.finding),
            "{} ({} to {})".format(
                *(amount("pass_rate", value, "+") for value in (row.delta, row.low, row.high))
            ),
            *(f"{row.fixed:,} / {row.regressed:,} of {row.cases:,}", row.also_changed),
        ]
        for row in _rows(table.head(MOST_ROWS))
    ]
    helped = (table["finding"] == "helped").sum()
    tried = f"{counted(len(table), 'run')} tried another prompt"
    sentence = f"{tried}, and {helped:,} helped high-risk cases beyond chance{_first_rows_note(table)}."
    columns = ["Run", "New prompt", "Finding", "Points (95% interval)", "Fixed / regressed", "Also changed"]
    return as_block(CaptionedTable(sentence, columns, rows))


def judge_disagreement(history: History) -> Block:
    table = history.judge_disagreement()
    if table.empty:
        return as_block(CaptionedTable("No run has a judge's comparison of two answers."))
    found = directions(table)
    rows = [
        [AGAINST[against], direction, *(f"{n:,} of {of:,} ({n / of:.0%})" if of else "" for n, of in halves)]
        for against, (direction, *halves) in found.items()
    ]
    rising = [AGAINST[against] for against, (direction, *_) in found.items() if direction == "rising"]
    answer = f"Disagreement is rising {' and '.join(rising)}." if rising else "Disagreement shows no rise."
    if all(direction == TOO_FEW for direction, *_ in found.values()):
        answer = "It is too early to tell."
    sentence = f"{answer} This compares the earlier half of the latest judge's runs with the later half."
    return as_block(
        CaptionedTable(sentence, ["The judge disagrees", "Trend", "Earlier runs", "Later runs"], rows)
    )


def tradeoffs(history: History) -> Block:
    table = history.tradeoffs()
    metrics = ("pass_rate", "latency_ms", "cost")
    rows = [
        [
            _run(run),
            *(
                f"{_figure(m, getattr(run, m))} ({_figure(m, getattr(run, f'{m}_delta'), '+')})"
                for m in metrics
            ),
            f"{run.cases:,} / {run.timed_cases:,} / {run.priced_cases:,}",
        ]
        for run in _rows(table.tail(MOST_ROWS))
    ]
    opening = f"Each candidate's means, with the change on its own baseline{_latest_runs_note(table)}."
    if (table["timed_cases"].between(1, table["cases"] - 1)).any():
        opening += " Latency is that of the cases that were timed on both sides."
    columns = ["Run", "Pass rate", "Latency", "Cost", "Cases / timed / priced"]
    return as_block(CaptionedTable(" ".join([opening, *_correlations(table)]), columns, rows))


def _correlations(table: pd.DataFrame) -> Iterator[str]:
    """On changes within a run, which stay comparable when the cases or the evaluator change."""
    for metric, name in (("latency_ms", "latency"), ("cost", "cost")):
        ranks = table[["pass_rate_delta", f"{metric}_delta"]].dropna().rank()
        if len(ranks) >= LEAST_RUNS_TO_CORRELATE and ranks.nunique().min() > 1:
            correlation = f"{ranks.corr().to_numpy()[0, 1]:+.2f} over {len(ranks):,} runs"
            yield f"Changes in {name} and in pass rate have a rank correlation of {correlation}."


def first_break(history: History, case_id: str | None = None) -> Block:
    """Without a case: every case that has broken."""
    if case_id is not None:
        return _case_timeline(history, case_id)
    table = history.first_breaks()
    if table.empty:
        return as_block(CaptionedTable("No case has broken."))
    rows = []
    for row in _rows(table.head(MOST_ROWS)):
        when = f"#{row.first_broke} {row.candidate}"
        if row.measure_changed:
            when += ", after a break"
        rows.append(
            [row.case_id, row.risk, when, f"{row.times_broken:,}", "passes" if row.passes_now else "fails"]
        )
    failing = int((~table["passes_now"].astype(bool)).sum())
    broken = counted(len(table), "case")
    sentence = f"{broken} broke at some time, and {failing:,} failed when last run{_first_rows_note(table)}."
    return as_block(CaptionedTable(sentence, ["Case", "Risk", "First broke", "Times", "Last run"], rows))


def _case_timeline(history: History, case_id: str) -> Block:
    table = history.case(case_id)
    name, breaks = table["case_id"].iloc[0], _rows(table[table["broke"]])
    sentence = f"{name} has never {'broken' if table['candidate_pass'].any() else 'passed'}."
    if breaks:
        first = breaks[0]
        sentence = f"{name} first broke in run {_run(first)} ({first.run_id}). {_cause(history, first)}"
    if len(changed_inputs := history.changed_inputs().query("case_id == @name")):
        runs = listing(f"#{number}" for number in changed_inputs["number"])
        sentence += f" Its input changed, under the same revision, in {runs}."
    if len(table) > MOST_ROWS:
        turns = table[table["broke"] | (table["movement"] != table["movement"].shift())]
        if len(turns) < len(table):
            sentence += " Only the runs in which its movement changed are listed."
        table = turns
    rows = [
        [_run(run), run.status, movement_label(run.movement), run.evidence, "broke" if run.broke else ""]
        for run in _rows(table)
    ]
    return as_block(CaptionedTable(sentence, ["Run", "Verdict", "Movement", "Trials passed", ""], rows))


def _cause(history: History, run: Any) -> str:
    """What changed in the run in which a case broke."""
    if run.movement == "still_failing":
        cause = "It failed on both sides, so it broke before that run's own change."
        return f"{cause} The case set or the evaluator had just changed." if run.measure_changed else cause
    manifest = history.database.manifests[run.number - 1]
    changed = listing(map(str, known_differences(manifest.baseline, manifest.candidate)))
    cause = f"That candidate changed {changed or 'nothing that evalkit knows of'}."
    commit = _commit(history, run)
    return f"{cause} It ran from commit {commit}." if commit else cause


def everything(history: History, metric: str | None = None) -> str:
    """Every answer, as text for the terminal."""
    parts = [overview(history).text]
    if (history.runs["status"] != "invalid").any():
        questions = {
            "How has quality moved?": trend(history, metric),
            "Which tags regress most?": regressing_tags(history),
            "Which prompt revisions helped high-risk cases?": prompt_revisions(history),
            "Is judge disagreement rising?": judge_disagreement(history),
            "How do latency and cost move with quality?": tradeoffs(history),
            "When did a case first break? (--case ID shows one)": first_break(history),
        }
        parts += (f"## {question}\n{answer.text}" for question, answer in questions.items())
    return "\n\n".join(parts)


def _rows(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples())


def _run(row: Any) -> str:
    return f"#{row.number} {row.candidate}"


def _commit(history: History, row: Any) -> str:
    manifest = history.database.manifests[int(row.number) - 1]
    commit = (manifest.git_commit or "")[:10]
    return f"{commit} with edits" if manifest.git_dirty else commit


def _figure(metric: str, value: float, sign: str = "") -> str:
    return amount(metric, None if pd.isna(value) else value, sign)


def _first_rows_note(table: pd.DataFrame) -> str:
    return f" (the first {MOST_ROWS} of {len(table):,} rows)" if len(table) > MOST_ROWS else ""


def _latest_runs_note(table: pd.DataFrame) -> str:
    return f" (the latest {MOST_ROWS} of {len(table):,} runs)" if len(table) > MOST_ROWS else ""
