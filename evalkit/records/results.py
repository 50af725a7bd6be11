"""What a run concluded: about each case, and about the release."""

from typing import Literal, get_args

from msgspec import Struct, field

from evalkit.records.cases import Risk
from evalkit.records.health import Signal
from evalkit.records.judgments import Winner

Status = Literal["invalid", "block", "review", "pass"]
Stage = Literal["offline", "shadow", "canary"]
Movement = Literal[
    "regressed",
    "suspect",
    "incomparable",
    "flaky",
    "changed_quality",
    "still_failing",
    "fixed",
    "preserved_pass",
]
# Both worst first.
STATUSES: tuple[Status, ...] = get_args(Status)
MOVEMENTS: tuple[Movement, ...] = get_args(Movement)
# Measured on every run. Any other metric is a graded one, brought by the outputs' `scores`.
# Every run's table of results has columns for these.
STANDARD_METRICS = ("pass_rate", "latency_ms", "cost")
TTFT = "ttft_ms"
BUILT_IN_METRICS = (*STANDARD_METRICS, TTFT)
# The gates by which the other stages of a release hold a verdict back.
EARLIER_STAGES, LATER_STAGES = "earlier_stages", "later_stages"
# The gate of a run that `fail_fast` ended. Like an invalid one, it cannot be waived.
STOPPED_EARLY = "stopped_early"
EXIT_STATUS: dict[Status, int] = {"pass": 0, "block": 1, "invalid": 2, "review": 3}
_METRIC_GATES = {
    "pass_rate": "pass_rate",
    "cost": "cost",
    "health:cost": "cost",
    "latency": "latency_ms",
    "health:latency": "latency_ms",
}


def gated_metric(gate_name: str) -> str:
    """The metric that a gate is on. Empty for a gate that is on none."""
    kind, _, name = gate_name.partition(":")
    return name if kind == "metric" else _METRIC_GATES.get(gate_name, "")


class CaseResult(Struct):
    case_id: str
    suite: str
    risk: Risk
    must_pass: bool
    tags: list[str]
    group: str | None
    movement: Movement
    # Whether the trials confirm `regressed` or `fixed`; one trial a side never does.
    confirmed: bool
    evidence: str
    # The kinds of check that the candidate failed.
    failed_checks: list[str]
    # Over all trials, re-runs included.
    baseline_passes: int
    baseline_trials: int
    candidate_passes: int
    candidate_trials: int
    # Means over first trials: `pass_rate`, `latency_ms`, `cost` and each graded metric.
    baseline: dict[str, float]
    candidate: dict[str, float]
    # Whether the candidate did worse on the checks or on any graded metric.
    dropped: bool
    baseline_output_hash: str
    candidate_output_hash: str
    # Of which checks each trial failed.
    grades_hash: str
    # The decision that applies to it, if any.
    decision: str | None = None
    judge_winner: Winner | None = None
    # The health signals that the candidate shows and the baseline does not.
    new_faults: list[Signal] = field(default_factory=list)

    @property
    def tier(self) -> Risk:
        return "high" if self.must_pass else self.risk

    @property
    def waived(self) -> bool:
        return self.decision == "accepted"

    @property
    def outputs_hash(self) -> str:
        """What a decision on the case is tied to: the outputs, and the checks that they failed."""
        return f"{self.baseline_output_hash}-{self.candidate_output_hash}-{self.grades_hash}"


class GateResult(Struct, omit_defaults=True):
    """What one gate found.

    Attributes:
        name: The gate's name, by which a decision can waive it.
        status: "pass", "block", "review" or "invalid".
        detail: The finding, in words.
        cases: The ids of the cases that it is about.
        waived: Whether a person has waived it.

    Example:
        >>> run.verdict.reasons[0].cases
        ['refund']
    """

    name: str
    status: Status
    detail: str
    # The cases that the detail names.
    cases: list[str] = field(default_factory=list)
    waived: bool = False


class MetricResult(Struct):
    """One metric on both sides, over the cases that have it on both.

    Attributes:
        baseline, candidate: The means.
        delta, low, high: Candidate minus baseline, and its 95% interval.
        cases: How many cases were compared.
        noise, noise_source: How far the mean falls by chance, and where that figure is from.
        detectable: The smallest true fall that this run would catch four times in five.

    Example:
        >>> run.verdict.metrics["pass_rate"].delta
        -0.25
    """

    baseline: float | None = None
    candidate: float | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    cases: int = 0
    # How far the mean falls by chance when the same cases run again, and where that figure comes from.
    noise: float | None = None
    noise_source: Literal["repeats", "noise run"] | None = None
    # The smallest true fall that this run would catch four times in five.
    detectable: float | None = None


