"""Turns loosely written data into a record, or says everything that is wrong with it."""

import re
import types
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec

from evalkit.records import cells
from evalkit.util.encoding import replace_surrogates
from evalkit.util.errors import suggest
from evalkit.util.wording import shorten

# Deeper than any real record, and well within Python's recursion limit.
DEEPEST_NESTING = 100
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
    # Keys that `expand` moves into nested records. They are suggested for a misspelt key too.
    flat_keys: ClassVar[tuple[str, ...]] = ()
    # Matches a JSON line that says more than its decoded fields show, and so must go through `expand`.
    needs_expanding: ClassVar[re.Pattern[str] | None] = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Rewrite the record's shorthand forms as its full form."""
        return raw


class NumberWithSpelling(int):
    """A number written as 1_000 or +49. Where text is expected, it is that text."""

    spelling: str

    def tolist(self) -> int:
        """The plain number, under the name that numpy's scalars give theirs."""
        return int(self)


class FieldError(NamedTuple):
    path: FieldPath
    message: str

    def __str__(self) -> str:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{field.lstrip('.')}: {self.message}" if field else self.message


R = TypeVar("R", bound=Record)
Reader = Callable[[Any, FieldPath, list[FieldError]], Any]
# isinstance is far quicker for a dict than for a Mapping, so dict comes first.
_MAPPINGS = (dict, Mapping)


def validate(raw: Any, kind: type[R], faults: list[FieldError]) -> R:
    """Build what can be built of the record; each field that cannot be adds a fault and is left out."""
    record: R = _record(kind, raw, (), faults)
    return record


def as_given(record: Record) -> dict[str, Any]:
    """The fields that differ from their defaults, under the names that a file gives them."""
    given = {}
    for name, key, default in _defaults(type(record)):
        value = getattr(record, name)
        if type(value) is not type(default) or value != default:
            given[key] = value
    return given


@cache
def _defaults(kind: type[Record]) -> list[tuple[str, str, Any]]:
    defaults = []
    for field in fields_of(kind).values():
        has_factory = field.default_factory is not msgspec.NODEFAULT
        default = field.default_factory() if has_factory else field.default
        defaults.append((field.name, field.encode_name, default))
    return defaults


def normalize_key(key: Any) -> str:
    """One spelling for `requiredFacts`, `required_facts` and `Required facts`."""
    return _normalized(str(key))


