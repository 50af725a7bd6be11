"""Makes a run from results that exist already, so that it needs no parameter file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkit.analysis.run_data import RunData
from evalkit.files.interop.results.formats import read_results
from evalkit.files.interop.results.model import CasesFromResults, ReadOptions, Results, ScorerGrade
from evalkit.files.interop.results.numeric_columns import figure_names, promote_to_scores
from evalkit.files.interop.results.pairing import shared_cases
from evalkit.files.interop.results.risk_ratings import apply_levels
from evalkit.files.interop.results.selection import apply_grades, both_systems, find_system, select_system
from evalkit.files.interop.results.side_order import Order, order_in_one_input, order_of_inputs
from evalkit.files.readers.parameter_files import ParameterSource, read_parameters
from evalkit.grading.metrics.definitions import metric_name
from evalkit.records.cases import Case, Check
from evalkit.records.outputs import SIDES
from evalkit.records.parameters import Parameters
from evalkit.records.redaction import Redaction
from evalkit.util.errors import InputError, Problems
from evalkit.util.project import locate
from evalkit.util.wording import listing, quoted
from evalkit.workflows.compare.ambiguities import flag_ambiguity, risk_ambiguities, worded_score_ambiguities
from evalkit.workflows.compare.found_metrics import listed_metrics, metrics_and_ambiguities
from evalkit.workflows.compare.other_readings import Ambiguity, gate_or_ask, with_sides_swapped

Names = str | Sequence[str]
Columns = Mapping[str, Names]


@dataclass(frozen=True)
class Comparison:
    """The arguments of `evalkit compare`."""

    baseline: Any
    candidate: Any = None
    cases: Any = None
    parameters: ParameterSource | None = None
    baseline_system: str | int | None = None
    candidate_system: str | int | None = None
    scorer: Names = ()
    filter: Names = ()
    columns: Columns | None = None
    baseline_columns: Columns | None = None
    candidate_columns: Columns | None = None
    match: str | None = None
    extract: str | None = None
    keep_order: bool = False
    better: Mapping[str, str] | None = None
    risk: Mapping[Any, str] | None = None
    allow_self_comparison: bool = False

    def gate(self, out: str | Path | None) -> RunData:
        given = self._given_parameters()
        cases = self.cases if self.cases is not None else given.get("cases")
        if self.match and cases is not None:
            raise InputError(
                "--match grades by the results' own references; with cases, write the check in them"
            )
        if self.extract and not self.match:
            raise InputError("--extract needs --match, such as --match equals")
        sides, ambiguities = self._one_source() if self.candidate is None else self._two_sources()
        listed = listed_metrics(sides, given.get("metrics", []), self.better or {})
        flags = promote_to_scores(
            sides, [name for name in figure_names(sides) if metric_name(name) in listed]
        )
        if not self.scorer:
            ambiguities += (flag_ambiguity(sides, column) for column in flags)
        ambiguities += worded_score_ambiguities(sides, settled=self.better or ())
        if self.risk:
            apply_levels(sides, self.risk)
        ambiguities += risk_ambiguities(sides, has_case_set=cases is not None, is_answered=bool(self.risk))
        # Given cases say which outputs belong together, even where two tools name them differently.
        if cases is None or sides[0].format == sides[1].format:
            shared = shared_cases(*sides)
        if self.match and any(results.format != "table" for results in sides):
            raise InputError("--match is for tables; grade these outputs with --cases FILE")
        if cases is None:
            cases = CasesFromResults(
                _matching(shared, self.match, self.extract) if self.match else shared, sides
            )
            if not (self.match or given.get("checks") or given.get("metrics")):
                _account_for_bare_answers(sides)
        # Where lower is better, a 1 does not mean a pass.
        numbers = [name for name, metric in listed.items() if metric.sign < 0]
        apply_grades(sides, [*_listed((self.columns or {}).get("scores", ())), *numbers])
        metrics, assumed, on_scores = metrics_and_ambiguities(sides, listed)
        systems = {
            side: {"recorded": results, "name": name}
            for side, results, name in zip(SIDES, sides, _names(sides), strict=True)
        }
        parameters = {"redact": _redaction(sides)} | given | systems | {"cases": cases, "metrics": metrics}
        if self.allow_self_comparison:
            parameters["allow_self_comparison"] = True
        return gate_or_ask(parameters, ambiguities + on_scores, assumed, out)

    def _given_parameters(self) -> dict[str, Any]:
        """The settings that differ from the defaults. Systems are ignored, so a release's file works."""
        if self.parameters is None:
            return {}
        problems = Problems()
        read, _ = read_parameters(self.parameters, problems, Parameters, ("cases", "target", *SIDES))
        problems.raise_if_any()
        defaults = Parameters()
        values = ((name, getattr(read, name)) for name in read.__struct_fields__)
        return {
            name: value
            for name, value in values
            if value is not None and (name == "cases" or value != getattr(defaults, name))
        }

    @property
    def _wanted(self) -> list[str | None]:
        return [None if name is None else str(name) for name in (self.baseline_system, self.candidate_system)]

    def _reading(self, *mappings: Columns | None) -> ReadOptions:
        columns = {role: _listed(names) for mapping in mappings for role, names in (mapping or {}).items()}
        systems = [name for name in self._wanted if name and not name.isdecimal()]
        return ReadOptions(systems, _listed(self.scorer), _listed(self.filter), columns)

    def _one_source(self) -> tuple[list[Results], list[Ambiguity]]:
        if self.baseline_columns or self.candidate_columns:
            return self._two_sources()
        reading = self._reading(self.columns)
        results = read_results(_located(self.baseline), reading)
        sides = [select_system(results, name, reading) for name in both_systems(results, *self._wanted)]
        if self.keep_order or any(self._wanted):
            return sides, []
        order = order_in_one_input(*sides)
        choices = [f"--baseline-system {n} if it is {side.name}" for n, side in enumerate(sides, start=1)]
        question = f"{order.doubt}, and the verdict depends on it; add {', or '.join(choices)}"
        baseline, candidate = sides[::-1] if order.is_reversed else sides
        note = f"The baseline is {baseline.name}, and the candidate is {candidate.name}."
        if order.doubt and not order.is_reversed:
            note = f"The baseline is {baseline.name}, which comes first in {results.label}."
        if [baseline.name, candidate.name] != list(SIDES):
            baseline.notes.insert(
                0, f"{note} For the reverse, add --baseline-system {1 if order.is_reversed else 2}."
            )
        return _ordered(sides, order, question)

    def _two_sources(self) -> tuple[list[Results], list[Ambiguity]]:
        own = [self.baseline_columns or {}, self.candidate_columns or {}]
        sources, unshared = [self.baseline, self.candidate], {}
        if self.candidate is None:
            if own[0].keys() != own[1].keys() or own[0] == own[1]:
                raise InputError("with one table, map the same roles to each side's own columns")
            # A grade that both sides read from one column would make them look alike.
            sources[1], unshared = self.baseline, {"pass": (), "scores": (), "text": ()}
        sides = []
        for side, source, columns, wanted in zip(SIDES, sources, own, self._wanted, strict=True):
            reading = self._reading(unshared, self.columns, columns)
            results = read_results(_located(source), reading)
            sides.append(
                select_system(results, find_system(results, wanted, f"--{side}-system NAME"), reading)
            )
        if own[0] != own[1]:
            # Each side has columns of its own, even if they are in one file.
            sides[0].origin = None
        # The same name for both, such as each run's `candidate`, says nothing of which run is the earlier.
        if self.keep_order or any(own) or self._wanted[0] != self._wanted[1]:
            return sides, []
        order = order_of_inputs(*sides)
        if order.is_reversed:
            sides[1].notes.insert(
                0, f"The baseline is {sides[1].label}, going by the names. For the reverse, add --keep-order."
            )
        question = (
            f"it is unclear which side is the baseline, and the verdict depends on it: {order.doubt}."
            f" Give the baseline first, or add --keep-order if it is {sides[0].label}"
        )
        return _ordered(sides, order, question)


