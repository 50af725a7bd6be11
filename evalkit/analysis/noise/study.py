"""All that the repeated trials of one system show."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evalkit import stats
from evalkit.analysis.noise import repeated
from evalkit.analysis.noise.diagnoses import Diagnosis, diagnose
from evalkit.analysis.noise.repeated import PassK, Repeated
from evalkit.analysis.noise.simulated_releases import FalseAlarms, Rerun, simulate_releases
from evalkit.analysis.noise.spread import Spread, series, spread
from evalkit.analysis.noise.true_rates import Floats, TrueRates
from evalkit.analysis.run_data import RunData
from evalkit.records.cases import RISKS
from evalkit.records.results import BUILT_IN_METRICS
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing, shorten
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.gates.mean_decline import shared_false_alarm_rate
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
    """Its lists are of named tuples, which `pandas.DataFrame` takes as they are."""

    def __init__(self, run: RunData, rerun: Rerun) -> None:
        self.run, self.gates, self._rerun = run, run.manifest.gates, rerun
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
        """What a release's `noise` parameter takes."""
        return self.run.path

    @cached_property
    def errors(self) -> list[GradedTrial]:
        """The trials without a valid output or grade. They count as neither passes nor failures."""
        return [graded for case in self.run.baseline_trials(valid=False).values() for graded in case]

    @property
    def errors_by_reason(self) -> dict[str, list[str]]:
        """The case of each such trial, with the commonest reason first."""
        found: dict[str, list[str]] = {}
        for graded in self.errors:
            found.setdefault(shorten(graded.reason, 200), []).append(graded.output.case_id)
        return dict(sorted(found.items(), key=lambda entry: -len(entry[1])))

    @cached_property
    def flaky(self) -> list[Repeated]:
        """The cases that both passed and failed: by risk, then those nearest to 50% first."""
        return sorted(
            (case for case in self.cases if case.is_flaky),
            key=lambda case: (RISKS.index(case.case.tier), abs(case.passes / len(case.trials) - 0.5)),
        )

    @cached_property
    def spreads(self) -> list[Spread]:
        """The pass rate, each graded metric, then latency and cost where they are known."""
        known = {name for case in self.cases for name in case.values}
        names = dict.fromkeys(("pass_rate", *sorted(known.difference(BUILT_IN_METRICS)), *BUILT_IN_METRICS))
        return [spread(self.cases, name, self.gates.seed) for name in names if name in known]

    @cached_property
    def pass_k(self) -> list[PassK]:
        return repeated.pass_k(self.cases)

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        return diagnose([case for case in self.cases if len(case.trials) > 1], self.run.manifest.baseline)

    @cached_property
    def detectable(self) -> list[Detectable]:
        """For a release with these gates and repeats, which takes its noise from this run."""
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
        """The smallest broad fall in the pass rate that a suite like this one would catch."""
        alpha = self.gates.limits.false_alarm_rate
        return stats.smallest_drop(
            self._typical_rates, cases=cases, repeats=repeats, alpha=alpha, power=power
        )

    def power(self, cases: int, repeats: int, drop: float) -> float:
        """The chance that a suite like this one would catch such a fall."""
        alpha = self.gates.limits.false_alarm_rate
        return stats.power(self._typical_rates, cases=cases, repeats=repeats, drop=drop, alpha=alpha)

    def false_alarms(self, releases: int | None = None) -> FalseAlarms:
        """What this suite's gates would make of an unchanged system, over simulated releases."""
        if releases is not None and releases < 1:
            raise InputError(f"releases: expected 1 or more, got {releases}")
        manifest = self.run.manifest
        noise = self.run.folder.noise(manifest)
        return simulate_releases(manifest, self.cases, self.true_rates, noise, self._rerun, releases)

    @cached_property
    def true_rates(self) -> TrueRates:
        return TrueRates(self.cases)

    @cached_property
    def _typical_rates(self) -> Floats:
        return self.true_rates.typical()
