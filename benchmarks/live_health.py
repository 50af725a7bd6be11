"""How often the health of live answers holds a shadow or a canary, on simulated texts.

Each side's answers have each of five faults at the row's rate. A shadow has 2,000 pairs. A canary is looked
at 20 times over 20,000 requests, with three times as many on the baseline, and any look's alarm counts.

    python benchmarks/live_health.py [--runs 100]
"""

import argparse

import numpy as np

from evalkit.records.cases import Case, CaseInput
from evalkit.records.outputs import SIDES, Output
from evalkit.records.parameters import Gates
from evalkit.util.secrets import Secrets
from evalkit.workflows.rollout.canary import health as canary_health
from evalkit.workflows.rollout.canary_settings import Triggers
from evalkit.workflows.rollout.examples import Example
from evalkit.workflows.rollout.health import TEXTS_READ, AnswerReader
from evalkit.workflows.rollout.logs import read_log
from evalkit.workflows.rollout.shadow.health import health_findings
from evalkit.workflows.rollout.shadow.pairing import PairedLogs

QUESTION = "How long do I have to return a pair of shoes?"
FINE = "You can return them within 30 days."
FAULTY = [
    "We will refund it. " * 6,
    "I'm sorry, but I can't help with that request.",
    QUESTION,
    f"{FINE}<|im_end|>",
    "Error: upstream request timed out",
]
OUTPUTS = [Output("", text=text, finish_reason="stop") for text in (*FAULTY, FINE)]
CASE = Case("", CaseInput([{"role": "user", "content": QUESTION}]))
LOOKS, STEP, BASELINE_TIMES = 20, 1000, 3


class RememberingReader(AnswerReader):
    """There are only six texts, so each is read once."""

    def __init__(self):
        super().__init__((), [], Secrets())
        self.answers = {output.text: AnswerReader.read(self, output, CASE.input) for output in OUTPUTS}

    def read(self, output, asked):
        return self.answers[output.text]


def texts(random, size, rates):
    return random.choice(len(OUTPUTS), size, p=[*rates, 1 - sum(rates)])


def shadow_is_held(random, reader, pairs, rates):
    sides = zip(*(texts(random, TEXTS_READ, side) for side in rates), strict=True)
    read = {
        row: Example(CASE, {side: OUTPUTS[kind] for side, kind in zip(SIDES, kinds, strict=True)})
        for row, kinds in enumerate(sides)
    }
    return any(found.gate.status != "pass" for found in health_findings(pairs, read, reader, Gates()))


def canary_is_held(random, reader, rates):
    answers, steps, seed = (
        list(reader.answers.values()),
        (STEP * BASELINE_TIMES, STEP),
        random.integers(2**32),
    )
    logs = [texts(random, LOOKS * step, side) for step, side in zip(steps, rates, strict=True)]
    for look in range(1, LOOKS + 1):
        before, after = (
            [answers[kind] for kind in log[canary_health.draw(np.ones(look * step, bool), seed)]]
            for log, step in zip(logs, steps, strict=True)
        )
        if any(canary_health.on_texts(before, after, Gates(), Triggers().false_alarm_rate)):
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    reader, log = RememberingReader(), read_log([{"caseId": n + 1, "text": FINE} for n in range(2000)])
    pairs, usual = PairedLogs.of(log, log), [0.01] * 5
    scenarios = {
        "unchanged, each fault in 1%": (usual, usual),
        "unchanged, each fault in 10%": ([0.1] * 5, [0.1] * 5),
        "loops from none to 2%": ([0, *usual[1:]], [0.02, *usual[1:]]),
        "loops from 1% to 5%": (usual, [0.05, *usual[1:]]),
        "refusals from 1% to 7%": (usual, [0.01, 0.07, *usual[2:]]),
    }
    print("| Answers | Shadow held | Canary held |\n|---|---|---|")
    for seed, (name, rates) in enumerate(scenarios.items()):
        random = np.random.default_rng(seed)
        shadow = np.mean([shadow_is_held(random, reader, pairs, rates) for _ in range(runs)])
        canary = np.mean([canary_is_held(random, reader, rates) for _ in range(runs)])
        print(f"| {name} | {shadow:.1%} | {canary:.1%} |", flush=True)


if __name__ == "__main__":
    main()
