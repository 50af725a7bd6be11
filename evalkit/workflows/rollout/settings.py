"""The parameters of the shadow and canary stages."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import field
from msgspec.structs import replace

from evalkit.files.readers.parameter_files import ParameterSource, read_parameters
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.privacy import check_rules
from evalkit.records.parameters import Parameters
from evalkit.records.redaction import Redaction
from evalkit.records.validation import Positive, Record
from evalkit.util.errors import Problems
from evalkit.util.project import locate
from evalkit.workflows.rollout.canary_settings import CanarySettings


class ShadowSettings(Record, omit_defaults=False):
    """A folder keeps the logs and settings that it began with, and refuses others.

    Args:
        mirror_percent: The share of the requests that the mesh mirrors.
        max_dropped: The share of those that may be missing from the shadow's log.
        min_pairs: The fewest pairs that can pass.
        since, until: ISO times between which the mirror was on. They are UTC unless they say otherwise.
        ignore: Gates to turn off, because these logs lack their data.
        known_errors: Types of error that production has had before, though not in this log.
        sample: How many random requests are kept to be read, judged or replayed.
        test_system: Whether the candidate's tools act on nothing real, so that any request may be replayed.
    """

    hints: ClassVar[dict[str, str]] = {
        "maxlatencyincrease": "set it under gates",
        "maxlatencyp95ms": "set it under gates",
    }

    mirror_percent: Annotated[float, msgspec.Meta(gt=0, le=100)] = 100
    max_dropped: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.02
    min_pairs: Positive = 100
    since: datetime | None = None
    until: datetime | None = None
    ignore: list[Literal["cut_off", "blank", "latency"]] = field(default_factory=list)
    known_errors: list[str] = field(default_factory=list)
    sample: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 200
    test_system: bool = False


class RolloutParameters(Parameters):
    """The shadow and canary stages take a release's parameters, and these.

    Args:
        shadow: The settings of the shadow stage.
        canary: The settings of the canary stage.
        release: The run folder of the offline gate that this stage follows. A canary may name the shadow's.
        served_as: The candidate's model name in live traffic, where that is not the one that was gated.
        publish_text: Whether reports may show live text, under the `redact` rules.
        id_attribute: The span attribute that holds the request id, where that is not the usual one.
    """

    # A canary that is watched through its metrics has no logs.
    required: ClassVar[tuple[str, ...]] = ()

    shadow: ShadowSettings = field(default_factory=ShadowSettings)
    canary: CanarySettings = field(default_factory=CanarySettings)
    release: str | None = None
    served_as: str | None = None
    publish_text: bool = False
    id_attribute: str | None = None

    @property
    def redaction(self) -> Redaction | None:
        return self.redact if self.publish_text else replace(self.redact or Redaction(), everything=True)


def read_rollout_parameters(source: ParameterSource) -> tuple[RolloutParameters, SourceLocations]:
    problems = Problems()
    given = locate(source) if isinstance(source, str | Path) else source
    parameters, places = read_parameters(given, problems, RolloutParameters)
    if parameters.redact:
        with problems.collecting(places.of("redact")):
            check_rules(parameters.redact)
    problems.raise_if_any()
    return parameters, places
