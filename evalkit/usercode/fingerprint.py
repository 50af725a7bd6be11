"""A function's identity: its code, the values and helpers that it refers to, and the modules it imports."""

import dis
import enum
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from evalkit.records.encoding import digest
from evalkit.secrets import is_secret
from evalkit.usercode.modules import import_roots, is_installed, module_files

DEEPEST_ATTRIBUTE = 10
_PLAIN = (str, bytes, int, float, complex, type(None), PurePath, enum.Enum, range)
_MUTATORS = {"append", "add", "extend", "update", "setdefault", "insert", "pop", "remove", "discard", "clear"}


def fingerprint(function: Any, project: Path, module: str | None = None) -> dict[str, str]:
    """A hash for each part of the function. `module` adds the whole module that it was named in."""
    walk = _Walk(function, project)
    if module:
        walk.add_module(module)
    walk.parts["entry point"] = digest(walk.describe(function, "self"))
    # What the code itself changes as it runs (a cache, a counter, a log) is state, not configuration.
    mutated = walk.mutated()
    return {
        name: part
        for name, part in sorted(walk.parts.items())
        if not (name.startswith("value ") and mutated & set(name[6:].split(".")))
    }


class _Effects(NamedTuple):
    method: str | None
    uses: list[str]
    mutates: set[str]


class _Walk:
    def __init__(self, function: Any, project: Path) -> None:
        while isinstance(function, partial):
            function = function.func
        self.project = project
        self.home = getattr(function, "__module__", None) or ""
        self.roots = list(dict.fromkeys([*import_roots(project), *_root_of(self.home)]))
        self.parts: dict[str, str] = {}
        self.functions: list[_Effects] = []
        self.bound_methods = {"__call__"}
        self.modules: set[str] = set()
        # Holds the objects too, so that an id is not handed out twice.
        self.seen: dict[int, Any] = {}

    def mutated(self) -> set[str]:
        """What a call may change. A method that nothing calls, such as a setter, does not count."""
        reached: set[str | None] = {None, *self.bound_methods}
        while True:
            running = [effects for effects in self.functions if effects.method in reached]
            if reached >= (used := {name for effects in running for name in effects.uses} - {"__init__"}):
                return {name for effects in running for name in effects.mutates}
            reached |= used

    def add_module(self, name: str) -> None:
        if name not in self.modules:
            self.modules.add(name)
            self.parts |= {f"module {found}": part for found, part in module_files(name, self.roots).items()}

    def add_value(self, name: str, value: Any) -> None:
        if not is_secret(name.rpartition(".")[2], value):
            described = self.describe(value, name)
            self.parts[f"value {name}"] = digest([self.parts.get(f"value {name}"), described])

    def describe(self, value: Any, name: str) -> Any:
        if isinstance(value, _PLAIN):
            # The project's location is no part of it: a git revision is written to a new folder every time.
            return repr(value).replace(str(self.project), ".")
        if isinstance(value, set | frozenset):
            return sorted(str(self.describe(item, name)) for item in value)
        if isinstance(value, re.Pattern):
            return [repr(value.pattern), value.flags]
        if id(value) in self.seen and not isinstance(value, tuple):
            return getattr(value, "__qualname__", type(value).__name__)
        self.seen[id(value)] = value
        if isinstance(value, dict):
            return [
                [repr(k), self.describe(v, name)] for k, v in list(value.items()) if not is_secret(str(k), v)
            ]
        if isinstance(value, list | tuple):
            return [self.describe(item, name) for item in value]
        if isinstance(value, partial):
            for key, bound in (*enumerate(value.args), *value.keywords.items()):
                self.add_value(str(key), bound)
            return self.describe(value.func, name)
        if isinstance(value, MethodType):
            self.bound_methods.add(value.__name__)
            return [self.describe(value.__func__, name), self.describe(value.__self__, name)]
        if isinstance(value, ModuleType):
            self.add_module(value.__name__)
            return value.__name__
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        return self._instance(value, name)

    def _is_own(self, definition: Any) -> bool:
        module = getattr(definition, "__module__", None) or ""
        if module in (self.home, "__main__"):
            return True
        file = getattr(sys.modules.get(module), "__file__", None)
        return file is not None and not is_installed(Path(file)) and not module.startswith("evalkit.")

    def _definition(self, definition: FunctionType | type) -> str:
        if self._is_own(definition):
            if definition.__module__ != self.home:
                self.add_module(definition.__module__)
            if isinstance(definition, type):
                self._class(definition)
            else:
                self._function(definition)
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
        fixed = self.describe([constants, function.__defaults__, function.__kwdefaults__], function.__name__)
        self.parts[label] = digest([self.parts.get(label), body, fixed])
        steps = [step for code in codes for step in dis.get_instructions(code)]
        used = {
            s.argval: function.__globals__[s.argval] for s in steps if _is_global(s, function.__globals__)
        }
        for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is still empty.
                used[variable] = cell.cell_contents
        attributes = sorted({name for code in codes for name in code.co_names})
        method = function.__name__ if function.__code__.co_varnames[:1] in (("self",), ("cls",)) else None
        self.functions.append(
            _Effects(method, attributes, set(_mutated_names(steps, function.__code__.co_freevars)))
        )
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
        if library == "random" or name.count(".") > DEEPEST_ATTRIBUTE:
            return kind.__name__
        own = self._is_own(kind)
        attributes = getattr(value, "__dict__", None) or {
            slot: getattr(value, slot, None) for slot in getattr(kind, "__slots__", ())
        }
        for key, member in list(attributes.items()):
            # A library's object is told by its visible settings; its insides change as it works.
            if own or key == "__wrapped__" or (isinstance(member, _PLAIN) and not key.startswith("_")):
                self.add_value(f"{name}.{key}", member)
        return [self.describe(kind, name), value.__name__ if inspect.isbuiltin(value) else None]


def _root_of(module: str) -> list[Path]:
    """The folder that the function's own module is imported from, unless that is among the libraries."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or is_installed(path := Path(file)):
        return []
    return list(path.parents[module.count(".") + (path.name == "__init__.py") :][:1])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_global(step: dis.Instruction, namespace: Mapping[str, Any]) -> bool:
    return step.opname == "LOAD_GLOBAL" and step.argval in namespace


def _mutated_names(steps: list[dis.Instruction], free: tuple[str, ...]) -> Iterator[str]:
    # `calls[key] += 1` and `self.log.append(x)` begin where the name that they change begins.
    named_at: dict[Any, str] = {}
    for step in steps:
        place = step.positions and (step.positions.lineno, step.positions.col_offset)
        reads_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        is_free = step.opname.endswith("_DEREF") and step.argval in free
        if step.opname in ("STORE_GLOBAL", "STORE_ATTR") or (step.opname == "STORE_DEREF" and is_free):
            yield step.argval
        elif step.opname == "STORE_SUBSCR" or (reads_attribute and step.argval in _MUTATORS):
            if place in named_at:
                yield named_at[place]
        elif step.opname == "LOAD_GLOBAL" or reads_attribute or is_free:
            named_at[place] = step.argval
