"""Turns loosely written data into a record, or says everything that is wrong with it."""

import re
import types
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec

from evalkit.errors import suggest
from evalkit.records import cells
from evalkit.records.encoding import repair
from evalkit.records.limits import DEEPEST_NESTING
from evalkit.wording import shorten

FieldPath = tuple[str | int, ...]
Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e18)]
Finite = Annotated[float, msgspec.Meta(ge=-1e18, le=1e18)]


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    # Whether keys that the record does not know are tolerated, unless they resemble a `typo_prone` one.
    open_ended: ClassVar[bool] = False
    typo_prone: ClassVar[frozenset[str]] = frozenset()
    # How the record is written, for someone who gave something else.
    form: ClassVar[str] = "keys and values"
    # Advice for keys that people try and that belong elsewhere.
    hints: ClassVar[dict[str, str]] = {}
    # Fields that are matched letter by letter, where repairing a bad byte would change the result.
    exact_fields: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Rewrite the record's shorthand forms as its full form."""
        return raw


class Fault(NamedTuple):
    path: FieldPath
    message: str

    def __str__(self) -> str:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{field.lstrip('.')}: {self.message}" if field else self.message


R = TypeVar("R", bound=Record)


def conform(raw: Any, kind: type[R], faults: list[Fault]) -> R:
    """Build what can be built of the record; each field that cannot be adds a fault and is left out."""
    record: R = _record(raw, kind, (), faults)
    return record


def fold(key: Any) -> str:
    """One spelling for `requiredFacts`, `required_facts` and `Required facts`."""
    return _folded(str(key))


@lru_cache(4096)
def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


@cache
def fields_of(kind: type[Record]) -> dict[str, msgspec.structs.FieldInfo]:
    return {fold(field.encode_name): field for field in msgspec.structs.fields(kind)}


def _record(raw: Any, kind: type[Record], path: FieldPath, faults: list[Fault]) -> Any:
    if isinstance(raw, kind):
        return raw
    raw = kind.expand(raw)
    if not isinstance(raw, Mapping):
        return _refuse(faults, path, f"expected {kind.form}, got {_shown(raw)}")
    fields, values = fields_of(kind), {}
    given = {fold(key) for key, value in raw.items() if value is not None}
    for key, value in raw.items():
        field, here = fields.get(fold(key)), (*path, repair(str(key)))
        if field is None:
            if advice := _unknown_key(str(key), kind, given):
                _refuse(faults, here, f"unknown key; {advice}")
        elif value is None and field.default is not msgspec.UNSET:
            continue
        elif field.name in values:
            _refuse(faults, here, "given twice, in two spellings; keep one")
        else:
            known = len(faults)
            built = _value(value, field.type, here, faults)
            if len(faults) == known or isinstance(built, Record):
                values[field.name] = built
    required = {name: field for name, field in fields.items() if field.required}
    for name in required.keys() - given:
        _refuse(faults, (*path, required[name].encode_name), "is missing")
    return kind(**values) if all(field.name in values for field in required.values()) else None


def _unknown_key(key: str, kind: type[Record], given: set[str]) -> str | None:
    fields = fields_of(kind)
    if not kind.open_ended:
        return kind.hints.get(fold(key)) or suggest(key, [field.encode_name for field in fields.values()])
    near = get_close_matches(fold(key), kind.typo_prone - given, n=1, cutoff=0.8)
    return f"did you mean {fields[near[0]].encode_name!r}? If not, rename or remove it" if near else None


