"""Reads a notebook's parameters from its variables."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import to_builtins
from msgspec.structs import replace

from evalkit.api.offline import evaluate
from evalkit.files.readers.parameter_files import ParameterSource, override
from evalkit.files.store.catalog import NOTEBOOK_DEMOS
from evalkit.notebook._display import display
from evalkit.notebook._failed_cells import forget_last_run_on_failure
from evalkit.privacy.parameters import KEPT_FROM_FILE, WITHHELD, private_settings, rules_in
from evalkit.records.parameters import Parameters
from evalkit.records.validation import FieldError, Record, validate
from evalkit.report.markup import Block, tag
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import output_path, project_folder
from evalkit.util.secrets import Secrets
from evalkit.util.wording import listing
from evalkit.workflows.demo_parameters import notebook_demo_parameters
from evalkit.workflows.project import Job, is_complete, latest_run, parameter_file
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
    job: Job = "release",
    parameters: type[Parameters] = Parameters,
) -> tuple[OptionsOfRun, ParameterSource]:
    """What a notebook shows: `options.stored_run`, or else a new run of the source in `options.out`.

    What the notebook's parameters leave open comes from the project: its parameter file, or else its
    latest run. Only a project with neither gets the demo, which for a live stage is an empty source.
    """
    given = given_parameters(namespace, (*kind.__struct_fields__, *parameters.__struct_fields__))
    options = _validated({name: given.pop(name, None) for name in kind.__struct_fields__}, kind)
    file = options.parameters_file
    if not (file or options.stored_run or is_complete(given, job)):
        with errors_published(given, options.out):
            file = parameter_file(job)
        if file:
            changed = f", with {listing(list(given))} as set in this notebook" if given else ""
            say(f"This notebook runs the project's {file}{changed}.")
    _refuse_copied_secrets(namespace, {"redact": to_builtins(rules_in(file)) if file else None} | given)
    if file:
        with errors_published(file, options.out):
            return options, override(file, given) if given else file
    # A forgotten baseline must not be filled in with the demo's.
    if options.stored_run or given.keys() & {"cases", "baseline", "candidate", "shadow", "canary"}:
        return options, given
    if not (given or options.out) and (latest := latest_run(job)):
        say(f"The project has no parameter file for this notebook, so this is its latest run, {latest}.")
        return replace(options, stored_run=str(latest.path)), given
    from evalkit.workflows.runs.opening import new_run_id

    say_demo(f"no parameter file for a {job} run")
    options.out = options.out or f"outputs/{NOTEBOOK_DEMOS}/{new_run_id()}"
    return options, notebook_demo_parameters() | given if job in ("release", "noise") else {}


def run_to_read(stored_run: str | None, parameters_file: str | None = None) -> str:
    """The folder for a notebook that reads a release run: the one named, the latest, or else a new one."""
    if stored_run:
        return stored_run
    if not parameters_file and (latest := latest_run("release")):
        return str(latest.path)
    options, source = options_and_source({"parameters_file": parameters_file}, RunOptions)
    with errors_published(source):
        return str(evaluate(source, options.out).path)


def say(text: str) -> None:
    """Tell the reader where the notebook's data comes from."""
    display(Block.of(tag("p", text, css="ek-caveat")))


def say_demo(lacking: str) -> None:
    say(
        f"This is evalkit's demo, not your system: there is {lacking} in {project_folder().name}/. "
        "The demo is kept out of the project's history."
    )


def _refuse_copied_secrets(namespace: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    private = listing(private_settings(given))
    if private and any(not cell.rstrip().endswith(KEPT_FROM_FILE) for cell in _injected_cells(namespace)):
        raise InputError(
            f"parameters: {private}: papermill has copied this into its output notebook, out of the reach "
            "of `redact`. Do not publish that notebook; use `-p parameters_file FILE` in place of `-f FILE`"
        )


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
    if "get_ipython" in namespace:
        forget_last_run_on_failure(namespace["get_ipython"](), names)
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