def _ordered(sides: list[Results], order: Order, question: str) -> tuple[list[Results], list[Ambiguity]]:
    ambiguities = [Ambiguity(question, [with_sides_swapped])] if order.doubt else []
    return sides[::-1] if order.is_reversed else sides, ambiguities


def _located(source: Any) -> Any:
    return locate(source) if isinstance(source, str | Path) else source


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _names(sides: Sequence[Results]) -> Sequence[str]:
    """The first way of naming the sides that tells them apart."""
    systems = [results.systems[results.name].get("system", results.name) for results in sides]
    ways = (systems, [Path(results.label).stem for results in sides], [results.label for results in sides])
    return next((names for names in ways if names[0] != names[1]), SIDES)


def _redaction(sides: Sequence[Results]) -> Redaction | None:
    """Whatever a stored run hid stays hidden."""
    rules = [results.redaction for results in sides if results.redaction]
    redaction = Redaction(
        patterns=sorted({pattern for rule in rules for pattern in rule.patterns}),
        fields=sorted({field for rule in rules for field in rule.fields}),
        cases=sorted({name for rule in rules for name in rule.cases}),
        everything=any(rule.everything for rule in rules),
    )
    return redaction or None


def _matching(cases: list[Case], kind: str, extract: str | None) -> list[Case]:
    if lacking := [case.id for case in cases if not case.expectations.reference]:
        raise InputError(
            f"--match: there is no reference for {listing(lacking)}; name it with --column reference=NAME"
        )
    for case in cases:
        reference = str(case.expectations.reference)
        check = Check(kind, reference, extract=extract, ignore_case=True)
        if kind == "contains":
            check = replace(check, type="phrase", name=f"contains {quoted(reference)}")
        case.expectations = replace(case.expectations, checks=[check])
    return cases


def _account_for_bare_answers(sides: Sequence[Results]) -> None:
    """Answers with no grades at all can still be compared. Among graded ones, a bare answer is unscored."""
    if not any(row.is_graded for results in sides for row in results.rows):
        sides[0].notes.append(f"No answer has a grade: {_why_ungraded(sides[0])}.")
        return
    for results in sides:
        answered = [row for row in results.rows if not row.output.error]
        bare = [row for row in answered if not row.is_graded]
        if bare and len(bare) == len(answered):
            raise InputError(
                f"only one side has grades, and {results.label} has none: {_why_ungraded(results)}"
            )
        # A stored run knows which of its cases nothing grades.
        if results.format == "evalkit run":
            continue
        for row in bare:
            row.marks = {"grade": ScorerGrade(None, reason="nothing graded this output")}


def _why_ungraded(results: Results) -> str:
    cause = {
        "promptfoo": "its tests have no assertions, which promptfoo counts as passing",
        "Inspect": "its samples are not scored",
        "table": "no column is known as a grade (--column pass=NAME or scores=NAME names one)",
    }.get(results.format, "it has no scores")
    advice = "Grade the answers with --cases FILE"
    if results.format == "table" and all(row.case.expectations.reference for row in results.rows):
        advice += ", or with --match equals (or contains)"
    return f"{cause}. {advice}"
