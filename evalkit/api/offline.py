"""The functions that run cases offline: `evaluate`, `compare`, `measure_noise` and `sweep`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.api.keywords import (
    Cases,
    Checks,
    Extent,
    GateLimits,
    Judge,
    Metrics,
    Rules,
    System,
    with_keywords,
)
from evalkit.api.run import Run
from evalkit.files.readers.parameter_files import ParameterSource

if TYPE_CHECKING:
    import pandas as pd

    from evalkit.analysis.noise import NoiseStudy


def evaluate(
    parameters: ParameterSource | None = None,
    out: str | Path | None = None,
    *,
    cases: Cases | None = None,
    baseline: System | None = None,
    candidate: System | None = None,
    target: System | None = None,
    allow_self_comparison: bool | None = None,
    repeats: int | None = None,
    confirm: Extent | None = None,
    rerun_budget: int | None = None,
    remember: bool | None = None,
    fail_fast: bool | None = None,
    concurrency: int | None = None,
    max_spend: float | None = None,
    cluster: str | None = None,
    checks: Checks | None = None,
    metrics: Metrics | None = None,
    judge: Judge | None = None,
    embeddings: Judge | None = None,
    simulated_user: Judge | None = None,
    pairwise: Extent | None = None,
    noise: str | Path | None = None,
    gates: GateLimits | None = None,
    redact: Rules | None = None,
    seed: int | None = None,
    reuse: bool = False,
    gates_from: str | None = None,
) -> Run:
    """Run both systems on the cases, grade the answers and reach a verdict, as `evalkit gate` does.

    Args:
        parameters: A YAML file, or a dict with the same keys. A keyword replaces the whole of its key.
        out: The run's folder; by default a new one under outputs/.
        cases: A file, a DataFrame, or a list of `Case`s or dicts.
        baseline: The system in production: a function of a `Request`, its settings, or "approved".
        candidate: The changed system.
        target: A third system to show beside them, such as the one that you aim to match.
        allow_self_comparison: Whether both sides may be the same system.
        repeats: Trials for each case and side; by default 1.
        confirm: Whether to run cases that moved again, to tell a change from chance; by default True.
        rerun_budget: The most calls to spend on that.
        remember: Whether to use the baseline's trials from earlier runs; by default True.
        fail_fast: Whether to stop at the first block that is certain.
        concurrency: The most calls at a time; by default 16.
        max_spend: The most that the run may spend, in the unit of the prices.
        cluster: The address of a Dask scheduler to make the calls on.
        checks: Checks for every case.
        metrics: Scores to compute and to gate.
        judge: The model or function that grades what checks cannot.
        embeddings: The model for metrics that need embeddings.
        simulated_user: The model or function that plays the user, in cases that have a `simulatedUser`.
        pairwise: Whether the judge also compares the two sides' answers; by default True.
        noise: The folder of a noise run, which says how far metrics move by chance.
        gates: The limits that the candidate must stay within.
        redact: What reports must not show.
        seed: For the statistics; by default 0.
        reuse: Whether to continue in a folder that already has a verdict.
        gates_from: A git revision to take the gates from.

    Returns:
        The finished run, whatever its verdict.

    Raises:
        InputError: The input needs fixing. The message lists every problem.

    Example:
        >>> evalkit.evaluate(cases=cases, baseline=old, candidate=new, repeats=2).verdict.status
        'block'
    """
    source = with_keywords(parameters, locals())
    from evalkit.workflows.release import steps

    return Run(steps.gate(source, out, reuse, gates_from))


def compare(
    baseline: Any,
    candidate: Any = None,
    *,
    out: str | Path | None = None,
    cases: Cases | None = None,
    parameters: ParameterSource | None = None,
    baseline_system: str | int | None = None,
    candidate_system: str | int | None = None,
    scorer: str | Sequence[str] = (),
    filter: str | Sequence[str] = (),
    columns: Mapping[str, str | Sequence[str]] | None = None,
    baseline_columns: Mapping[str, str | Sequence[str]] | None = None,
    candidate_columns: Mapping[str, str | Sequence[str]] | None = None,
    match: str | None = None,
    extract: str | None = None,
    keep_order: bool = False,
    better: Mapping[str, str] | None = None,
    risk: Mapping[Any, str] | None = None,
    allow_self_comparison: bool = False,
    checks: Checks | None = None,
    metrics: Metrics | None = None,
    judge: Judge | None = None,
    embeddings: Judge | None = None,
    pairwise: Extent | None = None,
    noise: str | Path | None = None,
    gates: GateLimits | None = None,
    redact: Rules | None = None,
    seed: int | None = None,
) -> Run:
    """Reach a verdict on results that exist already, as `evalkit compare` does.

    Args:
        baseline: A file, a folder, a DataFrame or a list of records.
        candidate: The same; leave it out if `baseline` holds both systems' results.
        out: The run's folder; by default a new one under outputs/.
        cases: Cases to grade the outputs by, in place of the grades that they bring.
        parameters: A YAML file or a dict, as for `evaluate`. Its systems are ignored.
        baseline_system, candidate_system: Which system to read, where a file holds several.
        scorer, filter: Which scorers or filters to read, where a file holds several.
        columns: The column for each field, such as `{"text": "reply"}`.
        baseline_columns, candidate_columns: The same, for one side.
        match: The check that grades each output against its row's reference, such as "equals".
        extract: What part of the output `match` looks at.
        keep_order: Take the sides as given, even if the candidate's results look older.
        better: "higher" or "lower" for each score whose name does not say.
        risk: The risk that each of a table's own levels means, such as `{"P0": "high"}`.
        allow_self_comparison, checks, metrics, judge, embeddings, pairwise, noise, gates, redact, seed:
            As for `evaluate`.

    Returns:
        The finished run.

    Raises:
        InputError: The verdict would depend on a guess. The message names the option to give.

    Example:
        >>> before = [{"id": "a", "reply": "30 days", "ok": True, "risk": "high"}]
        >>> after = [{"id": "a", "reply": "14 days", "ok": False, "risk": "high"}]
        >>> evalkit.compare(before, after, columns={"text": "reply", "pass": "ok"}).verdict.status
        'block'
    """
    arguments = dict(locals())
    from evalkit.workflows.compare.comparison import Comparison

    options = {name: arguments.pop(name) for name in Comparison.__dataclass_fields__}
    options["parameters"] = with_keywords(parameters, arguments) or None
    return Run(Comparison(**options).gate(out))


def measure_noise(
    parameters: ParameterSource | None = None,
    out: str | Path | None = None,
    *,
    cases: Cases | None = None,
    baseline: System | None = None,
    repeats: int | None = None,
    confirm: Extent | None = None,
    rerun_budget: int | None = None,
    concurrency: int | None = None,
    max_spend: float | None = None,
    cluster: str | None = None,
    checks: Checks | None = None,
    metrics: Metrics | None = None,
    judge: Judge | None = None,
    embeddings: Judge | None = None,
    simulated_user: Judge | None = None,
    pairwise: Extent | None = None,
    gates: GateLimits | None = None,
    redact: Rules | None = None,
    seed: int | None = None,
    reuse: bool = False,
) -> NoiseStudy:
    """Run the baseline against itself, or read its recorded trials, to see how far results move by chance.

    Args:
        parameters: A YAML file or a dict, as for `evaluate`. Its candidate is ignored.
        out: The folder; by default a new one under outputs/noise/.
        repeats: Trials for each case and side in this study; by default the parameters' own if that is
            above 1, else 3. The study's advice is for releases with the parameters' own.
        cases, baseline, confirm, rerun_budget, concurrency, max_spend, cluster, checks, metrics, judge,
            embeddings, simulated_user, pairwise, gates, redact, seed, reuse: As for `evaluate`.

    Returns:
        The study. Give its `path` to a release as `noise`.

    Example:
        >>> evalkit.measure_noise(cases=cases, baseline=old, repeats=2).flaky
        []
    """
    source = with_keywords(parameters, locals() | {"repeats": None})
    from evalkit.workflows.noise import measure_noise

    return measure_noise(source, out, repeats=repeats, reuse=reuse)


def sweep(
    parameters: ParameterSource | None = None,
    candidates: Mapping[str, System] | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    candidate: System | None = None,
    cases: Cases | None = None,
    baseline: System | None = None,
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
    sample: int | None = None,
    out: str | Path | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Try several candidates against one baseline, which is called once for all of them.

    Args:
        parameters: A YAML file or a dict, as for `evaluate`. Its gates are ignored.
        candidates: The systems to try, by name.
        grid: Values for the `candidate`'s settings, such as `{"model": ["m1", "m2"], "prompt_file": [...]}`.
            Each combination is tried. Without a baseline, they are compared with the candidate as it is.
        candidate: The system that `grid` varies; by default the parameters' own.
        sample: How many cases to draw; by default all are used.
        out: The folder; by default a new one under outputs/sweeps/.
        seed: For the sample and the intervals.
        cases, baseline, repeats, remember, concurrency, max_spend, cluster, checks, metrics, judge,
            embeddings, simulated_user, redact: As for `evaluate`.

    Returns:
        One row a candidate, best first, with intervals and p-values corrected for the number tried.
        Its `finding` is better, worse, mixed, no clear change or too few answers. `attrs["page"]` is the path
        of sweep.html, an offline page with a grid of cases by candidates.

    Example:
        >>> len(evalkit.sweep(cases=cases, baseline=old, candidates={"same": old, "shorter": new}))
        2
    """
    source = with_keywords(parameters, locals() | {"seed": None})
    from evalkit.workflows.sweep import sweep
    from evalkit.workflows.trying.grid import expand_grid

    if grid is not None:
        source, varied = expand_grid(source, grid)
        candidates = {**(candidates or {}), **varied}
    return sweep(source, candidates or {}, sample=sample, out=out, seed=seed)
