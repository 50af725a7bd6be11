"""The options that every reader of results takes, and the rows that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from evalkit.files.interop.results.values import canonical_text
from evalkit.files.interop.risks import ONLY_RISKS
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric
from evalkit.records.redaction import Redaction
from evalkit.records.validation import FieldError, normalize_key, validate
from evalkit.util.errors import InputError

# In place of a scorer's name: leave the file's grades out.
NO_SCORER = "none"
LOWER_IS_BETTER = " (lower is better)"


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a source."""

    # Systems asked for by name. In a wide table they say which columns belong together.
    systems: Sequence[str] = ()
    scorers: Sequence[str] = ()
    filters: Sequence[str] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    in_parameters: bool = False

    def option(self, name: str, value: str = "NAME") -> str:
        """The option as the user would write it, on the command line or in the parameters."""
        if not self.in_parameters:
            return f"--{name} {value}"
        if name == "column":
            return "columns: {{{}: [{}]}}".format(*value.split("=", 1))
        return f"select: {{{name}: {value}}}"


class ScorerGrade(NamedTuple):
    """One scorer's grade of one output."""

    # None: it should have been scored, and was not.
    value: float | None
    # Whether it was given as right or wrong. A plain number means that only if all of its kind are 0 or 1.
    is_verdict: bool = False
    reason: str | None = None


@dataclass(slots=True)
class Row:
    """One trial of one system."""

    system: str
    case: Case
    output: Output
    marks: dict[str, ScorerGrade] = field(default_factory=dict)
    # Hashes of the input, and of what the answer was graded against. None where the file does not say.
    asked: str | None = None
    expected: str | None = None
    # Other ways in which a case set may put the same question, such as the rendered prompt.
    wordings: Sequence[str] = ()
    task: str = ""
    filter: str = ""
    rerun: bool = False
    # The numbers in a table's other columns, which may be scores.
    figures: dict[str, float] = field(default_factory=dict)
    # Scores that are given in words, such as a `rating` of "good".
    worded_scores: dict[str, str] = field(default_factory=dict)
    # What the file says of the case's risk, by column, in its own words.
    ratings: dict[str, str] = field(default_factory=dict)

    @property
    def is_graded(self) -> bool:
        return bool(self.marks) or self.output.has_grade


@dataclass
class Results:
    label: str
    format: str
    rows: list[Row]
    # In the source's own order, each with what is known of it, such as its prompt.
    systems: dict[str, dict[str, str]]
    notes: list[str] = field(default_factory=list)
    # When each system ran, where the file records that.
    times: dict[str, datetime] = field(default_factory=dict)
    # The scores for which the tool itself says that higher is better.
    higher_is_better: set[str] = field(default_factory=set)
    # Whether the grades are evalkit's own, which a case's expectations would give again.
    regradable: bool = False
    # A stored run's, without which its scores would be misread and its texts published.
    metrics: list[Metric] = field(default_factory=list)
    redaction: Redaction | None = None
    # Equal for results that were read from one file, or from one object in memory.
    origin: object = None
    # Why its grades alone cannot pass a release.
    gaps: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return next(iter(self.systems))


class CasesFromResults(list[Case]):
    """Cases that results brought with them, and where those are."""

    def __init__(self, cases: Sequence[Case], sides: Sequence[Results]) -> None:
        super().__init__(cases)
        self.label = " and ".join(dict.fromkeys(results.label for results in sides))
        self.gaps = list(dict.fromkeys(gap for results in sides for gap in results.gaps))


def new_row(where: str, system: str, case: Mapping[str, Any], output: Mapping[str, Any], **more: Any) -> Row:
    faults: list[FieldError] = []
    case_id = canonical_text(case["id"])
    # A case needs an input, though a file may name only its id.
    given = {**case, "id": case_id, "input": case.get("input") or {"vars": {"id": case_id}}}
    records = (
        validate(_filled(given), Case, faults),
        validate(_filled(output) | {"caseId": case_id}, Output, faults),
    )
    if faults:
        raise InputError(*(f"{where}: {fault}" for fault in faults))
    row = Row(system, *records, **more)
    risk_tags = [tag for tag in row.case.tags if normalize_key(tag) in ONLY_RISKS]
    if risk_tags and not row.ratings:
        row.ratings = {"tags": risk_tags[0]}
    return row


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Most fields are empty, and checking them would take much of the time."""
    return {key: v for key, v in fields.items() if (v if isinstance(v, list | dict) else v is not None)}
