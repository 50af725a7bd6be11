"""Reads YAML as plain data, and knows the line that each value came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer

from evalkit.files.readers.limits import LARGEST_JSON, LARGEST_YAML, MOST_YAML_VALUES, check_size
from evalkit.files.readers.text_files import CODE_FENCE, read_text
from evalkit.records.validation import FieldError, FieldPath, NumberWithSpelling, normalize_key
from evalkit.util.errors import InputError
from evalkit.util.project import display_path


@dataclass(frozen=True)
class SourceLocations:
    file: str = "parameters"
    root: yaml.Node | None = field(default=None, repr=False)
    # The keys that were given as keywords, and so have no line in the file.
    overridden: frozenset[str] = frozenset()

    def line(self, path: FieldPath) -> str:
        """The file and line of a key, or of the nearest key above it."""
        if path and normalize_key(path[0]) in self.overridden:
            return SourceLocations.file
        if (node := self.root) is None:
            return self.file
        mark = node.start_mark
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                mark = node.start_mark
                continue
            pairs = node.value if isinstance(node, yaml.MappingNode) else ()
            if not (found := [pair for pair in pairs if normalize_key(pair[0].value) == normalize_key(step)]):
                break
            mark, node = found[-1][0].start_mark, found[-1][1]
        return f"{self.file}:{mark.line + 1}"

    def of(self, *path: str | int) -> str:
        return f"{self.line(path)}: {FieldError(path, '')}".removesuffix(": ")

    def item(self, path: FieldPath, index: int) -> str:
        """The location of a list's item: its line, or its number where lines are not known."""
        return self.line((*path, index)) if self.root else f"{self.file}, item {index + 1}"


class _TooManyValues(Exception):
    pass


# libyaml parses; Python's composer builds the tree, because libyaml's crashes on deep nesting.
class Loader(Composer, yaml.CSafeLoader):
    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        Composer.__init__(self)
        self._values = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Called once for each value, so that a file with too many is refused before its tree is built."""
        self._values += 1
        if self._values > MOST_YAML_VALUES:
            raise _TooManyValues
        return super().resolve(kind, value, implicit)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        # YAML reads 007 as 7 and 12:30 as 750.
        if ":" in node.value or node.value[0] == "0" != node.value:
            return node.value
        number = super().construct_yaml_int(node)
        if str(number) == node.value:
            return number
        spelled = NumberWithSpelling(number)
        spelled.spelling = node.value
        return spelled


Loader.add_constructor("tag:yaml.org,2002:int", Loader.construct_yaml_int)
Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
Loader.add_constructor("tag:yaml.org,2002:value", lambda loader, node: node.value)


def read_yaml(path: Path, loader_class: type[Loader] = Loader) -> tuple[Any, SourceLocations]:
    return parse_yaml(read_text(path, LARGEST_YAML, "strict"), display_path(path), loader_class)


def parse_yaml(text: str, file: str, loader_class: type[Loader] = Loader) -> tuple[Any, SourceLocations]:
    if text.startswith("```"):
        raise InputError(f"{file}:1: {CODE_FENCE}")
    try:
        loader = loader_class(text)
        root = loader.get_single_node()
        if root is None:
            return None, SourceLocations(file)
        _expanded_size(root, file, {})
        return loader.construct_document(root), SourceLocations(file, root)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        advice = "; use plain spaces, not tabs or no-break spaces" if {"\t", "\u00a0"} & set(text) else ""
        raise InputError(f"{file}:{line}: not valid YAML: {cause}{advice}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"{file}:{line}: not valid YAML: it holds a control character; remove it") from None
    except _TooManyValues:
        raise InputError(
            f"{file}: holds more than {MOST_YAML_VALUES:,} values, with aliases expanded; use JSON Lines"
        ) from None
    except RecursionError:
        raise InputError(f"{file}: not valid YAML: it nests too deeply") from None
    except (ValueError, KeyError, IndexError):
        raise InputError(f"{file}: not valid YAML: a value does not fit its type; put it in quotes") from None


def _expanded_size(node: yaml.Node, file: str, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """How many values and characters a node has with its aliases expanded, without expanding them."""
    if isinstance(node, yaml.ScalarNode):
        return 1, len(node.value)
    if id(node) not in known:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _check_keys(node, file)
            children = [child for pair in node.value for child in pair]
        sizes = [(1, 0), *(_expanded_size(child, file, known) for child in children)]
        values, characters = map(sum, zip(*sizes, strict=True))
        if values > MOST_YAML_VALUES:
            raise _TooManyValues
        check_size(f"{file}: with its aliases expanded, it", characters, LARGEST_JSON)
        known[id(node)] = values, characters
    return known[id(node)]


def _check_keys(node: yaml.MappingNode, file: str) -> None:
    seen = set()
    for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise InputError(f"{file}:{key.start_mark.line + 1}: {key.value}: given twice; keep one")
        seen.add(key.value)
