"""What a run's own calls cost. Recorded and remembered outputs took no call, and are left out."""

from collections.abc import Iterable

from evalkit.records.judgments import Judgment
from evalkit.records.trials import Trial
from evalkit.verdict.evidence.graded_trial import GradedTrial

# The model that gave a reply, and its cost if that is known.
Charge = tuple[str, float | None]


def trial_charges(trials: Iterable[Trial]) -> list[Charge]:
    return graded_charges(GradedTrial(trial, None) for trial in trials if trial.calls)


def graded_charges(trials: Iterable[GradedTrial]) -> list[Charge]:
    called = [trial for trial in trials if trial.calls]
    replaced: list[Charge] = [(t.side, t.cost_of_failed) for t in called if t.cost_of_failed]
    return replaced + [(t.side, t.cost) for t in called if t.cost or not t.has_error]


def judge_charges(judgments: Iterable[Judgment]) -> list[Charge]:
    return [(made.role, made.cost) for made in judgments if made.calls and made.reply is not None]


def total_spend(charges: Iterable[Charge]) -> tuple[dict[str, float], int]:
    """The total for each model, and how many replies have no cost."""
    spend, unpriced = dict[str, float](), 0
    for role, cost in charges:
        if cost is None:
            unpriced += 1
        else:
            spend[role] = spend.get(role, 0) + cost
    return spend, unpriced
