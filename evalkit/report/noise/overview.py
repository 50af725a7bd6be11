"""The noise notebook's headline, the health of its data, and its next steps."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.repeated import usual_trials
from evalkit.analysis.noise.simulated_releases import FalseAlarms
from evalkit.report import labels
from evalkit.report.markup import Block, bullets, definitions, key_figure, note, table, tag
from evalkit.report.noise.flaky import TITLES
from evalkit.report.noise.formats import size
from evalkit.util.encoding import to_json
from evalkit.util.project import display_path
from evalkit.util.wording import counted, listing

FEW_RELEASES = 50
_figure = partial(key_figure, border="line")


def headline(study: NoiseStudy, alarms: FalseAlarms) -> Block:
    name = study.main_metric
    main = next(detectable for detectable in study.detectable if detectable.metric == name)
    spread = next(spread for spread in study.spreads if spread.metric == name)
    high = sum(repeated.case.tier == "high" for repeated in study.flaky)
    figures = (
        _figure(
            labels.amount(name, spread.mean),
            labels.metric_label(name),
            f"±{size(name, 1.96 * (spread.run_sd or 0))} between runs",
        ),
        _figure(f"{len(study.flaky):,} of {len(study.cases):,}", "cases are flaky", f"({high:,} high-risk)"),
        _figure(size(name, main.drop), "is the smallest broad", "drop that it catches")
        if math.isfinite(main.drop)
        else _figure("No broad drop", "is caught reliably", "by this suite"),
        _figure(
            f"{1 - alarms.share('pass'):.0%} stopped",
            f"if unchanged ({alarms.share('block'):.0%} blocked);",
            f"the textbook blocks {alarms.textbook_blocks / alarms.releases:.0%}",
        ),
    )
    causes = listing((TITLES[diagnosis.kind].lower() for diagnosis in study.diagnoses), len(TITLES))
    rough = f"The share stopped is rough: it is based on {counted(alarms.releases, 'simulated release')}."
    warnings = (tag("p", tag("strong", warning)) for warning in _warnings(study))
    return Block.of(
        tag("div", *figures, css="ek-movement", style="gap: 1em 1.6em; margin: 0.4em 0 0.9em"),
        tag("p", f"The variation points to: {causes}.") if causes else "",
        note(rough) if alarms.releases < FEW_RELEASES else "",
        *warnings,
    )


def _warnings(study: NoiseStudy) -> Iterator[str]:
    if not study.run.case_results:
        yield from study.run.verdict.notes
    if study.errors:
        calls = len(study.errors) + study.spreads[0].trials
        yield (
            f"{len(study.errors):,} of {counted(calls, 'trial')} had no valid output or grade. They count as "
            "neither passes nor failures here; in a release, each would make an invalid pair."
        )
    if missing := len(study.run.evidence) - len(study.cases):
        yield f"Left out of every figure for lack of a valid trial: {counted(missing, 'case')}."
    if study.main_metric == "pass_rate" and not any(repeated.can_fail for repeated in study.cases):
        yield "No check can fail a case and no score is gated, so the pass rate says nothing."
    if not study.spreads[0].mean:
        yield "The baseline passes no case, so this suite protects nothing."


def health(study: NoiseStudy) -> Block:
    manifest, counts = study.run.manifest, [len(repeated.trials) for repeated in study.cases]
    system = manifest.baseline
    each = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    parts = listing((f"{name}: {part.summary}" for name, part in system.components.items()), 8)
    facts = {
        "Baseline": f"{system.name} ({parts})",
        "Cases": f"{manifest.cases.count:,} ({display_path(Path(manifest.cases.source))})",
        "Trials": f"{sum(counts):,} valid, {each} a case; {len(study.errors):,} with an error",
        "Run": f"{study.run.folder}, made {manifest.created_at}",
    }
    reused = sum(manifest.reused.values())
    if reused and manifest.is_live("baseline"):
        facts["Reused"] = f"{counted(reused, 'output')} that the folder already held"
    listed = definitions(facts)
    if not study.errors:
        return Block.of(listed)
    kinds = list(study.errors_by_reason.items())
    rows = [[reason, f"{len(ids):,}", listing(dict.fromkeys(ids), 3)] for reason, ids in kinds[:10]]
    if rest := [case_id for _, ids in kinds[10:] for case_id in ids]:
        rows.append(["Other errors", f"{len(rest):,}", listing(dict.fromkeys(rest), 3)])
    return Block.of(listed, table(["Error", "Trials", "Cases"], rows))


def next_steps(study: NoiseStudy) -> Block:
    return Block.of(bullets(_steps(study)))


def _steps(study: NoiseStudy) -> Iterator[str]:
    if faults := [TITLES[d.kind].lower() for d in study.diagnoses if d.kind != "sampling"]:
        yield f"Look first into what may be a fault of the set-up: {listing(faults, len(TITLES))}."
    if high := [repeated.case.id for repeated in study.flaky if repeated.case.tier == "high"]:
        yield f"Stabilise the flaky high-risk cases, in the system or in their checks: {listing(high)}."
    yield (
        f"To give a release this run's noise, add `noise: {to_json(str(study.run.folder))}` to its "
        "parameters. That holds while the baseline, the cases and the evaluator stay the same."
    )
    trials = usual_trials(study.cases)
    yield (
        f"With {counted(trials, 'trial')}, a case that fails one time in ten looks steady "
        f"{0.9**trials:.0%} of the time. More trials (`noise_repeats`) find more such cases."
    )
    yield "Trials made at one time cannot show drift over days. Measure again when the baseline changes."
