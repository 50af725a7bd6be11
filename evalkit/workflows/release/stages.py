"""Capture, score and gate. The steps are imported late, so that bad input does not wait for numpy."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.workflows.release.inputs import read_inputs

if TYPE_CHECKING:
    from evalkit.analysis.stored_run import StoredRun
    from evalkit.workflows.release.steps import Captured


def capture(
    source: ParameterSource, out: str | Path | None, reuse: bool = False, gates_from: str | None = None
) -> "Captured":
    with read_inputs(source, gates_from=gates_from) as inputs:
        from evalkit.workflows.release import steps

        return steps.capture(inputs, out, reuse)


def score(source: ParameterSource, out: str | Path, gates_from: str | None = None) -> int:
    """Returns how many outputs needed grading."""
    with read_inputs(source, gates_from=gates_from, with_systems=False) as inputs:
        from evalkit.workflows.release import steps

        return steps.score(inputs, out)


def gate(
    source: ParameterSource, out: str | Path | None, reuse: bool = False, gates_from: str | None = None
) -> "StoredRun":
    with read_inputs(source, gates_from=gates_from, with_keys=not reuse) as inputs:
        from evalkit.workflows.release import steps

        return steps.gate(inputs, out, reuse)
