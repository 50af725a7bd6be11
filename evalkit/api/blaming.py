"""`blame`."""

import sys
from functools import partial
from pathlib import Path

from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.records.blame import Blame
from evalkit.workflows.blame import run_blame


def blame(
    parameters: ParameterSource, out: str | Path, *, budget: int | None = None, by_commit: bool = False
) -> Blame:
    """Find by experiment which changes broke a release's regressed cases, as `evalkit blame` does.

    Args:
        parameters: The YAML file or the dict that the release was gated with.
        out: The release's folder. It gets blame.json, and its summary and page gain the finding.
        budget: The most calls to make, counting those of an earlier start. The default is printed first.
        by_commit: For a baseline with `git`, blame commits in place of files.

    Returns:
        The culprits, each with its changes and its cases. There are none if the evidence is too little.

    Example:
        >>> evalkit.blame("parameters/release.yaml", "outputs/example").culprits[0].changes
        ['python']
    """
    found = run_blame.blame(parameters, out, partial(print, file=sys.stderr), budget, by_commit)
    assert found
    return found
