"""The parameters of a run: the cases, the two systems, and the gates."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import field

from evalkit.records.approval import APPROVED_FILE
from evalkit.records.cases import Check
from evalkit.records.directions import Direction, direction_of
from evalkit.records.health import HealthName
from evalkit.records.outputs import Side
from evalkit.records.redaction import Redaction
from evalkit.records.usage import Usage
from evalkit.records.validation import Amount, Count, Finite, Positive, Record, normalize_key
from evalkit.util import secrets
from evalkit.util.encoding import to_json
from evalkit.util.frameworks import is_runnable

Kind = Literal["endpoint", "http", "python", "command", "recorded"]
KINDS: tuple[Kind, ...] = ("endpoint", "http", "python", "command", "recorded")
Api = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"]
AboveZero = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed", "stop")


class Prices(Record):
    """What a million tokens cost.

    Args:
        input: The price of input tokens.
        output: The price of output tokens, reasoning included.
        cached_input, cache_write: The price of input that is read from, or written to, the provider's cache.
            By default it costs the same as other input.
    """

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None

    def cost(self, usage: Usage | None) -> float | None:
        """None when a count that has a price is unknown."""
        usage = usage or Usage()
        if (self.input and usage.input_tokens is None) or (self.output and usage.output_tokens is None):
            return None
        cost = self.input * (usage.input_tokens or 0) + self.output * (usage.output_tokens or 0)
        if self.cached_input is not None:
            cost += (self.cached_input - self.input) * usage.cached_tokens
        if self.cache_write is not None:
            cost += (self.cache_write - self.input) * usage.cache_write_tokens
        return max(cost, 0) / 1e6


class HttpSpec(Record):
    """How to call a JSON service, and where its reply holds each part of the output.

    Args:
        url: The address. A placeholder in it is percent-encoded.
        method: The HTTP method.
        request: What to send. A placeholder that stands alone keeps its JSON type. With only a `url`, the
            service gets what a command gets, and returns an output record.
        text, contexts, tool_calls, finish_reason, usage, cost, error: A JMESPath expression into the reply.
    """

    url: str
    method: Literal["post", "put", "get"] = "post"
    request: Any = None
    text: str | None = None
    contexts: str | None = None
    tool_calls: str | None = None
    finish_reason: str | None = None
    usage: str | None = None
    cost: str | None = None
    error: str | None = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        return {"url": raw} if isinstance(raw, str) else raw


class Selection(Record):
    """Which part of a result file to read, where it holds several.

    Args:
        system: A system's name, a part of it, or its number.
        scorer: The scorers that must all pass. `none` drops the file's grades.
        filter: Which of lm-eval's filters to read.
    """

    system: str | None = None
    scorer: list[str] = field(default_factory=list)
    filter: list[str] = field(default_factory=list)


class SystemSpec(Record):
    """How to get a system's answers. Give one of `endpoint`, `http`, `python`, `command` and `recorded`.

    Args:
        name: What reports call it.
        endpoint: The base address of a model's API, as the provider's own SDK takes it.
        http: Any JSON service: its address, or how to call it.
        python: A function, chain or agent, as `module:name`. In Python, the object itself.
        command: A program that is started once for each call, without a shell.
        recorded: Outputs that exist already: a file, a run folder, a list or a DataFrame.
        side: Which side of a recorded run to take.
        select: Which part of another tool's recorded results to take.
        columns: What the columns of a recorded table are for, as in `{text: reply}`.
        approved: The file that `evalkit promote` wrote. It replaces every setting that describes the system.
        git: Take the system's code and files from this revision, such as `main`.
        model: The model's name. An endpoint is sent it.
        revisions: What else the system is made of, by name: a file or folder, which is hashed, or a label.
        prices: What a million tokens cost.
        prompt, prompt_file: A template for the last user message, or its file.
        system_prompt, system_prompt_file: An endpoint's system prompt, or its file. It takes placeholders.
        corpus: The passages that cases name in `contextRefs`: a folder, JSON Lines of `{id, text}`, or a
            mapping.
        tools: The tools that an endpoint is offered, in OpenAI's form: a list, or its file.
        sampling: Settings such as `temperature` and `max_tokens`.
        extra_body: More fields for each request.
        headers: More headers for each request. `${NAME}` is read from the environment.
        api_key_env: The environment variable that holds the key.
        api_key_header: The header for the key, where it is not the API's usual one. Azure takes `api-key`.
        api: The API that the endpoint speaks. All but `openai-chat` need the extra `providers`.
        stream: Whether to stream the reply, which adds the metric `ttft_ms`.
        aws_keys_env: For Bedrock, the variables with the access key id, the secret key and any session token.
        arguments: Keyword arguments for a function.
        cwd: The working folder of a function or command. A function's module is imported from it.
        env: More environment variables for a function or command.
        isolate: Whether to call a function in worker processes, which are replaced if they hang or exit.
        fresh_folder: Run each call in a new temporary folder, `request.workdir`: `true`, or a folder to copy.
        timeout: The seconds that one attempt may take.
        retries: How often a failed call is tried again. By default that depends on the failure.
        rate_limit: The most calls to start each second, retries included.
        concurrency: The most calls in flight to this system, within the run's `concurrency`.
        serial: Whether to make one call at a time in the whole run, for systems that share state.
        setup, teardown: A `module:function` that gets the request before, or after, every call. For a Python
            system it runs in that system's process.

    Example:
        >>> candidate = evalkit.SystemSpec(name="shorter", python=new, timeout=30)
        >>> evalkit.evaluate(cases=cases, baseline=old, candidate=candidate).manifest.candidate.name
        'shorter'
    """

    form: ClassVar[str] = "a system, such as {python: my_app:answer} or {recorded: outputs.jsonl}"
    hints: ClassVar[dict[str, str]] = {
        **{normalize_key(name): f"write it as sampling: {{{name}: ...}}" for name in _SAMPLING},
        "apikey": "keep the key in an environment variable, and name that with api_key_env",
    }

    name: str | None = None
    endpoint: str | None = None
    http: HttpSpec | None = None
    python: Any = None
    command: Any = None
    recorded: Any = None
    side: Side | None = None
    select: Selection | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)
    approved: str | None = None
    git: str | None = None
    model: str | None = None
    revisions: dict[str, str] = field(default_factory=dict)
    prices: Prices | None = None
    prompt: str | None = None
    prompt_file: str | None = None
    system_prompt: str | None = None
    system_prompt_file: str | None = None
    corpus: Any = None
    tools: Any = None
    sampling: dict[str, Any] = field(default_factory=dict)
    extra_body: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    api_key_env: str | None = None
    api_key_header: str | None = None
    api: Api = "openai-chat"
    stream: bool = False
    aws_keys_env: list[str] = field(default_factory=list)
    arguments: dict[str, object] = field(default_factory=dict)
    cwd: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    isolate: bool = False
    fresh_folder: bool | str = False
    timeout: AboveZero = 300
    retries: Count | None = None
    rate_limit: AboveZero | None = None
    concurrency: Positive | None = None
    serial: bool = False
    setup: Any = None
    teardown: Any = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if isinstance(raw, str) and raw.strip().lower() == "approved":
            return {"approved": APPROVED_FILE}
        return {"python": raw} if is_runnable(raw) else raw

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of system that it names. A valid one names exactly one.

        Example:
            >>> evalkit.SystemSpec(python=new).kinds
            ['python']
        """
        return [kind for kind in KINDS if getattr(self, kind) is not None]

    @property
    def sent_settings(self) -> dict[str, Any]:
        """The settings in which `${NAME}` is replaced by an environment variable.

        Example:
            >>> evalkit.SystemSpec(env={"REGION": "${REGION}"}).sent_settings["env"]
            {'REGION': '${REGION}'}
        """
        address, request = (self.http.url, self.http.request) if self.http else (self.endpoint, None)
        settings = {"headers": self.headers, "extra_body": self.extra_body, "env": self.env}
        settings["arguments"] = {key: text for key, text in self.arguments.items() if isinstance(text, str)}
        return settings | {"http" if self.http else "endpoint": {"url": address, "request": request}}

    @property
    def variables(self) -> list[str]:
        """Every environment variable that the settings name.

        Example:
            >>> evalkit.SystemSpec(api_key_env="MY_KEY", env={"REGION": "${REGION}"}).variables
            ['MY_KEY', 'REGION']
        """
        keys = filter(None, [self.api_key_env, *self.aws_keys_env])
        return [*keys, *secrets.references(to_json(self.sent_settings))]

    @property
    def secret_variables(self) -> list[str]:
        """Those of `variables` whose values are kept out of every file.

        Example:
            >>> evalkit.SystemSpec(api_key_env="MY_KEY", env={"REGION": "${REGION}"}).secret_variables
            ['MY_KEY']
        """
        texts = [*self.headers.values(), *(text for _, text in secrets.secret_settings(self.sent_settings))]
        named = {self.api_key_env, *self.aws_keys_env, *secrets.references(" ".join(texts))}
        return [name for name in self.variables if name in named or secrets.is_secret_name(name)]


