"""How long `evalkit audit` takes, and how drafted cases grade EVOUNA's answers, which people have labelled.

The second part needs EVALKIT_REFERENCE_DATA.
"""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import chdir
from pathlib import Path

import evalkit
from evalkit.analysis.expectations.agreed import agreed_expectations
from evalkit.analysis.expectations.specifics import Vocabulary
from evalkit.grading.stored_checks import StoredChecks

FILLER = "Thank you for asking. Our team has read the policy, and is glad to help with anything else. " * 2


def time_audit(size: int, weak_share: float) -> None:
    dice = random.Random(0)
    answers = {
        f"c{n}": f"{FILLER}Maria Lopez will refund order {n} within {dice.randint(20, 999)} days. {FILLER}"
        for n in range(size)
    }
    cases = [
        {
            "id": name,
            "input": f"When is order {name[1:]} refunded?",
            "requiredFacts": ["policy" if dice.random() < weak_share else re.search(r"\d+ days", text)[0]],
            "forbiddenClaims": ["guarantee"],
        }
        for name, text in answers.items()
    ]
    sides = {
        side: {"recorded": [{"caseId": name, "text": f"{text}{side}"} for name, text in answers.items()]}
        for side in ("baseline", "candidate")
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        evalkit.evaluate({"cases": cases, **sides}, "run")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "evalkit", "audit", "run"], check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        weak = len(json.loads(Path("run/audit.json").read_text())["weak_cases"])
    print(f"{size:,} cases, of which {weak:,} are weak: {seconds:.1f} s of CPU time")


def grade_with_drafts(source: Path, trials: int) -> None:
    """Other systems' right answers stand in for trials and rewordings, though they differ far more."""
    by_question = defaultdict(list)
    for row in map(json.loads, source.read_bytes().splitlines()):
        by_question[row["question"]].append(row)
    vocabulary = Vocabulary(rows[-1]["text"] for rows in by_question.values())
    checks, counts, dice = StoredChecks([], [], Path.cwd()), Counter(), random.Random(0)
    for question, rows in by_question.items():
        right = [row for row in rows if row["correct"]]
        if len(right) < trials:
            continue
        drawn, case = dice.sample(right, trials), evalkit.Case("a", question)
        outputs = [evalkit.Output(text=row["text"]) for row in drawn]
        case.expectations = agreed_expectations(case, outputs, vocabulary)
        is_drafted = case.expectations != type(case.expectations)()
        counts["cases", is_drafted] += 1
        for row in rows:
            if is_drafted and row not in drawn:
                counts[bool(row["correct"]), checks.meets(case, evalkit.Output(text=row["text"]))] += 1

    def share(key: object, outcome: bool) -> str:
        total = counts[key, True] + counts[key, False]
        return f"{counts[key, outcome] / total:.0%} of {total:,}"

    print(
        f"from {trials} answers: drafts {share('cases', True)} cases, which pass {share(True, True)} right "
        f"answers and fail {share(False, False)} wrong ones"
    )


if __name__ == "__main__":
    for size, weak_share in ((300, 0.2), (3000, 0.2), (3000, 1)):
        time_audit(size, weak_share)
    if folder := os.environ.get("EVALKIT_REFERENCE_DATA"):
        for trials in (1, 3):
            grade_with_drafts(Path(folder, "evouna/nq.jsonl"), trials)
