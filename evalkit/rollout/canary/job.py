"""`evalkit canary`: one look at a canary, or looks until it is decided."""

import time
from collections.abc import Callable
from pathlib import Path

from evalkit.errors import InputError
from evalkit.project import output_path
from evalkit.records.outputs import SIDES, Side
from evalkit.records.parameter_files import ParameterSource, Places
from evalkit.records.parameters import SystemSpec
from evalkit.records.results import GateResult
from evalkit.rollout.canary import account, from_logs, from_metrics, prometheus, rollback
from evalkit.rollout.canary.look import Look, take_look
from evalkit.rollout.canary.settings import Access, Prometheus
from evalkit.rollout.canary.state import CanaryState
from evalkit.rollout.canary.traffic import Traffic
from evalkit.rollout.health import readable
from evalkit.rollout.logs import read_side
from evalkit.rollout.settings import RolloutParameters, read_rollout_parameters
from evalkit.rollout.stage import OpenStage, failure_reported, open_stage
from evalkit.run import Run
from evalkit.secrets import Secrets
from evalkit.store import RunFolder


def canary(
    parameters: ParameterSource,
    out: str | Path | None = None,
    watch: bool = False,
    on_look: Callable[[Run], None] | None = None,
) -> Run:
    """Roll back (`block`), promote (`pass`) or keep watching (`review`). The same `out` carries on."""
    given, places = read_rollout_parameters(parameters)
    with failure_reported("canary", given, out):
        job = _Job(given, places, watching=watch)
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


class _Job:
    def __init__(self, parameters: RolloutParameters, places: Places, watching: bool) -> None:
        self.parameters, self.places, self.watching = parameters, places, watching
        self.settings = parameters.canary
        self.metrics = self.settings.prometheus or self.settings.scrapes
        from_metrics.check_source(self.settings, places)
        self.command = rollback.arguments_of(self.settings.on_rollback)
        self.sources = {side: self._source_of(side) for side in SIDES}
        access = self.metrics or Access()
        self.secrets = Secrets(
            SystemSpec(headers=access.headers, api_key_env=access.api_key_env).secret_variables
        )

    def look(self, out: str | Path | None) -> Run:
        earlier = CanaryState.stored_in(RunFolder(output_path(out))) if out else None
        # Counters are carried between looks, so their source must stay. Logs are read whole, and may move.
        rules = {
            "triggers": earlier.frozen if earlier else self.settings.triggers,
            "source": self.sources if self.metrics else "logs",
            "since": self.settings.began,
        }
        with open_stage("canary", self.parameters, rules, out, self.sources, self.secrets) as stage:
            # Read again now that the folder is held, or two commands could both roll back.
            state = CanaryState.stored_in(stage.folder) or CanaryState(time.time(), self.settings.triggers)
            if not state.rolled_back:
                # If this look fails, an earlier promotion must not stand in for it.
                stage.folder.withdraw_verdict()
                state.looks.append(self._take_look(state))
            if state.rolled_back and self.command and not state.command:
                self._roll_back(stage, state)
            return stage.conclude(account.measured(state))

    def _take_look(self, state: CanaryState) -> Look:
        if self.metrics:
            traffic = from_metrics.traffic_from(
                self.metrics, state.tallies, self.settings.began, state.first_look
            )
        else:
            traffic = self._from_logs(state)
        return take_look(traffic, state.frozen, self.settings.triggers, time.time())

    def _from_logs(self, state: CanaryState) -> dict[Side, Traffic]:
        try:
            logs = {side: read_side(side, self.parameters, self.places) for side in SIDES}
            if (damage := readable(logs)).status == "invalid":
                raise InputError(damage.detail)
        except InputError as error:
            if not self.watching:
                raise
            # A log may not have been begun yet, or be in the middle of a rotation.
            return {"baseline": Traffic(), "candidate": Traffic(doubts=[str(error)])}
        old_files = [one for one in logs["baseline"].sources if isinstance(one, Path)]
        if shared := [file for file in old_files if file in logs["candidate"].sources]:
            raise InputError(f"baseline and candidate both read {shared[0].name}; give each its own log")
        traffic = from_logs.traffic_in(logs, self.settings.began, self.watching)
        new = traffic["candidate"]
        if damage.status != "pass":
            new.doubts.append(damage.detail)
        elif any(log.damage.torn or log.damage.unreadable for log in logs.values()):
            new.notes.append(damage.detail)
        if "other_endings" not in state.frozen.ignore and (gap := from_logs.missing_texts(logs)):
            new.doubts.append(gap)
        most = max((look.requests["candidate"] for look in state.looks), default=0)
        if new.requests < most:
            new.doubts.append(f"its log has shrunk from {most:,} requests; name its rotated files too")
        return traffic

    def _roll_back(self, stage: OpenStage, state: CanaryState) -> None:
        # Stored first, so that not even a crash makes it run twice.
        state.command = GateResult("rollback_command", "block", "it was started, but not seen to end")
        try:
            stage.conclude(account.measured(state))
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
