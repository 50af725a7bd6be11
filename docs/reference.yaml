# The pages of the reference, and the source of each section. make_reference.py explains the sources.

commands:
  title: Commands
  covers: Every command and its options
  intro: >
    A command that gives a verdict exits with 0 for `pass`, 1 for `block`, 2 for `invalid` and 3 for `review`.
    Bad input, an interrupt and any crash are `invalid`. The other commands, and `--dry-run`, exit with 0
    whenever they did their work. Problems in the cases and parameters are all reported at once, with file and
    line, before any model is called. With `--out`, they are also written there as an `invalid` verdict, for
    CI to publish.
  sections:
    "": [commands()]

parameters:
  title: Parameters
  covers: Every key of a parameter file, with its type and default
  intro: >
    A parameter file is YAML, and is also valid for `papermill -f`. An unknown key is an error that names the
    nearest valid one.
  sections:
    The parameter file: ["records.parameters:Parameters"]
    "A system: `baseline`, `candidate` and `target`": ["records.parameters:SystemSpec"]
    "`http`": ["records.parameters:HttpSpec"]
    "`prices`": ["records.parameters:Prices"]
    "`select`": ["records.parameters:Selection"]
    "`judge`, `embeddings` and `simulated_user`": ["records.parameters:JudgeSpec"]
    "An entry of `metrics`": ["records.parameters:Metric"]
    "`gates`": ["records.parameters:Gates"]
    The limits of a tag or suite: ["records.parameters:Limits"]
    "`redact`": ["records.redaction:Redaction"]
    Shadow and canary: ["workflows.rollout.settings:RolloutParameters"]
    "`shadow`": ["workflows.rollout.settings:ShadowSettings"]
    "`canary`": ["workflows.rollout.canary_settings:CanarySettings"]
    "`canary.triggers`":
      - workflows.rollout.canary_settings:Triggers
      - workflows.rollout.canary_settings:RateMargin
      - workflows.rollout.canary_settings:TimeMargin
    "`canary.prometheus`": ["workflows.rollout.canary_settings:Prometheus"]
    "`canary.scrapes`": ["workflows.rollout.canary_settings:Scrapes"]
    Access to either source: ["workflows.rollout.canary_settings:HttpAccess"]

cases:
  title: Cases and outputs
  intro: >
    Keys may be written in camelCase or snake_case, in any letter case. `evalkit cases schema` writes JSON
    Schemas for an editor.
  sections:
    A case: ["records.cases:Case"]
    "`input`": ["records.cases:CaseInput"]
    "`expectations`": ["records.cases:Expectations"]
    "A turn of a `script`": ["records.cases:Turn"]
    "`simulatedUser`": ["records.cases:SimulatedUser", grading.judge.simulated_user]
    What applies to which turn: [grading.checks.conversations]
    Images and PDFs: ["records.cases:Attachment", files.readers.attachments]
    A spreadsheet of cases:
      - files.interop.cases.names
      - column_names()
      - files.interop.cases.columns
      - files.interop.cases.turns
    An output record: ["records.outputs:Output"]
    Drafting cases: [analysis.expectations.agreed, workflows.cases.draft]
    Auditing cases: [analysis.expectations.spoiling, workflows.cases.audit]
    Adding a case: [files.interop.cases.appending, workflows.cases.add]

checks:
  title: Checks
  intro: >
    A check is `{"type": ..., "value": ...}`, under a case's `checks` or the parameters'.
  sections:
    Types: [grading.checks.registry, grading.checks.user_patterns]
    Options: ["records.cases:Check"]
    When a trial passes: [grading.evaluator]
    Phrases: [grading.matching.phrases]
    Numbers: [grading.matching.final_number]
    Refusals: [grading.refusal]
    Your own check: [grading.checks.python_check]

