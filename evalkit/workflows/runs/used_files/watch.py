"""Notes the files that the systems use during their calls, and tells which were edited since."""

import importlib.util
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalkit.files.store import RunFolder
from evalkit.records.approval import APPROVED_FILE
from evalkit.records.memory import Dependencies
from evalkit.records.outputs import Side
from evalkit.records.used_files import Use, UsedFile
from evalkit.systems.base import System
from evalkit.systems.command import Command
from evalkit.systems.function import Function
from evalkit.systems.isolated import IsolatedFunction
from evalkit.systems.usercode.modules import is_installed
from evalkit.systems.usercode.startup import sitecustomize
from evalkit.util.encoding import replace_surrogates
from evalkit.util.project import PACKAGE_FOLDER, locate
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.used_files.states import (
    EMPTY,
    files_in,
    files_named_in_code,
    is_scratch,
    may_be_input,
    state_of,
)

# The machine's own files, the user's caches and logins, and the list of temporary files.
_MACHINE_FILES = re.compile(
    rf"/(proc|sys|dev|etc|run|usr|var/run|private/etc|System|Library)(/|$)"
    rf"|{re.escape(os.path.expanduser('~'))}/\."  # noqa: PTH111
    rf"|(/private)?{re.escape(tempfile.gettempdir())}$"
)


