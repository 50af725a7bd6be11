"""The Python API: make a run, or open one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.readers.record_files import read_decisions
from evalkit.files.store import RunFolder
from evalkit.records.decisions import Decision
from evalkit.util.project import locate

if TYPE_CHECKING:
    import pandas as pd

    from evalkit.report.stepper import Stepper


class Run(RunData):
    """A finished comparison of a baseline and a candidate."""

    @classmethod
    def of(cls, stored: RunData) -> "Run":
        run = cls(stored.folder, stored.manifest, stored.verdict, stored.case_results)
        # A redacted view that was made before would be no Run.
        vars(run).update({name: value for name, value in vars(stored).items() if name != "_view"})
        return run

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.verdict.status}>"

    @property
    def results(self) -> "pd.DataFrame":
        """One row a case."""
        from evalkit.analysis import frames

        return frames.results(self)

    @property
    def outputs(self) -> "pd.DataFrame":
        """One row a trial, with the texts."""
        from evalkit.analysis import frames

        return frames.outputs(self)

    @property
    def decisions(self) -> "pd.DataFrame":
        """One row a recorded decision, oldest first."""
        from evalkit.analysis import frames

        return frames.decisions(self)

    @property
    def causes(self) -> "pd.DataFrame":
        """Short explanations of why cases moved, best first."""
        from evalkit.analysis import frames

        return frames.causes(self)

    @property
    def found_causes(self) -> list[Any]:
        from evalkit.analysis.causes import find_causes

        return find_causes(self)

    def stepper(self) -> "Stepper":
        """The widget that steps through the cases, worst first, and records decisions."""
        from evalkit.report.stepper import Stepper

        return Stepper(self, self)

    def show(self) -> None:
        """Display the verdict, the charts and the stepper in a notebook."""
        from evalkit.report.live import show

        show(self, self.stepper())

    def slices(self, metric: str = "pass_rate") -> "pd.DataFrame":
        """A metric by risk, suite and tag, with intervals and false discoveries controlled."""
        from evalkit.analysis import frames

        return frames.slices(self, metric)

    def decide(self, *decisions: Decision | dict[str, Any]) -> None:
        """Record decisions, such as `{"case_id": ..., "decision": "accepted", "by": ..., "note": ...}`.

        A decision names a `case_id` or a `gate`, and `"withdrawn"` takes back the latest one there. All are
        recorded or none: InputError says what is wrong, or which newer decision a draft conflicts with.
        """
        from evalkit.workflows.decisions import record

        self._become(Run.of(record.decide(self.folder, read_decisions(decisions)).run))

    def reload(self) -> None:
        """Take in decisions that others have made since the run was opened."""
        self._become(Run.open(self.folder))

    def _become(self, renewed: "Run") -> None:
        self.__dict__ = (renewed.published() if self.redactor else renewed).__dict__


def evaluate(
    parameters: ParameterSource,
    out: str | Path | None = None,
    *,
    reuse: bool = False,
    gates_from: str | None = None,
) -> Run:
    """Capture, score and gate, as `evalkit gate` does. Raises InputError for input that needs mending."""
    from evalkit.workflows.release import steps

    return Run.of(steps.gate(parameters, out, reuse, gates_from))


def compare(baseline: Any, candidate: Any = None, *, out: str | Path | None = None, **options: Any) -> Run:
    """Gate results that exist already, as `evalkit compare` does: files, folders, DataFrames or lists.

    The options are `cases`, `parameters`, `baseline_system`, `candidate_system`, `scorer`, `filter`,
    `columns`, `baseline_columns`, `candidate_columns`, `match`, `extract`, `keep_order`, `better`, `risk`
    and `allow_self_comparison`. Raises InputError, naming the option to give, where the verdict would depend
    on a guess.
    """
    from evalkit.workflows.compare.comparison import Comparison

    return Run.of(Comparison(baseline, candidate, **options).gate(out))


def load_run(path: str | Path) -> Run:
    """Open a stored run. It calls no model and runs none of the run's code."""
    return Run.open(RunFolder(locate(path)))
