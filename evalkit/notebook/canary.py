"""What canary.ipynb calls."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from evalkit.api.live import canary
from evalkit.api.run import Run
from evalkit.notebook._display import RunSections, show_section
from evalkit.notebook._parameters import options_and_source
from evalkit.notebook._stage import STAGE_SECTIONS, StageOptions, open_stage
from evalkit.report.stepper import Stepper
from evalkit.workflows.rollout.canary import views
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.rollout.simulated import demo_canary

__all__ = ["open_canary", "show"]

_SECTIONS: RunSections = {**STAGE_SECTIONS, "triggers": views.triggers}


def open_canary(namespace: Mapping[str, Any]) -> Run:
    """Open a stored canary stage, or take one look at the traffic and render its page.

    With no parameters, this uses the project's own. A project that has none gets simulated traffic.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The run. Live text is withheld unless `show_text` is set.

    Example:
        >>> log = {"recorded": [{"caseId": "request-1", "text": "Hello"}]}
        >>> stage = evalkit.canary(baseline=log, candidate=log | {"name": "canary"})
        >>> open_canary({"stored_run": stage.path}).manifest.stage
        'canary'
    """
    options, source = options_and_source(namespace, StageOptions, "canary", RolloutParameters)
    run_stage = partial(canary, source, options.out)
    return open_stage("canary", options, source, run_stage, demo_canary)


def show(run: Run, section: str, stepper: Stepper | None = None) -> None:
    """Display a section of a canary's report.

    Args:
        run: A canary run.
        section: verdict, stages, gates, triggers, about_cases or next_action.
        stepper: With this, the section is updated after each decision that is made in it.

    Example:
        >>> show(run, "verdict")
        BLOCK...
    """
    show_section(_SECTIONS, section, run, stepper)
