"""Grades two runs' systems with each run's cases and evaluator, to show which of them moved the score.

When the cases or the evaluator change, a step in the score may come from the system or from the measure.
`evalkit bridge OLD NEW` grades both runs' candidates under both runs' cases and evaluators. If the two runs
compared the same pair, it goes from that baseline to that candidate.

The system's part is the difference between the systems, averaged over the two measures. The measure's part is
the rest. A second table has the difference under each measure, with its interval. Cases that got another
input under the same id and `revision` are listed.

- Stored outputs and judge replies are reused wherever the input is the same. For other inputs the system is
  built again as `promote` builds it, and called. A folder may be a stranger's, so an address or a command in
  it is called only if a file in `parameters/` names it too, or you give the run's parameters.
- If a system cannot answer one case set, the other measure alone gives the system's part. If neither is
  complete, the cases that both answered do. The result says so.
- Python checks and judges come from the working tree, or from the run's commit if they have changed. Their
  hashes must match. Code in a run folder is refused, and so is an installed library's unless you name the
  run's parameters.
- `--old-parameters` and `--new-parameters` supply what a folder does not hold: a notebook's functions, or the
  settings of an older run.
- Outputs and grades go to `--out`, by default a new folder under `outputs/bridges/`. The same `--out`
  resumes. The command exits with 0, or with 2 if nothing could be split.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.analysis.split import split_metrics
from evalkit.files.readers.parameter_files import ParameterSource, read_raw_parameters
from evalkit.files.store import RunFolder
from evalkit.privacy import redact_message
from evalkit.records.approval import changed_inputs, input_hashes
from evalkit.records.cases import Case, Expectations
from evalkit.records.manifest import FrozenSystem
from evalkit.records.outputs import SIDES, Failure, Output, Side
from evalkit.records.validation import normalize_key
from evalkit.report.bridge import Bridge
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError
from evalkit.util.project import locate, output_path, project_folder, scratch_folder
from evalkit.util.wording import counted, listing
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.system_changes import known_differences
from evalkit.workflows.baseline.rebuild_stored_system import as_spec, differing, identity, restore
from evalkit.workflows.baseline.recipe import scoring_setup_of
from evalkit.workflows.bridge.stored_evaluator import inputs_grading_as, refuse_unnamed
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import read_inputs
from evalkit.workflows.runs.measurement import measure
from evalkit.workflows.runs.opening import new_run_id, open_run

_NO_ANSWER = Failure("missing", "this system has no answer to the case")


@dataclass
class _System:
    """One of the two systems, with what it has answered so far."""

    run: RunData
    side: Side
    given: Mapping[str, Any]
    answers: dict[tuple[str, str], list[Output]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name = self.run.manifest.system(self.side).name
        self.learn(self.run.evidence, self.side)

    def learn(self, evidence: Mapping[str, Evidence], side: Side) -> None:
        for known in evidence.values():
            outputs = [graded.output for graded in known.first(side)]
            if outputs and not any(output.error for output in outputs):
                self.answers.setdefault(_question(known.case), outputs)

    def recorded(self, cases: list[Case]) -> dict[str, Any]:
        found = (self.answers.get(_question(case), [Output(case.id, error=_NO_ANSWER)]) for case in cases)
        return {"name": self.name, "recorded": msgspec.to_builtins([o for outputs in found for o in outputs])}


def bridge(
    old: str | Path,
    new: str | Path,
    out: str | Path | None = None,
    *,
    old_parameters: ParameterSource | None = None,
    new_parameters: ParameterSource | None = None,
) -> Bridge:
    """Split the change in score between two runs' candidates into the system's part and the measure's.

    It calls a system only for inputs that it has not answered, and a judge only for what it has not judged.

    Args:
        old, new: The two runs' folders.
        out: The bridge's folder; by default a new one under outputs/bridges/.
        old_parameters, new_parameters: Only for what a folder cannot hold, such as a notebook's functions.

    Returns:
        The split for each metric.

    Example:
        >>> later = evalkit.evaluate("parameters/release.yaml", cases=cases[:3])
        >>> list(evalkit.bridge(run.path, later.path).splits)
        ['pass_rate', 'latency_ms']
    """
    runs = {"old": _open_finished(old), "new": _open_finished(new)}
    given = {"old": _given(old_parameters), "new": _given(new_parameters)}
    folder = output_path(out or f"outputs/bridges/{new_run_id()}")
    if RunFolder(folder).holds_run:
        raise InputError(f"{out} holds a run; use a folder of its own for the bridge")
    systems = _systems(runs, given)
    cases = {age: [known.case for known in run.evidence.values()] for age, run in runs.items()}
    # Check that both evaluators can be set up before any call is made.
    for age, run in runs.items():
        with inputs_grading_as(run, _sides(systems, cases[age]), given[age], f"--{age}-parameters"):
            pass
    notes, calls = _fill_gaps(systems, runs, cases, folder)
    graded = {}
    for age, run in runs.items():
        with inputs_grading_as(run, _sides(systems, cases[age]), given[age], f"--{age}-parameters") as inputs:
            graded[age] = measure(inputs, folder / f"{age}-measure", [runs["old"].folder, runs["new"].folder])
        if faults := graded[age].verdict.notes:
            lost = counted(graded[age].verdict.movement["incomparable"], "case")
            notes.append(f"Under the {age} measure, {lost} could not be compared ({faults[0]}).")
    edited = changed_inputs(input_hashes(cases["old"]), cases["new"])
    if edited:
        notes.append(
            f"{counted(len(edited), 'case')} got another input under the same id and revision: "
            f"{listing(edited, 20)}."
        )
    notes += _caveats(runs)

    def redacted(text: str) -> str:
        for run in runs.values():
            text = redact_message(run.publishable(text), run.manifest.redaction)
        return run.folder.secrets.hide(text)

    return Bridge(
        old_system=redacted(systems["old"].name),
        new_system=redacted(systems["new"].name),
        changes=scoring_setup_of(runs["new"].manifest).changes_since(scoring_setup_of(runs["old"].manifest)),
        splits=split_metrics(graded["old"], graded["new"]),
        changed_inputs=list(map(redacted, edited)),
        calls=calls,
        notes=list(map(redacted, notes)),
        path=folder,
    )


def _fill_gaps(
    systems: Mapping[str, _System], runs: Mapping[str, RunData], cases: Mapping[str, list[Case]], folder: Path
) -> tuple[list[str], int]:
    """Ask each system the other run's cases that it has not answered. Returns notes, and the calls made."""
    notes, calls = [], 0
    for age, other in (("old", "new"), ("new", "old")):
        if lacking := [case for case in cases[other] if _question(case) not in systems[age].answers]:
            try:
                calls += _ask(systems[age], lacking, runs[other], folder / f"{age}-system")
            except InputError as error:
                notes.append(
                    f"The {age} system could not be asked {counted(len(lacking), 'case')} of the {other} "
                    f"case set, since {error.problems[0]}."
                )
    return notes, calls


