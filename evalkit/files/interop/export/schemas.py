"""JSON Schemas for editors and other tools, made from the records with their shorthand forms.

An editor with the YAML language server checks and completes a parameter file that starts with
`# yaml-language-server: $schema=../schemas/parameters.schema.json`.

The schemas know camelCase, snake_case and the shorthand forms. evalkit itself also takes other letter case
and the plain column names, and checks more than a schema can, such as check types and patterns.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import inspect

from evalkit.records.cases import Case, CaseInput, Expectations
from evalkit.records.outputs import Output
from evalkit.records.parameters import Parameters
from evalkit.records.validation import Record
from evalkit.util.docstrings import field_descriptions

RECORDS: dict[str, type[Record]] = {"case": Case, "output": Output, "parameters": Parameters}
Schema = dict[str, Any]
# Values to try on a record's `expand`, each with the schema of every value of its kind.
_SHORTHANDS: list[tuple[Any, Schema]] = [
    ("any text", {"type": "string"}),
    ([], {"type": "array", "items": {"type": "object", "required": ["role"]}}),
    (True, {"type": "boolean"}),
]
_WORDS = ("approved", "everything", "all")


def schema_text(name: str) -> str:
    definitions: dict[str, Schema] = {}
    kind = RECORDS[name]
    _schema(inspect.type_info(kind), definitions)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"evalkit {name}"}
    return json.dumps(head | definitions.pop(kind.__name__) | {"$defs": definitions}, indent=1) + "\n"


def _schema(kind: inspect.Type, definitions: dict[str, Schema]) -> Schema:
    match kind:
        case inspect.StructType(cls=record) if issubclass(record, Record):
            if record.__name__ not in definitions:
                # A record may hold its own kind, so its name is reserved while its parts are added.
                definitions[record.__name__] = {}
                schema = _record(record, definitions)
                del definitions[record.__name__]
                definitions[record.__name__] = schema
            return {"$ref": f"#/$defs/{record.__name__}"}
        case inspect.UnionType(types=kinds):
            return {"anyOf": [_schema(member, definitions) for member in kinds]}
        case inspect.ListType(item_type=item):
            single = _schema(item, definitions)
            return {"anyOf": [{"type": "array", "items": single}, single]} if single else {}
        case inspect.DictType(value_type=value):
            return {"type": "object", "additionalProperties": _schema(value, definitions)}
        case inspect.LiteralType(values=values):
            return {"enum": list(values)}
        case inspect.IntType() | inspect.FloatType():
            bounds = {"minimum": kind.ge, "exclusiveMinimum": kind.gt, "maximum": kind.le}
            limits = {key: bound for key, bound in bounds.items() if bound is not None}
            return {"type": "integer" if isinstance(kind, inspect.IntType) else "number", **limits}
        case inspect.StrType():
            return {"type": ["string", "integer"]}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.NoneType():
            return {"type": "null"}
    return {}


def _record(record: type[Record], definitions: dict[str, Schema]) -> Schema:
    # A case may name the parts of its input and expectations directly.
    parts = (record, CaseInput, Expectations) if record is Case else (record,)
    properties: dict[str, Schema] = {}
    for part in parts:
        described = field_descriptions(part)
        for field in msgspec.structs.fields(part):
            schema = _schema(inspect.type_info(field.type), definitions)
            if field.name in described:
                schema["description"] = described[field.name]
            properties |= dict.fromkeys(_spellings(field.encode_name), schema)
    needed = [_spellings(field.encode_name) for field in msgspec.structs.fields(record) if field.required]
    needed += ([name] for name in getattr(record, "required", ()))
    if record is Case:
        needed = [["input", "messages", "vars", "script", *_spellings("simulatedUser")]]
    full: Schema = {"type": "object", "properties": properties, "additionalProperties": record.open_ended}
    if needed:
        full["allOf"] = [{"anyOf": [{"required": [name]} for name in names]} for names in needed]
    short = [schema for value, schema in _SHORTHANDS if isinstance(record.expand(value), Mapping)]
    if {"type": "string"} not in short:
        short += ({"const": word} for word in _WORDS if isinstance(record.expand(word), Mapping))
    return {"anyOf": [full, *short]} if short else full


def _spellings(name: str) -> list[str]:
    snake = re.sub(r"[A-Z]", lambda found: f"_{found[0].lower()}", name)
    return list(dict.fromkeys([name, snake, re.sub(r"_(\w)", lambda found: found[1].upper(), snake)]))
