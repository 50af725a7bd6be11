"""An output: what a system answered on one trial of one case."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from msgspec import StructMeta, field

from evalkit.records import cells
from evalkit.records.cases import is_chat, message_text
from evalkit.records.finish_reasons import Finish, finish_of
from evalkit.records.usage import Usage as Usage
from evalkit.records.usage import reported_cost
from evalkit.records.validation import Amount, Count, Record
from evalkit.util.encoding import parse_json

Side = Literal["baseline", "candidate"]
SIDES: tuple[Side, Side] = ("baseline", "candidate")


class ToolCall(Record, rename="camel"):
    """A call that a system made to a tool.

    Args:
        name: The tool's name.
        input: Its arguments.
        output_summary: What it returned.

    Example:
        >>> output = evalkit.Output(text="Done.", tool_calls=[evalkit.ToolCall("refund", {"order": 7})])
    """

    open_ended: ClassVar[bool] = True

    name: str
    input: Any = None
    output_summary: Any = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        """Also takes a bare name, and OpenAI's form, whose arguments are JSON text that may be broken."""
        if isinstance(raw, str):
            return {"name": raw}
        if not isinstance(raw, Mapping):
            return raw
        nested = raw.get("function") or raw.get("custom")
        call = dict(nested if isinstance(nested, Mapping) else raw)
        for alias in call.keys() & {"arguments", "args"}:
            call["input"] = call.pop(alias)
            with suppress(ValueError, TypeError, AttributeError):
                call["input"] = parse_json(call["input"])
        return call


class Passage(Record):
    """A text that a system retrieved.

    Args:
        id: The source's id, if it has one.
        text: The text.

    Example:
        >>> output = evalkit.Output(text="30", contexts=[evalkit.Passage("refunds", "It takes 30 days.")])
    """

    open_ended: ClassVar[bool] = True

    id: str | None = None
    text: str = ""

    @classmethod
    def expand(cls, raw: Any) -> Any:
        return {"text": raw} if isinstance(raw, str) else raw


class Failure(Record):
    open_ended: ClassVar[bool] = True

    type: str = "error"
    message: str = ""

    @classmethod
    def expand(cls, raw: Any) -> Any:
        return {"message": raw} if isinstance(raw, str) else raw

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class _OptionalCaseId(StructMeta):
    """A system's reply needs no case id. A field's default would also let files leave it out unnoticed."""

    def __call__(cls, case_id: str = "", *values: Any, **fields: Any) -> Any:
        # Once the output is made, an empty list of calls looks like none given.
        if "tool_calls" in fields and not fields["tool_calls"]:
            fields["called_no_tool"] = True
        return super().__call__(case_id, *values, **fields)


