"""`try_cases`, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.analysis.run_data import RunData
from evalkit.api.keywords import Cases, Checks, Judge, Metrics, Rules, System, with_keywords
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.report.try_text import try_text
from evalkit.workflows.trying.choice import Choice, failed_cases
from evalkit.workflows.trying.run_try import run_try

if TYPE_CHECKING:
    import pandas as pd


class Try:
    """The candidate's answers to some cases. It prints as `evalkit try` does, and has no verdict.

    Example:
        >>> print(evalkit.try_cases(cases=cases[:1], candidate=old))
        PASS ...
    """

    def __init__(self, data: RunData) -> None:
        self._data = data

    def __repr__(self) -> str:
        return try_text(self._data)

    @property
    def path(self) -> Path:
        """Its folder, which a later try takes as `failed`.

        Example:
            >>> evalkit.try_cases(cases=cases, candidate=new, out="outputs/tries/first").path.name
            'first'
        """
        return self._data.path

    @property
    def failed(self) -> list[str]:
        """The ids of the cases that did not pass every trial.

        Example:
            >>> evalkit.try_cases(cases=cases, candidate=old).failed
            []
        """
        return failed_cases(self._data)

    @property
    def outputs(self) -> pd.DataFrame:
        """One row for each trial, with the columns of `Run.outputs`.

        Example:
            >>> list(evalkit.try_cases(cases=cases[:1], candidate=new).outputs["passed"])
            [False]
        """
        from evalkit.analysis import frames

        return frames.outputs(self._data)


def try_cases(
    parameters: ParameterSource | None = None,
    out: str | Path | None = None,
    *,
    case: str | Sequence[str] = (),
    tag: str | Sequence[str] = (),
    failed: str | Path | None = None,
    sample: int | None = None,
    cases: Cases | None = None,
    baseline: System | None = None,
    candidate: System | None = None,
    repeats: int | None = None,
    remember: bool | None = None,
    concurrency: int | None = None,
    max_spend: float | None = None,
    cluster: str | None = None,
    checks: Checks | None = None,
    metrics: Metrics | None = None,
    judge: Judge | None = None,
    embeddings: Judge | None = None,
    simulated_user: Judge | None = None,
    redact: Rules | None = None,
    seed: int | None = None,
) -> Try:
    """Run the candidate alone on some of the cases and grade its answers, as `evalkit try` does.

    Args:
        parameters: A YAML file or a dict, as for `evaluate`. It needs no baseline, and its gates are ignored.
        out: The folder; by default a new one under outputs/tries/. An earlier try in it is replaced.
        case, tag: The cases with these ids, and those with these tags; by default all.
        failed: Only those that failed in this folder, which holds a try or a release.
        sample: Only this many of them, drawn with `seed`.
        baseline: It is never called. Its answers in earlier runs are shown beside the candidate's.
        cases, candidate, repeats, remember, concurrency, max_spend, cluster, checks, metrics, judge,
            embeddings, redact, simulated_user, seed: As for `evaluate`.

    Returns:
        The answers and their grades, including the errors of calls that failed.

    Example:
        >>> evalkit.try_cases(cases=cases, candidate=new, case=cases[0].id).failed == [cases[0].id]
        True
    """
    source = with_keywords(parameters, locals())
    return Try(run_try(source, out, Choice.checked(case, tag, failed, sample))[0])
