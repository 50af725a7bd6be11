"""A function's identity: its code, the values and helpers that it refers to, and the modules it imports.

A function's hash covers its code, its bound arguments, the values and helpers that it refers to, and the
project's modules that it imports. For a chain or agent, it covers the prompts, models, addresses, settings
and tools inside, and the documents of an in-memory store. What a run's own calls change, such as a cache or a
counter, does not count. A command's hash covers the files on its command line and, for Python, their imports.

Name a remote index under `revisions`, and also a model that any other library's object holds.
"""

import dis
import enum
import hashlib
import os
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from evalkit.systems.usercode.modules import import_roots, is_installed, module_files
from evalkit.util.encoding import digest
from evalkit.util.secrets import is_secret

# Stops the walk through objects that make new attributes without end.
DEEPEST_ATTRIBUTE = 10
# Marks the hash of a value that holds nothing yet: None, zero, or an empty container.
BLANK = "blank-"
_PLAIN = (str, bytes, int, float, complex, type(None), PurePath, enum.Enum, range)
# In a chain or an agent: what its calls fill, and the clients that its settings are copied to.
_FRAMEWORK_STATE = re.compile(
    r"checkpointer|cache|_name|_\w*(cache|memo|count|lock|stack|loop)|(root_|_)?(async_)?client"
)
# A document's embedding follows from its text and the model, and a provider's differs from call to call.
_VECTOR = "vector"
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_CONTAINERS = (Mapping, list, tuple, set, frozenset, deque)


def fingerprint(function: Any, project: Path, module: str | None = None) -> dict[str, str]:
    """A hash for each part of the function. `module` adds the whole module that it was named in."""
    walk = _Walk(function, project)
    if module:
        walk.add_module(module)
    walk.parts["entry point"] = digest(walk.describe(function, "self"))
    return dict(sorted(walk.parts.items()))


