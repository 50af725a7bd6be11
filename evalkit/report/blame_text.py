"""What `evalkit blame` found, in the sentences that the terminal, the summary and the page share."""

from collections.abc import Iterator
from contextlib import suppress

from evalkit.analysis.run_data import RunData
from evalkit.records.blame import Blame, Culprit, DiffLine, Variant, rules_of
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing, shorten

HEADING = "Which change broke it"
MOST_CULPRITS, MOST_DIFF_LINES = 8, 60


def stored_blame(run: RunData) -> Blame | None:
    """None unless the run has a finding on some case, made under its present rules."""
    # The run does not need it, and `evalkit blame` writes a damaged one again.
    with suppress(InputError):
        found = run.folder.read("blame.json", Blame)
        if found and found.rules == rules_of(run.manifest) and (found.culprits or found.unexplained):
            return found
    return None


def findings(found: Blame) -> list[tuple[str, list[str]]]:
    """A sentence for each culprit, and one for the cases that have none. Each comes with its cases."""
    total = len({case for culprit in found.culprits for case in culprit.cases}) + len(found.unexplained)
    lines = [(_broke(culprit, total), culprit.cases) for culprit in found.culprits[:MOST_CULPRITS]]
    if not total:
        return [("No case regressed, so there is nothing to explain.", [])]
    if found.unexplained:
        cases = counted(len(found.unexplained), "other case" if found.culprits else "regressed case")
        why = (
            "there is too little evidence" if found.changes else "the sides have no change that can be mixed"
        )
        lines.append((f"Nothing is blamed for {cases}: {why}.", found.unexplained))
    return lines


def remarks(found: Blame) -> Iterator[str]:
    if len(found.culprits) > MOST_CULPRITS:
        yield f"blame.json has {counted(len(found.culprits) - MOST_CULPRITS, 'more culprit')}."
    if found.variant:
        changes = {change for culprit in found.culprits for change in culprit.changes}
        yield _without(found.variant, "that change" if len(changes) == 1 else "those changes")
    if found.stopped:
        yield f"The experiment stopped early: {found.stopped}."


def method(found: Blame) -> str:
    skipped = (
        f" Mixes that could not run were skipped ({found.skipped_mixes:,})." if found.skipped_mixes else ""
    )
    calls, changes = counted(found.calls, "call"), counted(len(found.changes), "change")
    return f"The experiment made {calls} to mixes of {changes}.{skipped}"


def marked_diff(found: Blame, setting: str) -> list[str]:
    """Plain text, in which an arrow marks the culprits."""
    return [
        f"{line.sign} {shorten(line.text, 400)}{'   ◀ culprit' if line.is_culprit else ''}"
        for line in shown_lines(found, setting)
    ]


def shown_lines(found: Blame, setting: str) -> list[DiffLine]:
    """A long diff keeps only its culprits."""
    lines = found.diffs[setting]
    return lines if len(lines) <= MOST_DIFF_LINES else [x for x in lines if x.is_culprit][:MOST_DIFF_LINES]


def blame_lines(found: Blame) -> Iterator[str]:
    for sentence, cases in findings(found):
        yield sentence + (f"\n  {listing(cases)}" if cases else "")
    for setting in found.diffs:
        yield "\n  ".join([f"\n{setting}:", *marked_diff(found, setting)])
    yield ""
    yield from remarks(found)
    yield method(found)


def _broke(culprit: Culprit, total: int) -> str:
    subject = culprit.description[0].upper() + culprit.description[1:]
    share = f"{len(culprit.cases):,} of the {total:,} regressed cases" if total > 1 else "the regressed case"
    with_it, without = (f"{n.passes:,} of {n.trials:,}" for n in (culprit.with_it, culprit.without_it))
    if len(culprit.changes) > 1:
        return f"{subject} broke {share} (together {with_it} trials pass, otherwise {without})."
    return f"{subject} broke {share} (with it {with_it} trials pass, without it {without})."


def _without(variant: Variant, changes: str) -> str:
    regressed = len(variant.recovered) + len(variant.still_failing)
    sentence = f"Without {changes}, the candidate passes {len(variant.recovered):,} of "
    sentence += counted(regressed, "regressed case")
    if fixed := len(variant.gains_kept) + len(variant.gains_lost):
        sentence += f", and keeps {len(variant.gains_kept):,} of {counted(fixed, 'fixed case')}"
        sentence += f" (it loses {listing(variant.gains_lost)})" if variant.gains_lost else ""
    return f"{sentence}. That variant is a suggestion, and still has to pass the gate."
