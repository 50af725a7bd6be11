"""What every log format is reduced to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from evalkit.files.interop.spans.span import Span
from evalkit.records.finish_reasons import finish_of
from evalkit.records.health import Signal
from evalkit.records.outputs import Output
from evalkit.workflows.rollout.logs.fields import error_type

# For a request that was logged without its response.
NO_RESPONSE = "no_response"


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
            return cls(error or error_type(f"finished_with_{reason.partition(':')[0]}"), reason, False)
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
    # The span that it was read from, in a log of spans.
    span: Span | None = None
