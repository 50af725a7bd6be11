"""Takes the cases out of rows that hold more: a Langfuse export, or the outputs of an evalkit run."""

from collections.abc import Mapping
from typing import Any

from evalkit.files.interop.cases.names import SECOND_CHOICES, meaning
from evalkit.files.interop.risks import risk_in
from evalkit.files.readers.rows import PlacedRows
from evalkit.records.cases import is_chat, message_text
from evalkit.records.cells import Cell
from evalkit.records.validation import normalize_key
from evalkit.util.encoding import parse_json, to_json
from evalkit.util.errors import InputError
from evalkit.util.wording import counted

# Beside `input`, one set of keys that a dataset's items have, and one that traces and observations have.
_LANGFUSE_ITEM = {"datasetid", "datasetname", "sourcetraceid"}
_LANGFUSE_TRACE = {"timestamp", "starttime", "projectid", "htmlpath", "traceid", "sessionid", "userid"}
_LANGFUSE_TAKEN = {"id", "input", "expectedoutput", "tags", "metadata"}
_QUESTION_KEYS = ("question", "query", "input", "prompt", "message", "text", "userinput", "usermessage")
# What a row of outputs may say about its case.
_CASE_PARTS = ("id", "input", "risk", "mustPass", "tags", "suite", "group", "reference")

Extracted = tuple[PlacedRows, list[str]]


def cases_within(rows: PlacedRows, file: str) -> Extracted | None:
    """Rows of cases, and notes for the user. None if the rows are not such an export."""
    if len(rows) == 1 and isinstance(page := rows[0][1], Mapping) and page.keys() == {"data", "meta"}:
        # A page of Langfuse's API.
        items = page["data"] if isinstance(page["data"], list) else []
        rows = PlacedRows((f"{file}, item {number}", item) for number, item in enumerate(items, start=1))
    if not all(isinstance(row, Mapping) for _, row in rows):
        return None
    keys = {normalize_key(key) for _, row in rows for key in row}
    is_trace = {"id", "output"} <= keys and len(keys & _LANGFUSE_TRACE) > 1
    # A table with expectations of its own is a case file, wherever its other columns came from.
    known = {key for key in keys if meaning(key) or key in SECOND_CHOICES}
    if "input" in keys and known <= _LANGFUSE_TAKEN and (keys & _LANGFUSE_ITEM or is_trace):
        return _from_langfuse(rows, file)
    if "caseid" in keys and keys & {"text", "side"}:
        return _from_outputs(rows, file)
    return None


def _from_outputs(rows: PlacedRows, file: str) -> Extracted | None:
    parts = {meaning(key) for _, row in rows for key in row}
    if parts - {None, "metadata", *_CASE_PARTS}:
        return None  # A case file with a column `text`.
    if "input" not in parts:
        raise InputError(
            f"{file}: these look like outputs, which hold no questions. Import their run's folder instead, "
            "or name the column with the questions: --column question=NAME"
        )
    cases: dict[str, tuple[str, Any]] = {}
    for where, row in rows:
        case = {key: value for key, value in row.items() if meaning(key) in _CASE_PARTS}
        cases.setdefault(to_json(case), (where, case))
    note = f"{file} holds outputs. Their questions were taken, and their answers were not."
    return PlacedRows(cases.values()), [note]


def _from_langfuse(rows: PlacedRows, file: str) -> Extracted:
    cases, archived = PlacedRows(), 0
    for where, row in rows:
        given = {normalize_key(key): _decoded(value) for key, value in row.items()}
        if given.get("status") == "ARCHIVED":
            archived += 1
        elif asked := _input(given.get("input")):
            metadata = given.get("metadata")
            metadata = metadata if isinstance(metadata, dict) else {"metadata": metadata} if metadata else {}
            case = {"id": given.get("id"), "input": asked, "tags": given.get("tags"), "metadata": metadata}
            case |= {
                "risk": risk_in(metadata.get("risk", "")),
                "expected output": _text(given.get("expectedoutput")),
            }
            cases.append((where, {key: value for key, value in case.items() if value}))
    notes = [f"{file} is a Langfuse export. Inputs, expected outputs, tags and metadata were taken."]
    for count, which in ((archived, "archived"), (len(rows) - len(cases) - archived, "with no input")):
        if count:
            notes.append(f"Left out: {counted(count, 'row')} {which}.")
    return cases, notes


def _decoded(value: Any) -> Any:
    """A CSV export holds JSON in its cells, and a JSON export may hold it in strings."""
    while isinstance(value, str) and value[:1] + value[-1:] in ("{}", "[]", '""'):
        try:
            value = parse_json(str(value))
        except ValueError:
            break
    if isinstance(value, Cell):
        return None if value == "null" else str(value)
    return value


def _input(given: Any) -> Any:
    if isinstance(given, dict) and given.keys() == {"args", "kwargs"}:
        # The arguments of a function under Langfuse's decorator.
        args, named = given["args"], given["kwargs"]
        return _input(
            named if not args else args[0] if len(args) == 1 and not named else {"arguments": given}
        )
    if not given or isinstance(given, str) or is_chat(given):
        return given
    if not isinstance(given, dict):
        return {"vars": {"input": given}}
    if is_chat([given]):
        return [given]
    for key, value in given.items():
        if is_chat(value) or (isinstance(value, str) and normalize_key(key) in _QUESTION_KEYS):
            messages = value if is_chat(value) else [{"role": "user", "content": value}]
            return {"messages": messages, "vars": {name: given[name] for name in given if name != key}}
    return {"vars": given}


def _text(expected: Any) -> str | None:
    if isinstance(expected, dict):
        if is_chat([expected]):
            return message_text(expected)
        if len(expected) == 1 and {"answer", "output", "text", "response"} & expected.keys():
            [expected] = expected.values()
    return expected if expected is None or isinstance(expected, str) else to_json(expected)
