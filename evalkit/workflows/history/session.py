"""Opens the history that the notebook's parameters describe."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import field

from evalkit.notebook import given_parameters
from evalkit.records.validation import Fault, Record, validate
from evalkit.report.captioned_table import Sheet, sheets
from evalkit.report.markup import Block
from evalkit.util.errors import InputError
from evalkit.workflows.history.api import History, load_history
from evalkit.workflows.history.demo import demo_history


class Options(Record):
    folders: list[str] = field(default_factory=list)
    metric: str = "pass_rate"
    case_id: str | None = None
    export_to: str | None = None


class Opened(NamedTuple):
    history: History
    options: Options
    # Says whose runs these are.
    source: Block


def open_history(namespace: Mapping[str, Any]) -> Opened:
    faults: list[Fault] = []
    options = validate(given_parameters(namespace, Options.__struct_fields__), Options, faults)
    if faults:
        raise InputError(*(f"parameters: {fault}" for fault in faults))
    history, source = load_history(*options.folders), Block.of()
    if not options.folders and len(history) < 2:
        skipped = Sheet("Skipped there:", ["Folder", "Why"], history.skipped)
        notice = Sheet("This is the demo's history, since `outputs/` holds fewer than two finished runs.")
        history, source = load_history(demo_history()), sheets(notice, *[skipped] * bool(skipped.rows))
    return Opened(history, options, source)
