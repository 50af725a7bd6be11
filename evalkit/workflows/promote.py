"""Records a run's candidate as the approved baseline.

`evalkit promote` records the run's candidate, with who, when and why, in `parameters/approved.json`. Beside
it, `parameters/approved.snapshot/` holds a hash of each case's input, its pass rate, and any copies that are
needed. Commit both.

Neither holds a secret, and the run's redaction applies to the names and the reason. An endpoint's prompt is
kept whole, since it must run again. The last approval counts, whatever its score, and git's log of the file
lists the earlier ones.

For a project with several systems, use `--to FILE` and `baseline: {approved: FILE}`. Beside `approved`, a
baseline can set `name`, `prices`, `timeout`, `retries`, `rate_limit`, `concurrency` and `serial`.
"""

import getpass
import shutil
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from evalkit.analysis.run_data import RunData
from evalkit.files.store import RunFolder
from evalkit.records.approval import (
    APPROVED_FILE,
    PROMOTION_FILE,
    Approval,
    Promotion,
    Settings,
    comparability_hash,
    input_hashes,
)
from evalkit.records.manifest import Manifest
from evalkit.systems.endpoint import Endpoint
from evalkit.util import git
from evalkit.util.clock import now
from evalkit.util.encoding import encode, replace_surrogates, to_json
from evalkit.util.errors import InputError
from evalkit.util.project import display_path, locate, output_path, project_folder, scratch_folder
from evalkit.util.secrets import Secrets
from evalkit.workflows.baseline.approved import (
    INPUTS_FILE,
    PASS_RATES_FILE,
    UNNAMED,
    read_approved_file,
    snapshot_folder,
)
from evalkit.workflows.baseline.rebuild_stored_system import build_candidate, differing, identity, restore
from evalkit.workflows.baseline.recipe import scoring_setup_of


class Promoted(NamedTuple):
    approval: Approval
    file: Path
    # Why the system itself could not be frozen, if its stored outputs were approved instead.
    obstacle: str | None


def promote(
    run: str | Path,
    *,
    by: str | None = None,
    reason: str | None = None,
    to: str | Path = APPROVED_FILE,
    as_outputs: bool = False,
) -> Promoted:
    """Make a run's candidate what `baseline: approved` means.

    Args:
        run: The run's folder.
        by: Who approves it; by default git's user.
        reason: Why. A run that did not pass needs one.
        to: The approval's file.
        as_outputs: Approve the run's stored outputs, in place of the system.

    Returns:
        The `approval` and its `file`. `obstacle` says why, if only the outputs could be approved.

    Example:
        >>> evalkit.promote(run.path, by="QA", reason="The policy changed", as_outputs=True).file.name
        'approved.json'
    """
    folder, project, file = RunFolder(locate(run)), project_folder(), output_path(to)
    manifest, reason = folder.manifest(), (reason or "").strip()
    stored = _open_promotable(folder, manifest, reason)
    # The approval goes into git, and its words into every later report.
    redacted = stored.publishable
    if file.suffix != ".json":
        raise InputError(f"{to}: the approval is JSON; give it a name that ends in .json")
    if file.exists() and file != output_path(APPROVED_FILE):
        # Refuse to replace a file that is not an approval.
        read_approved_file(file, Approval)
    approval = Approval(
        name=UNNAMED if manifest.candidate.name == "candidate" else redacted(manifest.candidate.name),
        by=redacted(replace_surrogates((by or "").strip() or git.user_name(project) or getpass.getuser())),
        time=now(),
        reason=_reason(stored, reason),
        run_id=manifest.run_id,
        run_folder=str(folder) if folder.path.is_relative_to(project) else None,
        status=stored.verdict.status,
        system_hash=manifest.candidate.hash,
        measure=scoring_setup_of(manifest),
        frozen_as="stored outputs",
        settings={},
        components={},
    )
    snapshot, obstacle = snapshot_folder(file), "you asked for that" if as_outputs else None
    with scratch_folder() as scratch:
        (draft := scratch / "snapshot").mkdir()
        _write(draft / INPUTS_FILE, input_hashes(folder.cases(manifest)))
        _write(draft / PASS_RATES_FILE, _pass_rates(stored))
        try:
            if not obstacle:
                _freeze_system(approval, manifest, draft, display_path(snapshot), scratch)
        except InputError as error:
            obstacle = str(error)
        if obstacle:
            _freeze_outputs(approval, folder, manifest, draft, display_path(snapshot))
        shutil.rmtree(snapshot, ignore_errors=True)
        shutil.copytree(draft, snapshot)
    _write(file, approval)
    # Only the history reads it, so a folder that is read-only can still be promoted.
    with suppress(OSError):
        # A downloaded folder may hold a link of this name.
        (folder.path / PROMOTION_FILE).unlink(missing_ok=True)
        _write(folder.path / PROMOTION_FILE, Promotion(approval.run_id, approval.by, approval.time))
    return Promoted(approval, file, obstacle)


