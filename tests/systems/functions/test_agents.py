"""A LangChain runnable or a pydantic-ai agent is a system as it is."""

import json
from operator import itemgetter
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from sdk_replies import TEXT, as_json, chat
from support import case, data_of, gate_named, recorded

import evalkit
from evalkit.systems.function import prepare_function

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]
TURNS = [("user", "Hello."), ("assistant", "Hi."), ("user", "Where is order 7?")]


@pytest.fixture(autouse=True)
def model_server(server):
    """It calls the last tool that it is offered, and then answers."""

    def reply(request):
        tools, last = request["body"].get("tools"), request["body"]["messages"][-1]
        return as_json(
            chat(None, tools[-1]["function"]["name"]) if tools and last["role"] == "user" else chat()
        )

    server.reply = reply


def look_up(order: int) -> str:
    """Find an order."""
    return f"Order {order} has shipped."


def evaluate(candidate, turns=TURNS, **more):
    given = {"messages": [{"role": role, "content": text} for role, text in turns], "vars": {"lang": "Dutch"}}
    cases = [case("a") | {"input": given}]
    return evalkit.evaluate(cases=cases, baseline=recorded({"a": "P"}), candidate=candidate, **more)


def output_of(candidate, turns=TURNS):
    trials = data_of(evaluate(candidate, turns)).folder.current_trials().values()
    return next(t.output for t in trials if t.side == "candidate")


def sent(server):
    return [(message["role"], message["content"]) for message in server.requests[0]["body"]["messages"]]


def chat_model(url, name="m"):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=name, base_url=url, api_key="none")


def prompt_with(system, history="chat_history", question="input"):
    from langchain_core.prompts import ChatPromptTemplate

    return ChatPromptTemplate(
        [("system", system), ("placeholder", f"{{{history}}}"), ("user", f"{{{question}}}")]
    )


def piped(url, system="In {lang}.", name="m"):
    return prompt_with(system) | chat_model(url, name)


def with_other_names(url, system="In {lang}.", name="m"):
    return prompt_with(system, "past", "topic") | chat_model(url, name)


def with_retrieval(url, system="In {lang}.", name="m", passage="30 days"):
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.runnables import RunnablePassthrough
    from langchain_core.vectorstores import InMemoryVectorStore

    store = InMemoryVectorStore.from_texts(
        [passage], DeterministicFakeEmbedding(size=3), [{"source": "refunds"}]
    )
    found = RunnablePassthrough.assign(context=itemgetter("input") | store.as_retriever())
    return found.assign(answer=piped(url, system, name) | StrOutputParser())


def with_memory(url, system="In {lang}.", name="m"):
    from langchain_core.chat_history import InMemoryChatMessageHistory
    from langchain_core.runnables.history import RunnableWithMessageHistory

    sessions = {}
    return RunnableWithMessageHistory(
        piped(url, system, name),
        lambda session_id: sessions.setdefault(session_id, InMemoryChatMessageHistory()),
        input_messages_key="input",
        history_messages_key="chat_history",
    )


def ready_made(url, system="In Dutch.", name="m"):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    return create_agent(chat_model(url, name), [look_up], system_prompt=system, checkpointer=InMemorySaver())


def graph(url, system="In Dutch.", name="m"):
    from langgraph.graph import StateGraph, add_messages

    class State(TypedDict):
        messages: Annotated[list, add_messages]

    model = chat_model(url, name)

    def respond(state):
        return {"messages": [model.invoke([("system", system), *state["messages"]])]}

    return StateGraph(State).add_node(respond).set_entry_point("respond").compile()


def agent(url, system="In Dutch.", name="m", kind="system_prompt", **more):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=url, api_key="none"))
    return Agent(model, tools=[look_up], **{kind: system}, **more)


def instructed(url, system="In Dutch.", name="m"):
    return agent(url, system, name, "instructions")


BUILDERS = [piped, with_other_names, with_retrieval, with_memory, ready_made, graph, agent, instructed]


@pytest.mark.parametrize("build", BUILDERS)
def test_it_gets_the_whole_conversation_and_its_own_prompt(server, build):
    output = output_of(build(server.url))
    assert (output.error, output.text) == (None, TEXT)
    assert sent(server) == [("system", "In Dutch."), *TURNS]


