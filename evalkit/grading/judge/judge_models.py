"""The models that help with a run: the judge, the embeddings model and the simulated user."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.files.store.journal import Journal
from evalkit.grading.judge.client import JudgeClient
from evalkit.grading.judge.scorer import JudgeRequest, JudgeScorer, LocalJudgeScorer, Opinion
from evalkit.grading.judge.simulated_user import next_message
from evalkit.grading.judge.systems import build_model
from evalkit.records.cases import Case
from evalkit.records.judgments import Findings, Judgment
from evalkit.records.manifest import CodeState, Component, FrozenEvaluator
from evalkit.records.outputs import Exchange, Output
from evalkit.records.parameters import Parameters
from evalkit.systems.base import System
from evalkit.systems.components import without_own_state
from evalkit.systems.limits.shared import SharedLimits
from evalkit.util.errors import Problems
from evalkit.util.event_loop import run_sync


class JudgeModels:
    def __init__(
        self,
        parameters: Parameters,
        project: Path,
        scratch: Path,
        places: SourceLocations,
        problems: Problems,
    ) -> None:
        self._parameters = parameters
        self.models: dict[str, System] = {}
        self.clients: dict[str, JudgeClient] = {}
        self._journal: Journal[Judgment] | None = None
        for role, spec in parameters.graders.items():
            is_serial = spec.serial or (spec.local and not parameters.cluster)
            spec.concurrency = 1 if is_serial else spec.concurrency or parameters.concurrency
            with problems.collecting():
                self.models[role] = build_model(role, spec, project, scratch, places)

    def components(self, role: str) -> dict[str, Component]:
        return self.models[role].components if role in self.models else {}

    def resume(self, earlier: FrozenEvaluator, state: Mapping[str, CodeState]) -> None:
        """Keeps a Python judge's hash the same when only its own caches and counters have changed."""
        for role in self.models.keys() - {"simulated_user"}:
            model = self.models[role]
            model.components = without_own_state(
                getattr(earlier, role), state.get(role, {}), model.components
            )

    @contextmanager
    def open(self, journal: Journal[Judgment], limits: SharedLimits) -> Iterator[None]:
        """Lets requests be sent. A model is connected only when a reply is not in the journal."""
        tolerated = self._parameters.gates.invalid_pairs
        if journal is not self._journal:
            self._journal = journal
            self.clients = {
                role: JudgeClient(role.replace("_", " "), model, journal, limits, tolerated)
                for role, model in self.models.items()
            }
        try:
            yield
        finally:
            for client in self.clients.values():
                run_sync(client.close())
            journal.sync()

    async def next_user_message(self, case: Case, turns: list[Exchange]) -> str | None:
        return await next_message(self.clients["simulated_user"], case, turns)

    async def get_findings(
        self, case: Case, output: Output, request: JudgeRequest, opinion: Opinion | None = None
    ) -> Findings:
        """Raises JudgeError."""
        kind = JudgeScorer if self._parameters.has_llm_judge else LocalJudgeScorer
        return await kind(self.clients, case, output, request, opinion or Opinion()).findings()
