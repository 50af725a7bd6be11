"""Drafts expectations for cases that have none, from what a run's answers agree on.

`evalkit cases draft` reads any run folder: the baseline's answers of a release, unless `--side` says
otherwise. It drafts from the redacted run, and leaves out a case whose input or expectations are redacted. In
a script, each turn gets a draft of its own.

A draft records what the system said, right or wrong. Its metadata has `origin` and `checkedByPerson: false`,
and its tag is `evalkit-draft`. That tag has the limit `regressions: 0` unless you set another, so one changed
fact blocks. Once you have checked a case, give it a `risk` and remove the tag.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evalkit.analysis.expectations.agreed import with_agreed
from evalkit.analysis.expectations.answers import usual_trials
from evalkit.analysis.expectations.specifics import Vocabulary
from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.cases import Case, expects_something
from evalkit.records.conversations import transcript_problem
from evalkit.records.outputs import Output, Side
from evalkit.systems.thinking import without_thinking
from evalkit.util.errors import InputError
from evalkit.util.project import locate, output_path
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.evidence.limited_parts import DRAFT_TAG
from evalkit.workflows.cases.convert import refuse_to_overwrite, write_cases
from evalkit.workflows.cases.judged_statements import add_statements

_LEFT_OUT = "Left out, because redaction changes their input or expectations"
_HAD_EXPECTATIONS = "Kept as they were, because they have expectations"
_NO_ANSWER = "Left without expectations, because they got no sound answer"
_NOTHING_AGREED = "Left without expectations, because their answers share no figure, name, id or tool call"
_NO_TOOLS = "No answer reports a tool call. If the system has tools, return `toolCalls` and draft again."


def draft_cases(source: str, out: str, side: Side | None, judge: str | None, replace_file: bool) -> list[str]:
    """`judge` is a parameter file that names one. Returns what to tell the user."""
    path = output_path(out)
    refuse_to_overwrite(path, replace_file)
    run = RunData.open(RunFolder(locate(source)))
    if run.manifest.kind == "try" and side == "baseline":
        raise InputError(f"{run.folder} holds a try, which has only a candidate")
    # A case file goes into git, so it is drafted from what may be published.
    shown = run.published()
    trials = usual_trials(shown, side)
    answers = {case.id: _sound(case, trials[case.id]) for case in shown.cases}
    if not any(answers.values()):
        raise InputError(f"{run.folder} holds no sound answer to draft cases from")
    vocabulary = Vocabulary(outputs[0].text or "" for outputs in answers.values() if outputs)
    cases, drafts, remarks = [], {}, defaultdict(list)
    for original, case in zip(run.cases, shown.cases, strict=True):
        if case.input != original.input or (
            expects_something(case) and case.expectations != original.expectations
        ):
            remarks[_LEFT_OUT].append(case.id)
            continue
        cases.append(case)
        if expects_something(case):
            remarks[_HAD_EXPECTATIONS].append(case.id)
        elif not answers[case.id]:
            remarks[_NO_ANSWER].append(case.id)
        else:
            drafts[case.id] = with_agreed(case, answers[case.id], vocabulary)
    if not cases:
        raise InputError(f"the redaction rules of {run.folder} hide the input of every case")
    notes = add_statements(drafts, answers, judge, run.folder) if judge else []
    remarks[_NOTHING_AGREED] = [case_id for case_id, case in drafts.items() if not expects_something(case)]
    drafts = {
        case_id: _marked(case, run.manifest.run_id, len(answers[case_id]))
        for case_id, case in drafts.items()
        if expects_something(case)
    }
    written = write_cases([drafts.get(case.id, case) for case in cases], "evalkit", path, replace_file)
    lists = [f"{remark} ({len(ids):,}): {listing(ids)}." for remark, ids in remarks.items() if ids]
    if not any(output.tool_calls or output.called_no_tool for given in answers.values() for output in given):
        lists.append(_NO_TOOLS)
    return [*written, *_summary([len(answers[case_id]) for case_id in drafts]), *lists, *notes]


def _sound(case: Case, trials: Sequence[GradedTrial]) -> list[Output]:
    """An answer that is cut off or otherwise broken must not become the standard."""
    return [
        without_thinking(graded.output)
        for graded in trials
        if graded.passed is not False
        and not transcript_problem(case, graded.output)
        and not any(
            f.certain and f.signal not in ("refusal", "filtered", "thinking") for f in graded.health_faults
        )
    ]


def _marked(case: Case, run_id: str, trials: int) -> Case:
    about = {"origin": f"drafted from {counted(trials, 'answer')} in run {run_id}", "checkedByPerson": False}
    return replace(case, tags=[*dict.fromkeys([*case.tags, DRAFT_TAG])], metadata=case.metadata | about)


def _summary(trials: Sequence[int]) -> Iterator[str]:
    if not trials:
        yield "No expectations were drafted."
        return
    yield (
        f"Drafted expectations for {len(trials):,} of them. They hold what the system said, which no "
        "person has checked, and the gate blocks if any of them regresses."
    )
    if single := trials.count(1):
        yield (
            f"{counted(single, 'draft')} came from a single answer. If the system's answers vary, run it "
            "with `repeats: 3` and draft again."
        )