def _question(case: Case) -> tuple[str, str]:
    return case.id, digest(case.input.without_expectations())


def _open_finished(path: str | Path) -> RunData:
    run = RunData.open(RunFolder(locate(path)))
    if run.manifest.stage != "offline" or not run.case_results:
        raise InputError(f"{run.folder} holds no finished comparison of a release, so it cannot be bridged")
    return run


def _given(source: ParameterSource | None) -> dict[str, Any]:
    raw = read_raw_parameters(source)[0] if source else {}
    return {normalize_key(key): value for key, value in raw.items()}


def _systems(runs: Mapping[str, RunData], given: Mapping[str, Mapping[str, Any]]) -> dict[str, _System]:
    """The two candidates, or the two sides if both runs compared the same pair."""
    old, new = runs["old"], runs["new"]
    same_pair = all(_same(old.manifest.system(side), new.manifest.system(side)) for side in SIDES)
    earlier = _System(old, "baseline" if same_pair else "candidate", given["old"])
    later = _System(new, "candidate", given["new"])
    if _same(old.manifest.system(earlier.side), new.manifest.baseline):
        earlier.learn(new.evidence, "baseline")
    if same_pair:
        later.learn(old.evidence, "candidate")
    return {"old": earlier, "new": later}


def _same(a: FrozenSystem, b: FrozenSystem) -> bool:
    """Recorded outputs are compared by their content alone."""
    return a.hash == b.hash or (a.kind == b.kind != "recorded" and not known_differences(a, b))


def _sides(systems: Mapping[str, _System], cases: list[Case]) -> dict[str, Any]:
    return {"baseline": systems["old"].recorded(cases), "candidate": systems["new"].recorded(cases)}


def _ask(system: _System, cases: list[Case], other_run: RunData, path: Path) -> int:
    """Capture the answers that it lacks, with the repeats of `other_run`. Returns the calls made."""
    manifest, settings = system.run.manifest, system.given.get(system.side)
    wanted = identity(manifest.system(system.side).components)
    if settings is None:
        if system.side != "candidate":
            raise InputError("its call failed in the run")
        with scratch_folder() as scratch:
            settings, _, wanted = restore(manifest, project_folder(), scratch)
        refuse_unnamed(as_spec(settings), project_folder())
    # Nothing is graded here, and the real checks may need code that only the other run's commit has.
    unchecked = Expectations(max_tool_calls=0)
    bare = [
        replace(case, input=case.input.without_expectations(), expectations=unchecked, grading="checks")
        for case in cases
    ]
    source = {
        "cases": msgspec.to_builtins(bare),
        "baseline": settings,
        "simulated_user": system.given.get("simulateduser"),
        "repeats": other_run.manifest.gates.repeats,
    }
    with read_inputs(source, against_itself=True) as inputs:
        if found := differing(wanted, identity(inputs.systems["baseline"].components)):
            raise InputError(f"it has other {listing(found)} than in its run")
        with open_run(inputs, path, "measurement", reuse=True) as session:
            before = sum(trial.calls for trial in session.trials.values())
            stopped = first_calls.capture(session, ["baseline"])
    system.learn(session.evidence(), "baseline")
    if stopped:
        raise InputError(stopped)
    return sum(trial.calls for trial in session.trials.values()) - before


def _caveats(runs: Mapping[str, RunData]) -> list[str]:
    notes = []
    if len({run.manifest.evalkit_version for run in runs.values()}) > 1:
        notes.append(
            "Both measures use this evalkit's checks and prompts, so what an upgrade did is not shown."
        )
    if any(d.decision == "grader-wrong" for run in runs.values() for d in run.decisions_in_force):
        notes.append("People's corrections of grades are left out, since they cover one system only.")
    evidence = (known for run in runs.values() for known in run.evidence.values())
    if any(graded.output.has_grade for known in evidence for graded in known.candidate):
        notes.append("Grades that came with the outputs cannot be made again, so they count as the system's.")
    return notes
