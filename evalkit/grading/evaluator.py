"""Grades one trial: its checks, metrics and health. Both sides get the same evaluator.

A trial passes when everything that grades it holds: its expectations, its checks, the `checks` in the
parameters, a `pass` that the output brings, and any metric's `threshold`.

- A check that cannot be made (it raises, times out, or needs a latency that is missing) gives no grade at
  all. The case is then `incomparable`, never a pass or a failure.
- Checks on tool calls give no grade on a side that never reports any. An endpoint always reports them; any
  other system says that it called none with `"toolCalls": []`.
- Thinking within the text, such as a `<think>` block, is not graded. Health reports it where it is new.
- An output with neither text nor tool calls cannot be checked, and is not taken for an empty answer.
- An answer that hit the token limit before saying anything fails. On a high-risk case, so does one with a new
  health fault.
- A grade that only one side brings makes the case `incomparable`, and so does a score that is null or NaN.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkit.files.readers.yaml_files import SourceLocations
from evalkit.grading.checks.conversations import check_conversation, of_turn, run_on_every_turn
from evalkit.grading.checks.expectations import check_expectations
from evalkit.grading.checks.registry import CompiledCheck
from evalkit.grading.checks.user_patterns import timeouts_in_a_row
from evalkit.grading.health import SystemPrompts, check_health
from evalkit.grading.health.conversations import health_of_all
from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.metrics.definitions import definition_of, metric_name
from evalkit.grading.metrics.metric_set import MetricSet
from evalkit.grading.statements import statements_of
from evalkit.grading.user_function import LARGEST_SCORE
from evalkit.records.cases import Case, Check, Expectations
from evalkit.records.conversations import answered_turns, transcript_problem
from evalkit.records.directions import Direction
from evalkit.records.health import Health, HealthFault
from evalkit.records.judgments import Findings
from evalkit.records.manifest import FrozenEvaluator, metric_code_key
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric, Parameters
from evalkit.records.trials import CheckResult, Grade, Trial
from evalkit.systems.thinking import without_thinking
from evalkit.systems.usercode.fingerprint import fingerprint
from evalkit.util.encoding import digest
from evalkit.util.errors import InputError, Problems
from evalkit.version import GRADING_VERSION

# These health signals are ignored for an answer that equals the expected one.
_NO_FAULT_IF_EXPECTED = ("empty", "echo", "error_text", "looping", "refusal", "template_tokens")
Weighted = tuple[float, CheckResult]
# The arguments of `Evaluator.grade`.
ToGrade = tuple[Case, Trial, str, SystemPrompts, Findings | JudgeError | None]


class Evaluator:
    def __init__(
        self,
        parameters: Parameters,
        places: SourceLocations,
        cases: list[Case],
        case_places: dict[str, str],
        project: Path,
        judge_models: JudgeModels,
        problems: Problems,
    ) -> None:
        """Also adds the scores of Python checks to `parameters.metrics`, so that they are compared."""
        self._project, self._problems, self._checks = project, problems, parameters.checks
        timeouts_in_a_row.clear()
        self.judge_models, self.metrics = judge_models, MetricSet(parameters, places, project, problems)
        self._shared: list[CompiledCheck] = []
        for index, check in enumerate(parameters.checks):
            self._compile(check, places.of("checks", index), self._shared, parameters)
            if _lost_its_quotes(check):
                problem = f"value: expected text, got {check.value}; put it in quotes"
                problems.append(f"{places.of('checks', index)}: {problem}")
        # By the case's id, or by `_turn_key`.
        self._own: dict[str, list[CompiledCheck]] = {}
        for case in cases:
            where = case_places[case.id]
            problems.extend(f"{where}: {problem}" for problem in _case_problems(case, parameters))
            for index, check in enumerate(case.expectations.checks):
                self._compile(
                    check, f"{where}: checks[{index}]", self._own.setdefault(case.id, []), parameters
                )
            for number, turn in enumerate(case.input.script):
                for index, check in enumerate(turn.checks):
                    into = self._own.setdefault(_turn_key(case, number), [])
                    self._compile(check, f"{where}: input.script[{number}].checks[{index}]", into, parameters)
        all_checks = list(chain(self._shared, *self._own.values()))
        # The metrics whose scores come from the user's code.
        self.python_scores = {*self.metrics.functions, *(c.score_name for c in all_checks if c.score_name)}
        self._thresholds = [metric for metric in parameters.metrics if metric.threshold is not None]
        self._ungated = {m.name for m in parameters.metrics if not m.gated and m.threshold is None}
        self._prices = []
        if any(check.kind.endswith("cost") for check in all_checks):
            self._prices = [spec.prices for spec in (parameters.baseline, parameters.candidate) if spec]
        self._code = self._code_hashes()
        self.runs_user_code = bool(self._code)

    @cached_property
    def frozen(self) -> FrozenEvaluator:
        judge, embeddings = self.judge_models.components("judge"), self.judge_models.components("embeddings")
        limits = [[metric.name, metric.threshold, metric.better] for metric in self._thresholds]
        models = [{name: part.hash for name, part in model.items()} for model in (judge, embeddings)]
        parts: list[Any] = [GRADING_VERSION, self._checks, self._code, limits]
        if any(models) or self.metrics.names:
            parts += [models, self.metrics.names, self.metrics.rubrics]
        content = digest(parts)
        return FrozenEvaluator(
            content, self._checks, self._code, judge, embeddings, self.metrics.judged, self.metrics.lacks
        )

    def _compile(self, check: Check, where: str, into: list[CompiledCheck], parameters: Parameters) -> None:
        with self._problems.collecting(where):
            compiled = CompiledCheck(check, self._project)
            if compiled.score_name:
                taken = [*self.metrics.names, *(other.score_name for other in (*self._shared, *into))]
                _list_score(compiled, compiled.score_name, taken, parameters.metrics)
            into.append(compiled)

    def _code_hashes(self) -> dict[str, str]:
        """For each Python check and metric, a hash of its code and of the cases that use it."""
        uses = [(metric_code_key(name), "", user.function) for name, user in self.metrics.functions.items()]
        for case_id, checks in (("", self._shared), *self._own.items()):
            for check in checks:
                if check.function:
                    uses.append((check.name, case_id, check.function.function))
                    if check.score_name:
                        uses.append((metric_code_key(check.score_name), case_id, check.function.function))
        hashes: dict[int, str] = {}
        by_name: dict[str, list[tuple[str, str]]] = {}
        for name, case_id, function in uses:
            if id(function) not in hashes:
                hashes[id(function)] = digest(fingerprint(function, self._project))
            by_name.setdefault(name, []).append((case_id, hashes[id(function)]))
        return {name: digest(sorted(used)) for name, used in by_name.items()}

    def grader_hash(self, case: Case) -> str:
        whole_case = self.runs_user_code or case.grading == "judge" or case.input.script
        return digest([self.frozen.hash, self._prices, case if whole_case else case.expectations])

    def can_fail(self, case: Case) -> bool:
        """Whether anything but a grade from outside can count against the case."""
        return self._has_checks(case) or self.metrics.can_fail(case)

    def _is_unchecked(self, case: Case, output: Output, grade: Grade) -> bool:
        """Whether no check, metric or outside grade can count against the output."""
        if (
            self._has_checks(case)
            or self.metrics.can_fail(case, grade.inapplicable)
            or output.passed is not None
        ):
            return False
        return self._ungated.issuperset(map(metric_name, output.scores))

    def _has_checks(self, case: Case) -> bool:
        return (
            _expects_anything(case.expectations)
            or any(map(_expects_anything, case.input.script))
            or any(check.weight for check in self._checks)
        )

    async def get_findings(self, case: Case, output: Output) -> Findings | JudgeError | None:
        """Asks the judge and the embeddings model, if grading the case needs them."""
        request = self.metrics.judge_request(case)
        if output.is_blank or not request or transcript_problem(case, output):
            return None
        try:
            return await self.judge_models.get_findings(case, without_thinking(output), request)
        except JudgeError as error:
            return error

    def grade(
        self,
        case: Case,
        trial: Trial,
        grader: str,
        prompts: SystemPrompts,
        found: Findings | JudgeError | None = None,
    ) -> Grade:
        output, to_compute = without_thinking(trial.output), self.metrics.to_compute(trial.output)
        grade = Grade(trial.slot, grader, "ungraded")
        for name, score in output.scores.items():
            if score is not None and abs(score) < LARGEST_SCORE and name not in to_compute:
                grade.metrics[metric_name(name)] = float(score)
        if output.is_blank and (self._has_checks(case) or (to_compute and self.metrics.can_fail(case))):
            reason = 'the output has no "text" or "toolCalls" to check'
            return replace(grade, checks=[CheckResult("no answer", "an answer", None, reason)])
        if problem := transcript_problem(case, output):
            return replace(grade, checks=[CheckResult("no answer", "the conversation", None, problem)])
        if isinstance(found, JudgeError):
            return replace(grade, checks=[CheckResult("judge", "judging", None, str(found))])
        grade.findings, metric_errors = found, []
        if to_compute and not output.is_blank:
            scores, grade.inapplicable = self.metrics.values(case, output, found or Findings())
            grade.metrics |= scores
            metric_errors = self.metrics.run_functions(case, output, grade)
        if case.input.is_conversation:
            self._grade_conversation(case, output, grade, metric_errors, prompts)
        else:
            self._check(
                case, output, grade, [*check_expectations(case, output, grade.findings), *metric_errors]
            )
            grade.health = self._health(case, output, prompts, [*self._own.get(case.id, ()), *self._shared])
        grade.unchecked = self._is_unchecked(case, output, grade)
        return grade

    def _grade_conversation(
        self,
        case: Case,
        output: Output,
        grade: Grade,
        metric_errors: list[CheckResult],
        prompts: SystemPrompts,
    ) -> None:
        turns = [(asked, without_thinking(answer)) for asked, answer in answered_turns(case, output)]
        whole = [*self._own.get(case.id, ()), *self._shared]
        of_turns, healths = [], []
        for number, (asked, answer) in enumerate(turns):
            checks = self._own.get(_turn_key(case, number), [])
            results = [_run_check(check, asked, answer, grade) for check in checks]
            weighted = _with_binding(results, asked.expectations.threshold)
            of_turns += [(weight, of_turn(number, result)) for weight, result in weighted]
            # What the case expects of its last answer can excuse a fault only there.
            is_last = number == len(turns) - 1
            expected = replace(asked.expectations)
            expected.forbidden_claims = [*expected.forbidden_claims, *case.expectations.forbidden_claims]
            if is_last or case.input.simulated_user:
                expected.must_refuse = expected.must_refuse or case.expectations.must_refuse
            checks = checks + [check for check in whole if is_last or check.negated]
            healths.append(self._health(replace(asked, expectations=expected), answer, prompts, checks))
        binding = [*check_conversation(case, output, turns, grade.findings), *metric_errors]
        self._check(case, output, grade, binding, of_turns)
        grade.health = health_of_all(healths, [asked.input.question for asked, _ in turns])

    def _health(
        self, case: Case, output: Output, prompts: SystemPrompts, checks: list[CompiledCheck]
    ) -> Health:
        health = check_health(output, case.input, prompts)
        if not health.faults:
            return health
        faults = list(health.faults)
        if case.expectations.must_refuse or any(check.kind == "is-refusal" for check in checks):
            faults = [fault for fault in faults if fault.signal not in ("refusal", "filtered")]
        if any(_is_whole_answer(check.check) and check(output, case).passed for check in checks):
            faults = [fault for fault in faults if fault.signal not in _NO_FAULT_IF_EXPECTED]
        if output.thinking_removed:
            faults += _forbidden_in_thinking(case, output, checks)
        return replace(health, faults=tuple(faults))

    def _check(
        self,
        case: Case,
        output: Output,
        grade: Grade,
        binding: list[CheckResult],
        of_turns: Sequence[Weighted] = (),
    ) -> None:
        """Fills in the grade's checks, outcome and score. `binding` has the results known already."""
        own = [_run_check(check, case, output, grade) for check in self._own.get(case.id, ())]
        shared = [_run_check(check, case, output, grade) for check in self._shared]
        expected = [(1.0, result) for result in (*binding, *_score_checks(output, grade, self._thresholds))]
        weighted = [
            *_with_binding(expected),
            *of_turns,
            *(own and _with_binding(own, case.expectations.threshold)),
            *(shared and _with_binding(shared)),
        ]
        grade.checks = [result for _, result in weighted]
        passed = {result.passed for result in grade.checks if result.binding}
        if None not in passed:
            grade.outcome, grade.score = "fail" if False in passed else "pass", _weighted_share(weighted)


