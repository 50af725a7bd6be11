"""Runs the experiment on a finished release, and writes blame.json. Nothing here touches the verdict.

Blame builds systems that have only some of the changes, called mixes, and calls them on the regressed and
suspect cases. Then it tries the candidate without the culprits on those cases and the fixed ones.

The finding goes to `blame.json`, and to the top of `summary.md` and of the page, with the prompt's diff
marked. All three are redacted. The verdict and the working tree are left alone. The command exits with 0
whether or not it blames anything, and with 2 on bad input or if no mix can run. In Python,
`evalkit.blame(parameters, out)` returns the same finding.

Key of blame.json:
    culprits: For each, its `changes`, its `cases`, and the trials that passed `with_it` and `without_it`.
        Changes that fail only together share one entry. If either of two breaks a case, the case is in both.
    unexplained: The regressed and suspect cases for which nothing is blamed.
    variant: The cases that the candidate without the culprits `recovered` or is `still_failing`, and its
        `gains_kept` and `gains_lost`.
    calls, changes, skipped_mixes, stopped: What was tried, and why it ended early if it did.

- Both sides must be live, and the same as when the release was gated.
- A cause of four or more changes is not looked for. Nor is a change that only undoes another's harm.
- A case that the gate did not flag is not tried, and neither is a rise in cost or latency, or a loss in the
  judge's comparison alone.
- Commits are tried in their order, so `--by-commit` names the first bad one, and tries no variant unless that
  is the last.
- Mixes run on this machine, even with a `cluster`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.store import RunFolder
from evalkit.privacy import Redactor
from evalkit.records.blame import Blame, Culprit, Passes, Variant, rules_of
from evalkit.records.outputs import SIDES
from evalkit.stats.culprit_search import Cause, Fall, Mix, find_causes, has_cause
from evalkit.util.encoding import digest, encode, replace_surrogates
from evalkit.util.errors import InputError
from evalkit.util.project import locate
from evalkit.util.units import money
from evalkit.util.wording import counted
from evalkit.verdict.evidence.spend import judge_charges, trial_charges
from evalkit.verdict.movement.classify import graded_metrics
from evalkit.verdict.movement.regression_test import RegressionTest
from evalkit.workflows.blame.difference import Difference
from evalkit.workflows.blame.experiment import Experiment
from evalkit.workflows.blame.symptoms import Symptom, symptom_of
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.manifest import build_manifest, origin_of
from evalkit.workflows.runs.resuming import note_code_state, resume
from evalkit.workflows.runs.spending import cost_of_a_call
from evalkit.workflows.runs.verdict_files import write_text_reports

# The default budget, in trials: about three times the mean for two changes that fail only together.
_TRIALS_TO_FIND_CAUSES, _TRIALS_A_CASE, _MOST_TRIALS = 300, 20, 10_000
# The candidate without the culprits is tried on a case until it has passed or failed this often.
_TRIALS_TO_AGREE = 2


def blame(
    source: ParameterSource,
    out: str | Path,
    say: Callable[[str], object],
    budget: int | None = None,
    by_commit: bool = False,
    dry_run: bool = False,
) -> Blame | None:
    """`say` gets the cost, before any call. The result is redacted as reports are, and None in a dry run."""
    if budget is not None and budget < 0:
        raise InputError(f"the budget is a number of calls, and cannot be {budget}")
    folder = RunFolder(locate(out))
    if not folder.holds_run:
        raise InputError(f"{folder} holds no run to explain; run `evalkit gate` with that --out first")
    policy = folder.manifest().policy
    with read_inputs(source, gates_from=policy.commit if policy else None, with_keys=not dry_run) as inputs:
        folder = RunFolder(folder.path, inputs.secrets)
        with folder.writing():
            run = RunData.open(folder)
            _check_run(inputs, run)
            study = _Study(inputs, run, by_commit)
            budget = study.default_budget() if budget is None else budget
            say(study.cost(budget))
            if dry_run:
                return None
            found = study.find(budget)
            folder.write_report("blame.json", msgspec.json.format(encode(found)).decode() + "\n")
            published = run.published()
            write_text_reports(folder, published.verdict, published)
    if folder.report("report.html").exists():
        from evalkit.workflows.publishing import publish

        publish(folder)
    return found


def _check_run(inputs: Inputs, run: RunData) -> None:
    """The gate's trials are evidence only about the same systems, cases and grading."""
    folder, earlier = run.folder, run.manifest
    if (earlier.kind, earlier.stage) != ("release", "offline") or not run.case_results:
        raise InputError(f"{folder} holds no release with a verdict on its cases; run `evalkit gate` first")
    if recorded := [side for side in SIDES if side not in inputs.live_systems]:
        raise InputError(f"blame calls mixes of the two sides, and the {recorded[0]} is only recorded")
    inputs.evaluator.judge_models.resume(earlier.evaluator, folder.code_state())
    manifest, _ = build_manifest(inputs, earlier, origin_of(earlier.run_id, earlier))
    manifest.reused = dict.fromkeys(SIDES, 1)
    resume(inputs, folder, earlier, manifest)
    if rules_of(manifest) != rules_of(earlier):
        raise InputError(
            f"the cases, their grading or `redact` have changed since {folder} was judged; "
            "run `evalkit gate --reuse` with that --out first"
        )


