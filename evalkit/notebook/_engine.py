"""Executes one of evalkit's notebooks: the kernel gets the parameters whole, and the file does not.

Papermill copies its parameters into the notebook that it writes. For evalkit's notebooks and copies of them,
an engine that is installed with evalkit puts `[withheld]` in the place of each parameter that holds a
credential. With `redact`, or an unknown parameter, it withholds all but a few such as `out`. The run still
gets the whole values, read as `evalkit run` reads them, so `007` stays `007`. Outputs and tracebacks are
cleaned before each save.

`papermill --prepare-only` and `--engine NAME` bypass evalkit's engine, and copy the parameters into the
notebook. With those, give `-p parameters_file FILE`, which copies only the name.
"""

import keyword
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from nbformat.v4 import new_code_cell
from papermill.engines import NBClientEngine
from papermill.translators import PythonTranslator

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.notebook._papermill_arguments import as_written
from evalkit.privacy.parameters import KEPT_FROM_FILE, WITHHELD, fit_to_publish, redact_message, rules_in
from evalkit.records.redaction import Redaction
from evalkit.report.markup import PLOTLY
from evalkit.report.page import WIDGET
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.util.secrets import Secrets
from evalkit.workflows.old_notebooks.detect import is_outdated, outdated_message
from evalkit.workflows.project import is_complete, parameter_files
from evalkit.workflows.runs.verdict_files import record_failure


class PublishingEngine(NBClientEngine):  # type: ignore[misc]
    @classmethod
    def execute_notebook(cls, nb: Any, kernel_name: str, **options: Any) -> Any:
        given = msgspec.to_builtins(nb.metadata.papermill.get("parameters") or {}, enc_hook=str)
        rules = _rules_for(given)
        for cell in nb.cells:
            if _holds_parameters(cell, given):
                options |= _hooks(cell, _withhold_parameters(nb, cell, given, rules))
        if is_outdated(nb):
            _refuse_outdated(nb, given)
        return super().execute_notebook(nb, kernel_name, rules=rules, **options)

    @classmethod
    def execute_managed_notebook(
        cls, nb_man: Any, kernel_name: str, rules: Redaction | None, **options: Any
    ) -> Any:
        """Papermill saves during a cell and after a failure too, so outputs are cleaned before each save."""
        save, secrets = nb_man.save, Secrets()
        finished: set[int] = set()

        def save_clean(**arguments: Any) -> None:
            nb = nb_man.nb
            # A later cell can update an earlier one's display, so the last save goes over all again.
            if nb_man.end_time:
                finished.clear()
                if "widgets" in nb.metadata:
                    nb.metadata["widgets"] = secrets.hide_all(nb.metadata.widgets)
            for index, cell in enumerate(nb.cells):
                if index not in finished:
                    for output in cell.get("outputs", ()):
                        _clean(output, secrets, rules)
                if cell.metadata.papermill["end_time"]:
                    finished.add(index)
            save(**arguments)

        nb_man.save = save_clean
        return super().execute_managed_notebook(nb_man, kernel_name, **options)


def _rules_for(given: Mapping[str, Any]) -> Redaction | None:
    """What a notebook is not given may come from any of the project's files, so all their rules hold."""
    sources: list[ParameterSource] = [given]
    if given.get("parameters_file"):
        sources.append(given["parameters_file"])
    elif not (given.get("stored_run") or is_complete(given, "release")):
        sources += parameter_files()
    found = [rules for rules in map(rules_in, sources) if rules]
    together = Redaction(
        patterns=[pattern for rules in found for pattern in rules.patterns],
        fields=[field for rules in found for field in rules.fields],
        cases=[case for rules in found for case in rules.cases],
        everything=any(rules.everything for rules in found),
    )
    return together or None


def _refuse_outdated(nb: Any, given: Mapping[str, Any]) -> None:
    """Fail in a first cell, with advice, before the notebook can fail at its imports."""
    message = outdated_message("this notebook")
    nb.cells.insert(0, new_code_cell(_code_to_raise(message)))  # type: ignore[no-untyped-call]
    with suppress(InputError):
        if out := as_written(given).get("out"):
            record_failure(output_path(str(out)), message)


def _code_to_raise(*problems: str) -> str:
    return f"from evalkit import InputError\nraise InputError(*{problems!r})"


def _holds_parameters(cell: Any, given: Mapping[str, Any]) -> bool:
    """Whether it was injected just now, or by an earlier execution and not edited since."""
    if "injected-parameters" not in cell.metadata.get("tags", ()):
        return False
    return "papermill" not in cell.metadata or bool(cell.source == PythonTranslator.codify(given))


def _withhold_parameters(nb: Any, cell: Any, given: Mapping[str, Any], rules: Redaction | None) -> str:
    """Leave in the notebook only what may be published. Returns the code for the kernel to run."""
    try:
        values = as_written(given)
        shown = fit_to_publish(values, _declared(nb), rules)
        code = _assignments(values)
    except InputError as error:
        shown = dict.fromkeys(filter(_is_name, given), WITHHELD)
        code = _code_to_raise(*error.problems)
    cell.source = PythonTranslator.codify(shown)
    nb.metadata.papermill.parameters = shown
    return code


def _assignments(values: Mapping[str, Any]) -> str:
    for name in values:
        if not _is_name(name):
            raise InputError(f"parameters: {name}: unknown key; a parameter's name has letters and _ only")
    lines = (
        f"{name} = __import__('pickle').loads({pickle.dumps(value)!r})" for name, value in values.items()
    )
    return "\n".join(["# Parameters", *lines, KEPT_FROM_FILE])


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _declared(nb: Any) -> list[str]:
    cells = (cell for cell in nb.cells if "parameters" in cell.metadata.get("tags", ()))
    return [parameter.name for cell in cells for parameter in PythonTranslator.inspect(cell)]


def _hooks(injected: Any, code: str) -> dict[str, Callable[..., None]]:
    """The cell holds `code` only while it is being sent to the kernel, when nothing is saved."""
    shown = injected.source

    def before_sending(cell: Any, **_: Any) -> None:
        if cell is injected:
            cell.source = code

    def after_sending(**_: Any) -> None:
        injected.source = shown

    return {"on_cell_execute": before_sending, "on_cell_complete": after_sending}


def _clean(output: Any, secrets: Secrets, rules: Redaction | None) -> None:
    output.update(secrets.hide_all(output))
    # Viewers prefer a chart's widget, which needs a kernel, to the figure beside it.
    if PLOTLY in output.get("data", ()):
        output.data.pop(WIDGET, None)
    if output.output_type == "stream" and rules:
        output.text = redact_message(output.text, rules)
    # The verdict's reasons are redacted already.
    if output.output_type == "error" and rules and output.ename != "ReleaseNotPassed":
        output.evalue = redact_message(output.evalue, rules)
        output.traceback = [redact_message(line, rules) for line in output.traceback]
