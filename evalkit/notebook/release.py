"""What release.ipynb calls."""

from collections.abc import Callable, Mapping
from typing import Any

from evalkit.api.offline import evaluate
from evalkit.api.run import Run, load_run
from evalkit.notebook._display import RunSections, section_named, show_section
from evalkit.notebook._parameters import RunOptions, errors_published, options_and_source, say
from evalkit.notebook._report import render_report
from evalkit.report import blocks, sections
from evalkit.report.stepper import Stepper
from evalkit.report.target import target
from evalkit.workflows.review.results import people_section
from evalkit.workflows.rollout.progress import stages

__all__ = ["open_release", "section", "show"]

_SECTIONS: RunSections = {
    "verdict": blocks.verdict,
    "stages": stages,
    "worst_case": blocks.worst_case,
    "causes": blocks.causes,
    "failure_origins": blocks.failure_origins,
    "what_differs": blocks.what_differs,
    "planned_tests": blocks.planned_tests,
    "gates": blocks.gates,
    "target": target,
    "judge": blocks.judge_record,
    "people": people_section,
    "provenance": blocks.provenance,
    "limits": blocks.limits,
    "next_action": blocks.next_action,
    "files": blocks.files_written,
}


class _Options(RunOptions):
    gates_from: str | None = None


def open_release(namespace: Mapping[str, Any]) -> Run:
    """Open a stored run, or make a new one and render its page.

    What the parameters leave open comes from the project's parameter file. Without one, this opens the
    project's latest run, or else runs the demo, and says so.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The run, with its redaction rules applied.

    Example:
        >>> open_release({"stored_run": "outputs/example"}).verdict.status
        'block'
    """
    options, source = options_and_source(namespace, _Options)
    if options.stored_run:
        run = load_run(options.stored_run).published()
        if run.manifest.is_notebook_demo:
            say("This is evalkit's demo, not your system. A notebook ran it for lack of parameters.")
        return run
    with errors_published(source, options.out):
        run = evaluate(source, options.out, reuse=options.reuse, gates_from=options.gates_from)
    render_report(run.path)
    # Read back, because storing removes secrets from the cases. A view could cut one so that it goes unseen.
    return load_run(run.path).published()


def show(run: Run, section: str, stepper: Stepper | None = None) -> None:
    """Display a section of the release report.

    Args:
        run: The run.
        section: verdict, stages, worst_case, causes, failure_origins, what_differs, planned_tests, gates,
            target, judge, people, provenance, limits, next_action or files.
        stepper: With this, the section is updated after each decision that is made in it.

    Example:
        >>> show(run, "next_action")
        Do not ship...
    """
    show_section(_SECTIONS, section, run, stepper)


def section(
    run: Run,
    content: str | Callable[[Run], Any],
    stepper: Stepper,
    title: str,
    about: str = "",
    *,
    folded: bool = False,
) -> None:
    """Display a chart or a part of the report under a heading. With nothing to show, the heading goes too.

    Args:
        run: The run.
        content: A name that `show` takes, or a function from a run to a plotly figure, as in `evalkit.plots`.
        stepper: The widget whose decisions the section follows. A chart follows its filters too.
        title: The heading.
        about: A paragraph on how to read it.
        folded: Whether only the heading shows until the reader opens it. It is always printed.

    Example:
        >>> section(run, "limits", run.stepper(), "What can this run not tell?", folded=True)
        What can this run not tell?...
    """
    heading = sections.Heading(title, about, folded)
    if isinstance(content, str):
        sections.show_block(section_named(content, _SECTIONS), run, stepper, heading)
    else:
        sections.show_chart(lambda data: content(Run(data)), run, stepper, heading)
