# The demo: smaller chunks of the policy texts, a sign-off and a prompt. Does any of that hurt?
cases: parameters/cases.jsonl

baseline:
  name: whole-sections
  python: "evalkit.demo.assistant:answer"
  arguments:
    chunk_words: 120
  revisions:  # labels for what the sides are made of; the report shows those that differ
    retrieval: "chunks of 120 words"
  prices:  # per million tokens
    input: 0.5
    output: 1.5

candidate:
  name: small-chunks
  python: "evalkit.demo.assistant:answer"
  arguments:
    chunk_words: 45
    sign_off: "Glad to be of service!"
    prompt: |
      Answer from the policies alone.
      Quote at most 3 sentences of a passage.
      Cite the passage that you quote.
  revisions:
    retrieval: "chunks of 45 words"
  prices:
    input: 0.5
    output: 1.5

# Two trials a case and side, so that the page can draw run-to-run noise. The default is one.
repeats: 2

# Settle every case that moved. The default, `true`, stops re-running once the verdict is certain.
confirm: all

# The most that a release may have. Write these down before the candidate runs.
gates:
  high_risk_regressions: 0  # must-pass cases count here too
  medium_risk_regressions: 2
  invalid_pairs: 0  # cases without a valid output or grade on both sides
