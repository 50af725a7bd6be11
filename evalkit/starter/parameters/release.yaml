# May this change ship? Try it: evalkit run parameters/release.yaml
cases: parameters/cases.jsonl

# Both sides are a stand-in, which needs no key and no network. Put your own system in its place.
# In git, the baseline is the main branch's version of it, and the candidate is your working tree's.
# Outside git, give the baseline the released version: one system on both sides tests no change.
baseline:
  python: "parameters.stand_in:answer"
  # git: main  # or name a revision yourself

candidate:
  python: "parameters.stand_in:answer"

# For an OpenAI-compatible endpoint, write a side like this:
#
# baseline:
#   endpoint: "http://127.0.0.1:8000/v1"
#   model: my-model
#   api_key_env: MODEL_KEY  # the name of the variable that holds the key
#   system_prompt_file: prompts/system.md
#   git: main  # main's version of that prompt

# What the page, the summary and CI logs must not show:
#
# redact: {patterns: [email, phone, card]}

# The most that a release may have. CI takes these from the target branch.
gates:
  high_risk_regressions: 0  # must-pass cases count here too
  medium_risk_regressions: 2
  invalid_pairs: 0  # cases without a valid output or grade on both sides
