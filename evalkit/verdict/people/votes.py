"""Which cases people can compare, which of their votes count, and what those add up to.

Votes are appended to the run folder's `votes.jsonl`. A person's last stored vote on a case replaces their
earlier ones, though a file that repeats a vote they have since changed is refused. A vote expires if the
answers change. Each case counts once, shared out among those who saw it: one vote for each side gives each
half a case. Both bad counts as equal.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Literal, NamedTuple

from evalkit.records.judgments import Winner
from evalkit.records.outputs import Output
from evalkit.records.votes import Vote, normalize_reviewer
from evalkit.util.encoding import digest, to_json
from evalkit.util.names import normalize_name
from evalkit.verdict.evidence.case_evidence import Evidence

Choice = Literal["baseline", "candidate", "equal"]
# By case id, the vote that counts from each person who saw the case.
VotesByCase = dict[str, list[Vote]]


def as_choice(winner: Winner) -> Choice:
    return winner if winner in ("baseline", "candidate") else "equal"


def answer_text(output: Output) -> str:
    """All that a reviewer reads of an output. Its model, latency and so on could give its side away."""
    if output.transcript:
        return "\n\n".join(f"User: {turn.user}\nAssistant: {answer_text(turn)}" for turn in output.transcript)
    calls = (
        f"[calls {call.name}{'' if call.input is None else ' ' + to_json(call.input)}]"
        for call in output.tool_calls
    )
    return normalize_name("\n".join([*calls, output.text or ""]))


def compared_outputs(evidence: Evidence) -> tuple[Output, Output]:
    """Each side's first trial, which is also what the judge compares."""
    return evidence.baseline[0].output, evidence.candidate[0].output


def is_reviewable(evidence: Evidence) -> bool:
    """Whether both sides answered, and differently."""
    if not (evidence.baseline and evidence.candidate):
        return False
    baseline, candidate = compared_outputs(evidence)
    return not (baseline.error or candidate.error) and answer_text(baseline) != answer_text(candidate)


def pair_hash(evidence: Evidence) -> str:
    answers = [(answer_text(output), output.contexts) for output in compared_outputs(evidence)]
    return digest([evidence.case.id, evidence.case.input, answers])


def current_votes(votes: Iterable[Vote], evidence: Mapping[str, Evidence]) -> VotesByCase:
    """Each person's last vote on each case, if it was cast on the answers that the run has now."""
    latest: dict[tuple[str, str], dict[str, Vote]] = {}
    for vote in votes:
        latest.setdefault((vote.case_id, vote.pair), {})[normalize_reviewer(vote.by)] = vote
    return {
        case_id: [cast[name] for name in sorted(cast)]
        for (case_id, pair), cast in latest.items()
        if (case := evidence.get(case_id)) and is_reviewable(case) and pair == pair_hash(case)
    }


class Tally(NamedTuple):
    """In cases. Each counts once, shared out among the people who saw it."""

    baseline: Fraction
    candidate: Fraction
    equal: Fraction

    @classmethod
    def of(cls, by_case: VotesByCase) -> "Tally":
        totals = dict.fromkeys(cls._fields, Fraction())
        for votes in by_case.values():
            for vote in votes:
                totals[as_choice(vote.winner)] += Fraction(1, len(votes))
        return cls(**totals)

    @property
    def favours_baseline(self) -> bool:
        return self.baseline > self.candidate + self.equal

    def __str__(self) -> str:
        baseline, candidate, equal = (in_cases(float(count)) for count in self)
        return (
            f"preferred the candidate in {candidate} and the baseline in {baseline}, and rated {equal} equal"
        )


def in_cases(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")
