"""Reads a streamed chat completion, and finds when the first token of an answer arrived."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from evalkit.files.interop.replies import content_text
from evalkit.systems.call_errors import CallError
from evalkit.systems.http_client import Chunk
from evalkit.systems.thinking import split_text

_LINE_END = re.compile(rb"\r\n|\r|\n")


class Token(NamedTuple):
    """A piece of an answer, and when it arrived. A piece of a tool call has no text."""

    milliseconds: float
    text: str | None


class Reply(NamedTuple):
    """A chat completion, with its times where they were measured."""

    completion: Any
    latency_ms: float | None = None
    ttft_ms: float | None = None


def timed_reply(completion: Any, chunks: Sequence[Chunk], tokens: Sequence[Token] | None) -> Reply:
    """`tokens` is None unless a stream was asked for. With no token, the user waits until the end."""
    end = round(chunks[-1].milliseconds, 3)
    return Reply(completion, end, None if tokens is None else round(first_token(tokens) or end, 3))


def first_token(tokens: Sequence[Token]) -> float | None:
    """Thinking and white space do not count, since a user sees nothing of them."""
    text = "".join(token.text or "" for token in tokens)
    answer = split_text(text)[1].lstrip()
    unseen = len(text) - len(answer) if text.endswith(answer) else 0
    for token in tokens:
        unseen -= len(token.text or "")
        if token.text is None or unseen < 0:
            return token.milliseconds
    return None


def is_whole(chunks: Iterable[Chunk]) -> bool:
    """Whether the reply is one JSON document. Some servers ignore `stream`, or answer with an error."""
    return next((start[:1] for chunk in chunks if (start := chunk.data.lstrip())), b"{") in b"{[<"


def cut_off() -> CallError:
    return CallError("bad_reply", "the stream ended before the answer did", retryable=True)


def events(chunks: Iterable[Chunk]) -> Iterator[tuple[float, bytes]]:
    """The data of each server-sent event, with the time at which its last line arrived."""
    unfinished, data = bytearray(), list[bytes]()
    arrived = now = 0.0
    after_return = False
    for now, content in chunks:
        *lines, rest = _LINE_END.split(content.removeprefix(b"\n") if after_return else content)
        after_return = content.endswith(b"\r")
        for end in lines:
            line = bytes(unfinished + end).removeprefix(b"\xef\xbb\xbf")
            unfinished.clear()
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
                arrived = now
            elif not line and any(data):
                yield arrived, b"\n".join(data).strip()
                data = []
        unfinished += rest
    if unfinished.startswith(b"data:"):
        data.append(bytes(unfinished[5:]))
    if any(data):
        yield now, b"\n".join(data).strip()


def read_stream(chunks: Sequence[Chunk], parse: Callable[[bytes], Any]) -> Reply:
    if is_whole(chunks):
        return timed_reply(parse(b"".join(chunk.data for chunk in chunks)), chunks, [])
    answer = StreamedAnswer()
    for milliseconds, data in events(chunks):
        if data == b"[DONE]":
            break
        try:
            answer.add(parse(data), milliseconds)
        except (LookupError, TypeError, AttributeError):
            raise CallError("bad_reply", "the stream holds something other than a chat completion") from None
    else:
        if not answer.finish_reason:
            raise cut_off()
    return timed_reply(answer.as_completion(), chunks, answer.tokens)


class StreamedAnswer:
    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.finish_reason: str | None = None
        self._texts: dict[str, list[str]] = {"content": [], "refusal": []}
        self._calls: list[dict[str, Any]] = []
        self._call_at: dict[Any, dict[str, Any]] = {}
        self._totals: dict[str, Any] = {}

    def add(self, event: dict[str, Any], milliseconds: float) -> None:
        self._totals |= {key: event[key] for key in ("model", "usage", "usageMetadata") if event.get(key)}
        for choice in event.get("choices") or []:
            if choice.get("index"):
                continue
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            delta = choice.get("delta") or {}
            for kind, text in (
                ("content", content_text(delta.get("content"))),
                ("refusal", delta.get("refusal")),
            ):
                if text:
                    self._texts[kind].append(str(text))
                    self.tokens.append(Token(milliseconds, str(text)))
            older_form = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for piece in delta.get("tool_calls") or older_form:
                self._add_to_call(piece)
                self.tokens.append(Token(milliseconds, None))

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        given = piece.get("function") or piece.get("custom") or {}
        name, index, call_id = given.get("name"), piece.get("index"), piece.get("id")
        call = self._call_at.get(index)
        continues = call and call["name"] == name and call_id and call["id"] == call_id
        # Gemini and Ollama give whole calls one after another, with the same index or none.
        if call is None or (name and call["name"] and not continues):
            call = self._call_at[index] = {"id": call_id, "name": "", "arguments": ""}
            self._calls.append(call)
        call["name"] = name or call["name"]
        arguments = given.get("arguments") or given.get("input") or ""
        call["arguments"] = call["arguments"] + arguments if isinstance(arguments, str) else arguments

    def as_completion(self) -> dict[str, Any]:
        # JSON can split a character into two halves, and a stream can put them in two events.
        texts = {
            kind: "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace") or None
            for kind, pieces in self._texts.items()
        }
        message = texts | {"tool_calls": self._calls}
        return self._totals | {"choices": [{"message": message, "finish_reason": self.finish_reason}]}
