"""All that the repeated trials of one system show."""

import math
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import fields

from evalkit import stats
from evalkit.analysis.noise import repeated
from evalkit.analysis.noise.diagnoses import Diagnosis, diagnose
from evalkit.analysis.noise.planning import Plan, Planning, TrialPrice
from evalkit.analysis.noise.repeated import PassK, Repeated
from evalkit.analysis.noise.sensitivity import (
    DeterministicSensitivity,
    PassRateSensitivity,
    ScoreSensitivity,
    Sensitivity,
)
from evalkit.analysis.noise.simulated_releases import FalseAlarms, simulate_releases
from evalkit.analysis.noise.spread import Spread, series, spread
from evalkit.analysis.noise.true_rates import TrueRates
from evalkit.analysis.noise.typed_numbers import read_chance, read_count, read_drop
from evalkit.analysis.run_data import RunData
from evalkit.records.cases import RISKS
from evalkit.records.parameters import Metric, Parameters
from evalkit.records.results import BUILT_IN_METRICS
from evalkit.util.errors import InputError, suggest
from evalkit.util.wording import counted, listing, shorten
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.evidence.means import group_label
from evalkit.verdict.frozen_gates import default_rerun_budget
from evalkit.verdict.gates.scores import NEGLIGIBLE, shared_false_alarm_rate
from evalkit.verdict.movement.classify import graded_metrics
from evalkit.verdict.movement.regression_test import RegressionTest

if TYPE_CHECKING:
    import pandas as pd

USUAL_POWER = 0.8
_USUAL_CONCURRENCY = next(field.default for field in fields(Parameters) if field.name == "concurrency")


class Detectable(NamedTuple):
    """For one gate, the smallest true drop that it catches four times in five; inf if there is none."""

    metric: str
    drop: float
    # The drop that the noise gate attributes to chance. The pass rate has a paired test instead.
    band: float | None
    false_alarm_rate: float


