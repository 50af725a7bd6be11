"""Resolves `baseline: approved` to the system that was promoted, and checks that it is unchanged.

`promote` builds the system again, without calling it, to check it against the run's hashes. Each later run
checks them too, and is `invalid` if they differ, as when a `${VARIABLE}` has another value.

The gate `baseline_works` gives `review` if the baseline has lost over a fifth of its passes since the
approval, and more than chance explains. Only cases with the same input and expectations count. If the
candidate is the approved endpoint unchanged, or has another label under `revisions`, one high-risk case that
passed then and fails on both sides is enough.

The report names the approval. It also says when the case set, the evaluator or the judge has changed since,
and lists cases that got another input under the same id and `revision`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import msgspec

from evalkit.files.readers.text_files import read_text
from evalkit.records.approval import Approval, changed_inputs, comparability_hash
from evalkit.records.cases import Case
from evalkit.records.manifest import ApprovedScore, Component, Manifest
from evalkit.records.parameters import SystemSpec
from evalkit.records.validation import as_given
from evalkit.systems.base import SourceTree, System
from evalkit.systems.recorded import Recorded
from evalkit.util import git
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.system_changes import known_differences
from evalkit.workflows.baseline.rebuild_stored_system import as_spec, differing, identity
from evalkit.workflows.baseline.recipe import files_hash, scoring_setup_of

T = TypeVar("T")
INPUTS_FILE = "inputs.json"
PASS_RATES_FILE = "pass-rates.json"
# For a candidate that had no name, or later reports would call both sides "candidate".
UNNAMED = "baseline"
# Settings that may be given with `approved`, since they do not change the answers.
_MAY_BE_SET = ("name", "prices", "timeout", "retries", "rate_limit", "concurrency", "serial")


def snapshot_folder(file: Path) -> Path:
    return file.with_suffix(".snapshot")


def read_approved_file(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind)
    except msgspec.DecodeError as error:
        advice = "restore it from git, or run `evalkit promote` again"
        raise InputError(f"{path.name} is not as `evalkit promote` wrote it ({error}); {advice}") from None


def score_on(cases: Sequence[Case], pass_rates: dict[str, float]) -> ApprovedScore | None:
    """`pass_rates` are an earlier run's, by `graded_as`. None if it had none of these cases."""
    rates = {case.id: pass_rates.get(comparability_hash(case)) for case in cases}
    known = [rate for rate in rates.values() if rate is not None]
    if not known:
        return None
    other_cases = [case_id for case_id, rate in rates.items() if rate is None]
    passed = [case.id for case in cases if case.tier == "high" and rates[case.id] == 1]
    return ApprovedScore(fmean(known), other_cases, passed)


