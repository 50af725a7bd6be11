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
from pathlib import Path
from typing import Any

import nbformat
from jupyterlab.labapp import LabApp
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from traitlets.config import Config

from evalkit.report.terminal import printable

# Voila's own template, without its links to a CDN's icon font.
_TEMPLATE = """{%- extends "voila/templates/lab/index.html.j2" -%}
{%- block notebook_css -%}
{% for line in super().splitlines() if "cdn.jsdelivr.net" not in line %}{{ line | safe }}
{% endfor %}
<style>#rendered_cells { max-width: 100rem; margin: auto; }</style>
{%- endblock notebook_css -%}
"""
_PAGE_CONFIG = {
    "disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True},
    "buildCheck": False,
}


def serve(scratch: Path, notebooks: list[str], present: bool, port: int | None, open_browser: bool) -> None:
    """Opens the first of the notebooks, and returns when the person stops the server."""
    _install(scratch / ".jupyter")
    page = f"/{'voila/render' if present else 'lab/tree'}/{notebooks[0]}"
    # Jupyter warns of its own deprecated settings, which no user can fix.
    with warnings.catch_warnings(record=True):
        server = LabApp.initialize_server(argv=[], config=_settings(scratch, page, port))
    # With neither set, Voila uses its own copy of MathJax in place of a CDN's.
    server.web_app.settings.update(mathjax_url=None, mathjax_config=None)

    async def get_ready() -> None:
        try:
            # Voila runs a notebook itself, for each visit.
            if not present:
                await asyncio.gather(*(_run_in_session(server, scratch / name) for name in notebooks))
        finally:
            address = f"http://127.0.0.1:{server.port}{page}?token={server.identity_provider.token}"
            print(f"Ready at {address}\nPress Ctrl-C to stop.", flush=True)
            if open_browser:
                # This file redirects to the address, which keeps the token out of the list of processes.
                await asyncio.to_thread(webbrowser.open, Path(server.browser_open_file).as_uri())

    # One Ctrl-C then stops the kernels and the server, with no question asked.
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGTERM))
    server.io_loop.add_callback(get_ready)
    server.start()


def _settings(scratch: Path, page: str, port: int | None) -> Config:
    settings: dict[str, dict[str, Any]] = {
        "ServerApp": {
            "ip": "127.0.0.1",
            "root_dir": str(scratch),
            "default_url": page,
            "open_browser": False,
            "allow_root": True,
            "log_level": "ERROR",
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
        "MappingKernelManager": {"transport_encryption": "auto"},
        # The copies are trusted for as long as this server runs, and no longer.
        "NotebookNotary": {"db_file": ":memory:"},
        "VoilaConfiguration": {"template": "evalkit", "show_tracebacks": True},
    }
    return Config(settings)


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
        print(printable(f"{path.name} stopped at an error: {error.ename}: {error.evalue}"), file=sys.stderr)
    finally:
        channels.stop_channels()
        server.contents_manager.notary.sign(notebook)
        nbformat.write(notebook, path)
