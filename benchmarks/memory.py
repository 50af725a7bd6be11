"""The remembered baseline: how often drift is reported, and how long a run takes with a long history.

Run it with `python benchmarks/memory.py drift` or `python benchmarks/memory.py speed`.
"""

import sys
import tempfile
import time
from contextlib import chdir

import numpy as np

import evalkit
from evalkit.records.cases import Case, CaseInput
from evalkit.records.outputs import Output, Side
from evalkit.records.parameters import Parameters
from evalkit.records.trials import Grade, Trial
from evalkit.verdict.evidence.case_evidence import Evidence
from evalkit.verdict.evidence.graded_trial import GradedTrial
from evalkit.verdict.frozen_gates import freeze_gates
from evalkit.verdict.trials.drift import drift_sample, find_drift, is_in_doubt

CASES = 300
SHAPES = {
    "Beta(0.211, 0.063)": lambda rng: rng.beta(0.211, 0.063, CASES),
    "Beta(1.2, 0.1)": lambda rng: rng.beta(1.2, 0.1, CASES),
    "Beta(0.64, 0.86)": lambda rng: rng.beta(0.64, 0.86, CASES),
    "0.97": lambda rng: np.full(CASES, 0.97),
    "deterministic": lambda rng: (rng.random(CASES) < 0.9) * 1.0,
}


def is_forgotten(rng: np.random.Generator, before: np.ndarray, now: np.ndarray, trials: int) -> bool:
    """One run whose two sides both have the pass rates `now`, with a re-run where the candidate fails."""

    def trial(side: Side, number: int, rate: float, **more: object) -> GradedTrial:
        passed, score = rng.random() < rate, round(rng.random(), 1)
        made = Trial(side, Output(str(number), text="yes" if passed else "no" * rng.integers(1, 4)), **more)
        return GradedTrial(made, Grade(made.slot, "", "pass" if passed else "fail", metrics={"tone": score}))

    evidence = [
        Evidence(
            Case(str(n), CaseInput()),
            [trial("baseline", n, before[n], remembered_from="earlier") for _ in range(trials)],
            [trial("candidate", n, now[n])],
        )
        for n in range(CASES)
    ]
    remembered, gates = [case.baseline[0].trial for case in evidence], freeze_gates(Parameters(), [])
    sample = set[str]()
    for widened in (False, True):
        for n in sorted(map(int, drift_sample(remembered, gates, widened) - sample)):
            evidence[n].baseline.insert(0, trial("baseline", n, now[n]))
            sample.add(str(n))
        if not is_in_doubt(evidence[int(case_id)] for case_id in sample):
            break
    if find_drift(evidence):
        return True
    for n, case in enumerate(evidence):
        if not case.candidate[0].passed and any(graded.passed for graded in case.baseline):
            case.baseline.append(trial("baseline", n, now[n], rerun=True))
    return bool(find_drift(evidence))


def drift() -> None:
    rng = np.random.default_rng(0)
    print(
        "Share of runs that forget, by the share of cases that broke: none (300 runs), 5%, 10%, 30% (40 runs)"
    )
    for name, draw in SHAPES.items():
        for trials in (1, 5):
            shares = []
            for broken, runs in ((0, 300), (0.05, 40), (0.1, 40), (0.3, 40)):
                suites = (draw(rng) for _ in range(runs))
                found = [is_forgotten(rng, p, p * (rng.random(CASES) >= broken), trials) for p in suites]
                shares.append(f"{np.mean(found):7.1%}")
            print(f"{name:20} {trials} remembered", *shares, flush=True)


def old(request: evalkit.Request) -> str:
    return f"The refund for {request.id} is paid within 30 days. Reference {request.trial_id}."


def new(request: evalkit.Request) -> str:
    return f"We pay the refund for {request.id} within 30 days. Reference {request.trial_id}."


def speed() -> None:
    for count in (300, 3000):
        cases = [
            {"id": f"c{n}", "risk": "low", "input": f"Question {n}", "requiredFacts": ["30 days"]}
            for n in range(count)
        ]
        steps = [("no memory", {}), ("1 trial a case", {}), (None, {"repeats": 12}), ("12 trials a case", {})]
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for label, more in steps:
                start = time.process_time()
                run = evalkit.evaluate(cases=cases, baseline=old, candidate=new, **more)
                if label:
                    seconds, calls = time.process_time() - start, run.verdict.calls["baseline"]
                    print(
                        f"{count:5,} cases, {label:17} {seconds:5.2f} s, {calls:5,} baseline calls",
                        flush=True,
                    )


if __name__ == "__main__":
    {"drift": drift, "speed": speed}[sys.argv[1]]()
