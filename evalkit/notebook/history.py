"""What history.ipynb calls."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import field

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
    "regressing_tags": answers.regressing_tags,
    "prompt_revisions": answers.prompt_revisions,
    "judge_disagreement": answers.judge_disagreement,
    "tradeoffs": answers.tradeoffs,
    "first_break": answers.first_break,
}


class _Options(Record):
    folders: list[str] = field(default_factory=list)
    metric: str = "pass_rate"
    case_id: str | None = None
    export_to: str | None = None


def open_history(namespace: Mapping[str, Any]) -> tuple[History, _Options]:
    """Load the runs in `folders` or outputs/. If outputs/ has none, say so and load the demo's.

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
    history = load_history(*options.folders)
    if options.folders or len(history):
        return history, options
    say_demo("no finished run")
    if history.skipped:
        display(as_block(CaptionedTable("Skipped in `outputs/`:", ["Folder", "Why"], history.skipped)))
    return load_history(demo_history()), options


def show(history: History, section: str, **options: Any) -> None:
    """Display the answer to one of the history notebook's questions, in words and a table.

    Args:
        history: The history.
        section: overview, trend, regressing_tags, prompt_revisions, judge_disagreement, tradeoffs or
            first_break.
        options: trend takes `metric`, and first_break takes `case_id`.

    Example:
        >>> show(history, "overview")
        1 run...
    """
    display(section_named(section, _SECTIONS)(history, **options))
