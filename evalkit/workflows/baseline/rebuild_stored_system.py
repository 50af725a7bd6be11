"""Builds a stored run's candidate again as it was then, or says why that cannot be done.

What `baseline: approved` runs depends on what the candidate was:

- A function or command whose files are all in a commit runs from that commit. Code that ran uncommitted
  counts if the present commit has the same files. So promote on the main branch after the merge, since a
  squash leaves a branch's own commits behind.
- An endpoint runs with the address, model, settings, prompt and tools that it had. Its corpus comes from the
  run's commit, or else from a copy.
- Anything else is replaced by its stored outputs: code that is uncommitted, installed or named by an absolute
  path, a notebook's object, recorded outputs, an `http` service, an endpoint with `revisions` for things on
  its server, and a run from before `promote` existed.

Stored outputs are copied into the snapshot. They answer only that run's cases, so a new case or input is
refused. To add cases, name a live baseline for one run and promote that. If the run has `redact`, nothing is
copied, and its folder must be present.

A hosted model, or an index that the code queries, cannot be restored. If a candidate differs from the
approved commit only in a label under `revisions`, the run is refused. Use `--as-outputs` for such a system.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.records.approval import Recipe, Settings
from evalkit.records.manifest import Component, Manifest
from evalkit.records.parameters import SystemSpec
from evalkit.records.validation import FieldError, validate
from evalkit.systems.base import HOOKS, SourceTree, System
from evalkit.systems.build import build_system
from evalkit.systems.components import named_files
from evalkit.systems.usercode.modules import find_module, import_roots
from evalkit.util import git
from evalkit.util.encoding import digest, to_json
from evalkit.util.errors import InputError
from evalkit.util.wording import listing
from evalkit.workflows.baseline.recipe import files_hash

_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|node|deno|bun|tsx|ruby|perl|php|(ba|z)?sh|uv|go|Rscript)")


class Restored(NamedTuple):
    settings: Settings
    system: System
    # The identity that it must have whenever it is built from these settings.
    identity: dict[str, str]


def identity(components: Mapping[str, Component]) -> dict[str, str]:
    """Hashes that are the same on any machine, and whether the code is in the working tree or in git."""
    hashes = {name: component.hash for name, component in components.items() if name not in ("git", *HOOKS)}
    if (code := components.get("code")) and code.parts:
        # Bytecode differs between Pythons, and the modules' own hashes cover it.
        skipped = {
            name for name in code.parts if name.startswith("function ") or _INTERPRETER.fullmatch(name)
        }
        hashes["code"] = digest({name: part for name, part in code.parts.items() if name not in skipped})
    return hashes


def differing(wanted: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    return [name for name in {**wanted, **found} if wanted.get(name) != found.get(name)]


def as_spec(settings: Settings) -> SystemSpec:
    faults: list[FieldError] = []
    spec = validate(settings, SystemSpec, faults)
    if faults:
        raise InputError(*(f"settings: {fault}" for fault in faults))
    return spec


def build_candidate(settings: Settings, project: Path, scratch: Path) -> System:
    return build_system("candidate", as_spec(settings), project, scratch, SourceLocations("its settings"))


def _expected(manifest: Manifest) -> dict[str, str]:
    """The identity that the candidate must have when it is built from its recipe."""
    labels = manifest.recipe.labels if manifest.recipe else []
    return identity(
        {name: part for name, part in manifest.candidate.components.items() if name not in labels}
    )


def restore(manifest: Manifest, project: Path, scratch: Path) -> Restored:
    """Imports the system, and calls nothing. An InputError gives the reason as a clause to follow "since"."""
    if manifest.candidate.kind == "recorded":
        raise InputError("its outputs were recorded")
    if manifest.recipe is None:
        raise InputError("the run was stored without its settings, by an earlier evalkit")
    if (settings := manifest.recipe.systems.get("candidate")) is None:
        raise InputError("its settings hold objects from a notebook, a secret, or very long texts")
    if "http" in settings:
        raise InputError("a service's address answers with whatever is deployed there now")
    if "endpoint" in settings and (served := settings.get("revisions")):
        raise InputError(f"evalkit cannot put its {listing(served)} back on the server")
    wanted, reason = _expected(manifest), ""
    for attempt in _attempts(manifest, manifest.recipe, settings, project, scratch):
        try:
            system = build_candidate(attempt, project, scratch)
        except InputError as error:
            reason = f"it cannot be built again ({error.problems[0]})"
            continue
        now = identity(system.components)
        code_differs = "python" in attempt and now["code"] != wanted.get("code")
        if code_differs and wanted.get("code") == _code_seen_from_project(system, attempt):
            wanted["code"] = now["code"]
        # This machine need not have the run's environment. The variables are checked before any call.
        if not (found := set(differing(wanted, now)) - {"variables"}):
            return Restored(attempt, system, wanted)
        reason = f"built again, it has other {listing(sorted(found))} than in the run"
    raise InputError(reason)


def _code_seen_from_project(system: System, settings: Settings) -> str:
    """The code's hash with paths from the project folder. At a revision, they start at the repository."""
    assert system.source_tree.copy
    in_place = {key: value for key, value in settings.items() if key != "git"} | {"isolate": True}
    return identity(build_candidate(in_place, system.source_tree.folder, system.source_tree.copy).components)[
        "code"
    ]


