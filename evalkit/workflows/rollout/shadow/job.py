"""The shadow stage from end to end, on a mirror's logs or by a replay."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.records.outputs import SIDES, Side
from evalkit.records.stages import TrafficSummary
from evalkit.records.trials import Slot
from evalkit.systems.build import freeze_system
from evalkit.systems.endpoint import Endpoint
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError, Problems
from evalkit.util.secrets import Secrets
from evalkit.util.wording import counted
from evalkit.verdict.evidence.case_evidence import priced_trials
from evalkit.workflows.rollout import examples
from evalkit.workflows.rollout.examples import SAMPLE, Example
from evalkit.workflows.rollout.health import AnswerReader
from evalkit.workflows.rollout.logs import Log, read_side
from evalkit.workflows.rollout.logs.validity import logs_gate, require_separate
from evalkit.workflows.rollout.same_candidate import TrafficOrigin, same_candidate
from evalkit.workflows.rollout.settings import RolloutParameters, read_rollout_parameters
from evalkit.workflows.rollout.shadow import gates, grading, replay
from evalkit.workflows.rollout.shadow.gate_result import ShadowGateResult
from evalkit.workflows.rollout.shadow.health import health_findings
from evalkit.workflows.rollout.shadow.log_summary import summarize_logs
from evalkit.workflows.rollout.shadow.pairing import PairedLogs, in_window
from evalkit.workflows.rollout.shadow.sampling import choose, read_pairs
from evalkit.workflows.rollout.stage import OpenStage, failure_reported, open_stage, release_folder
from evalkit.workflows.runs import first_calls
from evalkit.workflows.runs.inputs import Inputs
from evalkit.workflows.runs.resuming import ignore_changes_made_by_calls, refuse_finished
from evalkit.workflows.runs.session import RunSession

_OFFLINE_GATES = (
    "must_fix", "min_fixed", "max_cost_per_case", "max_cost_increase", "read_dropped_cases",
    "min_reviewed_cases", "min_pass_rate", "tags", "suites",
)  # fmt: skip


def shadow(parameters: ParameterSource, out: str | Path | None = None, *, reuse: bool = False) -> RunData:
    """Do what `evalkit shadow` does, without writing the page. Raises InputError for bad input."""
    given, places = read_rollout_parameters(parameters)
    with failure_reported("shadow", given, out):
        _check(given, places)
        production = read_side("baseline", given, places)
        if given.candidate and given.candidate.recorded is None:
            return _replayed(given, production, out, reuse)
        return _mirrored(given, production, read_side("candidate", given, places), out)


def _check(parameters: RolloutParameters, places: SourceLocations) -> None:
    problems = Problems(f"{places.of(side)}: is missing" for side in SIDES if not getattr(parameters, side))
    problems += (
        f"{places.of('gates', name)}: only the offline gate enforces this; remove it"
        for name in _OFFLINE_GATES
        if getattr(parameters.gates, name) != getattr(type(parameters.gates)(), name)
    )
    problems.raise_if_any()
    # Two live answers differ too often for a judge's preference to single one out.
    parameters.pairwise, parameters.repeats = False, 1


def _mirrored(parameters: RolloutParameters, production: Log, mirror: Log, out: str | Path | None) -> RunData:
    logs: dict[Side, Log] = {"baseline": production, "candidate": mirror}
    require_separate(logs)
    settings = parameters.shadow
    during = in_window(production, settings)
    pairs = PairedLogs.of(during, in_window(mirror, settings, during))
    results = [ShadowGateResult(logs_gate(logs)), *gates.on_mirror(pairs, production, parameters)]
    read, drawn = read_pairs(pairs, results, settings.sample, parameters.seed)
    gated = [release_folder(parameters.release).manifest()] if parameters.release else []
    reader = AnswerReader(gates.ignored_signals(parameters), gated, Secrets())
    results += health_findings(pairs, drawn, reader, parameters.gates)
    kept = choose(read, results)
    results += grading.lost_grades(kept, gates.false_alarm_share(parameters))
    origins: dict[Side, TrafficOrigin] = {
        side: TrafficOrigin.of((example.outputs[side] for example in drawn.values()), log, rows)
        for side, log, rows in zip(
            SIDES, (pairs.production, pairs.shadow), (pairs.in_production, pairs.in_shadow), strict=True
        )
    }
    with _opened(parameters, logs, kept, out) as (stage, session):
        results += map(ShadowGateResult, same_candidate(origins, stage.release, parameters))
        return _conclude(stage, session, parameters, pairs, results, kept, [])


def _basis(pairs: PairedLogs) -> str:
    basis, times = counted(len(pairs), "paired request"), pairs.shadow.time[pairs.in_shadow]
    if len(times := times[np.isfinite(times)]):
        start, end = (datetime.fromtimestamp(time, UTC) for time in (times.min(), times.max()))
        basis += f" from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
    return basis


def _replayed(parameters: RolloutParameters, production: Log, out: str | Path | None, reuse: bool) -> RunData:
    drawn = replay.draw(in_window(production, parameters.shadow), parameters)
    sample = drawn.sample
    logs: dict[Side, Log] = {"baseline": production}
    with _opened(parameters, logs, sample, out, reuse) as (stage, session):
        assert session
        first_calls.capture(session)
        for example in sample:
            if trial := session.trials.get(Slot("candidate", example.case.id, False, 0)):
                example.outputs["candidate"] = trial.output
        pairs, answered = (
            replay.as_pairs(sample),
            [example for example in sample if "candidate" in example.outputs],
        )
        results = [
            ShadowGateResult(logs_gate(logs)),
            ShadowGateResult(replay.finished(sample, session.trials.values())),
            *gates.on_pairs(pairs, production, parameters),
            ShadowGateResult(
                replay.retries(answered, stage.folder.trials, gates.false_alarm_share(parameters))
            ),
        ]
        reader = AnswerReader(gates.ignored_signals(parameters), stage.manifests, stage.folder.secrets)
        results += health_findings(pairs, dict(enumerate(answered)), reader, parameters.gates)
        origins = {side: TrafficOrigin.of(example.outputs[side] for example in answered) for side in SIDES}
        if not origins["candidate"].models and parameters.candidate and parameters.candidate.model:
            origins["candidate"].models[parameters.candidate.model] = len(answered)
        results += map(ShadowGateResult, same_candidate(origins, stage.release, parameters))
        for result in results:
            result.gate.cases = [answered[row].case.id for row in result.examples]
        return _conclude(stage, session, parameters, pairs, results, sample, [drawn.note])


@contextmanager
def _opened(
    parameters: RolloutParameters,
    logs: Mapping[Side, Log],
    kept: Sequence[Example],
    out: str | Path | None,
    reuse: bool = True,
) -> Iterator[tuple[OpenStage, RunSession | None]]:
    """The stage with its examples stored, and a session for the sample if there are calls to make."""
    sample = [example for example in kept if example.case.suite == SAMPLE]
    live = None if "candidate" in logs else parameters.candidate
    if parameters.judge and not parameters.metrics:
        parameters.metrics = grading.usual_metrics(parameters, sample)
    settings = msgspec.structs.asdict(parameters.shadow) | {"checks": digest(parameters.checks)}
    sources = {side: logs[side].name if side in logs else "a replay" for side in SIDES}
    with ExitStack() as stack:
        inputs = None
        if sample and (live or grading.is_graded(parameters, sample)):
            inputs = stack.enter_context(grading.sample_inputs(parameters, sample, live))
        secrets = inputs.secrets if inputs else None
        stage = stack.enter_context(open_stage("shadow", parameters, settings, out, sources, secrets))
        _describe(stage, logs, inputs)
        _require_same_traffic(stage, kept, reuse)
        stage.freeze([example.case for example in kept])
        examples.store(stage.folder, kept)
        ids = {example.case.id for example in sample}
        trials = priced_trials(stage.folder, stage.manifest)
        trials.places = {slot: trial for slot, trial in trials.items() if slot.case_id in ids}
        yield stage, RunSession(inputs, stage.folder, stage.manifest, trials) if inputs else None


def _describe(stage: OpenStage, logs: Mapping[Side, Log], inputs: Inputs | None) -> None:
    manifest, earlier = stage.manifest, stage.earlier
    for side, log in logs.items():
        system = manifest.system(side)
        system.hash = system.components["recorded"].hash = log.hash
    if inputs is None:
        return
    if earlier:
        inputs.evaluator.judge_models.resume(earlier.evaluator, stage.folder.code_state())
    manifest.evaluator = inputs.evaluator.frozen
    if candidate := inputs.live_systems.get("candidate"):
        if isinstance(candidate, Endpoint):
            candidate.sends_vars = True
        manifest.candidate = freeze_system("candidate", candidate)
        if earlier:
            ignore_changes_made_by_calls(stage.folder, earlier, manifest, ["candidate"])


def _require_same_traffic(stage: OpenStage, kept: Sequence[Example], reuse: bool) -> None:
    folder, earlier, trials = stage.folder, stage.earlier, stage.folder.current_trials()
    if not (earlier and trials):
        return
    # A candidate that never answered has nothing to mix up, so a mistyped address can be fixed in place.
    held = {t.side for t in trials.values() if not (t.output.error and earlier.is_live(t.side))}
    changed = [
        side
        for side in SIDES
        if side in held and earlier.system(side).hash != stage.manifest.system(side).hash
    ]
    if changed or not {slot.case_id for slot in trials} <= {example.case.id for example in kept}:
        raise InputError(
            f"{folder} holds a run with another {' and '.join(changed) or 'sample'}; use a new folder"
        )
    if not reuse:
        refuse_finished(folder)


def _conclude(
    stage: OpenStage,
    session: RunSession | None,
    parameters: RolloutParameters,
    pairs: PairedLogs,
    results: list[ShadowGateResult],
    kept: Sequence[Example],
    notes: list[str],
) -> RunData:
    sample = [example for example in kept if example.case.suite == SAMPLE]
    if session and grading.is_graded(parameters, sample):
        session.grade_all()
        alpha, has_checks = gates.false_alarm_share(parameters), grading.has_checks(parameters, sample)
        results += grading.sample_findings(stage.manifest, session.evidence(), has_checks, alpha)
    else:
        notes.append("Nothing judged whether the answers are right. A judge, metrics or checks would.")
    examples.store(stage.folder, kept)
    notes += (f"The {gate} gate is turned off by shadow.ignore." for gate in parameters.shadow.ignore)
    measured = TrafficSummary(
        _basis(pairs),
        [result.gate for result in results],
        {name: metric for result in results for name, metric in result.metrics.items()},
        notes,
        summarize_logs(pairs),
    )
    return stage.conclude(measured)
