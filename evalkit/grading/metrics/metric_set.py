"""The listed metrics of a run: which of them can be computed, and their values for one trial.

A score that an output brings under a listed name is kept, unless a judge or embeddings model is named that
can give it.

Your own metric is a function of `(output)` or `(output, case)`, sync or async. It replaces a built-in metric
or an output's score of its name, and its code is part of the evaluator's hash. `True` and `False` count as 1
and 0, and `None` means that the metric does not apply. An exception, NaN or anything else leaves the trial
without a grade.

- Where a metric does not apply, as when a refusal makes no claim, the case is left out of that mean on both
  sides, and the report counts it.
- Where it could not be scored, as when the judge's reply is unusable, the case is `incomparable`.
- Where the run cannot compute it, as when no judge is named or the baseline has no `contexts`, the verdict is
  at best `review`.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.grading.errors import CannotGrade
from evalkit.grading.judge.scorer import JudgeRequest
from evalkit.grading.metrics.definitions import CASE_FIELDS, Definition, DoesNotApply, Sample, definition_of
from evalkit.grading.statements import statements_of
from evalkit.grading.user_function import UserFunction
from evalkit.records.cases import Case
from evalkit.records.judgments import Findings
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric, Parameters
from evalkit.records.trials import CheckResult, Grade
from evalkit.util.errors import Problems


class MetricSet:
    def __init__(
        self, parameters: Parameters, places: SourceLocations, project: Path, problems: Problems
    ) -> None:
        self._built_in: dict[str, Definition] = {}
        self.functions: dict[str, UserFunction] = {}
        self.rubrics = {metric.name: metric.rubric for metric in parameters.metrics if metric.rubric}
        self._decisive = {m.name for m in parameters.metrics if m.gated or m.threshold is not None}
        # For each built-in metric that this run cannot compute, what it lacks.
        self.lacks: dict[str, str] = {}
        for index, metric in enumerate(parameters.metrics):
            problems.extend(
                f"{places.of('metrics', index)}: {text}" for text in _problems(metric, parameters)
            )
            if metric.python is not None:
                with problems.collecting(places.of("metrics", index, "python")):
                    self.functions[metric.name] = UserFunction(metric.python, project, "metric")
            elif not metric.rubric and (definition := definition_of(metric)):
                if lack := _missing_model(definition, parameters):
                    self.lacks[metric.name] = lack
                else:
                    self._built_in[metric.name] = definition
        self.names = [*self._built_in, *self.rubrics, *self.functions]

    @property
    def judged(self) -> list[str]:
        return [*(name for name, built_in in self._built_in.items() if built_in.needs_judge), *self.rubrics]

    def can_fail(self, case: Case, inapplicable: Collection[str] = ()) -> bool:
        """`inapplicable` are the metrics that turned out not to apply to the trial."""
        functions = (name for name in self.functions if name not in inapplicable)
        return not self._decisive.isdisjoint([*self._applicable(case), *self.rubrics, *functions])

    def to_compute(self, output: Output) -> list[str]:
        """A score that comes with the output is kept, unless a model or a function was named to give it."""
        return [
            name
            for name in self.names
            if name not in output.scores or name not in self._built_in or self._built_in[name].step
        ]

    def judge_request(self, case: Case) -> JudgeRequest:
        steps = {definition.step_for(case) for definition in self._applicable(case).values()}
        statements = statements_of(case) if case.grading == "judge" else []
        return JudgeRequest({step for step in steps if step}, self.rubrics, statements, case.input.most_turns)

    def values(self, case: Case, output: Output, found: Findings) -> tuple[dict[str, float], dict[str, str]]:
        """The rubrics' and built-in metrics' scores, and for each that does not apply, why not."""
        scores, inapplicable = {}, {}
        applicable, sample = self._applicable(case), Sample(case, output, found)
        for name in self.to_compute(output):
            if name in self.rubrics:
                scores[name] = float(found.rubrics[name])
            elif name in applicable:
                try:
                    scores[name] = applicable[name].formula(sample)
                except DoesNotApply as reason:
                    inapplicable[name] = str(reason)
            elif name in self._built_in:
                inapplicable[name] = f"the case has no {self._built_in[name].case_field}"
        return scores, inapplicable

    def run_functions(self, case: Case, output: Output, grade: Grade) -> list[CheckResult]:
        """Adds the Python metrics' scores to the grade. Returns an undecided check for each that failed."""
        errors = []
        for name, function in self.functions.items():
            try:
                result = function(output, case)
                if result is None:
                    grade.inapplicable[name] = "the metric returned None"
                else:
                    grade.metrics[name] = function.as_score(result)
            except CannotGrade as error:
                errors.append(CheckResult("metric", f"metric {name}", None, str(error)))
        return errors

    def _applicable(self, case: Case) -> dict[str, Definition]:
        return {
            name: definition
            for name, definition in self._built_in.items()
            if not definition.case_field or CASE_FIELDS[definition.case_field](case)
        }


def _missing_model(definition: Definition, parameters: Parameters) -> str | None:
    if definition.needs_judge and not parameters.judge:
        return "it needs a `judge`"
    if not definition.is_local and not parameters.has_llm_judge:
        return "it needs a `judge` that is a language model, not a local one"
    if definition.step in ("questions", "similarity") and "embeddings" not in parameters.graders:
        return "it needs `embeddings`"
    return None


def _problems(metric: Metric, parameters: Parameters) -> Iterator[str]:
    if sum(other.name == metric.name for other in parameters.metrics) > 1:
        yield f"{metric.name} is listed twice; keep one"
    if metric.rubric and metric.python is not None:
        yield "has both `rubric` and `python`; keep one"
    elif metric.rubric and not parameters.has_llm_judge:
        yield "rubric: needs a `judge` that is a language model"
    if isinstance(metric.rubric, dict) and (
        len(metric.rubric) < 2 or not all(map(str.isdecimal, metric.rubric))
    ):
        yield "rubric: expected a sentence, or whole scores and what each means, as in {1: ..., 5: ...}"
