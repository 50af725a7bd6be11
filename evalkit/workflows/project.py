"""Finds the project's own parameter file and latest run, for a notebook that names neither.

An unedited notebook takes its parameters from `parameters/release.yaml`. The noise notebook prefers
`noise.yaml`, and the shadow and canary notebooks use `shadow.yaml` and `canary.yaml`. Failing that, it takes
the only YAML file that fits, in `parameters/` or at the top of the project. If several fit, set
`parameters_file`.

Parameters that are given in part, as in `-p repeats 3`, replace those top-level keys of the file. A whole
set, as `-f` gives, stands alone.

The explore and review notebooks open the latest release, and make one only if there is none. Only a project
with neither parameters nor runs gets the demo. That run is not in the history, is never the latest run, and
is not remembered.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from evalkit.files.readers.yaml_files import read_yaml
from evalkit.files.store import RunFolder
from evalkit.records.validation import normalize_key
from evalkit.util.errors import InputError
from evalkit.util.project import bundled_folder, display_path, output_path, project_folder
from evalkit.util.wording import listing

# What a notebook does with its parameters.
Job = Literal["release", "noise", "shadow", "canary"]

_LIVE_JOBS: tuple[Job, ...] = ("shadow", "canary")
_DEMO_FILES = [bundled_folder() / f"parameters/{name}.yaml" for name in ("release", "harmless")]


def parameter_file(job: Job) -> str | None:
    """The project's file for this job. Among several, only one that is named after the job is chosen."""
    files = parameter_files(job)
    for name in (job, "release") if job == "noise" else (job,):
        if len(named := [file for file in files if file.stem == name]) == 1:
            return display_path(named[0])
    if len(files) > 1:
        names = [display_path(file) for file in files]
        raise InputError(
            f"this project has several parameter files that could be meant: {listing(names)}. Choose one: "
            f'set parameters_file = "{names[0]}" in the notebook\'s first code cell, or give papermill '
            f"`-p parameters_file {names[0]}`"
        )
    return display_path(files[0]) if files else None


def parameter_files(job: Job | None = None) -> list[Path]:
    """Every file that could be meant for this job, or for any."""
    project = project_folder()
    files = sorted([*project.glob("[!.]*.y*ml"), *project.glob("parameters/**/*.y*ml")])
    jobs = {file: _jobs_of(file) for file in files if file.is_file() and not _is_backup_or_demo(file)}
    return [file for file in jobs if (job in jobs[file] if job else jobs[file])]


def latest_run(job: Job) -> RunFolder | None:
    if job == "noise":
        return RunFolder.latest(output_path("outputs/noise"), kind="noise")
    return RunFolder.latest(output_path("outputs"), stage="offline" if job == "release" else job)


def is_complete(given: Mapping[str, Any], job: Job) -> bool:
    """Whether these parameters say by themselves what to run, as those of `papermill -f` do."""
    if job == "canary" and {"prometheus", "scrapes"} & _keys(given.get("canary")):
        return True
    needed = {"release": ("cases", "baseline", "candidate"), "noise": ("cases", "baseline")}
    return _keys(given).issuperset(needed.get(job, ("baseline", "candidate")))


def _is_backup_or_demo(file: Path) -> bool:
    # In evalkit's own repository, the demo's files are where a project has its own.
    is_demo = file in _DEMO_FILES and b"evalkit.demo." in file.read_bytes()
    return is_demo or ".ipynb_checkpoints" in file.parts


def _jobs_of(file: Path) -> Collection[str]:
    is_in_parameters = file.parent != project_folder()
    jobs = {"release": ("release", "noise"), "shadow": ("shadow",), "canary": ("canary",)}
    if is_in_parameters and file.stem in jobs:
        return jobs[file.stem]
    # A long file of cases is not worth parsing.
    if not any(key in file.read_bytes() for key in (b"baseline", b"canary")):
        return ()
    try:
        settings = read_yaml(file)[0]
    except InputError:
        # A typing error must show as one, and not as the demo.
        return jobs["release"] if is_in_parameters else ()
    keys = _keys(settings)
    live = [job for job in _LIVE_JOBS if keys and is_complete(settings, job)]
    if stages := [job for job in live if job in keys]:
        return stages
    if keys >= {"cases", "baseline"}:
        return jobs["release"] if "candidate" in keys else ("noise",)
    return [job for job in live if job in file.stem] or live


def _keys(settings: Any) -> set[str]:
    return set(map(normalize_key, settings)) if isinstance(settings, Mapping) else set()