def _attempts(
    manifest: Manifest, recipe: Recipe, settings: Settings, project: Path, scratch: Path
) -> Iterator[Settings]:
    pinned = manifest.candidate.components["git"].hash if "git" in settings else None
    if settings.keys() & {"python", "command", *HOOKS}:
        commit = git.resolve(project, pinned) if pinned else _commit_that_ran(manifest, recipe, project)
        if not code_is_in(SourceTree(project, *git.export(project, commit, scratch)), as_spec(settings)):
            raise InputError("it starts from a program or module that is not in the repository")
        if path := _absolute_path(as_spec(settings)):
            raise InputError(f"its settings name {path}, which would be today's at any commit")
        if name := _outside_commit(as_spec(settings), project, commit):
            raise InputError(f"its {name} is not in git, and would be today's at any commit")
        yield settings | {"git": commit}
        return
    corpus, revision = settings.get("corpus"), pinned or manifest.git_commit
    if revision and isinstance(corpus, str) and _is_fully_committed(revision, corpus, project):
        yield settings | {"git": revision}
    yield {key: value for key, value in settings.items() if key != "git"}


def _outside_commit(spec: SystemSpec, project: Path, commit: str) -> str | None:
    paths = (name for name in named_files(spec) if (project / name).exists() and not Path(name).is_absolute())
    return next((name for name in paths if not git.holds_any(project, commit, [name])), None)


def _is_fully_committed(commit: str, name: str, project: Path) -> bool:
    """Whether the commit is here and has the file or folder, with nothing untracked in it today."""
    top = git.repository(project)
    inside = git.paths_inside(top, [project / name])
    if not (inside and git.files_at(top, commit) and git.holds_any(project, commit, [name])):
        return False
    untracked = (*git.untracked_paths(top, inside, False), *git.untracked_paths(top, inside, True))
    return all(Path(path).name.startswith(".") for path in untracked)


def _commit_that_ran(manifest: Manifest, recipe: Recipe, project: Path) -> str:
    """HEAD is tried first, since a squash or a CI's test merge drops the commit that the run used."""
    if not manifest.git_commit:
        raise InputError("its code was not in git")
    top = git.repository(project)
    for commit in filter(None, (git.current_commit(project), manifest.git_commit)):
        if files_hash(git.files_at(top, commit), recipe.aside) == recipe.files:
            return commit
    if recipe.uncommitted:
        raise InputError(f"it ran with changes that are not committed ({listing(recipe.uncommitted)})")
    raise InputError(f"commit {manifest.git_commit[:10]}, which it ran from, is not in this repository")


def command_words(spec: SystemSpec) -> list[str]:
    return shlex.split(spec.command) if isinstance(spec.command, str) else list(map(str, spec.command or ()))


def _absolute_path(spec: SystemSpec) -> str | None:
    """A command's own files are left out, since they move to the commit's copy and are hashed."""
    words = [word for word in command_words(spec) if not os.access(word, os.F_OK) or Path(word).is_dir()]
    env = [value for name, value in spec.env.items() if name not in ("PATH", "PYTHONPATH")]
    paths = re.findall(r'["=](~?/[^"]{1,250})"', to_json([words, env, spec.arguments]))
    return next((path for path in paths if path[0] == "~" or os.access(path, os.F_OK)), None)


def code_is_in(home: SourceTree, spec: SystemSpec) -> bool:
    """An installed program or library would be today's, whatever the commit."""
    assert home.copy and home.repository
    folder = home.path(spec.cwd or ".")
    places = (folder, folder / "src", *map(home.path, import_roots(home.project)))
    roots = [root for root in places if root.is_relative_to(home.copy)]
    if spec.command is None:
        return spec.python is None or find_module(spec.python.split(":")[0], roots) is not None
    words = command_words(spec)
    if _INTERPRETER.fullmatch(words[0]):
        words = [word for word in words[1:] if word == "-m" or (word != "run" and word[:1] != "-")] or [""]
    if words[0] == "-m":
        return find_module("".join(words[1:2]), roots) is not None
    start = home.path(words[0]) if Path(words[0]).is_absolute() else (folder / words[0][:250]).resolve()
    return start.is_relative_to(home.copy) and start.is_file()