class JudgeSpec(SystemSpec):
    """A judge, an embeddings model or a simulated user. It takes a system's settings, and these.

    Args:
        local: Whether to use a model on this machine's CPU. It needs the extra `local`.
        response_format: How to ask an endpoint for JSON. The schema is in the prompt too.

    Example:
        >>> judge = evalkit.JudgeSpec(endpoint="http://localhost:8000/v1", model="my-judge")
    """

    form: ClassVar[str] = (
        "a judge, such as {endpoint: ..., model: ...}, {python: my_app:judge} or {local: true}"
    )

    local: bool = False
    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"


def function_name(function: Any) -> str | None:
    """The name of a function or of "module:function". None for a lambda or a partial."""
    name = function.rpartition(":")[2] if isinstance(function, str) else getattr(function, "__name__", None)
    return None if name == "<lambda>" else name


class Metric(Record):
    """A score to compute for each answer, and to compare between the sides. Its name alone will do.

    Args:
        name: A built-in metric, a score that the outputs bring, or a name for your own.
        threshold: The score that an answer needs to pass.
        better: Which way is better. By default it is `lower` where the name says so, as `toxicity` does, and
            otherwise `higher`.
        margin: How far the mean may get worse.
        gated: Whether a worse mean can stop the release.
        rubric: What the judge scores by: a sentence, which is scored from 1 to 5, or the meaning of each
            score, as in `{0: rude, 1: curt, 2: kind}`.
        python: Your own function that gives the score, or its name as `module:function`.

    Example:
        >>> metrics = [evalkit.Metric("length", python=lambda output: len(output.text), gated=False)]
        >>> "length" in evalkit.evaluate("parameters/release.yaml", metrics=metrics).verdict.metrics
        True
    """

    name: str
    threshold: Finite | None = None
    better: Direction | None = None
    margin: Amount = 0.0
    gated: bool = True
    rubric: str | dict[str, str] | None = None
    python: Any = None

    @classmethod
    def expand(cls, raw: Any) -> Any:
        if callable(raw):
            return {"name": function_name(raw), "python": raw} if function_name(raw) else {"python": raw}
        return {"name": raw} if isinstance(raw, str) else raw

    @property
    def sign(self) -> int:
        """Multiply a score by this to make higher mean better.

        Example:
            >>> evalkit.Metric("toxicity").sign
            -1
        """
        # A rubric says what makes an answer good, whatever the metric is called.
        better = self.better or ("higher" if self.rubric else direction_of(self.name))
        return -1 if better == "lower" else 1


