"""The rounds of re-runs that a verdict calls for: for single cases first, and then for a broad decline.

After the first trials, evalkit makes calls only where they can change the verdict:

1. A case with a candidate failure is run again, on the side that would tell most, until the model confirms or
   clears it. Among 60 high-risk cases, a clean break takes about five trials a side.
2. A high-risk case that passed gets five or six candidate trials in all. One that failed on both sides gets a
   second baseline trial, and those candidate trials too if the baseline keeps a prohibition.
3. If the first trials hint at a broad decline, the flipped cases are run again, and then, if doubt remains,
   all cases.

The means in a report use first trials only, so the choice of what to re-run does not bias them.

- After a block, step 2 goes on, so that waiving the block never passes a high-risk case that was not
  examined. Step 1 goes on with half of the budget, for flips that may be noise. Once a block is waived,
  `evalkit gate --reuse` makes the re-runs that the verdict then depends on.
- If `rerun_budget` runs out, the report says so. Raise it, and `--reuse` goes on from there.
- Fixes are re-run only for `must_fix`, `min_fixed` or `confirm: all`. Where a side is recorded, a fix must
  hold in every trial.
- A recorded side is judged on the trials that it has, and a live side opposite is re-run alone. One recorded
  trial cannot show that the baseline is flaky, so record several.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from evalkit.records.manifest import Manifest
from evalkit.records.outputs import Side
from evalkit.records.results import CaseResult, Verdict
from evalkit.verdict.evidence.case_evidence import Evidence, cross_check_all
from evalkit.verdict.evidence.copies import copied_regressions
from evalkit.verdict.gates.compared_run import ComparedRun
from evalkit.verdict.gates.pass_rate import PASS_RATE, decline_test
from evalkit.verdict.gates.rerun_effect import rerun_can_change
from evalkit.verdict.movement.broad_decline import DeclineTest
from evalkit.verdict.movement.classify import graded_metrics
from evalkit.verdict.movement.regression_test import RegressionTest
from evalkit.verdict.trials.rerun_rules import RerunRequest, RerunRules
from evalkit.verdict.trials.rerun_scheduler import Recorder, Rerunning, Reruns, RerunScheduler, Reviser, Scope

# Spare probes stop once all re-runs reach this share of the first trials. It keeps a first run under 1.8
# times the calls of one trial a side (benchmarks/verdict.py).
_SPARE_SHARE = 0.55


class RerunRounds:
    """Iterate for the plans, and finish each before taking the next.

    If they made any trial, reach the verdict again and ask again: the new verdict may call for more.
    """

    def __init__(
        self,
        manifest: Manifest,
        verdict: Verdict,
        results: Sequence[CaseResult],
        evidence: Mapping[str, Evidence],
        live: Collection[Side],
        record: Recorder,
        revise: Reviser | None = None,
        scope: Scope = "report",
    ) -> None:
        self._manifest, self._results, self._evidence, self._live = manifest, results, evidence, live
        self._metrics = graded_metrics(evidence.values(), manifest.gates.metrics).values()
        made = [graded for case in evidence.values() for side in live for graded in case.side(side)]
        made = [trial for trial in made if not trial.is_remembered]
        spent, ruled = sum(trial.rerun for trial in made), _ruled_on(verdict, results)
        self._copies = copied_regressions(results, evidence)
        has_decisions = any(result.decision for result in results) or any(g.waived for g in verdict.gates)
        if has_decisions and scope == "report":
            # Once people have decided, only what the verdict depends on is worth new calls.
            scope = "verdict"
        self._shared = Rerunning(
            manifest.gates,
            {case_id: case for case_id, case in evidence.items() if case.candidate and case_id not in ruled},
            record,
            revise,
            scope,
            spent,
            _SPARE_SHARE * (len(made) - spent),
            any(gate.status == "block" and not rerun_can_change(gate) for gate in verdict.gates),
            {result.case_id for result in results if result.movement == "regressed"},
            self._copies,
        )
        self._tests_decline = any(gate.name == PASS_RATE and not gate.waived for gate in verdict.gates)
        self._needs_fresh_baseline = any(g.name == PASS_RATE and g.status == "review" for g in verdict.gates)
        self._has_declined = any(gate.name == PASS_RATE and gate.status == "block" for gate in verdict.gates)

    @property
    def is_blocked(self) -> bool:
        """Whether the release is blocked, whatever more trials would show."""
        return self._shared.is_blocked

    def __iter__(self) -> Iterator[Reruns]:
        test = RegressionTest(self._evidence.values(), self._manifest.gates.limits)
        if self._has_declined and not self._decline_test(test).run().missing:
            self._shared.is_blocked = True
        before = self._shared.spent
        if self._needs_fresh_baseline and self._shared.scope != "first block":
            # This comes first, since the baseline may have drifted, and then no case is worth a re-run yet.
            yield from self._for_decline(self._decline_test(test))
            if self._shared.spent > before:
                return
        while plan := self._for_cases(test):
            yield plan
            # The model is fitted again, and so some cases may need a few more trials.
            test = RegressionTest(self._evidence.values(), self._manifest.gates.limits)
        is_settled = self._shared.spent == before and self._shared.scope != "first block"
        if is_settled and self._tests_decline and not self._shared.is_blocked:
            yield from self._for_decline(self._decline_test(test))

    def _for_cases(self, test: RegressionTest) -> Reruns | None:
        manifest = self._manifest
        passed_before = manifest.approved_score.must_still_pass if manifest.approved_score else []
        must_fix = set(manifest.gates.limits.must_fix)
        rules = RerunRules(self._live, test, self._metrics, must_fix, set(passed_before))
        cross_checks = cross_check_all(manifest, self._evidence.values())
        plan = RerunScheduler(self._shared, cross_checks, rules)
        return plan if plan.has_work else None

    def _for_decline(self, test: DeclineTest) -> Iterator[Reruns]:
        """A look is taken whole or not at all."""
        while missing := test.run().missing:
            calls = sum(count for sides in missing.values() for count in sides.values())
            can_call = all(side in self._live for sides in missing.values() for side in sides)
            can_call = can_call and missing.keys() <= self._shared.evidence.keys()
            if not can_call or self._shared.spent + calls > self._manifest.gates.rerun_budget:
                return
            plan = Reruns(self._shared, cross_check_all(self._manifest, self._evidence.values()))
            for case_id, sides in missing.items():
                plan.start(case_id, RerunRequest(sides.get("baseline", 0), sides.get("candidate", 0)))
            yield plan

    def _decline_test(self, test: RegressionTest) -> DeclineTest:
        run = ComparedRun(self._manifest, self._results, self._evidence, {}, test.model, self._copies)
        return decline_test(run, run.limits.false_alarm_rate)


def _ruled_on(verdict: Verdict, results: Sequence[CaseResult]) -> set[str]:
    """The cases that people have decided. More trials would make their decisions expire."""
    # Reading a case does not settle it, so it is run again if the verdict depends on it.
    named = {case_id for gate in verdict.reasons for case_id in gate.cases}
    ruled = {r.case_id for r in results if r.decision and not (r.decision == "read" and r.case_id in named)}
    return ruled.union(case_id for gate in verdict.gates if gate.waived for case_id in gate.cases)
