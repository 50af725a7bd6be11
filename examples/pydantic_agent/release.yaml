# May the agent keep only the last two questions, to save tokens?
# docs/guides/examples.md shows how to run this.
cases: examples/pydantic_agent/cases.yaml
baseline: {name: ten questions, python: "examples.pydantic_agent.app:released"}
candidate: {name: two questions, python: "examples.pydantic_agent.app:proposed"}
