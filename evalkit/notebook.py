"""What the notebooks call, so that their cells stay short."""

import ast
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.privacy.parameters import KEPT_FROM_FILE, WITHHELD, private_settings
from evalkit.records.parameters import Parameters
from evalkit.records.validation import Fault, Positive, Record, validate
from evalkit.run import Run, evaluate, load_run
from evalkit.util.errors import InputError, suggest
from evalkit.util.project import output_path
from evalkit.util.secrets import Secrets
from evalkit.util.wording import listing
from evalkit.workflows.demo_parameters import demo_parameters
from evalkit.workflows.runs.verdict_files import publishable_error, record_failure

if TYPE_CHECKING:
    from evalkit.analysis.noise import NoiseStudy
    from evalkit.analysis.noise.simulated_releases import FalseAlarms


class NotebookOptions(Record):
    """A notebook's own parameters, beside those of a parameter file."""

    stored_run: str | None = None
    parameters_file: str | None = None
    out: str | None = None
    reuse: bool = False


class _ReleaseOptions(NotebookOptions):
    gates_from: str | None = None


class _NoiseOptions(NotebookOptions):
    noise_repeats: Positive | None = None
    releases: Positive | None = None


Options = TypeVar("Options", bound=NotebookOptions)


def _injected_cells(namespace: Mapping[str, Any]) -> list[str]:
    return [cell for cell in namespace.get("In", ()) if cell.startswith("# Parameters\n")]


def given_parameters(namespace: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The values of a notebook's parameters that are not None. Papermill only warns of a misspelt one."""
    for cell in _injected_cells(namespace)[-1:]:
        for line in ast.parse(cell).body:
            if isinstance(line, ast.Assign) and (name := ast.unparse(line.targets[0])) not in names:
                advice = Parameters.hints.get(name.replace("_", "")) or suggest(name, names)
                raise InputError(f"parameters: {name}: unknown key; {advice}")
    given = {name: namespace[name] for name in names if namespace.get(name) is not None}
    if withheld := [name for name, value in given.items() if isinstance(value, str) and value == WITHHELD]:
        raise InputError(
            f"parameters: {listing(withheld)}: withheld from this executed notebook. Run the original "
            "notebook with the parameter file, or remove these and set stored_run to the run's folder"
        )
    return given


def options_and_source(
    namespace: Mapping[str, Any],
    kind: type[Options],
    parameters: type[Parameters] = Parameters,
    demo: Callable[[], dict[str, Any]] = demo_parameters,
) -> tuple[Options, ParameterSource]:
    given = given_parameters(namespace, (*kind.__struct_fields__, *parameters.__struct_fields__))
    faults: list[Fault] = []
    options = validate({name: given.pop(name, None) for name in kind.__struct_fields__}, kind, faults)
    if faults:
        raise InputError(*(f"parameters: {fault}" for fault in faults))
    if given and options.parameters_file:
        raise InputError(f"parameters: {', '.join(given)} cannot go with parameters_file")
    # As with another engine than papermill's default, or after --prepare-only.
    is_copied = any(not cell.rstrip().endswith(KEPT_FROM_FILE) for cell in _injected_cells(namespace))
    if is_copied and (private := listing(private_settings(given))):
        raise InputError(
            f"parameters: {private}: papermill has copied this into its output notebook, out of the reach "
            "of `redact`. Do not publish that notebook; use `-p parameters_file FILE` in place of `-f FILE`"
        )
    # All or nothing: a forgotten baseline must not be filled in with the demo's.
    is_demo = not given.keys() & {"cases", "baseline", "candidate"}
    return options, options.parameters_file or (demo() | given if is_demo else given)


@contextmanager
def errors_redacted(source: ParameterSource) -> Iterator[None]:
    """An error stays in the executed notebook."""
    try:
        yield
    except InputError as error:
        problems = map(Secrets().hide, error.problems)
        raise InputError(*(publishable_error(problem, source, None) for problem in problems)) from None


def noise_study(namespace: Mapping[str, Any]) -> tuple["NoiseStudy", "FalseAlarms"]:
    """What the noise notebook's parameters describe: a stored run, a new one, or the demo's baseline."""
    from evalkit.workflows.noise import load_noise, measure_noise

    options, source = options_and_source(namespace, _NoiseOptions)
    if options.stored_run:
        study = load_noise(options.stored_run)
    else:
        with errors_redacted(source):
            study = measure_noise(source, options.out, repeats=options.noise_repeats, reuse=options.reuse)
        # As stored, with no key in its cases.
        study = load_noise(study.path)
    return study, study.false_alarms(options.releases)


def release_run(namespace: Mapping[str, Any]) -> Run:
    """The run that the release notebook's parameters describe: stored, new, or the demo."""
    options, source = options_and_source(namespace, _ReleaseOptions)
    if options.stored_run:
        return load_run(options.stored_run).published()
    try:
        with errors_redacted(source):
            run = evaluate(source, options.out, reuse=options.reuse, gates_from=options.gates_from)
    except InputError as error:
        if options.out:
            record_failure(output_path(options.out), str(error))
        raise
    render_report(run.path)
    # The run in memory holds its cases whole, and a view may shorten a key in them beyond recognition.
    return load_run(run.path).published()


def render_report(folder: Path) -> None:
    """A notebook cannot render itself while it runs, so a second pass over the stored run makes the page."""
    report = subprocess.run(
        [sys.executable, "-P", "-m", "evalkit", "report", folder], capture_output=True, text=True
    )
    if report.returncode:
        raise InputError(report.stderr.strip())


class ReleaseNotPassed(Exception):
    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


def require_pass(run: Run) -> None:
    """Fail the notebook, and so papermill, unless the verdict is `pass`."""
    if (verdict := run.published().verdict).status != "pass":
        raise ReleaseNotPassed(f"the verdict is {verdict.status}. {verdict.reasons[0].detail}")