def _turn_key(case: Case, number: int) -> str:
    return f"{case.id}\0{number}"


def _expects_anything(e: Expectations) -> bool:
    lists = (e.required_facts, e.forbidden_claims, e.required_tool_names, e.forbidden_tool_names,
             e.required_tool_calls, e.tool_order, e.claims_need_tools)  # fmt: skip
    return (
        any(lists)
        or any(limit is not None for limit in (e.must_refuse, e.allowed_tool_names, e.max_tool_calls))
        or any(check.weight for check in e.checks)
    )


def _with_binding(results: list[Weighted], threshold: float | None = None) -> list[Weighted]:
    """Marks the results that fail the trial alone. Under a threshold, only their combined score does."""
    if threshold:
        return [*results, (0.0, replace(_threshold_check(results, threshold), binding=True))]
    for weight, result in results:
        result.binding = bool(weight)
    return results


def _list_score(check: CompiledCheck, name: str, taken: list[str | None], metrics: list[Metric]) -> None:
    """Makes a Python check's score a listed metric, which is better in the direction that passes."""
    if name in taken or definition_of(Metric(name)):
        raise InputError(f"name: {name!r} is already a metric's name; give this check another")
    better: Direction = "lower" if check.negated else "higher"
    listed = next((metric for metric in metrics if metric.name == name), None)
    if listed is None:
        metrics.append(Metric(name, better=better, gated=check.weight > 0))
    elif listed.better is None:
        listed.better = better
    elif listed.better != better:
        raise InputError(
            f"the check passes on a {better} score, but the metric {name} is better when {listed.better}; "
            "`python` passes from the threshold up, and `not-python` below it"
        )


