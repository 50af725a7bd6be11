"""Reads parameters from YAML or a dict, and knows the line that each came from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml

from evalkit.errors import InputError, Problems
from evalkit.project import display_path
from evalkit.records.conform import Fault, FieldPath, conform, fold
from evalkit.records.encoding import REPLACEMENT, read_text
from evalkit.records.parameters import Parameters

ParameterSource = str | Path | Mapping[str, Any]
P = TypeVar("P", bound=Parameters)
MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Places:
    file: str = "parameters"
    lines: dict[tuple[str, ...], int] = field(default_factory=dict)

    def line(self, path: FieldPath) -> str:
        """The file and line of a key, or of the nearest key above it."""
        key = tuple(map(fold, path))
        found = next((self.lines[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.lines), None)
        return self.file if found is None else f"{self.file}:{found}"

    def of(self, *path: str | int) -> str:
        return f"{self.line(path)}: {Fault(path, '')}".removesuffix(": ")


class _Loader(yaml.SafeLoader):
    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        # YAML reads 007 as 7 and 12:30 as 750.
        return (
            node.value
            if ":" in node.value or node.value[0] == "0" != node.value
            else super().construct_yaml_int(node)
        )


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_yaml(path: Path) -> tuple[Any, Places]:
    text, places = read_text(path), Places(display_path(path))
    if REPLACEMENT in text:
        line = text.count("\n", 0, text.index(REPLACEMENT)) + 1
        raise InputError(f"{places.file}:{line}: holds bytes that are not UTF-8; save the file as UTF-8")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None, places
        _index(root, (), places)
        return loader.construct_document(root), places
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        advice = "; use plain spaces, not tabs or no-break spaces" if {"\t", "\u00a0"} & set(text) else ""
        raise InputError(f"{places.file}:{line}: not valid YAML: {cause}{advice}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(
            f"{places.file}: not valid YAML: it is not plain text, or nests too deeply"
        ) from None


def _index(node: yaml.Node, path: tuple[str, ...], places: Places) -> None:
    places.lines.setdefault(path, node.start_mark.line + 1)
    if len(places.lines) > MOST_VALUES:
        raise InputError(
            f"{places.file}: holds more than {MOST_VALUES:,} values once its aliases are expanded"
        )
    if isinstance(node, yaml.SequenceNode):
        for number, item in enumerate(node.value):
            _index(item, (*path, str(number)), places)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in seen:
                raise InputError(f"{places.file}:{line}: {name}: given twice; keep one")
            seen.add(name)
            places.lines[*path, fold(name)] = line
            _index(value, (*path, fold(name)), places)


def read_parameters(
    source: Path | Mapping[str, Any], problems: Problems, kind: type[P], ignored: Collection[str] = ()
) -> tuple[P, Places]:
    """The parameters that are sound. The others are left out, and added to `problems`."""
    raw, places = read_yaml(source) if isinstance(source, Path) else (source, Places())
    if not isinstance(raw, Mapping):
        raise InputError(f"{places.file}: expected keys and values, such as baseline and candidate")
    # Cases are read row by row later, so that a problem names its row.
    cases = next((value for key, value in raw.items() if fold(key) == "cases"), None)
    faults: list[Fault] = []
    parameters = conform({k: v for k, v in raw.items() if fold(k) not in ("cases", *ignored)}, kind, faults)
    parameters.cases = cases
    faulty = {fold(fault.path[0]) for fault in faults}
    for key in kind.required:
        if getattr(parameters, key) is None and key not in (*faulty, *ignored):
            faults.append(Fault((key,), "is missing"))
    problems.extend(f"{places.line(fault.path)}: {fault}" for fault in faults)
    return parameters, places
