"""Renders the page of a run that a notebook has just made."""

import subprocess
import sys
from pathlib import Path

from evalkit.util.errors import InputError


def render_report(folder: Path) -> None:
    """A notebook cannot render itself while it runs, so a second pass over the stored run makes the page."""
    report = subprocess.run(
        [sys.executable, "-P", "-m", "evalkit", "report", folder], capture_output=True, text=True
    )
    if report.returncode:
        raise InputError(report.stderr.strip())