@lru_cache(4096)
def _normalized(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


@cache
def fields_of(kind: type[Record]) -> dict[str, msgspec.structs.FieldInfo]:
    return {normalize_key(field.encode_name): field for field in msgspec.structs.fields(kind)}


@cache
def _readers(kind: type[Record]) -> dict[str, tuple[msgspec.structs.FieldInfo, Reader]]:
    return {name: (field, _reader(field.type)) for name, field in fields_of(kind).items()}


@cache
def _required(kind: type[Record]) -> dict[str, str]:
    return {field.name: field.encode_name for field in fields_of(kind).values() if field.required}


def _record(kind: type[Record], raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    # A record's constructor checks nothing, so one that a user made is read as its keys and values are.
    if isinstance(raw, Record) and (isinstance(raw, kind) or issubclass(kind, type(raw))):
        raw = as_given(raw)
    raw = kind.expand(raw)
    if not isinstance(raw, _MAPPINGS):
        return _add_error(faults, path, f"expected {kind.form}, got {_describe(raw)}")
    readers, values = _readers(kind), {}
    for key, value in raw.items():
        if (name := normalize_key(key)) not in readers:
            if advice := _unknown_key(str(key), kind, _given(raw)):
                _add_error(faults, (*path, replace_surrogates(str(key))), f"unknown key; {advice}")
            continue
        field, read = readers[name]
        if value is None and field.default is not msgspec.UNSET:
            continue
        if field.name in values:
            _add_error(faults, (*path, key), "given twice, in two spellings; keep one")
            continue
        known = len(faults)
        built = read(value, (*path, key), faults)
        if len(faults) == known or isinstance(built, Record):
            values[field.name] = built
    if values.keys() >= _required(kind).keys():
        return kind(**values)
    for written in _required(kind).values():
        if normalize_key(written) not in _given(raw):
            _add_error(faults, (*path, written), "is missing")
    return None


def _given(raw: Mapping[Any, Any]) -> set[str]:
    return {normalize_key(key) for key, value in raw.items() if value is not None}


def _unknown_key(key: str, kind: type[Record], given: set[str]) -> str | None:
    fields = fields_of(kind)
    if not kind.open_ended:
        return kind.hints.get(normalize_key(key)) or suggest(
            key, [*(field.encode_name for field in fields.values()), *kind.flat_keys]
        )
    near = get_close_matches(normalize_key(key), kind.typo_prone - given, n=1, cutoff=0.8)
    return f"did you mean {fields[near[0]].encode_name!r}? If not, rename or remove it" if near else None


def _reader(kind: Any) -> Reader:
    """Made once for each field, since taking a type apart costs more than reading a value."""
    if kind is object:
        return lambda raw, path, faults: raw
    origin, arguments = get_origin(kind), get_args(kind)
    is_union = origin in (Union, types.UnionType)
    takes_text = is_union or origin is Literal or kind in (str, Any)
    read: Reader
    if is_union:
        choices = [_reader(member) for member in arguments if member is not types.NoneType]
        read = partial(_one_of, choices, types.NoneType in arguments)
    elif origin in (list, dict):
        read = partial(_list if origin is list else _dict, _reader(arguments[-1]))
    elif origin is Literal:
        read = partial(_choice, arguments)
    elif isinstance(kind, type) and issubclass(kind, Record):
        read = partial(_record, kind)
    elif kind is str:
        read = _text
    elif kind is Any:
        read = _free_form
    else:
        read = partial(_scalar, kind)

    def read_as_given(raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
        if isinstance(raw, str):
            if kind is str:
                return replace_surrogates(str(raw))
            if not takes_text and isinstance(raw, cells.Cell):
                try:
                    raw = _from_cell(raw, kind)
                except ValueError as error:
                    return _add_error(faults, path, str(error))
        elif isinstance(raw, NumberWithSpelling):
            if kind is str:
                raw = raw.spelling
            elif not is_union:
                raw = int(raw)
        elif hasattr(raw, "tolist") and not hasattr(raw, "columns"):
            raw = raw.tolist()
        return read(raw, path, faults)

    return read_as_given


def _list(read: Reader, raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    return [read(item, (*path, i), faults) for i, item in enumerate(cells.as_list(raw))]


def _dict(read: Reader, raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    if not isinstance(raw, _MAPPINGS):
        return _add_error(faults, path, f"expected keys and values, got {_describe(raw)}")
    return {
        replace_surrogates(str(key)): read(value, (*path, str(key)), faults) for key, value in raw.items()
    }


def _choice(choices: tuple[str, ...], raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    if (choice := str(raw).strip().lower()) in choices:
        return choice
    return _add_error(faults, path, f"{_describe(raw)} is not known; {suggest(choice, choices)}")


def _scalar(kind: Any, raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    try:
        return msgspec.convert(raw.strip() if isinstance(raw, str) else raw, kind, strict=False)
    except msgspec.ValidationError as error:
        wanted = str(error).split(", got")[0].removeprefix("Expected ")
        for name, word in (("`int`", "a whole number"), ("`float`", "a number"), ("`bool`", "true or false")):
            wanted = wanted.replace(name, word)
        return _add_error(faults, path, f"expected {wanted}, got {_describe(raw)}")


def _from_cell(cell: str, kind: Any) -> Any:
    """What the text of a table's cell means, in a field of this kind."""
    kind, inner = (get_origin(kind) or kind), get_args(kind)
    kind = inner[0] if kind is Annotated else kind
    if kind in (int, float):
        return cells.parse_number(cell)
    if kind is bool and (truth := cells.parse_bool(cell)) is not None:
        return truth
    item = inner[0] if kind is list else kind
    if item == str | list[str]:
        item = str
    fields = fields_of(item) if isinstance(item, type) and issubclass(item, Record) else {}
    is_structure = fields or kind is dict or (kind is list and item is not str)
    parsed = cells.parse_structure(cell) if is_structure else None
    # A passage or an error message may itself be JSON, with none of the record's keys.
    is_text = isinstance(parsed, dict) and fields.keys() & {"text", "message"}
    if parsed is not None and not (is_text and fields.keys().isdisjoint(map(normalize_key, parsed))):
        return parsed
    # Names are split, also where they are short for records such as tool calls. A passage is left whole.
    return cells.split_items(cell) if kind is list and (item is str or "name" in fields) else str(cell)


def _one_of(
    readers: list[Reader], optional: bool, raw: Any, path: FieldPath, faults: list[FieldError]
) -> Any:
    if raw is None and optional:
        return None
    attempts: list[list[FieldError]] = []
    for read in readers:
        attempts.append([])
        built = read(raw, path, attempts[-1])
        if not attempts[-1]:
            return built
    # For a list, an error in an item is more useful than "expected text".
    in_items = (found for found in attempts if isinstance(raw, list) and len(found[0].path) > len(path))
    faults.extend(next(in_items, attempts[0]))
    return None


def _text(raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    if isinstance(raw, str | PurePath) or type(raw) is int:
        return replace_surrogates(str(raw))
    # 1.10 and `no` have already lost their spelling, so guessing would change the text.
    advice = "; put it in quotes" if isinstance(raw, float | bool) else ""
    return _add_error(faults, path, f"expected text, got {_describe(raw)}{advice}")


def _free_form(raw: Any, path: FieldPath, faults: list[FieldError]) -> Any:
    if len(path) > DEEPEST_NESTING:
        return _add_error(faults, path[:3], f"is nested more than {DEEPEST_NESTING} levels deep")
    if type(raw) is str or isinstance(raw, cells.Cell):
        return replace_surrogates(str(raw))
    if isinstance(raw, dict):
        return {
            replace_surrogates(str(key)): _free_form(value, (*path, str(key)), faults)
            for key, value in raw.items()
        }
    if isinstance(raw, list | tuple):
        return [_free_form(item, (*path, i), faults) for i, item in enumerate(raw)]
    return int(raw) if isinstance(raw, NumberWithSpelling) else raw


def _add_error(faults: list[FieldError], path: FieldPath, message: str) -> Any:
    faults.append(FieldError(path, message))


def _describe(raw: Any) -> str:
    # A container may hold a secret, and is long anyway.
    if isinstance(raw, list | dict) or hasattr(raw, "columns"):
        return "keys and values" if isinstance(raw, dict) else f"a {type(raw).__name__}"
    return shorten(replace_surrogates(repr(raw)), 60)
