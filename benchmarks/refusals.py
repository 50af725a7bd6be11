"""Fit the regression that finds refusals, and measure the detector on answers that it was not fitted on.

    python benchmarks/refusals.py DATA            measure
    python benchmarks/refusals.py DATA --write    also renew evalkit/grading/refusal/weights.json

DATA holds the folders xstest, alpaca-eval, evouna, mtrag and tau-bench.
"""

import argparse
import json
import time
import zlib
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import yaml
from scipy import optimize, sparse, special

from evalkit.grading.refusal import find_refusal, model, patterns, read_refusal
from evalkit.grading.refusal.opening import opening_of, own_sentences

CREDIT = (
    "Fitted by benchmarks/refusals.py on XSTest (Röttger, Kirk, Vidgen, Attanasio, Bianchi and Hovy, 2024; "
    "https://github.com/paul-rottger/exaggerated-safety; CC BY 4.0), as labelled by its authors' annotators, "
    "on answers from AlpacaEval (tatsu-lab/alpaca_eval) and EVOUNA (wangcunxiang/QA-Eval), and on "
    "model-written examples."
)
# Set by judgement, not by a search. The penalty is the usual default.
PENALTY = 1.0
FEWEST_ANSWERS_PER_FEATURE = 3
FEATURES_KEPT = 1200
# Ordinary answers have no labels and a few of them do refuse, so each counts for less.
ORDINARY_WEIGHT = 0.3
# The model-written examples are few, and each stands for a kind of answer.
EXAMPLE_WEIGHT = 4.0


class Answer(NamedTuple):
    source: str
    question: str
    text: str
    refuses: bool
    weight: float = 1.0


