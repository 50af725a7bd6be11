"""All that the repeated trials of one system show."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evalkit import stats
from evalkit.analysis.noise import repeated
from evalkit.analysis.noise.diagnoses import Diagnosis, diagnose
from evalkit.analysis.noise.repeated import PassK, Repeated
from evalkit.analysis.noise.simulated_releases import FalseAlarms, simulate_releases
from evalkit.analysis.noise.spread import Spread, series, spread
from evalkit.analysis.noise.true_rates import TrueRates
from evalkit.analysis.run_data import RunData
from evalkit.records.cases import RISKS
from evalkit.records.results import BUILT_IN_METRICS
from evalkit.stats.decline_power import DeclinePower
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing, shorten
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.gates.scores import shared_false_alarm_rate
from evalkit.verdict.movement.broad_decline import power_of_test
from evalkit.verdict.movement.classify import graded_metrics

USUAL_POWER = 0.8


class Detectable(NamedTuple):
    """For one gate, the smallest true drop that it catches four times in five; inf if there is none."""

    metric: str
    drop: float
    # The drop that the noise gate attributes to chance. The pass rate has a paired test instead.
    band: float | None
    false_alarm_rate: float


class NoiseStudy:
    """How much one system's results vary by chance. `measure_noise` and `load_noise` return one.

    Its lists are of named tuples, which `pandas.DataFrame` takes as they are.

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
        alpha, repeats = self.gates.limits.false_alarm_rate, self.gates.repeats
        found = [Detectable("pass_rate", self.smallest_drop(len(self.cases), repeats), None, alpha)]
        metrics = graded_metrics(list(self.run.evidence.values()), self.gates.metrics)
        gated = [metric for metric in metrics.values() if metric.gated]
        for metric in gated:
            trials, shared = series(self.cases, metric.name), shared_false_alarm_rate(self.gates, gated)
            if any(len(case) > 1 for case in trials):
                noise = stats.run_noise(
                    trials, repeats=(repeats, repeats), alpha=shared, seed=self.gates.seed
                )
                found.append(
                    Detectable(
                        metric.name, noise.detectable + metric.margin, noise.band + metric.margin, shared
                    )
                )
        return found

    def smallest_drop(self, cases: int, repeats: int, power: float = USUAL_POWER) -> float:
        """Find the smallest broad fall in the pass rate that a suite like this one would catch.

        Args:
            cases, repeats: The size of the planned suite.
            power: The chance with which the fall must be caught.

        Returns:
            The fall, or infinity if none would be caught.

        Example:
            >>> study.smallest_drop(cases=1000, repeats=2) < 0.1
            True
        """
        return self._power(cases, repeats).smallest_drop(power)

    def power(self, cases: int, repeats: int, drop: float) -> float:
        """Find the chance that a suite like this one would catch a fall in the pass rate.

        Args:
            cases, repeats: The size of the planned suite.
            drop: The fall.

        Returns:
            The chance, from 0 to 1.

        Example:
            >>> study.power(cases=1000, repeats=2, drop=0.1) > 0.9
            True
        """
        return self._power(cases, repeats).chance_to_catch(drop)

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

    def _power(self, cases: int, repeats: int) -> DeclinePower:
        if cases < 1 or repeats < 1:
            raise InputError(f"a suite needs at least one case and one trial, not {cases} and {repeats}")
        alpha, can_rerun = self.gates.limits.false_alarm_rate, bool(self.gates.confirm)
        return power_of_test(self.true_rates.model, cases, (repeats, repeats), alpha, can_rerun)
