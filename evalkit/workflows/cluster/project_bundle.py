"""What a worker needs of the project, since it may share no disk with this process.

No shared disk is needed. Each worker gets a copy of the project folder, and of any `git` revision that a side
names, and deletes it when the run ends. Functions defined in a notebook travel whole.

Hidden files such as `.env`, what git ignores, run folders, virtual environments and `node_modules` are left
out. The rest may hold at most 200 MiB.

Workers need the same version of evalkit, your system's libraries, large data and models, and the environment
variables that your settings name. No variable is sent. A worker on which the system's code or named variables
differ is refused.
"""

import io
import os
import sys
import tarfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from evalkit.systems.usercode.modules import is_installed
from evalkit.util import git
from evalkit.util.errors import InputError
from evalkit.util.wording import listing

# The scheduler and each worker hold the archive in memory.
LARGEST_PROJECT = 200 * 2**20
_NEVER_SENT = {"__pycache__", "node_modules"}
_ENVIRONMENT_OR_RUN_MARKERS = {"pyvenv.cfg", "conda-meta", ".evalkit"}


@dataclass(frozen=True)
class ProjectBundle:
    id: str
    evalkit_version: str
    # The project, and each git revision of it that a system comes from: as a tar file, or for workers
    # on this machine as the folder itself.
    trees: dict[str, bytes | Path]


def archive(folder: Path, also_ignored: Collection[Path] = ()) -> bytes:
    """The files that could be source: not hidden, ignored by git, or part of a run or an environment."""
    sizes = {path: path.stat().st_size for path in _source_files(folder) if path not in also_ignored}
    if sum(sizes.values()) > LARGEST_PROJECT:
        largest = (str(path.relative_to(folder)) for path in sorted(sizes, key=lambda path: -sizes[path]))
        raise InputError(
            f"cluster: the project's files are over {LARGEST_PROJECT >> 20} MiB; put large ones on the "
            f"workers, and have git ignore them: {listing(largest, 3)}"
        )
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", dereference=True) as tar:
        for path in sizes:
            tar.add(path, path.relative_to(folder).as_posix())
    return packed.getvalue()


def _source_files(folder: Path) -> Iterator[Path]:
    ignored = git.ignored_paths(folder)

    def is_kept(path: Path) -> bool:
        return path.name[0] != "." and path.name not in _NEVER_SENT and path not in ignored

    for parent, folders, files in os.walk(folder):
        if parent != str(folder) and not _ENVIRONMENT_OR_RUN_MARKERS.isdisjoint([*folders, *files]):
            folders.clear()
            continue
        folders[:] = [name for name in folders if is_kept(Path(parent, name))]
        yield from (path for name in files if is_kept(path := Path(parent, name)) and path.is_file())


def pickled(value: Any, functions: list[Any]) -> bytes:
    """The user's own `functions` in `value` are pickled by value, with the globals that they use now."""
    import cloudpickle

    own = {module for function in functions if (module := _user_module(function))}
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        packed: bytes = cloudpickle.dumps(value)
        return packed
    except Exception as error:
        raise InputError(
            f"cluster: a function cannot be sent ({error}); name it as module:function"
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _user_module(function: Any) -> ModuleType | None:
    """The module that defines the function, unless it is an installed one, which workers have too."""
    if not callable(function):
        return None
    if isinstance(function, partial):
        function = function.func
    module = sys.modules.get(getattr(function, "__module__", ""))
    file = getattr(module, "__file__", None)
    if not module or not file or is_installed(Path(file)) or module.__name__.startswith("evalkit"):
        return None
    return module
