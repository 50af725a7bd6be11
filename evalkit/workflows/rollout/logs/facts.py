"""What every log format is reduced to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from evalkit.records.finish_reasons import finish_of
from evalkit.records.health import Signal
from evalkit.records.outputs import Failure, Output
from evalkit.util.encoding import repair
from evalkit.util.wording import listing

# For a request that was logged without its response.
NO_RESPONSE = "no_response"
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


class Ending(NamedTuple):
    """How a request ended. An empty `error` is none, and an empty `finish` is not known."""

    error: str
    finish: str
    # Whether the answer was empty, or withheld by a filter.
    blank: bool
    # Whether the log holds the answer, or says that there was none.
    has_text: bool = False

    @classmethod
    def of(cls, error: str, finish: Any, blank: bool | None) -> "Ending":
        """`blank` is None where the log leaves the answer out."""
        reason = str(finish or "").strip().lower()
        kind = finish_of(reason)
        if kind in ("stop", "length", "tool_calls"):
            reason = kind
        elif kind == "missing":
            reason = ""
        if error or kind == "error":
            return cls(error or _typed(f"finished_with_{reason.partition(':')[0]}"), reason, False)
        # An answer that was cut off before its first word is counted once, as cut off.
        is_blank = kind == "filtered" or (bool(blank) and kind not in ("length", "tool_calls"))
        return cls("", reason, is_blank, blank is not None)

    @property
    def may_be_blank(self) -> bool:
        """Some loggers leave out a field that is empty."""
        return not (self.error or self.has_text or self.blank or self.finish in ("length", "tool_calls"))

    @property
    def cut_off(self) -> bool:
        return self.finish == "length" and not self.error

    @property
    def looped(self) -> bool:
        return finish_of(self.finish) == "repetition" and not self.error

    @property
    def is_unknown(self) -> bool:
        return finish_of(self.finish) == "unknown" and not self.error

    @property
    def other_fault(self) -> Signal | None:
        """What is wrong with an answer that neither failed nor was cut off."""
        if self.blank:
            return "filtered" if finish_of(self.finish) == "filtered" else "empty"
        return "looping" if self.looped else None

    @property
    def severity(self) -> int:
        """Of several records of one request, the most severe counts, so that a retry hides no failure."""
        signs = (
            self.error != NO_RESPONSE,
            self.error,
            self.cut_off,
            self.other_fault,
            self.is_unknown,
            self.finish,
        )
        return sum(bool(sign) << place for place, sign in enumerate(reversed(signs)))


# The arguments of `Ending.of`.
LoggedEnding = tuple[str, str | None, bool | None]
# The request id, seconds since the epoch, milliseconds of latency, and the ending.
RequestFacts = tuple[Any, float, float, LoggedEnding]


class Columns(NamedTuple):
    ids: list[str]
    times: ArrayLike
    latencies: ArrayLike
    endings: list[LoggedEnding]


@dataclass
class Exchange:
    """One request with its answer, texts included."""

    output: Output
    # Empty where the log does not hold the request.
    messages: list[dict[str, Any]] = field(default_factory=list)
    # The request's other fields, such as who asked.
    vars: dict[str, Any] = field(default_factory=dict)
    context_refs: list[str] = field(default_factory=list)
    uses_tools: bool = False


def first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def seconds(time: Any) -> float:
    """From ISO text, which is UTC unless it says otherwise, or from seconds or milliseconds since 1970."""
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return seconds(number(time))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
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
        return Failure(_type_in(str(error)[:200]), repair(str(error)))
    message = repair(str(error.get("message") or ""))
    kind, code = error.get("type"), error.get("code")
    # OpenAI's `code` is the finer of the two. Other servers put the status there.
    if not kind or (code and not _STATUS.fullmatch(str(code))):
        kind = code
    if not kind or kind == "error":
        return Failure(_type_in(message[:200]), message)
    return Failure(_typed(str(kind)), message)


def _typed(kind: str) -> str:
    return kind if _IDENTIFIER.fullmatch(kind) else _untyped(kind)


def publishable_error_type(kind: str) -> str:
    """An error's type as reports show it. One that was taken from a message may hold live text."""
    return "one known only by its message" if kind.startswith(UNTYPED) else kind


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
    return UNTYPED + " ".join(_QUOTES_AND_NUMBERS.sub("", repair(message[:200])).lower().split()[:4])