class Limits(Record):
    """The limits for the cases of one tag or suite.

    Args:
        min_pass_rate: The share of them that the candidate must pass, from 0 to 1.
        regressions: How many of them may regress, whatever their risk.

    Example:
        >>> gates = evalkit.Gates(tags={"billing": evalkit.Limits(min_pass_rate=0.95, regressions=0)})
    """

    form: ClassVar[str] = "limits, such as {min_pass_rate: 0.95, regressions: 0}"

    min_pass_rate: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    regressions: Count | None = None


class Gates(Record, omit_defaults=False):
    """The limits that a candidate must stay within.

    Args:
        high_risk_regressions: How many high-risk or must-pass cases may regress.
        medium_risk_regressions: How many medium-risk cases may regress.
        invalid_pairs: How many cases may lack a valid output or grade.
        must_fix: The ids of cases that the candidate must fix. One that the baseline passes must keep
            passing.
        min_fixed: How many cases the candidate must fix.
        max_cost_per_case: A fixed limit on the candidate's mean cost.
        max_cost_increase: How far the mean cost may rise, allowing for noise. 0.2 is 20%.
        max_latency_p95_ms: A fixed limit on the 95th percentile of the candidate's latency.
        max_latency_increase: How far the median and the 95th percentile may rise, allowing for noise.
        read_dropped_cases: Whether every case whose score dropped needs a person's decision.
        false_alarm_rate: How often a statistical gate may stop an unchanged system.
        min_reviewed_cases: How many cases need a vote in a blind review.
        min_judge_agreement: The lowest Cohen's kappa that the judge may have with those votes.
        ignore_health: Health signals not to gate.
        min_pass_rate: The share of the cases that the candidate must pass, from 0 to 1.
        tags, suites: Limits for the cases of a tag or suite, by its name.

    Example:
        >>> gates = evalkit.Gates(high_risk_regressions=1)
        >>> run = evalkit.evaluate("parameters/release.yaml", gates=gates)
        >>> run.manifest.gates.limits.high_risk_regressions
        1
    """

    high_risk_regressions: Count = 0
    medium_risk_regressions: Count = 2
    invalid_pairs: Count = 0
    must_fix: list[str] = field(default_factory=list)
    min_fixed: Count = 0
    max_cost_per_case: Amount | None = None
    max_cost_increase: Finite | None = None
    max_latency_p95_ms: Amount | None = None
    max_latency_increase: Finite | None = None
    read_dropped_cases: bool = False
    false_alarm_rate: Annotated[float, msgspec.Meta(ge=0.001, le=0.2)] = 0.02
    min_reviewed_cases: Count = 0
    min_judge_agreement: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.4
    ignore_health: list[HealthName] = field(default_factory=list)
    min_pass_rate: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    tags: dict[str, Limits] = field(default_factory=dict)
    suites: dict[str, Limits] = field(default_factory=dict)


