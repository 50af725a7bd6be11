"""Keeps a few of the canary's answers for each health gate that fails, to be read in the stepper."""

from collections.abc import Collection, Sequence

import numpy as np

from evalkit.records.health import SIGNALS, health_name
from evalkit.records.results import GateResult
from evalkit.workflows.rollout.canary.health import AnswerSample
from evalkit.workflows.rollout.canary.state import CanaryState
from evalkit.workflows.rollout.examples import DIFFERENCES, Example, store
from evalkit.workflows.rollout.health import largest_first
from evalkit.workflows.rollout.logs import read_exchanges
from evalkit.workflows.rollout.stage import OpenStage

_MOST_FOR_A_GATE = 10


def examples_for(
    gates: Sequence[GateResult], sample: AnswerSample, reasons: Collection[str], ignored: Collection[str]
) -> list[Example]:
    """Each is tagged with the gates that it shows. `reasons` are the canary's new finish reasons."""
    log = sample.log
    by_ending = {
        "cut_off": log.where(lambda ending: ending.cut_off),
        "other_endings": log.where(lambda ending: ending.other_fault and ending.other_fault not in ignored),
        health_name("unknown_finish"): log.where(lambda ending: ending.finish in reasons),
    }
    signals = {health_name(signal): signal for signal in SIGNALS}
    tags: dict[int, list[str]] = {}
    for gate in gates:
        if gate.name in by_ending:
            rows = np.flatnonzero(by_ending[gate.name] & sample.counted)
        elif gate.name in signals:
            rows = sample.rows[[answer.shows({signals[gate.name]}) for answer in sample.answers]]
        elif gate.name in (health_name("length"), health_name("cost")):
            rows = sample.rows[largest_first(gate, sample.answers)]
        else:
            continue
        for row in rows[:_MOST_FOR_A_GATE].tolist():
            tags.setdefault(row, []).append(gate.name)
    answers = dict(zip(sample.rows.tolist(), sample.answers, strict=True))
    examples = []
    for row, exchange in zip(tags, read_exchanges(log, np.array(list(tags), np.intp)), strict=True):
        example = Example.of({"candidate": exchange}, DIFFERENCES, [log.hash, row])
        example.case.tags += tags[row]
        if row in answers:
            example.faults["candidate"] += answers[row].faults
        examples.append(example)
    return examples


def keep_examples(stage: OpenStage, state: CanaryState, examples: Sequence[Example]) -> None:
    """Those of earlier looks stay, since people may have decided on them."""
    for example in examples:
        for gate in example.case.tags:
            state.examples.setdefault(gate, []).append(example.case.id)
    known = {case.id for case in stage.cases}
    if new := [example for example in examples if example.case.id not in known]:
        stage.freeze([*stage.cases, *(example.case for example in new)])
        store(stage.folder, new)
