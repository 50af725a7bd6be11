"""Reads parameters from YAML or a dict."""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from evalkit.files.readers.tables import is_table
from evalkit.files.readers.yaml_files import SourceLocations, read_yaml
from evalkit.records.parameters import Parameters
from evalkit.records.validation import FieldError, normalize_key, validate
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import locate

ParameterSource = str | Path | Mapping[str, Any]
P = TypeVar("P", bound=Parameters)


class Overridden(dict[str, Any]):
    """Parameters of which keywords have replaced some. The others keep their file and lines."""

    file: Path | None
    places: SourceLocations


def override(source: ParameterSource, keywords: Mapping[str, Any]) -> Overridden:
    raw, places = read_raw_parameters(source)
    replaced = frozenset(map(normalize_key, keywords))
    merged = Overridden({key: value for key, value in raw.items() if normalize_key(key) not in replaced})
    merged.update(keywords)
    merged.file = locate(source) if isinstance(source, str | Path) else None
    merged.places = dataclasses.replace(places, overridden=replaced)
    return merged


def read_raw_parameters(source: ParameterSource) -> tuple[Mapping[str, Any], SourceLocations]:
    """The keys and values as written, before validation."""
    if isinstance(source, Overridden):
        return source, source.places
    raw, places = source, SourceLocations()
    if isinstance(source, str | Path):
        path = locate(source)
        if is_table(path) or path.suffix.lower() == ".jsonl":
            raise InputError(
                f"{path.name} is not a parameter file. For cases, write one in YAML with"
                f" `cases: {path.name}`, a `baseline` and a `candidate`. For results, use `evalkit compare`"
            )
        raw, places = read_yaml(path)
    if not isinstance(raw, Mapping):
        raise InputError(f"{places.file}: expected keys and values, such as cases, baseline and candidate")
    return raw, places


def read_parameters(
    source: ParameterSource, problems: Problems, kind: type[P], ignored: Collection[str] = ()
) -> tuple[P, SourceLocations]:
    """The valid parameters. The others are left out, and added to `problems`."""
    raw, places = read_raw_parameters(source)
    # Cases are read row by row later, so that a problem names its row.
    cases = next((value for key, value in raw.items() if normalize_key(key) == "cases"), None)
    faults: list[FieldError] = []
    parameters = validate(
        {k: v for k, v in raw.items() if normalize_key(k) not in ("cases", *ignored)}, kind, faults
    )
    parameters.cases = cases
    faulty = {normalize_key(fault.path[0]) for fault in faults}
    for key in kind.required:
        if getattr(parameters, key) is None and key not in (*faulty, *ignored):
            faults.append(FieldError((key,), "is missing"))
    problems.extend(f"{places.line(fault.path)}: {fault}" for fault in faults)
    return parameters, places
