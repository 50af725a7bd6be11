"""What noise.ipynb calls."""

from collections.abc import Callable, Mapping
from typing import Any

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.simulated_releases import FalseAlarms
from evalkit.notebook._display import display, section_named
from evalkit.notebook._parameters import RunOptions, errors_published, options_and_source
from evalkit.records.validation import Positive
from evalkit.report import noise
from evalkit.workflows.noise import load_noise, measure_noise

__all__ = ["open_study", "show"]

_SECTIONS: dict[str, Callable[..., object]] = {
    "headline": noise.headline,
    "health": noise.health,
    "spread": noise.spread_table,
    "pass_k": noise.pass_k_table,
    "diagnoses": noise.diagnoses,
    "flaky_cases": noise.flaky_cases,
    "false_alarms": lambda study, alarms: noise.false_alarm_table(alarms),
    "detectable": noise.detectable_table,
    "planner": noise.Planner,
    "plan_table": noise.plan_table,
    "next_steps": noise.next_steps,
}


class _Options(RunOptions):
    noise_repeats: Positive | None = None
    releases: Positive | None = None


def open_study(namespace: Mapping[str, Any]) -> tuple[NoiseStudy, FalseAlarms]:
    """Open a stored noise run, or make a new one. Missing parameters come from the project, as for a release.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The study, and what its gates make of simulated releases of an unchanged system.

    Example:
        >>> study, alarms = open_study({"cases": cases, "baseline": old, "releases": 5})
        >>> alarms.share("block")
        0.0
    """
    options, source = options_and_source(namespace, _Options, "noise")
    if options.stored_run:
        study = load_noise(options.stored_run)
    else:
        with errors_published(source):
            study = measure_noise(source, options.out, repeats=options.noise_repeats, reuse=options.reuse)
        # Read back, because storing removes secrets from the cases.
        study = load_noise(study.path)
    return study, study.false_alarms(options.releases)


def show(study: NoiseStudy, section: str, **options: Any) -> None:
    """Display a section of the noise notebook.

    Args:
        study: The study.
        section: headline, health, spread, pass_k, diagnoses, flaky_cases, false_alarms, detectable, planner,
            plan_table or next_steps.
        options: headline and false_alarms need `alarms`. flaky_cases takes `most`, the number to list.

    Example:
        >>> show(study, "flaky_cases", most=5)
        None of 4 cases both passed and failed.
    """
    display(section_named(section, _SECTIONS)(study, **options))
