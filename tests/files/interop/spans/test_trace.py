"""What the spans of one request add up to."""

from exported_spans import gen_ai, openinference, otlp, span
from hypothesis import given
from hypothesis import strategies as st

from evalkit import Usage
from evalkit.files.interop.spans.otlp import spans_in
from evalkit.files.interop.spans.trace import Trace

KIND = "openinference.span.kind"
CALL = {
    KIND: "LLM",
    "llm.token_count.prompt": 10,
    "llm.token_count.completion": 2,
    "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "refund",
}


def record(*spans):
    return Trace(spans_in(otlp(spans))).record()


@given(st.sampled_from([gen_ai, openinference]), st.permutations([*range(5), 2, 3]))
def test_the_order_of_an_export_and_spans_that_it_repeats_change_nothing(convention, order):
    spans = convention(1, "Where is it?", "Shipped.")
    assert record(*(spans[place] for place in order)) == record(*spans)


def test_one_call_seen_by_two_instruments_counts_once_and_two_calls_at_once_count_twice():
    outer = span(1, None, CALL, end=9, name="ChatOpenAI")
    once, twice = (record(outer, span(2, None, CALL, name=name)) for name in ("ChatCompletion", "ChatOpenAI"))
    assert (once["usage"], len(once["toolCalls"])) == (Usage(10, 2), 1)
    assert (twice["usage"], len(twice["toolCalls"])) == (Usage(20, 4), 2)


def test_a_model_call_without_its_content_rules_out_tools_only_by_its_finish_reason():
    def ending(**more):
        return record(span(1, None, {KIND: "LLM", **{f"llm.{key}": value for key, value in more.items()}}))

    assert ending(finish_reason="stop") == {"calledNoTool": True}
    assert ending(finish_reason="tool_calls") == ending() == {}


def test_the_passages_are_those_that_the_reranker_kept():
    found = {f"retrieval.documents.{n}.document.content": text for n, text in enumerate("ab")}
    kept = {"reranker.output_documents.0.document.content": "b"}
    spans = span(1, None, {KIND: "RETRIEVER", **found}), span(2, None, {KIND: "RERANKER", **kept})
    assert record(*spans)["contexts"] == [{"id": None, "text": "b"}]


def test_spans_that_are_each_others_parent_are_read_to_an_end():
    assert "contexts" not in record(span(1, 2, CALL), span(2, 1, CALL))
