"""The flaky cases with their differing answers, and what makes them differ."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from markupsafe import Markup

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.diagnoses import Kind, ordered_pairs
from evalkit.analysis.noise.repeated import Answer, Repeated
from evalkit.report.markup import Block, note, table, tag, with_code
from evalkit.util.wording import counted, listing, shorten

TITLES: dict[Kind, str] = {
    "order": "Shared state",
    "model": "A changing model",
    "tool results": "Changing tool results",
    "passages": "Changing passages",
    "tool calls": "Changing tool calls",
    "grading": "Unsteady grading",
    "sampling": "Sampling",
}
ANSWERS_PER_OUTCOME = 2
LONGEST_ANSWER = 4000
# Of a longer stretch that two answers share, only this many words and spaces at each end are shown.
_CONTEXT = 40
_ANSWER_STYLE = "max-height: 16em; overflow: auto; word-break: normal; overflow-wrap: anywhere"


def diagnoses(study: NoiseStudy) -> Block:
    rows = [
        [
            tag("strong", TITLES[diagnosis.kind], style="white-space: nowrap"),
            tag(
                "div",
                tag("div", diagnosis.finding),
                tag("div", with_code(diagnosis.advice), css="ek-muted"),
                tag("div", f"Cases: {listing(diagnosis.case_ids, 4)}", css="ek-muted"),
            ),
        ]
        for diagnosis in study.diagnoses
    ]
    found = table(["Points to", "Evidence"], rows) if rows else tag("p", "The trials point to no cause.")
    outputs = [graded.output for repeated in study.cases for graded in repeated.trials]
    visible = {
        "the order of the sides": any(any(ordered_pairs(repeated)) for repeated in study.cases),
        "the served model's name": any(output.model for output in outputs),
        "passages": any(output.contexts for output in outputs),
        "tool calls": any(output.tool_calls for output in outputs),
    }
    compared = [name for name, is_present in visible.items() if is_present]
    scope = f"Compared between trials: {listing(['answers', *compared])}."
    if absent := [name for name in visible if name not in compared]:
        scope += f" Not in these trials: {listing(absent)}."
    return Block.of(found, note(scope))


def flaky_cases(study: NoiseStudy, most: int = 20) -> Block:
    if not study.flaky:
        return Block.of(tag("p", f"None of {counted(len(study.cases), 'case')} both passed and failed."))
    shown = [_case(repeated, is_open=place == 0) for place, repeated in enumerate(study.flaky[:most])]
    if len(study.flaky) > most:
        shown.append(note(f"The first {most:,} of {len(study.flaky):,}. Raise `most` for more."))
    return Block.of(*shown)


def _case(repeated: Repeated, is_open: bool) -> Markup:
    answers = repeated.answers()
    passing, failing = ([a for a in answers if a.passed is outcome] for outcome in (True, False))
    in_time = sorted(repeated.trials, key=lambda graded: graded.trial.started or 0)
    marks = "".join("●" if graded.passed else "○" for graded in in_time[:24])
    summary = tag(
        "summary",
        tag("span", marks, css="ek-muted", style="font-family: monospace", title="● passed, ○ failed"),
        " ",
        tag("strong", shorten(repeated.case.id, 80)),
        f" passed {repeated.passes:,} of {len(repeated.trials):,} ",
        tag("span", f"· {repeated.case.tier} risk · {counted(len(answers), 'answer')}", css="ek-muted"),
    )
    question = tag("p", tag("strong", "Asked: "), shorten(repeated.case.input.question, 400))
    columns = tag("div", _outcome(passing, failing[0]), _outcome(failing, passing[0]), css="ek-columns")
    return tag(
        "details", summary, question, columns, open="open" if is_open else "", style="margin: 0.35em 0"
    )


def _outcome(answers: list[Answer], opposite: Answer) -> Markup:
    parts = []
    for answer in answers[:ANSWERS_PER_OUTCOME]:
        title = tag("strong", f"{'Passed' if answer.passed else 'Failed'} × {answer.trials:,}")
        parts.append(tag("div", title, " ", tag("span", shorten(answer.reason, 240), css="ek-muted")))
        parts.append(tag("pre", *_marked(answer, opposite), style=_ANSWER_STYLE))
    if rest := answers[ANSWERS_PER_OUTCOME:]:
        parts.append(note(f"And {counted(len(rest), 'other answer')}."))
    return tag("div", *parts)


def _marked(answer: Answer, opposite: Answer) -> Iterator[str]:
    """The answer, with the words highlighted that `opposite` lacks."""
    words, others = (re.findall(r"\w+|\s+|.", _answer_text(each)) for each in (answer, opposite))
    for kind, start, end, *_ in SequenceMatcher(None, words, others).get_opcodes():
        run = words[start:end]
        if kind != "equal":
            yield tag("span", "".join(run), css="ek-added" if answer.passed else "ek-removed")
        else:
            yield "".join([*run[:_CONTEXT], " […] ", *run[-_CONTEXT:]] if len(run) > 3 * _CONTEXT else run)


def _answer_text(answer: Answer) -> str:
    text = answer.text
    if len(text) > LONGEST_ANSWER:
        text = f"{text[:LONGEST_ANSWER]} […]"
    if answer.tools:
        text = f"[tools: {listing(answer.tools, 30)}]\n{text}"
    return text or "[no text]"
