"""The listed metrics of a run: which of them can be computed, and their values for one trial."""

from collections.abc import Iterator

from evalkit.files.readers.parameter_files import SourceLocations
from evalkit.grading.judge.scorer import JudgeRequest, JudgeStep
from evalkit.grading.metrics.definitions import PARTS, Definition, DoesNotApply, Sample, definition_of
from evalkit.records.cases import Case
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric, Parameters
from evalkit.util.errors import Problems


class MetricSet:
    def __init__(self, parameters: Parameters, places: SourceLocations, problems: Problems) -> None:
        self._computed: dict[str, Definition] = {}
        self._counting = {m.name for m in parameters.metrics if m.gated or m.threshold is not None}
        self.rubrics = {metric.name: metric.rubric for metric in parameters.metrics if metric.rubric}
        # For each metric that only the outputs can bring, what the run lacks to compute it.
        self.lacks: dict[str, str] = {}
        for place, metric in enumerate(parameters.metrics):
            problems.extend(
                f"{places.of('metrics', place)}: {fault}" for fault in _faults(metric, parameters)
            )
            if not metric.rubric and (definition := definition_of(metric.name)):
                if lack := _lack(definition, parameters):
                    self.lacks[metric.name] = lack
                else:
                    self._computed[metric.name] = definition

    @property
    def names(self) -> list[str]:
        return [*self._computed, *self.rubrics]

    @property
    def judged(self) -> list[str]:
        by_judge = (name for name, one in self._computed.items() if one.step not in (None, "similarity"))
        return [*by_judge, *self.rubrics]

    def can_fail(self, case: Case) -> bool:
        return not self._counting.isdisjoint([*self._applying(case), *self.rubrics])

    def due(self, output: Output) -> list[str]:
        """A score that the output brings is kept, unless a model was named to give it."""
        by_model = (*self.rubrics, *(name for name, one in self._computed.items() if one.step))
        return [name for name in self.names if name in by_model or name not in output.scores]

    def judge_request(self, case: Case) -> JudgeRequest:
        needs: set[JudgeStep | None] = {one.step_for(case) for one in self._applying(case).values()}
        expected = case.expectations
        statements = (
            [*expected.required_statements, *expected.forbidden_claims] if case.grading == "judge" else []
        )
        return JudgeRequest({need for need in needs if need}, self.rubrics, statements)

    def values(self, case: Case, output: Output, found: Findings) -> tuple[dict[str, float], dict[str, str]]:
        """The scores, and for each metric that does not apply, why not."""
        scores, inapplicable = {}, {}
        applying, sample = self._applying(case), Sample(case, output, found)
        for name in self.due(output):
            if name in self.rubrics:
                scores[name] = float(found.rubrics[name])
            elif name not in applying:
                inapplicable[name] = f"the case has no {self._computed[name].part}"
            else:
                try:
                    scores[name] = applying[name].formula(sample)
                except DoesNotApply as reason:
                    inapplicable[name] = str(reason)
        return scores, inapplicable

    def _applying(self, case: Case) -> dict[str, Definition]:
        return {name: one for name, one in self._computed.items() if not one.part or PARTS[one.part](case)}


def _lack(definition: Definition, parameters: Parameters) -> str | None:
    if definition.step not in (None, "similarity") and not parameters.judge:
        return "it needs a `judge`"
    if not definition.is_local and not parameters.has_llm_judge:
        return "it needs a `judge` that is a language model, not a local one"
    if definition.step in ("questions", "similarity") and "embeddings" not in parameters.graders:
        return "it needs `embeddings`"
    return None


def _faults(metric: Metric, parameters: Parameters) -> Iterator[str]:
    if sum(other.name == metric.name for other in parameters.metrics) > 1:
        yield f"{metric.name} is listed twice; keep one"
    if metric.rubric and not parameters.has_llm_judge:
        yield "rubric: needs a `judge` that is a language model"
    if isinstance(metric.rubric, dict) and (
        len(metric.rubric) < 2 or not all(map(str.isdecimal, metric.rubric))
    ):
        yield "rubric: expected a sentence, or whole scores and what each means, as in {1: ..., 5: ...}"
