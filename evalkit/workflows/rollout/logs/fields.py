"""Reads the times, numbers and errors in a logged record, however they are written."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from math import nan
from typing import Any

from evalkit.records.outputs import Failure
from evalkit.util.clock import epoch_seconds
from evalkit.util.encoding import replace_surrogates
from evalkit.util.error_kinds import error_kind
from evalkit.util.wording import listing

# Marks an error type that was taken from a message, and so may hold live text.
UNTYPED = "untyped: "
# A name with at most one short number in it, such as `E7042` or `S3Error`. Longer numbers are ids.
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z_.-]{0,59}(\d{1,5}[A-Za-z_.-]{0,40})?|-?\d{1,5}|0x[\dA-Fa-f]{1,8}")
_CODE = r"[A-Z][A-Z_-]{0,19}\d{2,5}"
_CODE_IN_MESSAGE = re.compile(rf"(?i:error:? )?(?i:code:? )?[\[(]?({_CODE}|\d{{4,5}})(?:[\]):]| - |$)")
_STATUS = re.compile(r"[1-5]\d\d")
_BARE_TYPE = re.compile(r"[a-z_]{1,40}")
_NAMED_IN_MESSAGE = re.compile(r"[\w.]*(Error|Exception|Timeout)\b|(?i:(http|status)?[ _]?[45]\d\d\b)")
_QUOTES_AND_NUMBERS = re.compile(rf"""(['"]).*?(\1|$)|(?<!\S)(?!\W?{_CODE}\W*(\s|$))\S*\d\S*""")


def first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def seconds(time: Any) -> float:
    """From ISO text, which is UTC unless it says otherwise, or from seconds or milliseconds since 1970."""
    if isinstance(time, str):
        try:
            return epoch_seconds(datetime.fromisoformat(time))
        except ValueError:
            return seconds(number(time))
    count = number(time)
    return count / 1000 if count > 1e11 else count


def number(value: Any) -> float:
    try:
        return nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        return nan


def failure(error: Any) -> Failure:
    """An error as logs write it: an object, a message or a status."""
    if not isinstance(error, dict):
        return Failure(_type_in(str(error)[:200]), replace_surrogates(str(error)))
    message = replace_surrogates(str(error.get("message") or ""))
    kind, code = error.get("type"), error.get("code")
    # OpenAI's `code` is the finer of the two. Other servers put the status there.
    if not kind or (code and not _STATUS.fullmatch(str(code))):
        kind = code
    if not kind or kind == "error":
        return Failure(_type_in(message[:200]), message)
    return Failure(error_type(str(kind)), message)


def error_type(kind: str) -> str:
    return kind if _IDENTIFIER.fullmatch(kind) else _untyped(kind)


def publishable_error_type(kind: str) -> str:
    """An error's type as reports show it. One that was taken from a message may hold live text."""
    if not kind.startswith(UNTYPED):
        return kind
    named = error_kind(kind)
    return f"a message about {named}" if named else "one known only by its message"


def publishable_finish_reasons(reasons: Iterable[str]) -> str:
    names = {reason if _IDENTIFIER.fullmatch(reason) else "a reason in free text" for reason in reasons}
    return listing(sorted(names))


@lru_cache(maxsize=4096)
def _type_in(message: str) -> str:
    if coded := _CODE_IN_MESSAGE.match(message):
        return coded[1]
    named = _NAMED_IN_MESSAGE.match(message)
    if named and _IDENTIFIER.fullmatch(name := named[0].replace(" ", "_")):
        return name
    if not message:
        return "error"
    return message if _BARE_TYPE.fullmatch(message) else _untyped(message)


def _untyped(message: str) -> str:
    """Messages with the same first words are one type. Quotations and numbers, except codes, are ignored."""
    opening = replace_surrogates(message[:200])
    words = " ".join(_QUOTES_AND_NUMBERS.sub("", opening).lower().split()[:4])
    # The fault may be named only further on, as in "Call to the backend failed: out of memory".
    named = "" if error_kind(words) else error_kind(re.sub(r"""(['"]).*?(\1|$)""", "", opening))
    return f"{UNTYPED}{words} ({named})" if named else UNTYPED + words
