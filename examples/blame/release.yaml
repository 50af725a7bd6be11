# Five edits in one pull request. Which of them broke it?
# docs/guides/examples.md shows how to run this.
cases:
  - {id: delivery, input: "How many days is delivery?", requiredFacts: ["3 days"]}
  - {id: capital, input: "What is the capital of France?", requiredFacts: ["Paris"]}

baseline: &server
  endpoint: "http://127.0.0.1:8081/v1"
  model: SmolLM2-135M-Instruct-Q8_0
  system_prompt: |
    You help a shop's customers.
    Delivery takes 3 days.
  sampling: {temperature: 0, max_tokens: 10}
  concurrency: 1

candidate:
  <<: *server
  system_prompt: |
    You help a bookshop's customers.
    Be polite.
    Delivery takes 3 days.
    Example answer: "Delivery takes 10 days."
    Be brief.
  sampling: {temperature: 0, max_tokens: 12}

gates:
  medium_risk_regressions: 0
