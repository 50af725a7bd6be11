"""A run folder, opened for reading."""

import os
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

from evalkit.files.store import RunFolder
from evalkit.files.store.cache import Cache
from evalkit.files.store.on_disk import is_large
from evalkit.privacy import Redactor
from evalkit.records.cases import RISKS, Case
from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Metric
from evalkit.records.redaction import PUBLISHING
from evalkit.records.results import MOVEMENTS, CaseResult, Verdict, gated_metric
from evalkit.records.votes import Vote
from evalkit.util.errors import InputError
from evalkit.util.garbage_collection import infrequent_gc
from evalkit.verdict.comparison import Comparison, compare_sides
from evalkit.verdict.evidence.case_evidence import Evidence, read_evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.evidence.verdict_inputs import VerdictInputs
from evalkit.verdict.people.decisions import in_force, run_hash
from evalkit.verdict.people.waiver_wording import describe_waivers
from evalkit.verdict.reach_verdict import as_decided
from evalkit.verdict.stage_statuses import with_release_status
from evalkit.verdict.stored_comparison import store_comparison, stored_comparison

# A score falls a little on many cases. After this many, regressions matter more than those.
MOST_LEADING_LOSSES = 20


class RunData:
    """What workflows and views pass around. Users get a `Run`, which holds one."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        verdict: Verdict,
        case_results: list[CaseResult],
        evidence: dict[str, Evidence] | None = None,
    ) -> None:
        self.folder, self.manifest, self.verdict, self.case_results = folder, manifest, verdict, case_results
        self._evidence = evidence
        self._comparison: Comparison | None = None
        # Set for a large run, once it has its evidence.
        self.cache: Cache | None = None
        # Set on a redacted view alone.
        self.redactor: Redactor | None = None

    @classmethod
    @infrequent_gc()
    def open(cls, folder: RunFolder, to_decide: bool = False) -> Self:
        """With `to_decide`, a large run's results may lack what the gates add to them, and come sooner."""
        manifest = folder.manifest()
        unfinished = (
            f"{folder} has no verdict; if it is a release's, `evalkit gate` with that --out finishes it"
        )
        if manifest.kind == "try":
            unfinished = f"{folder} holds a try, which judges no release"
        verdict = with_release_status(folder.verdict() or Verdict.invalid("finished", unfinished), folder)
        run = cls(folder, manifest, verdict, [])
        if (
            to_decide
            and not manifest.redaction
            and any(verdict.movement.values())
            and run.evidence
            and run._comparison
        ):
            known = VerdictInputs.of(folder, manifest)
            _, run.case_results = as_decided(manifest, run.evidence, run._comparison, known)
        else:
            run.case_results = folder.results(verdict)
        # The verdict and the results were stored as they are published.
        if manifest.redaction and (real_ids := Redactor.of(manifest).real_ids):
            for gate in verdict.gates:
                gate.cases = [real_ids.get(case_id, case_id) for case_id in gate.cases]
            for result in run.case_results:
                result.case_id = real_ids.get(result.case_id, result.case_id)
        if verdict.waivers is None and verdict.status == "pass":
            # An earlier evalkit stored no such words.
            verdict.waivers = describe_waivers(
                verdict.stage, verdict.gates, run.decisions_in_force, folder.preferences()
            )
        return run

    def published(self) -> Self:
        """The run as its redaction rules let it be shown, or itself if it has none.

        The view's `folder` still holds the raw records, so take every text from the view itself.
        """
        return self if self.redactor or not self.manifest.redaction else self._view

    @cached_property
    @infrequent_gc()
    def _view(self) -> Self:
        if listing := os.environ.get(PUBLISHING):
            with Path(listing).open("a", encoding="utf-8") as file:
                print(self.path.absolute(), file=file)
        redactor = Redactor.of(self.manifest)
        evidence = {
            case_evidence.id: case_evidence
            for case_evidence in map(redactor.evidence, self.evidence.values())
        }
        manifest, verdict = redactor.manifest(self.manifest), redactor.sentences(self.verdict)
        results = redactor.sentences(self.case_results)
        for result in results:
            result.group = evidence[result.case_id].case.group
        view = type(self)(self.folder, manifest, verdict, results, evidence)
        view.redactor, view.run_hash = redactor, self.run_hash
        shown = {id(decision): redactor.remark(decision) for decision in self.all_decisions}
        view.all_decisions = list(shown.values())
        view.decisions_in_force = [shown[id(decision)] for decision in self.decisions_in_force]
        return view

    def publishable(self, sentence: str) -> str:
        """A sentence about this run, less what it quotes of the texts that are hidden."""
        redactor = self.published().redactor
        return redactor.sentences(sentence) if redactor else sentence

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    @infrequent_gc()
    def evidence(self) -> dict[str, Evidence]:
        """By case id: the case, and every trial with the grader's grade. Read when first needed."""
        if self._evidence is None:
            if is_large(self.manifest.cases.count):
                self.cache = Cache(self.folder, self.manifest)
                if stored := stored_comparison(self.cache, self.folder, self.manifest):
                    self._evidence, self._comparison = stored
                    return stored.evidence
            self._evidence = read_evidence(self.folder, self.manifest)
        return self._evidence

    def compare(self) -> Comparison:
        """What the trials show before any decision. Call it only while holding the folder's lock."""
        evidence = self.evidence
        if self._comparison is None:
            self._comparison = compare_sides(self.manifest, evidence, self.folder.noise(self.manifest))
            if self.cache:
                store_comparison(self.cache, evidence, self._comparison)
        return self._comparison

    def keep_comparison(self, comparison: Comparison) -> None:
        """For a large run that is being made, whose folder holds just the trials that were compared."""
        self.cache = Cache(self.folder, self.manifest)
        store_comparison(self.cache, self.evidence, comparison)

    @property
    def cases(self) -> list[Case]:
        """Without reading the trials."""
        if self._evidence is None:
            return self.folder.cases(self.manifest)
        return [evidence.case for evidence in self._evidence.values()]

    @cached_property
    def all_decisions(self) -> list[Decision]:
        """Oldest first, with those that were overruled or have expired."""
        return list(self.folder.decisions)

    @cached_property
    def decisions_in_force(self) -> list[Decision]:
        return in_force(self.all_decisions, self.manifest, self.case_results)

    @property
    def votes(self) -> list[Vote]:
        return [self.redactor.remark(vote) if self.redactor else vote for vote in self.folder.votes]

    @cached_property
    def run_hash(self) -> str:
        """What a decision on a gate is tied to. A redacted view has its run's."""
        return run_hash(self.manifest, self.case_results)

    @cached_property
    def worst_first(self) -> list[CaseResult]:
        """The cases that hold the release, and then the rest by movement and risk."""
        leading = {case_id: place for place, case_id in enumerate(self.leading_cases)}
        losses = self.losses

        def severity(result: CaseResult) -> tuple[int, int, int, bool, float, bool]:
            rank = MOVEMENTS.index(result.movement), RISKS.index(result.tier), not result.confirmed
            place = leading.get(result.case_id, len(leading))
            return place, *rank, -losses.get(result.case_id, 0), not result.dropped

        return sorted(self.case_results, key=severity)

    @cached_property
    def leading_cases(self) -> list[str]:
        """The cases behind the gate that did worst, unless it is one that counts regressions by risk."""
        gate = next(iter(self.verdict.reasons), None)
        if gate is None or gate.name in ("high_risk_regressions", "medium_risk_regressions"):
            return []
        named = set(gate.cases)
        if gated_metric(gate.name) and (worse := [i for i in self.losses if not named or i in named]):
            return worse[:MOST_LEADING_LOSSES]
        # A case that is waived keeps its place, since someone may be stepping through them.
        results = [
            result for result in self.case_results if result.case_id in named or (named and result.waived)
        ]
        results.sort(key=lambda result: (MOVEMENTS.index(result.movement), RISKS.index(result.tier)))
        return [result.case_id for result in results]

    @cached_property
    def losses(self) -> dict[str, float]:
        """By how much each case got worse on the main metric, most first. Empty if that is the pass rate."""
        name = self.verdict.main_metric
        if name == "pass_rate":
            return {}
        sign = self.sign_of(name)
        changes = {
            result.case_id: (result.baseline[name] - result.candidate[name]) * sign
            for result in self.case_results
            if name in result.baseline and name in result.candidate
        }
        return {i: changes[i] for i in sorted(changes, key=lambda i: -changes[i]) if changes[i] > 0}

    def sign_of(self, metric: str) -> int:
        """1 where higher is better, else -1."""
        listed = {setting.name: setting for setting in self.manifest.gates.metrics}
        return -1 if metric in ("latency_ms", "cost") else listed.get(metric, Metric(metric)).sign

    def baseline_trials(self, valid: bool = True) -> dict[str, list[GradedTrial]]:
        """Each case's valid, or invalid, first trials of the baseline, on whichever sides it ran."""
        sides = SIDES if self.manifest.runs_baseline_twice else SIDES[:1]
        return {
            case_id: [
                graded
                for side in sides
                for graded in case_evidence.first(side)
                if (graded.passed is not None) == valid
            ]
            for case_id, case_evidence in self.evidence.items()
        }

    def reason(self, case_id: str) -> str:
        """Why the case could not be compared, or why the candidate failed it; empty if neither."""
        case_evidence = self.evidence[case_id]
        return case_evidence.fault() or next(
            (graded.reason for graded in case_evidence.candidate if not graded.passed), ""
        )


class HoldsRunData(Protocol):
    """The public `Run`, for the layers below the API, which cannot import it."""

    _data: RunData


AnyRun = RunData | HoldsRunData


def data_of(run: AnyRun) -> RunData:
    """A `Run` replaces its data after each decision, so call this anew instead of keeping the result."""
    if isinstance(run, RunData):
        return run
    if not hasattr(run, "_data"):
        raise InputError(f"expected a run from `evaluate` or `load_run`, got a {type(run).__name__}")
    return run._data
