"""What the rollout notebook calls, so that its cells stay short."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.notebook import NotebookOptions, errors_redacted, options_and_source, render_report
from evalkit.run import Run, load_run
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.workflows.rollout.canary.job import canary
from evalkit.workflows.rollout.settings import RolloutParameters, read_rollout_parameters
from evalkit.workflows.rollout.shadow.job import shadow
from evalkit.workflows.rollout.simulated import demo_stages
from evalkit.workflows.runs.opening import new_run_id
from evalkit.workflows.runs.verdict_files import record_failure


class _Options(NotebookOptions):
    stage: Literal["shadow", "canary"] | None = None
    show_text: bool = False


class Rollout(NamedTuple):
    """One stage; or for the demo, both."""

    shadow: Run | None = None
    canary: Run | None = None
    is_demo: bool = False

    @property
    def runs(self) -> list[Run]:
        return [run for run in (self.shadow, self.canary) if run]


def rollout(namespace: Mapping[str, Any]) -> Rollout:
    """The runs that the notebook's parameters describe: stored, new, or the demo's."""
    options, source = options_and_source(namespace, _Options, RolloutParameters, dict)
    if options.stored_run:
        runs = [load_run(options.stored_run)]
        if runs[0].manifest.stage == "offline":
            raise InputError(f"{options.stored_run} holds an offline gate; open it with release.ipynb")
    elif source:
        runs = [_new_stage(source, options)]
    else:
        runs = demo_stages(output_path(options.out or f"outputs/{new_run_id()}"))
    shown = {run.manifest.stage: run if options.show_text else run.published() for run in runs}
    return Rollout(shown.get("shadow"), shown.get("canary"), not (options.stored_run or source))


def _new_stage(source: ParameterSource, options: _Options) -> Run:
    try:
        with errors_redacted(source):
            is_canary = (options.stage or _stage_in(source)) == "canary"
            run = (
                canary(source, options.out) if is_canary else shadow(source, options.out, reuse=options.reuse)
            )
    except InputError as error:
        if options.out:
            record_failure(output_path(options.out), str(error))
        raise
    render_report(run.path)
    return run


def _stage_in(source: ParameterSource) -> str:
    given, usual = read_rollout_parameters(source)[0], RolloutParameters()
    if given.canary != usual.canary and given.shadow != usual.shadow:
        raise InputError("parameters: stage: there are settings for both; choose shadow or canary")
    return "canary" if given.canary != usual.canary else "shadow"