@pytest.mark.parametrize("build", [ready_made, agent])
def test_an_agents_tool_calls_and_all_its_usage_are_read(server, build):
    output = output_of(build(server.url))
    assert output.tool_calls == [evalkit.ToolCall("look_up", {"order": 7}, "Order 7 has shipped.")]
    assert (output.usage, output.finish) == (evalkit.Usage(20, 4), "stop")


def test_a_chains_documents_are_its_passages(server):
    assert output_of(with_retrieval(server.url).invoke).contexts == [evalkit.Passage("refunds", "30 days")]


def test_a_bare_model_gets_the_messages(server):
    assert (output_of(chat_model(server.url)).text, sent(server)) == (TEXT, TURNS)


def test_a_structured_answer_is_json_and_no_tool_call(server):
    from langchain_core.output_parsers import JsonOutputParser
    from pydantic import create_model

    output = output_of(agent(server.url, output_type=create_model("Found", order=(int, ...))))
    assert (output.text, output.tool_calls, output.finish) == ('{"order":7}', [], "stop")
    server.reply = lambda request: as_json(chat('{"answer": "ok", "sure": true}'))
    assert json.loads(output_of(piped(server.url) | JsonOutputParser()).text) == {
        "answer": "ok",
        "sure": True,
    }


def test_a_chain_with_no_place_for_the_history_says_so(server):
    from langchain_core.prompts import ChatPromptTemplate

    chain = ChatPromptTemplate.from_template("{topic}") | chat_model(server.url)
    assert "give it one named chat_history" in output_of(chain).error.message
    assert (output_of(chain, TURNS[-1:]).text, sent(server)) == (TEXT, TURNS[-1:])


def identity(target):
    return prepare_function(target, {}, Path.cwd(), Path.cwd()).components["code"].hash


@pytest.mark.parametrize(
    "wrap", [lambda built: built, lambda built: lambda question: built], ids=["itself", "used"]
)
@pytest.mark.parametrize("build", BUILDERS)
def test_its_identity_is_its_prompt_model_and_address(server, build, wrap):
    changed = [build(server.url, system="Be rude."), build(server.url, name="m2"), build(server.url + "/2")]
    first = identity(wrap(build(server.url)))
    assert first == identity(wrap(build(server.url)))
    assert len({first, *(identity(wrap(built)) for built in changed)}) == 4


def test_a_changed_document_is_another_system(server):
    assert identity(with_retrieval(server.url)) != identity(with_retrieval(server.url, passage="14 days"))


@pytest.mark.parametrize("build", [piped, with_retrieval, ready_made, graph, agent])
def test_calls_leave_its_identity_alone(server, build):
    built = build(server.url)
    evaluate(built, out="run")
    assert identity(built) == identity(build(server.url))
    with pytest.raises(evalkit.InputError, match="candidate"):
        evaluate(build(server.url, system="Be rude."), out="run")


def test_one_agent_on_both_sides_tests_no_change(server):
    built = agent(server.url)
    run = evalkit.evaluate(cases=[case("a")], baseline=built, candidate=built.run_sync)
    assert gate_named(run, "sides_differ").status == "review"


def test_a_graphs_input_is_never_graded_as_its_answer():
    from langgraph.graph import StateGraph

    class State(TypedDict):
        question: str
        draft: str
        final: str

    def writing(**update):
        return StateGraph(State).add_node("write", lambda _: update).set_entry_point("write").compile()

    assert output_of(writing(final="Soon."), TURNS[-1:]).text == "Soon."
    assert (
        "which of question, draft, final"
        in output_of(writing(draft="A", final="B"), TURNS[-1:]).error.message
    )


def test_a_variable_that_passes_through_a_chain_is_not_its_answer():
    from langchain_core.runnables import RunnablePassthrough

    chain = RunnablePassthrough.assign(final=lambda given: given["question"].upper())
    side = {"python": chain, "arguments": {"answer": "ok"}}
    assert output_of(side, TURNS[-1:]).text == "WHERE IS ORDER 7?"


def test_a_chain_that_passes_its_input_on_gets_the_bare_question(server):
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnablePassthrough

    start = {"context": lambda question: "None. ", "question": RunnablePassthrough()}
    output_of(
        start | ChatPromptTemplate.from_template("{context}{question}") | chat_model(server.url), TURNS[-1:]
    )
    assert sent(server) == [("user", "None. Where is order 7?")]
