"""What people said, and how far they and the judge agree. Only `progress` hides the sides."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from evalkit.analysis.stored_run import StoredRun
from evalkit.records.cases import last_question
from evalkit.records.votes import Vote, person
from evalkit.report import palette
from evalkit.report.markup import Block, Markup, table, tag, with_code
from evalkit.report.stepper.details import Scissors
from evalkit.stats import Agreement, Estimate
from evalkit.util.wording import counted, listing
from evalkit.verdict.gates.blind_review import BLIND_REVIEW, JUDGE_AGREEMENT
from evalkit.verdict.people.agreement import RaterAgreement, among_people, judge_choices, with_judge
from evalkit.verdict.people.votes import (
    Tally,
    VotesByCase,
    answer_text,
    as_choice,
    compared_outputs,
    current_votes,
    in_cases,
)
from evalkit.workflows.review.sample import ReviewSample

NO_VOTES = "Nobody has voted on this run's answers."
MOST_DISAGREEMENTS_SHOWN, MOST_CHARACTERS_SHOWN = 100, 5000
_BOX = "padding:0.5em 0.8em 0;border-radius:6px;background:var(--ek-tint)"
_WORDS = {"baseline": "baseline", "candidate": "candidate", "tie": "equal", "both_fail": "both bad"}


class VoteResults:
    """The votes that count in a run, with names and notes as they may be published."""

    def __init__(self, run: StoredRun) -> None:
        self.shown = run.published()
        self.standing = current_votes(run.folder.votes, run.evidence)
        self.judged = judge_choices(run.manifest, run.evidence, self.standing)
        self.names = {person(v.by): self.published(v).by for votes in self.standing.values() for v in votes}

    def published(self, vote: Vote) -> Vote:
        return self.shown.redactor.remark(vote) if self.shown.redactor else vote

    def of(self, *people: str) -> VotesByCase:
        kept = ((i, [v for v in votes if person(v.by) in people]) for i, votes in self.standing.items())
        return {case_id: votes for case_id, votes in kept if votes}

    def gate(self, name: str) -> Markup | None:
        for gate in self.shown.verdict.gates:
            if gate.name == name:
                pill = tag("span", gate.status, css=f"ek-pill ek-{gate.status}")
                return tag("p", pill, " ", tag("code", name), " ", with_code(gate.detail))
        return None


def progress(deck: ReviewSample, size: int | None) -> Block:
    poll, needed = (
        VoteResults(deck.run),
        min(deck.run.manifest.gates.limits.min_reviewed_cases, len(deck.cards)),
    )
    said = [
        f"The answers differ in {len(deck.cards):,} of the {counted(len(deck.run.evidence), 'case')} in "
        f"{deck.run.folder}. This review holds the {len(deck.chosen(size)):,} that differ most."
    ]
    if needed:
        said.append(f"The gate needs votes on {needed:,}, and {len(poll.standing):,} have one.")
    done = [f"{name} has answered {len(poll.of(one)):,}" for one, name in sorted(poll.names.items())]
    said.append(f"{listing(done, 30)}." if done else NO_VOTES)
    cast = {(vote.case_id, person(vote.by)) for vote in deck.run.folder.votes}
    if lapsed := len(cast) - sum(map(len, poll.standing.values())):
        said.append(f"{counted(lapsed, 'vote')} lapsed, as the answers changed.")
    return Block.of(tag("p", " ".join(said)))


def preference(poll: VoteResults) -> Block:
    rows = [_tally_row("Everyone, each case once", poll.standing)]
    if len(poll.names) > 1:
        rows += [_tally_row(name, poll.of(one)) for one, name in sorted(poll.names.items())]
    off = tag("p", with_code("No gate rests on this: `min_reviewed_cases` is 0."), css="ek-muted")
    columns = ["Reviewer", "Cases", "Prefer the baseline", "Equal", "Prefer the candidate", ""]
    return Block.of(poll.gate(BLIND_REVIEW) or off, table(columns, rows))


def _tally_row(name: str, standing: VotesByCase) -> list[str]:
    tally = Tally.of(standing)
    counts = [float(count) for count in (tally.baseline, tally.equal, tally.candidate)]
    colours = palette.WORSE, palette.NEUTRAL, palette.BETTER
    fills = (tag("i", style=f"flex:{n};background:{c}") for n, c in zip(counts, colours, strict=True) if n)
    bar = tag("span", *fills, style="display:flex;gap:2px;width:14em;height:0.8em")
    return [name, f"{len(standing):,}", *map(in_cases, counts), bar]


def agreement(poll: VoteResults, in_detail: bool = True) -> Block:
    rows = [row for name, found in _concords(poll, in_detail) if found for row in _concord_rows(name, found)]
    columns = ["Between", "Ties", "Cases", "Agree (95% interval)", "Kappa (95% interval)"]
    notes = []
    if not among_people(poll.standing):
        notes.append("No case has been seen by two people.")
    if not poll.judged:
        notes.append("No judge has a view on the cases that were reviewed.")
    elif not poll.gate(JUDGE_AGREEMENT):
        notes.append("There are too few votes yet to tell whether the judge agrees well enough.")
    return Block.of(
        poll.gate(JUDGE_AGREEMENT) or "",
        table(columns, rows) if rows else "",
        tag("p", " ".join(notes), css="ek-muted") if notes else "",
    )


def _concords(poll: VoteResults, in_detail: bool) -> Iterator[tuple[str, RaterAgreement | None]]:
    names = sorted(poll.names.items()) if in_detail else []
    yield "People and the judge", with_judge(poll.standing, poll.judged)
    yield "People and each other", among_people(poll.standing)
    for one, name in names if len(names) > 1 else ():
        yield f"{name} and the judge", with_judge(poll.of(one), poll.judged)
    for (one, name), (other, other_name) in combinations(names, 2) if len(names) > 2 else ():
        yield f"{name} and {other_name}", among_people(poll.of(one, other))


def _concord_rows(name: str, concord: RaterAgreement) -> Iterator[list[str]]:
    yield [name, "counted", *_figures(concord.with_ties)]
    yield ["", "left out", *_figures(concord.without_ties)]


def _figures(found: Agreement | None) -> list[str]:
    if found is None:
        return ["0", "", ""]
    kappa = _with_interval(found.kappa, ".2f") if found.kappa else "undefined: one choice throughout"
    return [in_cases(found.cases), _with_interval(found.share, ".1%"), kappa]


def _with_interval(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def disagreements(poll: VoteResults) -> Block:
    """Those where someone took the opposite side come before those with a tie."""
    views = {i: Counter(as_choice(vote.winner) for vote in votes) for i, votes in poll.standing.items()}
    for case_id, choice in poll.judged.items():
        views[case_id][choice] += 1
    disputed = [case_id for case_id, choices in views.items() if len(choices) > 1]
    disputed.sort(key=lambda case_id: (not views[case_id].keys() >= {"baseline", "candidate"}, case_id))
    if not disputed:
        return Block.of(tag("p", "No case has two views that differ."))
    shown = disputed[:MOST_DISAGREEMENTS_SHOWN]
    rest = f" These are the first {len(shown)}." * (len(shown) < len(disputed))
    count = tag("p", f"Views differ on {len(disputed):,} of {counted(len(views), 'reviewed case')}.{rest}")
    return Block.of(count, *(_disagreement(poll, case_id, n < 3) for n, case_id in enumerate(shown)))


def _disagreement(poll: VoteResults, case_id: str, is_open: bool) -> Markup:
    votes, cut = list(map(poll.published, poll.standing[case_id])), Scissors(MOST_CHARACTERS_SHOWN, 0)
    one = poll.shown.evidence[poll.shown.redactor.case_id(case_id) if poll.shown.redactor else case_id]
    said = [(vote.by, _WORDS[vote.winner], vote.note) for vote in votes]
    if case_id in poll.judged:
        reason = one.comparison.reason if one.comparison else "going by its scores for each answer"
        said.append(("The judge", poll.judged[case_id], reason))
    answers = [
        tag("div", tag("b", side), tag("p", cut.text(answer_text(output)), css="ek-detail"), style=_BOX)
        for side, output in zip(("Baseline", "Candidate"), compared_outputs(one), strict=True)
    ]
    return tag(
        "details",
        tag("summary", tag("code", one.case.id), " ", "; ".join(f"{by}: {pick}" for by, pick, _ in said)),
        tag("p", cut.text(last_question(one.case.input.messages) or one.case.input.vars), css="ek-detail"),
        tag("div", *answers, style="display:grid;grid-template-columns:1fr 1fr;gap:1em"),
        tag("ul", *(tag("li", tag("b", f"{by}: "), cut.text(why)) for by, _, why in said if why)),
        open="open" * is_open,
    )


def people_section(run: StoredRun) -> Block:
    """With its heading, and empty for a run that nobody has voted on."""
    if not run.votes:
        return Block.of()
    return Block.of(tag("h2", "What did people say, blind?"), what_people_said(run).content)


def what_people_said(run: StoredRun) -> Block:
    # Votes are tied to the raw answers, and `run` may be a redacted view.
    poll = VoteResults(StoredRun.open(run.folder)) if run.case_results and run.votes else None
    if poll is None or not poll.standing:
        return Block.of(tag("p", with_code(f"{NO_VOTES} `evalkit review` starts a blind review.")))
    return Block.of(preference(poll).content, agreement(poll, in_detail=False).content)
