"""`evalkit canary`: one look at a canary, or looks until it is decided."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from evalkit.analysis.run_data import RunData
from evalkit.files.readers.parameter_files import ParameterSource
from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.files.store import RunFolder
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameters import SystemSpec
from evalkit.records.results import GateResult
from evalkit.util.errors import InputError
from evalkit.util.project import output_path
from evalkit.util.secrets import Secrets
from evalkit.workflows.rollout.canary import from_logs, from_metrics, health, prometheus, rollback, summary
from evalkit.workflows.rollout.canary.counters import models_of
from evalkit.workflows.rollout.canary.decision import LookResult, take_look
from evalkit.workflows.rollout.canary.examples import examples_for, keep_examples
from evalkit.workflows.rollout.canary.health import AnswerSample
from evalkit.workflows.rollout.canary.state import CanaryState
from evalkit.workflows.rollout.canary.traffic import TrafficCounts
from evalkit.workflows.rollout.canary_settings import HttpAccess, Prometheus, Scrapes
from evalkit.workflows.rollout.health import AnswerReader, summary_gates
from evalkit.workflows.rollout.logs import Log, read_side
from evalkit.workflows.rollout.logs.validity import logs_gate, require_separate
from evalkit.workflows.rollout.same_candidate import TrafficOrigin, same_candidate
from evalkit.workflows.rollout.settings import RolloutParameters, read_rollout_parameters
from evalkit.workflows.rollout.stage import OpenStage, failure_reported, open_stage


def canary(
    parameters: ParameterSource,
    out: str | Path | None = None,
    watch: bool = False,
    on_look: Callable[[RunData], None] | None = None,
) -> RunData:
    """Roll back (`block`), promote (`pass`) or keep watching (`review`). The same `out` carries on."""
    given, places = read_rollout_parameters(parameters)
    with failure_reported("canary", given, out):
        job = _CanaryWatcher(given, places, watching=watch)
    end = time.monotonic() + job.settings.time_limit
    while True:
        with failure_reported("canary", given, out):
            run = job.look(out)
        if not watch or run.verdict.status != "review" or time.monotonic() >= end:
            return run
        if on_look:
            on_look(run)
        out = run.path
        time.sleep(max(0, min(job.settings.every, end - time.monotonic())))


class _CanaryWatcher:
    def __init__(self, parameters: RolloutParameters, places: SourceLocations, watching: bool) -> None:
        self.parameters, self.places, self.watching = parameters, places, watching
        self.settings = parameters.canary
        self.ignored: set[str] = set(parameters.gates.ignore_health)
        self.metrics = self.settings.prometheus or self.settings.scrapes
        from_metrics.check_source(self.settings, places)
        self.command = rollback.command_arguments(self.settings.on_rollback)
        self.sources = {side: self._source_of(side) for side in SIDES}
        access = self.metrics or HttpAccess()
        self.secrets = Secrets(
            SystemSpec(headers=access.headers, api_key_env=access.api_key_env).secret_variables
        )

    def look(self, out: str | Path | None) -> RunData:
        earlier = CanaryState.stored_in(RunFolder(output_path(out))) if out else None
        # Counters carry over between looks, so their source is frozen. Logs are read whole, and may move.
        rules = {
            "triggers": earlier.frozen if earlier else self.settings.triggers,
            "source": self.sources if self.metrics else "logs",
            "since": self.settings.began,
        }
        with open_stage("canary", self.parameters, rules, out, self.sources, self.secrets) as stage:
            # Read again now that the folder is locked, or two commands could both roll back.
            state = CanaryState.stored_in(stage.folder) or CanaryState(time.time(), self.settings.triggers)
            stage.cases = stage.folder.cases(stage.earlier) if stage.earlier else []
            if not state.rolled_back:
                # If this look fails, an earlier promotion must not remain as the verdict.
                stage.folder.withdraw_verdict()
                if self.metrics:
                    state.looks.append(self._look_at_metrics(stage, state, self.metrics))
                else:
                    state.looks.append(self._look_at_logs(stage, state))
            if state.rolled_back and self.command and not state.command:
                self._roll_back(stage, state)
            return stage.conclude(summary.traffic_summary(state))

    def _look_at_metrics(
        self, stage: OpenStage, state: CanaryState, source: Prometheus | Scrapes
    ) -> LookResult:
        traffic = from_metrics.traffic_from(
            source, state.tallies, self.settings.began, state.first_look, self.ignored
        )
        look = self._take_look(traffic, state)
        origins = {
            side: TrafficOrigin(models_of(state.tallies[side].servers.values()), traffic[side].last_request)
            for side in SIDES
        }
        look.gates += same_candidate(origins, stage.release, self.parameters)
        return look

    def _look_at_logs(self, stage: OpenStage, state: CanaryState) -> LookResult:
        ignored = self.ignored | ({"cut_off"} & set(state.frozen.ignore))
        reader = AnswerReader(ignored, stage.manifests, stage.folder.secrets)
        try:
            logs = {side: read_side(side, self.parameters, self.places) for side in SIDES}
            if (damage := logs_gate(logs)).status == "invalid":
                raise InputError(damage.detail)
            counted = from_logs.since_canary_began(logs, self.settings.began)
            samples = {
                side: AnswerSample.of(logs[side], counted[side], reader, self.parameters.seed)
                for side in SIDES
            }
        except InputError as error:
            if not self.watching:
                raise
            # A log may not exist yet, or be in the middle of a rotation.
            unread = TrafficCounts(doubts=[str(error)])
            return self._take_look({"baseline": TrafficCounts(), "candidate": unread}, state)
        require_separate(logs)
        traffic = from_logs.traffic_in(logs, counted, self.ignored, self.watching)
        self._add_doubts(traffic["candidate"], logs, state)
        look = self._take_look(traffic, state)

        before, after = (samples[side].answers for side in SIDES)
        look.gates += health.on_texts(before, after, self.parameters.gates, state.frozen.false_alarm_rate)
        earlier_gates = [gate for earlier in state.looks for gate in earlier.gates]
        look.gates += health.earlier_secret_gate(earlier_gates, look.gates, before)
        drawn_from = " and ".join(f"{traffic[side].answered:,}" for side in SIDES)
        look.gates += summary_gates(before, after, drawn_from, reader.ignored, look.gates)
        origins = {side: sample.origin for side, sample in samples.items()}
        look.gates += same_candidate(origins, stage.release, self.parameters)

        if gates := _gates_without_examples(look, state):
            reasons = health.new_finish_reasons(traffic)
            # If the log has been rotated since it was read, the gates are reported without examples.
            with suppress(InputError):
                keep_examples(stage, state, examples_for(gates, samples["candidate"], reasons, self.ignored))
        return look

    def _take_look(self, traffic: Mapping[Side, TrafficCounts], state: CanaryState) -> LookResult:
        return take_look(traffic, state.frozen, self.settings.triggers, time.time(), self.ignored)

    def _add_doubts(self, canary: TrafficCounts, logs: Mapping[Side, Log], state: CanaryState) -> None:
        if (damage := logs_gate(logs)).status != "pass":
            canary.doubts.append(damage.detail)
        elif any(log.damage.torn or log.damage.unreadable for log in logs.values()):
            canary.notes.append(damage.detail)
        sees_empty = "other_endings" not in state.frozen.ignore and "empty" not in self.ignored
        if sees_empty and (gap := from_logs.missing_texts(logs)):
            canary.doubts.append(gap)
        most = max((look.requests["candidate"] for look in state.looks), default=0)
        if canary.requests < most:
            canary.doubts.append(f"its log has shrunk from {most:,} requests; name its rotated files too")

    def _roll_back(self, stage: OpenStage, state: CanaryState) -> None:
        # Stored first, so that not even a crash makes it run twice.
        state.command = GateResult("rollback_command", "block", "it was started, but not seen to end")
        try:
            stage.conclude(summary.traffic_summary(state))
        finally:
            # A full disk is no reason to leave a bad canary serving.
            fault = rollback.run_command(self.command, self.settings.rollback_timeout, stage.folder.path)
        state.command.status = "block" if fault else "pass"
        state.command.detail = f"FAILED, so roll back by hand: {fault}" if fault else "it ran, and succeeded"

    def _source_of(self, side: Side) -> str:
        spec = getattr(self.parameters, side)
        given = spec.recorded if spec else None
        if (given is None) == (self.metrics is None):
            raise InputError(
                f"{self.places.of(side)}: give its traffic once: as a log, such as {{recorded: log.jsonl}},"
                " or under canary.prometheus or canary.scrapes"
            )
        if isinstance(self.metrics, Prometheus):
            return f"{self.metrics.url} {{{prometheus.selector(getattr(self.metrics, side))}}}"
        named = getattr(self.metrics, side) if self.metrics else given
        names = named if isinstance(named, list) else [named]
        return ", ".join(map(str, names)) if all(isinstance(n, str | Path) for n in names) else "records"


def _gates_without_examples(look: LookResult, state: CanaryState) -> list[GateResult]:
    failed = [gate for gate in look.gates if gate.status != "pass"]
    failed += [gate for gate in summary.look_gates(look) if gate.status == "block" and gate not in failed]
    return [gate for gate in failed if gate.name not in state.examples]
