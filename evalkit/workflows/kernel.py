"""Starts the kernel that executes a notebook for a page. It can load while this process does other work."""

# Jupyter's libraries lack annotations.
# mypy: allow-untyped-calls

import gc
import math
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_core.paths import jupyter_path

from evalkit.records.redaction import PUBLISHING
from evalkit.util.errors import InputError
from evalkit.util.project import project_folder, scratch_folder

USUAL_KERNEL = "python3"
_RELEASE_IMPORTS = ("evalkit.notebook.release", "evalkit.plots", "pyarrow.parquet")
_ENVIRONMENT = {
    # Otherwise the user's own settings could send a figure to a window, or nowhere, instead of the page.
    "PLOTLY_RENDERER": "plotly_mimetype",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}


class Kernel(KernelManager):
    """Sees only redacted runs, and lists those that have redaction rules in the file `opened`."""

    working_folder: Path
    opened: Path
    _client: Any = None

    def client(self, **options: Any) -> Any:
        self._client = super().client(**options)
        return self._client

    def end(self) -> None:
        """Kill the kernel without waiting for it."""
        if self._client:
            self._client.stop_channels()
            self._client = None
        if self.has_kernel:
            self.signal_kernel(signal.SIGKILL)


@contextmanager
def started_kernel(name: str, working_folder: Path, imports: Sequence[str] = ()) -> Iterator[Kernel]:
    """A kernel that is starting up, after which it imports these modules."""
    kernel = Kernel(kernel_name=name, kernel_spec_manager=_Specs(), client_factory=_Client)
    with scratch_folder() as scratch:
        kernel.working_folder, kernel.opened = working_folder, scratch / "opened"
        kernel.opened.touch()
        environment = _ENVIRONMENT | {PUBLISHING: str(kernel.opened)}
        first_lines = [
            f"__import__('os').environ.update({environment!r})",
            f"__import__('gc').set_threshold(*{gc.get_threshold()})",
            *(f"__import__({module!r})" for module in imports),
        ]
        arguments = ["--IPKernelApp.log_level=ERROR", "--HistoryManager.enabled=False"]
        arguments += (f"--IPKernelApp.exec_lines={line}" for line in first_lines)
        try:
            kernel.start_kernel(cwd=str(working_folder), extra_arguments=arguments)
            yield kernel
        finally:
            kernel.end()
            kernel.shutdown_kernel(now=True)


@contextmanager
def kernel_for_release() -> Iterator[Kernel | None]:
    """Start the release notebook's kernel before the gate, so that its page need not wait for one."""
    with ExitStack() as stack:
        kernel = None
        # A fault of the kernel is reported when it is needed, after the verdict has been written.
        with suppress(Exception):
            kernel = stack.enter_context(started_kernel(USUAL_KERNEL, project_folder(), _RELEASE_IMPORTS))
        yield kernel


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Jupyter's own ends by waiting 0.2 s for further messages, which nbclient ignores anyway."""
        deadline = time.monotonic() + (timeout or math.inf)
        while await self.is_alive() and time.monotonic() < deadline:
            self.kernel_info()
            with suppress(Empty):
                await self.get_iopub_msg(timeout=0.5)
                return
        raise InputError("the notebook's kernel did not start; check it with `jupyter kernelspec list`")


class _Specs(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        """Jupyter's own imports IPython and a debugger, even where it then only reads the kernel's file."""
        installed = KernelSpecManager(kernel_dirs=jupyter_path("kernels"), ensure_native_kernel=False)
        folder = installed.find_kernel_specs().get(kernel_name)
        return KernelSpec.from_resource_dir(folder) if folder else super().get_kernel_spec(kernel_name)
