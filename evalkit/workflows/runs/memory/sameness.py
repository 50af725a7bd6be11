"""Decides whether a side of an earlier run is the same system as today's.

Nothing is remembered:

- after a change to the system's settings, code or values, to a file that it opened, or to an environment
  variable that its Python code names;
- for a program other than Python, after a change to a file of the project (with `git`, of the repository),
  since evalkit cannot see what it opens;
- for an `http` service without `revisions` or `model`, since its address answers with whatever is deployed;
- for a case with another input, or a call that failed;
- from a run that was edited, is damaged, is committed to git or belongs to another user, since it could make
  the baseline look worse than it is;
- from a run whose `redact` rules hide something that today's do not;
- from the run that `noise` names, whose trials would count twice;
- with `confirm: false` or `rerun_budget: 0`, since a failure could not be checked against a fresh trial;
- with 10 cases or fewer, where the test for drift would cost all that is saved.
"""

import os
import shutil
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from evalkit.files.store import RunFolder
from evalkit.records.manifest import FrozenSystem, Manifest
from evalkit.records.memory import Dependencies
from evalkit.records.outputs import Side
from evalkit.systems.base import System
from evalkit.systems.command import Command
from evalkit.util import git
from evalkit.util.encoding import digest
from evalkit.verdict.evidence.system_changes import ignoring_own_state, known_differences
from evalkit.workflows.baseline.recipe import files_hash
from evalkit.workflows.runs.used_files.states import MOST_FILES, files_in, state_of, variables_named_in_code


def can_be_recognised(system: System) -> bool:
    """A service's address answers with whatever is deployed there, so it needs a label for its version."""
    return not system.spec.http or bool(system.spec.revisions or system.spec.model)


def settings_hash(system: System) -> str:
    """Covers what changes the answers and is in none of the system's components."""
    spec = system.spec
    # A program on the PATH is outside the folders whose files are followed.
    program = None
    if isinstance(system, Command) and not system.is_python and os.sep not in system.words[0]:
        program = shutil.which(system.words[0], path=system.env.get("PATH"))
    return digest(
        [
            spec.kinds,
            os.path.normpath(spec.cwd or "."),
            bool(spec.fresh_folder),
            spec.api_key_env,
            program and state_of(Path(program)),
            variables_named_in_code(system),
        ]
    )


def repository_hash(system: System, manifest: Manifest) -> str | None:
    """The hash of all the repository's files as the system has them, if that is known."""
    top, recipe = system.source_tree.repository, manifest.recipe
    if top is None:
        return recipe.files if recipe else None
    return files_hash(git.files_at(top, system.components["git"].hash), recipe.aside if recipe else ())


class Sameness:
    def __init__(
        self,
        system: System,
        frozen: FrozenSystem,
        manifest: Manifest,
        settings: str,
        is_setting: Callable[[Path], bool],
    ) -> None:
        self._system, self._frozen, self._manifest, self.settings = system, frozen, manifest, settings
        self._tree, self._is_setting = system.source_tree, is_setting
        self._state = cache(self._state_now)

    def holds_for(self, folder: RunFolder, earlier: Manifest, side: Side, used: Dependencies) -> bool:
        if used.settings != self.settings or not self.has_components_of(folder, earlier, side):
            return False
        return self.has_same_files(used) and self._has_no_other_files(used)

    def has_components_of(self, folder: RunFolder, earlier: Manifest, side: Side) -> bool:
        then = earlier.system(side)
        now = ignoring_own_state(then, folder.code_state().get(side, {}), self._frozen)
        return not known_differences(then, now)

    def has_same_files(self, used: Dependencies) -> bool:
        revision = self._frozen.components.get("git")
        is_same_commit = revision is not None and revision.hash == used.commit
        return all(
            (is_same_commit and self._is_from_commit(name)) or self._state(name) == state
            for name, state in used.files.items()
        )

    def _has_no_other_files(self, used: Dependencies) -> bool:
        if used.any_file_in is None:
            return True
        if loan := self._tree.untracked:
            shared = set(files_in(loan.copy)).intersection(loan.copy / name for name in loan.files)
            present = [loan.working_tree / path.relative_to(loan.copy) for path in shared]
            if used.repository is None or used.repository != self._repository:
                return False
        else:
            present = list(files_in(self._tree.project / used.any_file_in))
            if used.commit or len(present) >= MOST_FILES:
                return False
        known = {self._tree.project / name for name in (*used.files, *used.written)}
        return all(path in known or self._is_setting(path) for path in present)

    @cached_property
    def _repository(self) -> str | None:
        return repository_hash(self._system, self._manifest)

    def _is_from_commit(self, name: str) -> bool:
        loan, path = self._tree.untracked, self._tree.project / name
        if loan is None or not path.is_relative_to(loan.working_tree):
            return False
        return path.relative_to(loan.working_tree).as_posix() not in loan.files

    def _state_now(self, name: str) -> str | None:
        return state_of(self._tree.path(name) if self._is_from_commit(name) else self._tree.project / name)
