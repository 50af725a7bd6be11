"""Where a project's files are, so that a path means the same from every interface.

Relative paths and modules start at the project folder: the nearest one, at or above the working directory,
that holds `parameters/`, or else the working directory.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parent.parent
SCRATCH_PREFIX = "evalkit-"


def project_folder() -> Path:
    """The nearest folder, at or above the working directory, that holds `parameters/`."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "parameters").is_dir()), here)


def locate(path: str | Path) -> Path:
    """Find something to read: from the project folder, else from the working directory."""
    given = Path(path).expanduser()
    in_project = project_folder() / given
    return given.absolute() if given.exists() and not in_project.exists() else in_project


def output_path(path: str | Path) -> Path:
    return project_folder() / Path(path).expanduser()


def display_path(path: Path) -> str:
    """A path as the user would type it."""
    for start in (project_folder(), bundled_folder()):
        if path.is_relative_to(start):
            return path.relative_to(start).as_posix()
    return str(path)


def bundled_folder() -> Path:
    """The folder with evalkit's own `notebooks/` and `parameters/`: in the wheel, or the checkout."""
    in_wheel = PACKAGE_FOLDER / "bundled"
    return in_wheel if in_wheel.is_dir() else PACKAGE_FOLDER.parent


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. Its links are resolved, so that paths inside it can be compared."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as folder:
        yield Path(folder).resolve()
