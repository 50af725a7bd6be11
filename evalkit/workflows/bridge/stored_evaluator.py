"""Rebuilds a stored run's evaluator: its cases, checks, metrics and judges, as they were."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.text_files import read_text
from evalkit.records.manifest import FrozenEvaluator
from evalkit.records.parameters import SystemSpec
from evalkit.systems.base import SourceTree
from evalkit.systems.usercode.modules import find_module, import_roots
from evalkit.util import git
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError
from evalkit.util.project import project_folder, scratch_folder
from evalkit.util.secrets import scrub
from evalkit.util.wording import listing, shorten
from evalkit.workflows.baseline.rebuild_stored_system import as_spec, differing, identity
from evalkit.workflows.baseline.trusted_gates import check_modules, metric_modules
from evalkit.workflows.runs.inputs import Inputs, read_inputs

_GRADERS = ("judge", "embeddings")


@contextmanager
def inputs_grading_as(
    run: RunData, sides: Mapping[str, Any], given: Mapping[str, Any], option: str
) -> Iterator[Inputs]:
    """Inputs that grade the `sides` as the run graded. `given` are its parameters, if the user named them."""
    manifest, project = run.manifest, project_folder()
    recipes = manifest.recipe.systems if manifest.recipe else {}
    cases = [known.case for known in run.evidence.values()]
    source: dict[str, Any] = {
        "cases": msgspec.to_builtins(cases),
        "checks": manifest.evaluator.checks,
        "metrics": manifest.gates.metrics,
        **{role: recipes.get(role) for role in _GRADERS},
    }
    source |= {key: given[key] for key in source if key in given}
    if isinstance(source["cases"], str):
        # The file may have changed since the run. Cases given in memory are kept: they may hold functions.
        source["cases"] = msgspec.to_builtins(cases)
    source |= {
        **sides,
        "pairwise": False,
        "redact": manifest.redaction,
        "gates": {"invalid_pairs": len(cases)},
    }
    reasons = []
    with scratch_folder() as scratch:
        for folder in _project_folders(project, manifest.git_commit, scratch):
            with ExitStack() as stack:
                stack.enter_context(chdir(folder))
                try:
                    refuse_foreign_code(run, given, folder)
                    inputs = stack.enter_context(read_inputs(source, with_keys=False))
                except InputError as error:
                    reasons.append(error.problems[0])
                    continue
                changed = differing(
                    _evaluator_hashes(manifest.evaluator), _evaluator_hashes(inputs.evaluator.frozen)
                )
                if digest(list(inputs.cases)) != digest(cases):
                    changed.append("cases")
                if not changed:
                    yield inputs
                    return
                reasons.append(f"{listing(changed)} differs now")
    raise InputError(
        f"the evaluator of {run.folder} cannot be set up as it was, from the working tree or its commit: "
        f"{reasons[0]}. Put that back, or name the run's parameters with {option}"
    )


def refuse_foreign_code(run: RunData, given: Mapping[str, Any], project: Path) -> None:
    """A run folder may be untrusted, so it may name only the project's own modules."""
    manifest = run.manifest
    expectations = (expected for known in run.evidence.values() for expected in known.case.all_expectations)
    checks = [check for expected in expectations for check in expected.checks]
    modules = set() if isinstance(given.get("cases"), list) else set(check_modules(checks))
    modules.update(() if "checks" in given else check_modules(manifest.evaluator.checks))
    if "metrics" not in given:
        modules.update(metric_modules(manifest.gates.metrics))
    for role in _GRADERS:
        if manifest.recipe and role not in given and (settings := manifest.recipe.systems.get(role)):
            refuse_unnamed(spec := as_spec(settings), project)
            if spec.command or spec.cwd or spec.env or spec.fresh_folder:
                raise InputError(f"its {role} starts a process of the folder's choosing")
            modules.update(name.split(":")[0] for name in (spec.python, spec.setup, spec.teardown) if name)
    for module in sorted(modules):
        if file := find_module(module, import_roots(project)):
            foreign = (run.path, project / "outputs")
            is_own = not any(folder in foreign or (folder / ".evalkit").exists() for folder in file.parents)
        else:
            # A user who names the run's parameters trusts the libraries that it uses.
            is_own = bool(given) or module.startswith("evalkit.demo.")
        if not is_own:
            raise InputError(f"it would run {module}, which is not this project's own code")


def refuse_unnamed(spec: SystemSpec, project: Path) -> None:
    """A run folder may be untrusted, so the project must also name each address or command in it."""
    words = spec.command if isinstance(spec.command, list) else [spec.command]
    files = (file for file in project.glob("parameters/**/*") if file.suffix in (".yaml", ".yml", ".json"))
    known = "\n".join(map(read_text, files))
    for text in filter(None, (spec.endpoint, spec.http and spec.http.url, *words)):
        if not re.search(rf"{re.escape(str(text))}(?![\w.:@-])", known):
            raise InputError(f"it would call {scrub(shorten(str(text)))}, which no file in parameters/ names")


def _project_folders(project: Path, commit: str | None, scratch: Path) -> Iterator[Path]:
    yield project
    if commit and git.files_at(project, commit):
        exported = SourceTree(project, *git.export(project, commit, scratch)).folder
        # It marks the project folder, from which checks and judges are imported.
        (exported / "parameters").mkdir(parents=True, exist_ok=True)
        yield exported


def _evaluator_hashes(evaluator: FrozenEvaluator) -> dict[str, str]:
    graders = {f"the {role}": digest(identity(getattr(evaluator, role))) for role in _GRADERS}
    return {"checks": digest(evaluator.checks)} | evaluator.code | graders