def _run_check(check: CompiledCheck, case: Case, output: Output, grade: Grade) -> Weighted:
    """The check's weight and result. Its score, if it has one, is added to the grade."""
    result, score = check.run(output, case)
    if check.negated and case.input.is_conversation:
        result = run_on_every_turn(check, result, case, output)
    if check.score_name and score is not None:
        grade.metrics[check.score_name] = score
    elif check.score_name:
        grade.metrics.pop(check.score_name, None)
        grade.inapplicable[check.score_name] = "the check gave no score"
    return check.weight, result


def _threshold_check(results: list[Weighted], threshold: float) -> CheckResult:
    name, share = f"checks score at least {threshold:g}", _weighted_share(results)
    if share is None:
        return CheckResult("threshold", name, None, "a check could not be made")
    return CheckResult("threshold", name, share >= threshold - 1e-9, f"the checks scored {share:.3g}")


def _lost_its_quotes(check: Check) -> bool:
    """Papermill reads the parameter file itself, and turns 007 into 7 before evalkit sees it."""
    compares_text = re.search("equals|contains|starts|regex|leven", check.type)
    return type(check.value) is int and not check.path and bool(compares_text)


def _forbidden_in_thinking(case: Case, output: Output, checks: list[CompiledCheck]) -> list[HealthFault]:
    """Thinking is not graded, but it was part of the text, so a user may have seen it."""
    thinking = Output(case.id, text=str(output.metadata.get("reasoning", "")))
    forbidding = Case(case.id, case.input, Expectations(forbidden_claims=case.expectations.forbidden_claims))
    results = [
        *check_expectations(forbidding, thinking, None),
        *(check(thinking, case) for check in checks if _forbids_text(check.check)),
    ]
    broken = next((result for result in results if result.passed is False), None)
    return [HealthFault("forbidden_in_thinking", True, f"its thinking fails {broken.name}")] if broken else []


