"""How often the judge_agreement gate doubts a judge, on samples of LLMBar's recorded verdicts.

Run it with EVALKIT_REFERENCE_DATA set.
"""

import json
import os
import random
from pathlib import Path

from evalkit.records.judgments import agreed_winner
from evalkit.records.parameters import Gates
from evalkit.records.votes import Vote
from evalkit.verdict.gates.blind_review import judge_status
from evalkit.verdict.people.agreement import with_judge
from evalkit.verdict.people.votes import as_choice

SIZES, SAMPLES = (5, 10, 20, 30, 50, 100), 1000


def concord(rows):
    """From each case's human choice and the judge's."""
    votes = {str(n): [Vote(str(n), "people", human, "", "")] for n, (human, _) in enumerate(rows)}
    return with_judge(votes, {str(n): as_choice(judged) for n, (_, judged) in enumerate(rows)})


def main():
    source = Path(os.environ["EVALKIT_REFERENCE_DATA"], "llmbar/mt-bench-pairs.jsonl")
    pairs = list(map(json.loads, source.read_text().splitlines()))
    judges = {
        name: [(pair["human"], agreed_winner(*pair["judges"][name].values())) for pair in pairs]
        for name in pairs[0]["judges"]
    }
    judges["a coin"] = [(pair["human"], side) for pair in pairs for side in ("baseline", "candidate")]
    chance, level = random.Random(0), Gates().min_judge_agreement
    for name, rows in judges.items():
        whole = concord(rows)
        print(f"{name}\n  with ties: {whole.with_ties}\n  without: {whole.without_ties}")
        for size in SIZES:
            samples = [concord(chance.choices(rows, k=size)) for _ in range(SAMPLES)]
            doubted = sum(judge_status(one, level) == "review" for one in samples) / SAMPLES
            kappas = [one.with_ties.kappa for one in samples if one.with_ties.kappa]
            held = sum(k.low <= whole.with_ties.kappa.value <= k.high for k in kappas) / len(kappas)
            print(f"  {size:>3} cases: review {doubted:.0%}; the interval holds kappa {held:.1%}")


if __name__ == "__main__":
    main()