class Parameters(Record):
    """What to compare, and how to decide.

    Args:
        cases: A case file, or the cases themselves.
        baseline: The system that is released now. `approved` names the one that `evalkit promote` recorded.
        candidate: The system with the change.
        target: A further system to show beside the candidate. It gates nothing.
        allow_self_comparison: Whether both sides may be the same system.
        repeats: The number of first trials for each case on each live side.
        confirm: Whether to re-run the cases that moved. `all` goes on after the verdict is certain, and
            confirms fixes too.
        rerun_budget: The most re-run trials. By default it is the largest of 300, six times the number of
            cases, and 25 for each high-risk case; with `confirm: all`, three times that.
        remember: Whether to use the baseline's trials from earlier runs.
        fail_fast: Whether to stop at the first certain block.
        concurrency: The most calls in flight, for both sides together.
        max_spend: The most that the run may spend, in the unit of the prices.
        cluster: The address of a Dask scheduler, or `local` for one worker on each core.
        checks: Checks that apply to every case.
        metrics: Scores to compute, and how each is gated.
        judge: The model that grades what no check can. There is no default judge.
        embeddings: The model for metrics that compare meanings.
        simulated_user: The model that plays the user, in cases that have a `simulatedUser`.
        pairwise: Which pairs of answers an LLM judge compares: high-risk ones and those that the checks grade
            alike (`true`), every pair that differs (`all`), or none.
        noise: The folder of a noise run with the same baseline, cases and evaluator.
        gates: The limits that the candidate must stay within.
        redact: What published reports must not show.
        seed: The seed for the statistics.
    """

    required: ClassVar[tuple[str, ...]] = ("cases", "baseline", "candidate")
    hints: ClassVar[dict[str, str]] = {
        **dict.fromkeys(
            ("timeout", "retries", "ratelimit", "serial", "prices"), "set it on baseline and candidate"
        ),
        "margin": "set it on a metric, as in metrics: [{name: quality, margin: 0.02}]",
    }

    cases: Any = None
    baseline: SystemSpec | None = None
    candidate: SystemSpec | None = None
    target: SystemSpec | None = None
    allow_self_comparison: bool = False
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    confirm: bool | Literal["all"] = True
    rerun_budget: Count | None = None
    remember: bool = True
    fail_fast: bool = False
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 16
    max_spend: Amount | None = None
    cluster: str | None = None
    checks: list[Check] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    judge: JudgeSpec | None = None
    embeddings: JudgeSpec | None = None
    simulated_user: JudgeSpec | None = None
    pairwise: bool | Literal["all"] = True
    noise: str | None = None
    gates: Gates = field(default_factory=Gates)
    redact: Redaction | None = None
    seed: Count = 0

    @property
    def graders(self) -> dict[str, JudgeSpec]:
        """The judge, embeddings model and simulated user, if named. A local judge brings its embeddings."""
        own = JudgeSpec(local=True) if self.judge and self.judge.local else None
        named = {
            "judge": self.judge,
            "embeddings": self.embeddings or own,
            "simulated_user": self.simulated_user,
        }
        return {role: spec for role, spec in named.items() if spec}

    @property
    def has_llm_judge(self) -> bool:
        return self.judge is not None and not self.judge.local