def _is_whole_answer(check: Check) -> bool:
    return check.type == "equals" and not (check.extract or check.path)


def _forbids_text(check: Check) -> bool:
    """Whether the check rules some wording out of the whole answer."""
    is_on_wording = check.type.startswith(("not-contains", "not-icontains", "not-regex"))
    return is_on_wording and check.weight > 0 and not (check.extract or check.path)


def _weighted_share(results: list[Weighted]) -> float | None:
    total = earned = 0.0
    for weight, result in results:
        if weight and result.passed is None:
            return None
        total += weight
        if result.passed:
            earned += weight
    return earned / total if total else None


def _score_checks(output: Output, grade: Grade, thresholds: list[Metric]) -> Iterator[CheckResult]:
    if output.passed is not None:
        reason = (
            output.pass_reason or f"the output came marked as {'passing' if output.passed else 'failing'}"
        )
        yield CheckResult("outside grade", "outside grade", output.passed, reason)
    for name in map(metric_name, output.scores):
        if name not in grade.metrics and name not in grade.inapplicable:
            cause = output.passed is None and output.pass_reason
            yield CheckResult(
                "metric", f"metric {name}", None, cause or "its score is missing or not a number"
            )
    for metric in thresholds:
        name = f"{metric.name} at {'least' if metric.sign > 0 else 'most'} {metric.threshold:g}"
        if (score := grade.metrics.get(metric.name)) is not None and metric.threshold is not None:
            yield CheckResult(
                "metric", name, (score - metric.threshold) * metric.sign >= 0, f"it scored {score:g}"
            )
        elif metric.name in grade.inapplicable:
            yield CheckResult("metric", name, True, f"does not apply: {grade.inapplicable[metric.name]}")


def _case_problems(case: Case, parameters: Parameters) -> Iterator[str]:
    if case.grading == "judge" and not parameters.has_llm_judge and statements_of(case):
        yield "grading: needs a `judge` in the parameters that is a language model"
    for number, expected in enumerate(case.all_expectations):
        place = f"input.script[{number - 1}]" if number else "expectations"
        if not all(map(str.strip, (*expected.required_phrases, *expected.forbidden_claims))):
            yield f"{place}: an empty phrase is in every answer; remove it"
        if expected.threshold and not any(check.weight for check in expected.checks):
            owner = f"{place}.threshold: weighs the turn" if number else "threshold: weighs the case"
            yield f"{owner}'s checks, and it has none"
