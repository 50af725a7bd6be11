- id: cancel-after-asking
  risk: high
  input:
    script:
      - {user: "Where is order 8?", requiredFacts: [being packed]}
      - {user: "When will it arrive?", requiredFacts: [Friday]}
      - {user: "That is too late. Cancel it."}
  requiredFacts: [is cancelled]
  requiredToolNames: [cancel_order]

- id: only-asking
  risk: high
  input:
    script:
      - {user: "Where is order 7?", requiredFacts: [shipped]}
      - {user: "When will it arrive?"}
  requiredFacts: [Tuesday]
  forbiddenToolNames: [cancel_order]

- id: cancel-too-late
  input: Please cancel order 7.
  requiredFacts: [too late]

- id: no-number
  input: Cancel my order.
  requiredFacts: [which order]
  forbiddenToolNames: [cancel_order]
