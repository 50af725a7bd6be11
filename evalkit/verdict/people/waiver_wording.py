"""Says whose decisions a verdict rests on. Every headline takes the words from here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from evalkit.records.decisions import Decision
from evalkit.records.judgments import Preference
from evalkit.records.results import GateResult, Stage
from evalkit.records.votes import normalize_reviewer
from evalkit.util.wording import counted, shorten

_LONGEST_NAME = 60


def describe_waivers(
    stage: Stage,
    gates: Iterable[GateResult],
    in_force: Sequence[Decision],
    preferences: Mapping[str, Preference],
) -> str:
    """Such as "Ann waived 2 cases and the gate cost; Bo regraded 1 case". Empty if nobody did anything."""
    waived = {gate.name for gate in gates if gate.waived}
    waived_gates = [decision for decision in in_force if decision.gate in waived]
    # A later stage's cases are only examples, which no gate counts.
    on_cases = [decision for decision in in_force if decision.case_id and stage == "offline"]
    waived_cases = [decision for decision in on_cases if decision.decision == "accepted"]
    regraded = {d.case_id: d for d in on_cases if d.decision == "grader-wrong" and not d.is_against_release}
    decided = {decision.case_id for decision in on_cases if decision.decision != "read"}
    rulings = (found.adjudication for case_id, found in preferences.items() if case_id not in decided)
    reused = [ruling for ruling in rulings if ruling and ruling.label != "regression"]

    spellings: dict[str, str] = {}

    def name(by: str) -> str:
        return spellings.setdefault(normalize_reviewer(by), shorten(by, _LONGEST_NAME))

    waived_by = defaultdict(list)
    for by, count in Counter(name(decision.by) for decision in waived_cases).items():
        waived_by[by].append(counted(count, "case"))
    for decision in waived_gates:
        waived_by[name(decision.by)].append(f"the gate {decision.gate}")
    parts = [f"{by} waived {' and '.join(subjects)}" for by, subjects in waived_by.items()]
    for by, count in Counter(name(decision.by) for decision in regraded.values()).items():
        parts.append(f"{by} regraded {counted(count, 'case')}")
    for by, count in Counter(name(ruling.by) for ruling in reused).items():
        parts.append(f"{by} cleared {counted(count, 'case')} in an earlier run")
    return "; ".join(parts)