class FileWatch:
    def __init__(self, inputs: Inputs, folder: RunFolder) -> None:
        self._inputs, self._folder, self._project = inputs, folder, inputs.project
        # Those whose calls are being watched.
        self._systems: dict[Side, System] = {}
        self._calls = 0
        self._known: dict[tuple[Side, str], UsedFile] = {}
        self._searched: dict[Side, str] = {}
        self._written: set[str] = set()
        self._unsaved: list[UsedFile] = []
        # What a side from git opened in the working tree itself, and not in its copy.
        self.strayed: dict[Side, set[Path]] = {}
        # What a side from git used of its commit. Only later runs need this, as their commit may be another.
        self._from_commit: dict[Side, Dependencies] = defaultdict(Dependencies)
        for entry in folder.used_files:
            self._apply(entry)
        given = (inputs.parameter_file, inputs.parameters.cases, inputs.project / APPROVED_FILE)
        self._settings = {locate(path) for path in given if isinstance(path, str | Path)}

    def edited(self, side: Side) -> list[str]:
        """The files that the side's stored outputs depend on, and that have changed since."""
        written_folders = {os.path.dirname(name) or "." for name in self._written}  # noqa: PTH120
        entries = [entry for (owner, _), entry in self._known.items() if owner == side]
        found = [
            e.path for e in entries if e.path not in self._written | written_folders and self._has_changed(e)
        ]
        # A new file counts only in a folder of inputs: not at the project's top, or where the system writes.
        for path in self._new_files(side):
            if self._name(path.parent) not in written_folders and path.parent != self._project:
                found.append(self._name(path))
        return sorted(found)

    def read_by(self, side: Side) -> set[str]:
        """The files that the side read or may have read, from the project folder."""
        names = {name for owner, name in self._known if owner == side}
        # The search for a program's files leaves out hidden folders, such as .cache.
        for system in self._inputs.systems.values():
            if side in self._searched and (loan := system.source_tree.untracked):
                names.update(self._name(loan.working_tree / name) for name in loan.files)
        return names

    def dependencies(self, side: Side) -> Dependencies:
        """The files that the side's answers depend on, as they were when it used them."""
        committed = self._from_commit[side]
        files = committed.files | {name: e.state for (owner, name), e in self._known.items() if owner == side}
        written = self._written | {os.path.dirname(name) or "." for name in self._written}  # noqa: PTH120
        return Dependencies(
            files={name: state for name, state in files.items() if name not in written},
            written=sorted(self._written),
            any_file_in=self._searched.get(side, committed.any_file_in),
        )

    def forget(self, side: Side) -> None:
        if side in self._searched or any(owner == side for owner, _ in self._known):
            self._note(UsedFile(side, "forget"))
            self._save()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            for side, system in self._inputs.live_systems.items():
                runner = system.hook_host or system
                if isinstance(runner, Command | IsolatedFunction) or isinstance(system, Command):
                    log = stack.enter_context(system.opened.in_child_processes())
                    for process in (system, runner):
                        if isinstance(process, Command | IsolatedFunction):
                            process.env[sitecustomize.LOG] = log
                if isinstance(system, Function) or system.hooks:
                    stack.enter_context(system.opened.in_this_process())
                if not system.remote or system.hooks or system.hook_host:
                    self._begin(side, system)
            self._save()
            try:
                yield
            finally:
                self._collect()
                self._find_written_files()
                self._save()
                self._systems.clear()

    def after_call(self) -> None:
        """Call it before the output is stored, so that a killed run has the files of all its outputs."""
        if self._systems:
            self._collect()
            self._calls += 1
            # At the 1st, 2nd, 4th call and so on, since it looks at every file.
            if self._calls.bit_count() == 1:
                self._find_written_files()
            self._save()

    def _begin(self, side: Side, system: System) -> None:
        self._systems[side] = system
        self._note_possible_inputs(
            side, files_named_in_code(system, system.source_tree.path(system.spec.cwd or "."))
        )
        is_unseen = isinstance(system, Command) and not system.is_python
        if is_unseen or (self._inputs.parameters.cluster and not system.remote):
            self._search(side)

    def _collect(self) -> None:
        for side, system in self._systems.items():
            for use, given in system.opened.take_new():
                if use == sitecustomize.STARTED_PROGRAM:
                    self._search(side)
                    continue
                if use == sitecustomize.WRITTEN:
                    if path := self._original(system, Path(given)):
                        self._note_written(side, self._name(path))
                    continue
                source = _source_of(Path(given))
                if system.source_tree.copy:
                    self.strayed.setdefault(side, set()).add(source)
                if path := self._original(system, source):
                    self._note_input(side, "read" if use == sitecustomize.READ else "maybe", path)
                else:
                    self._note_if_committed(side, source)

    def _search(self, side: Side) -> None:
        """For a program whose use of files cannot be seen."""
        if side in self._searched:
            return
        home = self._systems[side].source_tree
        if home.untracked:
            self._from_commit[side].any_file_in = "."
            shared = (home.untracked.copy / name for name in home.untracked.files)
            self._note_possible_inputs(side, filter(may_be_input, shared))
        else:
            folder = home.path(self._systems[side].spec.cwd or ".")
            folder = self._project if folder.is_relative_to(self._project) else folder
            self._note(UsedFile(side, "all", self._name(folder)))
            self._note_possible_inputs(side, files_in(folder))

    def _note_possible_inputs(self, side: Side, paths: Iterable[Path]) -> None:
        for given in paths:
            path = self._original(self._systems[side], Path(os.path.normpath(given)))
            if path is None and not given.is_dir():
                self._note_if_committed(side, Path(os.path.normpath(given)))
            elif path and not self.is_setting(path) and not path.is_dir():
                self._note_input(side, "maybe", path)

    def _note_if_committed(self, side: Side, path: Path) -> None:
        loan = self._systems[side].source_tree.untracked
        if loan and path.is_relative_to(loan.copy) and "__pycache__" not in path.parts:
            name, files = (
                self._name(loan.working_tree / path.relative_to(loan.copy)),
                self._from_commit[side].files,
            )
            if name not in files:
                files[name] = state_of(path)

    def _find_written_files(self) -> None:
        """A file that changes during the calls is taken for a log or cache, unless it was seen being read."""
        for entry in list(self._known.values()):
            if entry.use == "maybe" and state_of(self._project / entry.path) != entry.state:
                self._note_written(entry.side, entry.path)
        for side in self._systems:
            for path in self._new_files(side):
                self._note_written(side, self._name(path))

    def _new_files(self, side: Side) -> Iterator[Path]:
        if side not in self._searched:
            return
        for path in files_in(self._project / self._searched[side]):
            name = self._name(path)
            if (side, name) not in self._known and name not in self._written and not self.is_setting(path):
                yield path

    def _has_changed(self, entry: UsedFile) -> bool:
        path = self._project / entry.path
        now = state_of(path)
        if entry.use == "maybe":
            # Flag and lock files come and go without affecting the answers.
            is_flag_file = {now, entry.state} <= {None, EMPTY} or (
                now is None and path.parent == self._project
            )
            return now != entry.state and not is_flag_file
        return now != entry.state

    def is_setting(self, path: Path) -> bool:
        """evalkit's own files, whose changes it follows in other ways."""
        in_parameters = path.parent == self._project / "parameters" and path.suffix in (".yaml", ".yml")
        return in_parameters or path in self._settings

    def _original(self, system: System, path: Path) -> Path | None:
        """The file that a person would edit. None for one that is no input, or that comes from a commit."""
        if (loan := system.source_tree.untracked) and path.is_relative_to(loan.copy):
            name = path.relative_to(loan.copy).as_posix()
            return loan.working_tree / name if name in loan.files else None
        if is_installed(path) or any(map(path.is_relative_to, (PACKAGE_FOLDER, self._folder.path))):
            return None
        if "__pycache__" in path.parts or ".pyc" in path.suffixes or is_scratch(path, self._project):
            return None
        is_machine_file = not path.is_relative_to(self._project) and _MACHINE_FILES.match(str(path))
        return None if is_machine_file else path

    def _name(self, path: Path) -> str:
        return replace_surrogates(
            str(path.relative_to(self._project) if path.is_relative_to(self._project) else path)
        )

    def _note_input(self, side: Side, use: Use, path: Path) -> None:
        name = self._name(path)
        earlier = self._known.get((side, name))
        if name not in self._written and (earlier is None or (earlier.use, use) == ("maybe", "read")):
            self._note(UsedFile(side, use, name, earlier.state if earlier else state_of(path)))

    def _note_written(self, side: Side, name: str) -> None:
        if name not in self._written:
            self._note(UsedFile(side, "own", name))

    def _note(self, entry: UsedFile) -> None:
        self._apply(entry)
        self._unsaved.append(entry)

    def _apply(self, entry: UsedFile) -> None:
        if entry.use == "forget":
            self._known = {key: known for key, known in self._known.items() if key[0] != entry.side}
            self._searched.pop(entry.side, None)
        elif entry.use == "own":
            self._written.add(entry.path)
        elif entry.use == "all":
            self._searched[entry.side] = entry.path
        else:
            self._known[entry.side, entry.path] = entry

    def _save(self) -> None:
        for entry in self._unsaved:
            self._folder.used_files.append(entry)
        self._unsaved.clear()


def _source_of(path: Path) -> Path:
    """An import opens only the compiled form of a module, if that is up to date."""
    if path.suffix == ".pyc":
        with suppress(ValueError):
            return Path(importlib.util.source_from_cache(str(path)))
    return path
