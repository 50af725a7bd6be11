"""The approved baseline, and what a run keeps so that its candidate can become one."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct, field

from evalkit.records.cases import Case
from evalkit.util.encoding import digest
from evalkit.util.secrets.marks import without_keys

APPROVED_FILE = "parameters/approved.json"
# In the folder of a run that was promoted.
PROMOTION_FILE = "promoted.json"
# A system's parameters, as a parameter file would give them.
Settings = dict[str, Any]


class Recipe(Struct, omit_defaults=True):
    """What it takes to build a run's candidate and judges again. A notebook's objects are left out."""

    systems: dict[str, Settings] = field(default_factory=dict)
    # The candidate's components that only named a file whose content its settings now hold.
    labels: list[str] = field(default_factory=list)
    # The hash of the repository's files as they were, except those `aside`, which are part of no system.
    files: str | None = None
    aside: list[str] = field(default_factory=list)
    uncommitted: list[str] = field(default_factory=list)
    # Where the parameters were read, for the commands that reports suggest.
    parameter_file: str | None = None


class ScoringSetup(Struct, frozen=True):
    """The hashes of all that a score depends on beside the system."""

    cases: str
    evaluator: str
    judge: str | None
    evalkit_version: str

    def changes_since(self, earlier: "ScoringSetup") -> list[str]:
        """The changes that make scores incomparable with the earlier ones."""
        found = []
        if self.cases != earlier.cases:
            found.append("case set")
        if self.judge != earlier.judge:
            found.append("judge")
        elif self.evaluator != earlier.evaluator:
            upgraded = self.evalkit_version != earlier.evalkit_version
            found.append(f"evaluator (evalkit {self.evalkit_version})" if upgraded else "evaluator")
        return found


class Approval(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str
    by: str
    time: str
    reason: str
    run_id: str
    # From the project folder, if it is inside.
    run_folder: str | None = None
    status: str
    system_hash: str
    measure: ScoringSetup
    frozen_as: Literal["git revision", "snapshot", "stored outputs"]
    settings: Settings
    # The hash of each component that `settings` must give.
    components: dict[str, str]
    # The hash and summary of each of the `revisions` that only named a file now in the snapshot.
    labels: dict[str, tuple[str, str]] = field(default_factory=dict)


class Promotion(Struct):
    """The part of an approval that stays with its run, since the next approval replaces the rest."""

    run_id: str
    by: str
    time: str


def input_hashes(cases: Iterable[Case]) -> dict[str, str]:
    """The hash of each case's input, keyed by the hash of its id and revision."""
    return {
        digest([case.id, case.revision]): digest(without_keys(case.input.without_expectations()))
        for case in cases
    }


def comparability_hash(case: Case) -> str:
    """Changes when the case does in a way that makes earlier pass rates on it incomparable."""
    return digest([case.id, without_keys(case.input), without_keys(case.expectations)])


def changed_inputs(earlier: Mapping[str, str], cases: Iterable[Case]) -> list[str]:
    """The cases that have another input than in `earlier`, under the same id and revision."""
    return [
        case.id
        for case in cases
        if any(earlier.get(key, now) != now for key, now in input_hashes([case]).items())
    ]
