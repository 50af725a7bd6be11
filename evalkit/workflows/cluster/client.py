"""This process's side: sends jobs to the workers, and gives each result back once."""

import asyncio
import logging
import os
import pickle
import subprocess
import sys
import uuid
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, Scheduler
from msgspec.structs import replace

from evalkit.grading.evaluator import ToGrade
from evalkit.records.cases import Case
from evalkit.records.outputs import Output
from evalkit.records.parameters import JudgeSpec, Parameters
from evalkit.records.trials import Grade
from evalkit.systems.base import CallError, RemoteExecutor, System
from evalkit.util.errors import InputError
from evalkit.util.event_loop import run_sync
from evalkit.util.frameworks import is_runnable
from evalkit.util.secrets import scrub
from evalkit.version import __version__
from evalkit.workflows.cluster import worker
from evalkit.workflows.cluster.batches import Batches
from evalkit.workflows.cluster.project_bundle import ProjectBundle, archive, pickled

# Generous round figures: they only keep a run from waiting for ever.
SECONDS_TO_CONNECT = 10
SECONDS_WITHOUT_WORKERS = 60
_SECONDS_TO_CLEAN_UP = 5


class Cluster:
    def __init__(self, parameters: Parameters, project: Path, systems: Mapping[str, System]) -> None:
        """`systems` are by role. Those that are reached over the network are still called from here."""
        self._address, self._project = parameters.cluster or "", project
        self._systems = {role: system for role, system in systems.items() if not system.remote}
        graders = {role: JudgeSpec(local=spec.local) for role, spec in parameters.graders.items()}
        self._grading = replace(Parameters(checks=parameters.checks, metrics=parameters.metrics), **graders)
        self._stack, self._retry_lock = AsyncExitStack(), asyncio.Lock()
        self.threads, self._concurrency = 0, parameters.concurrency

    @contextmanager
    def connected(self) -> Iterator["Cluster"]:
        # Its warnings would bury the verdict, and a failure reaches the user as an error.
        for name in ("distributed", "distributed.client", "distributed.scheduler"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            run_sync(self._open())
            yield self
        finally:
            run_sync(self._stack.aclose())

    async def grade(self, batch: list[ToGrade]) -> list[Grade]:
        expectations = (expected for case, *_ in batch for expected in case.all_expectations)
        checks = [*self._grading.checks, *(check for expected in expectations for check in expected.checks)]
        functions = [*(check.value for check in checks), *(metric.python for metric in self._grading.metrics)]
        try:
            grades: list[Grade] = await self._run("grade", pickled((self._grading, batch), functions))
            return grades
        except CallError as error:
            raise InputError(f"cluster: grading stopped: {error.message}. Run it again to resume") from None

    async def _open(self) -> None:
        address = await self._start_local() if self._address == "local" else self._address
        try:
            client = Client(address, asynchronous=True, timeout=SECONDS_TO_CONNECT, set_as_default=False)
            self._client = await self._stack.enter_async_context(client)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"cluster: cannot reach a Dask scheduler at {scrub(address)} ({scrub(str(error))}). "
                "Check the address and that `dask scheduler` runs there, or write `cluster: local`"
            ) from None
        self._lost = asyncio.create_task(self._wait_until_lost())
        self._stack.callback(self._lost.cancel)
        try:
            await self._unless_lost(
                self._client.wait_for_workers(self._local_workers if address != self._address else 1)
            )
            await self._send_project()
        except CallError as error:
            raise InputError(f"cluster: {error.message}") from None

    async def _send_project(self) -> None:
        homes = {role: system.source_tree.folder for role, system in self._systems.items() if system.spec.git}
        folders = {worker.PROJECT: self._project, **homes}
        loans = [
            system.source_tree.untracked for system in self._systems.values() if system.source_tree.untracked
        ]
        # A revision's copy is no repository, so git cannot say there what it ignores.
        ignored = {loan.copy / name for loan in loans for name in loan.files - loan.uncommitted}
        trees = {
            name: path if self._address == "local" else archive(path, ignored)
            for name, path in folders.items()
        }
        # As a task, the scheduler keeps it for workers that join later, and forgets it if this process dies.
        bundle = pickle.dumps(ProjectBundle(uuid.uuid4().hex, __version__, trees))
        self._bundle = self._client.submit(pickle.loads, bundle, pure=False)
        self._stack.push_async_callback(self._clean_up)
        threads: dict[str, int] = await self._client.nthreads()
        self.threads = sum(threads.values())
        slots = asyncio.Semaphore(self.threads)
        self._batches = Batches(self._attempt_all, self.threads, self._concurrency)
        self._stack.callback(self._batches.cancel)
        for role, system in self._systems.items():
            config = _system_config(role, system)
            arguments = pickled((config,), _functions(config))
            await asyncio.gather(*(self._run("prepare", arguments, address) for address in threads))
            system.remote_executor = RemoteExecutor(
                partial(self._attempt, config), slots, self._batches.calls_to_queue
            )

    async def _attempt(self, config: worker.SystemConfig, case: Case) -> Output:
        # A system must not see the case's expectations.
        call = config, Case(case.id, case.input)
        try:
            result = await self._batches.call(call)
        except CallError as error:
            if error.type != "worker_died":
                raise
            # Dask blames every job that a dying worker held. One at a time, only the culprit fails again.
            async with self._retry_lock:
                (result,), _ = await self._attempt_all([call])
        if isinstance(result, Output):
            return result
        raise CallError(*result)

    async def _attempt_all(self, calls: list[worker.Call]) -> tuple[list[worker.Answer], float]:
        configs = {config.id: config for config, _ in calls}.values()
        functions = [function for config in configs for function in _functions(config)]
        found: tuple[list[worker.Answer], float] = await self._run(
            "attempt_all", pickled((calls,), functions)
        )
        return found

    async def _run(self, job: str, arguments: bytes, address: str | None = None) -> Any:
        # Dask gives a dead worker's job to another, and its result arrives once.
        where = {"workers": [address], "allow_other_workers": True} if address else {}
        try:
            future = self._client.submit(worker.run_job, self._bundle, job, arguments, pure=False, **where)
            result = pickle.loads(await self._unless_lost(future))
        except KilledWorker:
            raise CallError("worker_died", "each worker that took it died") from None
        except CallError:
            raise
        except Exception as error:
            cause = scrub(f"{type(error).__name__}: {error}")
            raise CallError(
                "cluster", f"a job failed ({cause}); do the workers have evalkit?", fatal=True
            ) from None
        if isinstance(result, InputError):
            raise CallError("cluster", f"on a worker, {result}", fatal=True)
        if isinstance(result, CallError):
            raise result
        return result

    async def _unless_lost(self, work: Awaitable[Any]) -> Any:
        waiting = asyncio.ensure_future(work)
        try:
            await asyncio.wait([waiting, self._lost], return_when=asyncio.FIRST_COMPLETED)
            if waiting.done() and not waiting.cancelled() and self._client.status == "running":
                return waiting.result()
        finally:
            waiting.cancel()
        cause = self._lost.result() if self._lost.done() else "the scheduler was lost"
        raise CallError("cluster", cause, fatal=True)

    async def _wait_until_lost(self) -> str:
        """Returns the reason once no job can finish. Dask itself would wait for ever."""
        idle = 0
        while idle < SECONDS_WITHOUT_WORKERS:
            await asyncio.sleep(1)
            try:
                threads = await asyncio.wait_for(self._client.nthreads(), SECONDS_WITHOUT_WORKERS)
            except Exception:
                return "the scheduler was lost"
            idle = 0 if threads else idle + 1
        return (
            f"the scheduler has had no worker for {SECONDS_WITHOUT_WORKERS} s; start one with `dask worker`"
        )

    async def _clean_up(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.run(worker.clean_up), _SECONDS_TO_CLEAN_UP)

    @property
    def _local_workers(self) -> int:
        return os.cpu_count() or 1

    async def _start_local(self) -> str:
        """Not LocalCluster, whose workers would run the user's script again as they start."""
        scheduler = Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0")
        address: str = (await self._stack.enter_async_context(scheduler)).address
        options = f"--nworkers {self._local_workers} --nthreads 1 --memory-limit 0 --host 127.0.0.1"
        options += " --no-dashboard --dashboard-address 127.0.0.1:0 --death-timeout 10"
        workers = subprocess.Popen(
            [sys.executable, "-P", "-m", "distributed.cli.dask_worker", address, *options.split()],
            # A worker is a daemon by default, which could not start an isolated function's processes.
            env=os.environ | {"DASK_DISTRIBUTED__WORKER__DAEMON": "False"},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        )  # fmt: skip
        self._stack.push_async_callback(asyncio.to_thread, workers.wait)
        self._stack.callback(workers.terminate)
        return address


def _system_config(role: str, system: System) -> worker.SystemConfig:
    spec = system.spec
    # A git revision is sent as files, and its function still needs a process of its own.
    portable = replace(spec, git=None, revisions={}, isolate=spec.isolate or bool(spec.git and spec.python))
    is_named = not any(map(is_runnable, (spec.python, spec.setup, spec.teardown))) and not spec.git
    expected = {
        name: component.hash
        for name, component in system.components.items()
        if is_named or name == "variables"
    }
    return worker.SystemConfig(
        uuid.uuid4().hex, role, role if spec.git else worker.PROJECT, portable, expected
    )


def _functions(config: worker.SystemConfig) -> list[Any]:
    return [config.spec.python, config.spec.setup, config.spec.teardown]
