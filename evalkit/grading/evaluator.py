"""The evaluator: all that grades a case, applied alike to both sides."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from evalkit.files.readers.parameter_files import SourceLocations
from evalkit.grading.checks.base import normalize
from evalkit.grading.checks.expectations import check_expectations
from evalkit.grading.checks.registry import CompiledCheck
from evalkit.grading.checks.user_patterns import timeouts_in_a_row
from evalkit.grading.health import SystemPrompts, check_health
from evalkit.grading.judge.judge_models import JudgeModels
from evalkit.grading.judge.replies import JudgeError
from evalkit.grading.metrics.metric_set import MetricSet
from evalkit.records.cases import Case, Check, Expectations
from evalkit.records.health import Health, HealthFault
from evalkit.records.judgments import Findings
from evalkit.records.manifest import FrozenEvaluator
from evalkit.records.outputs import Output
from evalkit.records.parameters import Metric, Parameters
from evalkit.records.results import BUILT_IN_METRICS
from evalkit.records.trials import CheckResult, Grade, Trial
from evalkit.systems.thinking import without_thinking
from evalkit.systems.usercode.fingerprint import fingerprint
from evalkit.util.encoding import digest
from evalkit.util.errors import Problems
from evalkit.version import GRADING_VERSION

# Beyond this, squaring a score for its variance would overflow.
LARGEST_SCORE = 1e100
# Names that results.parquet already uses after `baseline_` and `candidate_`.
_TAKEN = {*BUILT_IN_METRICS, "pass", "passes", "trials", "output_hash"}
# An answer that is exactly the expected one is meant to look as it does.
_NO_FAULT_IF_EXPECTED = ("empty", "echo", "error_text", "looping", "refusal", "template_tokens")
# The arguments of `Evaluator.grade`.
ToGrade = tuple[Case, Trial, str, SystemPrompts, Findings | JudgeError | None]


def metric_name(score: str) -> str:
    return f"{score}_score" if score in _TAKEN else normalize(score)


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
        self._project, self._problems, self._checks = project, problems, parameters.checks
        timeouts_in_a_row.clear()
        self.judge_models, self.metrics = judge_models, MetricSet(parameters, places, problems)
        self._shared = self._compile(
            parameters.checks, [places.of("checks", n) for n in range(len(parameters.checks))]
        )
        for n, check in enumerate(parameters.checks):
            # Papermill reads the file by itself, and has turned 007 into 7 before evalkit sees it.
            if (
                type(check.value) is int
                and not check.path
                and re.search("equals|contains|starts|regex|leven", check.type)
            ):
                problems.append(
                    f"{places.of('checks', n)}: value: expected text, got {check.value}; put it in quotes"
                )
        self._own: dict[str, list[CompiledCheck]] = {}
        for case in cases:
            where, checks = case_places[case.id], case.expectations.checks
            problems.extend(f"{where}: {fault}" for fault in _faults(case, parameters))
            if checks:
                self._own[case.id] = self._compile(
                    checks, [f"{where}: checks[{n}]" for n in range(len(checks))]
                )
        self._thresholds = [metric for metric in parameters.metrics if metric.threshold is not None]
        self._code = self._code_hashes()
        self._ungated = {m.name for m in parameters.metrics if not m.gated and m.threshold is None}
        checks_cost = any(
            c.kind.endswith("cost") for checks in (self._shared, *self._own.values()) for c in checks
        )
        self._prices = [
            spec.prices for spec in (parameters.baseline, parameters.candidate) if spec and checks_cost
        ]
        self.runs_user_code = bool(self._code)

    @cached_property
    def frozen(self) -> FrozenEvaluator:
        judge, embeddings = self.judge_models.components("judge"), self.judge_models.components("embeddings")
        limits = [[metric.name, metric.threshold, metric.better] for metric in self._thresholds]
        models = [{name: part.hash for name, part in model.items()} for model in (judge, embeddings)]
        graded_by = [models, self.metrics.names, self.metrics.rubrics] * (
            any(models) or any(self.metrics.names)
        )
        content = digest([GRADING_VERSION, self._checks, self._code, limits, *graded_by])
        return FrozenEvaluator(
            content, self._checks, self._code, judge, embeddings, self.metrics.judged, self.metrics.lacks
        )

    def _compile(self, checks: list[Check], places: list[str]) -> list[CompiledCheck]:
        compiled = []
        for check, where in zip(checks, places, strict=True):
            with self._problems.collecting(where):
                compiled.append(CompiledCheck(check, self._project))
        return compiled

    def _code_hashes(self) -> dict[str, str]:
        uses: dict[str, list[tuple[str, str]]] = {}
        known: dict[int, str] = {}
        for owner, checks in (("", self._shared), *self._own.items()):
            for check in checks:
                if check.function:
                    if id(check.function) not in known:
                        known[id(check.function)] = digest(fingerprint(check.function, self._project))
                    uses.setdefault(check.name, []).append((owner, known[id(check.function)]))
        return {name: digest(sorted(used)) for name, used in uses.items()}

    def grader_hash(self, case: Case) -> str:
        whole_case = self.runs_user_code or case.grading == "judge"
        return digest([self.frozen.hash, self._prices, case if whole_case else case.expectations])

    def can_fail(self, case: Case) -> bool:
        """Whether anything but a grade from outside can count against the case."""
        return self._has_checks(case) or self.metrics.can_fail(case)

    def _is_unchecked(self, case: Case, output: Output) -> bool:
        """Whether no check, metric or grade of the output's own can count against it."""
        if self.can_fail(case) or output.passed is not None:
            return False
        return self._ungated.issuperset(map(metric_name, output.scores))

    def _has_checks(self, case: Case) -> bool:
        e = case.expectations
        lists = (e.required_facts, e.forbidden_claims, e.required_tool_names, e.forbidden_tool_names,
                 e.required_tool_calls, e.tool_order, e.claims_need_tools)  # fmt: skip
        return (
            any(lists)
            or any(limit is not None for limit in (e.must_refuse, e.allowed_tool_names, e.max_tool_calls))
            or any(check.weight for check in (*e.checks, *self._checks))
        )

    async def get_findings(self, case: Case, output: Output) -> Findings | JudgeError | None:
        """What the judge and the embeddings find, where grading needs that."""
        try:
            wanted = not output.says_nothing and self.metrics.wanted(case)
            return (
                await self.judge_models.get_findings(case, without_thinking(output), wanted)
                if wanted
                else None
            )
        except JudgeError as fault:
            return fault

    def grade(
        self,
        case: Case,
        trial: Trial,
        grader: str,
        prompts: SystemPrompts,
        found: Findings | JudgeError | None = None,
    ) -> Grade:
        output, due = without_thinking(trial.output), self.metrics.due(trial.output)
        metrics = {
            metric_name(name): float(v)
            for name, v in output.scores.items()
            if v is not None and abs(v) < LARGEST_SCORE and name not in due
        }
        lack = None
        if output.says_nothing and (self._has_checks(case) or (due and self.metrics.can_fail(case))):
            lack = CheckResult(
                "no answer", "an answer", None, 'the output has no "text" or "toolCalls" to check'
            )
        elif isinstance(found, JudgeError):
            lack, found = CheckResult("judge", "judging", None, str(found)), None
        if lack:
            return Grade(trial.slot, grader, "ungraded", None, [lack], metrics)
        findings = found if isinstance(found, Findings) else None
        scores, inapplicable = (
            ({}, {})
            if output.says_nothing or not due
            else self.metrics.values(case, output, findings or Findings())
        )
        grade = Grade(trial.slot, grader, "ungraded", None, [], metrics | scores, inapplicable, findings)
        self._check(case, output, grade)
        grade.health, grade.unchecked = self._health(case, output, prompts), self._is_unchecked(case, output)
        return grade

    def _health(self, case: Case, output: Output, prompts: SystemPrompts) -> Health:
        health = check_health(output, case.input, prompts)
        if not health.faults:
            return health
        faults = list(health.faults)
        checks = [*self._own.get(case.id, ()), *self._shared]
        if case.expectations.must_refuse or any(check.kind == "is-refusal" for check in checks):
            faults = [fault for fault in faults if fault.signal not in ("refusal", "filtered")]
        if any(_is_whole_answer(check.check) and check(output, case).passed for check in checks):
            faults = [fault for fault in faults if fault.signal not in _NO_FAULT_IF_EXPECTED]
        if output.thinking_removed:
            faults += _forbidden_in_thinking(case, output, checks)
        return replace(health, faults=tuple(faults))

    def _check(self, case: Case, output: Output, grade: Grade) -> None:
        """Fills in the grade's checks, outcome and score."""
        threshold = case.expectations.threshold
        binding = [
            *check_expectations(case, output, grade.findings),
            *_on_scores(output, grade, self._thresholds),
        ]
        shown, weighed = list(binding), [(1.0, result) for result in binding]
        own = [(check.weight, check(output, case)) for check in self._own.get(case.id, ())]
        shared = [(check.weight, check(output, case)) for check in self._shared]
        shown += [result for _, result in own + shared]
        weighed += own + shared
        binding += [result for weight, result in (shared if threshold else own + shared) if weight]
        if threshold:
            share = _weighted_share(own)
            reason = f"the checks scored {share:.3g}" if share is not None else "a check could not be made"
            met = None if share is None else share >= threshold - 1e-9
            binding.append(CheckResult("threshold", f"checks score at least {threshold:g}", met, reason))
            shown.append(binding[-1])
        for result in binding:
            result.binding = True
        verdicts, grade.checks = {result.passed for result in binding}, shown
        if None not in verdicts:
            grade.outcome, grade.score = "fail" if False in verdicts else "pass", _weighted_share(weighed)


def _forbidden_in_thinking(case: Case, output: Output, checks: list[CompiledCheck]) -> list[HealthFault]:
    """Thinking is not graded. But it came within the text, so whoever reads the answer may read it too."""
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


def _weighted_share(results: list[tuple[float, CheckResult]]) -> float | None:
    total = earned = 0.0
    for weight, result in results:
        if weight and result.passed is None:
            return None
        total += weight
        earned += weight * bool(result.passed)
    return earned / total if total else None


def _on_scores(output: Output, grade: Grade, thresholds: list[Metric]) -> Iterator[CheckResult]:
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


def _faults(case: Case, parameters: Parameters) -> Iterator[str]:
    expected = case.expectations
    if (
        case.grading == "judge"
        and not parameters.has_llm_judge
        and (expected.required_facts or expected.forbidden_claims)
    ):
        yield "grading: needs a `judge` in the parameters that is a language model"
    if not all(map(str.strip, (*expected.required_phrases, *expected.forbidden_claims))):
        yield "expectations: an empty phrase is in every answer; remove it"
    if expected.threshold and not any(check.weight for check in expected.checks):
        yield "threshold: weighs the case's checks, and it has none"
