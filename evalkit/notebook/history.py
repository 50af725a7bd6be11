"""What history.ipynb calls."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from evalkit.notebook._display import display, section_named
from evalkit.notebook._parameters import read_options, say_demo
from evalkit.records.validation import Record
from evalkit.report.captioned_table import CaptionedTable, as_block
from evalkit.report.markup import Block
from evalkit.workflows.history import History, answers, load_history
from evalkit.workflows.history.demo import demo_history

__all__ = ["open_history", "show"]

_SECTIONS: dict[str, Callable[..., Block]] = {
    "overview": answers.overview,
    "trend": answers.trend,
    "prompt_revisions": answers.prompt_revisions,
    "judge_disagreement": answers.judge_disagreement,
    "first_break": answers.first_break,
}


class _Options(Record):
    folders: list[str] | None = None
    metric: str | None = None
    case_id: str | None = None
    export_to: str | None = None


def open_history(namespace: Mapping[str, Any]) -> tuple[History, _Options]:
    """Load the runs in `folders` or outputs/. If outputs/ has none, say so and load the demo's.

    With `export_to`, or an empty list of `folders`, the demo's never stands in for the project's.

    Args:
        namespace: The notebook's `globals()`, which hold its parameters.

    Returns:
        The history, and the checked parameters: `metric`, `case_id` and `export_to`.

    Example:
        >>> history, options = open_history({"folders": "outputs"})
        >>> len(history), options.metric
        (1, 'pass_rate')
    """
    options = read_options(namespace, _Options)
    history = load_history(*options.folders or ())
    if options.folders is None and not options.export_to and not len(history):
        say_demo("no finished run")
        if history.skipped:
            display(as_block(CaptionedTable("Skipped in `outputs/`:", ["Folder", "Why"], history.skipped)))
        history = load_history(demo_history())
    return history, replace(options, metric=options.metric or history.main_metric)


def show(history: History, section: str, **options: Any) -> None:
    """Display the answer to one of the history notebook's questions, in words and a table.

    Args:
        history: The history.
        section: overview, trend, prompt_revisions, judge_disagreement or first_break.
        options: trend takes `metric`, and first_break takes `case_id`.

    Example:
        >>> show(history, "overview")
        1 run...
    """
    display(section_named(section, _SECTIONS)(history, **options))
