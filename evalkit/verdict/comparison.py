"""What the trials show before anyone has decided anything. It is the slow part of a verdict."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from msgspec import Struct

from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, GateResult
from evalkit.stats.rate_model import RateModel
from evalkit.util.wording import counted
from evalkit.verdict.evidence.case_evidence import Evidence, all_trials
from evalkit.verdict.evidence.means import StoredNoise
from evalkit.verdict.evidence.spend import graded_charges, total_spend
from evalkit.verdict.evidence.test_plan import TestPlan
from evalkit.verdict.gates.validity import validity_gates
from evalkit.verdict.movement.classify import compare_cases, graded_metrics
from evalkit.verdict.movement.regression_test import RegressionTest


class Comparison(Struct):
    plan: TestPlan
    metrics: dict[str, Metric]
    results: list[CaseResult]
    # The distribution of pass rates that was fitted to the suite.
    rate_shares: list[float]
    # They belong here, since no decision may clear them.
    validity_gates: list[GateResult]
    notes: list[str]
    # Of the two sides, and not of the judge.
    calls: dict[str, int]
    rerun_calls: int
    reruns_made: int
    spend: dict[str, float]
    unpriced: int

    @property
    def model(self) -> RateModel:
        return RateModel(np.array(self.rate_shares))


def compare_sides(manifest: Manifest, evidence: Mapping[str, Evidence], noise: StoredNoise) -> Comparison:
    cases = evidence.values()
    plan = TestPlan.of(manifest, cases)
    metrics = plan.applied(graded_metrics(cases, manifest.gates.metrics))
    test = RegressionTest(cases, manifest.gates.limits)
    results = compare_cases(cases, metrics, noise, test=test)
    called = [graded for graded in all_trials(cases) if graded.calls]
    reruns = [graded.calls for graded in called if graded.rerun]
    return Comparison(
        plan,
        metrics,
        results,
        test.model.shares.tolist(),
        validity_gates(manifest, results, evidence),
        list(_note_on_memory([case for case in cases if case.candidate], manifest.gates.repeats)),
        {side: sum(graded.calls for graded in called if graded.side == side) for side in SIDES},
        sum(reruns),
        len(reruns),
        *total_spend(graded_charges(called)),
    )


def _note_on_memory(evidence: Collection[Evidence], repeats: int) -> Iterator[str]:
    remembered = [graded.trial for case in evidence for graded in case.baseline if graded.is_remembered]
    if not remembered:
        return
    cases, runs = {t.output.case_id for t in remembered}, {t.remembered_from for t in remembered}
    fresh = [sum(not graded.is_remembered for graded in case.first("baseline")) for case in evidence]
    saved = sum(max(0, repeats - count) for count in fresh)
    yield (
        f"Remembered {counted(len(remembered), 'baseline trial')} of {counted(len(cases), 'case')} from "
        f"{counted(len(runs), 'earlier run')}, which saved {counted(saved, 'call')}. Latency is compared on "
        f"the {counted(sum(map(bool, fresh)), 'case')} that the baseline was asked afresh."
    )
