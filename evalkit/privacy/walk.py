"""Copies a record of any kind, passing each of its texts through the rules."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import msgspec

from evalkit.privacy.patterns import MARK, Patterns
from evalkit.privacy.quotes import Quotes
from evalkit.privacy.roles import USUAL_CODE, Role, is_record, text_fields
from evalkit.records.cases import Case, Check
from evalkit.records.outputs import Failure, Output
from evalkit.records.trials import CheckResult
from evalkit.records.validation import normalize_key
from evalkit.util.error_kinds import error_kind

Path = tuple[str, ...]
# These fields of an output are remarks about it.
_REMARKS = ("error", "pass_reason")
# Shorter ones turn up by chance: "3" is an answer, and also a count in a gate's detail.
_SHORTEST_VALUE, _SHORTEST_QUOTED_SOURCE = 3, 12


@dataclasses.dataclass
class Walk:
    """Sources are the texts of cases, checks and outputs. Any other text is a remark, and may quote them."""

    patterns: Patterns
    quotes: Quotes
    rename: Callable[[str], str]
    fields: Collection[Path]
    withholds_sources: bool = False
    withholds_remarks: bool = False
    withholds_check_names: bool = False
    # Whether remarks are searched for the texts that were withheld so far.
    finds_quotes: bool = False
    # Values to hide wherever they are repeated.
    values: re.Pattern[str] | None = None
    # Results: the paths where anything was hidden, and the withheld values of variables and metadata.
    touched: set[Path] = dataclasses.field(default_factory=set)
    withheld_values: set[str] = dataclasses.field(default_factory=set)

    def copy(self, value: Any, path: Path = (), role: Role = "text", is_source: bool = False) -> Any:
        if value is None or value is msgspec.UNSET or callable(value):
            return value
        if isinstance(value, str):
            return value and self._text(value, path, role, is_source)
        kind: type = type(value)
        if is_record(kind):
            return self._record(value, path, is_source)
        if isinstance(value, list | tuple | set):
            return type(value)(self.copy(item, path, role, is_source) for item in value)
        if isinstance(value, Mapping):
            return self._mapping(value, path, role, is_source)
        if role != "free" and isinstance(value, int | float):
            return value
        # A phone number may well be a number.
        redacted = self._text(str(value), path, role, is_source)
        return value if redacted == str(value) else redacted

    def _record(self, record: Any, path: Path, is_source: bool) -> Any:
        is_source = is_source or isinstance(record, Case | Check | Output)
        kind: type = type(record)
        changes = {
            field.name: self.copy(
                value, (*path, field.step), field.role, is_source and field.name not in _REMARKS
            )
            for field in text_fields(kind)
            if (value := getattr(record, field.name)) or field.role == "free"
        }
        if isinstance(record, CheckResult):
            # A check's name is made of the expectations alone, so it can stay when its reason is hidden.
            name = (
                record.kind
                if self.withholds_check_names
                else self._hide_matches(record.name, is_source=False)
            )
            changes["name"] = name
        if (
            isinstance(record, Failure)
            and changes.get("type") in (MARK, "error")
            and MARK in changes.values()
        ):
            # The kind of fault is in evalkit's own words, so it can be named where the error is withheld.
            named = error_kind(str(record))
            changes["type"] = f"an error about {named}" if named else changes["type"]
        if isinstance(record, msgspec.Struct):
            return msgspec.structs.replace(record, **changes)
        if hasattr(record, "_replace"):
            return record._replace(**changes)
        return dataclasses.replace(record, **changes)

    def _mapping(self, mapping: Mapping[Any, Any], path: Path, role: Role, is_source: bool) -> dict[Any, Any]:
        is_message = path[-1:] == ("messages",) and "role" in mapping
        speaker = {"role": self.patterns.hide(str(mapping["role"]))} if is_message else {}
        if role == "free" and mapping and self._withholds(path, is_source):
            for text in _texts_in({key: item for key, item in mapping.items() if key not in speaker}):
                self._withhold(text, path, is_source)
            self.touched.add(path)
            return speaker | {"content" if speaker else MARK: MARK}
        copied = {}
        for key, item in mapping.items():
            name = self._text(str(key), path, "label", is_source) if role in ("free", "label") else key
            copied[name] = self.copy(item, (*path, normalize_key(key)), role, is_source)
        return copied | speaker

    def _text(self, text: str, path: Path, role: Role, is_source: bool) -> str:
        if role == "id":
            redacted = self.rename(text)
        elif role == "gate":
            redacted = re.sub(
                r"(:tag:|:suite:)(.+)", lambda found: found[1] + self.patterns.hide(found[2]), text
            )
        elif role == "code" and self.withholds_sources:
            redacted = text if USUAL_CODE.fullmatch(text) else MARK
        elif role in ("label", "code"):
            redacted = self.patterns.hide(text)
        elif self._withholds(path, is_source):
            redacted = self._withhold(text, path, is_source)
        else:
            redacted = self._hide_matches(text, is_source)
        if redacted != text:
            self.touched.add(path)
        return redacted

    def _hide_matches(self, text: str, is_source: bool) -> str:
        if self.finds_quotes and not is_source:
            text = self.quotes.hide(text)
        text = self.patterns.hide(text, not is_source)
        return self.values.sub(MARK, text) if self.values else text

    def _withholds(self, path: Path, is_source: bool) -> bool:
        if self.withholds_sources if is_source else self.withholds_remarks:
            return True
        return any(path[at : at + len(rule)] == rule for rule in self.fields for at in range(len(path)))

    def _withhold(self, text: str, path: Path, is_source: bool) -> str:
        if len(text) >= (_SHORTEST_QUOTED_SOURCE if is_source else _SHORTEST_VALUE):
            self.quotes.add(text)
        if len(text.strip()) >= _SHORTEST_VALUE and ("vars" in path or "metadata" in path):
            self.withheld_values.add(text.strip())
        return MARK


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
