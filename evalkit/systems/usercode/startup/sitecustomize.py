"""Runs first in a system's own Python: logs the files that it opens, and keeps it to its git revision.

That Python may be an old one without evalkit, so this needs only the standard library. It imports little,
since a command starts once for every call.
"""
# ruff: noqa: PTH100, PTH105, PTH107, PTH110, PTH113, PTH114, PTH120, PTH123

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Environment variables.
LOG, WORKING_TREE, COPY = "EVALKIT_FILE_LOG", "EVALKIT_WORKING_TREE", "EVALKIT_REVISION_COPY"
# Ways to use a file. A program that was started may read any.
READ, WRITTEN, READ_OR_WRITTEN, STARTED_PROGRAM = "r", "w", "?", "*"
EVENTS = frozenset(
    "open os.listdir os.scandir os.remove os.rename os.truncate sqlite3.connect "  # noqa: SIM905
    "subprocess.Popen os.system os.posix_spawn os.exec".split()
)


def file_use(event: str, arguments: tuple[Any, ...]) -> tuple[str, str] | None:
    """How one of the audit `EVENTS` uses which path. An audit hook must call this directly."""
    if event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"):
        return STARTED_PROGRAM, ""
    given = arguments[1] if event == "os.rename" else arguments[0]
    if not isinstance(given, (str, bytes, os.PathLike)):
        return None
    path, use = os.fsdecode(given), WRITTEN
    if event == "open":
        flags = arguments[2]
        if not flags & (os.O_WRONLY | os.O_RDWR):
            use = READ
        elif flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL):
            use = READ_OR_WRITTEN
    elif event == "sqlite3.connect":
        path, _, options = path.replace("file:", "", 1).partition("?")
        use = READ if "mode=ro" in options or "immutable=1" in options else READ_OR_WRITTEN
    elif event in ("os.listdir", "os.scandir"):
        # Imports list every folder on the path, whatever they are looking for.
        if "importlib" in sys._getframe(2).f_code.co_filename or _is_looking_for_secrets():
            return None
        use = READ
    elif event != "os.truncate" and arguments[-1] not in (None, -1):
        return None  # The name is relative to an open folder.
    try:
        return use, os.path.abspath(path)
    except FileNotFoundError:  # The working folder is gone.
        return None


def _is_looking_for_secrets() -> bool:
    """evalkit's worker lists the project's folders to find .env files. The system does not depend on that."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__") != "evalkit.util.secrets.env_files":
        frame = frame.f_back
    return frame.f_back is not None


def _is_in(path: str, folder: str) -> bool:
    return path.startswith(folder + os.sep)


class Revision:
    """Finds modules in the revision's copy wherever an import would reach the working tree."""

    def __init__(self, working_tree: str, copy: str) -> None:
        self.working_tree, self.copy = working_tree, copy

    def is_in_working_tree(self, path: str) -> bool:
        is_library = "site-packages" in path or _is_in(path, os.path.dirname(os.path.realpath(os.__file__)))
        return _is_in(path, self.working_tree) and not (is_library or _is_in(path, self.copy))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not (spec and spec.has_location and spec.origin) or name.split(".")[0] == "evalkit":
            return spec
        origin = os.path.realpath(spec.origin)
        if not self.is_in_working_tree(origin):
            return spec
        in_copy = self.copy + origin[len(self.working_tree) :]
        if not os.path.isfile(in_copy):
            raise ModuleNotFoundError(
                f"{name} is not in that git revision, and would be taken from the working tree", name=name
            )
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, in_copy)

    def before_writing(self, path: str, keep_content: bool) -> None:
        """A large file is only a link to the working tree's, until the revision comes to change it."""
        if not (_is_in(path, self.copy) and os.path.islink(path)):
            return
        original = os.path.realpath(path)
        if self.is_in_working_tree(original) and os.path.isfile(original):
            import shutil
            import tempfile

            handle, draft = tempfile.mkstemp(dir=os.path.dirname(path))
            os.close(handle)
            if keep_content:
                shutil.copy2(original, draft)
            # Another call may have got there first.
            if os.path.islink(path):
                os.replace(draft, path)
            else:
                os.remove(draft)


def _start() -> None:
    revision = Revision(os.environ[WORKING_TREE], os.environ[COPY]) if COPY in os.environ else None
    if revision:
        sys.meta_path.insert(0, revision)
    log = os.environ.get(LOG, "")
    logged: set[tuple[str, str]] = set()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        found = file_use(event, arguments) if event in EVENTS else None
        if found is None or found[1] == log:
            return
        use, path = found
        if revision and use in (WRITTEN, READ_OR_WRITTEN) and event not in ("os.remove", "os.rename"):
            revision.before_writing(path, keep_content=event != "open" or not arguments[2] & os.O_TRUNC)
        if found not in logged and "site-packages" not in path and os.path.exists(log):
            logged.add(found)
            # Opened each time, since a program may close descriptors that it does not know.
            with open(log, "ab", buffering=0) as file:
                file.write(os.fsencode(use + path) + b"\0")

    sys.addaudithook(audit)


def _run_other_sitecustomize() -> None:
    """This module hides any that the environment has of its own."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _start()
    _run_other_sitecustomize()
