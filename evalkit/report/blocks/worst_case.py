"""The one case that best shows why a release is held, with both answers, in HTML that needs no script."""

from collections.abc import Iterator
from itertools import zip_longest

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import CaseResult
from evalkit.report import labels, palette
from evalkit.report.blocks.sides import side_name
from evalkit.report.case_links import links, on_click
from evalkit.report.markup import Block, tag
from evalkit.util.encoding import to_json
from evalkit.util.units import in_units
from evalkit.util.wording import counted, listing, shorten
from evalkit.verdict.evidence.graded_trial import GradedTrial

# Both answers then fit on the first screen.
MOST_CHARACTERS, MOST_LINES = 480, 8
# How much is shown before the first place at which two long answers differ.
_LEAD_IN = 60


def worst_case(run: RunData) -> Block:
    """Empty if no case needs a look."""
    leading = set(run.leading_cases)
    result = next((result for result in run.worst_first if _needs_a_look(run, result, leading)), None)
    if result is None:
        return Block.of()
    trials = {side: _telling_trial(run, result, side) for side in SIDES}
    texts = [graded.output.text or "" if graded else "" for graded in trials.values()]
    differences = (at for at, (old, new) in enumerate(zip_longest(*texts)) if old != new)
    shared = next(differences, 0)
    answers = (_answer(run, result, side, graded, shared) for side, graded in trials.items())
    about = f"{shorten(result.case_id, 80)} · {result.tier} risk · {labels.movement_label(result.movement)}"
    link = links(run, [("the worst case", [result.case_id])])[0]
    title = "The worst case" + (", which the gates allow" if run.verdict.status == "pass" else "")
    heading = tag("h2", title, " ", tag("small", about, css="ek-muted"))
    question = run.evidence[result.case_id].case.input.question
    return Block.of(
        tag(
            "section",
            tag("div", heading, tag("button", "Open this case", **on_click(link)), css="ek-led"),
            tag("p", tag("b", "Asked: "), tag("bdi", shorten(question, 400))) if question else "",
            tag("div", *answers, css="ek-answers"),
            *(
                tag("p", tag("b", f"{name}: "), shorten(words, 400))
                for name, words in _findings(run, result, trials)
            ),
            css="ek-worst",
        )
    )


def _needs_a_look(run: RunData, result: CaseResult, leading: set[str]) -> bool:
    is_bad = result.movement in labels.NEEDS_ATTENTION or result.case_id in leading
    # `fail_fast` leaves cases that nobody was asked, which have no answer to show.
    return is_bad and not result.waived and bool(run.evidence[result.case_id].trials)


def _telling_trial(run: RunData, result: CaseResult, side: Side) -> GradedTrial | None:
    """One that has no grade, or else the baseline's best and the candidate's worst."""
    metric = run.verdict.main_metric
    trials = run.evidence[result.case_id].side(side)

    def merit(graded: GradedTrial) -> tuple[bool, bool, float]:
        score = graded.values().get(metric, 0) * run.sign_of(metric) if metric != "pass_rate" else 0
        return bool(graded.passed), not graded.health_faults, score

    if result.movement == "incomparable" and (failed := [g for g in trials if g.passed is None]):
        return failed[0]
    choose = max if side == "baseline" else min
    return choose(
        [graded for graded in trials if graded.passed is not None] or trials, key=merit, default=None
    )


def _answer(run: RunData, result: CaseResult, side: Side, graded: GradedTrial | None, shared: int) -> Markup:
    parts = [tag("div", side_name(run, side), " ", tag("span", _outcome(run, result, side), css="ek-muted"))]
    if graded is None:
        parts.append(tag("div", "There is no output.", css="ek-muted"))
    elif graded.output.error:
        parts.append(tag("div", f"The call failed: {shorten(str(graded.output.error), MOST_CHARACTERS)}"))
    else:
        calls = [f"{call.name}({shorten(to_json(call.input), 80)})" for call in graded.output.tool_calls]
        if (text := graded.output.text or "").strip():
            parts.append(tag("div", _excerpt(text, shared), css="ek-detail", dir="auto"))
        elif not calls:
            parts.append(tag("div", "The answer has no text.", css="ek-muted"))
        if calls:
            parts.append(tag("div", "Called ", tag("code", listing(calls, 3))))
    return tag("div", *parts, style=f"border-color: {palette.SIDE[side]}")


def _outcome(run: RunData, result: CaseResult, side: Side) -> str:
    """What the side did on the metric that matters in this run."""
    metric = run.verdict.main_metric
    means = result.baseline if side == "baseline" else result.candidate
    if metric != "pass_rate" and metric in means:
        return f"{shorten(labels.metric_label(metric), 40)} {in_units(metric, '{}', means[metric])}"
    passes, trials = (getattr(result, f"{side}_{count}") for count in ("passes", "trials"))
    return (
        f"passed its checks in {passes:,} of {counted(trials, 'trial')}"
        if trials and "pass_rate" in means
        else ""
    )


def _excerpt(text: str, shared: int) -> str:
    """A long answer is shown from where it starts to differ from the other, and with its end."""
    if not _is_long(text):
        return text
    if _is_long(text[:shared] * 2):
        text = "…" + "\n".join(text[max(0, shared - _LEAD_IN) : shared].split("\n")[-2:]) + text[shared:]
    if not _is_long(text):
        return text
    start = "\n".join(text[: MOST_CHARACTERS * 3 // 4].split("\n")[: MOST_LINES - 2])
    end = text[-MOST_CHARACTERS // 4 :].rstrip().rpartition("\n")[2]
    return f"{start} […] {end}"


def _is_long(text: str) -> bool:
    return len(text) > MOST_CHARACTERS or text.count("\n") >= MOST_LINES


def _findings(
    run: RunData, result: CaseResult, trials: dict[Side, GradedTrial | None]
) -> Iterator[tuple[str, str]]:
    evidence, shown = run.evidence[result.case_id], trials["candidate"]
    if any(graded and graded.output.error for graded in trials.values()):
        return
    if result.movement == "incomparable":
        yield "Why it cannot be compared", run.reason(result.case_id)
    elif shown and shown.passed is False and shown.reason:
        yield "Why the candidate fails", shown.reason
    elif shown and shown.health_faults:
        yield "What is wrong with the answer", "; ".join(fault.reason for fault in shown.health_faults)
    if result.judge_winner == "baseline" and evidence.preference:
        yield "The judge prefers the baseline", evidence.preference.reason
