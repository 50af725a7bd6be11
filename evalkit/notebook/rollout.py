"""What rollout.ipynb calls."""

from collections.abc import Mapping
from typing import Any, Literal

from evalkit.api.live import canary, shadow
from evalkit.api.run import Run, load_run
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.notebook._display import RunSections, display, show_section
from evalkit.notebook._parameters import RunOptions, errors_published, options_and_source
from evalkit.notebook._project import Job
from evalkit.notebook._report import render_report
from evalkit.report import blocks
from evalkit.report.markup import Block, tag
from evalkit.report.stepper import Stepper
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.workflows.rollout import progress, views
from evalkit.workflows.rollout.canary import views as canary_views
from evalkit.workflows.rollout.settings import RolloutParameters, read_rollout_parameters
from evalkit.workflows.rollout.simulated import demo_stages

__all__ = ["open_stages", "show"]

_SECTIONS: RunSections = {
    "verdict": blocks.verdict,
    "stages": progress.stages,
    "gates": blocks.gates,
    "figures": views.figures,
    "endings": views.endings,
    "about_cases": lambda run: Block.of(tag("p", views.about_cases(run))),
    "triggers": canary_views.triggers,
    "next_action": views.next_action,
}
_SIMULATED = (
    "The demo assistant wrote these answers. The traffic, its timeouts and its cut-offs are simulated."
)


class _Options(RunOptions):
    stage: Literal["shadow", "canary"] | None = None
    show_text: bool = False


def open_stages(namespace: Mapping[str, Any]) -> dict[str, Run]:
    """Open a stored stage, or run one and render its page. With no parameters, simulate both, and say so.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The runs by stage, "shadow" or "canary". Live text is withheld unless `show_text` is set.

    Example:
        >>> log = {"recorded": [{"caseId": "request-1", "text": "Hello"}]}
        >>> stage = evalkit.shadow(baseline=log, candidate=log, allow_self_comparison=True)
        >>> list(open_stages({"stored_run": stage.path}))
        ['shadow']
    """
    job: Job = "canary" if namespace.get("stage") == "canary" or namespace.get("canary") else "shadow"
    options, source = options_and_source(namespace, _Options, job, RolloutParameters)
    if options.stored_run:
        runs = [load_run(options.stored_run)]
        if runs[0].manifest.stage == "offline":
            raise InputError(f"{options.stored_run} holds an offline gate; open it with release.ipynb")
    elif source:
        runs = [_new_stage(source, options)]
    else:
        runs = [Run(data) for data in demo_stages(output_path(str(options.out)))]
        display(Block.of(tag("p", _SIMULATED, css="ek-caveat")))
    return {run.manifest.stage: run if options.show_text else run.published() for run in runs}


def show(run: Run, section: str, stepper: Stepper | None = None) -> None:
    """Display a section of a stage's report.

    Args:
        run: A shadow or canary run.
        section: verdict, stages, gates, about_cases or next_action. A shadow also has figures and endings,
            and a canary has triggers.
        stepper: With this, the section is updated after each decision that is made in it.

    Example:
        >>> show(run, "stages")
        1. Offline...
    """
    show_section(_SECTIONS, section, run, stepper)


def _new_stage(source: ParameterSource, options: _Options) -> Run:
    with errors_published(source, options.out):
        if (options.stage or _stage_in(source)) == "canary":
            run = canary(source, options.out)
        else:
            run = shadow(source, options.out, reuse=options.reuse)
    render_report(run.path)
    return run


def _stage_in(source: ParameterSource) -> str:
    given, defaults = read_rollout_parameters(source)[0], RolloutParameters()
    if given.canary != defaults.canary and given.shadow != defaults.shadow:
        raise InputError("parameters: stage: there are settings for both; choose shadow or canary")
    return "canary" if given.canary != defaults.canary else "shadow"
