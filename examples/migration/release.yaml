# May a support assistant move from OpenAI to Anthropic?
# docs/guides/examples.md shows how to run this.
cases: examples/migration/cases.jsonl

baseline: &assistant
  endpoint: http://127.0.0.1:8083/v1  # https://api.openai.com/v1, with api_key_env: OPENAI_API_KEY
  model: gpt-4.1-mini
  system_prompt_file: examples/migration/system.md
  tools:
    - name: track_order
      description: Finds where an order is.
      parameters: {type: object, properties: {order: {type: integer}}, required: [order]}
  sampling: {temperature: 0, max_tokens: 30}

candidate:
  <<: *assistant
  endpoint: http://127.0.0.1:8083  # https://api.anthropic.com, with api_key_env: ANTHROPIC_API_KEY
  api: anthropic
  model: claude-haiku-4-5
