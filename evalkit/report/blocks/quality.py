"""Graded quality: the tests that the change needs, where failures start, and the judge's own record.

Each block is folded under its heading, and is empty for a run that has nothing to show in it.
"""

from collections import Counter

from markupsafe import Markup

from evalkit.analysis.judge_habits import Habit, judge_habits
from evalkit.analysis.origins import SIGNS, find_origins
from evalkit.analysis.run_data import RunData
from evalkit.records.judgments import Winner
from evalkit.records.outputs import SIDES, Side
from evalkit.report import labels
from evalkit.report.case_links import buttons
from evalkit.report.markup import Block, fold, note, table, tag, wide_table, with_code
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.test_plan import TestPlan
from evalkit.verdict.movement.classify import graded_metrics

_WINNERS: dict[Winner, str] = {
    "baseline": "The baseline won",
    "candidate": "The candidate won",
    "tie": "Tie, or the two orders disagreed",
    "both_fail": "Both fail",
}


def planned_tests(run: RunData) -> Block:
    metrics = graded_metrics(list(run.evidence.values()), run.manifest.gates.metrics)
    if not metrics and not run.manifest.gates.pairwise:
        return Block.of()
    rows = [
        [
            tag("code", name) if name in metrics else name,
            "gated" if is_gated else "shown only",
            with_code(why),
            *(_coverage(run, side, name) if name in metrics else "" for side in SIDES),
        ]
        for name, is_gated, why in TestPlan.of(run.manifest, run.evidence.values()).steps(
            run.manifest, metrics
        )
    ]
    columns = ["Test", "Plan", "Why", "Baseline's first trials", "Candidate's first trials"]
    return Block.of(fold("Which tests does this change need?", wide_table(columns, rows)))


def _coverage(run: RunData, side: Side, metric: str) -> Markup:
    trials = [graded for case in run.evidence.values() for graded in case.first(side)]
    grades = [graded.grade for graded in trials]
    scored = sum(metric in graded.values() for graded in trials)
    reasons = Counter(
        grade.inapplicable[metric] for grade in grades if grade and metric in grade.inapplicable
    )
    lines = [f"does not apply to {count:,}: {reason}" for reason, count in reasons.most_common(3)]
    if failed := len(grades) - scored - reasons.total():
        lines.append(f"{failed:,} not scored")
    return tag(
        "div", f"{scored:,} of {len(grades):,} scored", *(tag("div", line, css="ek-muted") for line in lines)
    )


def failure_origins(run: RunData) -> Block:
    found = find_origins(run)
    if not found:
        return Block.of()
    case_buttons = buttons(run, [(f"newly {sign}", found.new(origin)) for origin, sign in SIGNS.items()])
    rows = [
        [
            origin,
            sign,
            f"{len(found.baseline[origin]):,}",
            f"{len(found.candidate[origin]):,}",
            button or "none",
        ]
        for (origin, sign), button in zip(SIGNS.items(), case_buttons, strict=True)
    ]
    reading = f"Low is under {found.low:g}, and recall is `{found.recall}`."
    if "faithfulness" not in run.verdict.metrics:
        rows = rows[:1]
        reading += " `faithfulness` would show the model's part."
    counts = wide_table(["Points to", "Sign", "Baseline", "Candidate", "New in the candidate"], rows)
    return Block.of(fold("Where do failures start?", tag("p", found.sentence), counts, note(reading)))


def judge_record(run: RunData) -> Block:
    evaluator = run.manifest.evaluator
    if not evaluator.judge:
        return Block.of()
    judge = listing(
        evaluator.judge[name].summary for name in ("model", "code", "address") if name in evaluator.judge
    )
    calls = counted(run.verdict.calls["judge"], "call")
    parts = [tag("p", f"The judge ({judge}) took {calls}."), *_pairwise_results(run)]
    is_at_issue = any(gate.name.startswith("judge_") for gate in run.verdict.reasons)
    return Block.of(fold("What did the judge say, and can it be trusted?", *parts, is_open=is_at_issue))


def _pairwise_results(run: RunData) -> list[Markup]:
    preferences = [evidence.comparison for evidence in run.evidence.values() if evidence.comparison]
    if not preferences:
        return []
    cases = {
        label: [result.case_id for result in run.case_results if result.judge_winner == winner]
        for winner, label in _WINNERS.items()
    }
    case_buttons = buttons(run, [(f"judge: {label.lower()}", ids) for label, ids in cases.items()])
    tally = [
        [label, f"{len(ids):,}", button]
        for (label, ids), button in zip(cases.items(), case_buttons, strict=True)
    ]
    habits = [
        [habit.name, f"{habit.hits:,} of {habit.of:,}", _share(habit)] for habit in judge_habits(preferences)
    ]
    return [
        table([f"Of {counted(len(preferences), 'pair')} compared", "Cases", ""], tally),
        table(["The judge's habits", "Count", "Share (95% interval)"], habits),
        note(
            "Each pair was judged blind and in both orders, so position bias makes ties, not wins. "
            "A preference for length may be right, if the longer answers are the better ones."
        ),
    ]


def _share(habit: Habit) -> Markup:
    if not (share := habit.share):
        return tag("span", "not measured", css="ek-muted")
    value, low, high = (labels.amount("pass_rate", part) for part in share)
    return tag("span", f"{value} ({low} to {high})", tag("b", " leans") if habit.is_leaning else "")