def without_state(start: Mapping[str, str], end: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """A fingerprint taken `now`, with what a run was seen to change put back as it was at its start.

    A cache or counter that began blank may hold anything. Other values must be as the run found or left them.
    """

    def is_state(name: str) -> bool:
        before, after = start.get(name), end.get(name)
        if before == after or (before and not name.startswith("value ")):
            return False
        return now.get(name) == after or (before or BLANK).startswith(BLANK)

    parts = {name: (start if is_state(name) else now).get(name) for name in sorted({*start, *now})}
    return {name: part for name, part in parts.items() if part}


class _Walk:
    def __init__(self, function: Any, project: Path) -> None:
        while isinstance(function, partial):
            function = function.func
        self.project = project
        self.own_module = "" if _is_framework_code(function) else getattr(function, "__module__", None) or ""
        self.roots = list(dict.fromkeys([*import_roots(project), *_root_of(self.own_module)]))
        self.parts: dict[str, str] = {}
        self.modules: set[str] = set()
        # Holds the objects too, so that an id is not handed out twice.
        self.seen: dict[int, Any] = {}
        # The parts of chains and agents, numbered, and how many of them are being described.
        self.numbers: dict[int, int] = {}
        self.framework_depth = 0

    def add_module(self, name: str) -> None:
        if name not in self.modules:
            self.modules.add(name)
            files = module_files(name, [*self.roots, *_root_of(name)])
            self.parts |= {f"module {found}": part for found, part in files.items()}

    def add_value(self, name: str, value: Any) -> None:
        if not is_secret(name.rpartition(".")[2], value):
            described = self.describe(value, name)
            earlier = self.parts.get(f"value {name}")
            is_blank = not earlier and isinstance(value, (int, float, type(None), *_CONTAINERS)) and not value
            self.parts[f"value {name}"] = (BLANK if is_blank else "") + digest([earlier, described])

    def describe(self, value: Any, name: str) -> Any:
        if isinstance(value, _PLAIN):
            # The project's location is no part of it: a git revision is written to a new folder every time.
            return self._stable(repr(value).replace(str(self.project), "."))
        if id(value) in self.numbers:
            return self.numbers[id(value)]
        if isinstance(value, set | frozenset):
            return sorted(str(self.describe(item, name)) for item in value)
        if isinstance(value, re.Pattern):
            return [repr(value.pattern), value.flags]
        if id(value) in self.seen and not isinstance(value, tuple):
            return getattr(value, "__qualname__", type(value).__name__)
        self.seen[id(value)] = value
        if isinstance(value, Mapping) and value is not os.environ:
            return [
                [self._stable(repr(k)), self.describe(v, name)]
                for k, v in list(value.items())
                if not (is_secret(str(k), v) or (self.framework_depth and k == _VECTOR))
            ]
        if isinstance(value, list | tuple | deque):
            return [self.describe(item, name) for item in list(value)]
        if isinstance(value, partial):
            for key, bound in (*enumerate(value.args), *value.keywords.items()):
                self.add_value(str(key), bound)
            return self.describe(value.func, name)
        if isinstance(value, MethodType):
            return [self.describe(value.__func__, name), self.describe(value.__self__, name)]
        if isinstance(value, BuiltinMethodType):
            return [
                value.__qualname__,
                None if isinstance(value.__self__, ModuleType) else self.describe(value.__self__, name),
            ]
        if isinstance(value, ModuleType):
            self.add_module(value.__name__)
            return value.__name__
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        return self._instance(value, name)

    def _stable(self, text: str) -> str:
        """A vector store gives its documents new ids each time that it is filled."""
        return _UUID.sub("", text) if self.framework_depth else text

    def _is_own(self, definition: Any) -> bool:
        module = getattr(definition, "__module__", None) or ""
        # Code that belongs to no module was compiled at run time, as a template's is.
        if module in (self.own_module, "__main__", ""):
            return True
        file = getattr(sys.modules.get(module), "__file__", None)
        return file is not None and not is_installed(Path(file)) and not module.startswith("evalkit.")

    def _definition(self, definition: FunctionType | type) -> str:
        if self._is_own(definition):
            if definition.__module__ not in (self.own_module, None):
                self.add_module(definition.__module__)
            if isinstance(definition, type):
                self._class(definition)
            else:
                self._function(definition)
        elif self.framework_depth and isinstance(definition, FunctionType) and _is_framework_code(definition):
            # A ready-made agent keeps its model and prompt in the closures of its steps.
            self._framework_parts(definition.__name__, _closure(definition))
        return definition.__qualname__

    def _class(self, kind: type) -> None:
        self.describe(list(kind.__bases__), kind.__name__)
        for key, member in list(vars(kind).items()):
            member = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if isinstance(member, FunctionType) or not key.startswith("_"):
                self.add_value(f"{kind.__name__}.{key}", member)

    def _function(self, function: FunctionType) -> None:
        codes = list(_nested(function.__code__))
        label = f"function {function.__qualname__}"
        constants = [[c for c in code.co_consts if not isinstance(c, CodeType)] for code in codes]
        body = [[code.co_code, code.co_names] for code in codes]
        self.parts[label] = digest([self.parts.get(label), body, self.describe(constants, function.__name__)])
        positional = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        for key, value in (*defaults.items(), *vars(function).items()):
            self.add_value(f"{function.__name__}.{key}", value)
        steps = [step for code in codes for step in dis.get_instructions(code)]
        used = {
            s.argval: function.__globals__[s.argval] for s in steps if _is_global(s, function.__globals__)
        }
        used |= _closure(function)
        attributes = sorted({name for code in codes for name in code.co_names})
        for variable, value in used.items():
            self.add_value(variable, value)
            if isinstance(value, ModuleType) and f"module {value.__name__}" in self.parts:
                for attribute in filter(vars(value).__contains__, attributes):
                    self.add_value(f"{variable}.{attribute}", getattr(value, attribute))
        for step in steps:
            if step.opname == "IMPORT_NAME":
                for imported in (step.argval, *(f"{step.argval}.{name}" for name in attributes)):
                    self.add_module(imported)

    def _instance(self, value: Any, name: str) -> Any:
        kind = type(value)
        library = kind.__module__.split(".")[0]
        if library == "pandas" and hasattr(kind, "to_csv"):
            return repr(value.to_csv())
        if library == "numpy" and hasattr(kind, "tobytes"):
            return (
                repr(value.tolist()) if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
            )
        if any(map(_is_framework_code, kind.__mro__)):
            self.numbers[id(value)] = len(self.numbers)
            self._framework_parts(kind.__name__, _settings_of(value))
            return self.describe(kind, name)
        if library == "random" or name.count(".") > DEEPEST_ATTRIBUTE:
            return kind.__name__
        own = self._is_own(kind)
        attributes = getattr(value, "__dict__", None) or {
            slot: getattr(value, slot, None) for slot in getattr(kind, "__slots__", ())
        }
        for key, member in list(attributes.items()):
            # A library's object is identified by its public settings; its private state changes as it works.
            is_setting = isinstance(member, (*_PLAIN, *_CONTAINERS, FunctionType)) and not key.startswith("_")
            if own or is_setting or key == "__wrapped__":
                self.add_value(f"{name}.{key}", member)
        return self.describe(kind, name)

    def _framework_parts(self, owner: str, parts: dict[str, Any]) -> None:
        """A chain or an agent keeps its prompts, models and tools in nested and private attributes."""
        self.framework_depth += 1
        for key, part in parts.items():
            if part is not None:
                self.add_value(f"{owner}.{key}", part)
        self.framework_depth -= 1


def _is_framework_code(definition: Any) -> bool:
    """Whether it belongs to LangChain, LangGraph, pydantic-ai or an integration such as langchain_openai."""
    module = str(getattr(definition, "__module__", ""))
    if not module.startswith(("langchain", "langgraph", "pydantic_ai")):
        return False
    return is_installed(Path(getattr(sys.modules.get(module), "__file__", None) or ""))


def _settings_of(value: Any) -> dict[str, Any]:
    kind = type(value)
    slots = (slot for base in kind.__mro__ for slot in getattr(base, "__slots__", ()) if slot[:2] != "__")
    found = {slot: getattr(value, slot, None) for slot in slots} | getattr(value, "__dict__", {})
    found |= getattr(value, "__pydantic_private__", None) or {}
    clients: list[Any] = [part for key, part in found.items() if key.endswith("client")]
    addresses = sorted({str(client.base_url) for client in clients if hasattr(client, "base_url")})
    return {"address": addresses or None} | {
        key: part
        for key, part in found.items()
        if not (_FRAMEWORK_STATE.fullmatch(key) or isinstance(getattr(kind, key, None), cached_property))
    }


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            found[variable] = cell.cell_contents
    return found


def _root_of(module: str) -> list[Path]:
    """The folder that a loaded module was imported from, unless that is among the libraries."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or is_installed(path := Path(file)):
        return []
    depth = module.count(".")
    if path.name == "__init__.py":
        depth += 1
    return list(path.parents[depth : depth + 1])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_global(step: dis.Instruction, namespace: Mapping[str, Any]) -> bool:
    return step.opname == "LOAD_GLOBAL" and step.argval in namespace
