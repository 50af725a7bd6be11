"""The files that a promptfoo config names, read as data."""

import glob
import re
from pathlib import Path
from typing import Any

from evalkit.files.readers.limits import LONGEST_LINE
from evalkit.files.readers.rows import YAML_SUFFIXES, read_document
from evalkit.files.readers.text_files import read_text
from evalkit.files.readers.yaml_files import Loader, SourceLocations, read_yaml
from evalkit.util.errors import InputError
from evalkit.util.project import display_path

FILE = "file://"
DATA_SUFFIXES = (*YAML_SUFFIXES, ".json")
_CODE = re.compile(r"^(package|python|exec):|\.(py|[cm]?[jt]s|rb|sh)(:[\w.]+)?$", re.IGNORECASE)


class _Loader(Loader):
    """promptfoo reads YAML 1.2, where yes, no, on and off are text."""


_BOOLEANS = {"true": True, "false": False}
_Loader.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: _BOOLEANS.get(node.value.lower(), node.value)
)


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith((FILE, "package:"))


def read_data(path: Path) -> tuple[Any, SourceLocations]:
    if path.suffix.lower() in YAML_SUFFIXES:
        return read_yaml(path, _Loader)
    return read_document(path)


def read_plain_text(path: Path) -> str:
    if "\0" in read_text(path, LONGEST_LINE) or path.suffix.lower() == ".pdf":
        raise InputError(f"{display_path(path)} is not text, and evalkit reads no images, sound or PDF")
    return read_text(path, LONGEST_LINE, errors="strict").replace("\r\n", "\n").strip()


def refuse_code(name: str) -> None:
    if _CODE.search(name):
        raise InputError(f"{name} is code, which evalkit never runs; save what it gives as a file")


def find(reference: str, folder: Path) -> list[Path]:
    """The files that a name or a glob pattern matches."""
    name = reference.removeprefix(FILE)
    refuse_code(name)
    if "://" in name:
        raise InputError(f"{name.split('://')[0]}:// is not a file, and evalkit fetches nothing; download it")
    # Not Path.glob, which takes no absolute pattern.
    matches = sorted(glob.glob(name, root_dir=folder, recursive=True))  # noqa: PTH207
    if not (found := [folder / match for match in matches or [name] if (folder / match).is_file()]):
        raise InputError(f"there is no file {display_path(folder / name)}")
    return found


def resolve_ref(value: Any, root: Any) -> Any:
    """What `{$ref: "#/a/b"}` points to within the config."""
    for _ in range(10):
        if not isinstance(value, dict) or not isinstance(pointer := value.get("$ref"), str):
            return value
        if not pointer.startswith("#/"):
            raise InputError("$ref: only a place in the same file can be followed; use file://")
        target = root
        try:
            for step in pointer[2:].split("/"):
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            raise InputError(f"$ref: there is nothing at {pointer}") from None
        own = {key: item for key, item in value.items() if key != "$ref"}
        value = target | own if isinstance(target, dict) else target
    raise InputError("$ref: the references form a cycle")
