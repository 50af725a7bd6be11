"""The noise notebook's first and last words: the answer, what it rests on, and what to do with it."""

from collections.abc import Iterator

from evalkit.analysis.noise import NoiseStudy
from evalkit.analysis.noise.rehearsal import FalseAlarms
from evalkit.analysis.noise.repeated import usual_trials
from evalkit.records.encoding import to_json
from evalkit.views.markup import Block, Markup, table, tag, with_code
from evalkit.views.noise.figures import size
from evalkit.views.noise.flaky import TITLES
from evalkit.wording import counted, listing


def headline(study: NoiseStudy, alarms: FalseAlarms) -> Block:
    rate, drop = study.spreads[0], study.detectable[0].drop
    high = sum(one.case.tier == "high" for one in study.flaky)
    figures = (
        _figure(
            f"{rate.mean:.1%}",
            "pass rate",
            f"±{size('pass_rate', 1.96 * (rate.run_sd or 0))} from run to run",
        ),
        _figure(
            f"{len(study.flaky):,} of {len(study.cases):,}", "cases are flaky", f"{high:,} of them high-risk"
        ),
        _figure(size("pass_rate", drop), "the smallest broad fall", "that this suite catches"),
        _figure(
            f"{alarms.share('block'):.0%} blocked",
            f"and {alarms.share('review'):.0%} sent to review, if unchanged",
            f"(textbook rule: {alarms.textbook_blocks / alarms.releases:.0%} blocked)",
        ),
    )
    causes = listing((TITLES[diagnosis.kind].lower() for diagnosis in study.diagnoses), len(TITLES))
    findings = [f"The variation points to: {causes}."] if causes else []
    warnings = (tag("p", tag("strong", warning)) for warning in _warnings(study))
    return Block.of(
        tag("div", *figures, css="ek-movement", style="gap: 1em 2.2em; margin: 0.4em 0 0.9em"),
        *(tag("p", finding) for finding in findings),
        *warnings,
    )


def _figure(value: str, *caption: str) -> Markup:
    lines = (tag("div", line, css="ek-muted") for line in caption)
    return tag("div", tag("div", value, css="ek-value"), *lines, style="border-color: var(--ek-line)")


def _warnings(study: NoiseStudy) -> Iterator[str]:
    yield from study.run.verdict.notes if not study.run.case_results else ()
    if study.errors:
        calls = len(study.errors) + study.spreads[0].trials
        yield (
            f"{len(study.errors):,} of {counted(calls, 'trial')} had no valid output or grade. They count as "
            "neither passes nor failures here; in a release, each would make an invalid pair."
        )
    if missing := len(study.run.evidence) - len(study.cases):
        yield f"Left out of every figure for lack of a valid trial: {counted(missing, 'case')}."
    if not study.spreads[0].mean:
        yield "The baseline passes no case, so this suite protects nothing."


def health(study: NoiseStudy) -> Block:
    manifest, counts = study.run.manifest, [len(one.trials) for one in study.cases]
    system, live = manifest.baseline, manifest.is_live("baseline")
    each = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    parts = listing((f"{name}: {part.summary}" for name, part in system.components.items()), 8)
    facts = {
        "Baseline": f"{system.name} ({parts})",
        "Cases": f"{manifest.cases.count:,}, from {manifest.cases.source}",
        "Trials": f"{sum(counts):,} valid, {each} a case; {len(study.errors):,} with an error",
        "Run": f"{study.run.folder}, {'made' if live else 'read from the recording'} {manifest.created_at}",
    }
    if reused := sum(manifest.reused.values()) * live:
        facts["Reused"] = f"{counted(reused, 'output')} that the folder already held"
    listed = tag("dl", *(part for name, fact in facts.items() for part in (tag("dt", name), tag("dd", fact))))
    if not study.errors:
        return Block.of(listed)
    kinds = list(study.errors_by_reason.items())
    rows = [[reason, f"{len(ids):,}", listing(dict.fromkeys(ids), 3)] for reason, ids in kinds[:10]]
    if rest := [case_id for _, ids in kinds[10:] for case_id in ids]:
        rows.append(["Other errors", f"{len(rest):,}", listing(dict.fromkeys(rest), 3)])
    return Block.of(listed, table(["Error", "Trials", "Cases"], rows))


def next_steps(study: NoiseStudy) -> Block:
    return Block.of(tag("ul", *(tag("li", with_code(step)) for step in _steps(study))))


def _steps(study: NoiseStudy) -> Iterator[str]:
    if faults := [TITLES[d.kind].lower() for d in study.diagnoses if d.kind != "sampling"]:
        yield f"Look first into what the set-up adds: {listing(faults, len(TITLES))}."
    if high := [one.case.id for one in study.flaky if one.case.tier == "high"]:
        yield f"Steady the flaky high-risk cases, in the system or in their checks: {listing(high)}."
    yield (
        f"To give a release this run's noise, add `noise: {to_json(str(study.run.folder))}` to its "
        "parameters. That holds while the baseline, the cases and the evaluator stay the same."
    )
    trials = usual_trials(study.cases)
    yield (
        f"With {counted(trials, 'trial')}, a case that fails one time in ten looks steady "
        f"{0.9**trials:.0%} of the time. More trials (`noise_repeats`) find more such cases."
    )
    yield "Trials made in one sitting cannot show drift over days. Measure again when the baseline changes."
