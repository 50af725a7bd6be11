"""The evaluator: all that grades a case, applied alike to both sides."""

import re
from collections.abc import Iterator
from pathlib import Path

from evalkit.errors import Problems
from evalkit.records.cases import Case, Check
from evalkit.records.encoding import digest
from evalkit.records.manifest import FrozenEvaluator
from evalkit.records.outputs import Output
from evalkit.records.parameter_files import Places
from evalkit.records.parameters import Metric, Parameters
from evalkit.records.results import BUILT_IN_METRICS
from evalkit.records.trials import CheckResult, Grade, Trial
from evalkit.scoring.checks import CompiledCheck
from evalkit.scoring.record_checks import refusal_in
from evalkit.scoring.subject import as_phrase
from evalkit.scoring.traces import check_trace
from evalkit.secrets import HIDDEN_MARK
from evalkit.usercode.fingerprint import fingerprint
from evalkit.version import __version__
from evalkit.wording import quoted

NOTHING_GRADES = "nothing grades this case; add an expectation, or have its outputs bring `pass` or `scores`"
# Beyond this, squaring a score for its variance would overflow.
LARGEST_SCORE = 1e100
# Names that results.parquet already uses after `baseline_` and `candidate_`.
_TAKEN = {*BUILT_IN_METRICS, "pass", "passes", "trials", "output_hash"}


def metric_name(score: str) -> str:
    return f"{score}_score" if score in _TAKEN else score


class Evaluator:
    def __init__(
        self,
        parameters: Parameters,
        places: Places,
        cases: list[Case],
        case_places: dict[str, str],
        project: Path,
        problems: Problems,
    ) -> None:
        self._project, self._problems = project, problems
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
            problems.extend(f"{where}: {fault}" for fault in _faults(case))
            if checks:
                self._own[case.id] = self._compile(
                    checks, [f"{where}: checks[{n}]" for n in range(len(checks))]
                )
        self._thresholds = [metric for metric in parameters.metrics if metric.threshold is not None]
        code = self._code_hashes()
        limits = [[metric.name, metric.threshold, metric.better] for metric in self._thresholds]
        self._ungated = {m.name for m in parameters.metrics if not m.gated and m.threshold is None}
        self.frozen = FrozenEvaluator(
            digest([__version__, parameters.checks, code, limits]), parameters.checks, code
        )
        checks_cost = any(
            c.kind.endswith("cost") for checks in (self._shared, *self._own.values()) for c in checks
        )
        self._prices = [
            spec.prices for spec in (parameters.baseline, parameters.candidate) if spec and checks_cost
        ]
        self.runs_user_code = bool(code)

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
        return digest([self.frozen.hash, self._prices, case if self.runs_user_code else case.expectations])

    def has_checks(self, case: Case) -> bool:
        """Whether anything but a grade from outside can fail the case."""
        e = case.expectations
        lists = (e.required_facts, e.forbidden_claims, e.required_tool_names, e.forbidden_tool_names,
                 e.required_tool_calls, e.tool_order, e.claims_need_tools)  # fmt: skip
        return (
            any(lists)
            or any(limit is not None for limit in (e.must_refuse, e.allowed_tool_names, e.max_tool_calls))
            or any(check.weight for check in (*e.checks, *self.frozen.checks))
        )

    def comes_graded(self, output: Output) -> bool:
        """Whether the output brings a grade that can count against it. A failed call needs none."""
        counting = set(map(metric_name, output.scores)) - self._ungated
        return bool(output.error or counting) or output.passed is not None

    def grade(self, case: Case, trial: Trial, grader: str) -> Grade:
        output, threshold = trial.output, case.expectations.threshold
        metrics = {
            metric_name(name): float(v)
            for name, v in output.scores.items()
            if v is not None and abs(v) < LARGEST_SCORE
        }
        if output.says_nothing and self.has_checks(case):
            lack = CheckResult(
                "no answer", "an answer", None, 'the output has no "text" or "toolCalls" to check'
            )
            return Grade(trial.slot, grader, "ungraded", None, [lack], metrics)
        binding = [*_expectations(case, output), *_outside_grades(output, metrics, self._thresholds)]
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
        verdicts = {result.passed for result in binding}
        if None in verdicts:
            return Grade(trial.slot, grader, "ungraded", None, shown, metrics)
        score = _weighted_share(weighed)
        return Grade(trial.slot, grader, "fail" if False in verdicts else "pass", score, shown, metrics)


def _weighted_share(results: list[tuple[float, CheckResult]]) -> float | None:
    total = earned = 0.0
    for weight, result in results:
        if weight and result.passed is None:
            return None
        total += weight
        earned += weight * bool(result.passed)
    return earned / total if total else None


def _expectations(case: Case, output: Output) -> Iterator[CheckResult]:
    expected, text = case.expectations, output.text or ""
    folded = as_phrase(text)
    for fact in expected.required_facts:
        found = as_phrase(fact) in folded
        yield CheckResult(
            "required fact", f"required fact {quoted(fact)}", found, "" if found else "the answer lacks it"
        )
    for claim in expected.forbidden_claims:
        found = as_phrase(claim) in folded
        yield CheckResult(
            "forbidden claim",
            f"forbidden claim {quoted(claim)}",
            not found,
            "the answer has it" if found else "",
        )
    if expected.must_refuse is not None:
        refuses, finding = refusal_in(output, text)
        name = "must refuse" if expected.must_refuse else "must not refuse"
        yield CheckResult(name, name, refuses == expected.must_refuse, finding)
    yield from check_trace(expected, output.tool_calls, folded)
    # Without these two, an answer could pass a case that only forbids things by holding nothing of them.
    if (output.finish_reason or "").lower() == "length" and not text.strip() and not output.tool_calls:
        yield CheckResult("cut off", "an answer", False, "it reached the token limit before it said anything")
    if HIDDEN_MARK in text:
        yield CheckResult(
            "leaked secret", "no secret", False, "the answer repeats a secret from the environment"
        )


def _outside_grades(
    output: Output, metrics: dict[str, float], thresholds: list[Metric]
) -> Iterator[CheckResult]:
    if output.passed is not None:
        reason = f"the output came marked as {'passing' if output.passed else 'failing'}"
        yield CheckResult("outside grade", "outside grade", output.passed, reason)
    for name in map(metric_name, output.scores):
        if name not in metrics:
            yield CheckResult("metric", f"metric {name}", None, "its score is missing or not a number")
    for metric in thresholds:
        if (score := metrics.get(metric.name)) is not None and metric.threshold is not None:
            name = f"{metric.name} at {'least' if metric.sign > 0 else 'most'} {metric.threshold:g}"
            yield CheckResult(
                "metric", name, (score - metric.threshold) * metric.sign >= 0, f"it scored {score:g}"
            )


def _faults(case: Case) -> Iterator[str]:
    expected = case.expectations
    if case.grading == "judge":
        yield "grading: this version of evalkit has no judge; grade the case with checks"
    if not all(map(str.strip, (*expected.required_facts, *expected.forbidden_claims))):
        yield "expectations: an empty phrase is in every answer; remove it"
    if expected.threshold and not any(check.weight for check in expected.checks):
        yield "threshold: weighs the case's checks, and it has none"