def _value(raw: Any, kind: Any, path: FieldPath, faults: list[Fault]) -> Any:
    if kind is object:
        return raw
    if kind is str and isinstance(raw, str):
        return repair(str(raw))
    if hasattr(raw, "tolist") and not hasattr(raw, "columns"):
        raw = raw.tolist()
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return _free_form(raw, path, faults)
    if origin in (Union, types.UnionType):
        return _one_of(raw, arguments, path, faults)
    if isinstance(raw, cells.Cell):
        try:
            raw = _from_cell(raw, kind)
        except ValueError as error:
            return _refuse(faults, path, str(error))
    if origin is list:
        items = sorted(raw) if isinstance(raw, set) else raw if isinstance(raw, list | tuple) else [raw]
        return [_value(item, arguments[0], (*path, i), faults) for i, item in enumerate(items)]
    if origin is dict:
        if not isinstance(raw, Mapping):
            return _refuse(faults, path, f"expected keys and values, got {_shown(raw)}")
        return {repair(str(k)): _value(v, arguments[1], (*path, str(k)), faults) for k, v in raw.items()}
    if origin is Literal:
        choice = str(raw).strip().lower()
        return (
            choice
            if choice in arguments
            else _refuse(faults, path, f"{_shown(raw)} is not known; {suggest(choice, arguments)}")
        )
    if kind is str:
        return _text(raw, path, faults)
    if isinstance(kind, type) and issubclass(kind, Record):
        return _record(raw, kind, path, faults)
    try:
        return msgspec.convert(raw.strip() if isinstance(raw, str) else raw, kind, strict=False)
    except msgspec.ValidationError as error:
        wanted = str(error).split(", got")[0].removeprefix("Expected ")
        for name, word in (("`int`", "a whole number"), ("`float`", "a number"), ("`bool`", "true or false")):
            wanted = wanted.replace(name, word)
        return _refuse(faults, path, f"expected {wanted}, got {_shown(raw)}")


def _from_cell(cell: str, kind: Any) -> Any:
    """What the text of a table's cell stands for, in a field of this kind."""
    kind, inner = (get_origin(kind) or kind), get_args(kind)
    kind = inner[0] if kind is Annotated else kind
    if kind in (int, float):
        return cells.number(cell)
    if kind is bool and (truth := cells.truth(cell)) is not None:
        return truth
    item = inner[0] if kind is list else kind
    fields = fields_of(item) if isinstance(item, type) and issubclass(item, Record) else {}
    parsed = cells.structure(cell) if fields or kind is dict or (kind is list and item is not str) else None
    # A passage or an error message may itself be JSON, with none of the record's keys.
    is_text = isinstance(parsed, dict) and fields.keys() & {"text", "message"}
    if parsed is not None and not (is_text and fields.keys().isdisjoint(map(fold, parsed))):
        return parsed
    # Names are split, also where they stand for records such as tool calls. A passage is left whole.
    return cells.items(cell) if kind is list and (item is str or "name" in fields) else str(cell)


def _one_of(raw: Any, kinds: tuple[Any, ...], path: FieldPath, faults: list[Fault]) -> Any:
    if raw is None and type(None) in kinds:
        return None
    attempts: list[list[Fault]] = []
    for kind in kinds:
        if kind is not type(None):
            attempts.append([])
            built = _value(raw, kind, path, attempts[-1])
            if not attempts[-1]:
                return built
    faults.extend(attempts[0])
    return None


def _text(raw: Any, path: FieldPath, faults: list[Fault]) -> Any:
    if isinstance(raw, str | PurePath) or type(raw) is int:
        return repair(str(raw))
    # 1.10 and `no` have already lost their spelling, so guessing would change the text.
    advice = "; put it in quotes" if isinstance(raw, float | bool) else ""
    return _refuse(faults, path, f"expected text, got {_shown(raw)}{advice}")


def _free_form(raw: Any, path: FieldPath, faults: list[Fault]) -> Any:
    if len(path) > DEEPEST_NESTING:
        return _refuse(faults, path[:3], f"is nested more than {DEEPEST_NESTING} levels deep")
    if type(raw) is str or isinstance(raw, cells.Cell):
        return repair(str(raw))
    if isinstance(raw, dict):
        return {repair(str(key)): _free_form(value, (*path, str(key)), faults) for key, value in raw.items()}
    if isinstance(raw, list | tuple):
        return [_free_form(item, (*path, i), faults) for i, item in enumerate(raw)]
    return raw


def _refuse(faults: list[Fault], path: FieldPath, message: str) -> Any:
    faults.append(Fault(path, message))


def _shown(raw: Any) -> str:
    # A container may hold a secret, and is long anyway.
    if isinstance(raw, list | dict) or hasattr(raw, "columns"):
        return "keys and values" if isinstance(raw, dict) else f"a {type(raw).__name__}"
    return shorten(repair(repr(raw)), 60)
