"""What noise.ipynb calls."""

from collections.abc import Callable, Mapping
from typing import Any

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.simulated_releases import FalseAlarms
from evalkit.notebook._display import display, section_named
from evalkit.notebook._parameters import RunOptions, errors_published, options_and_source, say
from evalkit.records.validation import Positive
from evalkit.report import noise
from evalkit.workflows.noise import load_noise, measure_noise

__all__ = ["open_study", "show"]

_SECTIONS: dict[str, Callable[..., object]] = {
    "headline": noise.headline,
    "health": noise.health,
    "spread": noise.spread_table,
    "diagnoses": noise.diagnoses,
    "flaky_cases": noise.flaky_cases,
    "false_alarms": lambda study, alarms: noise.false_alarm_table(alarms),
    "detectable": noise.detectable_table,
    "planner": noise.Planner,
    "next_steps": noise.next_steps,
}


class _Options(RunOptions):
    noise_repeats: Positive | None = None
    releases: Positive | None = None


def open_study(namespace: Mapping[str, Any]) -> tuple[NoiseStudy, FalseAlarms]:
    """Open a stored noise run, or make a new one. Missing parameters come from the project, as for a release.

    It says how many calls it will make before it makes them. A notebook that takes the project's parameters
    shows the latest noise run again while that measured the same, unless `reuse` is False.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The study, and what its gates make of simulated releases of an unchanged system.

    Example:
        >>> study, alarms = open_study({"cases": cases, "baseline": old, "releases": 5})
        This makes 24 calls to the baseline: 4 cases, 6 times each.
        >>> alarms.share("block")
        0.0
    """
    options, source = options_and_source(namespace, _Options, "noise")
    if options.stored_run:
        study = load_noise(options.stored_run)
    else:
        is_unedited = all(
            namespace.get(name) is None for name in ("out", "reuse", "baseline", "parameters_file")
        )
        with errors_published(source):
            study = measure_noise(
                source,
                options.out,
                repeats=options.noise_repeats,
                reuse=options.reuse,
                reuse_latest=is_unedited,
                announce=say,
            )
        # Read back, because storing removes secrets from the cases.
        study = load_noise(study.path)
    return study, study.false_alarms(options.releases)


def show(study: NoiseStudy, section: str, **options: Any) -> None:
    """Display a section of the noise notebook.

    Args:
        study: The study.
        section: headline, health, spread, diagnoses, flaky_cases, false_alarms, detectable, planner or
            next_steps.
        options: headline and false_alarms need `alarms`. flaky_cases takes `most`, the number to list.
            planner takes `plan`, whose question it starts with.

    Example:
        >>> show(study, "flaky_cases", most=5)
        None of 4 cases both passed and failed.
    """
    display(section_named(section, _SECTIONS)(study, **options))
