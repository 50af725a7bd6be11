"""Reads an OpenAI chat completion. Streams and the other APIs' replies are first put in this form."""

from typing import Any

from evalkit.files.interop.replies import message_record
from evalkit.records.finish_reasons import is_server_failure
from evalkit.records.outputs import Output
from evalkit.records.usage import read_usage, reported_cost
from evalkit.systems.base import CallError, Request, as_output
from evalkit.util.encoding import replace_surrogates


def read_completion(reply: Any, request: Request) -> Output:
    """Raises LookupError, TypeError or AttributeError if the reply is no completion."""
    choice = reply["choices"][0]
    message, finish = choice.get("message") or {}, choice.get("finish_reason")
    if is_server_failure(finish and str(finish)):
        raise CallError("aborted", f"the server ended the answer with {finish!r}", retryable=True)
    said = message_record(message)
    output = Output(
        request.id, finish_reason=finish and str(finish), model=reply.get("model") and str(reply["model"])
    )
    if calls := said["toolCalls"]:
        output.tool_calls = as_output({"toolCalls": calls}, request).tool_calls
    output.called_no_tool = not output.tool_calls
    # An error that is left here is the model's own, such as a malformed tool call.
    said_nothing = output.finish in ("stop", "error") and output.called_no_tool
    if said["text"] or said_nothing or message.get("content") is not None:
        output.text = replace_surrogates(said["text"])
    output.refused = said["refused"] or output.finish == "filtered"
    if output.is_blank:
        raise LookupError
    usage = reply.get("usage") or reply.get("usageMetadata")
    output.usage, output.cost = read_usage(usage), reported_cost(usage)
    return output