metrics:
  title: Metrics and judges
  intro: >
    List a metric under `metrics` to have it computed and gated.
  sections:
    Built-in metrics: [grading.metrics.definitions, metric_needs()]
    Your own metric, and scores from elsewhere: [grading.metrics.metric_set]
    Naming a judge: [grading.judge.systems]
    The judge's replies: [grading.judge.replies, grading.judge.client]
    Second opinions: [workflows.runs.judging.second_opinions, workflows.runs.judging.rewordings]
    Comparing two answers:
      - grading.judge.pairwise
      - analysis.judge_habits
      - workflows.runs.judging.adjudications
    Which metrics are gated: [verdict.evidence.test_plan, analysis.origins]
    The local judge: [grading.judge.local, grading.judge.local.models]

gates:
  title: Gates
  intro: >
    The verdict is the worst status of any gate: `invalid`, then `block`, then `review`, then `pass`. The
    settings are under [`gates`](parameters.md#gates).
  sections:
    Every gate: [verdict.gates]
    How a case moved: [verdict.movement.classify, verdict.movement.check_counts]
    Re-runs: [verdict.trials.rerun_rounds, workflows.release.fail_fast]
    Limits for a tag or suite: [verdict.gates.named_limits]
    Latency, cost and scores: [verdict.gates.noise_rule]
    Scores:
      - verdict.gates.scores
      - verdict.gates.direction
      - verdict.gates.missing_scores
      - verdict.movement.score_falls
    The time to the first token: [verdict.gates.cost_and_latency]
    The judge's comparisons: [verdict.gates.judged]
    The same system on both sides:
      - workflows.runs.setup_checks.same_sides
      - workflows.runs.setup_checks.answer_cache

health:
  title: Health signals
  intro: >
    Health compares the two sides on faults that any answer can have. It is always on, needs no labels and
    calls no model. `gates.ignore_health` turns a signal off.
  sections:
    Signals: [grading.health.signals, workflows.runs.system_prompts, grading.health.language]
    What holds a release: [verdict.gates.health]
    Single cases: [grading.health]

systems:
  title: Systems
  intro: >
    The settings of every kind of system are listed under
    [parameters](parameters.md#a-system-baseline-candidate-and-target).
  sections:
    Paths: [util.project]
    Prompts and placeholders: [systems.placeholders, systems.prompts]
    Endpoints: [systems.endpoint]
    Providers: [systems.apis, systems.apis.library, systems.apis.library.requests]
    Python functions: [systems.usercode.signature, systems.function, systems.isolated]
    What a function may return: [systems.functions.replies]
    Chains and agents: [systems.functions.agents]
    OpenTelemetry spans: [files.interop.spans.trace, systems.functions.tracing]
    Commands: [systems.command]
    Recorded outputs: [systems.recorded]
    Conversations: [systems.calls.conversation]
    Failed calls: [systems.calls.retries]
    Rate limits: [systems.limits.throttle]
    What a call costs: [systems.list_prices, systems.limits.budget, workflows.runs.spending]
    Keys and proxies: [systems.remote]
    What identifies a system: [systems.components, systems.usercode.fingerprint]
    A Dask cluster: [workflows.cluster, workflows.cluster.project_bundle, workflows.cluster.batches]

baseline:
  title: The baseline
  intro: >
    A baseline can come from git or from an approval, and its trials are remembered between runs.
  sections:
    From git:
      - workflows.baseline.main_branch
      - systems.untracked_files
      - workflows.baseline.doubts
      - workflows.baseline.earlier_runs
    Remembered trials:
      - workflows.runs.memory.recall
      - workflows.runs.memory.sameness
      - verdict.trials.drift
      - workflows.runs.memory
      - verdict.trials.top_up
    An approved baseline:
      - workflows.promote
      - workflows.baseline.rebuild_stored_system
      - workflows.baseline.approved
    A target: [workflows.release.target]
    Bridge runs: [workflows.bridge.run_bridge]

ci:
  title: CI
  intro: >
    `evalkit init --ci github` writes `evalkit.yml`, `evalkit-decide.yml` and `evalkit-memory.yml` for GitHub
    Actions. `--ci gitlab` writes `.gitlab-ci.yml`, for GitLab 17.11 or newer. [The guide](../guides/ci.md) has
    the set-up.
  sections:
    "What `--gates-from` guards": [workflows.baseline.trusted_gates]
    What the jobs do: [starter]

explaining:
  title: Trying and explaining
  intro: >
    These commands and searches give no verdict of their own.
  sections:
    "`evalkit try`": [workflows.trying.run_try, workflows.trying.earlier_baseline]
    "`evalkit sweep`": [workflows.sweep]
    Causes: [analysis.causes, analysis.causes.search, analysis.coverage]
    "`evalkit blame`": [workflows.blame.run_blame, workflows.blame.experiment]
    What blame counts as a change: [workflows.blame.difference]
    How blame chooses its calls: [stats.culprit_search]
    Noise runs: [workflows.noise, analysis.noise.diagnoses, analysis.noise.simulated_releases]
    The planner: [analysis.noise.planning]
    History:
      - workflows.history.api
      - workflows.history.regressions
      - workflows.history.disagreement
      - workflows.history.database

review:
  title: Decisions and blind review
  intro: >
    [The guide](../guides/review.md) shows how to review a release.
  sections:
    What a decision does: [verdict.people.decisions, workflows.decisions.record]
    Accepting a wording: [workflows.decisions.wordings]
    Drafts: [workflows.decisions.drafts]
    The stepper: [report.stepper]
    Blind review:
      - workflows.review.sample
      - workflows.review.items
      - workflows.review.voting
      - workflows.review.sheets
    How votes count: [verdict.people.votes, verdict.gates.blind_review, verdict.people.agreement]

rollout:
  title: Shadow and canary
  intro: >
    [The guide](../guides/rollout.md) shows both stages. Their settings are under
    [parameters](parameters.md#shadow-and-canary).
  sections:
    Linked stages: [workflows.runs.linked_stages, workflows.rollout.same_candidate]
    Logs: [workflows.rollout.logs, workflows.rollout.examples]
    The shadow's gates:
      - workflows.rollout.shadow.gates
      - workflows.rollout.shadow.coverage
      - workflows.rollout.shadow.health
      - workflows.rollout.shadow.grading
    Replay: [workflows.rollout.shadow.replay]
    The canary's verdict:
      - workflows.rollout.canary.decision
      - workflows.rollout.canary.state
      - workflows.rollout.canary.health
      - workflows.rollout.canary.rollback
    The canary's method: [workflows.rollout.canary.triggers]
    The canary's sources: [workflows.rollout.canary.from_logs, workflows.rollout.canary.counters]

privacy:
  title: Redaction and secrets
  intro: >
    [The guide](../guides/privacy.md) shows how to set `redact`.
  sections:
    Rules: [privacy.rules]
    What else is hidden: [privacy.redactor]
    Where it applies, and its limits: [privacy]
    Secrets: [util.secrets, workflows.runs.unmasked_answers]
    Papermill: [notebook._engine]

files:
  title: File formats
  intro: >
    This page covers what evalkit reads and writes.
  sections:
    Input files: [files.readers.rows]
    Tables: [files.readers.tables, records.cells, files.readers.workbooks]
    Limits: [files.readers.limits]
    The run folder: [files.store, files.store.results_table]
    Large runs: [files.store.on_disk]
    Resuming: [workflows.runs.resuming, workflows.runs.used_files]
    Crashes and interrupts: [files.store.journal]
    Importing cases: [files.interop.cases.importing]
    Cases from promptfoo:
      - files.interop.cases.promptfoo.config
      - files.interop.cases.promptfoo.assertions
      - files.interop.cases.promptfoo.templates
    Exporting cases: [files.interop.export]
    JSON Schemas: [files.interop.export.schemas]

results:
  title: Other tools' results
  intro: >
    `evalkit compare` and `recorded` read these formats. [The guide](../guides/other-tools.md) has the
    commands.
  sections:
    Which side is which: [files.interop.results.side_order, workflows.compare.other_readings]
    Pairing and grades:
      - files.interop.results.pairing
      - files.interop.results.selection
      - files.interop.results.case_fields
    promptfoo: [files.interop.results.promptfoo]
    Inspect AI: [files.interop.results.inspect_ai]
    lm-evaluation-harness: [files.interop.results.lm_eval]
    DeepEval, traces and run folders:
      - files.interop.results.deepeval
      - files.interop.results.traces
      - files.interop.results.run_folders
    Tables:
      - files.interop.results.columns
      - files.interop.results.numeric_columns
      - files.interop.results.call_status
      - files.interop.results.tables

method:
  title: The statistical method
  intro: >
    One model decides single cases, chooses each next call, and weights the test for a broad decline.
    [Measurements](../measurements.md) says how often it is right.
  sections:
    Pass rates: [stats.rate_model]
    One case: [verdict.movement.regression_test, verdict.trials.rerun_rules]
    A broad decline: [verdict.movement.broad_decline]
    Flips that cannot be run again: [verdict.movement.flips]
    "`evalkit.stats`": [stats]
    Intervals: [stats._interval]
    Tests: [stats._significance]
    Run-to-run noise: [stats._noise]
    What a suite can detect: [stats._power]

python:
  title: Python API
  covers: The functions and classes of `evalkit` and `evalkit.review`
  intro: |
    The examples on the pages about Python start from these `cases`, `old`, `new` and `run`. Their `study`, `history` and
    `review` are this run's, and `parameters/release.yaml` names the same cases and systems.

    ```python
    import evalkit

    ANSWERS = {
        "refund": "Within 30 days.",
        "invoice": "Under Billing.",
        "export": "As CSV.",
        "hours": "From 9 to 5.",
    }


    def old(request):
        return ANSWERS[request.id]


    def new(request):
        return evalkit.Output(text=old(request).replace("30", "14"), cost=0.002)


    paid, free = {"customer_tier": "paid"}, {"customer_tier": "free"}
    cases = [
        evalkit.Case(
            "refund",
            "How soon is a refund paid?",
            required_facts="30 days",
            risk="high",
            tags="billing",
            metadata=paid,
        ),
        evalkit.Case("invoice", "Where is my invoice?", required_facts="Billing", metadata=paid),
        evalkit.Case("export", "How do I export?", required_facts="CSV", metadata=free),
        evalkit.Case("hours", "When is support open?", required_facts="9 to 5", risk="low", metadata=free),
    ]
    run = evalkit.evaluate(cases=cases, baseline=old, candidate=new, out="outputs/example")
    assert run.verdict.status == "block"
    ```

    Import only from `evalkit`, `evalkit.review`, [`evalkit.plots`, `evalkit.stats`](plots-and-stats.md) and
    [`evalkit.notebook`](notebooks.md), unless this manual names another module. A dict with the same keys will do for any record
    that you write. A keyword beside a parameter file replaces the whole of that key, so `gates={...}` replaces all of the file's gates.
  sections:
    "": [python_api()]

plots-and-stats:
  title: Plots and statistics
  covers: The functions of `evalkit.plots` and `evalkit.stats`
  intro: >
    The examples start from the variables of [the Python API](python.md).
  sections:
    "": [plots_and_stats_api()]

notebooks:
  title: Notebooks
  covers: "`evalkit lab` · Pages · Each notebook's parameters · The functions of `evalkit.notebook`"
  intro: >
    [The guide](../guides/notebooks.md) introduces the notebooks. Each has a module of its name in
    `evalkit.notebook`, whose examples start from the variables of [the Python API](python.md).
  sections:
    "`evalkit lab`": [cli.lab]
    In a project: [workflows.project]
    Pages: [report.page, workflows.notebook_page]
    Parameters: [notebook_parameters()]
    "": [notebook_api()]
