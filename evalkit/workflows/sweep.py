"""Tries several candidates against one baseline. It explores, and so writes no verdict.

A grid has at most 100 combinations. If the parameters have no baseline, the candidate as it is written takes
that place.

The baseline is called once for all candidates, and not at all if it is
`{recorded: outputs/pr-418, side: baseline}`. All input is checked before any call. `sample` draws the same
cases for every side, by `seed`. No gate is applied, and no case is re-run.

Column:
    cases, incomparable: The pairs that were compared, and those without a valid output or grade.
    baseline_pass_rate, pass_rate, delta: The two means, and their difference.
    low, high, p_adjusted: The 95% interval and the two-sided p-value, with Bonferroni's correction for the
        number of candidates.
    regressed, suspect, fixed: Counts of cases, noise included.
    METRIC, METRIC_delta: The same for latency, cost and each graded metric.
    high_risk_worse: The number of high-risk cases that did worse.
    finding: `better` or `worse` if the corrected interval of the pass rate or a score excludes zero. `mixed`
        is a gain with a loss in another score or any high-risk case. The others are `no clear change`, and
        `too few answers` if over a tenth are lacking.
    note, folder: The first fault, and the folder that holds the outputs.

Rows are sorted by `delta`, or by the first score if only scores grade the cases. Candidates with many
incomparable pairs come last. An interrupted sweep resumes with the same `out`.

The folder's `sweep.html` is a grid of cases by candidates, whose cells open both answers. It holds up to
20 MB of compressed answers. It is redacted and fit to publish, and the rest of the folder is not.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from evalkit import stats
from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource, read_raw_parameters
from evalkit.records.judgments import Judgment
from evalkit.records.parameters import Metric
from evalkit.records.results import CaseResult, Verdict
from evalkit.records.validation import Count, FieldError, Positive, Record, normalize_key, validate
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import display_path, output_path
from evalkit.util.secrets import Secrets
from evalkit.util.wording import counted
from evalkit.verdict.evidence.means import BOUNDS, MetricPairs
from evalkit.verdict.gates.means import has_pass_grades
from evalkit.verdict.movement.classify import compare_cases, graded_metrics
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import Inputs, read_inputs
from evalkit.workflows.runs.opening import new_run_id, open_run
from evalkit.workflows.runs.session import RunSession
from evalkit.workflows.trying.choice import sample_of

if TYPE_CHECKING:
    import pandas as pd

# The chance that any candidate's interval misses its true difference.
ALPHA = 0.05
_TABLE, PAGE = "sweep.parquet", "sweep.html"
_TOO_FEW = "too few answers"


class _Options(Record):
    sample: Positive | None = None
    seed: Count = 0


def sweep(
    parameters: ParameterSource,
    candidates: Mapping[str, Any],
    *,
    sample: int | None = None,
    out: str | Path | None = None,
    seed: int = 0,
) -> "pd.DataFrame":
    """One row a candidate, best first, with intervals and p-values corrected for the number tried.

    The baseline is called once for all of them, on every case or on `sample` cases drawn with `seed`.
    The parameters' own candidate and gates are ignored. Raises InputError before any call.
    The folder gets the table and a page, whose path is in the table's `attrs["page"]`.
    """
    options, sweep_id = _checked_options(candidates, sample, seed), new_run_id()
    sweep_folder = output_path(out or f"outputs/sweeps/{sweep_id}")
    if sweep_folder.is_file() or any(
        (sweep_folder / name).exists() for name in (_TABLE, "manifest.json", "verdict.json")
    ):
        raise InputError(
            f"{display_path(sweep_folder)} is a file, or holds a run or a sweep; use a new folder"
        )
    with ExitStack() as stack:
        sessions = {
            name: _open_candidate(stack, _sampled(inputs, options), sweep_folder, name, sweep_id)
            for name, inputs in _read_all(stack, parameters, candidates).items()
        }
        _capture_baseline(list(sessions.values()))
        rows, runs, judgments = [], {}, list[Judgment]()
        for name, session in sessions.items():
            # The baseline's answers are judged once for all of them.
            session.folder.judgments.extend(msgspec.structs.replace(reply, calls=0) for reply in judgments)
            row, runs[name] = _try_candidate(name, session, len(sessions), options.seed)
            rows.append(row)
            judgments = list(session.folder.judgments)
    table = _table(rows)
    _write_page(table, runs, sweep_folder / PAGE)
    # Last, since it marks the sweep as finished.
    table.to_parquet(sweep_folder / _TABLE)
    table.attrs["page"] = str(sweep_folder / PAGE)
    return table


def _write_page(table: "pd.DataFrame", runs: Mapping[str, RunData], path: Path) -> None:
    from evalkit.report.sweep.candidates import Candidate
    from evalkit.report.sweep.page import sweep_page

    rows = enumerate(table.to_dict("records"), start=1)
    candidates = [Candidate.published(number, row, runs[row["candidate"]]) for number, row in rows]
    path.write_text(sweep_page(candidates), "utf-8", errors="replace")


def _checked_options(candidates: object, sample: object, seed: object) -> _Options:
    faults: list[FieldError] = []
    options = validate({"sample": sample, "seed": seed}, _Options, faults)
    if not (isinstance(candidates, Mapping) and candidates and all(isinstance(n, str) for n in candidates)):
        faults.append(
            FieldError(("candidates",), 'expected names and systems, as in {"terse": answer_tersely}')
        )
    if faults:
        raise InputError(*map(str, faults))
    return options


def _read_all(stack: ExitStack, source: ParameterSource, candidates: Mapping[str, Any]) -> dict[str, Inputs]:
    raw, _ = read_raw_parameters(source)
    # Each candidate reads the cases again, which an iterator would not survive.
    shared = {
        key: list(value) if isinstance(value, Iterator) else value
        for key, value in raw.items()
        if normalize_key(key) not in ("candidate", "noise", "pairwise")
    }
    found, problems = {}, Problems()
    for name, system in candidates.items():
        try:
            # One baseline for all, also where a candidate is the same system.
            parameters = shared | {"candidate": system, "pairwise": False}
            found[name] = stack.enter_context(read_inputs(parameters, as_given=True))
        except InputError as error:
            problems += (p.replace("parameters: candidate", f"candidates: {name}", 1) for p in error.problems)
    if not all(inputs.cases for inputs in found.values()):
        problems.append("parameters: cases: there are none")
    problems.raise_if_any()
    # One budget, and one rate for each server, for the whole sweep.
    limits = next(iter(found.values())).limits
    return {name: replace(inputs, limits=limits) for name, inputs in found.items()}


def _sampled(inputs: Inputs, options: _Options) -> Inputs:
    return replace(inputs, cases=sample_of(inputs.cases, options.sample, options.seed))


def _open_candidate(
    stack: ExitStack, inputs: Inputs, sweep_folder: Path, name: str, sweep_id: str
) -> RunSession:
    # The page names the folder, so the folder must not hold what the page hides of the name.
    words = "" if inputs.parameters.redact else Secrets().hide(name)
    # One level down, so that no choice of `out` makes a candidate the latest run under outputs/.
    slug = f"{re.sub(r'[^A-Za-z0-9]+', '-', words)[:40]}-{digest(name)[:6]}".lstrip("-")
    candidate = inputs.systems["candidate"]
    candidate.spec = msgspec.structs.replace(candidate.spec, name=name)
    path = sweep_folder / "candidates" / slug
    return stack.enter_context(open_run(inputs, path, "measurement", False, f"{sweep_id}-{slug}"))


def _capture_baseline(sessions: list[RunSession]) -> None:
    """Call the baseline in one folder and copy its outputs. A resumed sweep uses the fullest folder."""
    for session in sessions:
        session.add_recorded()
    furthest = max(sessions, key=lambda session: sum(slot.side == "baseline" for slot in session.trials))
    first_calls.recall(furthest)
    if stopped := first_calls.capture(furthest, ["baseline"]):
        raise InputError(f"no candidate was called, because {stopped}")
    answers = {slot: trial for slot, trial in furthest.trials.items() if slot.side == "baseline"}
    for session in sessions:
        if furthest.memory.drift and session is not furthest:
            first_calls.forget(session)
        for slot, trial in answers.items():
            if slot not in session.trials or session.trials[slot].output != trial.output:
                session.add(msgspec.structs.replace(trial, calls=0))
                if grade := furthest.grades.get(slot):
                    session.folder.grades.append(grade)


def _try_candidate(name: str, session: RunSession, tried: int, seed: int) -> tuple[dict[str, Any], RunData]:
    stopped = first_calls.capture(session, ["candidate"])
    session.grade_all()
    by_id = session.evidence()
    evidence = list(by_id.values())
    metrics = graded_metrics(evidence, session.manifest.gates.metrics)
    results = compare_cases(evidence, metrics, {})
    movement = Counter(result.movement for result in results)
    row: dict[str, Any] = {"candidate": name, "cases": len(results) - movement["incomparable"]}
    row["incomparable"] = movement["incomparable"]
    row |= _compared(results if has_pass_grades(by_id) else [], "pass_rate", "", tried, seed)
    row |= {moved: movement[moved] for moved in ("regressed", "suspect", "fixed")}
    row["high_risk_worse"] = sum(r.tier == "high" and r.movement in ("regressed", "suspect") for r in results)
    for metric in (*metrics, "latency_ms", "cost"):
        if MetricPairs.of(results, metric):
            row |= _compared(results, metric, f"{metric}_", tried, seed)
    fault = next(filter(None, (case.fault() for case in evidence)), "")
    unscored = {
        r.case_id
        for r in results
        if r.movement != "incomparable" and (r.baseline.keys() - r.candidate.keys()) & metrics.keys()
    }
    # A candidate that failed to answer many cases must not be judged on the few that it answered.
    is_whole = row["incomparable"] + len(unscored) <= row["cases"] / 10
    row["finding"] = _finding(row, metrics) if is_whole else _TOO_FEW
    # Where scores alone grade the cases, the first one ranks the candidates.
    changes = [row["delta"], *(m.sign * row.get(f"{name}_delta", math.nan) for name, m in metrics.items())]
    row["rank"] = next((change for change in changes if not math.isnan(change)), math.nan)
    if unscored and not fault:
        fault = f"{counted(len(unscored), 'case')} lost a score that the baseline has"
    row |= {"note": f"Stopped early: {stopped}" if stopped else fault, "folder": str(session.folder)}
    no_verdict = Verdict.invalid("finished", "a sweep judges no release")
    # Read back, because storing removes secrets. A view could cut one so that it goes unseen.
    return row, RunData(session.folder, session.folder.manifest(), no_verdict, results)


def _finding(row: Mapping[str, Any], metrics: Mapping[str, Metric]) -> str:
    """Whether the interval of the pass rate, or of any score, lies wholly on one side of zero."""
    found = set()
    for prefix, sign in (("", 1), *((f"{name}_", metric.sign) for name, metric in metrics.items())):
        ends = [sign * row.get(prefix + end, math.nan) for end in ("low", "high")]
        found |= {"better"} if min(ends) > 0 else {"worse"} if max(ends) < 0 else set()
    # A gain never hides harm to a high-risk case.
    is_mixed = "better" in found and ("worse" in found or row["high_risk_worse"])
    return "mixed" if is_mixed else next(iter(found), "no clear change")


def _compared(results: list[CaseResult], metric: str, prefix: str, tried: int, seed: int) -> dict[str, float]:
    """Bonferroni's correction, for the interval and the two-sided p-value alike."""
    names = [
        f"baseline_{metric}",
        metric,
        *(prefix + name for name in ("delta", "low", "high", "p_adjusted")),
    ]
    pairs = MetricPairs.of(results, metric)
    if not pairs:
        return dict.fromkeys(names, float("nan"))
    interval = stats.paired_interval(
        pairs.baseline,
        pairs.candidate,
        groups=pairs.groups,
        bounds=BOUNDS.get(metric),
        level=1 - ALPHA / tried,
        resamples=2000 * tried,
        seed=seed,
    )
    p = 2 * min(stats.paired_test(*pairs.oriented(sign), groups=pairs.groups) for sign in (1, -1))
    means = (sum(values) / len(pairs) for values in (pairs.baseline, pairs.candidate))
    return dict(zip(names, (*means, *interval, min(1.0, p * tried)), strict=True))


def _table(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(rows)
    keys = pd.DataFrame({"whole": table["finding"] != _TOO_FEW, "delta": table.pop("rank")})
    order = keys.sort_values(["whole", "delta"], ascending=False)
    columns = [*table.columns.drop(["finding", "note", "folder"]), "finding", "note", "folder"]
    return table.loc[order.index, columns].reset_index(drop=True)