class Output(Record, rename="camel", metaclass=_OptionalCaseId):
    """What a system answered on one trial. A function may return one in place of a text.

    It needs `text`, `tool_calls` or `error`. Other keys are ignored, unless one looks like a misspelling of
    these. A reply may be up to 32 MiB.

    Args:
        case_id: Which case it answers. A recorded output needs it, and a system's reply does not.
        trial: The number of the repeat, from 0.
        text: The answer.
        tool_calls: The calls that it made, as `{name, input, outputSummary}`. An empty list says that it made
            none.
        contexts: The passages that it retrieved, as texts or as `{id, text}`.
        finish_reason: Why the answer ended, in any provider's words.
        refused: Whether the provider marked it as a refusal.
        latency_ms: How long it took.
        cost: What it cost. A cost that is not known stays unknown, and is never 0.
        usage: Its tokens, such as `{inputTokens, outputTokens}`.
        model: The model that served it.
        error: Why there is no answer: a text, or `{type, message}`.
        passed: The verdict of a grader of your own. It counts as one more check.
        pass_reason: That grader's reason.
        scores: Scores by name. Each becomes a gated metric. One that is named like a built-in column, such as
            `cost` or `pass_rate`, becomes `cost_score` and so on.
        time, metadata: Stored with it.
        called_no_tool: evalkit sets this for an empty `toolCalls`, which is not stored, to tell it from a
            missing one.
        thinking_removed: evalkit sets this when it has moved thinking from the text to `metadata.reasoning`.
        transcript: The turns of a conversation, each an output with the `user` message that it answers; or
            chat messages. A recorded output without one, or with other user turns than the script, is not
            graded.
        ttft_ms: For a streamed answer, the time to its first token.

    Example:
        >>> evalkit.Output(text="Within 30 days.", cost=0.002).text
        'Within 30 days.'
    """

    open_ended: ClassVar[bool] = True
    needs_expanding: ClassVar[re.Pattern[str]] = re.compile(r'"toolCalls"\s*:\s*\[\s*\]|"transcript"')
    typo_prone: ClassVar[frozenset[str]] = frozenset({"pass", "scores", "error", "toolcalls", "finishreason"})

    if TYPE_CHECKING:
        case_id: str = ""
    else:
        case_id: str
    trial: Count = 0
    text: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    contexts: list[Passage] = field(default_factory=list)
    finish_reason: str | None = None
    refused: bool = False
    latency_ms: Amount | None = None
    cost: Amount | None = None
    usage: Usage | None = None
    model: str | None = None
    error: Failure | None = None
    passed: bool | None = field(default=None, name="pass")
    pass_reason: str | None = None
    scores: dict[str, float | bool | None] = field(default_factory=dict)
    time: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    called_no_tool: bool = False
    thinking_removed: bool = False
    transcript: "list[Exchange]" = field(default_factory=list)
    ttft_ms: Amount | None = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if not isinstance(raw, Mapping):
            return raw
        # Tables have no null: they write an empty error, and NaN for a latency that is not known.
        absent = (
            key
            for key, v in raw.items()
            if (isinstance(v, float) and v != v) or (key == "error" and (v is False or v == ""))
        )
        record = {**raw, **dict.fromkeys(absent)}
        for key in raw.keys() & {"toolCalls", "tool_calls"}:
            if raw[key] is None or (isinstance(raw[key], list | tuple) and not raw[key]):
                # The call may be in OpenAI's older form.
                record[key] = raw.get("function_call") or []
        for key in raw.keys() & {"usageMetadata", "usage_metadata"}:
            record["usage"] = record.get("usage") or raw[key]
        if record.get("cost") is None and (cost := reported_cost(record.get("usage"))) is not None:
            record["cost"] = cost
        if "transcript" in raw:
            record["transcript"] = _turns_in(raw["transcript"])
        return record

    @property
    def is_blank(self) -> bool:
        """Whether it holds neither an answer nor a reason for having none. An empty text is an answer.

        Example:
            >>> evalkit.Output(text="").is_blank
            False
        """
        if self.text is not None or self.tool_calls or self.error or self.refused:
            return False
        return self.finish not in ("length", "filtered")

    @property
    def finish(self) -> Finish:
        """`finish_reason`, in one vocabulary for all providers.

        Example:
            >>> evalkit.Output(text="Within", finish_reason="max_tokens").finish
            'length'
        """
        return finish_of(self.finish_reason)

    @property
    def has_grade(self) -> bool:
        """Whether it comes with a grade or a score.

        Example:
            >>> evalkit.Output(text="Yes.", passed=True).has_grade
            True
        """
        return self.passed is not None or bool(self.scores)


class Exchange(Output):
    """One turn of a conversation: the user's message, and the output that answered it."""

    case_id: str = ""
    user: str = ""


def _turns_in(transcript: Any) -> list[Any]:
    """Also takes chat messages. Anything else under that name, such as a recording's text, is not read."""
    turns = cells.parse_structure(transcript) if isinstance(transcript, cells.Cell) else transcript
    turns = cells.as_list(turns)
    if not is_chat(turns):
        return turns if all(isinstance(turn, Mapping | Output) for turn in turns) else []
    exchanges: list[dict[str, Any]] = []
    for message in turns:
        if message["role"] == "user":
            exchanges.append({"user": message_text(message)})
        elif message["role"] == "assistant" and exchanges:
            turn = exchanges[-1]
            turn["text"] = "\n\n".join(filter(None, [turn.get("text"), message_text(message)]))
            if "tool_calls" in message:
                turn["toolCalls"] = [*turn.get("toolCalls", ()), *cells.as_list(message["tool_calls"] or [])]
    return exchanges
