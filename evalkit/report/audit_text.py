"""An audit in words: for the terminal, and the release page's one line."""

from collections.abc import Iterator, Sequence

from evalkit.analysis.expectations.audit import Auditor
from evalkit.analysis.run_data import RunData
from evalkit.records.audit import Audit, Gap
from evalkit.util.encoding import to_json
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing, quoted, shorten

MOST_LISTED = 10
# The page audits a sample of a larger suite, which gives the share to within about six points.
CASES_FOR_PAGE = 100


def audit_line(run: RunData) -> str | None:
    """None if no case can be audited."""
    # The checks saw the texts whole. The line holds only counts.
    raw = RunData.open(run.folder) if run.redactor else run
    try:
        tally, cases = Auditor(raw).tally(CASES_FOR_PAGE)
    except InputError:
        # An earlier evalkit may have stored checks that this one refuses, and its page must still open.
        return None
    if not tally.spoilt:
        return None
    return (
        f"The checks caught {_share(tally.caught, tally.spoilt)} of {tally.spoilt:,} deliberately wrong "
        f"answers to {cases:,} of {counted(run.manifest.cases.count, 'case')}. `evalkit audit` lists the "
        "cases that miss them."
    )


def audit_lines(found: Audit) -> Iterator[str]:
    if found.spoilt:
        yield (
            f"The checks of {counted(found.cases, 'case')} caught {_share(found.caught, found.spoilt)} of "
            f"{counted(found.spoilt, 'wrong answer')}."
        )
    else:
        yield "No case could be audited."
    for kind, tally in found.by_kind.items():
        yield f"  {kind:<22} {_share(tally.caught, tally.spoilt):>4} of {tally.spoilt:,}"
    weak = len(found.weak_cases)
    yield from _gaps("Weak cases, which an unrelated answer passes", found.gaps[:weak])
    yield from _gaps("Other cases that pass a wrong answer", found.gaps[weak:])
    if found.brittle_checks:
        yield from _heading(
            "Brittle checks, which fail what seems to be a rewording", len(found.brittle_checks)
        )
    for check in found.brittle_checks[:MOST_LISTED]:
        yield f"  {shorten(check.case_id, 60)}: {check.check}"
        yield f"    passes {quoted(check.passed)}"
        yield f"    fails  {quoted(check.failed)}"
    for reason, ids in found.not_audited.items():
        yield ""
        yield f"Not audited, because {reason} ({len(ids):,}): {listing(ids)}."


def _share(caught: int, spoilt: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{100 * caught // spoilt}%"


def _heading(title: str, count: int) -> Iterator[str]:
    yield ""
    yield f"{title} ({count:,}{', of which these are the riskiest' if count > MOST_LISTED else ''}):"


def _gaps(title: str, gaps: Sequence[Gap]) -> Iterator[str]:
    if gaps:
        yield from _heading(title, len(gaps))
    for gap in gaps[:MOST_LISTED]:
        missed = ", ".join(gap.missed) if gap.caught else "every wrong answer"
        yield f"  {shorten(gap.case_id, 60)} ({gap.risk} risk) passes {missed}"
        if gap.add:
            yield f"    add {to_json(gap.add)}"
