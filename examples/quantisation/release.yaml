# May 2-bit weights replace 8-bit ones?
# docs/guides/examples.md shows how to start the two servers.
cases: examples/quantisation/cases.jsonl

baseline: &server
  endpoint: "http://127.0.0.1:8081/v1"
  model: SmolLM2-135M-Instruct-Q8_0
  revisions:
    weights: outputs/models/Q8_0.gguf  # the manifest records the file's hash
  sampling:
    temperature: 0
    max_tokens: 16
  extra_body:
    cache_prompt: false  # with the cache, temperature 0 does not repeat
    # Damaged weights can write broken UTF-8, which the server answers with HTTP 500. ASCII cannot break.
    grammar: "root ::= [ -~]+"
  concurrency: 1  # the server has one slot, and time in its queue would count as latency

candidate:
  <<: *server
  endpoint: "http://127.0.0.1:8082/v1"
  model: SmolLM2-135M-Instruct-Q2_K
  revisions:
    weights: outputs/models/Q2_K.gguf
