"""Finds the cases and repeats with which a release would catch a given drop, and what they cost.

The planner counts first trials on both sides, with no re-runs, judge or remembered baseline. It assumes that
new cases behave like the measured ones, and that the drop is spread over all of them. Cases of one group
count as one. For a system that never varied, repeats add nothing.

`python benchmarks/planner.py` checks plans for the pass rate against the real gate. A plan for a score is for
a release that names the noise run as `noise`, and has not been checked by simulation.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from evalkit.analysis.noise.sensitivity import Sensitivity
from evalkit.util.units import duration, money
from evalkit.util.wording import counted, figure, listing
from evalkit.verdict.evidence.graded_trial import GradedTrial

if TYPE_CHECKING:
    import pandas as pd

MOST_CASES, MOST_REPEATS = 1_000_000, 10
_USUAL_REPEATS = (1, 2, 3, 5, MOST_REPEATS)


class Size(NamedTuple):
    """A release's size, and what its first trials take on both sides. None is unknown."""

    cases: int
    repeats: int
    calls: int
    cost: float | None
    seconds: float | None

    def __str__(self) -> str:
        takes = [counted(self.calls, "call")]
        takes += [] if self.cost is None else [money(self.cost)]
        takes += [] if self.seconds is None else [duration(1000 * self.seconds)]
        return f"{counted(self.cases, 'case')} with `repeats: {self.repeats}` ({', '.join(takes)})"


class TrialPrice(NamedTuple):
    """What the mean trial takes, with `concurrency` of them at a time."""

    calls: float
    cost: float | None
    latency_ms: float | None
    concurrency: int

    @classmethod
    def of(cls, trials: Sequence[GradedTrial], concurrency: int) -> "TrialPrice":
        measured = [graded.values() for graded in trials]
        known = ([each[name] for each in measured if name in each] for name in ("cost", "latency_ms"))
        cost, latency = (fmean(values) if values else None for values in known)
        turns = fmean(len(graded.output.transcript) or 1 for graded in trials)
        return cls(turns, cost, latency, concurrency)

    def size(self, cases: int, repeats: int) -> Size:
        trials = 2 * cases * repeats
        cost = None if self.cost is None else trials * self.cost
        rounds = math.ceil(trials / self.concurrency)
        seconds = None if self.latency_ms is None else rounds * self.latency_ms / 1000
        return Size(cases, repeats, round(trials * self.calls), cost, seconds)


@dataclass(frozen=True, repr=False)
class Plan:
    """What it takes to catch a drop. A notebook displays it as sentences.

    Attributes:
        drop, power: The question, as it was understood.
        cases, repeats: The suite's own cases with the fewest repeats that do it, or else the cases that it
            takes at the release's own repeats. None if no suite would catch the drop.
        calls, cost, seconds: What the first trials of such a release take. None where that is unknown.
        repeats_suffice: Whether it can be done without more cases.
        options: The same figures for the fewest cases that do it, at each usual number of repeats.

    Example:
        >>> plan = study.plan("5 points", power="90%")
        >>> plan.drop, plan.power, list(plan.options)
        (0.05, 0.9, ['cases', 'repeats', 'calls', 'cost', 'seconds'])
    """

    drop: float
    power: float
    repeats_suffice: bool
    options: "pd.DataFrame"
    sentences: list[str]
    cases: int | None = None
    repeats: int | None = None
    calls: int | None = None
    cost: float | None = None
    seconds: float | None = None

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    def _repr_html_(self) -> str:
        answer, *rest = (escape(sentence.replace("`", "")) for sentence in self.sentences)
        # Without the class, JupyterLab typesets what stands between two prices as maths.
        return f'<div class="mathjax_ignore"><p><strong>{answer}</strong></p><p>{" ".join(rest)}</p></div>'


@dataclass(frozen=True)
class Planning:
    """One question to the planner."""

    metric: str
    gate: Sensitivity
    price: TrialPrice
    # The most that the metric can fall.
    room: float
    drop: float
    power: float
    # The suite that there is, and its releases' repeats.
    cases: int
    repeats: int

    def answer(self) -> Plan:
        import pandas as pd

        usual = {self.repeats} if self.gate.is_deterministic else {self.repeats, *_USUAL_REPEATS}
        sizes = {repeats: self._fewest_cases(repeats) for repeats in sorted(usual)}
        all_repeats = range(1, max(MOST_REPEATS, self.repeats) + 1)
        enough = next((repeats for repeats in all_repeats if self._catches(self.cases, repeats)), None)
        chosen = self.price.size(self.cases, enough) if enough else sizes[self.repeats]
        options = pd.DataFrame(list(filter(None, sizes.values())), columns=list(Size._fields))
        sentences = list(self._sentences(chosen, all_repeats[-1]))
        return Plan(self.drop, self.power, bool(enough), options, sentences, *(chosen or ()))

    def _catches(self, cases: int, repeats: int) -> bool:
        return self.drop <= self.room and self.gate.power(cases, repeats, self.drop) >= self.power

    def _fewest_cases(self, repeats: int) -> Size | None:
        sizes = range(1, MOST_CASES + 1)
        place = bisect_left(sizes, True, key=lambda cases: self._catches(cases, repeats))
        return self.price.size(sizes[place], repeats) if place < len(sizes) else None

    def _sentences(self, chosen: Size | None, most_repeats: int) -> Iterator[str]:
        goal = f"a drop of {self._size(self.drop)} {self.power:.0%} of the time"
        if self.drop > self.room:
            yield f"The pass rate is {self.room:.1%}, so it cannot drop by {self._size(self.drop)}."
            return
        if chosen is None:
            yield f"No suite of up to {MOST_CASES:,} cases would catch {goal}."
            margin = "" if self.metric == "pass_rate" else ": a score's gate allows any within its margin"
            yield f"Ask for a larger drop{margin}."
            return
        yield f"To catch {goal}, run {chosen}."
        suite = counted(self.cases, "case")
        if chosen.cases > self.cases:
            best = self.gate.smallest_drop(self.cases, most_repeats, self.power)
            missed = f"a drop under {self._size(best)}" if math.isfinite(best) else "any broad drop"
            why = f"even {most_repeats} of them would miss {missed}"
            if self.gate.is_deterministic:
                why = f"every trial gave the same result, so any number of them would miss {missed}"
            yield f"Repeats cannot reach that drop with {suite}: {why}."
        elif chosen.repeats <= self.repeats:
            yield f"With {suite}, the release's own `repeats: {self.repeats}` is enough."
        elif other := self._fewest_cases(self.repeats):
            yield f"Or keep the release's own repeats, and run {other}."
            yield "That is the safer way, since repeats do not help if only a few cases break."
        yield "These figures are for the system's first trials on both sides, without re-runs or a judge."
        if chosen.seconds is not None:
            yield f"The time is for {counted(self.price.concurrency, 'call')} at once."
        unknown = [name for name, value in (("cost", chosen.cost), ("time", chosen.seconds)) if value is None]
        if unknown:
            yield f"The trials do not give the {listing(unknown)}."

    def _size(self, drop: float) -> str:
        if self.metric == "pass_rate":
            return f"{figure(100 * drop)} points" if figure(100 * drop) != "1" else "1 point"
        return f"{figure(drop)} in {self.metric}"
