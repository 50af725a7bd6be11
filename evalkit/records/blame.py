"""What an experiment on a release's changes found."""

from msgspec import Struct, field

from evalkit.records.manifest import Manifest
from evalkit.util.encoding import digest


class Passes(Struct):
    passes: int
    trials: int


class Culprit(Struct):
    """One change that broke some cases, or several that break them only together."""

    changes: list[str]
    cases: list[str]
    # The same changes, as a sentence names them.
    description: str
    # The experiment's own trials of those cases.
    with_it: Passes
    without_it: Passes


class Variant(Struct):
    """How the candidate without the culprits did on the regressed and the fixed cases."""

    recovered: list[str]
    still_failing: list[str]
    gains_kept: list[str]
    gains_lost: list[str]


class DiffLine(Struct):
    # "+", "-", or " " for a line that both sides have.
    sign: str
    text: str
    is_culprit: bool = False


class Blame(Struct):
    """Which changes broke a release's regressed cases. It is what blame.json holds.

    Attributes:
        culprits: Each has the `changes` that fail only together, and the `cases` that they broke.
        calls: The calls to mixed systems, those of an interrupted start included.
        changes: The name of every change between the sides.
        unexplained: The regressed and suspect cases for which no change is blamed.
        variant: How the candidate did without the culprits, or None if that was not tried.
        skipped_mixes: How many mixes could not run.
        stopped: Why the experiment ended early, if it did.
        diffs: By setting, the edits of each prompt that holds a culprit.

    Example:
        >>> evalkit.blame("parameters/release.yaml", "outputs/example").culprits[0].cases
        ['refund']
    """

    culprits: list[Culprit]
    calls: int
    run_id: str
    # From `rules_of`. A run that has been graded or redacted differently since does not show this finding.
    rules: str
    changes: list[str]
    unexplained: list[str]
    variant: Variant | None = None
    skipped_mixes: int = 0
    stopped: str | None = None
    diffs: dict[str, list[DiffLine]] = field(default_factory=dict)


class MixTrial(Struct):
    """One trial of a mixed system. Its answer is not kept."""

    # Hashes: of the sides, the cases and their grading, and of the changes that were applied.
    experiment: str
    mix: str
    case_id: str
    # None if the call or its grading failed.
    passed: bool | None
    calls: int
    cost: float | None = None


def rules_of(manifest: Manifest) -> str:
    return digest([manifest.run_id, manifest.cases.hash, manifest.evaluator.hash, manifest.redaction])
