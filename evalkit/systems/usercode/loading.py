"""Imports `module:function` from the project, as it is on disk now."""

import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from evalkit.systems.usercode.modules import find_module, import_roots, is_installed, module_files
from evalkit.util.encoding import replace_surrogates
from evalkit.util.errors import InputError, suggest
from evalkit.util.frameworks import is_runnable
from evalkit.util.project import PACKAGE_FOLDER
from evalkit.util.secrets import scrub
from evalkit.util.wording import shorten

# The hash that each of the project's modules had when it was imported.
_imported: dict[str, str] = {}
_WRONG_LOOP = re.compile(
    r"(?i)RuntimeError: .*(to a different (event )?loop|event loop is (closed|already running))"
)


def load_function(target: Any, project: Path) -> Callable[..., Any]:
    function: Callable[..., Any] = load_target(target, project)
    if not callable(function):
        raise InputError(f"{target if isinstance(target, str) else type(target).__name__} is not a function")
    return function


def load_target(target: Any, project: Path) -> Any:
    """A function, a chain or an agent, given as itself or by its name."""
    if is_runnable(target):
        return target
    if not isinstance(target, str) or not re.fullmatch(r"[\w.-]+:[\w.]+", target):
        raise InputError(f"expected module:function, as in my_app:answer, got {target!r}")
    name, attribute = target.split(":")
    roots = import_roots(project)
    sys.path[:] = dict.fromkeys([*(str(root) for root in roots if root.is_relative_to(project)), *sys.path])
    _forget_outdated(module_files(name, roots), roots)
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {name} from {project}: {describe_exception(error)}") from None
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if is_runnable(value) and key[0] != "_"]
        raise InputError(f"{name} has no {attribute!r}; {suggest(attribute, public)}") from None
    if not is_runnable(found):
        raise InputError(f"{target} is not a function")
    return found


def _forget_outdated(files: dict[str, str], roots: list[Path]) -> None:
    """A notebook outlives edits to the project; without this it would test the old code."""

    def is_outdated(name: str) -> bool:
        loaded = getattr(sys.modules.get(name), "__file__", None)
        if loaded is None or is_installed(Path(loaded)) or name.startswith("evalkit"):
            return False
        return Path(loaded) != find_module(name, roots) or _imported.get(name, files[name]) != files[name]

    if any(map(is_outdated, files)):
        for name in files:
            sys.modules.pop(name, None)
    for source in filter(None, (find_module(name, roots) for name in files)):
        # Python takes a compiled file for current if the source kept its size and changed in the same second.
        with suppress(OSError):
            compiled = Path(importlib.util.cache_from_source(str(source)))
            if compiled.stat().st_mtime_ns <= source.stat().st_mtime_ns:
                compiled.unlink()
    _imported.update(files)
    importlib.invalidate_caches()


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether the function can be called with that many positional arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:
        pass  # Built-ins have no signature to check.
    return True


def describe_exception(error: BaseException) -> str:
    """The exception in one line, with the innermost place in the user's own code."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [f for f in frames if not f.filename.startswith("<frozen") and not is_installed(Path(f.filename))]
    own = [frame for frame in own if not Path(frame.filename).is_relative_to(PACKAGE_FOLDER / "systems")]
    place = f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    return replace_surrogates(
        shorten(scrub(f"{type(error).__name__}: {error}"), 2000) + place + _advice(error)
    )


def _advice(error: BaseException) -> str:
    if isinstance(error, TypeError | AttributeError) and re.search(r"\bRequest\b", str(error)):
        return ". To get the question as text, name the parameter `question`, or annotate it as `str`"
    # An SDK reports a client on the wrong event loop as a connection error, so its causes are read too.
    if not _WRONG_LOOP.search("".join(traceback.format_exception(error, limit=0))):
        return ""
    return (
        ". An async client was used on more than one event loop. Make the function `async def`, await the "
        "client in it, and use it nowhere else. With `run_sync` or a loop of your own, set `isolate: true`"
    )
