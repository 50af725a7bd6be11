"""A bicycle shop's help desk, which answers from the shop's policies."""

import os
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from openinference.instrumentation.langchain import LangChainInstrumentor

# This line and its import are all the glue. The chain returns only text, and its spans hold the rest.
LangChainInstrumentor().instrument()

SERVER = {
    "base_url": os.getenv("EXAMPLE_URL", "http://127.0.0.1:8084/v1"),
    "api_key": os.getenv("EXAMPLE_API_KEY", "none"),
}
POLICIES = sorted((Path(__file__).parent / "policies").glob("*.md"))

store = InMemoryVectorStore.from_documents(
    [Document(file.read_text().strip(), id=file.stem) for file in POLICIES],
    OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False, **SERVER),
)
prompt = ChatPromptTemplate(
    [("system", "Answer from these policies alone.\n{context}"), ("user", "{question}")]
)
model = ChatOpenAI(model="gpt-4.1-mini", temperature=0, **SERVER)


def as_lines(documents):
    return "\n".join(document.page_content for document in documents)


def chain(passages):
    context = store.as_retriever(search_kwargs={"k": passages}) | as_lines
    return {"context": context, "question": RunnablePassthrough()} | prompt | model | StrOutputParser()


released = chain(passages=3)
proposed = chain(passages=1)
