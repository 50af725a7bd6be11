"""Applies one set of rules to the records of one run.

- Once anything in a case is hidden, so are its checks' reasons, its error messages and the judge's words on
  it. They can hold a piece or a paraphrase that no pattern finds. Checks keep their names, unless something
  in the expectations is hidden too.
- A withheld value of `vars` or `metadata`, of three characters or more, is hidden where that case's texts
  repeat it.
- Where an error message or a summary was cut short, what might be the start of a match is hidden.
- A gate's detail loses the withheld texts that it quotes. An error about input loses every quoted value when
  there are rules other than patterns.
- Causes are searched for in the redacted texts, so some are missed.
- What your functions print is dropped, unless it goes to a terminal.

Labels are shown unless a pattern matches them: ids, tags, suites, groups, and the names of systems, tools and
people. A case whose id matches is called `redacted-case-1` and so on. Decisions on that name, and all others
made from a redacted page, apply to the run.
"""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from evalkit.privacy.patterns import MARK, Patterns
from evalkit.privacy.quotes import Quotes
from evalkit.privacy.rules import field_path, in_every_turn, is_expectation
from evalkit.privacy.walk import Walk
from evalkit.records.cases import Case, Check
from evalkit.records.judgments import Preference
from evalkit.records.manifest import Manifest
from evalkit.records.outputs import SIDES
from evalkit.records.redaction import Redaction
from evalkit.records.trials import Grade, Trial
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial

T = TypeVar("T")
# The components of a system that name a thing, and hold none of its text.
_NAMING = ("model", "git", "recorded")


class _Trial(NamedTuple):
    trial: Trial
    grade: Grade | None


class _Records(NamedTuple):
    """The records behind one case's evidence, read into memory."""

    case: Case
    baseline: list[_Trial]
    candidate: list[_Trial]
    preference: Preference | None


class Redactor:
    """Redact the evidence first, so that it can recognise withheld texts that other records quote."""

    def __init__(self, rules: Redaction, case_ids: Iterable[str] = (), checks: Sequence[Check] = ()) -> None:
        self._rules, self._patterns, self._quotes = rules, Patterns(rules.patterns), Quotes()
        self._fields = {path for name in rules.fields for path in in_every_turn(field_path(name))}
        self._whole = {name.strip().casefold() for name in rules.cases}
        self._withheld_cases: set[str] = set()
        # Numbered, since a hash of a phone number is easy to reverse. A folder's ids never change.
        private = (case_id for case_id in sorted(case_ids) if self._patterns.hide(case_id) != case_id)
        self.real_ids = {f"redacted-case-{n}": case_id for n, case_id in enumerate(private, start=1)}
        self._aliases = {case_id: alias for alias, case_id in self.real_ids.items()}
        for case_id, alias in self._aliases.items():
            self._quotes.add(case_id, alias)
        self._walk = partial(Walk, self._patterns, self._quotes, self.case_id, self._fields)
        self._groups: dict[str, str] = {}
        shared = self._walk(withholds_sources=rules.everything)
        shared.copy(list(checks), ("expectations", "checks"))
        self._hides_shared_checks = bool(shared.touched)

    @classmethod
    def of(cls, manifest: Manifest) -> "Redactor":
        return cls(manifest.redaction or Redaction(), manifest.cases.revisions, manifest.evaluator.checks)

    def case_id(self, case_id: str) -> str:
        return self._aliases.get(case_id) or self._patterns.hide(case_id)

    def evidence(self, evidence: Evidence) -> Evidence:
        case = evidence.case
        before, after = ([_Trial(g.trial, g.grade) for g in evidence.side(side)] for side in SIDES)
        records = _Records(case, before, after, evidence.preference)
        whole = self._rules.everything or any(n.casefold() in self._whole for n in (case.id, *case.tags))
        walk = self._walk(whole, whole, whole or self._hides_shared_checks)
        redacted: _Records = walk.copy(records)
        if whole:
            self._withheld_cases.add(case.id)
        elif walk.touched:
            # A reason may hold a piece of what was hidden, or a judge's paraphrase, which no pattern finds.
            walk.withholds_remarks = True
            walk.withholds_check_names |= any(is_expectation(path) for path in walk.touched)
            if values := sorted(walk.withheld_values, key=len, reverse=True):
                walk.values = re.compile("|".join(map(re.escape, values)), re.IGNORECASE)
                walk.withholds_check_names |= (
                    walk.copy(case.all_expectations, is_source=True) != case.all_expectations
                )
                for value in values:
                    self._quotes.add(value)
            redacted = walk.copy(records)
        if case.group and redacted.case.group != case.group:
            # Distinct groups must stay distinct, or the intervals would change.
            redacted.case.group = self._groups.setdefault(
                case.group, f"redacted-group-{len(self._groups) + 1}"
            )
        baseline, candidate = ([GradedTrial(*pair) for pair in getattr(redacted, side)] for side in SIDES)
        return Evidence(redacted.case, baseline, candidate, redacted.preference)

    def sentences(self, record: T) -> T:
        """For what evalkit wrote about the run, such as a verdict. Only its quotes are hidden."""
        redacted: T = Walk(self._patterns, self._quotes, self.case_id, (), finds_quotes=True).copy(record)
        return redacted

    def remark(self, record: T) -> T:
        """For what a person wrote, such as a decision or a vote."""
        withheld = self._rules.everything or getattr(record, "case_id", None) in self._withheld_cases
        redacted: T = self._walk(withheld, withheld, finds_quotes=True).copy(record)
        return redacted

    def prompt(self, text: str) -> str:
        """For a system's prompt, or the value of one of its settings."""
        redacted: str = self._walk(self._rules.everything, self._rules.everything).copy(text, ("prompts",))
        return redacted

    def manifest(self, manifest: Manifest) -> Manifest:
        cases = replace(manifest.cases, revisions={})
        redacted = self.sentences(replace(manifest, cases=cases, recipe=None))
        revisions = manifest.cases.revisions.items()
        redacted.cases.revisions = {self.case_id(name): self._patterns.hide(rev) for name, rev in revisions}
        walk = self._walk(self._rules.everything, self._rules.everything)
        redacted.evaluator.checks = walk.copy(manifest.evaluator.checks, ("expectations", "checks"))
        redacted.gates.metrics = walk.copy(redacted.gates.metrics, ("prompts",))
        systems = redacted.baseline.components, redacted.candidate.components
        for components in (*systems, redacted.evaluator.judge, redacted.evaluator.embeddings):
            for name in components.keys() - _NAMING:
                component = components[name] = walk.copy(components[name], ("prompts",))
                # Two withheld texts would read as if one had replaced the other.
                component.text = None if component.text == MARK else component.text
        return redacted


def redact_cases(cases: Sequence[Case], rules: Redaction | None) -> list[Case]:
    if not rules:
        return list(cases)
    redactor = Redactor(rules, [case.id for case in cases])
    return [redactor.evidence(Evidence(case)).case for case in cases]