class Verdict(Struct):
    """Whether the candidate may be released, and why.

    Attributes:
        status: "pass", "block", "review" or "invalid".
        gates: Each gate's `GateResult`.
        movement: How many cases regressed, were fixed, and so on.
        metrics: Each metric's `MetricResult`.
        calls, reruns: The calls to each model, and how many of them were re-runs.
        spend, unpriced: What the calls to each model cost, and how many replies have no known cost.
        notes: What a reader should know that no gate says.

    Example:
        >>> run.verdict.status, run.verdict.movement["regressed"]
        ('block', 1)
    """

    status: Status
    gates: list[GateResult]
    movement: dict[Movement, int]
    metrics: dict[str, MetricResult]
    calls: dict[str, int]
    reruns: int = 0
    # What a reader should know that no gate says.
    notes: list[str] = field(default_factory=list)
    run_id: str = ""
    created_at: str = ""
    stage: Stage = "offline"
    # The status of each stage of the release, once a shadow or canary is linked to it.
    stages: dict[Stage, Status] = field(default_factory=dict)
    # Who has waived or regraded what, in words. None where an earlier evalkit stored the verdict.
    waivers: str | None = None
    # The same for the release's other stages.
    other_waivers: str = ""
    # Set when a block stopped the re-runs and was then waived, and only those re-runs prevent a pass.
    rerun_command: str = ""
    spend: dict[str, float] = field(default_factory=dict)
    unpriced: int = 0

    @classmethod
    def invalid(cls, gate: str, detail: str) -> "Verdict":
        """Make the verdict of a run that stopped before it compared anything.

        Args:
            gate: A name for what stopped it.
            detail: The same in words.

        Returns:
            A verdict with that one gate.

        Example:
            >>> evalkit.Verdict.invalid("input", "cases: is missing").status
            'invalid'
        """
        calls = {"baseline": 0, "candidate": 0, "judge": 0}
        gates = [GateResult(gate, "invalid", detail)]
        return cls("invalid", gates, dict.fromkeys(MOVEMENTS, 0), {"pass_rate": MetricResult()}, calls)

    @property
    def compared(self) -> int:
        """How many cases have a result on both sides.

        Example:
            >>> run.verdict.compared
            4
        """
        return sum(self.movement.values()) - self.movement["incomparable"]

    @property
    def main_metric(self) -> str:
        """The metric whose gate did worst, or else the pass rate, or a score if only scores grade the cases.

        Example:
            >>> run.verdict.main_metric
            'pass_rate'
        """
        measured = [name for name, result in self.metrics.items() if result.cases]
        scores = [name for name in measured if name not in BUILT_IN_METRICS]
        failed = [gated_metric(gate.name) for gate in self.reasons]
        if failed and failed[0] in measured:
            return failed[0]
        if "pass_rate" in measured or not scores:
            return "pass_rate"
        return next((name for name in failed if name in scores), scores[0])

    @property
    def reasons(self) -> list[GateResult]:
        """The gates that did not pass, worst first.

        Example:
            >>> run.verdict.reasons[0].name
            'high_risk_regressions'
        """
        return sorted((g for g in self.gates if g.status != "pass"), key=lambda g: STATUSES.index(g.status))

    @property
    def own_gates(self) -> list[GateResult]:
        """The gates, without those that are about the release's other stages.

        Example:
            >>> run.verdict.own_gates == run.verdict.gates
            True
        """
        return [gate for gate in self.gates if gate.name not in (EARLIER_STAGES, LATER_STAGES)]

    @property
    def own_status(self) -> Status:
        """The status that `own_gates` alone would give.

        Example:
            >>> run.verdict.own_status
            'block'
        """
        return min((gate.status for gate in self.own_gates), key=STATUSES.index, default=self.status)

    @property
    def is_held(self) -> bool:
        """Whether another stage of the release matters more than its own gates do.

        Example:
            >>> run.verdict.is_held
            False
        """
        is_blocked_elsewhere = self.own_status == "review" and "block" in self.stages.values()
        return self.status != self.own_status or is_blocked_elsewhere

    @property
    def caveat(self) -> str:
        """What no headline may leave out: that a pass rests on waivers, or that re-runs are owed.

        Example:
            >>> run.decide(evalkit.Decision("accepted", by="QA", note="The policy changed", case_id="refund"))
            >>> run.verdict.caveat
            'The pass rests on waivers: ...'
        """
        waivers = "; ".join(filter(None, (self.waivers, self.other_waivers)))
        if self.status == "pass" and waivers:
            return f"The pass rests on waivers: {waivers}"
        if self.rerun_command and not self.is_held:
            return f"Re-runs are owed, since the block stopped them. Run `{self.rerun_command}`"
        return ""

    def __repr__(self) -> str:
        parts = [self.status, self.caveat, *(gate.detail for gate in self.reasons)]
        return f"Verdict({'; '.join(filter(None, parts))})"
