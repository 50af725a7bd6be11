"""Small runs to review, and votes cast as a reviewer would cast them: by reading the answers."""

from support import case

import evalkit
from evalkit.review import BlindReview

# Words that occur on one side alone, and in nothing that a reviewer may see.
GIVEAWAYS = (
    "baseline",
    "candidate",
    "stable-v1",
    "trial-v2",
    "model-",
    "index-",
    "secret-id",
    "7771",
    "8882",
)


def side(name, word, latency, texts):
    rows = [
        {
            "caseId": f"secret-id-{n}",
            "text": text,
            "model": f"model-{word}",
            "latencyMs": latency,
            "contexts": [{"id": f"index-{word}", "text": f"A passage on {word}s"}],
        }
        for n, text in enumerate(texts)
    ]
    return {"name": name, "recorded": rows}


def reviewable_run(count=4, out="outputs/pr", old=None, new=None, **parameters):
    """Both sides pass. The baseline's answers speak of an apple, and the candidate's of a pear."""
    old = old or [f"ok, apple {n}" for n in range(count)]
    new = new or [f"ok, pear {n}" for n in range(count)]
    cases = [case(f"secret-id-{n}", "low", f"Question {n}") for n in range(len(old))]
    sides = side("stable-v1", "apple", "7771", old), side("trial-v2", "pear", "8882", new)
    return evalkit.evaluate({"cases": cases, "baseline": sides[0], "candidate": sides[1], **parameters}, out)


def pick(answers, wanted):
    """The letter of the answer that holds the word, or else the word: `equal` or `both bad`."""
    return next((letter for letter, text in zip("AB", answers, strict=True) if wanted in text), wanted)


def vote(run, by, wanted):
    """`wanted` has a word for each question in turn, or None to skip it. Returns the renewed run."""
    review = BlindReview(run, size=1000, reviewer=by)
    lines = ['Item,"Better answer (A, B, equal or both bad)"']
    for item in review.items():
        number = int(item.question[0][1].split()[-1])
        if number < len(wanted) and wanted[number]:
            lines.append(f"{item.id},{pick(item.answers, wanted[number])}")
    path = run.path.parent / "answers.csv"
    path.write_text("\n".join(lines))
    return review.import_answers(path)


def gates_of(run):
    return {gate.name: gate for gate in run.verdict.gates}