class _Study:
    def __init__(self, inputs: Inputs, run: RunData, by_commit: bool) -> None:
        self._inputs, self._run = inputs, run
        self._redactor = redactor = Redactor.of(run.manifest)
        hide = cache(lambda text: redactor.prompt(inputs.secrets.hide(text)))
        self._difference = Difference(inputs, by_commit, hide)
        self._regressed = [r.case_id for r in run.worst_first if r.movement in ("regressed", "suspect")]
        self._fixed = [result.case_id for result in run.worst_first if result.movement == "fixed"]
        test = RegressionTest(run.evidence.values(), run.manifest.gates.limits)
        symptoms = dict.fromkeys(self._fixed, Symptom())
        metrics = graded_metrics(list(run.evidence.values()), run.manifest.gates.metrics).values()
        self._falls: dict[str, Fall] = {}
        for case_id in self._regressed:
            evidence = run.evidence[case_id]
            if symptom := symptom_of(evidence, test.of_case(evidence).tested.kind, metrics):
                symptoms[case_id] = symptom
                self._falls[case_id] = Fall(symptom.counts(evidence), test.models[evidence.case.tier])
        manifest = run.manifest
        sides = [manifest.baseline.hash, manifest.candidate.hash, self._difference.files, by_commit]
        key = digest([manifest.cases.hash, manifest.evaluator.hash, sides, self._names(None)])
        self._experiment = Experiment(inputs, run, self._difference, symptoms, key)

    def default_budget(self) -> int:
        if not (self._falls and self._difference.changes):
            return 0
        trials = _TRIALS_TO_FIND_CAUSES + _TRIALS_A_CASE * len(self._falls)
        trials += (2 * _TRIALS_TO_AGREE - 1) * len(self._fixed)
        turns = max(self._run.evidence[case_id].case.input.most_turns for case_id in self._falls)
        return min(trials, _MOST_TRIALS) * turns

    def cost(self, budget: int) -> str:
        made = self._experiment.calls
        left = max(0, budget - made) if self.default_budget() else 0
        cases = [self._run.evidence[case_id].case for case_id in self._falls]
        prices = [cost_of_a_call(side, system, cases) for side, system in self._inputs.systems.items()]
        price = max(filter(None, prices), default=0)
        return (
            f"{counted(len(self._difference.changes), 'change')} and "
            f"{counted(len(self._regressed), 'regressed case')}: at most {counted(left, 'call')}"
            + (f", costing about {money(left * price)}" if price and left else "")
            + (f", after the {made:,} already made" if made else "")
            + (". The judge's calls come on top." if self._inputs.parameters.judge and left else ".")
        )

    def find(self, budget: int) -> Blame:
        experiment, changes, rename = self._experiment, self._difference.changes, self._redactor.case_id
        self._count_earlier_spending()
        try:
            with experiment.open(budget):
                in_order, seed = self._difference.in_order, self._inputs.parameters.seed
                causes = find_causes(len(changes), self._falls, experiment.try_mix, in_order, seed)
                guilty = {index for cause in causes.values() for part in cause for index in part}
                # A commit cannot be taken out from under those that follow it.
                is_separable = guilty and min(guilty) >= in_order - 1 and len(guilty) < len(changes)
                variant = self._try_without(guilty) if is_separable else None
        finally:
            judges = self._inputs.evaluator.judge_models.models
            note_code_state(self._run.folder, [*self._inputs.systems.items(), *judges.items()])
        if experiment.skipped and not experiment.trials:
            raise InputError(self._publishable(f"no mix of the two sides could run: {experiment.last_error}"))
        return Blame(
            culprits=sorted(self._culprits(causes), key=lambda culprit: -len(culprit.cases)),
            calls=experiment.calls,
            run_id=self._run.manifest.run_id,
            rules=rules_of(self._run.manifest),
            changes=self._names(None),
            unexplained=[rename(case_id) for case_id in self._regressed if case_id not in causes],
            variant=variant,
            skipped_mixes=len(experiment.skipped),
            stopped=experiment.stopped and self._publishable(experiment.stopped),
            diffs=self._difference.diffs(guilty),
        )

    def _culprits(self, causes: Mapping[str, Cause]) -> Iterator[Culprit]:
        """Where either of two changes breaks a case, each is a culprit of its own."""
        broken = defaultdict[Mix, dict[str, Cause]](dict)
        for case_id in filter(causes.__contains__, self._regressed):
            for part in causes[case_id]:
                broken[part][case_id] = causes[case_id]
        for part, cases in broken.items():
            trials = [trial for trial in self._experiment.trials if trial[1] in cases]
            with_it = [passed for mix, _, passed in trials if part <= mix]
            without = [passed for mix, case_id, passed in trials if not has_cause(mix, cases[case_id])]
            description = " together with ".join(
                self._difference.changes[n].description for n in sorted(part)
            )
            yield Culprit(
                self._names(part),
                list(map(self._redactor.case_id, cases)),
                self._publishable(description),
                Passes(sum(with_it), len(with_it)),
                Passes(sum(without), len(without)),
            )

    def _try_without(self, guilty: set[int]) -> Variant | None:
        """None if that mix cannot run, or the budget ends first."""
        mix = Mix(range(len(self._difference.changes))) - guilty
        outcomes: dict[str, list[bool]] = {case_id: [] for case_id in (*self._falls, *self._fixed)}

        def agreeing(case_ids: Iterable[str], passed: bool) -> list[str]:
            return [case_id for case_id in case_ids if outcomes[case_id].count(passed) >= _TRIALS_TO_AGREE]

        for _ in range(2 * _TRIALS_TO_AGREE - 1):
            settled = {*agreeing(outcomes, True), *agreeing(outcomes, False)}
            if due := [case_id for case_id in outcomes if case_id not in settled]:
                for case_id, passed in (self._experiment.try_mix(mix, due) or {}).items():
                    outcomes[case_id].append(passed)
            if self._experiment.stopped or not any(outcomes.values()):
                return None
        groups = (agreeing(cases, passed) for cases in (self._falls, self._fixed) for passed in (True, False))
        return Variant(*(list(map(self._redactor.case_id, group)) for group in groups))

    def _names(self, mix: Mix | None) -> list[str]:
        chosen = (change for n, change in enumerate(self._difference.changes) if mix is None or n in mix)
        return [self._publishable(name) for change in chosen for name in change.names]

    def _publishable(self, text: str) -> str:
        return self._run.publishable(self._inputs.secrets.hide(replace_surrogates(text)))

    def _count_earlier_spending(self) -> None:
        """`max_spend` is for all that the folder has cost, the gate included."""
        if budget := self._inputs.limits.budget:
            trials = (graded.trial for case in self._run.evidence.values() for graded in case.trials)
            judgments = [*self._run.folder.judgments, *self._experiment.judgments]
            budget.add_earlier([*trial_charges(trials), *judge_charges(judgments)])
            budget.add_earlier(("candidate", trial.cost) for trial in self._experiment.journal)
