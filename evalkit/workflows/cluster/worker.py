"""The worker's side: unpacks the project, builds systems as the run did, and does one job."""

import asyncio
import io
import os
import pickle
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from evalkit.files.readers.yaml_files import SourceLocations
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
from evalkit.util.event_loop import run_sync
from evalkit.version import __version__
from evalkit.workflows.cluster.batches import SECONDS_A_BATCH
from evalkit.workflows.cluster.project_bundle import ProjectBundle

PROJECT = "project"


@dataclass(frozen=True)
class SystemConfig:
    id: str
    role: str
    tree: str
    spec: SystemSpec
    # The hashes that its components have on the client. They must be the same on the worker.
    expected: dict[str, str]


Call = tuple[SystemConfig, Case]
# An output, or the fields of a CallError.
Answer = Output | tuple[Any, ...]


class WorkerState:
    """One run's project in this process."""

    def __init__(self, bundle: ProjectBundle) -> None:
        if bundle.evalkit_version != __version__:
            raise InputError(f"it has evalkit {__version__}, and this run {bundle.evalkit_version}")
        self.id, self._stack = bundle.id, ExitStack()
        self._scratch = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="evalkit-"))
        ).resolve()
        self._trees = {name: self._unpacked(name, tree) for name, tree in bundle.trees.items()}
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
            run_sync(system.close())
        sys.path[:] = self._path
        for name, module in list(sys.modules.items()):
            places = [vars(module).get("__file__"), *(vars(module).get("__path__") or ())] if module else []
            if any(str(place).startswith(f"{self._scratch}{os.sep}") for place in places):
                del sys.modules[name]
        self._stack.close()

    def prepare(self, config: SystemConfig) -> None:
        with self._building:
            if config.id in self._systems:
                return
            where = self._trees[config.tree], self._scratch, SourceLocations()
            if isinstance(config.spec, JudgeSpec):
                system = build_model(config.role, config.spec, *where)
            else:
                system = build_system(config.role, config.spec, *where)
            built = {name: component.hash for name, component in system.components.items()}
            if differing := [
                name for name in config.expected.keys() & built if built[name] != config.expected[name]
            ]:
                raise InputError(
                    f"the {config.role} differs there in its {' and '.join(sorted(differing))}; give it "
                    "the same environment variables, and keep the code in the project folder"
                )
            run_sync(system.open())
            is_local_model = isinstance(config.spec, JudgeSpec) and config.spec.local
            self._systems[config.id] = system, asyncio.Lock() if is_local_model else nullcontext()

    def attempt_all(self, calls: list[Call]) -> tuple[list[Answer], float]:
        """Makes the calls one after another, until it is out of time. Also returns the seconds that took."""
        for config, _ in calls:
            self.prepare(config)

        async def answer(config: SystemConfig, case: Case) -> Answer:
            system, lock = self._systems[config.id]
            try:
                async with lock:
                    return await attempt(system, case)
            except CallError as error:
                return astuple(error)

        async def answer_all() -> list[Answer]:
            answers = []
            for call in calls:
                answers.append(await answer(*call))
                # The rest go back, so that calls that have turned slow do not wait for one worker.
                if time.perf_counter() - start > 2 * SECONDS_A_BATCH:
                    break
            return answers

        start = time.perf_counter()
        return run_sync(answer_all()), time.perf_counter() - start

    def grade(self, parameters: Parameters, batch: list[ToGrade]) -> list[Grade]:
        cases, problems, project = {case.id: case for case, *_ in batch}, Problems(), self._trees[PROJECT]
        with self._building:
            no_models = JudgeModels(Parameters(), project, self._scratch, SourceLocations(), problems)
            places = {case_id: case_id for case_id in cases}
            evaluator = Evaluator(
                parameters, SourceLocations(), list(cases.values()), places, project, no_models, problems
            )
        problems.raise_if_any()
        return [evaluator.grade(*to_grade) for to_grade in batch]


class _CurrentRun:
    """A process has one working folder and one set of modules, so runs that share a worker take turns."""

    def __init__(self) -> None:
        self._state: WorkerState | None = None
        self._changed, self._busy = threading.Condition(), 0

    @contextmanager
    def state_for(self, bundle: ProjectBundle) -> Iterator[WorkerState]:
        with self._changed:
            self._changed.wait_for(lambda: not self._busy or (self._state and self._state.id == bundle.id))
            self.clean_up(keep=bundle.id)
            if self._state is None:
                self._state = WorkerState(bundle)
            state = self._state
            self._busy += 1
        try:
            yield state
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def clean_up(self, keep: str = "") -> None:
        """Removes a run's files and stops its processes, unless they are in use."""
        with self._changed:
            if self._state and not self._busy and self._state.id != keep:
                state, self._state = self._state, None
                state.close()


_CURRENT_RUN = _CurrentRun()


def run_job(bundle: ProjectBundle, job: str, arguments: bytes) -> bytes:
    """Returns the pickled result or error. Arguments are unpickled only once the project can be imported."""
    try:
        with _CURRENT_RUN.state_for(bundle) as state:
            return pickle.dumps(getattr(state, job)(*pickle.loads(arguments)))
    except CallError as error:
        # Rebuilt, since an exception is pickled by its positional arguments.
        return pickle.dumps(CallError(*astuple(error)))
    except (InputError, ImportError) as error:
        return pickle.dumps(InputError(str(error)))


def clean_up() -> None:
    _CURRENT_RUN.clean_up()
