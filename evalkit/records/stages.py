"""The stages that follow the offline gate, whose verdicts are based on live traffic."""

from typing import Any, get_args

from msgspec import Struct, field

from evalkit.records.results import GateResult, MetricResult, Stage, Status

STAGES: tuple[Stage, ...] = get_args(Stage)
STAGE_NAMES: dict[Stage, str] = {"offline": "offline gate", "shadow": "shadow", "canary": "canary"}


class TrafficSummary(Struct):
    """What a stage found on the whole of its traffic. It is published, so it holds no live text."""

    # What the verdict is based on, such as "4,210 paired requests".
    basis: str
    gates: list[GateResult]
    metrics: dict[str, MetricResult] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Figures for the stage's own views.
    details: Any = None


class StageRun(Struct):
    """Kept in a release's folder: one of its later stages, with its status at `time`."""

    stage: Stage
    run_id: str
    # From the release's folder.
    path: str
    # From its own gates.
    status: Status
    time: str


def notebook_of(stage: Stage) -> str:
    """The notebook that shows a run of this stage."""
    return f"{'release' if stage == 'offline' else stage}.ipynb"
