"""Takes the gates from a trusted git revision, so that a pull request cannot loosen its own."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import msgspec

from evalkit import git
from evalkit.errors import InputError, Problems
from evalkit.gates.loosening import lacks_any, loosened_gates, weakened_case
from evalkit.pipeline.frozen_gates import freeze_gates
from evalkit.records.cases import Case, Check, read_cases
from evalkit.records.encoding import digest
from evalkit.records.manifest import Policy
from evalkit.records.parameter_files import read_parameters
from evalkit.records.parameters import Parameters, SystemSpec
from evalkit.systems.base import Home
from evalkit.systems.components import of_path
from evalkit.usercode.modules import find_module, import_roots, module_files
from evalkit.wording import listing

_TRUSTED = ("gates", "metrics", "repeats", "confirm", "rerun_budget", "noise", "seed")


def apply_policy(
    revision: str, file: object, parameters: Parameters, cases: list[Case], project: Path, scratch: Path
) -> Policy:
    """Replace the gates in `parameters` with the revision's, and list what else asks less than it does."""
    if not isinstance(file, Path) or not file.is_relative_to(project):
        raise InputError("gates can come from git only when the parameters are a file in the project")
    commit = git.resolve(project, revision)
    home = Home(project, git.export(project, commit, scratch))
    problems, trusted_cases = Problems(), list[Case]()
    with problems.collecting():
        trusted, _ = read_parameters(home.path(file), problems)
        problems.raise_if_any()
        source = trusted.cases
        trusted_cases, _ = read_cases(home.path(source) if isinstance(source, str) else source, problems)
    if problems:
        # Not an error: the pull request that first adds these files, or mends them, must be able to land.
        lack = f"it has no usable {file.relative_to(project)} with cases, so the gates here are unapproved"
        return Policy(revision, commit, [lack], [])

    eased = list(loosened_gates(freeze_gates(trusted, cases), freeze_gates(parameters, cases)))
    weakened = [f"{change} (not applied)" for change in eased]
    stricter = None if eased else parameters.gates
    for name in _TRUSTED:
        setattr(parameters, name, getattr(trusted, name))
    parameters.gates = stricter or trusted.gates

    by_id = {case.id: case for case in cases}
    weakened += (change for case in trusted_cases for change in weakened_case(case, by_id.get(case.id)))
    weakened += _other_changes(trusted, parameters, trusted_cases, home)
    more_checks = lacks_any(parameters.checks, trusted.checks)
    kept = ((case, by_id[case.id]) for case in trusted_cases if case.id in by_id)
    tightened = [
        old.id for old, new in kept if more_checks or digest(old.expectations) != digest(new.expectations)
    ]
    return Policy(revision, commit, weakened, tightened)


def _other_changes(trusted: Parameters, given: Parameters, cases: list[Case], home: Home) -> Iterator[str]:
    if lacks_any(trusted.checks, given.checks):
        yield "a check that applied to every case is gone or changed"
    assert trusted.baseline
    if (
        given.baseline
        and msgspec.structs.replace(given.baseline, name=trusted.baseline.name) != trusted.baseline
    ):
        yield "the baseline is set up differently"
    if not trusted.baseline.git and (changed := list(_changed_files(trusted.baseline, home))):
        yield f"the baseline runs on this change's own {listing(changed)}; give it `git`"
    checks = [*trusted.checks, *(check for case in cases for check in case.expectations.checks)]
    for module in sorted(set(_check_modules(checks))):
        path = find_module(module, import_roots(home.project))
        if path and _differs(path, home):
            yield f"the Python check in {module} changed"


def _changed_files(spec: SystemSpec, home: Home) -> Iterator[str]:
    """Without `git`, a baseline is made of the pull request's files, and so is compared with itself."""
    words = spec.command.split() if isinstance(spec.command, str) else spec.command or []
    named = (
        spec.recorded,
        spec.system_prompt_file,
        spec.corpus,
        spec.tools,
        *spec.revisions.values(),
        *words,
    )
    folder = home.project / (spec.cwd or ".")
    yield from (
        name
        for name in named
        if isinstance(name, str)
        and len(name) < 250
        and any(_differs(start / name, home) for start in (home.project, folder))
    )
    modules = [after for before, after in pairwise(words) if before == "-m"]
    for module in [spec.python.split(":")[0]] if isinstance(spec.python, str) else modules:
        roots = import_roots(folder)
        here, there = module_files(module, roots), module_files(module, [home.path(root) for root in roots])
        yield from (name for name in there if here.get(name) != there[name])


def _check_modules(checks: list[Check]) -> Iterator[str]:
    return (str(check.value).split(":")[0] for check in checks if check.type.lower().endswith("python"))


def _differs(path: Path, home: Home) -> bool:
    there = home.path(path)
    return there.exists() and (not path.exists() or of_path(there, "").hash != of_path(path, "").hash)
