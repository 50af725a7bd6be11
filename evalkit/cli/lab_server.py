"""Runs a Jupyter server on loopback, with JupyterLab and Voila, that contacts no other host."""

# Jupyter's libraries lack annotations.
# mypy: allow-untyped-calls

import asyncio
import json
import os
import secrets
import signal
import sys
import warnings
import webbrowser
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import nbformat
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from jupyterlab.labapp import LabApp
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from traitlets.config import Config

# Voila's own template, without its links to a CDN's icon font.
_TEMPLATE = """{%- extends "voila/templates/lab/index.html.j2" -%}
{%- block notebook_css -%}
{% for line in super().splitlines() if "cdn.jsdelivr.net" not in line %}{{ line | safe }}
{% endfor %}
<style>#rendered_cells { max-width: 100rem; margin: auto; }</style>
{%- endblock notebook_css -%}
"""
# These delay the first case, and have no use here. `evalkit page` takes the place of the export.
_UNUSED = [
    "@jupyterlab/apputils-extension:announcements",
    "@jupyterlab/notebook-extension:export",
    "@voila-dashboards/jupyterlab-preview",
    *(
        f"@jupyterlab/{name}-extension"
        for name in ("debugger", "extensionmanager", "hub", "lsp", "pluginmanager")
    ),
]
_PAGE_CONFIG = {
    "disabledExtensions": dict.fromkeys(_UNUSED, True),
    "buildCheck": False,
}


class Serving(NamedTuple):
    present: bool
    port: int | None
    open_browser: bool


class _RunningContents(AsyncLargeFileManager):
    """Runs a notebook once, and holds back its content until then. JupyterLab loads in the meantime."""

    to_run: Collection[str] = ()
    _runs: dict[str, asyncio.Task[None]]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._runs = {}

    async def run(self, name: str) -> None:
        if name in self.to_run:
            if name not in self._runs:
                self._runs[name] = asyncio.create_task(
                    _run_in_session(self.parent, Path(self.root_dir, name))
                )
            await self._runs[name]

    async def get(self, path: str, content: bool = True, *arguments: Any, **options: Any) -> Any:
        if content:
            await self.run(path.strip("/"))
        return await super().get(path, content, *arguments, **options)


def serve(
    scratch: Path, first: str, to_run: Collection[str], serving: Serving, on_save: Callable[[Path], None]
) -> None:
    """Opens the notebook `first`, and returns when the person stops the server."""
    _install(scratch / ".jupyter")
    page = f"/{'voila/render' if serving.present else 'lab/tree'}/{quote(first)}"
    # Jupyter warns of its own deprecated settings, which no user can fix.
    with warnings.catch_warnings(record=True):
        server = LabApp.initialize_server(argv=[], config=_settings(scratch, page, serving))
    # With neither set, Voila uses its own copy of MathJax in place of a CDN's.
    server.web_app.settings.update(mathjax_url=None, mathjax_config=None)
    contents = server.contents_manager
    # Voila runs a notebook itself, for each visit.
    contents.to_run = () if serving.present else to_run
    contents.register_post_save_hook(lambda os_path, **_: on_save(Path(os_path)))

    async def announce() -> None:
        address = f"http://127.0.0.1:{server.port}{page}?token={server.identity_provider.token}"
        print(f"Ready at {address}\nPress Ctrl-C to stop.", flush=True)
        if serving.open_browser:
            # This file redirects to the address, which keeps the token out of the list of processes.
            await asyncio.to_thread(webbrowser.open, Path(server.browser_open_file).as_uri())

    # One Ctrl-C then stops the kernels and the server, with no question asked.
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGTERM))
    server.io_loop.add_callback(announce)
    server.io_loop.add_callback(contents.run, first)
    server.start()


def _settings(scratch: Path, page: str, serving: Serving) -> Config:
    port = serving.port
    settings: dict[str, dict[str, Any]] = {
        "ServerApp": {
            "ip": "127.0.0.1",
            "root_dir": str(scratch),
            "default_url": page,
            "open_browser": False,
            "allow_root": True,
            "log_level": "ERROR",
            "contents_manager_class": _RunningContents,
            "jpserver_extensions": {
                "voila.server_extension": serving.present,
                "jupyter_lsp": False,
                "notebook_shim": False,
            },
            **({} if port is None else {"port": port, "port_retries": 0}),
        },
        "IdentityProvider": {"token": secrets.token_hex(24)},
        "LabApp": {
            "default_url": page,
            "open_browser": False,
            "log_level": "ERROR",
            "news_url": None,
            "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
            "extension_manager": "readonly",
            "workspaces_dir": str(scratch / ".jupyter/workspaces"),
        },
        "MappingKernelManager": {
            "transport_encryption": "auto",
            # A presented page that crashed cannot end its kernel, and nobody can come back to that kernel.
            "cull_idle_timeout": 600 if serving.present else 0,
        },
        # The copies are trusted for as long as this server runs, and no longer.
        "NotebookNotary": {"db_file": ":memory:"},
        "VoilaConfiguration": {
            "template": "evalkit",
            "show_tracebacks": True,
            "prelaunch_hook": _set_xsrf_cookie,
        },
    }
    return Config(settings)


def _set_xsrf_cookie(request: Any, notebook: Any, cwd: str) -> None:
    """Voila never sets this cookie, without which a closed or reloaded page may not end its kernel."""
    request.xsrf_token  # noqa: B018


def _install(folder: Path) -> None:
    """Puts the files that Jupyter only takes from its search paths at the start of those."""
    contents = {
        "voila/templates/evalkit/conf.json": json.dumps({"base_template": "lab"}),
        "voila/templates/evalkit/index.html.j2": _TEMPLATE,
        "labconfig/page_config.json": json.dumps(_PAGE_CONFIG),
    }
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for variable in ("JUPYTER_PATH", "JUPYTER_CONFIG_PATH"):
        os.environ[variable] = os.pathsep.join(filter(None, (str(folder), os.environ.get(variable))))


async def _run_in_session(server: Any, path: Path) -> None:
    """Runs the notebook in the kernel that JupyterLab will attach to it, so that its widgets are live."""
    notebook = nbformat.read(path, as_version=4)
    session = await server.session_manager.create_session(
        path=path.name, name=path.name, type="notebook", kernel_name=notebook.metadata.kernelspec.name
    )
    kernel = server.kernel_manager.get_kernel(session["kernel"]["id"])
    client = NotebookClient(notebook, km=kernel, store_widget_state=False, record_timing=False)
    channels = await client.async_start_new_kernel_client()
    try:
        # Cell by cell, since running the whole would take Ctrl-C away from the server for good.
        for number, cell in enumerate(notebook.cells):
            await client.async_execute_cell(cell, number, client.code_cells_executed + 1)
    except CellExecutionError as error:
        from evalkit.report.terminal import printable

        print(printable(f"{path.name} stopped at an error: {error.ename}: {error.evalue}"), file=sys.stderr)
    finally:
        channels.stop_channels()
        server.contents_manager.notary.sign(notebook)
        nbformat.write(notebook, path)
