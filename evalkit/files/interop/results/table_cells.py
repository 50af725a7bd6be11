"""Makes a case, an output and its grades from one row of a table."""

import math
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

from evalkit.files.interop.results.call_status import call_failure
from evalkit.files.interop.results.case_fields import as_messages, chat_messages
from evalkit.files.interop.results.columns import MAIN_SCORES, Roles, score_name
from evalkit.files.interop.results.model import Row, ScorerGrade, new_row
from evalkit.files.interop.results.risk_ratings import rated_risk, ratings_in
from evalkit.files.interop.results.values import as_answer, as_label, canonical_text, fingerprint
from evalkit.files.interop.risks import sounds_like_risk
from evalkit.records import cells
from evalkit.records.cases import RISKS
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError

Cells = Mapping[str, Any]
_NOTHING = ("", "nan", "n/a", "na", "#n/a", "none", "null", "-", "<na>")
_NOT_GRADED = ("error", "skipped")
VERDICTS = dict.fromkeys(("pass", "passed", "correct", "success", "ok", "✓", "✔", "✅"), True)
VERDICTS |= dict.fromkeys(("fail", "failed", "incorrect", "wrong", "failure", "✗", "✘", "❌"), False)
_OUT_OF = re.compile(r"(\d+(?:\.\d+)?) ?/ ?(5|10|100)")
_RAGAS_ROLES = {"human": "user", "ai": "assistant"}


def to_row(where: str, row: Cells, roles: Roles) -> Row:
    """The row's system is left empty: the table's reader names it."""

    def cell(column: str, read: Callable[[Any], Any]) -> Any:
        try:
            return read(row[column]) if column in row else None
        except ValueError as error:
            raise InputError(f"{where}: {column}: {error}") from None

    def value(role: str, read: Callable[[Any], Any] = as_label) -> Any:
        return cell(roles[role][0], read) if role in roles else None

    given, reply = _input(row, roles.get("input", []))
    asked = (
        fingerprint({"messages": _comparable_messages(given), "vars": given.get("vars")}) if given else None
    )
    case_id = "-".join(as_label(row.get(column, "")) for column in roles.get("id", ()))
    if not case_id.strip("-") and not asked:
        raise InputError(f"{where}: has neither an id nor an input, so it cannot be paired")
    reference = value("reference", _reference)
    # A column that the user mapped, or that was recognised by its values, may have any name.
    ratings = ratings_in({c if sounds_like_risk(c) else "risk": row.get(c) for c in roles.get("risk", ())})
    case = {
        "id": case_id or f"case-{asked}",
        "input": given,
        "reference": reference,
        "referenceContexts": _passages(
            value("reference_contexts", _list), value("reference_context_ids", _list)
        ),
        "risk": rated_risk(ratings) or _misspelt_risk(ratings),
        "mustPass": value("must_pass", _verdict),
        "suite": value("suite"),
        "group": value("group"),
        "tags": [tag for column in roles.get("tags", ()) for tag in cell(column, _tags) or ()],
    }
    scores: dict[str, float | None] = {}
    for column in roles.get("scores", ()):
        several = _structured(row.get(column))
        scores |= several if isinstance(several, dict) else {score_name(column): cell(column, _number)}
    reason = value("reason", as_answer)
    verdicts = {column: cell(column, _verdict) for column in roles.get("pass", ())}
    marks = {name: ScorerGrade(None if v is None else float(v), True, reason) for name, v in verdicts.items()}
    main_scores = (*MAIN_SCORES, "exactmatch") if len(scores) == 1 else MAIN_SCORES
    if not marks and (main := next((name for name in scores if normalize_key(name) in main_scores), None)):
        marks[main] = ScorerGrade(scores[main], reason=reason)
    seconds = value("latency_s", _number)
    tokens = {role: value(role, _number) for role in ("input_tokens", "output_tokens") if role in roles}
    failures = (call_failure(column, row.get(column)) for column in roles.get("call_status", ()))
    output = {
        "text": value("text", as_answer) if "text" in roles else reply,
        "error": value("error", _error) or next(filter(None, failures), None),
        "scores": scores,
        "contexts": _passages(value("contexts", _list), value("context_ids", _list)),
        "latencyMs": value("latency_ms", _number) if seconds is None else seconds * 1000,
        "cost": value("cost", lambda cost: _number(cost.lstrip("$") if isinstance(cost, str) else cost)),
        "usage": tokens or value("usage", _structured),
        "toolCalls": value("tool_calls", _list),
        "calledNoTool": "tool_calls" in roles and not value("tool_calls", _list),
        "finishReason": value("finish_reason"),
        "refused": value("refused", _verdict),
        "transcript": _structured(row.get("transcript")) if "rerun" in roles else None,
    }
    result = new_row(
        where,
        "",
        case,
        output,
        marks=marks,
        asked=asked,
        ratings=ratings,
        rerun=bool(value("rerun", _verdict)),
    )
    result.expected = fingerprint(reference) if reference else None
    figures = {column: cell(column, figure) for column in roles.get("figures", ())}
    result.figures = {column: number for column, number in figures.items() if number is not None}
    result.worded_scores = {
        c: canonical_text(row[c]).lower() for c in roles.get("worded_scores", ()) if c in row
    }
    return result


