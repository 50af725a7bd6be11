"""`Run`: a finished run, as users see it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.record_files import read_decisions
from evalkit.files.store import RunFolder
from evalkit.records.decisions import Decision
from evalkit.records.manifest import Manifest
from evalkit.records.redaction import PUBLISHING
from evalkit.records.results import Verdict
from evalkit.records.votes import Vote
from evalkit.report.terminal import verdict_text
from evalkit.util.project import locate

if TYPE_CHECKING:
    import pandas as pd

    from evalkit.analysis.causes import Cause
    from evalkit.report.stepper import Stepper


class Run:
    """A finished comparison of a baseline and a candidate. In a notebook it displays as its verdict.

    `evaluate`, `compare`, `shadow`, `canary` and `load_run` return one; you do not construct it.

    Example:
        >>> print(run)
        BLOCK: ...
    """

    def __init__(self, _data: RunData) -> None:
        self._data = _data.published() if PUBLISHING in os.environ else _data

    def __dir__(self) -> list[str]:
        return [name for name in vars(Run) if not name.startswith("_")]

    # An executed notebook is often published, so a run displays itself with its redaction rules applied.
    def __repr__(self) -> str:
        shown = self._data.published()
        return verdict_text(shown.verdict, shown)

    def _repr_html_(self) -> str:
        from evalkit.report import blocks

        return blocks.verdict(self._data.published()).html

    @property
    def path(self) -> Path:
        """The run's folder.

        Example:
            >>> (run.path / "verdict.json").exists()
            True
        """
        return self._data.path

    @property
    def manifest(self) -> Manifest:
        """What was compared: the cases, both systems, the graders and the gates, each with its hash.

        Example:
            >>> run.manifest.cases.count
            4
        """
        return self._data.manifest

    @property
    def verdict(self) -> Verdict:
        """Whether the candidate may be released, and why.

        Example:
            >>> run.verdict.status
            'block'
        """
        return self._data.verdict

    @property
    def cases(self) -> "pd.DataFrame":
        """One row a case, with a column for each key of its metadata and its vars.

        Nested keys are joined by dots. A key whose name is taken becomes `metadata.KEY` or `vars.KEY`.

        Example:
            >>> run.cases.groupby("customer_tier").size().to_dict()
            {'free': 2, 'paid': 2}
        """
        from evalkit.analysis import frames

        return frames.cases(self._data)

    @property
    def results(self) -> "pd.DataFrame":
        """One row a case: how it moved, both sides' scores, and the case's metadata and vars.

        Example:
            >>> run.results.groupby("movement").size().to_dict()
            {'preserved_pass': 3, 'regressed': 1}
        """
        from evalkit.analysis import frames

        return frames.results(self._data)

    @property
    def outputs(self) -> "pd.DataFrame":
        """One row a trial, with the texts.

        Example:
            >>> run.outputs.query("case_id == 'refund' and side == 'candidate'").text.iloc[0]
            'Within 14 days.'
        """
        from evalkit.analysis import frames

        return frames.outputs(self._data)

    @property
    def decisions(self) -> "pd.DataFrame":
        """One row a recorded decision, oldest first. `in_force` says whether it still applies.

        Example:
            >>> len(run.decisions)
            0
        """
        from evalkit.analysis import frames

        return frames.decisions(self._data)

    @property
    def votes(self) -> list[Vote]:
        """The votes of the blind review, oldest first.

        Example:
            >>> run.votes
            []
        """
        return self._data.votes

    @property
    def causes(self) -> "pd.DataFrame":
        """Short explanations of why cases moved, best first.

        Example:
            >>> list(run.causes.columns[:3])
            ['cause', 'kind', 'explains']
        """
        from evalkit.analysis import frames

        return frames.causes(self._data)

    @property
    def found_causes(self) -> list["Cause"]:
        """The rows of `causes` as objects, with what was merged into each.

        Example:
            >>> [cause.cause for cause in run.found_causes] == list(run.causes.cause)
            True
        """
        from evalkit.analysis.causes import find_causes

        return find_causes(self._data)

    def slices(self, metric: str = "pass_rate", by: str | Sequence[str] = ()) -> "pd.DataFrame":
        """Compare the sides within groups of cases.

        Args:
            metric: One of `verdict.metrics`.
            by: One or more columns of `cases`, each sliced on its own. By default risk, suite and tag.

        Returns:
            One row a group, with a 95% interval for the difference. `q` and `moved` are corrected for the
            number of groups.

        Example:
            >>> run.slices(by="customer_tier").set_index("slice").delta.to_dict()
            {'paid': -0.5, 'free': 0.0}
        """
        from evalkit.analysis import frames

        return frames.slices(self._data, metric, [by] if isinstance(by, str) else by)

    def published(self) -> "Run":
        """Apply the run's redaction rules.

        Returns:
            The run as its reports show it, or this run if it has no rules.

        Example:
            >>> run.published().verdict.status
            'block'
        """
        redacted = self._data.published()
        return self if redacted is self._data else Run(redacted)

    def stepper(self) -> "Stepper":
        """Step through the cases in a notebook, worst first, and record decisions.

        Returns:
            A widget. A decision made in it updates this run.

        Example:
            >>> run.stepper()
            <Stepper through 4 cases: block>
        """
        from evalkit.report.stepper import Stepper

        return Stepper(self, self)

    def show(self) -> None:
        """Display the verdict, the charts and the stepper in a notebook.

        Example:
            >>> run.show()
            BLOCK: ...
        """
        from evalkit.report.sections import show_run

        show_run(self, self.stepper())

    def decide(self, *decisions: Decision | dict[str, Any]) -> None:
        """Record people's decisions, all or none, and update the verdict.

        Args:
            decisions: Each names a `case_id` or a `gate`. "withdrawn" takes back the latest one there.

        Raises:
            InputError: A decision is malformed, or is a draft that conflicts with a newer decision.

        Example:
            >>> run.decide(evalkit.Decision("accepted", by="QA", note="The policy changed", case_id="refund"))
            >>> run.verdict.status
            'pass'
        """
        from evalkit.workflows.decisions import record

        self._replace_data(record.decide(self._data.folder, read_decisions(decisions)).run)

    def reload(self) -> None:
        """Read the decisions that others have made since the run was opened.

        Example:
            >>> colleague = evalkit.load_run(run.path)
            >>> colleague.decide(evalkit.Decision("accepted", by="QA", note="Agreed", case_id="refund"))
            >>> run.reload()
            >>> run.verdict.status
            'pass'
        """
        self._replace_data(RunData.open(self._data.folder))

    def _replace_data(self, data: RunData) -> None:
        self._data = data.published() if self._data.redactor else data


def load_run(path: str | Path) -> Run:
    """Open a stored run. This calls no model and runs none of the run's code.

    Args:
        path: The run's folder.

    Returns:
        The run, with its texts whole. `published()` applies its redaction rules.
        In a cell that is run to make a page, they are applied already.

    Example:
        >>> evalkit.load_run("outputs/example").verdict.status
        'block'
    """
    return Run(RunData.open(RunFolder(locate(path))))


class ReleaseNotPassed(Exception):
    """What `require_pass` raises. Its message has the status and the first reason.

    Example:
        >>> try:
        ...     evalkit.require_pass(run)
        ... except evalkit.ReleaseNotPassed as error:
        ...     print(error)
        the verdict is block. ...
    """

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


def require_pass(run: Run) -> None:
    """Fail a test, or a notebook and so papermill, unless the verdict is "pass".

    Args:
        run: The run.

    Raises:
        ReleaseNotPassed: The verdict is "block", "review" or "invalid".

    Example:
        >>> evalkit.require_pass(run)
        Traceback (most recent call last):
        evalkit.api.run.ReleaseNotPassed: the verdict is block. ...
    """
    verdict = run.published().verdict
    if verdict.status != "pass":
        raise ReleaseNotPassed(f"the verdict is {verdict.status}. {verdict.reasons[0].detail}")
