# May the help desk retrieve one passage in place of three, to save tokens?
# docs/guides/examples.md shows how to run this.
cases: examples/langchain_rag/cases.jsonl
baseline: {name: three passages, python: "examples.langchain_rag.app:released"}
candidate: {name: one passage, python: "examples.langchain_rag.app:proposed"}
