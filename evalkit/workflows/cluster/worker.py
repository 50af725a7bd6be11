"""The worker's side: unpacks the project, builds systems as the run did, and does one job."""

import asyncio
import io
import os
import pickle
import sys
import tarfile
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from evalkit.files.readers.parameter_files import SourceLocations
from evalkit.grading.evaluator import Evaluator, ToGrade
from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.grading.judge.systems import build_model
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.parameters import JudgeSpec, Parameters, SystemSpec
from evalkit.records.trials import Grade
from evalkit.systems.base import CallError, System
from evalkit.systems.build import build_system
from evalkit.systems.calls.attempt import attempt
from evalkit.systems.usercode.modules import import_roots
from evalkit.util.errors import InputError, Problems
from evalkit.util.event_loop import run_to_end
from evalkit.version import __version__
from evalkit.workflows.cluster.project_bundle import ProjectBundle

PROJECT = "project"


@dataclass(frozen=True)
class SystemConfig:
    id: str
    role: str
    tree: str
    spec: SystemSpec
    # The hashes that its components must have here too.
    expected: dict[str, str]


class WorkerState:
    """One run's project in this process."""

    def __init__(self, parcel: ProjectBundle) -> None:
        if parcel.evalkit_version != __version__:
            raise InputError(f"it has evalkit {__version__}, and this run {parcel.evalkit_version}")
        self.id, self._stack = parcel.id, ExitStack()
        self._scratch = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="evalkit-"))
        ).resolve()
        self._trees = {name: self._unpacked(name, tree) for name, tree in parcel.trees.items()}
        self._systems: dict[str, tuple[System, Any]] = {}
        self._building, self._path = threading.Lock(), list(sys.path)
        self._stack.enter_context(chdir(self._trees[PROJECT]))
        sys.path[:0] = map(str, import_roots(self._trees[PROJECT]))

    def _unpacked(self, name: str, tree: bytes | Path) -> Path:
        if isinstance(tree, Path):
            return tree
        (folder := self._scratch / name).mkdir()
        with tarfile.open(fileobj=io.BytesIO(tree)) as tar:
            tar.extractall(folder, filter="data")
        return folder

    def close(self) -> None:
        for system, _ in self._systems.values():
            run_to_end(system.close())
        sys.path[:] = self._path
        for name, module in list(sys.modules.items()):
            places = [vars(module).get("__file__"), *(vars(module).get("__path__") or ())] if module else []
            if any(str(place).startswith(f"{self._scratch}{os.sep}") for place in places):
                del sys.modules[name]
        self._stack.close()

    def prepare(self, plan: SystemConfig) -> None:
        with self._building:
            if plan.id in self._systems:
                return
            where = self._trees[plan.tree], self._scratch, SourceLocations()
            if isinstance(plan.spec, JudgeSpec):
                system = build_model(plan.role, plan.spec, *where)
            else:
                system = build_system(plan.role, plan.spec, *where)
            built = {name: part.hash for name, part in system.components.items()}
            if other := [name for name in plan.expected.keys() & built if built[name] != plan.expected[name]]:
                raise InputError(
                    f"the {plan.role} differs there in its {' and '.join(sorted(other))}; give it the same "
                    "environment variables, and keep the code in the project folder"
                )
            run_to_end(system.open())
            is_local_model = isinstance(plan.spec, JudgeSpec) and plan.spec.local
            self._systems[plan.id] = system, asyncio.Lock() if is_local_model else nullcontext()

    def attempt(self, plan: SystemConfig, case: Case) -> Output:
        self.prepare(plan)
        system, turn = self._systems[plan.id]

        async def in_turn() -> Output:
            async with turn:
                return await attempt(system, case)

        return run_to_end(in_turn())

    def grade(self, parameters: Parameters, batch: list[ToGrade]) -> list[Grade]:
        cases, problems, project = {case.id: case for case, *_ in batch}, Problems(), self._trees[PROJECT]
        with self._building:
            no_models = JudgeModels(Parameters(), project, self._scratch, SourceLocations(), problems)
            places = {case_id: case_id for case_id in cases}
            evaluator = Evaluator(
                parameters, SourceLocations(), list(cases.values()), places, project, no_models, problems
            )
        problems.raise_if_any()
        return [evaluator.grade(*one) for one in batch]


class _Host:
    """A process has one working folder and one set of modules, so runs that share a worker take turns."""

    def __init__(self) -> None:
        self._workshop: WorkerState | None = None
        self._changed, self._busy = threading.Condition(), 0

    @contextmanager
    def workshop(self, parcel: ProjectBundle) -> Iterator[WorkerState]:
        with self._changed:
            self._changed.wait_for(
                lambda: not self._busy or (self._workshop and self._workshop.id == parcel.id)
            )
            self.leave(but=parcel.id)
            self._workshop = workshop = self._workshop or WorkerState(parcel)
            self._busy += 1
        try:
            yield workshop
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def leave(self, but: str = "") -> None:
        """Removes a run's files and stops its processes, unless they are in use."""
        with self._changed:
            if self._workshop and not self._busy and self._workshop.id != but:
                workshop, self._workshop = self._workshop, None
                workshop.close()


_HOST = _Host()


def work(parcel: ProjectBundle, job: str, arguments: bytes) -> bytes:
    """Gives the pickled result or error. Arguments are unpickled only once the project can be imported."""
    try:
        with _HOST.workshop(parcel) as workshop:
            return pickle.dumps(getattr(workshop, job)(*pickle.loads(arguments)))
    except CallError as error:
        # Made anew, since an exception is pickled by its positional arguments.
        return pickle.dumps(CallError(*astuple(error)))
    except (InputError, ImportError) as error:
        return pickle.dumps(InputError(str(error)))


def leave() -> None:
    _HOST.leave()
