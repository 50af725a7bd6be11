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
    """For a million tokens."""

    input: Amount
    output: Amount
    # For input that is read from the provider's cache, and written to it. Left out, it costs as other input.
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
    url: str
    method: Literal["post", "put", "get"] = "post"
    request: Any = None
    # JMESPath expressions: where each part of the output sits in the reply.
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
    """Which part of a result file to read, where it holds several."""

    system: str | None = None
    scorer: list[str] = field(default_factory=list)
    filter: list[str] = field(default_factory=list)


class SystemSpec(Record):
    """How to get a system's answers. docs/systems.md explains every setting.

    Args:
        endpoint, http, python, command, recorded: The kind of system; give one of them.
        name: What reports call it.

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
    # The file that `evalkit promote` wrote. It replaces every setting that describes the system.
    approved: str | None = None
    git: str | None = None
    model: str | None = None
    revisions: dict[str, str] = field(default_factory=dict)
    prices: Prices | None = None
    # A template for the last user message.
    prompt: str | None = None
    prompt_file: str | None = None
    # Endpoints and HTTP services.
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
    # The variables that hold AWS's access key id, its secret key and, if there is one, its session token.
    aws_keys_env: list[str] = field(default_factory=list)
    # Functions and commands.
    arguments: dict[str, object] = field(default_factory=dict)
    cwd: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    isolate: bool = False
    fresh_folder: bool | str = False
    # How calls are made.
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
    """A judge or an embeddings model: an endpoint, a function, or a model on this machine.

    Args:
        local: Use the local judge. Otherwise name the model as for a `SystemSpec`.
        response_format: How to ask an endpoint for JSON.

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
    """A score to compute for each answer, and to compare between the sides.

    Args:
        name: A built-in metric, a score that the outputs bring, or a name for your own.
        threshold: The score that an answer needs to pass.
        better: "higher" or "lower".
        margin: How far the mean may fall.
        gated: Whether a fall can stop the release.
        rubric: What the judge should score by.
        python: Your own function that gives the score.

    Example:
        >>> metrics = [evalkit.Metric("length", python=lambda output: len(output.text), gated=False)]
        >>> "length" in evalkit.evaluate("parameters/release.yaml", metrics=metrics).verdict.metrics
        True
    """

    name: str
    threshold: Finite | None = None
    # Left out, it is "lower" where the name says so, as `toxicity` does, and otherwise "higher".
    better: Direction | None = None
    margin: Amount = 0.0
    gated: bool = True
    # For the judge: what makes an answer good, to be scored from 1 to 5, or what each score means.
    rubric: str | dict[str, str] | None = None
    # The user's function that scores an output, or its name as "module:function".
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
    """The limits that a candidate must stay within. docs/gates.md explains each.

    Args:
        high_risk_regressions, medium_risk_regressions, invalid_pairs: How many of each are allowed.
        must_fix, min_fixed: The cases, and the number of cases, that the candidate must fix.
        max_cost_per_case, max_cost_increase, max_latency_p95_ms, max_latency_increase: Budgets.
        read_dropped_cases, min_reviewed_cases, min_judge_agreement: What people must have checked.
        false_alarm_rate: How often a statistical gate may stop an unchanged system.
        ignore_health: Health signals not to gate.
        min_pass_rate: The share of the cases that the candidate must pass, from 0 to 1.
        tags, suites: `Limits` for the cases of a tag or suite, by its name.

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
    # Whether the two sides may be one and the same system.
    allow_self_comparison: bool = False
    repeats: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    confirm: bool | Literal["all"] = True
    rerun_budget: Count | None = None
    # Whether to use the baseline's trials from earlier runs.
    remember: bool = True
    fail_fast: bool = False
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 16
    # The most that the run may spend, in the unit of the prices.
    max_spend: Amount | None = None
    cluster: str | None = None
    checks: list[Check] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    judge: JudgeSpec | None = None
    embeddings: JudgeSpec | None = None
    # The model that plays the user, in cases that have a `simulatedUser`.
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
