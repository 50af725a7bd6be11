"""What shadow.ipynb calls."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from evalkit.api.live import shadow
from evalkit.api.run import Run
from evalkit.notebook._display import RunSections, show_section
from evalkit.notebook._parameters import options_and_source
from evalkit.notebook._stage import STAGE_SECTIONS, StageOptions, open_stage
from evalkit.report.stepper import Stepper
from evalkit.workflows.rollout import views
from evalkit.workflows.rollout.settings import RolloutParameters
from evalkit.workflows.rollout.simulated import demo_shadow

__all__ = ["open_shadow", "show"]

_SECTIONS: RunSections = {**STAGE_SECTIONS, "figures": views.figures, "endings": views.endings}


def open_shadow(namespace: Mapping[str, Any]) -> Run:
    """Open a stored shadow stage, or compare the logs and render its page.

    With no parameters, this uses the project's own. A project that has none gets simulated traffic.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The run. Live text is withheld unless `show_text` is set.

    Example:
        >>> log = {"recorded": [{"caseId": "request-1", "text": "Hello"}]}
        >>> stage = evalkit.shadow(baseline=log, candidate=log, allow_self_comparison=True)
        >>> open_shadow({"stored_run": stage.path}).manifest.stage
        'shadow'
    """
    options, source = options_and_source(namespace, StageOptions, "shadow", RolloutParameters)
    run_stage = partial(shadow, source, options.out, reuse=options.reuse)
    return open_stage("shadow", options, source, run_stage, demo_shadow)


def show(run: Run, section: str, stepper: Stepper | None = None) -> None:
    """Display a section of a shadow's report.

    Args:
        run: A shadow run.
        section: verdict, stages, gates, figures, endings, about_cases or next_action.
        stepper: With this, the section is updated after each decision that is made in it.

    Example:
        >>> show(run, "verdict")
        BLOCK...
    """
    show_section(_SECTIONS, section, run, stepper)
