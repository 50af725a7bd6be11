"""What a canary's run folder carries from one look to the next.

All of `triggers` is frozen at the first look. Tighter ones apply later. If any is looser, or
`false_alarm_rate` differs, the frozen ones apply and the gate `triggers_frozen` gives `review`. A different
`since` or metrics source is refused.
"""

import msgspec
from msgspec import Struct, field

from evalkit.files.store import RunFolder
from evalkit.records.outputs import Side
from evalkit.records.results import GateResult
from evalkit.util.errors import InputError
from evalkit.workflows.rollout.canary.decision import LookResult
from evalkit.workflows.rollout.canary.from_metrics import SideCounters
from evalkit.workflows.rollout.canary_settings import Triggers


class CanaryState(Struct):
    first_look: float
    frozen: Triggers
    looks: list[LookResult] = field(default_factory=list)
    tallies: dict[Side, SideCounters] = field(default_factory=dict)
    # How the rollback command went, once it has been started.
    command: GateResult | None = None
    # By gate, the ids of the cases that were kept when it first failed.
    examples: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def stored_in(cls, folder: RunFolder) -> "CanaryState | None":
        measured = (
            folder.traffic_summary() if folder.holds_run and folder.manifest().stage == "canary" else None
        )
        try:
            return msgspec.convert(measured.details, cls) if measured else None
        except msgspec.ValidationError as error:
            raise InputError(f"{folder} is damaged ({error}); start again in a new folder") from None

    @property
    def rolled_back(self) -> bool:
        return bool(self.looks) and self.looks[-1].status == "block"
