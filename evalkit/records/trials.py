"""A trial: one stored output of one side, and the grade that it got."""

import sys
from collections.abc import MutableMapping
from typing import Literal, NamedTuple

from msgspec import Struct, field

from evalkit.records.health import HEALTH_PREFIX, Health
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output, Side

_PROHIBITIONS = frozenset(
    ("forbidden claim", "forbidden tool", "allowed tools", "unbacked claim", "must refuse", "is-refusal")
)


class Slot(NamedTuple):
    """Names a trial. First trials and re-runs are each numbered from 0."""

    side: Side
    case_id: str
    rerun: bool
    number: int


class Trial(Struct, rename="camel", omit_defaults=True):
    side: Side
    output: Output
    rerun: bool = False
    # Calls made for it, retries included. A recorded output took none.
    calls: int = 0
    started: float | None = None
    # Whether its failure ended the run.
    stopped_run: bool = False
    # The id of the earlier run that made it. This run then made no call for it.
    remembered_from: str | None = None
    # What the failed trials that it replaced had cost, as a conversation's first turns do.
    cost_of_failed: float = 0.0

    @property
    def slot(self) -> Slot:
        # Interned, since a large run holds several slots for each case.
        return Slot(self.side, sys.intern(str(self.output.case_id)), self.rerun, self.output.trial)


def keep_trial(trials: MutableMapping[Slot, Trial], trial: Trial) -> None:
    """A trial replaces an earlier, failed one in its slot, and takes over that one's calls and cost."""
    slot = trial.slot
    if failed := trials.get(slot):
        trial.calls += failed.calls
        trial.cost_of_failed += failed.cost_of_failed + (failed.output.cost or 0)
    trials[slot] = trial


class CheckResult(Struct, array_like=True, gc=False):
    # The sort of check ("required fact", "regex"), and this one of them ('required fact "30 days"').
    kind: str
    name: str
    # None: the check could not be made.
    passed: bool | None
    reason: str = ""
    # Whether failing it alone fails the trial. One with no weight, or under a case's threshold, does not.
    binding: bool = False
    # For a check that forbids several things: which of them it found.
    offences: tuple[str, ...] = ()

    @property
    def is_prohibition(self) -> bool:
        """Whether it says what an answer must not do, rather than what it must have."""
        return self.kind in _PROHIBITIONS or self.kind.startswith("not-")

    @property
    def is_health(self) -> bool:
        return self.kind.startswith(HEALTH_PREFIX)


class Grade(Struct, rename="camel", omit_defaults=True):
    slot: Slot
    # The hash of all that grades this case, so that a changed expectation is graded again.
    grader: str
    outcome: Literal["pass", "fail", "ungraded"]
    # The weighted share of the checks that held.
    score: float | None = None
    checks: list[CheckResult] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    # For each listed metric that does not apply to this trial, why not.
    inapplicable: dict[str, str] = field(default_factory=dict)
    findings: Findings | None = None
    health: Health | None = None
    # True where nothing but health could count against the answer: no check, metric or grade of its own.
    unchecked: bool = False
    # True where the judge found, in other words, the required phrases that the answer newly lacks.
    reworded: bool = False
