"""How a report ends: where its figures came from, their limits, what to do next, and the files."""

import shlex
from collections.abc import Iterator

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.outputs import SIDES, Side
from evalkit.records.results import STOPPED_EARLY
from evalkit.report import labels
from evalkit.report.audit_text import audit_line
from evalkit.report.markup import Block, bullets, definitions, note, table, tag, with_code
from evalkit.util.wording import counted, listing, shorten

_FILES = {
    "verdict.json": "the status, gates and metrics, for programs",
    "summary.md": "a comment for the pull request",
    "junit.xml": "each gate and case, for the CI's test view",
    "results.parquet": "one row a case",
    "blame.json": "which change broke which cases",
    "audit.json": "the wrong answers that the checks would miss",
    "manifest.json": "what was frozen before the systems ran",
    "trials.jsonl": "every output",
    "grades.jsonl": "every grade, with its reasons",
    "judgments.jsonl": "every reply of the judge",
    "votes.jsonl": "every blind vote",
    "unblindings.jsonl": "who has seen the blind review's sides",
    "decisions.jsonl": "every decision that a person recorded",
}


def provenance(run: RunData) -> Block:
    manifest = run.manifest
    commit = (manifest.git_commit or "")[:10]
    if commit and manifest.git_dirty:
        commit += ", with changes not committed"
    facts = {
        "Run": tag("code", manifest.run_id),
        "Started": _moment(manifest.created_at),
        "Verdict given": _moment(run.verdict.created_at) or "not yet",
        "Commit": commit or "none known",
        "evalkit": manifest.evalkit_version,
        "Cases": _hashed(
            manifest.cases.hash, f"{counted(manifest.cases.count, 'case')}: {manifest.cases.source}"
        ),
        "Evaluator": _hashed(manifest.evaluator.hash, ""),
        "Gates": _hashed(manifest.gates.hash, f"from {manifest.policy.revision}" if manifest.policy else ""),
    }
    if run.verdict.spend:
        facts["Total cost"] = labels.spend(run.verdict)
    sides = [_trial_counts(run, side) for side in SIDES]
    rows = [[name, *(side[name] for side in sides)] for name in sides[0]]
    return Block.of(
        tag("div", definitions(facts), table(["", "Baseline", "Candidate"], rows), css="ek-columns")
    )


def _moment(timestamp: str) -> str:
    return timestamp.replace("T", " ").replace("Z", " UTC")


def _hashed(content_hash: str, about: str) -> Markup:
    return tag("span", tag("code", content_hash), f" {shorten(about, 200)}")


def _trial_counts(run: RunData, side: Side) -> dict[str, str]:
    cases = [evidence.side(side) for evidence in run.evidence.values()]
    trials = [graded for case in cases for graded in case]
    counts = {
        "Outputs": len(trials),
        "Outputs remembered from earlier runs": sum(graded.is_remembered for graded in trials),
        "Model calls": sum(graded.calls for graded in trials),
        "Calls that were re-runs": sum(graded.calls for graded in trials if graded.rerun),
        "Cases with no output": cases.count([]),
        "Outputs that are errors": sum(graded.has_error for graded in trials),
        "Other outputs unscored": sum(g.passed is None and not g.has_error for g in trials),
    }
    system = tag("code", run.manifest.system(side).hash)
    return {"System": system} | {name: f"{count:,}" for name, count in counts.items()}


def limits(run: RunData) -> Block:
    return Block.of(bullets(_limits(run)))


def _limits(run: RunData) -> Iterator[str]:
    rate = run.verdict.metrics["pass_rate"]
    yield (
        f"The verdict is based on {counted(run.verdict.compared, 'compared case')} and on what their checks "
        "look for. It says nothing about behaviour that no case tests."
    )
    if run.manifest.stage == "offline" and (audited := audit_line(run)):
        yield audited
    if run.redactor:
        yield (
            "Texts marked [redacted] are hidden here, and from the search for causes. "
            "The checks saw them whole, as the run's owner can with `evalkit.load_run(FOLDER).show()`."
        )
    if unseen := labels.unseen_fall(run.verdict):
        yield unseen
    if rate.cases and rate.noise is None:
        yield "Run-to-run noise was not measured. `repeats: 2` or more, or a stored `noise` run, measures it."
    if recorded := [side for side in SIDES if not run.manifest.is_live(side)]:
        yield f"Recorded outputs ({' and '.join(recorded)}) cannot be run again to confirm a case."
    if len(recorded) < len(SIDES):
        yield "A hosted model can change behind the same name, which no hash shows."


def next_action(run: RunData) -> Block:
    if run.verdict.is_held:
        return Block.of(tag("p", labels.HELD_ADVICE))
    if run.verdict.rerun_command:
        advice = (
            "Re-runs are owed: the block stopped them, and the cases that are left may be noise. "
            "This settles them, and keeps the outputs and decisions:"
        )
        return Block.of(tag("p", advice), tag("pre", run.verdict.rerun_command))
    folder = shlex.quote(str(run.folder))
    decide = f"evalkit decide {folder} --case ID --as DECISION --by NAME --note TEXT"
    steps = {
        "pass": ["Ship the candidate, and keep this run folder as the record of why."],
        "block": [
            "Do not ship. Read the cases behind each failed gate, fix the change, and run it again.",
            "Where a failure is acceptable or the grader is wrong, decide so in the stepper, or with:",
        ],
        "review": ["Have a person rule on each case or gate that the verdict names, in the stepper or with:"],
        "invalid": [
            "Do not ship on this run; no decision can clear it. Fix what the verdict names.",
            "Then run it again in the same folder, which keeps the outputs that are already paid for:",
        ],
    }[run.verdict.status]
    command = {"pass": "", "invalid": f"evalkit run PARAMS --out {folder}"}.get(run.verdict.status, decide)
    makes_calls = any(map(run.manifest.is_live, SIDES)) or run.manifest.evaluator.judge
    if run.verdict.status == "invalid" and not makes_calls:
        steps[1], command = "Then compare the corrected files in a new folder.", ""
    waiver = ""
    if command == decide and (failed := [g.name for g in run.verdict.reasons if g.name != STOPPED_EARLY]):
        waiver = note(
            f"To waive a whole gate, use `--gate NAME`, where NAME is one of: {listing(failed, 8)}."
        )
    return Block.of(tag("p", " ".join(steps)), tag("pre", command) if command else "", waiver)


def files_written(run: RunData) -> Block:
    rows = [[tag("code", name), about] for name, about in _FILES.items() if (run.path / name).exists()]
    # These two are written after the notebook has run, so it cannot look for them.
    later = "`evalkit run` and `evalkit report` add `report.html` and the executed `release.ipynb`."
    where = tag("p", "In ", tag("code", str(run.folder)), ". ", with_code(later))
    return Block.of(where, table(["File", "Holds"], rows))
