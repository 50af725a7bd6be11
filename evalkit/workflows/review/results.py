"""What people said, and how far they and the judge agree. Only `progress` hides the sides."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from markupsafe import Markup

from evalkit.analysis.run_data import RunData
from evalkit.records.votes import Vote, normalize_reviewer
from evalkit.report import palette
from evalkit.report.gate_titles import gate_title
from evalkit.report.markup import Block, fold, table, tag, with_code
from evalkit.report.stepper.details import Truncator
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

    def __init__(self, run: RunData) -> None:
        self.published_run = run.published()
        self.by_case = current_votes(run.folder.votes, run.evidence)
        self.judged = judge_choices(run.manifest, run.evidence, self.by_case)
        self.names = {
            normalize_reviewer(v.by): self.published(v).by for votes in self.by_case.values() for v in votes
        }

    def published(self, vote: Vote) -> Vote:
        return self.published_run.redactor.remark(vote) if self.published_run.redactor else vote

    def cast_by(self, *people: str) -> VotesByCase:
        kept = {
            case_id: [vote for vote in votes if normalize_reviewer(vote.by) in people]
            for case_id, votes in self.by_case.items()
        }
        return {case_id: votes for case_id, votes in kept.items() if votes}

    def gate(self, name: str) -> Markup | None:
        for gate in self.published_run.verdict.gates:
            if gate.name == name:
                pill = tag("span", gate.status, css=f"ek-pill ek-{gate.status}")
                return tag("p", pill, " ", tag("b", f"{gate_title(name)}: "), with_code(gate.detail))
        return None


def progress(sample: ReviewSample, size: int | None) -> Block:
    results = VoteResults(sample.run)
    needed = min(sample.run.manifest.gates.limits.min_reviewed_cases, len(sample.items))
    sentences = [
        f"The answers differ in {len(sample.items):,} of the {counted(len(sample.run.evidence), 'case')} in "
        f"{sample.run.folder}. This review holds the {len(sample.chosen(size)):,} that differ most."
    ]
    if needed:
        sentences.append(f"The gate needs votes on {needed:,}, and {len(results.by_case):,} have one.")
    done = [
        f"{name} has answered {len(results.cast_by(voter)):,}"
        for voter, name in sorted(results.names.items())
    ]
    sentences.append(f"{listing(done, 30)}." if done else NO_VOTES)
    cast = {(vote.case_id, normalize_reviewer(vote.by)) for vote in sample.run.folder.votes}
    if expired := len(cast) - sum(map(len, results.by_case.values())):
        sentences.append(f"{counted(expired, 'vote')} expired, because the answers changed.")
    return Block.of(tag("p", " ".join(sentences)))


def preference(results: VoteResults) -> Block:
    rows = [_preference_row("Everyone, each case once", results.by_case)]
    if len(results.names) > 1:
        rows += [
            _preference_row(name, results.cast_by(voter)) for voter, name in sorted(results.names.items())
        ]
    off = tag("p", with_code("No gate uses these votes: `min_reviewed_cases` is 0."), css="ek-muted")
    columns = ["Reviewer", "Cases", "Prefer the baseline", "Equal", "Prefer the candidate", ""]
    return Block.of(results.gate(BLIND_REVIEW) or off, table(columns, rows))


def _preference_row(name: str, votes: VotesByCase) -> list[str]:
    tally = Tally.of(votes)
    counts = [float(count) for count in (tally.baseline, tally.equal, tally.candidate)]
    colours = palette.WORSE, palette.NEUTRAL, palette.BETTER
    fills = (tag("i", style=f"flex:{n};background:{c}") for n, c in zip(counts, colours, strict=True) if n)
    bar = tag("span", *fills, style="display:flex;gap:2px;width:14em;height:0.8em")
    return [name, f"{len(votes):,}", *map(in_cases, counts), bar]


def agreement(results: VoteResults, in_detail: bool = True) -> Block:
    rows = []
    for name, found in _agreements(results, in_detail):
        if found:
            rows.append([name, "counted", *_figures(found.with_ties)])
            rows.append(["", "left out", *_figures(found.without_ties)])
    columns = ["Between", "Ties", "Cases", "Agree (95% interval)", "Kappa (95% interval)"]
    notes = []
    if not among_people(results.by_case):
        notes.append("No case has been seen by two people.")
    if not results.judged:
        notes.append("No judge has graded the cases that were reviewed.")
    elif not results.gate(JUDGE_AGREEMENT):
        notes.append("There are too few votes yet to tell whether the judge agrees well enough.")
    return Block.of(
        results.gate(JUDGE_AGREEMENT) or "",
        table(columns, rows) if rows else "",
        tag("p", " ".join(notes), css="ek-muted") if notes else "",
    )


def _agreements(results: VoteResults, in_detail: bool) -> Iterator[tuple[str, RaterAgreement | None]]:
    names = sorted(results.names.items()) if in_detail else []
    yield "People and the judge", with_judge(results.by_case, results.judged)
    yield "People and each other", among_people(results.by_case)
    if len(names) > 1:
        for voter, name in names:
            yield f"{name} and the judge", with_judge(results.cast_by(voter), results.judged)
    if len(names) > 2:
        for (voter, name), (other, other_name) in combinations(names, 2):
            yield f"{name} and {other_name}", among_people(results.cast_by(voter, other))


def _figures(found: Agreement | None) -> list[str]:
    if found is None:
        return ["0", "", ""]
    kappa = _with_interval(found.kappa, ".2f") if found.kappa else "undefined: one choice throughout"
    return [in_cases(found.cases), _with_interval(found.share, ".1%"), kappa]


def _with_interval(estimate: Estimate, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def disagreements(results: VoteResults) -> Block:
    """Those where someone took the opposite side come before those with a tie."""
    views = {i: Counter(as_choice(vote.winner) for vote in votes) for i, votes in results.by_case.items()}
    for case_id, choice in results.judged.items():
        views[case_id][choice] += 1
    disputed = [case_id for case_id, choices in views.items() if len(choices) > 1]
    disputed.sort(key=lambda case_id: (not views[case_id].keys() >= {"baseline", "candidate"}, case_id))
    if not disputed:
        return Block.of(tag("p", "No case has two views that differ."))
    shown = disputed[:MOST_DISAGREEMENTS_SHOWN]
    summary = f"Views differ on {len(disputed):,} of {counted(len(views), 'reviewed case')}."
    if len(shown) < len(disputed):
        summary += f" These are the first {len(shown)}."
    details = (_disagreement(results, case_id, is_open=n < 3) for n, case_id in enumerate(shown))
    return Block.of(tag("p", summary), *details)


def _disagreement(results: VoteResults, case_id: str, is_open: bool) -> Markup:
    votes, cut = list(map(results.published, results.by_case[case_id])), Truncator(MOST_CHARACTERS_SHOWN, 0)
    run = results.published_run
    evidence = run.evidence[run.redactor.case_id(case_id) if run.redactor else case_id]
    views = [(vote.by, _WORDS[vote.winner], vote.note) for vote in votes]
    if case_id in results.judged:
        reason = evidence.comparison.reason if evidence.comparison else "going by its scores for each answer"
        views.append(("The judge", results.judged[case_id], reason))
    answers = [
        tag("div", tag("b", side), tag("p", cut.text(answer_text(output)), css="ek-detail"), style=_BOX)
        for side, output in zip(("Baseline", "Candidate"), compared_outputs(evidence), strict=True)
    ]
    picks = "; ".join(f"{by}: {pick}" for by, pick, _ in views)
    question = evidence.case.input.question or evidence.case.input.vars
    return tag(
        "details",
        tag("summary", tag("code", evidence.case.id), " ", picks),
        tag("p", cut.text(question), css="ek-detail"),
        tag("div", *answers, style="display:grid;grid-template-columns:1fr 1fr;gap:1em"),
        tag("ul", *(tag("li", tag("b", f"{by}: "), cut.text(why)) for by, _, why in views if why)),
        open="open" if is_open else "",
    )


def people_section(run: RunData) -> Block:
    """With its heading, and empty for a run that nobody has voted on."""
    if not run.votes:
        return Block.of()
    is_at_issue = any(gate.name in (BLIND_REVIEW, JUDGE_AGREEMENT) for gate in run.verdict.reasons)
    return Block.of(fold("What did people say, blind?", what_people_said(run).content, is_open=is_at_issue))


def what_people_said(run: RunData) -> Block:
    # Votes are tied to the raw answers, and `run` may be a redacted view.
    results = VoteResults(RunData.open(run.folder)) if run.case_results and run.votes else None
    if results is None or not results.by_case:
        return Block.of(tag("p", with_code(f"{NO_VOTES} `evalkit review` starts a blind review.")))
    return Block.of(preference(results).content, agreement(results, in_detail=False).content)
