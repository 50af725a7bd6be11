"""Reads a notebook's parameters from its variables."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.privacy.parameters import KEPT_FROM_FILE, WITHHELD, private_settings
from evalkit.records.parameters import Parameters
from evalkit.records.validation import FieldError, Record, validate
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import output_path
from evalkit.util.secrets import Secrets
from evalkit.util.wording import listing
from evalkit.workflows.demo_parameters import demo_parameters
from evalkit.workflows.runs.verdict_files import publishable_error, record_failure


class RunOptions(Record):
    """The parameters of a notebook that makes a run, beside those of a parameter file."""

    stored_run: str | None = None
    parameters_file: str | None = None
    out: str | None = None
    reuse: bool = False


Options = TypeVar("Options", bound=Record)
OptionsOfRun = TypeVar("OptionsOfRun", bound=RunOptions)


def read_options(namespace: Mapping[str, Any], kind: type[Options]) -> Options:
    """For a notebook that takes nothing from a parameter file."""
    return _validated(given_parameters(namespace, kind.__struct_fields__), kind)


def options_and_source(
    namespace: Mapping[str, Any],
    kind: type[OptionsOfRun],
    parameters: type[Parameters] = Parameters,
    demo: Callable[[], dict[str, Any]] = demo_parameters,
) -> tuple[OptionsOfRun, ParameterSource]:
    given = given_parameters(namespace, (*kind.__struct_fields__, *parameters.__struct_fields__))
    options = _validated({name: given.pop(name, None) for name in kind.__struct_fields__}, kind)
    if given and options.parameters_file:
        raise InputError(f"parameters: {', '.join(given)} cannot go with parameters_file")
    private = listing(private_settings(given))
    if private and any(not cell.rstrip().endswith(KEPT_FROM_FILE) for cell in _injected_cells(namespace)):
        raise InputError(
            f"parameters: {private}: papermill has copied this into its output notebook, out of the reach "
            "of `redact`. Do not publish that notebook; use `-p parameters_file FILE` in place of `-f FILE`"
        )
    # All or nothing: a forgotten baseline must not be filled in with the demo's.
    is_demo = not given.keys() & {"cases", "baseline", "candidate"}
    return options, options.parameters_file or (demo() | given if is_demo else given)


@contextmanager
def errors_published(source: ParameterSource, out: str | None = None) -> Iterator[None]:
    """Redact an error, which stays in the executed notebook, and leave an `invalid` verdict in `out`."""
    try:
        yield
    except InputError as error:
        problems = map(Secrets().hide, error.problems)
        redacted = InputError(*(publishable_error(problem, source, None) for problem in problems))
        if out:
            record_failure(output_path(out), str(redacted))
        raise redacted from None


def given_parameters(namespace: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The parameters that are not None. A misspelt one is refused, where papermill only warns."""
    for name in _injected_names(namespace):
        if name not in names:
            advice = Parameters.hints.get(name.replace("_", "")) or suggest(name, names)
            raise InputError(f"parameters: {name}: unknown key; {advice}")
    given = {name: namespace[name] for name in names if namespace.get(name) is not None}
    if withheld := [name for name, value in given.items() if isinstance(value, str) and value == WITHHELD]:
        raise InputError(
            f"parameters: {listing(withheld)}: withheld from this executed notebook. Run the original "
            "notebook with the parameter file, or remove these and set stored_run to the run's folder"
        )
    return given


def _injected_cells(namespace: Mapping[str, Any]) -> list[str]:
    # From IPython's input history, since `--engine` and `--prepare-only` bypass evalkit's papermill engine.
    return [cell for cell in namespace.get("In", ()) if cell.startswith("# Parameters\n")]


def _injected_names(namespace: Mapping[str, Any]) -> list[str]:
    cells = _injected_cells(namespace)
    statements = ast.parse(cells[-1]).body if cells else []
    return [ast.unparse(line.targets[0]) for line in statements if isinstance(line, ast.Assign)]


def _validated(given: Mapping[str, Any], kind: type[Options]) -> Options:
    faults: list[FieldError] = []
    options = validate(given, kind, faults)
    if faults:
        raise InputError(*(f"parameters: {fault}" for fault in faults))
    return options
