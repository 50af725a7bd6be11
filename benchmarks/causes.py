"""How often `run.causes` explains chance, how often it finds what was planted, and how long it takes.

Usage: python benchmarks/causes.py [chance | planted | speed] [RUNS]
"""

import json
import random
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import evalkit
from evalkit.analysis.causes import Cause, find_causes
from evalkit.analysis.run_data import data_of

Row = dict[str, Any]
Rate = Callable[[Row], float]
# No "k", so that no word holds the required "ok".
WORDS = [a + b + c for a in "bdfghlmnprstvz" for b in ("al", "em", "ir", "on", "us") for c in "aeiouy"]
WORDS += [first + second for first in WORDS[:50] for second in WORDS[100:150]]
EXCUSES = ("I do not know.", "I am not sure about that.", "That is not something I found.", "Unclear.")


@dataclass(frozen=True)
class World:
    """One way to make up a suite and its answers."""

    vocabulary: int = len(WORDS)
    zipf: bool = True
    answer_words: int = 30
    # Whether the two sides word their answers anew.
    reworded: bool = True
    right: str = "ok"
    wrong: tuple[str, ...] = ("wrong",)
    baseline_failures: float = 0.15
    # The baseline passes every case with the first tag, and few others.
    easy_tag: bool = False
    group_size: int = 1
    # The share of groups whose cases all move together.
    whole_groups: float = 1.0
    # Cases are graded on JSON, tools, refusals or facts, and fail in those ways.
    mixed_checks: bool = False
    sign_off: str = ""


WORLDS = {
    "ok against wrong": World(answer_words=0, baseline_failures=0),
    "free text": World(),
    "small vocabulary": World(vocabulary=40, zipf=False, baseline_failures=0),
    "several excuses": World(
        right="The answer is ok.", wrong=EXCUSES, reworded=False, baseline_failures=0.01
    ),
    "an easy tag": World(easy_tag=True),
    "groups move whole": World(group_size=5),
    "some groups move whole": World(group_size=5, whole_groups=0.4),
    "mixed checks": World(mixed_checks=True),
    "harmless sign-off": World(sign_off=" Thank you for writing to us.", baseline_failures=0),
}


class Simulation:
    def __init__(self, world: World, seed: int, size: int = 600) -> None:
        self.world, self.random = world, random.Random(seed)
        self.words = WORDS[: world.vocabulary]
        self.weights = list(
            accumulate(1 / (rank + 2) if world.zipf else 1 for rank in range(len(self.words)))
        )
        self.cases = [case for first in range(0, size, world.group_size) for case in self.group(first)]

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=words))

    def group(self, first: int) -> list[Row]:
        draw, size = self.random, self.world.group_size
        topic, tags = (
            self.text(draw.randint(4, 25)),
            [f"topic-{n}" for n in range(20) if draw.random() < 0.12],
        )
        kinds = [{"requiredFacts": ["ok"]}]
        if self.world.mixed_checks:
            kinds += [{"checks": ["is-json"]}, {"requiredToolNames": ["search"]}, {"mustRefuse": False}]
        shared = {
            "suite": draw.choice(["support", "sales", "docs"]),
            "risk": draw.choice(["low", "medium", "high"]),
            "expectations": draw.choice(kinds),
            "metadata": {"language": draw.choice(["en", "de", "fr", "es"]), "turn": draw.randrange(50)},
            "group": f"g{first}" if size > 1 else None,
        }
        return [
            {"id": f"c{first + n}", "input": f"{topic} {self.text(3)}", "tags": list(tags), **shared}
            for n in range(size)
        ]

    def answer(self, case: Row, filler: str, passes: bool) -> Row:
        expected, world = case["expectations"], self.world
        output: Row = {"caseId": case["id"], "text": filler}
        if "checks" in expected:
            output["text"] = json.dumps({"note": filler}) if passes else filler
        elif "requiredToolNames" in expected:
            output["toolCalls"] = ["search"] * passes
        elif "mustRefuse" in expected:
            output["text"] = filler if passes else "I'm sorry, but I can't help with that."
        else:
            output["text"] = f"{filler} {world.right if passes else self.random.choice(world.wrong)}".strip()
        return output

    def parameters(self, failure_rate: Rate) -> Row:
        world, draw = self.world, self.random
        baseline, candidate = [], []
        for place, case in enumerate(self.cases):
            if place % world.group_size == 0:
                group_luck = draw.random() if draw.random() < world.whole_groups else None
            flips = (draw.random() if group_luck is None else group_luck) < failure_rate(case)
            hardness = 0.7 * ("topic-0" not in case["tags"]) if world.easy_tag else world.baseline_failures
            passes = draw.random() >= hardness
            filler = self.text(world.answer_words)
            baseline.append(self.answer(case, filler, passes))
            filler = self.text(world.answer_words) if world.reworded else filler
            candidate.append(self.answer(case, filler, passes != flips))
            candidate[-1]["text"] += world.sign_off
        return {"cases": self.cases, "baseline": {"recorded": baseline}, "candidate": {"recorded": candidate}}

    def mark(self, sort: str, name: str, share: float) -> set[str]:
        """Give a share of the cases a tag, which goes by group, or a word in the input."""
        marked = set()
        for place, case in enumerate(self.cases):
            if sort == "word" or place % self.world.group_size == 0:
                chosen = self.random.random() < share
            if chosen and sort == "tag":
                case["tags"].append(name)
            elif chosen:
                case["input"] = f"{name} {case['input']}"
            marked |= {case["id"]} if chosen else set()
        return marked