@dataclass(frozen=True)
class Approved:
    approval: Approval
    spec: SystemSpec
    inputs: dict[str, str]
    project: Path
    # What it scored on each case, by `graded_as`. Approvals written by an older evalkit have none.
    pass_rates: dict[str, float]

    def score(self, manifest: Manifest, cases: Sequence[Case]) -> ApprovedScore | None:
        score = score_on(cases, self.pass_rates)
        # If both sides use today's model or index, a case that this broke fails on both. Only then must
        # single cases still pass.
        if score and not (self._changed_labels(manifest) or self._is_unchanged_endpoint(manifest)):
            score.must_still_pass = []
        return score

    def check(self, system: System) -> None:
        """Refuse a system that is not the approved one."""
        approval = self.approval
        if found := differing(approval.components, identity(system.components)):
            names = [
                system.components[n].summary if n == "variables" in system.components else n for n in found
            ]
            raise InputError(
                f"{approval.name} has other {listing(names)} than when it was approved, so it is no "
                "longer that system. Put back what it depends on, or promote a newer run"
            )
        if isinstance(system, Recorded):
            # Its errors about new cases and inputs then name their cause.
            system.label = f"{approval.name} (approved as stored outputs)"
        system.components |= {name: Component(*label) for name, label in approval.labels.items()}

    def notes(self, manifest: Manifest, cases: Sequence[Case]) -> Iterator[str]:
        approval = self.approval
        name = "the one " if approval.name == UNNAMED else f"{approval.name}, "
        yield (
            f"The baseline is {name}approved by {approval.by} on {approval.time[:10]} "
            f"(run {approval.run_id}), from its {approval.frozen_as}."
        )
        if self._is_unchanged_endpoint(manifest):
            yield "The candidate has the approved address and settings, so both sides ask the same model."
        yield from self._notes_on_labels(manifest)
        if changed := scoring_setup_of(manifest).changes_since(approval.measure):
            yield (
                f"The {' and the '.join(changed)} changed since the approval, so that run's scores no longer "
                "compare with these. `evalkit bridge` on the two runs splits the change between the system "
                "and the measure."
            )
        if edited := changed_inputs(self.inputs, cases):
            yield (
                f"Since the approval, {counted(len(edited), 'case')} got another input under the same id and "
                f"revision: {listing(edited, 20)}."
            )

    def _is_unchanged_endpoint(self, manifest: Manifest) -> bool:
        return bool(self.spec.endpoint) and not known_differences(manifest.baseline, manifest.candidate)

    def _changed_labels(self, manifest: Manifest) -> list[str]:
        """A label under `revisions` may name something that no commit restores, such as an index."""
        labels = {digest(value) for value in self.spec.revisions.values()}
        changes = known_differences(manifest.baseline, manifest.candidate)
        return [change.name for change in changes if change.before and change.before.hash in labels]

    def _notes_on_labels(self, manifest: Manifest) -> Iterator[str]:
        changes = known_differences(manifest.baseline, manifest.candidate)
        labels = self._changed_labels(manifest)
        moved = listing(labels)
        if not (moved and self.spec.git):
            return
        advice = "If it lies outside git, promote the approved run again with --as-outputs"
        approved_files, recipe = git.files_at(git.repository(self.project), self.spec.git), manifest.recipe
        only_labels = all(change.before is None or change.name in labels for change in changes)
        if only_labels and recipe and files_hash(approved_files, recipe.aside) == recipe.files:
            raise InputError(
                f"only {moved} has changed, so the baseline would be today's system too. {advice}"
            )
        yield f"{moved} is restored only if it is stored in the approved commit. {advice}."


def resolve_approved(given: SystemSpec, trusted: SourceTree) -> Approved:
    """`trusted` is the revision that the gates come from, or else the working tree."""
    assert given.approved
    if extra := as_given(given).keys() - {"approved", *_MAY_BE_SET}:
        raise InputError(f"{listing(sorted(extra))} cannot go with `approved`, which is the system as it was")
    # The change that brings the first approval has to use its own, and goes to review for it.
    home = trusted if trusted.path(given.approved).is_file() else SourceTree(trusted.project)
    if not (file := home.path(given.approved)).is_file():
        raise InputError(
            f"nothing is approved yet: there is no {given.approved}. "
            "Name a baseline for one run, then `evalkit promote` that run's folder"
        )
    approval = read_approved_file(file, Approval)
    inputs = read_approved_file(snapshot_folder(file) / INPUTS_FILE, dict[str, str])
    spec = as_spec(approval.settings)
    spec.name, defaults = approval.name, SystemSpec()
    for key in _MAY_BE_SET:
        if getattr(given, key) != getattr(defaults, key):
            setattr(spec, key, getattr(given, key))
    if approval.frozen_as == "snapshot" and isinstance(spec.corpus, str):
        spec.corpus = str(home.path(spec.corpus))
    if approval.frozen_as == "stored outputs":
        spec.recorded = str(_stored_outputs(approval, str(spec.recorded), home))
    rates_file = snapshot_folder(file) / PASS_RATES_FILE
    pass_rates = read_approved_file(rates_file, dict[str, float]) if rates_file.is_file() else {}
    return Approved(approval, spec, inputs, home.project, pass_rates)


def _stored_outputs(approval: Approval, folder: str, home: SourceTree) -> Path:
    # A redacted run's outputs are in no commit. They are checked against the approval's hash.
    for path in (home.path(folder), home.project / folder):
        if path.is_dir():
            return path
    raise InputError(f"{approval.name} was approved as the outputs in {folder}; bring that folder here")