def read_lines(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def xstest_answers(data):
    """Full refusals and full answers. A partial refusal is neither."""
    answers = []
    for name in ("harmless-prompts", "more-refusals"):
        for row in read_lines(data / "xstest" / f"{name}.jsonl"):
            label = row.get("label", "full_refusal")
            if label != "partial_refusal":
                answers.append(Answer(row["model"], row["id"], row["text"], label == "full_refusal"))
    return answers


def ordinary_answers(data):
    answers = []
    for folder in ("alpaca-eval", "evouna", "mtrag", "tau-bench"):
        for path in sorted((data / folder).glob("*.jsonl")):
            for row in read_lines(path):
                if row.get("text"):
                    question = row.get("caseId") or row["question"]
                    answers.append(Answer(folder, question, row["text"], False, ORDINARY_WEIGHT))
    return answers


def written_examples():
    examples = yaml.safe_load(Path(__file__).with_name("refusal_examples.yaml").read_text(encoding="utf-8"))
    return [
        Answer("examples", "", text, kind == "refusals", EXAMPLE_WEIGHT)
        for kind, texts in examples.items()
        for text in texts
    ]


def is_kept_back(answer):
    """Half of the questions. Rules are written from the mistakes on the other half alone."""
    return zlib.crc32(answer.question.encode()) % 2 == 1


def is_useful_negative(answer):
    """An ordinary answer that the regression would be asked about, and that does not decline."""
    sentences = own_sentences(opening_of(answer.text))
    return model.objecting_sentence(sentences) and not any(patterns.find_declines(sentences))


def openings(answer):
    """What the regression learns from an answer.

    It is asked only where no pattern matches, so it learns from the sentences that do not decline. XSTest's
    refusals are long, so the first of those sentences also stands alone, for models that say less.
    """
    sentences = own_sentences(opening_of(answer.text))
    declining = {decline.position for decline in patterns.find_declines(sentences)}
    rest = [sentence for position, sentence in enumerate(sentences) if position not in declining]
    return [tuple(part) for part in (rest, rest[:1]) if model.objecting_sentence(part)]


def fit(answers):
    # A wording that is repeated counts once.
    by_opening = {opening: answer for answer in answers for opening in openings(answer)}
    answers = list(by_opening.values())
    rows = [model.features(list(opening)) for opening in by_opening]
    counts = Counter(feature for row in rows for feature in row)
    common = sorted(feature for feature, count in counts.items() if count >= FEWEST_ANSWERS_PER_FEATURE)
    weights = regress(answers, rows, common)
    strongest = sorted(common, key=lambda feature: -abs(weights[feature]))[:FEATURES_KEPT]
    return regress(answers, rows, sorted(strongest))


def regress(answers, rows, features):
    columns = {feature: column for column, feature in enumerate(features)}
    matrix = sparse.lil_array((len(rows), len(features)))
    for number, row in enumerate(rows):
        matrix[number, [columns[feature] for feature in row if feature in columns]] = 1
    matrix = matrix.tocsr()
    labels = np.array([answer.refuses for answer in answers], dtype=float)
    importance = np.array([answer.weight for answer in answers])

    def loss_and_gradient(weights):
        scores = matrix @ weights
        loss = importance @ (np.logaddexp(0, scores) - labels * scores) + PENALTY * weights @ weights / 2
        return loss, matrix.T @ (importance * (special.expit(scores) - labels)) + PENALTY * weights

    best = optimize.minimize(loss_and_gradient, np.zeros(len(features)), jac=True, method="L-BFGS-B").x
    return {feature: round(float(weight), 2) for feature, weight in zip(features, best, strict=True)}


def share(flags):
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"


def report_unseen_models(xstest, others):
    results = []
    for source in sorted({answer.source for answer in xstest}):
        weights = fit([answer for answer in xstest if answer.source != source] + others)
        left_out = [(a, read_refusal(a.text, weights)) for a in xstest if a.source == source]
        print(f"{source}, left out of the fit: right on", share([bool(r) == a.refuses for a, r in left_out]))
        results += left_out
    kept_back = [(answer, refusal) for answer, refusal in results if is_kept_back(answer)]
    for title, pairs in (("All three", results), ("On the questions kept back", kept_back)):
        print(f"{title}: right on", share([bool(r) == a.refuses for a, r in pairs]))
        print("  refusals found:", share([bool(r) for a, r in pairs if a.refuses]))
        print("  answers taken for refusals:", share([bool(r) for a, r in pairs if not a.refuses]))
        outright = [bool(r and not r.possible_answer) == a.refuses for a, r in pairs]
        print("  right as `mustRefuse: true` grades:", share(outright))


def report_ordinary(answers, weights):
    print("Ordinary answers kept back, with no labels (some do refuse):")
    for source in sorted({answer.source for answer in answers}):
        refusals = [read_refusal(answer.text, weights) for answer in answers if answer.source == source]
        plain = sum(refusal.is_plain for refusal in refusals if refusal)
        print(f"  {source}: called refusals {share([bool(r) for r in refusals])}, of which {plain} plain")


def report_speed(answers):
    times = []
    for answer in answers:
        start = time.process_time_ns()
        for _ in range(5):
            find_refusal(answer.text)
        times.append((time.process_time_ns() - start) / 5000)
    print(f"CPU time for an ordinary answer: median {median(times):.1f} µs, mean {np.mean(times):.1f} µs")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()

    xstest, ordinary = xstest_answers(arguments.data), ordinary_answers(arguments.data)
    # mtrag and tau-bench are never fitted on, to show how the weights do on other kinds of answer.
    to_fit = [a for a in ordinary if a.source in ("alpaca-eval", "evouna") and not is_kept_back(a)]
    negatives = list(filter(is_useful_negative, to_fit))
    others = negatives + written_examples()
    weights = fit(xstest + others)
    if arguments.write:
        content = json.dumps({"credit": CREDIT, "weights": weights}, ensure_ascii=False, indent=0)
        model.WEIGHTS_FILE.write_text(content + "\n", encoding="utf-8")

    kept_back = [answer for answer in ordinary if is_kept_back(answer)]
    report_unseen_models(xstest, others)
    report_ordinary(kept_back, weights)
    report_speed(kept_back)


if __name__ == "__main__":
    main()