class NoiseStudy:
    """How much one system's results vary by chance. `measure_noise` and `load_noise` return one.

    `trials` is a DataFrame. The lists are of named tuples, which `pandas.DataFrame` takes as they are.

    Example:
        >>> study
        <Noise outputs/noise/example: 0 of 4 cases flaky>
    """

    def __init__(self, run: RunData) -> None:
        self.run, self.gates = run, run.manifest.gates
        valid = run.baseline_trials()
        # A case without one valid trial is counted only in `errors`.
        self.cases = [Repeated(run.evidence[i].case, trials) for i, trials in valid.items() if trials]
        if not any(len(case.trials) > 1 for case in self.cases):
            causes = [f"{len(ids):,} × {reason}" for reason, ids in self.errors_by_reason.items()]
            advice = listing(causes, 3) or "record several trials of each case, or give a live baseline"
            raise InputError(
                f"{run.folder}: noise needs a case with two valid trials of the baseline: {advice}"
            )

    def __repr__(self) -> str:
        return f"<Noise {self.run.folder}: {len(self.flaky):,} of {counted(len(self.cases), 'case')} flaky>"

    @property
    def path(self) -> Path:
        """Its folder, which a release takes as `noise`.

        Example:
            >>> study.path.name
            'example'
        """
        return self.run.path

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row for each trial of the baseline, with its case's tags, risk, metadata and vars.

        `trial` numbers a case's trials from 1. Each metric has a column, and `pass_rate` is 1 for a pass and
        0 for a failure. A trial with an `error` has no metric. A case's column is renamed `case.NAME` if its
        name is taken.

        Example:
            >>> float(study.trials.groupby("risk").pass_rate.mean().min())
            1.0
        """
        from evalkit.analysis.noise.trial_frame import trial_frame

        return trial_frame(self.run, [spread.metric for spread in self.spreads], self._can_fail)

    @property
    def main_metric(self) -> str:
        """`pass_rate`, or the first gated score if no check can fail a case.

        Example:
            >>> study.main_metric
            'pass_rate'
        """
        return "pass_rate" if self._can_fail else next(iter(self._score_gates), "pass_rate")

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether every case had the same answer and grade in all its trials.

        Example:
            >>> study.is_deterministic
            True
        """
        return all(len(case.answers()) == 1 for case in self.cases)

    @cached_property
    def errors(self) -> list[GradedTrial]:
        """The trials without a valid output or grade. They count as neither passes nor failures.

        Example:
            >>> study.errors
            []
        """
        return [graded for case in self.run.baseline_trials(valid=False).values() for graded in case]

    @property
    def errors_by_reason(self) -> dict[str, list[str]]:
        """The case id of each trial in `errors`, with the commonest reason first.

        Example:
            >>> study.errors_by_reason
            {}
        """
        found: dict[str, list[str]] = {}
        for graded in self.errors:
            found.setdefault(shorten(graded.reason, 200), []).append(graded.output.case_id)
        return dict(sorted(found.items(), key=lambda entry: -len(entry[1])))

    @cached_property
    def flaky(self) -> list[Repeated]:
        """The cases that both passed and failed: by risk, then those nearest to 50% first.

        Example:
            >>> [flaky.case.id for flaky in study.flaky]
            []
        """
        return sorted(
            (case for case in self.cases if case.is_flaky),
            key=lambda case: (RISKS.index(case.case.tier), abs(case.passes / len(case.trials) - 0.5)),
        )

    @cached_property
    def spreads(self) -> list[Spread]:
        """How much each metric varies: the pass rate, each graded one, then latency and cost if known.

        Example:
            >>> study.spreads[0].metric
            'pass_rate'
        """
        known = {name for case in self.cases for name in case.values}
        names = dict.fromkeys(("pass_rate", *sorted(known.difference(BUILT_IN_METRICS)), *BUILT_IN_METRICS))
        return [spread(self.cases, name, self.gates.seed) for name in names if name in known]

    @cached_property
    def pass_k(self) -> list[PassK]:
        """For each k, the chance that any of k trials passes, and that all do.

        Example:
            >>> study.pass_k[0].k
            1
        """
        return repeated.pass_k(self.cases)

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """The likely sources of the noise, such as sampling, retrieval or the judge.

        Example:
            >>> study.diagnoses
            []
        """
        return diagnose([case for case in self.cases if len(case.trials) > 1], self.run.manifest.baseline)

    @cached_property
    def detectable(self) -> list[Detectable]:
        """The smallest drop that each gate catches, in a release that takes its noise from this run.

        Example:
            >>> study.detectable[0].metric
            'pass_rate'
        """
        drop = self.smallest_drop(len(self.cases), self.gates.repeats, metric="pass_rate")
        found = [Detectable("pass_rate", drop, None, self.gates.limits.false_alarm_rate)]
        for name, gate in self._score_gates.items():
            drop, band = gate.noise.detectable + gate.margin, gate.noise.band + gate.margin
            found.append(Detectable(name, drop, band, gate.false_alarm_rate))
        return found

    def plan(
        self,
        drop: float | str,
        power: float | str = USUAL_POWER,
        *,
        cases: int | str | None = None,
        metric: str | None = None,
        concurrency: int | None = None,
    ) -> Plan:
        """Find the cases and repeats with which a release would catch a drop, and what they cost.

        It assumes that new cases behave like these, and that the drop is spread over all cases. If a few
        cases break outright instead, repeats help less. For a deterministic system they do not help at all.
        It allows for the re-runs that `rerun_budget` pays for, and counts the cases of one group as one.

        Args:
            drop: The fall to catch, as 0.03, "3%" or "3 points". A score's point is a hundredth of its range.
            power: The chance with which it must be caught, as 0.9 or "90%".
            cases: How many cases you can have, as 1000 or "1,000"; by default as many as now.
            metric: `pass_rate` or a gated score; by default `main_metric`.
            concurrency: How many calls are made at once, for the time; by default as in a release.

        Returns:
            The plan. It says so if repeats alone cannot reach the drop.

        Example:
            >>> print(study.plan("5 points"))
            To catch a drop of 5 points 80% of the time, run ... cases with `repeats: 1` (... calls...
            Repeats cannot reach that drop with 4 cases: ...
        """
        metric = metric or self.main_metric
        gate = self._gate(metric)
        trials = [graded for case in self.cases for graded in case.trials]
        price = TrialPrice.of(trials, read_count("concurrency", concurrency or _USUAL_CONCURRENCY))
        goal = read_drop(drop, gate.scale), read_chance("power", power)
        size = len(self.cases) if cases is None else read_count("cases", cases)
        room = self.spreads[0].mean if metric == "pass_rate" else math.inf
        return Planning(metric, gate, price, room, *goal, size, self.gates.repeats).answer()

    def smallest_drop(
        self, cases: int | str, repeats: int, power: float | str = USUAL_POWER, *, metric: str | None = None
    ) -> float:
        """Find the smallest broad fall that a suite like this one would catch.

        Args:
            cases, repeats: The size of the planned suite.
            power: The chance with which the fall must be caught.
            metric: `pass_rate` or a gated score; by default `main_metric`.

        Returns:
            The fall, or infinity if none would be caught.

        Example:
            >>> study.smallest_drop(cases=1000, repeats=2) < 0.1
            True
        """
        size = read_count("cases", cases), read_count("repeats", repeats)
        return self._gate(metric).smallest_drop(*size, read_chance("power", power))

    def power(self, cases: int | str, repeats: int, drop: float, *, metric: str | None = None) -> float:
        """Find the chance that a suite like this one would catch a broad fall.

        Args:
            cases, repeats: The size of the planned suite.
            drop: The fall.
            metric: `pass_rate` or a gated score; by default `main_metric`.

        Returns:
            The chance, from 0 to 1.

        Example:
            >>> study.power(cases=1000, repeats=2, drop=0.1) > 0.9
            True
        """
        return self._gate(metric).power(read_count("cases", cases), read_count("repeats", repeats), drop)

    def false_alarms(self, releases: int | None = None) -> FalseAlarms:
        """Simulate releases of an unchanged system under this suite's gates.

        Args:
            releases: How many; by default as many as take a few seconds.

        Returns:
            Their verdicts. `share(*statuses)` gives the share with any of those statuses.

        Example:
            >>> study.false_alarms(releases=5).share("block", "review")
            0.0
        """
        if releases is not None and releases < 1:
            raise InputError(f"releases: expected 1 or more, got {releases}")
        manifest = self.run.manifest
        noise = self.run.folder.noise(manifest)
        return simulate_releases(manifest, self.cases, self.true_rates, noise, releases)

    @cached_property
    def true_rates(self) -> TrueRates:
        """The estimated distribution of the cases' true pass rates.

        Example:
            >>> bool(study.true_rates.typical().mean() > 0.5)
            True
        """
        return TrueRates(self.cases)

    @cached_property
    def _can_fail(self) -> bool:
        return any(case.can_fail for case in self.cases)

    def _gate(self, metric: str | None) -> Sensitivity:
        gates: dict[str, Sensitivity] = {"pass_rate": self._pass_rate_gate, **self._score_gates}
        if (name := metric or self.main_metric) not in gates:
            raise InputError(
                f"metric: {name!r} is neither the pass rate nor a gated score; {suggest(name, gates)}"
            )
        return gates[name]

    @cached_property
    def _pass_rate_gate(self) -> Sensitivity:
        model, limits = self.true_rates.model, self.gates.limits
        independent = len({group_label(each.case.id, each.case.group) for each in self.cases}) / len(
            self.cases
        )
        if self.is_deterministic:
            return DeterministicSensitivity(self.spreads[0].mean, limits.false_alarm_rate, independent)
        if self.run.case_results:
            # A release's own fit has its re-runs too, and gives the figure that is on its page.
            model = RegressionTest(self.run.evidence.values(), limits).model
        return PassRateSensitivity(model, limits.false_alarm_rate, self._rerun_budget, independent)

    def _rerun_budget(self, cases: int) -> int:
        """The default budget grows with the suite, and one that the parameters set does not."""
        if not self.gates.confirm:
            return 0
        own, high_risk = len(self.run.evidence), self._high_risk_cases
        now, then = (
            default_rerun_budget(size, high_risk * size // own, self.gates.confirm == "all")
            for size in (own, cases)
        )
        return then if now == self.gates.rerun_budget else self.gates.rerun_budget

    @cached_property
    def _high_risk_cases(self) -> int:
        return sum(evidence.case.tier == "high" for evidence in self.run.evidence.values())

    @cached_property
    def _score_gates(self) -> dict[str, ScoreSensitivity]:
        metrics = graded_metrics(list(self.run.evidence.values()), self.gates.metrics)
        gated = [metric for metric in metrics.values() if metric.gated]
        alpha = shared_false_alarm_rate(self.gates, gated)
        measured = (m for m in gated if any(len(case) > 1 for case in series(self.cases, m.name)))
        return {metric.name: self._score_gate(metric, alpha) for metric in measured}

    def _score_gate(self, metric: Metric, alpha: float) -> ScoreSensitivity:
        trials, repeats = series(self.cases, metric.name), self.gates.repeats
        noise = stats.run_noise(trials, repeats=(repeats, repeats), alpha=alpha, seed=self.gates.seed)
        values = [0.0, *(value for case in trials for value in case)]
        scale = max(max(values) - min(values), 1.0)
        margin = max(metric.margin, NEGLIGIBLE * abs(fmean(map(fmean, trials))))
        return ScoreSensitivity(scale, noise, len(self.cases) * repeats, margin, alpha)
