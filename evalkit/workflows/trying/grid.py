"""Makes a sweep's candidates from a grid: the parameters' candidate, with each combination of settings."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from evalkit.files.readers.parameter_files import ParameterSource, override, read_raw_parameters
from evalkit.records.parameters import SystemSpec
from evalkit.records.validation import FieldError, Record, as_given, fields_of, normalize_key, validate
from evalkit.util.errors import InputError, suggest
from evalkit.util.wording import shorten

Grid = Mapping[str, Sequence[Any]]
# A setting and one value for it.
Option = tuple[str, Any]
# Each costs a run, so more than this is likelier a mistake than a plan.
MOST_COMBINATIONS = 100
# A prompt is given as text or as a file, so the two settings share one axis and replace each other.
_SAME_AXIS = {"prompt_file": "prompt", "system_prompt_file": "system_prompt"}


def expand_grid(source: ParameterSource, grid: Grid) -> tuple[ParameterSource, dict[str, Any]]:
    """The parameters, and the candidates by name. Where there is no baseline, the candidate becomes it."""
    raw, places = read_raw_parameters(source)
    sides = {normalize_key(key): value for key, value in raw.items()}
    if sides.get("candidate") is None:
        raise InputError(f"{places.of('candidate')}: is missing, and the grid varies its settings")
    faults: list[FieldError] = []
    spec = validate(sides["candidate"], SystemSpec, faults)
    if faults:
        raise InputError(*(f"{places.of('candidate')}: {fault}" for fault in faults))
    axes = _axes(grid)
    if "model" in axes and not spec.endpoint:
        raise InputError(
            "grid: only an endpoint is sent its `model`; vary what chooses it, such as arguments.model"
        )
    if (size := math.prod(map(len, axes.values()))) > MOST_COMBINATIONS:
        raise InputError(f"grid: has {size:,} combinations, and the limit is {MOST_COMBINATIONS}")
    candidates = {}
    for options in product(*axes.values()):
        settings = as_given(spec)
        for setting, _ in options:
            settings = {
                key: old for key, old in settings.items() if "." in setting or _axis(key) != _axis(setting)
            }
        for setting, value in options:
            settings = _with_value(settings, setting.split("."), value)
        candidates[", ".join(_label(option, axes[_axis(option[0])]) for option in options)] = settings
    return source if sides.get("baseline") else override(source, {"baseline": spec}), candidates


def _axis(setting: str) -> str:
    return _SAME_AXIS.get(setting, setting)


def _axes(grid: Grid) -> dict[str, list[Option]]:
    if not (isinstance(grid, Mapping) and grid):
        raise InputError('grid: expected settings and their values, as in {"model": ["m1", "m2"]}')
    axes: dict[str, list[Option]] = {}
    for key, values in grid.items():
        outer, dot, inner = str(key).partition(".")
        if (field := fields_of(SystemSpec).get(normalize_key(outer))) is None:
            advice = SystemSpec.hints.get(normalize_key(outer)) or suggest(
                outer, SystemSpec.__struct_fields__
            )
            raise InputError(f"grid: a system has no setting {outer!r}; {advice}")
        if not (isinstance(values, list | tuple | range) and values):
            raise InputError(f"grid: {key}: expected a list of the values to try")
        setting = field.name + dot + inner
        options = axes.setdefault(_axis(setting), [])
        for value in values:
            if (option := (setting, str(value) if isinstance(value, Path) else value)) not in options:
                options.append(option)
    return axes


def _with_value(settings: Any, path: list[str], value: Any) -> dict[str, Any]:
    own = (
        as_given(settings)
        if isinstance(settings, Record)
        else settings
        if isinstance(settings, Mapping)
        else {}
    )
    return {**own, path[0]: _with_value(own.get(path[0]), path[1:], value) if path[1:] else value}


def _label(option: Option, axis: list[Option]) -> str:
    """Long values often start alike, so they are numbered."""
    setting, value = option
    text = value if isinstance(value, str) else getattr(value, "__name__", None) or repr(value)
    if setting == "model" or setting in _SAME_AXIS:
        return text
    brief = shorten(text, 40)
    is_plain = brief == text and isinstance(value, str | int | float)
    return f"{setting}={text}" if is_plain else f"{setting} {axis.index(option) + 1} ({brief})"
