"""How well the local judge agrees with people on MTRAG, how it treats altered claims, and its speed.

Usage: EVALKIT_REFERENCE_DATA=FOLDER python benchmarks/local_judge.py [--speed] [MODEL]

With --speed it only times every twentieth answer. Set PYTHONPATH to time another checkout.
"""

import hashlib
import json
import os
import random
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from evalkit.grading.judge.local import Entailment, split_claims

RESAMPLES, MOST_ALTERED = 2000, 100
NUMBER = r"(?<![\w.,-])\d+(?![\w-]|[.,]\d)"


@dataclass
class Answer:
    conversation: str
    question: str
    text: str
    passages: list[str]
    faithful: bool
    ragas: float
    support: dict[str, float] = field(default_factory=dict)

    @property
    def held_out(self) -> bool:
        """The method was chosen without these conversations."""
        return hashlib.sha256(self.conversation.encode()).digest()[0] % 2 == 1

    @property
    def faithfulness(self) -> float:
        return float(np.mean(list(self.support.values()))) if self.support else 1.0


def read_answers(folder: Path) -> list[Answer]:
    def rows(name: str) -> list[dict]:
        return [json.loads(line) for line in (folder / f"{name}.jsonl").read_bytes().splitlines()]

    questions = {case["id"]: case["input"]["messages"][-1]["content"] for case in rows("cases")}
    return [
        Answer(
            conversation=row["caseId"].partition("<::>")[0],
            question=questions[row["caseId"]],
            text=row["text"],
            passages=[context["text"] for context in row.get("contexts", [])],
            faithful=row["scores"]["human_faithfulness"] >= 3,
            ragas=row["scores"]["ragas_faithfulness"],
        )
        for row in rows("gpt-4o") + rows("llama-3.1-405b-instruct")
    ]


def auroc(scores: np.ndarray, faithful: np.ndarray) -> float:
    good, bad = scores[faithful], scores[~faithful]
    return mannwhitneyu(good, bad, method="asymptotic").statistic / (len(good) * len(bad))


def agreement(answers: list[Answer]) -> str:
    """The interval resamples whole conversations, whose answers share their passages."""
    ours, ragas, faithful, conversations = (
        np.array([getattr(answer, name) for answer in answers])
        for name in ("faithfulness", "ragas", "faithful", "conversation")
    )
    groups = [np.flatnonzero(conversations == name) for name in np.unique(conversations)]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    samples = (np.concatenate([groups[n] for n in draw]) for draw in draws)
    areas = [auroc(ours[rows], faithful[rows]) for rows in samples if len(set(faithful[rows])) == 2]
    low, high = np.percentile(areas, [2.5, 97.5])
    return (
        f"{len(answers)} answers, {len(groups)} conversations: AUROC {auroc(ours, faithful):.3f} "
        f"({low:.3f} to {high:.3f}), Ragas {auroc(ragas, faithful):.3f}; "
        f"mean {ours[faithful].mean():.2f} if faithful, {ours[~faithful].mean():.2f} if not"
    )


def add_not(claim: str, passages: list[str]) -> str:
    if re.search(r"(?i)\b(not|no|never|cannot|if|whether|may|might)\b|n't", claim):
        return claim
    return re.sub(r"\b(is|are|was|were|can|will|should|must)\b", r"\1 not", claim, count=1)


def change_number(claim: str, passages: list[str]) -> str:
    return re.sub(NUMBER, lambda found: str(int(found[0]) + 3), claim, count=1)


def borrow_number(claim: str, passages: list[str]) -> str:
    """Put in another number of the same length from the passages, so that every word has a source."""
    others = sorted(set(re.findall(NUMBER, " ".join(passages))) - set(re.findall(NUMBER, claim)))

    def other(found: re.Match[str]) -> str:
        return random.Random(claim).choice([n for n in others if len(n) == len(found[0])] or [found[0]])

    return re.sub(NUMBER, other, claim, count=1)


def report_alterations(judge: Entailment, answers: list[Answer]) -> None:
    supported = [(claim, a) for a in answers if a.faithful for claim in a.support if a.support[claim] >= 0.5]
    for alter in (add_not, change_number, borrow_number):
        altered = [(new, a) for claim, a in supported if (new := alter(claim, a.passages)) != claim]
        sample = random.Random(0).sample(altered, min(MOST_ALTERED, len(altered)))
        caught = sum(judge.support([claim], a.passages, a.question)[0][0] < 0.5 for claim, a in sample)
        print(f"{alter.__name__}: {caught} of {len(sample)} supported claims become unsupported", flush=True)


def main(model: str | None, only_speed: bool) -> None:
    answers = read_answers(Path(os.environ["EVALKIT_REFERENCE_DATA"]) / "mtrag")
    answers = answers[::20] if only_speed else answers
    judge = Entailment(model)
    judge.support(["The model is loaded."], ["Loading is not timed."])
    started = time.process_time()
    for answer in answers:
        claims = split_claims(answer.text)
        found = judge.support(claims, answer.passages, answer.question)
        answer.support = {claim: support for claim, (support, _) in zip(claims, found, strict=True)}
    seconds, claim_count = time.process_time() - started, sum(len(answer.support) for answer in answers)
    print(judge.identity, f"{seconds / len(answers):.2f} CPU seconds an answer, {claim_count} claims")
    if only_speed:
        return
    for name, parts in (("development", [False]), ("held out", [True]), ("all", [False, True])):
        part = [answer for answer in answers if answer.held_out in parts]
        print(f"{name}, with claims: {agreement([answer for answer in part if answer.support])}")
        print(f"{name}, no claims as 1: {agreement(part)}", flush=True)
    report_alterations(judge, answers)


if __name__ == "__main__":
    main(next((word for word in sys.argv[1:] if word != "--speed"), None), "--speed" in sys.argv)
