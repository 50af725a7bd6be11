"""What the shadow and canary notebooks share."""

from collections.abc import Callable
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.api.run import Run, load_run
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.notebook._display import RunSections
from evalkit.notebook._parameters import RunOptions, errors_published, say
from evalkit.notebook._report import render_report
from evalkit.records.results import Stage
from evalkit.records.stages import STAGE_NAMES, notebook_of
from evalkit.report import blocks
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.workflows.rollout import progress, views

STAGE_SECTIONS: RunSections = {
    "verdict": blocks.verdict,
    "stages": progress.stages,
    "gates": blocks.gates,
    "about_cases": views.about_cases,
    "next_action": views.next_action,
}


class StageOptions(RunOptions):
    show_text: bool = False


def open_stage(
    stage: Stage,
    options: StageOptions,
    source: ParameterSource,
    run_stage: Callable[[], Run],
    simulate: Callable[[Path], RunData],
) -> Run:
    if options.stored_run:
        run = load_run(options.stored_run)
        if (held := run.manifest.stage) != stage:
            raise InputError(
                f"{options.stored_run} holds the {STAGE_NAMES[held]}; open it with {notebook_of(held)}"
            )
    elif source:
        with errors_published(source, options.out):
            run = run_stage()
        render_report(run.path)
    else:
        run = Run(simulate(output_path(str(options.out))))
        say("The demo assistant wrote these answers. The traffic and its faults are simulated.")
    return run if options.show_text else run.published()