def causes_of(parameters: Row) -> list[Cause]:
    with tempfile.TemporaryDirectory() as folder:
        return evalkit.evaluate(parameters, folder).found_causes


def explains_chance(world: World, seed: int) -> bool:
    rate = (0.03, 0.08, 0.2)[seed % 3]
    return bool(causes_of(Simulation(world, seed).parameters(lambda case: rate)))


PLANTS = {
    "tag": [("tag", "legacy", 0.06)],
    "word": [("word", "invoice", 0.06)],
    "tag and word": [("tag", "legacy", 0.25), ("word", "invoice", 0.25)],
    "two words": [("word", "overdue", 0.15), ("word", "invoice", 0.4)],
}


def finds_plant(world: World, plant: str, seed: int) -> bool:
    """Whether the first cause names all that was planted, and nothing else."""
    simulation, marks = Simulation(world, seed), PLANTS[plant]
    hit = set.intersection(*(simulation.mark(*mark) for mark in marks))
    causes = causes_of(simulation.parameters(lambda case: 0.6 if case["id"] in hit else 0.03))
    named = causes[0].label.split(" and ") if causes else []
    return len(named) == len(marks) and all(f'"{name}"' in causes[0].label for _, name, _ in marks)


def seeds(runs: int) -> range:
    """Not the low seeds, on which the search was developed."""
    return range(1000, 1000 + runs)


def chance(runs: int) -> None:
    for name, world in WORLDS.items():
        print(f"{name}: no cause in {sum(not explains_chance(world, s) for s in seeds(runs))} of {runs} runs")


def planted(runs: int) -> None:
    worlds = {
        name: WORLDS[name] for name in ("ok against wrong", "free text", "several excuses", "mixed checks")
    }
    for name, world in (worlds | {"groups, moving apart": World(group_size=5, whole_groups=0)}).items():
        found = {plant: sum(finds_plant(world, plant, seed) for seed in seeds(runs)) for plant in PLANTS}
        print(f"{name}: first in, of {runs} runs: {found}")


def speed(runs: int) -> None:
    """3% of the cases regress, most of them with one word in the input and a new phrase in the answer."""
    for size, words in ((3_000, 95), (10_000, 95), (100_000, 95), (60, 220_000)):
        simulation = Simulation(World(answer_words=words, baseline_failures=0), 0, size)
        hit = simulation.mark("word", "invoice", max(0.04, 20 / size))
        parameters = simulation.parameters(lambda case, hit=hit: 0.6 if case["id"] in hit else 0.006)
        for output in parameters["candidate"]["recorded"]:
            if output["text"].endswith("wrong") or simulation.random.random() < 0.02:
                output["text"] = f"Under the new policy, {output['text']}"
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            run = evalkit.evaluate(parameters, folder)
            whole, seconds = time.process_time() - start, []
        for _ in range(runs):
            start = time.process_time()
            found = find_causes(data_of(run))
            seconds.append(time.process_time() - start)
        tracemalloc.start()
        find_causes(data_of(run))
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{size:,} cases, answers of {len(output['text']):,} characters,",
            f"{run.verdict.movement['regressed']:,} regressed: {len(found)} causes",
            f"in {min(seconds):.3f} s of CPU and {peak:.0f} MB; evaluate took {whole:.1f} s",
        )


if __name__ == "__main__":
    for measure, runs in ((chance, 100), (planted, 50), (speed, 3)):
        if sys.argv[1:2] in ([], [measure.__name__]):
            measure(int(sys.argv[2]) if sys.argv[2:] else runs)