def _open_promotable(folder: RunFolder, manifest: Manifest, reason: str) -> RunData:
    if manifest.stage != "offline":
        raise InputError(f"{folder} holds a {manifest.stage} stage; promote the release's own run")
    if manifest.kind == "try":
        raise InputError(f"{folder} holds a try, which judges no release; promote a run of `evalkit gate`")
    run = RunData.open(folder)
    verdict = run.verdict
    if not any(verdict.movement.values()):
        raise InputError(
            f"{folder} holds no finished comparison; `evalkit gate` with that --out finishes one"
        )
    if manifest.stopped_at_block:
        raise InputError(
            f"`fail_fast` stopped {folder} before it had called every case. To finish it, set "
            "`fail_fast: false` and run `evalkit gate` with that --out and --reuse"
        )
    if verdict.status != "pass" and not reason:
        raise InputError(
            f"{folder} did not pass: its verdict is {verdict.status}. "
            "To approve its candidate all the same, record why with --reason TEXT"
        )
    return run


def _pass_rates(run: RunData) -> dict[str, float]:
    rates = {result.case_id: result.candidate.get("pass_rate") for result in run.case_results}
    cases = run.folder.cases(run.manifest)
    return {comparability_hash(case): rate for case in cases if (rate := rates.get(case.id)) is not None}


def _reason(run: RunData, given: str) -> str:
    """The approver's reason, followed by a note if the pass depends on waivers."""
    verdict = run.published().verdict
    caveat = verdict.caveat if verdict.status == "pass" else ""
    return (
        ". ".join(filter(None, [run.publishable(replace_surrogates(given)), caveat]))
        or "it passed every gate"
    )


def _freeze_system(approval: Approval, manifest: Manifest, draft: Path, snapshot: str, scratch: Path) -> None:
    settings, system, components = restore(manifest, project_folder(), scratch)
    in_git = "git" in settings and not isinstance(settings.get("corpus"), dict)
    if isinstance(system, Endpoint) and system.corpus is not None and not in_git:
        if manifest.redaction:
            raise InputError(
                "its corpus is not in git, and the run's redaction keeps it from being copied there"
            )
        corpus = draft / "corpus.jsonl"
        lines = (f"{to_json({'id': ref, 'text': text})}\n" for ref, text in system.corpus.items())
        corpus.write_text(Secrets().hide("".join(lines)), "utf-8")
        copy = build_candidate(settings | {"corpus": str(corpus)}, project_folder(), scratch)
        if differing(identity(system.components), identity(copy.components)):
            corpus.unlink()
            raise InputError("its corpus holds a secret")
        settings = settings | {"corpus": f"{snapshot}/{corpus.name}"}
    approval.frozen_as = "git revision" if "git" in settings else "snapshot"
    approval.settings, approval.components = settings, components
    if manifest.recipe:
        labels = {name: manifest.candidate.components[name] for name in manifest.recipe.labels}
        approval.labels = {name: (label.hash, label.summary) for name, label in labels.items()}


def _freeze_outputs(
    approval: Approval, run: RunFolder, manifest: Manifest, draft: Path, snapshot: str
) -> None:
    settings: Settings = {"recorded": str(run.path), "side": "candidate"}
    approval.components = identity(build_candidate(settings, project_folder(), draft).components)
    # What a run's redaction hides must not reach git, so those outputs stay where they are.
    approval.settings = settings | {"recorded": str(run) if manifest.redaction else f"{snapshot}/answers"}
    if not manifest.redaction:
        # Projects have git ignore any folder called outputs.
        copy = RunFolder(draft / "answers")
        copy.path.mkdir()
        with closing(copy.manifests), closing(copy.trials):
            copy.freeze(msgspec.structs.replace(manifest, recipe=None), run.cases(manifest))
            copy.trials.extend(trial for trial in run.current_trials().values() if trial.side == "candidate")


def _write(path: Path, record: object) -> None:
    path.write_text(Secrets().hide(msgspec.json.format(encode(record)).decode()) + "\n", "utf-8")
