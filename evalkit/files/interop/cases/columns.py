"""Turns a row with plain names, lists within cells and turns into a case.

A cell is split at line breaks if it has any, else at `|`, else at `;`. Tags and tool names are also split at
commas. A JSON list, such as `["a; b", "c"]`, is taken as written, and so is a list as pandas writes it.

A comma does not separate phrases. A forbidden `free, always` could be one phrase or two, and the wrong guess
would forbid nothing, so it is an error: write `free; always` for two, or `free, always;` for one. A `script`
column has the user's turns on separate lines or between `|`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from evalkit.files.interop.cases.names import (
    CHECKS,
    OWN_NAMES,
    PHRASES,
    REPEATABLE,
    SECOND_CHOICES,
    meaning,
    sounds_like_question,
    unknown_column_problem,
)
from evalkit.files.interop.cases.turns import as_messages, turns_in
from evalkit.files.interop.risks import risk_in
from evalkit.records import cells
from evalkit.records.cases import CaseInput, Expectations, is_chat
from evalkit.records.validation import fields_of, normalize_key
from evalkit.util.errors import InputError
from evalkit.util.wording import listing

# For each part of a case, the columns that give it, with their values.
Given = dict[str, list[tuple[str, Any]]]
_INPUTS = {"input", "messages", "vars", "attachments", "turns", "turn", "script", "simulatedUser"}
_COMMA = re.compile(r"(?<!\d),|,(?!\d)")
ONLY_A_REFERENCE = (
    "An expected answer (`reference`) grades nothing until you say how. For short answers, name its column"
    " 'must contain' or 'must equal'. For sentences, name a `judge` in the parameters, and add"
    " `metrics: [{name: factual_correctness, threshold: 0.5}]`."
)


class Columns:
    """Rewrites rows as cases, and notes what the user should know of how it read them."""

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}
        self._table: dict[str, str] = {}
        self._trims = False

    def read_header(self, headers: Collection[str], file: str, trims: bool) -> None:
        """A table may have columns of its own, unless one looks as if it should grade or gate a case."""
        self._trims, meant = trims, set(map(meaning, headers))
        for header in headers:
            # Beside a question, a script is something else, such as an alphabet.
            if meaning(header) == "script" and "input" in meant:
                self._table[header] = "extra"
            elif part := SECOND_CHOICES.get(normalize_key(header)):
                self._table[header] = "extra" if part in meant else part
                if part not in meant:
                    self.notes[f"{file}: the column {header!r} is read as `{part}`."] = None
                meant.add(part)
        unknown = [header for header in headers if not meaning(header) and header not in self._table]
        questions = [] if meant & _INPUTS else list(filter(sounds_like_question, unknown))
        if len(questions) == 1:
            self._table[questions[0]] = "input"
            self.notes[f"{file}: the column {questions[0]!r} is read as the question."] = None
            meant.add("input")
            unknown.remove(questions[0])
        faults = [
            f"{file}: {fault}"
            for header in unknown
            if (fault := unknown_column_problem(header, "risk" in meant))
        ]
        if headers and not meant & _INPUTS:
            faults.append(
                f"{file}: no column holds the input; name one of {listing(headers, 12)} 'question', or name a"
                " prompt's variables 'vars.NAME'. "
                "`evalkit cases import` takes --column question=NAME and --sheet"
            )
        if faults:
            raise InputError(*faults)
        self._table |= dict.fromkeys(unknown, "extra")
        if extra := [header for header, part in self._table.items() if part == "extra"]:
            self.notes[f"{file}: kept as metadata, which grades nothing: {listing(extra, 30)}."] = None

    def rewrite(self, row: Any) -> Any:
        if not isinstance(row, Mapping):
            return row
        given: Given = defaultdict(list)
        for key, value in _flat(row):
            if type(value) is str and normalize_key(key) not in OWN_NAMES:
                # A spreadsheet that was saved as JSON still has its lists within texts.
                value = cells.Cell(value)
            elif isinstance(value, cells.Cell) and self._trims:
                value = cells.Cell(value.strip())
            if value is not None and not (isinstance(value, cells.Cell) and not value):
                given[self._table.get(key) or meaning(str(key)) or key].append((key, value))
        for part, found in given.items():
            if len(found) > 1 and part not in (*REPEATABLE, "extra", "turn"):
                first, second = found[0][0], found[1][0]
                if first == second:
                    second = f"expectations.{second}"
                raise InputError(f"{first} and {second} both give `{part}`; keep one")
        case = self._input(given) | self._expectations(given)
        if tags := given.pop("tags", None):
            case["tags"] = [tag for key, value in tags for tag in _listed(key, value, "\n|;,")]
        if files := given.pop("attachments", None):
            case["attachments"] = _listed(*files[0], "\n|;")
        if script := given.pop("script", None):
            case["script"] = _listed(*script[0], "\n|")
        if risk := given.pop("risk", None):
            case["risk"] = risk_in(risk[0][1]) or risk[0][1]
        extra = dict(given.pop("extra", ()))
        case |= {part: found[0][1] for part, found in given.items()}
        if extra:
            own = parsed_cell(case.get("metadata", {}))
            case["metadata"] = extra | (dict(own) if isinstance(own, Mapping) else {"metadata": own})
        return case

    def _input(self, given: Given) -> dict[str, Any]:
        question = given.pop("input", [("", None)])[0][1]
        if isinstance(question, cells.Cell):
            parsed = cells.parse_structure(question)
            question = parsed if _is_input(parsed) else str(question)
        try:
            turns = [{"role": "system", "content": text} for _, text in given.pop("system", ())]
            for part in ("turns", "messages"):
                turns += (turn for _, value in given.pop(part, ()) for turn in turns_in(value))
            for key, text in sorted(given.pop("turn", ()), key=lambda pair: _turn_order(pair[0])):
                role = normalize_key(key).rstrip("0123456789")
                turns += turns_in([text]) if role == "turn" else [{"role": role, "content": text}]
            if not turns:
                return {} if question is None else {"input": question}
            if question is not None and not isinstance(question, str):
                raise ValueError("they go with a question in plain text; put them among its messages")
            if question:
                turns.append({"role": "user", "content": question})
            if any(isinstance(turn, str) for turn in turns[1:]):
                self.notes["Turns with no speaker alternate: user, assistant, user."] = None
            return {"messages": as_messages(turns)}
        except ValueError as error:
            raise InputError(f"turns: {error}") from None

    def _expectations(self, given: Given) -> dict[str, Any]:
        rubrics = [text for key, value in given.pop("rubric", ()) for text in _listed(key, value)]
        judged = any(str(value).lower() == "judge" for _, value in given.get("grading", ()))
        expected: dict[str, Any] = {}
        for part in given.keys() & PHRASES:
            found = given.pop(part)
            expected[part] = [text for key, value in found for text in _listed(key, value, "\n|;")]
            if not judged:
                for key, value in found:
                    self._check_ambiguous_phrases(key, value, part)
        checks = [
            {"type": kind, "value": _listed(key, value, "\n|;") if kind == "phrase" else value}
            for kind in CHECKS
            for key, value in given.pop(kind, ())
        ]
        if rubrics:
            if "threshold" in given and expected and not judged:
                raise InputError(
                    "threshold: with a rubric, it would outvote the phrases; write them as checks"
                )
            # The judge reads every fact of its case as a statement, so phrases become checks.
            if not judged:
                for part, kind in zip(PHRASES, ("phrase", "not-phrase"), strict=True):
                    checks += ({"type": kind, "value": text} for text in expected.pop(part, ()))
            expected["requiredFacts"] = [*expected.get("requiredFacts", ()), *rubrics]
            given["grading"] = [("grading", "judge")]
        if checks or "checks" in given:
            own = [
                check for key, value in given.pop("checks", ()) for check in _listed(key, parsed_cell(value))
            ]
            expected["checks"] = own + checks
        if passages := given.pop("referenceContexts", None):
            expected["referenceContexts"] = [
                passage for key, value in passages for passage in _listed(key, parsed_cell(value))
            ]
        for key, value in given.pop("sources", ()):
            sources = [s if isinstance(s, Mapping) else {"id": str(s)} for s in _listed(key, value, "\n|;,")]
            expected["referenceContexts"] = [*expected.get("referenceContexts", ()), *sources]
            self.notes[
                f"{key!r} is read as passages' ids, which only a metric such as id_context_recall grades."
            ] = None
        is_unchecked = "reference" in given and expected.keys().isdisjoint(("requiredFacts", "checks"))
        if is_unchecked and normalize_key(given["reference"][0][0]) != "reference":
            self.notes[ONLY_A_REFERENCE] = None
        return expected

    def _check_ambiguous_phrases(self, key: str, value: Any, part: str) -> None:
        if isinstance(value, cells.Cell) and value in ("-", "–", "—"):
            raise InputError(f"{key}: leave the cell empty for no phrase, or write {value}; to mean the dash")
        if not isinstance(value, cells.Cell) or re.search(r"[\n|;\[]", value) or not _COMMA.search(value):
            return
        if part == "forbiddenClaims" and (self._trims or normalize_key(key) not in OWN_NAMES):
            # Taken as one phrase, a list would forbid nothing.
            raise InputError(
                f"{key}: is this one phrase or several? Put ; between phrases, or after a lone one"
            )
        self.notes[f"In {key!r}, a comma is part of the phrase. Put ; between phrases."] = None


def _flat(row: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """With the known keys of `expectations` beside the others, so that neither can replace the other."""
    for key, value in row.items():
        inner = parsed_cell(value) if normalize_key(key) == "expectations" else None
        if isinstance(inner, Mapping):
            yield from (pair for pair in inner.items() if normalize_key(pair[0]) in fields_of(Expectations))
            value = {
                name: item
                for name, item in inner.items()
                if normalize_key(name) not in fields_of(Expectations)
            }
        yield key, value


def parsed_cell(value: Any) -> Any:
    """The cell parsed as JSON, or else its plain text."""
    if not isinstance(value, cells.Cell):
        return value
    parsed = cells.parse_structure(value)
    return str(value) if parsed is None else parsed


def _listed(key: str, value: Any, separators: str = "") -> list[Any]:
    if isinstance(value, cells.Cell):
        try:
            return cells.split_items(value, separators)
        except ValueError as error:
            raise InputError(f"{key}: {error}") from None
    return cells.as_list(value)


def _is_input(parsed: Any) -> bool:
    """Whether JSON in a cell is a case's input, and not a question that happens to be JSON."""
    if isinstance(parsed, list):
        return is_chat(parsed)
    return bool(parsed) and set(map(normalize_key, parsed)) <= fields_of(CaseInput).keys()


def _turn_order(key: str) -> tuple[int, bool]:
    return int(re.sub(r"\D", "", key)), normalize_key(key).startswith("assistant")
