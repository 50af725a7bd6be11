"""The manifest: what was frozen before the systems ran."""

from typing import Any, Literal

from msgspec import Struct, field

from evalkit.records.approval import Recipe
from evalkit.records.cases import Check
from evalkit.records.outputs import Side
from evalkit.records.parameters import Gates, Kind, Metric, Prices
from evalkit.records.redaction import Redaction
from evalkit.records.results import Stage, Verdict
from evalkit.util.encoding import digest

FORMAT_VERSION = 1
# A measurement compares two systems and gates nothing: against a target, across a bridge or in a sweep.
# A try runs the candidate alone, on some of the cases.
# Only a release can pass. The others store `invalid` or no verdict, so that CI cannot take them for one.
RunKind = Literal["release", "noise", "measurement", "try"]
# A label in the `revisions` of the demo that a notebook runs where a project has nothing of its own.
NOTEBOOK_DEMO = "notebook_demo"


class Component(Struct, omit_defaults=True):
    """One thing that a system is made of, such as its prompt or its code."""

    hash: str
    summary: str
    # A short file's or prompt's whole text, so that reports can show what changed in it.
    text: str | None = None
    # The hash of each file or value that it consists of.
    parts: dict[str, str] = field(default_factory=dict)


class FrozenSystem(Struct):
    name: str
    kind: Kind
    hash: str
    components: dict[str, Component]
    # Not part of the hash: prices can be added to a stored run.
    prices: Prices | None = None


def system_hash(kind: Kind, components: dict[str, Component]) -> str:
    return digest([kind, {name: component.hash for name, component in components.items()}])


# For each component that is code in evalkit's own process, its parts as the latest calls left them.
CodeState = dict[str, dict[str, str]]


class FrozenCases(Struct):
    hash: str
    count: int
    source: str
    # Each case's own `revision`, or the hash of its content.
    revisions: dict[str, str]


def metric_code_key(name: str) -> str:
    return f"metric {name}"


class FrozenEvaluator(Struct):
    hash: str
    checks: list[Check]
    # The hash of each Python check's code by its name, and of each Python metric's by `metric_code_key`.
    code: dict[str, str]
    # What the judge and the embeddings model are made of: model, address, prompts and so on.
    judge: dict[str, Component] = field(default_factory=dict)
    embeddings: dict[str, Component] = field(default_factory=dict)
    # The listed metrics that the judge scores.
    judged: list[str] = field(default_factory=list)
    # For each listed metric that evalkit could compute, what it lacks to do so.
    lacks: dict[str, str] = field(default_factory=dict)

    @property
    def has_llm_judge(self) -> bool:
        return "prompts" in self.judge


class FrozenGates(Struct):
    """All that decides the verdict once the outputs are graded."""

    hash: str
    limits: Gates
    metrics: list[Metric]
    repeats: int
    confirm: bool | Literal["all"]
    rerun_budget: int
    seed: int
    # The id of the stored noise run that the noise gate uses.
    noise_run: str | None = None
    pairwise: bool | Literal["all"] = False


class Policy(Struct):
    """How this run departs from the parameters and cases at a trusted git revision."""

    revision: str
    commit: str
    weakened: list[str]
    # Cases given further expectations. One that now fails on both sides may hide a regression.
    tightened: list[str]


class ApprovedScore(Struct):
    """How the baseline did in the run that approved it, or else in the latest passing run."""

    # Over this run's cases, except the `other_cases`, which are new or changed since then.
    pass_rate: float
    other_cases: list[str]
    # High-risk cases that it passed, if the baseline may have changed along with the candidate.
    must_still_pass: list[str] = field(default_factory=list)
    # The folder of the latest passing run, where there is no approval.
    run: str | None = None


class Manifest(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    run_id: str
    created_at: str
    evalkit_version: str
    git_commit: str | None
    git_dirty: bool
    cases: FrozenCases
    baseline: FrozenSystem
    candidate: FrozenSystem
    evaluator: FrozenEvaluator
    gates: FrozenGates
    policy: Policy | None = None
    redaction: Redaction | None = None
    kind: RunKind = "release"
    stage: Stage = "offline"
    # For a later stage: the settings that decide it, and the path from this folder to its release's.
    stage_settings: dict[str, Any] = field(default_factory=dict)
    release: str | None = None
    recipe: Recipe | None = None
    notes: list[str] = field(default_factory=list)
    # Outputs that the folder already held when the latest command began.
    reused: dict[Side, int] = field(default_factory=dict)
    # What has changed since the outputs were captured.
    loosened: list[str] = field(default_factory=list)
    regraded: list[str] = field(default_factory=list)
    # What makes the two sides one system, where nobody asked for that.
    same_sides: str | None = None
    # Whether the sides are one server under two model names, and otherwise alike.
    only_model_differs: bool = False
    # Sentences on how a baseline from git may differ from its revision as released.
    baseline_doubts: list[str] = field(default_factory=list)
    approved_score: ApprovedScore | None = None
    # By gate, why a person must check that the comparison is the intended one.
    set_up_doubts: dict[str, str] = field(default_factory=dict)
    # Why the result files that brought the cases are not enough to pass a release.
    result_gaps: list[str] = field(default_factory=list)
    # Why `max_spend` stopped the latest command's calls.
    out_of_money: str | None = None
    # Whether `fail_fast` ended the run before every case was called.
    stopped_at_block: bool = False

    def system(self, side: Side) -> FrozenSystem:
        return self.baseline if side == "baseline" else self.candidate

    @property
    def is_notebook_demo(self) -> bool:
        return NOTEBOOK_DEMO in self.baseline.components

    @property
    def runs_baseline_twice(self) -> bool:
        return self.baseline.hash == self.candidate.hash and self.is_live("candidate")

    @property
    def can_rerun(self) -> bool:
        """Whether a case that moved can be run again on both sides."""
        return bool(self.gates.confirm) and self.is_live("baseline") and self.is_live("candidate")

    def is_live(self, side: Side) -> bool:
        return self.system(side).kind != "recorded"


def kind_of_older_run(verdict: Verdict | None) -> RunKind:
    """Before manifests had a `kind`, the name of the verdict's only gate marked it."""
    kinds: dict[str, RunKind] = {"noise_run": "noise", "no_release": "measurement"}
    return kinds.get(verdict.gates[0].name, "release") if verdict and verdict.gates else "release"