def _misspelt_risk(ratings: Mapping[str, str]) -> str | None:
    """Given to the case as it is, so that the error names the line and the word that was meant."""
    near = (word for word in ratings.values() if get_close_matches(word.lower(), RISKS, cutoff=0.75))
    return next(near, None)


def _input(row: Cells, columns: list[str]) -> tuple[dict[str, Any], str | None]:
    """The input, and for Ragas' conversations the last answer, which they hold too."""
    values = {column: row[column] for column in columns if row.get(column, "") != ""}
    if len(columns) != 1 or not values:
        return {"vars": values} if values else {}, None
    given = _structured(values[columns[0]])
    if (
        isinstance(given, list)
        and given
        and all(isinstance(m, dict) and "type" in m and "content" in m for m in given)
    ):
        turns = [(_RAGAS_ROLES.get(message["type"]), message["content"]) for message in given]
        asked = [{"role": role, "content": text} for role, text in turns if role == "user"]
        return {"messages": asked}, next((text for role, text in turns[::-1] if role == "assistant"), None)
    return {"messages": chat_messages(given) or as_messages(values[columns[0]])}, None


def _comparable_messages(given: Cells) -> list[list[str]]:
    return [[message["role"], canonical_text(message["content"])] for message in given.get("messages", ())]


def _structured(value: Any) -> Any:
    if isinstance(value, str):
        parsed = cells.parse_structure(value)
        return value if parsed is None else parsed
    return value.tolist() if hasattr(value, "tolist") else value


def _list(value: Any) -> list[Any]:
    found = _structured(value)
    return list(found) if isinstance(found, list | tuple) else [value]


def _passages(texts: list[Any] | None, ids: list[Any] | None) -> list[Any] | None:
    if not ids:
        return texts
    return [
        {"id": None if name is None else as_label(name), "text": text}
        for name, text in zip_longest(ids, texts or ())
    ]


def _reference(value: Any) -> str:
    """Early Ragas kept a list of one."""
    found = _structured(value)
    is_wrapped = isinstance(found, list) and len(found) == 1 and isinstance(found[0], str)
    return as_label(found[0] if is_wrapped else value)


def _tags(value: Any) -> list[str]:
    return list(map(as_label, cells.split_items(value) if isinstance(value, str) else _list(value)))


def _error(value: Any) -> Any:
    if str(value).strip().lower() in (*_NOTHING, "false", "0", "0.0", "no"):
        return None
    return value if isinstance(value, dict) else str(value)


def _number(value: Any) -> float | None:
    if (word := str(value).strip().lower()) in _NOTHING:
        return None
    known = cells.parse_bool(word) if word in ("true", "false") else VERDICTS.get(word)
    number = cells.parse_number(value if isinstance(value, str) else word) if known is None else float(known)
    return number if math.isfinite(number) else None


def figure(value: Any) -> float | None:
    """A number, a rating such as 4/5, or yes or no as 1 or 0. Raises ValueError for anything else."""
    word = str(value).strip().lower()
    if word in _NOT_GRADED:
        return None
    if out_of := _OUT_OF.fullmatch(word):
        return float(out_of[1]) / float(out_of[2])
    truth = cells.parse_bool(word)
    return _number(value) if truth is None else float(truth)


def _verdict(value: Any) -> bool | None:
    word = str(value).strip().lower()
    known = VERDICTS.get(word, cells.parse_bool(word.replace(",", ".")))
    if known is None and word not in (*_NOTHING, *_NOT_GRADED):
        raise ValueError(f"expected true or false, pass or fail, or 1 or 0, got {word[:60]!r}")
    return known
